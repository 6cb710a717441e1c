"""A low-rank Gaussian process on all the sites, through a few hundred inducing points.

A local prediction averages the noise of its neighbors only, and learns no smooth shape from distant rows.
This model does both, but resolves no fine detail. With L Lᵀ the correlation matrix of the inducing points, it
is a Bayesian regression on the features φ(x) = L⁻¹ k(x) and a constant (Rasmussen and Williams,
section 8.3.4).
"""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated

import numpy as np
from scipy.linalg import cho_solve, lapack

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_strict
from ..._utils.parallel import run_in_threads
from ..._utils.schema import Stored, check_length, stored_as
from ..._utils.thread_limits import single_blas_thread
from ..covariance import (
    compute_dot,
    compute_kernel_sum_gradients,
    compute_kernel_sums,
    fill_correlation_triangle,
)
from ..kernel_evaluation import select_implementation
from ..kernels import Kernel
from ..warps import InputTransform
from .blocks import solve_lower
from .estimation import GlobalEstimate


@dataclass(frozen=True)
class _InducingSettings:
    """The tuning constants of the inducing-point model.

    Attributes
    ----------
    max_point_count, candidate_count : int
        The limit on the inducing points, and the number of sites among which they are selected.
    max_site_count : int
        The limit on the sites that the model is fitted to.
    pivot_tolerance : float
        The smallest fraction of the process variance that an inducing point must add.
    sites_per_task, held_out_sites_per_task : int
        The sizes of the parallel tasks of the fit and of the leave-one-out predictions.
    """

    max_point_count: int = 500
    candidate_count: int = 1200
    max_site_count: int = 250_000
    pivot_tolerance: float = 1e-13
    sites_per_task: int = 1250
    held_out_sites_per_task: int = 200


_SETTINGS = _InducingSettings()


@stored_as("Inducing")
@dataclass(frozen=True)
class InducingPointModel:
    """The fitted low-rank model, on the latent scale.

    Attributes
    ----------
    z : ndarray
        The scaled inducing points, with one row for each of `active_features`.
    factor : ndarray
        L.
    precision_factor : ndarray
        The lower Cholesky factor of the posterior precision of the regression coefficients.
    """

    kernel: Annotated[Kernel, Stored("kernel")]
    input_transform: Annotated[InputTransform, Stored("inputs")]
    active_features: Annotated[Ints, Stored("used", axes="u")]
    weights: Annotated[Floats, Stored("weights", axes="w")]
    z: Annotated[Floats, Stored("z", axes="um")]
    alpha: Annotated[Floats, Stored("alpha", axes="m")]
    constant: Annotated[float, Stored("constant")]
    variance: Annotated[float, Stored("variance")]
    factor: Annotated[Floats, Stored("factor", axes="mm")]
    precision_factor: Annotated[Floats, Stored("precision_factor", axes="pp")]

    def check_invariants(self) -> None:
        self.input_transform.check_active_features(self.active_features)
        check_length("weights", self.weights, 0, len(self.active_features))
        check_length("precision_factor", self.precision_factor, len(self.alpha) + 1)

    def predict_latent_mean(self, X: Floats) -> Floats:
        return self._compute_kernel_sums(X, np.empty((1, len(self.alpha)))) + self.constant

    def predict_latent_variance(self, X: Floats) -> Floats:
        correlations = np.empty((len(X), len(self.alpha)))
        self._compute_kernel_sums(X, correlations)
        return self.variance * _compute_variance_terms(correlations, self.factor, self.precision_factor).sum(
            axis=0
        )

    def predict_latent_gradient(self, X: Floats) -> Floats:
        profile, gradient = self.kernel.profile, np.zeros(X.shape)
        gradient[:, self.active_features] = select_implementation(compute_kernel_sum_gradients, profile)(
            profile, self.weights, self.z, self._transform_queries(X), self.alpha
        )
        return gradient * self.input_transform.compute_derivatives(X)

    def predict_held_out(self, points: Floats, y: Floats, nugget: Floats) -> Floats:
        """Return the leave-one-out means and variances at the training sites `points`, with outputs `y`."""
        correlations = _compute_cross_correlations(self.kernel, self.weights, self.z, points)
        truncation_term, coefficient_term = _compute_variance_terms(
            correlations, self.factor, self.precision_factor
        )
        leverage_complement = np.maximum(1 - coefficient_term / nugget, 1e-6)
        residuals = (y - correlations @ self.alpha - self.constant) / leverage_complement
        variances = self.variance * (truncation_term + coefficient_term / leverage_complement)
        return np.array([y - residuals, variances])

    def _transform_queries(self, X: Floats) -> Floats:
        return self.input_transform.transform_points(X)[self.active_features]

    def _compute_kernel_sums(self, X: Floats, correlations: Floats) -> Floats:
        profile = self.kernel.profile
        return select_implementation(compute_kernel_sums, profile)(
            profile, self.weights, self.z, self._transform_queries(X), self.alpha, correlations
        )


def fit_inducing_model(
    estimate: GlobalEstimate, order: Ints, held_out_count: int, n_jobs: int | None
) -> tuple[InducingPointModel, Floats]:
    """Fit the last sites in `order`. Also return `predict_held_out` at the last `held_out_count` of them."""
    kernel, weights, order = estimate.spec.kernel, estimate.weights, order[-_SETTINGS.max_site_count :]
    points, y = estimate.transform_sites(estimate.input_transform, order), estimate.normalized.y[order]
    with single_blas_thread:
        candidates = points[: _SETTINGS.candidate_count].T.copy()
        z, factor, truncation_variance = _select_inducing_points(kernel, weights, candidates)
        # The part of the process that the inducing points do not represent acts as additional noise.
        nugget, y_mean = estimate.nugget[order] + truncation_variance, y.mean()
        whitening_matrix = lapack.dtrtri(factor, lower=1)[0].T.copy()
        task_size = _SETTINGS.sites_per_task
        chunks = (slice(start, start + task_size) for start in range(0, len(y), task_size))
        tasks = [
            (kernel, weights, z, whitening_matrix, points[chunk], y[chunk] - y_mean, nugget[chunk])
            for chunk in chunks
        ]
        gram_matrix = reduce(np.add, run_in_threads(_compute_gram_matrix, tasks, n_jobs))
        precision = gram_matrix[:-1, :-1] + np.diag(1 + 1e-14 * gram_matrix.diagonal()[:-1])
        precision_factor: np.ndarray = np.linalg.cholesky(precision)
        coefficients = cho_solve((precision_factor, True), gram_matrix[:-1, -1])
    model = InducingPointModel(
        kernel,
        estimate.input_transform,
        estimate.active_features,
        weights,
        z,
        whitening_matrix @ coefficients[:-1],
        float(y_mean + coefficients[-1]),
        estimate.variance,
        factor,
        precision_factor,
    )

    task_count = 1 + held_out_count // _SETTINGS.held_out_sites_per_task
    held_out_tasks = [
        (points[indices], y[indices], nugget[indices])
        for indices in np.array_split(np.arange(len(y))[-held_out_count:], task_count)
    ]
    return model, np.hstack(list(run_in_threads(model.predict_held_out, held_out_tasks, n_jobs)))


def _select_inducing_points(
    kernel: Kernel, weights: Floats, candidates: Floats
) -> tuple[Floats, Floats, float]:
    """Return the first pivots among `candidates`, their factor, and the others' mean conditional variance."""
    matrix, profile = np.eye(candidates.shape[1]), kernel.profile
    select_implementation(fill_correlation_triangle, profile)(profile, weights, candidates, matrix)
    factor, pivots, rank, _ = lapack.dpstrf(matrix, lower=1, tol=_SETTINGS.pivot_tolerance)
    point_count = min(rank, _SETTINGS.max_point_count, len(matrix) // 2)
    conditional_variances = 1 - np.sum(factor[point_count:, :point_count] ** 2, axis=1)
    return (
        candidates.take(pivots[:point_count] - 1, axis=1),
        np.ascontiguousarray(np.tril(factor[:point_count, :point_count])),
        max(float(np.mean(conditional_variances)), _SETTINGS.pivot_tolerance),
    )


def _compute_cross_correlations(kernel: Kernel, weights: Floats, z: Floats, points: Floats) -> Floats:
    correlations, profile = np.empty((len(points), z.shape[1])), kernel.profile
    select_implementation(compute_kernel_sums, profile)(
        profile, weights, z, points.T.copy(), np.zeros(z.shape[1]), correlations
    )
    return correlations


def _compute_gram_matrix(
    kernel: Kernel,
    weights: Floats,
    z: Floats,
    whitening_matrix: Floats,
    points: Floats,
    y: Floats,
    nugget: Floats,
) -> Floats:
    """Return the Gram matrix of the features, the constant and `y`, weighted by the inverse of `nugget`."""
    features = _compute_cross_correlations(kernel, weights, z, points) @ whitening_matrix
    columns = np.column_stack([features, np.ones(len(y)), y])
    columns /= np.sqrt(nugget)[:, None]
    return columns.T @ columns


@jit_strict
def _compute_variance_terms(correlations: Floats, factor: Floats, precision_factor: Floats) -> Floats:
    """Return two fractions of the process variance: the truncation error and the coefficients' uncertainty.

    Rows are solved one at a time, because the first term is a small difference that must not depend on how
    they are batched.
    """
    terms, features = np.empty((2, len(correlations))), np.empty(len(precision_factor))
    for a in range(len(correlations)):
        for b in range(len(factor)):
            features[b] = correlations[a, b]
        features[-1] = 0.0
        solve_lower(factor, features)
        terms[0, a] = max(1 - compute_dot(features, features), 0.0)
        features[-1] = 1.0
        solve_lower(precision_factor, features)
        terms[1, a] = compute_dot(features, features)
    return terms
