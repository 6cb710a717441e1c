"""Sample weights as relative precisions, in every Gaussian process."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.base import clone

import surrogates as sg
from surrogates.gp.kernels import Gaussian

KERNEL = Gaussian(length_scales=0.4, variance=2.0)
QUERIES = np.random.default_rng(1).random((200, 2))
APPROXIMATE_MODELS = [sg.VecchiaGP(40), sg.LocalGP(40), sg.ClusterKriging(2)]


def evaluate_function(X):
    return np.sin(6 * X[:, 0]) + 2 * X[:, 0] * X[:, 1] ** 2


def compute_rmse(model):
    return np.sqrt(np.mean((model.predict(QUERIES) - evaluate_function(QUERIES)) ** 2))


def compute_covariance(A, B):
    return 2 * np.exp(-cdist(A, B, "sqeuclidean") / (2 * 0.4**2))


@pytest.mark.parametrize("noise", ["auto", 0.02])
def test_weighted_replicates_match_dense_computation_on_all_rows(noise, rng):
    X = rng.random((40, 2))[[*range(40), *range(10), 0, 0]]
    weights = 10 ** rng.uniform(0, 1.4, len(X))
    relative_variances = weights.mean() / weights
    y = evaluate_function(X) + 0.1 * np.sqrt(relative_variances) * rng.normal(size=len(X))
    model = sg.Kriging(KERNEL, 0.0, noise, warp=False, optimizer="lbfgs").fit(X, y, sample_weight=weights)

    def build_matrix(noise_variance):
        return compute_covariance(X, X) + np.diag(noise_variance * relative_variances)

    if noise == "auto":
        optimum = minimize_scalar(
            lambda t: -multivariate_normal(cov=build_matrix(np.exp(t))).logpdf(y), bounds=(-8, 0)
        )
        noise = np.exp(optimum.x)
    assert model.noise_variance_ == pytest.approx(noise, rel=0.02)
    cross_covariance = compute_covariance(QUERIES, X)
    coefficients = np.linalg.solve(build_matrix(model.noise_variance_), cross_covariance.T).T
    variance = 2 - np.sum(coefficients * cross_covariance, axis=1) + model.noise_variance_
    assert_allclose(
        model.output_.predict_mean_std(QUERIES, True), [coefficients @ y, variance**0.5], atol=1e-7
    )


@pytest.mark.parametrize("model", [sg.Kriging(), sg.PCKriging(), *APPROXIMATE_MODELS], ids=str)
@pytest.mark.parametrize("weight", [1e-4, 1e-12])
def test_corrupted_rows_of_low_weight_act_like_removed_rows(model, weight, rng):
    X, is_clean = rng.random((150, 2)), np.arange(150) % 3 > 0
    y = evaluate_function(X) + np.where(is_clean, 0.1, 3) * rng.normal(size=150)
    weights = np.where(is_clean, 1, weight)
    weighted, removed = (
        clone(model).fit(X, y, sample_weight=weights),
        clone(model).fit(X[is_clean], y[is_clean]),
    )
    assert compute_rmse(weighted) < 1.25 * compute_rmse(removed)
    assert weighted.noise_variance_ == pytest.approx(0.01 / weights.mean(), rel=0.4)


@pytest.mark.parametrize("model", [sg.Kriging(), *APPROXIMATE_MODELS], ids=str)
def test_few_rows_of_very_high_weight_do_not_suppress_the_others(model, rng):
    X, weights = rng.random((200, 2)), np.where(np.arange(200) < 22, 1e8, 1)
    y = evaluate_function(X) + 0.1 * rng.normal(size=200) / np.sqrt(weights)
    model = clone(model).fit(X, y, sample_weight=weights)
    assert model.noise_variance_ == pytest.approx(0.01 / weights.mean(), rel=0.4)
    assert_allclose(model.predict(X[:22]), y[:22], atol=1e-3)
    assert compute_rmse(model) < 0.03


@pytest.mark.parametrize("model", APPROXIMATE_MODELS, ids=str)
@pytest.mark.parametrize("noise", ["auto", 0.01])
def test_approximations_estimate_noise_of_mean_weight_above_pilot_size(model, noise, rng):
    X, weights = rng.random((700, 2)), 10 ** rng.uniform(-2, 1, 700)
    y = evaluate_function(X) + 0.1 * rng.normal(size=700) * np.sqrt(weights.mean() / weights)
    model = clone(model).set_params(noise=noise, kernel="matern52").fit(X, y, sample_weight=weights)
    assert model.noise_variance_ == pytest.approx(0.01, rel=0.2)
    assert model.output_.predict_mean_std(QUERIES, True)[1].mean() == pytest.approx(0.1, rel=0.25)


def test_corrupted_replicates_of_low_weight_do_not_bias_noise_estimate(rng):
    X = rng.random((60, 2))
    y = evaluate_function(X) + 0.1 * rng.normal(size=60)
    weights = np.repeat([1, 1e-8], 60)
    model = sg.Kriging().fit(np.vstack([X, X]), np.append(y, y + 5), sample_weight=weights)
    assert_allclose(model.predict(QUERIES), sg.Kriging().fit(X, y).predict(QUERIES), atol=1e-3)


@pytest.mark.parametrize("max_dense_site_count", [2500, 50])
def test_auto_surrogate_weights_its_validation_errors(max_dense_site_count, rng, monkeypatch):
    monkeypatch.setattr("surrogates.models.auto._MAX_DENSE_SITE_COUNT", max_dense_site_count)
    X, is_clean = rng.random((150, 2)), np.arange(150) % 3 > 0
    y = evaluate_function(X) + np.where(is_clean, 0.1, 30) * rng.normal(size=150)
    model = sg.AutoSurrogate().fit(X, y, sample_weight=np.where(is_clean, 1, 1e-8))
    assert compute_rmse(model) < 0.06
    assert model.state_.errors[0] == pytest.approx(0.1, rel=0.5)
