import chaospy
import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

import surrogates as sg


@pytest.mark.parametrize("n", [1, 30, 1500])
def test_latin_hypercube_has_one_point_in_each_stratum(n):
    X = sg.design({"a": (2, 6), "b": stats.expon(), "c": chaospy.Normal(1, 2)}, n)
    probabilities = np.column_stack([(X.a - 2) / 4, stats.expon.cdf(X.b), stats.norm(1, 2).cdf(X.c)])
    np.testing.assert_array_equal(np.sort(np.floor(probabilities * n), axis=0).T, [np.arange(n)] * 3)


@pytest.mark.parametrize("n", [40, 1000])
def test_design_has_lower_discrepancy_than_random_latin_hypercube(n):
    baselines = [qmc.discrepancy(qmc.LatinHypercube(3, rng=seed).random(n)) for seed in range(5)]
    assert qmc.discrepancy(sg.design([(0, 1)] * 3, n)) < min(baselines)


def test_design_has_correlation_of_copula():
    X = sg.design(sg.Inputs([stats.norm(), stats.norm(5, 3)], [[1, -0.6], [-0.6, 1]]), 2000)
    assert np.corrcoef(X.T)[0, 1] == pytest.approx(-0.6, abs=0.01)


def test_smaller_sobol_design_is_prefix_of_larger():
    smaller, larger = (sg.design(np.array([[0, 1], [2, 3]]), n, method="sobol") for n in (10, 50))
    np.testing.assert_array_equal(smaller, larger[:10])


@pytest.mark.parametrize(
    ("inputs", "n", "message"),
    [
        ({"a": (3, 1)}, 5, "bounds of 'a'"),
        ([(0, np.inf)], 5, "finite"),
        ([(1, 1)], 5, "does not vary"),
        ([], 5, "list or a dict"),
        ([(0, 1)], 0, "n must"),
    ],
)
def test_design_rejects_invalid_arguments(inputs, n, message):
    with pytest.raises(ValueError, match=message):
        sg.design(inputs, n)
