"""The negative log likelihood of the hyperparameters, with the trend and the variance profiled out.

With C = σ² R and α = R⁻¹ (y - F β), its gradient is tr((R⁻¹ - α αᵀ / σ²) ∂R) / 2 (Rasmussen and Williams,
eq. 5.9). Its Hessian is approximated by the average information (∂R α)ᵀ R⁻¹ (∂R α) / 2σ² (Gilmour, Thompson
and Cullis, 1995), which needs no further work of order n³.

With sample weights, the log determinant counts a light run's noise variance only up to the squared range of
the output. A run beyond that limit, or below `min_informative_weight`, is uninformative. Otherwise its small
standardized error would be evidence that the other runs have no noise, and a weight near 0 would not act like
a weight of 0.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._utils.arrays import Floats
from .._utils.linalg import try_cholesky
from .covariance import compute_matrix_derivatives, fill_correlation_triangle
from .kernel_evaluation import select_implementation
from .normalized_data import NormalizedData
from .parameters import (
    MIN_VARIANCE,
    NOISE_TOLERANCE,
    NUGGET_INDEX,
    OUTPUT_WARP_INDEX,
    VARIANCE_INDEX,
    ModelSpec,
    ParameterSpace,
    compute_jitter,
    compute_nuggets,
    get_feature_parameters,
)
from .warps import warp_with_derivatives

_RADIAL_WEIGHTS = np.empty(0)


@dataclass
class LikelihoodResult:
    """The likelihood at one point of the parameter space, with the intermediate results.

    Attributes
    ----------
    free_values, parameters : ndarray
        The point, and its full parameter vector with the profiled variance.
    value : float
        The negative log likelihood plus the negative log prior.
    variance : float
        The process variance σ².
    nugget : ndarray
        The noise's contribution to the diagonal of R.
    z, weights : ndarray
        The scaled points and the features' weights, as in `covariance`.
    warped_inputs, warped_output : ndarray
        The results of `warp_with_derivatives`, or only the values if there is no warp.
    factor : ndarray
        The upper triangular U with R = UᵀU.
    trend_directions : ndarray
        An orthonormal basis of U⁻ᵀF.
    residual : ndarray
        U⁻ᵀ (y - F β).
    replicate_squares : float
        The replicates' total sum of squares, divided by the nugget.
    uninformative_count : float
        The number of uninformative runs.
    """

    free_values: Floats
    parameters: Floats
    value: float
    variance: float
    nugget: Floats
    z: Floats
    weights: Floats
    warped_inputs: Floats
    warped_output: Floats
    factor: Floats
    trend_directions: Floats
    residual: Floats
    replicate_squares: float
    uninformative_count: float


class Likelihood:
    """The exact likelihood of one `ModelSpec` on the sites `normalized`."""

    def __init__(self, spec: ModelSpec, normalized: NormalizedData) -> None:
        self.spec, self.normalized, self.space = spec, normalized, ParameterSpace(spec, normalized)
        self.jitter = compute_jitter(len(normalized))
        self._profile = spec.kernel.profile
        self._run_count = float(normalized.run_counts.sum())
        self._replicate_count = self._run_count - len(normalized)
        self._unwarped = normalized.u[None], normalized.y[None]
        self._trend_and_output = np.asfortranarray(np.column_stack([normalized.trend_matrix, normalized.y]))
        self._max_variance = NOISE_TOLERANCE**2 / self.jitter
        is_light = (normalized.run_weights < 1) & (normalized.noise_variance is None)
        self._light_run_counts = normalized.run_counts[is_light]
        self._light_log_weights = np.log(normalized.run_weights[is_light])
        self._is_excluded = normalized.run_weights[is_light] < normalized.min_informative_weight

    def evaluate_likelihood(self, free_values: Floats) -> LikelihoodResult | None:
        """Return the result at `free_values`, or None if the correlation matrix is not positive definite."""
        normalized, spec, space = self.normalized, self.spec, self.space
        parameters = space.expand_free_values(free_values)
        log_inverse_length_scales, warps, log_weights = get_feature_parameters(parameters)
        warped_inputs, warped_output = self._unwarped
        if spec.warp_inputs:
            warped_inputs = warp_with_derivatives(normalized.u, warps)
        z = warped_inputs[0] * np.exp(log_inverse_length_scales)[:, None]
        weights = np.exp(log_weights) if spec.kernel.is_product else _RADIAL_WEIGHTS
        nugget = compute_nuggets(normalized, parameters)
        factor = _factorize_correlations(self._profile, weights, z, nugget + self.jitter)
        if factor is None:
            return None

        site_squares, value = normalized.replicate_squares, float(np.log(factor.diagonal()).sum())
        if spec.warp_output:
            warped_output = warp_with_derivatives(normalized.y[None], parameters[OUTPUT_WARP_INDEX:])[:, 0]
            self._trend_and_output[:, -1] = warped_output[0]
            site_squares = site_squares * warped_output[1] ** 2
            value -= normalized.run_counts @ np.log(warped_output[1])
        whitened = lapack.dtrtrs(factor, self._trend_and_output, trans=1)[0]
        directions = _orthonormalize_columns(whitened[:, :-1])
        residual = whitened[:, -1] - directions @ (whitened[:, -1] @ directions)

        log_nugget = parameters[NUGGET_INDEX]
        replicate_squares = site_squares.sum() * math.exp(-log_nugget) if self._replicate_count else 0.0
        squares = residual @ residual + replicate_squares
        if space.is_variance_profiled:
            parameters[VARIANCE_INDEX] = self._profile_log_variance(squares, log_nugget)
        log_variance = parameters[VARIANCE_INDEX]
        variance = math.exp(log_variance)
        value += (
            squares / variance + self._run_count * log_variance + self._replicate_count * log_nugget
        ) / 2
        uninformative_count, excess = self._measure_excess_noise(log_nugget + log_variance)
        value -= excess / 2
        value += space.prior_precision @ (free_values - space.prior_mean) ** 2 / 2
        value += space.noise_prior_weights @ np.logaddexp(0, -free_values)
        if not math.isfinite(value):
            return None
        return LikelihoodResult(
            free_values, parameters, value, variance, nugget, z, weights, warped_inputs, warped_output,
            factor, directions, residual, replicate_squares, uninformative_count,
        )  # fmt: skip

    def compute_derivatives(self, result: LikelihoodResult) -> tuple[Floats, Floats]:
        """Return the gradient and the approximate Hessian at `result`, with respect to the free values."""
        space, variance = self.space, result.variance
        traces, products, replicate_products = self._compute_parameter_terms(result)

        # The rows of the projection are the free values, followed by the log variance.
        projection = np.zeros((len(result.free_values) + 1, len(traces)))
        projection[:-1], projection[-1, VARIANCE_INDEX] = space.expansion_matrix.T, 1
        whitened = lapack.dtrtrs(result.factor, (projection @ products).T, trans=1)[0]
        whitened -= result.trend_directions @ (result.trend_directions.T @ whitened)
        whitened += result.residual[:, None] * projection[:, VARIANCE_INDEX]
        replicate_products = projection @ replicate_products
        data_term = result.residual @ whitened + math.sqrt(result.replicate_squares) * replicate_products
        gradient = projection @ traces - data_term / (2 * variance)
        hessian = (whitened.T @ whitened + replicate_products[:, None] * replicate_products) / (2 * variance)
        if space.is_variance_profiled and 2 * MIN_VARIANCE < variance < 0.999 * self._max_variance:
            hessian -= hessian[-1, :, None] * hessian[-1] / hessian[-1, -1]
        gradient = gradient[:-1] + space.prior_precision * (result.free_values - space.prior_mean)
        gradient -= space.noise_prior_weights / (1 + np.exp(result.free_values))
        return gradient, hessian[:-1, :-1] + np.diag(space.prior_precision)

    def _profile_log_variance(self, squares: float, log_nugget: float) -> float:
        """Return the log of `squares` over the number of informative runs, which depends on the result."""
        run_count = self._run_count
        while True:
            log_variance = math.log(min(max(squares / run_count, MIN_VARIANCE), self._max_variance))
            informative_count = self._run_count - self._measure_excess_noise(log_nugget + log_variance)[0]
            if not 0 < informative_count < run_count:
                return log_variance
            run_count = informative_count

    def _measure_excess_noise(self, log_noise_variance: float) -> tuple[float, float]:
        """Return the number of uninformative runs, and the sum of their log noise variances."""
        if not len(self._light_run_counts):
            return 0.0, 0.0
        log_variances = log_noise_variance - self._light_log_weights
        run_counts = self._light_run_counts * (self._is_excluded | (log_variances > 0))
        return float(run_counts.sum()), float(run_counts @ log_variances)

    def _compute_parameter_terms(self, result: LikelihoodResult) -> tuple[Floats, Floats, Floats]:
        """Return, for every parameter, tr(R⁻¹ ∂R) / 2, ∂R α, and the counterpart of ∂R α for the replicates.

        A change of y counts as a change of R α by -2 ∂y. The norm of the replicates' differences from their
        means is one more residual, independent of the others.
        """
        normalized, spec, parameter_count = self.normalized, self.spec, len(result.parameters)
        feature_count, site_count = result.z.shape
        alpha = lapack.dtrtrs(result.factor, result.residual)[0]
        inverse = lapack.dpotri(result.factor)[0].T
        input_jacobians = result.z[None]
        if spec.warp_inputs:
            inverse_length_scales = np.exp(result.parameters[:feature_count, None])
            input_jacobians = np.array([result.z, result.warped_inputs[2] * inverse_length_scales])
        group_traces, group_products = select_implementation(compute_matrix_derivatives, self._profile)(
            self._profile, result.weights, result.z, input_jacobians, spec.kernel.anova, inverse, alpha
        )

        traces, products = np.zeros(parameter_count), np.zeros((parameter_count, site_count))
        groups = [0, 1, 2] if spec.warp_inputs else [0, 2]
        for index, group in enumerate(groups[: len(group_traces)]):
            entries = slice(group * feature_count, (group + 1) * feature_count)
            traces[entries], products[entries] = group_traces[index], group_products[index]
        nugget_trace, nugget_product = inverse.diagonal() @ result.nugget / 2, result.nugget * alpha
        traces[VARIANCE_INDEX] = (self._run_count - result.uninformative_count) / 2
        if normalized.noise_variance is None:
            traces[NUGGET_INDEX] = nugget_trace + (self._replicate_count - result.uninformative_count) / 2
            products[NUGGET_INDEX] = nugget_product
        else:
            traces[VARIANCE_INDEX] -= nugget_trace
            products[VARIANCE_INDEX] = -nugget_product
        replicate_products, replicate_norm = np.zeros(parameter_count), math.sqrt(result.replicate_squares)
        replicate_products[[NUGGET_INDEX, VARIANCE_INDEX]] = replicate_norm
        if spec.warp_output:
            products[OUTPUT_WARP_INDEX] = -2 * result.warped_output[2]
            derivatives = _differentiate_log_jacobian(normalized.y, result.parameters[OUTPUT_WARP_INDEX])
            traces[OUTPUT_WARP_INDEX] = -normalized.run_counts @ derivatives
            if replicate_norm:
                site_squares = normalized.replicate_squares * result.warped_output[1] ** 2
                replicate_products[OUTPUT_WARP_INDEX] = (
                    -2 * replicate_norm * (site_squares @ derivatives) / site_squares.sum()
                )
        return traces, products, replicate_products


def build_correlation_triangle(profile: object, weights: Floats, z: Floats) -> Floats:
    """Return the strict lower triangle of the correlation matrix of `z`, with zeros elsewhere."""
    matrix = np.zeros((z.shape[1], z.shape[1]))
    select_implementation(fill_correlation_triangle, profile)(profile, weights, z, matrix)
    return matrix


def _factorize_correlations(profile: object, weights: Floats, z: Floats, nugget: Floats) -> Floats | None:
    """Return the upper Cholesky factor of the correlation matrix plus `nugget`, or None if there is none."""
    matrix = build_correlation_triangle(profile, weights, z)
    matrix.ravel()[:: len(matrix) + 1] = 1 + nugget
    return try_cholesky(matrix.T, lower=False, overwrite=True, clean=False)


def _orthonormalize_columns(columns: Floats) -> Floats:
    if columns.shape[1] <= 1:
        return columns / np.sqrt((columns**2).sum())
    return np.linalg.qr(columns)[0]


def _differentiate_log_jacobian(y: Floats, t: float) -> Floats:
    """Return the derivative, with respect to the warp parameter `t`, of the warp's log Jacobian at `y`."""
    if abs(t) < 1e-6:
        return 0.5 - y
    expm1_t = math.expm1(t)
    return (1 + expm1_t) / expm1_t - 1 / t - y * (1 + expm1_t) / (1 + expm1_t * y)
