import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.base import clone

import surrogates as sg
from surrogates.serialization.distributions import DistributionSpec

NORMAL = stats.Normal(mu=1 / 3, sigma=0.1)
GAMMA = stats.make_distribution(stats.gamma)(a=3)


class Triangle:
    __make_distribution_version__ = "1.16.0"
    parameters = ()
    support = (0, 1)

    def pdf(self, x):
        return 2 * x

    def icdf(self, p):
        return np.sqrt(p)

    def iccdf(self, p):
        return np.sqrt(1 - p)


def fit_model(inputs):
    X = sg.design(inputs, 12)
    return clone(sg.PCE(degree=1, inputs=inputs)).fit(X, X.a)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.Normal(),
        NORMAL,
        stats.Logistic(),
        stats.Uniform(a=-1, b=2),
        stats.Binomial(n=10, p=0.3),
        stats.make_distribution(stats.uniform)(),
        stats.make_distribution(stats.randint)(low=0, high=10**9),
        -2 * GAMMA - 1,
        stats.truncate(2 * NORMAL + 1, lb=1.5),
        2 * stats.exp(NORMAL),
        stats.log(GAMMA),
        NORMAL**3,
        2**NORMAL,
        3 / GAMMA,
        stats.order_statistic(NORMAL, r=2, n=5),
        stats.Mixture([NORMAL, GAMMA + 1], weights=[1 / 3, 2 / 3]),
        stats.rv_discrete(values=([0.5, 2, 7], [0.2, 0.5, 0.3])),
        stats.rv_discrete(values=([1, 2, 7], [0.2, 0.5, 0.3]))(loc=2),
    ],
)
def test_round_trip_preserves_distribution(distribution, path):
    fit_model({"a": distribution}).save(path)
    sg.load(path).save(path)
    assert_array_equal(sg.design(sg.load(path).inputs, 9), sg.design({"a": distribution}, 9))


@pytest.mark.parametrize("value", [5, -0.1, np.float32(2.5)])
def test_round_trip_preserves_fixed_value_of_inputs(value, path):
    fit_model(sg.Inputs({"a": (0, 1), "b": value})).save(path)
    loaded = sg.load(path)
    assert repr(loaded.inputs) == "Inputs({'a': 'uniform', 'b': 'fixed'})"
    assert (sg.design(loaded.inputs, 4).b == value).all()
    assert sg.propagate(loaded, n=1024).variance == pytest.approx(1 / 12)


def test_save_rejects_random_variable_of_user_class(path):
    model = fit_model({"a": 2 * stats.make_distribution(Triangle())()})
    with pytest.raises(ValueError, match=r"inputs.*'a'.*holds no code"):
        model.save(path)


@pytest.mark.parametrize("family", ["describe", "make_distribution", "attrgetter"])
def test_specification_cannot_name_other_functions(family):
    with pytest.raises(ValueError, match="is not a distribution"):
        DistributionSpec("scipy.variables", family, [], {}).build_object()
