"""The compiled loops over neighborhoods, compared with dense linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import surrogates as sg
from surrogates.gp.approximate.alc import select_neighbors
from surrogates.gp.approximate.refit import build_prior_precision, refit_neighborhoods
from surrogates.gp.kernels import Gaussian, Matern32, Matern52

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((120, 2)), RNG.random((15, 2))
Y = np.sin(5 * X[:, 0]) * X[:, 1] + 0.03 * RNG.normal(size=120)
RADIAL_WEIGHTS = np.empty(0)


@pytest.mark.parametrize("model_class", [sg.VecchiaGP, sg.LocalGP])
@pytest.mark.parametrize(
    "kernel",
    [
        Matern52(length_scales=[0.3, 0.8], variance=0.7),
        Matern32(separable=True, length_scales=0.5, variance=2.0),
        Gaussian(length_scales=[0.2, 0.4], variance=0.1),
    ],
)
def test_neighborhood_of_all_rows_matches_dense_kriging(model_class, kernel):
    dense = sg.Kriging(kernel, "constant", noise=1e-3).fit(X, Y)
    # With neighbors=len(X) the model would fit dense Kriging, so the count is raised after the fit.
    model = model_class(neighbors=10, kernel=kernel, noise=1e-3).fit(X, Y)
    state = replace(model.state_, neighbor_count=len(X), candidate_count=len(X))
    model = model.copy_with_state(model.training_data_, state)
    assert_allclose(model.predict(QUERIES, True), dense.predict(QUERIES, True), atol=1e-8)
    assert_allclose(model.gradient(QUERIES), dense.gradient(QUERIES), atol=1e-7)


def test_prediction_matches_kriging_on_nearest_rows_in_scaled_inputs():
    length_scales = np.array([0.1, 0.9])
    kernel = Matern52(length_scales=length_scales, variance=0.7)
    predictions = np.transpose(sg.VecchiaGP(12, kernel, noise=1e-3).fit(X, Y).predict(QUERIES, True))
    for query, prediction in zip(QUERIES, predictions, strict=True):
        nearest = np.argsort(np.linalg.norm((X - query) / length_scales, axis=1))[:12]
        dense = sg.Kriging(kernel, "constant", noise=1e-3).fit(X[nearest], Y[nearest])
        assert_allclose(prediction, np.ravel(dense.predict([query], True)), atol=1e-8)


def test_alc_selects_candidate_with_largest_variance_reduction():
    kernel, points, query = Matern52(), 3 * X, 3 * QUERIES[:1]
    nugget, candidates = 1e-3 * (1 + X[:, 0]), np.argsort(cdist(query, points))[:, :60].copy()
    matrix = kernel.correlation(cdist(points, points)) + np.diag(nugget)
    correlations = kernel.correlation(cdist(query, points))[0]

    def compute_explained_variance(indices):
        return correlations[indices] @ np.linalg.solve(
            matrix[np.ix_(indices, indices)], correlations[indices]
        )

    expected = list(candidates[0, :3])
    while len(expected) < 14:
        remaining = set(candidates[0]) - set(expected)
        expected.append(max(remaining, key=lambda index: compute_explained_variance([*expected, index])))
    selected = select_neighbors(kernel.profile, RADIAL_WEIGHTS, points, nugget, 0.0, query, candidates, 14, 3)
    assert list(selected[0]) == expected


@pytest.mark.parametrize("variance", [0.0, 0.3])
def test_local_refit_converges_near_optimum(variance):
    kernel, neighbor_count = Matern52(), 60
    prior_precision, contrasts = (
        build_prior_precision(kernel, 2, True),
        np.diff(np.eye(neighbor_count), axis=0),
    )

    def evaluate_objective(log_factors):
        z = X[:neighbor_count] * np.exp(log_factors[:2])
        matrix = kernel.correlation(cdist(z, z)) + 0.02 * np.exp(log_factors[2]) * np.eye(neighbor_count)
        covariance, differences = contrasts @ matrix @ contrasts.T, contrasts @ Y[:neighbor_count]
        squares = differences @ np.linalg.solve(covariance, differences)
        process_variance = variance or squares / (neighbor_count - 1)
        log_determinant = np.linalg.slogdet(process_variance * covariance)[1]
        return (
            log_determinant + squares / process_variance + log_factors @ prior_precision @ log_factors
        ) / 2

    neighbors, nugget = np.arange(neighbor_count)[None], np.full(len(X), 0.02)
    log_factors = refit_neighborhoods(
        kernel.profile, RADIAL_WEIGHTS, X, nugget, 0.0, Y, neighbors, variance, prior_precision
    )[0]
    minimum = minimize(evaluate_objective, np.zeros(3)).fun
    assert evaluate_objective(np.zeros(3)) > minimum + 5
    assert evaluate_objective(log_factors) < minimum + 0.5


def test_local_gp_with_user_defined_kernel_matches_builtin_kernel():
    class UserMatern32(sg.Kernel):
        def correlation(self, h):
            return (1 + 3**0.5 * h) * np.exp(-(3**0.5) * h)

    X = np.random.default_rng(1).random((520, 2))
    y = np.abs(X[:, 0] - 0.4) + X[:, 1] ** 2
    kernels = [
        kernel_type(length_scales=[0.5, 1.0], variance=1.0) for kernel_type in (UserMatern32, Matern32)
    ]
    actual, expected = (
        sg.LocalGP(10, kernel=kernel, noise=1e-4).fit(X, y).predict(QUERIES, True) for kernel in kernels
    )
    assert_allclose(actual, expected, atol=1e-8)
