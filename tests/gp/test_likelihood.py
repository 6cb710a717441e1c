from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import surrogates as sg
from surrogates.gp.kernels import KERNEL_BY_NAME
from surrogates.gp.likelihood import Likelihood
from surrogates.gp.normalized_data import NormalizedData
from surrogates.gp.parameters import ModelSpec
from surrogates.gp.sites import Sites
from surrogates.gp.trends import parse_trend


@pytest.mark.parametrize("name", KERNEL_BY_NAME)
@pytest.mark.parametrize("structure", [{}, {"separable": True}, {"anova": True}, {"isotropic": True}])
@pytest.mark.parametrize("noise", ["auto", 0.01])
def test_gradient_matches_finite_differences(name, structure, noise, rng):
    X = rng.random((20, 3))[[*range(20), 0, 0, 5]]
    data = sg.PCE(degree=1).fit(X, np.exp(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=23)).training_data_
    sites = Sites.from_data(data, noise)
    spec = ModelSpec(
        KERNEL_BY_NAME[name](**structure), warp_inputs=True, warp_output=noise == "auto", use_priors=True
    )
    check_gradient(spec, sites, rng)


@pytest.mark.parametrize("min_informative_weight", [0, 0.1])
def test_gradient_with_uninformative_runs_matches_finite_differences(min_informative_weight, rng):
    X = rng.random((20, 3))[[*range(20), 0, 0, 5, 6]]
    data = sg.PCE(degree=1).fit(X, np.exp(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=24)).training_data_
    weights = rng.uniform(0.5, 2, 24) * np.select(
        [np.arange(24) % 6 == 5, np.arange(24) == 3], [1e-9, 0.01], 1
    )
    sites = Sites.from_data(replace(data, sample_weight=weights), "auto")
    spec = ModelSpec(KERNEL_BY_NAME["matern52"](), warp_inputs=True, warp_output=True, use_priors=True)
    check_gradient(spec, replace(sites, min_informative_weight=min_informative_weight), rng)


def check_gradient(spec, sites, rng):
    likelihood = Likelihood(spec, NormalizedData.from_sites(sites, parse_trend("linear", sites.X)))
    prior_mean, evaluate_likelihood = likelihood.space.prior_mean, likelihood.evaluate_likelihood
    free_values = prior_mean + 0.3 * rng.normal(size=len(prior_mean))
    expected = [
        (evaluate_likelihood(free_values + step).value - evaluate_likelihood(free_values - step).value) / 2e-6
        for step in 1e-6 * np.eye(len(free_values))
    ]
    gradient, _ = likelihood.compute_derivatives(evaluate_likelihood(free_values))
    assert_allclose(gradient, expected, rtol=1e-4, atol=1e-4)
