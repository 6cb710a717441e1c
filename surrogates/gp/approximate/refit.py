"""Local refits of the length scales and the nugget to one neighborhood.

A few dozen points cannot determine a length scale for each feature. The changes from the global values
therefore have a prior, which is wide for a common factor on all length scales and narrow for the individual
factors. As in `likelihood`, the steps are Newton steps on the average information.

`log_factors` holds the log of the factor on each feature's coordinates, followed by that on the nugget.
"""

from inspect import unwrap
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_fastmath, jit_strict
from ..covariance import compute_dot, compute_matrix_derivatives
from ..kernels import Kernel
from ..parameters import MIN_VARIANCE
from .blocks import add_scaled, gather_points, gather_values, solve_block, solve_lower, solve_transposed


class _RefitSettings(NamedTuple):
    """The tuning constants of a local refit. Compiled loops can read a NamedTuple, unlike a dataclass.

    Attributes
    ----------
    common_std, individual_std, nugget_std : float
        The prior standard deviations of the log factors on all length scales, on each one, and on the nugget.
    isotropic_std : float
        The replacement of `individual_std` for an isotropic kernel.
    fixed_variance : float
        The prior variance of a log factor on a value that the user fixed.
    max_step_count : int
        The limit on the trial steps.
    max_step_length : float
        The limit on the change of any log factor in one step.
    backtracking_fraction : float
        The fraction by which a rejected step is shortened.
    tolerance : float
        The predicted reduction of the objective at which the refit stops.
    """

    common_std: float = 0.7
    individual_std: float = 0.3
    nugget_std: float = 1.0
    isotropic_std: float = 1e-3
    fixed_variance: float = 1e-24
    max_step_count: int = 3
    max_step_length: float = 1.0
    backtracking_fraction: float = 0.7
    tolerance: float = 0.3


_SETTINGS = _RefitSettings()

# With a user-defined kernel the loops run uncompiled, so their callees must run both compiled and uncompiled.
_compute_matrix_derivatives = register_jitable(error_model="numpy")(unwrap(compute_matrix_derivatives))


def build_prior_precision(kernel: Kernel, feature_count: int, is_noise_estimated: bool) -> np.ndarray:
    """Return the prior precision matrix of the log factors. Values that the user fixed stay fixed."""
    covariance = np.eye(feature_count + 1) * _SETTINGS.fixed_variance
    if kernel.length_scales is None:
        individual_std = _SETTINGS.isotropic_std if kernel.isotropic else _SETTINGS.individual_std
        covariance[:-1, :-1] += _SETTINGS.common_std**2 + np.eye(feature_count) * individual_std**2
    if is_noise_estimated:
        covariance[-1, -1] = _SETTINGS.nugget_std**2
    return np.linalg.inv(covariance)


@jit_strict
def refit_neighborhoods(
    profile: Any,
    weights: Floats,
    points: Floats,
    nugget: Floats,
    jitter: float,
    y: Floats,
    neighbors: Ints,
    variance: float,
    prior_precision: Floats,
) -> Floats:
    """Return the log factors for each row of `neighbors`. A process `variance` of 0 is estimated locally."""
    log_factors = np.zeros((len(neighbors), len(prior_precision)))
    for q in range(len(neighbors)):
        indices = neighbors[q]
        z, local_y = gather_points(points, indices), gather_values(y, indices)
        best = _minimize_objective(
            profile, weights, z, gather_values(nugget, indices), jitter, local_y, variance, prior_precision
        )
        add_scaled(log_factors[q], 1.0, best)
    return log_factors


@register_jitable
def _minimize_objective(
    profile: Any,
    weights: Floats,
    z: Floats,
    nugget: Floats,
    jitter: float,
    y: Floats,
    variance: float,
    prior_precision: Floats,
) -> Floats:
    dimension = len(z) + 1
    best, trial, step, best_value = np.zeros(dimension), np.zeros(dimension), np.zeros(dimension), np.inf
    for attempt in range(_SETTINGS.max_step_count + 1):
        scaled_z, diagonal = apply_log_factors(z, nugget, jitter, trial)
        factor, whitened_ones, residual = solve_block(profile, weights, scaled_z, diagonal, y.copy())
        value, local_variance = _evaluate_objective(
            factor, whitened_ones, residual, variance, prior_precision, trial
        )
        if value < best_value:
            best, best_value = trial.copy(), value
            if attempt == _SETTINGS.max_step_count:
                break
            step, predicted_reduction = _compute_newton_step(
                profile, weights, scaled_z, diagonal, jitter, factor, whitened_ones, residual, local_variance,
                variance == 0, prior_precision, best,
            )  # fmt: skip
            if not predicted_reduction > _SETTINGS.tolerance:
                break
            add_scaled(trial, 1.0, step)
        else:
            add_scaled(step, -_SETTINGS.backtracking_fraction, step.copy())
            trial = best.copy()
            add_scaled(trial, 1.0, step)
    return best


@jit_strict
def apply_log_factors(z: Floats, nugget: Floats, jitter: float, log_factors: Floats) -> tuple[Floats, Floats]:
    """Return the points `z` scaled by `log_factors`, and the scaled `nugget` plus `jitter`."""
    scaled_z, diagonal = np.empty(z.shape), np.empty(len(nugget))
    for j in range(len(z)):
        scale = np.exp(log_factors[j])
        for a in range(len(nugget)):
            scaled_z[j, a] = z[j, a] * scale
    scale = np.exp(log_factors[-1])
    for a in range(len(nugget)):
        diagonal[a] = nugget[a] * scale + jitter
    return scaled_z, diagonal


@jit_strict
def _evaluate_objective(
    factor: Floats,
    whitened_ones: Floats,
    residual: Floats,
    variance: float,
    prior_precision: Floats,
    log_factors: Floats,
) -> tuple[float, float]:
    """Return the negative log of the restricted likelihood times the prior, and the process variance."""
    squares, degrees_of_freedom = compute_dot(residual, residual), len(residual) - 1
    variance = variance or max(squares / degrees_of_freedom, MIN_VARIANCE)
    constant_precision = compute_dot(whitened_ones, whitened_ones)
    value = squares / variance + degrees_of_freedom * np.log(variance) + np.log(constant_precision)
    for a in range(len(residual)):
        value += 2 * np.log(factor[a, a])
    for k in range(len(log_factors)):
        value += log_factors[k] * compute_dot(prior_precision[k], log_factors)
    return value / 2, variance


@register_jitable
def _compute_newton_step(
    profile: Any,
    weights: Floats,
    z: Floats,
    diagonal: Floats,
    jitter: float,
    factor: Floats,
    whitened_ones: Floats,
    residual: Floats,
    variance: float,
    is_variance_profiled: bool,
    prior_precision: Floats,
    log_factors: Floats,
) -> tuple[Floats, float]:
    """Return the step from `log_factors` and its predicted reduction of the objective."""
    alpha, inverse = residual.copy(), _compute_restricted_inverse(factor, whitened_ones)
    solve_transposed(factor, alpha)
    traces, z_products = _compute_matrix_derivatives(
        profile, weights, z, z.reshape(1, len(z), -1), False, inverse, alpha
    )
    dimension, point_count = len(log_factors), len(residual)
    gradient, products = np.zeros(dimension), np.empty((dimension, point_count))  # each row is one ∂R α
    for a in range(point_count):
        gradient[-1] += inverse[a, a] * (diagonal[a] - jitter) / 2
        products[-1, a] = alpha[a] * (diagonal[a] - jitter)
    for k in range(dimension - 1):
        gradient[k] = traces[0, k]
        for a in range(point_count):
            products[k, a] = z_products[0, k, a]
    for k in range(dimension):
        solve_lower(factor, products[k])
        constant_component = compute_dot(products[k], whitened_ones) / compute_dot(
            whitened_ones, whitened_ones
        )
        add_scaled(products[k], -constant_component, whitened_ones)
        data_term = compute_dot(products[k], residual)
        gradient[k] += compute_dot(prior_precision[k], log_factors) - data_term / (2 * variance)
        if is_variance_profiled:
            add_scaled(products[k], -data_term / (variance * (point_count - 1)), residual)
    return _solve_bounded_step(products, 2 * variance, prior_precision, gradient)


@jit_fastmath
def _compute_restricted_inverse(factor: Floats, whitened_ones: Floats) -> Floats:
    """Return R⁻¹ with its component along the constant projected out."""
    point_count = len(whitened_ones)
    inverse_factor = np.zeros((point_count, point_count))
    for a in range(point_count):
        row = inverse_factor[a]
        row[a] = 1.0
        for k in range(a):
            entry = factor[a, k]
            for b in range(k + 1):
                row[b] -= entry * inverse_factor[k, b]
        for b in range(a + 1):
            row[b] /= factor[a, a]
    inverse, row_sums = np.dot(inverse_factor.T, inverse_factor), whitened_ones.copy()
    constant_precision = compute_dot(whitened_ones, whitened_ones)
    solve_transposed(factor, row_sums)
    for a in range(point_count):
        add_scaled(inverse[a], -row_sums[a] / constant_precision, row_sums)
    return inverse


@jit_strict
def _solve_bounded_step(
    products: Floats, divisor: float, prior_precision: Floats, gradient: Floats
) -> tuple[Floats, float]:
    """Return the shortened Newton step, and the full step's predicted reduction of the objective.

    The Hessian is `products` `products`ᵀ / `divisor` + `prior_precision`.
    """
    hessian, step = prior_precision.copy(), np.zeros(len(gradient))
    for i in range(len(step)):
        step[i] = -gradient[i]
        for k in range(len(step)):
            hessian[i, k] += compute_dot(products[i], products[k]) / divisor
        hessian[i, i] *= 1 + 1e-9
    factor: np.ndarray = np.linalg.cholesky(hessian)
    solve_lower(factor, step)
    predicted_reduction, step_length = compute_dot(step, step) / 2, _SETTINGS.max_step_length
    solve_transposed(factor, step)
    for i in range(len(step)):
        step_length = max(step_length, abs(step[i]))
    for i in range(len(step)):
        step[i] *= _SETTINGS.max_step_length / step_length
    return step, predicted_reduction
