import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gamma, kv

import surrogates as sg
from surrogates.gp.kernel_evaluation import evaluate_builtin_complement
from surrogates.gp.kernels import KERNEL_BY_NAME

DISTANCES = np.linspace(0.01, 12, 300)


@pytest.mark.parametrize(
    ("name", "nu"), [("exponential", 0.5), ("matern32", 1.5), ("matern52", 2.5), ("matern92", 4.5)]
)
def test_matern_correlation_matches_bessel_formula(name, nu):
    x = np.sqrt(2 * nu) * DISTANCES
    assert_allclose(
        KERNEL_BY_NAME[name]().correlation(DISTANCES), 2 ** (1 - nu) / gamma(nu) * x**nu * kv(nu, x)
    )


def test_gaussian_and_linear_correlations_match_formulas():
    assert_allclose(
        KERNEL_BY_NAME["gaussian"]().correlation(DISTANCES), np.exp(-(DISTANCES**2) / 2), rtol=1e-13
    )
    assert_allclose(KERNEL_BY_NAME["linear"]().correlation(DISTANCES), np.maximum(0, 1 - DISTANCES))


@pytest.mark.parametrize("name", KERNEL_BY_NAME)
def test_derivative_matches_finite_differences(name):
    kernel = KERNEL_BY_NAME[name]()
    expected = (kernel.correlation(DISTANCES + 1e-6) - kernel.correlation(DISTANCES - 1e-6)) / 2e-6
    assert_allclose(kernel.slope(DISTANCES), expected, atol=1e-8)


@pytest.mark.parametrize("name", KERNEL_BY_NAME)
def test_complement_keeps_relative_precision_near_zero(name):
    kernel, h = KERNEL_BY_NAME[name](), np.append(DISTANCES, 1e-7)
    values = np.empty(len(h))
    evaluate_builtin_complement(kernel.profile, h, values)
    assert_allclose(values[:-1], 1 - kernel.correlation(DISTANCES), rtol=0, atol=2e-15)
    leading_terms = {"matern32": 1.5e-14, "matern52": 5e-14 / 6, "matern92": 9e-14 / 14, "gaussian": 0.5e-14}
    assert values[-1] == pytest.approx(leading_terms.get(name, 1e-7), rel=1e-6, abs=0)


def test_user_defined_kernel_matches_builtin_kernel(rng):
    class UserMatern32(sg.Kernel):
        def correlation(self, h):
            return (1 + 3**0.5 * h) * np.exp(-(3**0.5) * h)

    X = rng.random((30, 2))
    y = np.sin(5 * X[:, 0]) + X[:, 1] + 0.05 * rng.normal(size=30)
    actual, expected = (
        sg.Kriging(kernel).fit(X, y).predict(X / 2, return_std=True)
        for kernel in (UserMatern32(), "matern32")
    )
    assert_allclose(actual, expected, atol=1e-4)


def test_fit_rejects_correlation_other_than_1_at_distance_0(rng):
    class UnnormalizedKernel(sg.Kernel):
        def correlation(self, h):
            return np.exp(-h) / 2

    with pytest.raises(ValueError, match="1 at distance 0"):
        sg.Kriging(UnnormalizedKernel()).fit(rng.random((9, 2)), rng.random(9))
