import numpy as np
import pytest
from scipy.spatial.distance import cdist

from surrogates.gp.approximate.ordering import find_preceding_neighbors
from surrogates.gp.approximate.vecchia import VecchiaLikelihood
from surrogates.gp.kernels import Exponential, Gaussian, Matern32, Matern52
from surrogates.gp.normalized_data import NormalizedData
from surrogates.gp.parameters import ModelSpec
from surrogates.gp.sites import Sites
from surrogates.gp.trends import parse_trend

SITE_COUNT = 40


def create_likelihood(spec, neighbor_count, max_run_count=1, noise=None):
    rng = np.random.default_rng(0)
    X = rng.random((SITE_COUNT, 3))
    y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=SITE_COUNT)
    run_counts = rng.integers(1, max_run_count + 1, SITE_COUNT).astype(float)
    noise_variance = None if noise is None else noise * (1 + X[:, 0])
    sites = Sites(X, y, run_counts, 0.01 * (run_counts - 1), noise_variance, np.arange(SITE_COUNT))
    normalized, targets = (
        NormalizedData.from_sites(sites, parse_trend("constant", X)),
        np.arange(1, SITE_COUNT),
    )
    neighbors = find_preceding_neighbors(X, targets, neighbor_count)
    return VecchiaLikelihood(spec, normalized, targets, neighbors, 1), normalized


def test_conditioning_on_all_preceding_sites_matches_dense_restricted_likelihood():
    likelihood, normalized = create_likelihood(ModelSpec(Exponential()), SITE_COUNT)
    free_values = np.array([0.3, -0.2, -1.0, -3.0])
    z = normalized.u.T * np.exp(likelihood.space.expand_free_values(free_values)[:3])
    matrix = np.exp(-cdist(z, z)) + np.exp(free_values[3]) * np.eye(SITE_COUNT)
    contrasts = np.diff(np.eye(SITE_COUNT), axis=0)
    covariance, differences = contrasts @ matrix @ contrasts.T, contrasts @ normalized.y
    variance = differences @ np.linalg.solve(covariance, differences) / (SITE_COUNT - 1)
    expected = (np.linalg.slogdet(variance * covariance)[1] + SITE_COUNT - 1) / 2
    assert likelihood.evaluate_likelihood(free_values).value == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("data_options", [{}, {"max_run_count": 4}, {"noise": 0.01}])
@pytest.mark.parametrize(
    "spec",
    [
        ModelSpec(Matern52(), warp_inputs=True, use_priors=True),
        ModelSpec(Gaussian(anova=True), warp_inputs=True),
        ModelSpec(Matern32(anova=True)),
        ModelSpec(Exponential(separable=True, variance=2.0)),
        ModelSpec(Matern52(isotropic=True)),
    ],
)
def test_gradient_matches_finite_differences(spec, data_options):
    likelihood, _ = create_likelihood(spec, 8, **data_options)
    space, evaluate_likelihood = likelihood.space, likelihood.evaluate_likelihood
    free_values = space.prior_mean + np.random.default_rng(1).uniform(0.1, 0.5, len(space.prior_mean))
    free_values = np.minimum(free_values, space.upper_bounds - 0.1)
    expected = [
        (evaluate_likelihood(free_values + step).value - evaluate_likelihood(free_values - step).value) / 2e-5
        for step in 1e-5 * np.eye(len(free_values))
    ]
    result = evaluate_likelihood(free_values)
    np.testing.assert_allclose(result.gradient, expected, rtol=1e-4, atol=1e-4)
    assert np.linalg.eigvalsh(result.hessian).min() > -1e-8
