"""Maximum-likelihood estimation of the hyperparameters of one `ModelSpec`."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats
from .kernels import NOT_POSITIVE_DEFINITE_MESSAGE
from .likelihood import Likelihood, LikelihoodResult
from .normalized_data import NormalizedData
from .optimizers import minimize_newton
from .parameters import ModelSpec


@dataclass(frozen=True)
class _FittingSettings:
    """The tuning constants of likelihood maximization.

    Attributes
    ----------
    subsample_divisor : int
        A fit without a nearby initial point starts from a fit to the sites subsampled by this factor. That
        costs much less than one step on all sites, and ends near their optimum.
    min_subsample_size : int
        The minimum number of sites in that subsample.
    min_sites_per_feature, min_sites_per_feature_on_restart : int
        The same minimum for each feature, without and with initial parameters. A smaller subsample would
        lose the optimum that the initial parameters are meant to find.
    base_tolerance, tolerance_per_site : float
        The stopping tolerance in log likelihood. A given improvement matters less for the predictions the
        more sites there are.
    max_attempt_count : int
        The limit on the attempts to find an initial point with a positive definite matrix.
    log_length_scale_step, jitter_growth : float
        The decrease of the log length scales, and the factor on the jitter, after each failed attempt.
    """

    subsample_divisor: int = 3
    min_subsample_size: int = 60
    min_sites_per_feature: int = 5
    min_sites_per_feature_on_restart: int = 15
    base_tolerance: float = 0.05
    tolerance_per_site: float = 0.002
    max_attempt_count: int = 12
    log_length_scale_step: float = 0.5
    jitter_growth: float = 4


_SETTINGS = _FittingSettings()


@dataclass(frozen=True)
class Optimum:
    """The result of `maximize_likelihood`."""

    likelihood: Likelihood
    result: LikelihoodResult
    hessian: Floats

    @property
    def effective_parameter_count(self) -> float:
        """The number of hyperparameters that the data determine, as opposed to their priors."""
        precision = self.likelihood.space.prior_precision
        indices = np.flatnonzero(precision)
        prior_std = precision[indices] ** -0.5
        eigenvalues = np.linalg.eigvalsh(
            self.hessian[np.ix_(indices, indices)] * prior_std * prior_std[:, None]
        )
        return float(np.sum(1 - 1 / np.maximum(eigenvalues, 1)))


def maximize_likelihood(
    spec: ModelSpec,
    normalized: NormalizedData,
    initial_parameters: Floats | None = None,
    is_distant: bool = False,
) -> Optimum:
    """Fit `spec` to `normalized`, starting from `initial_parameters` or else from the prior mean.

    `is_distant` means that `initial_parameters` may be far from the optimum.
    """
    is_cold_start = initial_parameters is None
    sites_per_feature = (
        _SETTINGS.min_sites_per_feature if is_cold_start else _SETTINGS.min_sites_per_feature_on_restart
    )
    min_size = max(
        _SETTINGS.min_subsample_size,
        sites_per_feature * normalized.feature_count,
        2 * normalized.trend_matrix.shape[1],
    )
    if (is_cold_start or is_distant) and len(normalized) >= _SETTINGS.subsample_divisor * min_size:
        subsample = normalized.subsample_sites(len(normalized) // _SETTINGS.subsample_divisor)
        initial_parameters = maximize_likelihood(
            spec, subsample, initial_parameters, is_distant
        ).result.parameters
    likelihood = Likelihood(spec, normalized)
    tolerance = _SETTINGS.base_tolerance + _SETTINGS.tolerance_per_site * len(normalized)
    initial = find_feasible_start(likelihood, initial_parameters)
    return Optimum(likelihood, *minimize_newton(likelihood, initial, tolerance))


def find_feasible_start(likelihood: Likelihood, initial_parameters: Floats | None) -> LikelihoodResult:
    """Evaluate `initial_parameters`, with shorter length scales and more jitter while R is singular."""
    space = likelihood.space
    free_values = (
        space.prior_mean.copy()
        if initial_parameters is None
        else space.extract_free_values(initial_parameters)
    )
    for _ in range(_SETTINGS.max_attempt_count):
        result = likelihood.evaluate_likelihood(free_values.clip(space.lower_bounds, space.upper_bounds))
        if result is not None:
            return result
        free_values[: space.length_scale_count] += _SETTINGS.log_length_scale_step
        likelihood.jitter *= _SETTINGS.jitter_growth
    raise ValueError(NOT_POSITIVE_DEFINITE_MESSAGE)
