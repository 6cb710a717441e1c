"""Predictions of a dense Gaussian process with fixed hyperparameters."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._utils.arrays import Floats, Ints
from .._utils.linalg import cholesky_with_jitter, try_cholesky
from .._utils.schema import Stored, check_indices, check_length, check_not_empty, stored_as
from .._utils.thread_limits import single_blas_thread
from .covariance import compute_kernel_sum_gradients, compute_kernel_sums
from .kernel_evaluation import select_implementation
from .kernels import Kernel
from .likelihood import Likelihood, LikelihoodResult, build_correlation_triangle
from .parameters import NUGGET_INDEX, OUTPUT_WARP_INDEX, get_feature_parameters
from .sites import Sites
from .trends import Trend
from .warps import InputTransform, OutputTransform

# Rounding on another machine may require more jitter than it did during the fit.
_JITTER_MULTIPLES = np.array([0, 3, 30, 3000])


@dataclass(frozen=True)
class _BlockingSettings:
    """The tuning constants of the blocked computation of predictive variances.

    Attributes
    ----------
    block_element_count : int
        The target size of a block of correlations between queries and sites.
    min_block_row_count : int
        The minimum number of queries in a block.
    panel_count, min_panel_width : int
        The division of the triangular whitening matrix into column panels, which skips most of its zeros.
    min_threaded_site_count : int
        With fewer sites, BLAS threads cost more than they save, so BLAS is limited to one thread.
    max_unlimited_row_count : int
        Up to this many queries, BLAS starts no threads, so no limit is set.
    """

    block_element_count: int = 40_000
    min_block_row_count: int = 256
    panel_count: int = 8
    min_panel_width: int = 40
    min_threaded_site_count: int = 700
    max_unlimited_row_count: int = 16


_SETTINGS = _BlockingSettings()


@stored_as("Posterior")
@dataclass(frozen=True)
class Posterior:
    """A Gaussian process conditioned on its sites. Variances and coefficients are on the latent scale.

    Attributes
    ----------
    trend_matrix : ndarray of shape (n, p)
        The linearly independent columns, `trend_columns`, of the trend's basis at the sites.
    weights, z : ndarray
        The features' weights and the scaled sites, as in `covariance`.
    targets : ndarray of shape (n,)
        The latent outputs at the sites.
    alpha : ndarray of shape (n,)
        The dual coefficients R⁻¹ (targets - F β).
    nugget : ndarray of shape (n,)
        The addition to the diagonal of the correlation matrix, including `jitter`.
    variance, noise_variance : float
        The variance of the process, and that of one new observation about the function.
    """

    kernel: Annotated[Kernel, Stored("kernel")]
    input_transform: Annotated[InputTransform, Stored("inputs")]
    output_transform: Annotated[OutputTransform, Stored("output")]
    trend: Annotated[Trend, Stored("trend")]
    trend_columns: Annotated[Ints, Stored("trend_columns", axes="p")]
    trend_coefficients: Annotated[Floats, Stored("trend_coefficients", axes="t")]
    trend_matrix: Annotated[Floats, Stored("trend_values", axes="np")]
    weights: Annotated[Floats, Stored("weights", axes="w")]
    z: Annotated[Floats, Stored("z", axes="dn")]
    targets: Annotated[Floats, Stored("targets", axes="n")]
    alpha: Annotated[Floats, Stored("alpha", axes="n")]
    nugget: Annotated[Floats, Stored("nugget", axes="n")]
    variance: Annotated[float, Stored("variance")]
    noise_variance: Annotated[float, Stored("noise")]
    jitter: Annotated[float, Stored("jitter")]

    @classmethod
    def from_likelihood(
        cls, likelihood: Likelihood, result: LikelihoodResult, trend: Trend, sites: Sites
    ) -> Posterior:
        normalized, parameters, targets = likelihood.normalized, result.parameters, result.warped_output[0]
        log_inverse_length_scales, warps, _ = get_feature_parameters(parameters)
        trend_and_output = np.column_stack([normalized.trend_matrix, targets])
        projected = result.trend_directions.T @ lapack.dtrtrs(result.factor, trend_and_output, trans=1)[0]
        coefficients = np.zeros(trend.evaluate_basis(sites.X[:1]).shape[1])
        coefficients[normalized.trend_columns] = np.linalg.solve(projected[:, :-1], projected[:, -1])
        estimated_noise_variance = result.variance * np.exp(parameters[NUGGET_INDEX])
        posterior = cls(
            likelihood.spec.kernel,
            InputTransform(
                normalized.x_offset, normalized.x_scale, warps.copy(), np.exp(log_inverse_length_scales)
            ),
            OutputTransform(normalized.y_offset, normalized.y_scale, float(parameters[OUTPUT_WARP_INDEX])),
            trend,
            normalized.trend_columns,
            coefficients,
            normalized.trend_matrix,
            result.weights,
            result.z,
            targets,
            lapack.dtrtrs(result.factor, result.residual)[0],
            result.nugget + likelihood.jitter,
            result.variance,
            sites.compute_observation_variance(estimated_noise_variance, normalized.y_scale),
            likelihood.jitter,
        )
        vars(posterior)["_whitening_matrix"] = _invert_factor(result.factor)  # avoids a second factorization
        return posterior

    def check_invariants(self) -> None:
        term_count = len(getattr(self.trend, "indices", ()))
        check_not_empty("alpha", self.alpha)
        check_length("weights", self.weights, 0, len(self.z))
        check_length("trend_coefficients", self.trend_coefficients, term_count)
        check_indices("trend_columns", self.trend_columns, term_count)

    @property
    def seconds_per_row(self) -> float:
        return 3e-6 + 1.5e-9 * self.z.size

    def copy_without_cache(self) -> Posterior:
        """Return a copy that holds no n x n matrix until it predicts standard deviations."""
        return replace(self)

    def scale_std(self, factor: float) -> Posterior:
        """Return a copy with the function's standard deviations multiplied by `factor`."""
        scaled = replace(self, variance=self.variance * factor**2)
        vars(scaled)["_whitening_matrix"] = self._whitening_matrix
        return scaled

    def predict_mean(self, X: Floats) -> Floats:
        return self.output_transform.restore_values(self._predict_latent_mean(X)[0])

    def predict_mean_std(self, X: Floats, with_noise: bool = False) -> tuple[Floats, Floats]:
        """Predict at `X`. The variance includes that of the trend (Rasmussen and Williams, eq. 2.42)."""
        site_count = len(self.alpha)
        block_size = max(_SETTINGS.block_element_count // site_count, _SETTINGS.min_block_row_count)
        mean, relative_variance = np.empty(len(X)), np.empty(len(X))
        correlations, whitened = np.empty((2, min(block_size, len(X)), site_count))
        directions, triangle_inverse = self._trend_factors
        for start in range(0, len(X), block_size):
            block = slice(start, start + block_size)
            row_count = len(X[block])
            mean[block], basis = self._predict_latent_mean(X[block], correlations)
            v = whitened[:row_count]
            self._whiten_correlations(correlations[:row_count], v)
            u = basis[:, self.trend_columns] @ triangle_inverse - v @ directions
            relative_variance[block] = 1 - np.einsum("ij,ij->i", v, v) + np.einsum("ij,ij->i", u, u)
        variance = self.variance * np.maximum(relative_variance, 0)
        if with_noise:
            variance += self.noise_variance + self.variance * self.jitter
        transform = self.output_transform
        return transform.restore_values(mean), transform.restore_std(mean, np.sqrt(variance))

    def predict_gradient(self, X: Floats) -> Floats:
        profile, transform = self.kernel.profile, self.output_transform
        z_gradient = select_implementation(compute_kernel_sum_gradients, profile)(
            profile, self.weights, self.z, self.input_transform.transform_points(X), self.alpha
        )
        trend_gradient = self.trend.evaluate_gradient(X, self.trend_coefficients)
        gradient = z_gradient * self.input_transform.compute_derivatives(X) + trend_gradient
        if transform.is_affine:
            return gradient * transform.scale
        return gradient * transform.compute_derivatives(self._predict_latent_mean(X)[0])[:, None]

    def predict_held_out(self, group_labels: Ints | None = None) -> Floats:
        """Predict each site without it, or without its group in `group_labels`, in closed form.

        The trend is re-estimated for each prediction (Dubrule, 1983).
        """
        whitening_matrix = self._whitening_matrix
        trend_projection = whitening_matrix @ self._trend_factors[0]
        inverse_diagonal = np.einsum("ij,ij->i", whitening_matrix, whitening_matrix)
        precision = inverse_diagonal - np.sum(trend_projection**2, axis=1)
        # A site without which the trend is undetermined has no prediction. Its residual is the full range.
        fallback, is_determined = np.ptp(self.targets), precision > 1e-12 * inverse_diagonal
        residuals = np.divide(
            self.alpha, precision, out=np.full(len(precision), fallback), where=is_determined
        )
        if group_labels is not None and np.ptp(group_labels):
            for label in np.flatnonzero(np.bincount(group_labels) > 1):
                indices = np.flatnonzero(group_labels == label)
                group_precision = (
                    whitening_matrix[indices] @ whitening_matrix[indices].T
                    - trend_projection[indices] @ trend_projection[indices].T
                )
                factor = try_cholesky(group_precision, lower=False)
                residuals[indices] = (
                    fallback if factor is None else lapack.dpotrs(factor, self.alpha[indices])[0]
                )
        latent_mean = self.targets - residuals.clip(-1e6, 1e6) + self._mean_correction
        return self.output_transform.restore_values(latent_mean)

    def build_correlation_matrix(self) -> Floats:
        """Return the correlation matrix of the sites, without the nugget."""
        matrix = build_correlation_triangle(self.kernel.profile, self.weights, self.z)
        return matrix + matrix.T + np.eye(len(matrix))

    def rescale_trend_coefficients(self) -> Floats:
        """Return the trend's coefficients for the output in the user's units, apart from its warp."""
        coefficients = self.trend_coefficients * self.output_transform.scale
        coefficients[0] += self.output_transform.offset
        return coefficients

    @cached_property
    def _mean_correction(self) -> float:
        return self.output_transform.compute_mean_correction(self.noise_variance)

    @cached_property
    def _whitening_matrix(self) -> Floats:
        """U⁻¹, where UᵀU is the correlation matrix."""
        matrix = build_correlation_triangle(self.kernel.profile, self.weights, self.z)
        factor = cholesky_with_jitter(matrix.T, 1 + self.nugget, _JITTER_MULTIPLES, self.jitter, False)
        if factor is None:
            raise ValueError("The model's correlation matrix is not positive definite.")
        return _invert_factor(factor)

    @cached_property
    def _trend_factors(self) -> tuple[Floats, Floats]:
        """The orthonormal factor, and the inverse of the triangular factor, of the whitened trend matrix."""
        directions, triangle = np.linalg.qr(self._whitening_matrix.T @ self.trend_matrix)
        return directions, solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)

    def _predict_latent_mean(self, X: Floats, correlations: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the latent mean and the trend's basis at `X`, and fill `correlations` if it is given."""
        if correlations is None:
            correlations = np.empty((1, len(self.alpha)))
        profile, basis = self.kernel.profile, self.trend.evaluate_basis(X)
        sums = select_implementation(compute_kernel_sums, profile)(
            profile, self.weights, self.z, self.input_transform.transform_points(X), self.alpha, correlations
        )
        return sums + (basis @ self.trend_coefficients + self._mean_correction), basis

    def _whiten_correlations(self, correlations: Floats, whitened: Floats) -> None:
        """Write `correlations` @ U⁻¹ to `whitened`, one column panel at a time."""
        row_count, site_count = correlations.shape
        panel_width = max(site_count // _SETTINGS.panel_count, _SETTINGS.min_panel_width)
        should_limit_threads = (
            row_count > _SETTINGS.max_unlimited_row_count and site_count < _SETTINGS.min_threaded_site_count
        )
        with single_blas_thread if should_limit_threads else nullcontext():
            for start in range(0, site_count, panel_width):
                stop = start + panel_width
                panel = self._whitening_matrix[:stop, start:stop]
                np.matmul(correlations[:, :stop], panel, out=whitened[:, start:stop])


def _invert_factor(factor: Floats) -> Floats:
    return lapack.dtrtri(factor)[0]
