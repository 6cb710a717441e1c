import pickle

import chaospy
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

import surrogates as sg

NORMAL = stats.Normal(mu=10, sigma=2)
GAMMA = stats.make_distribution(stats.gamma)(a=3)


def fit_identity(distribution):
    X = sg.design([distribution], 12)
    return sg.PCE("ols", degree=1, inputs=[distribution]).fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("variable", "frozen"),
    [
        (stats.Normal(), stats.norm()),
        (NORMAL, stats.norm(10, 2)),
        (stats.Uniform(a=2, b=5), stats.uniform(2, 3)),
        (stats.Binomial(n=10, p=0.3), stats.binom(10, 0.3)),
        (stats.make_distribution(stats.poisson)(mu=4), stats.poisson(4)),
        (2 * GAMMA + 1, stats.gamma(3, 1, 2)),
        (3 - NORMAL, stats.norm(-7, 2)),
        (stats.truncate(NORMAL, lb=8, ub=14), stats.truncnorm(-1, 2, 10, 2)),
        (stats.exp(stats.Normal(mu=0, sigma=0.3)), stats.lognorm(0.3)),
        (stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=1, b=2)]), stats.uniform(0, 2)),
    ],
)
def test_random_variable_gives_results_of_equivalent_frozen_distribution(variable, frozen):
    assert_allclose(sg.design([variable], 12), sg.design([frozen], 12))
    model = fit_identity(variable)
    assert_allclose(model.coef_, [frozen.mean(), frozen.std()], atol=1e-8)
    assert sg.propagate(model, n=2**14).quantile(0.7) == pytest.approx(frozen.ppf(0.7), abs=0.01)
    assert_allclose(sg.suggest(model, 1, "maximize"), sg.suggest(model, 1, "maximize", inputs=[frozen]))


@pytest.mark.parametrize("variable", [NORMAL, 2 * NORMAL - 10, stats.Mixture([NORMAL - 1, NORMAL + 1])])
@pytest.mark.parametrize("copy_model", [clone, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("container", [list, sg.Inputs])
def test_copied_model_keeps_parameters_of_normal_variable(variable, copy_model, container):
    X = np.linspace(5, 15, 12)[:, None]
    model = copy_model(sg.PCE(degree=1, inputs=container([variable]))).fit(X, X[:, 0])
    assert_allclose(model.coef_, [10, variable.standard_deviation()])


@pytest.mark.parametrize("variable", [stats.Normal, stats.Normal(mu=[0, 1]), stats.Normal(mu=0, sigma=-1)])
def test_inputs_rejects_invalid_random_variable(variable):
    with pytest.raises(ValueError, match=r"inputs\['a'\] must be one"):
        sg.Inputs({"a": variable})


@pytest.mark.parametrize(
    ("distribution", "mean", "variance"),
    [
        (stats.randint(0, 1000), 499.5, (1000**2 - 1) / 12),
        (stats.randint(0, 10**10), 5e9, 1e20 / 12),
        (chaospy.DiscreteUniform(1, 10**9), 5e8, 1e18 / 12),
        (stats.binom(10**10, 0.3), 3e9, 2.1e9),
        (stats.geom(1e-9), 1e9, 1e18),
        (stats.betabinom(10**9, 2, 3), 4e8, 4e16),
        (stats.yulesimon(4), 4 / 3, 8 / 9),
    ],
)
def test_wide_discrete_distribution_has_closed_form_moments(distribution, mean, variance):
    model = fit_identity(distribution)
    result = sg.propagate(model, n=2**14)
    assert_allclose([model.coef_[0], model.coef_[1] ** 2], [mean, variance], rtol=1e-5)
    assert_allclose([result.mean, result.variance], [mean, variance], rtol=1e-5)
    assert result.samples.mean() == pytest.approx(mean, abs=0.01 * variance**0.5)
    assert not (model.training_data_.X % 1).any()


@pytest.mark.parametrize(("value_count", "tolerance"), [(1000, 0), (10**10, 1e6)])
def test_suggest_finds_integer_optimum_of_wide_discrete_distribution(value_count, tolerance):
    inputs, optimum = [stats.randint(0, value_count)], round(0.617 * value_count)
    X = sg.design(inputs, 12)
    model = sg.PCE(degree=2, inputs=inputs).fit(X, (X[:, 0] - optimum) ** 2)
    value = sg.suggest(model, 1, "minimize").iloc[0, 0]
    assert value % 1 == 0 and abs(value - optimum) <= tolerance


def test_discrete_distribution_with_unresolved_probability_raises():
    with pytest.raises(ValueError, match=r"sum to .* not to 1"):
        sg.design([stats.zipf(1.05)], 5)
