import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import gmean

import surrogates as sg

FUNCTIONS = [
    lambda a, b, c: np.sin(6 * a) * (1 + 3 * c**4) + 2 * np.sin(6 * b) ** 2,
    lambda a, b, c: np.exp(2 * a) / (0.2 + b) * np.sqrt(c + 0.1),
    lambda a, b, c: np.exp(-3 * np.abs(a - 0.4) - 2 * b) + c**2,
]


def test_error_is_lower_than_that_of_pce_and_of_kriging():
    X = np.random.default_rng(0).random((600, 3))

    def compute_mean_error(model):
        outputs = [function(*X.T) for function in FUNCTIONS]
        return gmean([np.std(model.fit(X[:80], y[:80]).predict(X[80:]) - y[80:]) for y in outputs])

    baselines = sg.PCE(), sg.Kriging("matern52", "constant", warp=False)
    assert compute_mean_error(sg.PCKriging()) < min(map(compute_mean_error, baselines))


def test_sequential_mode_matches_universal_kriging_on_all_lar_terms():
    X = np.random.default_rng(0).random((70, 3))
    y, options = FUNCTIONS[2](*X.T), {"kernel": "matern52", "noise": 0, "warp": False}
    model = sg.PCKriging("sequential", degree=3, **options).fit(X[:50], y[:50])
    expansion = sg.PCE(degree=3).fit(X[:50], y[:50]).expansion_
    np.testing.assert_array_equal(model.multi_indices_, expansion.indices)

    def evaluate_basis(rows):
        return expansion.basis.evaluate_terms(expansion.basis.evaluate_polynomials(rows), expansion.indices).T

    universal_kriging = sg.Kriging(trend=evaluate_basis, **options).fit(X[:50], y[:50])
    assert_allclose(model.predict(X[50:], True), universal_kriging.predict(X[50:], True), atol=1e-5)
    assert_allclose(model.trend_coef_, universal_kriging.trend_coef_, atol=1e-5)


@pytest.mark.parametrize("mode", ["optimal", "sequential"])
def test_near_duplicate_rows_do_not_raise_term_limit(mode):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.random((10, 2)), 4, axis=0) + 1e-4 * rng.standard_normal((40, 2))
    y = np.repeat(np.sin(5 * X[::4, 0]) * np.exp(X[::4, 1]), 4)
    model = sg.PCKriging(mode, solver="ols", degree=4).fit(X, y)
    assert len(model.multi_indices_) < model.state_.site_count < len(X)
    assert model.score(X, y) > 0.99


def test_fit_rejects_unknown_mode():
    with pytest.raises(ValueError, match="mode='best'"):
        sg.PCKriging("best").fit(np.eye(5), np.arange(5))


def test_step_function_does_not_diverge_near_training_range():
    X = np.random.default_rng(0).uniform(size=(25, 1))
    model = sg.PCKriging().fit(X, (X[:, 0] > 0.5) + X[:, 0])
    assert_allclose(model.predict([[0.0], [0.97], [1.0]]), [0, 1.97, 2], atol=0.3)
