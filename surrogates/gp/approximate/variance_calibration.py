"""Leave-one-out calibration of a local posterior: the inducing-point model's weight, and the variances."""

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.parallel import run_in_threads
from ...data.residual_weights import compute_residual_weights
from ..parameters import NOISE_TOLERANCE
from ..sites import Sites
from .estimation import GlobalEstimate
from .inducing import fit_inducing_model
from .prediction import LocalPosterior, combine_variances


@dataclass(frozen=True)
class _CalibrationSettings:
    """The tuning constants of the calibration.

    Attributes
    ----------
    held_out_count, comparison_held_out_count : int
        The number of leave-one-out predictions, without and with an inducing-point model. More are needed
        to compare two models, because their errors differ little on noisy data.
    sites_per_task : int
        The size of a parallel task.
    max_residual_to_noise_ratio : float
        The limit on the combined model's training residuals, in noise standard deviations.
    min_weight : float
        An inducing-point model with a lower weight is discarded.
    mean_difference_factor, min_mean_difference : float
        `LocalPosterior.max_mean_difference` is this multiple of the largest held-out difference, and at least
        this fraction of the output's range.
    coverage, normal_quantile : float
        The variances are scaled so that this fraction of the errors is within this many standard deviations.
    variance_factor_bounds : tuple of float
        The range of that scale factor.
    """

    held_out_count: int = 500
    comparison_held_out_count: int = 1500
    sites_per_task: int = 50
    max_residual_to_noise_ratio: float = 1.5
    min_weight: float = 0.1
    mean_difference_factor: float = 1.5
    min_mean_difference: float = 1e-3
    coverage: float = 0.95
    normal_quantile: float = 1.96
    variance_factor_bounds: tuple[float, float] = (0.01, 100)


_SETTINGS = _CalibrationSettings()


def calibrate_posterior(
    posterior: LocalPosterior,
    sites: Sites,
    order: Ints,
    inducing_estimate: GlobalEstimate | None,
    n_jobs: int | None,
) -> LocalPosterior:
    """Calibrate `posterior` on the last sites in `order`.

    `inducing_estimate` holds the hyperparameters of an inducing-point model, which gets a weight if that
    lowers the leave-one-out error.
    """
    neighbor_search = posterior.neighbor_search
    if not (posterior.is_noise_estimated or posterior.nugget.all()):
        inducing_estimate = None  # the weighted average would not interpolate the noise-free rows
    if not inducing_estimate and not posterior.is_variance_estimated:
        return posterior
    held_out = order[
        -(_SETTINGS.comparison_held_out_count if inducing_estimate else _SETTINGS.held_out_count) :
    ]
    chunks = np.array_split(held_out, 1 + len(held_out) // _SETTINGS.sites_per_task)
    tasks = [(posterior.points[chunk], chunk) for chunk in chunks]
    predictions = run_in_threads(posterior.predict_latent, tasks, n_jobs)
    mean, variance, noise_variance, _, numerical_variance = map(
        np.concatenate, zip(*predictions, strict=True)
    )
    errors, factors = posterior.targets[held_out] - mean, np.ones(len(held_out))
    if sites.weights is None:
        site_noise_variance = noise_variance / sites.run_counts[held_out]
    else:
        site_noise_variance = (noise_variance + numerical_variance) / sites.weights[held_out]
        factors = compute_residual_weights(errors, site_noise_variance)

    if inducing_estimate:
        model, (inducing_mean, inducing_variance) = fit_inducing_model(
            inducing_estimate, order, len(held_out), n_jobs
        )
        differences = inducing_mean - mean
        weight = _compute_inducing_weight(
            factors * errors, factors * differences, factors**2 * site_noise_variance
        )
        if weight >= _SETTINGS.min_weight:
            max_difference = max(
                _SETTINGS.mean_difference_factor * float(np.abs(differences).max()),
                _SETTINGS.min_mean_difference,
            )
            posterior = replace(
                posterior, inducing_model=model, inducing_weight=weight, max_mean_difference=max_difference
            )
            errors, variance = (
                errors - weight * differences,
                combine_variances(variance, inducing_variance, weight),
            )
    if posterior.is_variance_estimated:
        squared_scores = errors**2 / np.maximum(variance + site_noise_variance, 1e-300)
        factor = np.quantile(squared_scores, _SETTINGS.coverage) / _SETTINGS.normal_quantile**2
        posterior = replace(
            posterior, variance_factor=float(np.clip(factor, *_SETTINGS.variance_factor_bounds))
        )
    vars(posterior)["neighbor_search"] = neighbor_search  # avoids rebuilding the tree
    return posterior


def _compute_inducing_weight(errors: Floats, differences: Floats, noise_variance: Floats) -> float:
    """Regress `errors` on `differences`, with a cap that keeps training residuals near the noise level."""
    noise_std = float(np.sqrt(np.mean(noise_variance)))
    max_residual = max(_SETTINGS.max_residual_to_noise_ratio * noise_std, NOISE_TOLERANCE)
    inducing_rmse = max(float(np.sqrt(np.mean((errors - differences) ** 2))), max_residual)
    least_squares_weight = float(errors @ differences) / max(float(differences @ differences), 1e-300)
    return min(least_squares_weight, max_residual / inducing_rmse)
