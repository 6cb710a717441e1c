import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, LinearRegression
from sklearn.preprocessing import PolynomialFeatures

import surrogates as sg

MODELS = [
    *(sg.PCE(solver) for solver in ("lar", "omp", "bcs", "ols")),
    sg.PCE(shrink=False),
    sg.HDMR(),
    sg.LRA(),
    sg.ElasticNetPolynomial(),
    sg.LOESS(),
]
X_TEST = np.random.default_rng(1).random((500, 2))


def evaluate_function(X):
    return np.sin(3 * X[:, 0]) * (1 + X[:, 1])


def compute_rmse(model, X, y, weights=None):
    model = clone(model).set_params(robust=False, n_jobs=1).fit(X, y, sample_weight=weights)
    return sg.metrics.rmse(evaluate_function(X_TEST), model.predict(X_TEST))


@pytest.fixture
def weighted_rows(rng):
    X, weights = rng.random((50, 2)), 10 ** rng.uniform(-4, 4, 50)
    return X, evaluate_function(X) + 0.1 * rng.normal(size=50), weights


def test_least_squares_and_its_error_equal_weighted_regression(weighted_rows):
    X, y, weights = weighted_rows
    model, design = sg.PCE("ols", 2, robust=False), PolynomialFeatures(2).fit_transform(X)
    model.fit(X, y, sample_weight=weights)
    assert_allclose(model.predict(X), LinearRegression().fit(design, y, weights).predict(design))
    residuals = [
        y[row] - LinearRegression().fit(design, y, weights * (np.arange(50) != row)).predict(design)[row]
        for row in range(50)
    ]
    expected = np.average(np.square(residuals), weights=weights) / y.var()
    assert_allclose(model.state_.estimate_relative_error(model.training_data_), expected)


@pytest.mark.parametrize("degree", [2, 9], ids=["gram_matrix", "term_values"])
def test_elastic_net_equals_weighted_scikit_learn_fit(degree, weighted_rows):
    X, y, weights = weighted_rows
    weights **= 0.25
    model = sg.ElasticNetPolynomial(degree, 0.05, 0.5, robust=False).fit(X, y, sample_weight=weights)
    basis, std = model.expansion_.basis, np.sqrt(np.cov(y, aweights=weights, ddof=0))
    design = basis.evaluate_terms(basis.evaluate_polynomials(X), model.expansion_.indices[1:]).T
    expected = std * ElasticNet(0.05, tol=1e-10).fit(design, y / std, weights).predict(design)
    assert_allclose(model.predict(X), expected, atol=0.005)


def test_loess_equals_regression_with_product_of_weights(rng):
    x, weights = rng.random(40), rng.uniform(0.1, 10, 40)
    y, distances = np.sin(6 * x), np.abs(x - 0.3)
    tricube = (1 - (distances / np.sort(distances)[9]).clip(max=1) ** 3) ** 3
    expected = np.polyval(np.polyfit(x, y, 1, w=np.sqrt(tricube * weights)), 0.3)
    model = sg.LOESS(0.25, robust=False).fit(x[:, None], y, sample_weight=weights)
    assert_allclose(model.predict([[0.3]]), expected, rtol=1e-6)


@pytest.mark.parametrize("noisy_count", [25, 90])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_noisy_rows_with_tiny_weights_do_no_harm(model, noisy_count, rng):
    X, noise_stds = rng.random((60 + noisy_count, 2)), np.repeat([0.03, 3000], [60, noisy_count])
    y = evaluate_function(X) + noise_stds * rng.normal(size=len(X))
    assert compute_rmse(model, X, y, noise_stds**-2) < 1.6 * compute_rmse(model, X[:60], y[:60])


@pytest.mark.parametrize("model", [sg.PCE(), sg.LRA(), sg.ElasticNetPolynomial(), sg.LOESS()], ids=repr)
def test_few_very_precise_rows_do_not_displace_the_others(model, rng):
    X, noise_stds = rng.random((80, 2)), np.repeat([3e-7, 0.03], [4, 76])
    y = evaluate_function(X) + noise_stds * rng.normal(size=80)
    assert compute_rmse(model, X, y, noise_stds**-2) < 1.5 * compute_rmse(model, X, y)
