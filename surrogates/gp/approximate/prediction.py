"""Predictions from the neighbors of each query."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.neighbors import NeighborSearch
from ..._utils.schema import Stored, check_invariant, check_length, stored_as
from ..._utils.thread_limits import single_blas_thread
from ..kernel_evaluation import select_implementation
from ..kernels import Kernel
from ..parameters import NOISE_TOLERANCE, compute_jitter
from ..sites import Sites
from ..warps import InputTransform, OutputTransform
from .alc import select_neighbors
from .estimation import GlobalEstimate
from .inducing import InducingPointModel
from .kriging import predict_from_neighbors
from .refit import build_prior_precision, refit_neighborhoods

_ALC_NEAREST_FRACTION = 0.2  # the fraction of the neighbors that ALC selects by distance alone
_FAST_NEIGHBOR_COUNT = 30


class LatentPrediction(NamedTuple):
    """A prediction from the neighbors alone, on the latent scale."""

    mean: Floats
    variance: Floats
    noise_variance: Floats  # of one new observation
    gradient: Floats  # with respect to the scaled inputs
    numerical_variance: Floats  # the part of the fitted noise that `variance` holds instead


class _MeanShift(NamedTuple):
    """The contribution of the inducing-point model to a prediction."""

    value: Floats
    weight: Floats
    derivative: Floats  # of the value, with respect to the difference of the two models' means


@stored_as("LocalPosterior")
@dataclass(frozen=True)
class LocalPosterior:
    """A Gaussian process that conditions each query on its neighbors. Variances are on the latent scale.

    Attributes
    ----------
    weights : ndarray
        The weights of `active_features`, as in `covariance`.
    points : ndarray
        The scaled sites, with one row for each site.
    nugget : ndarray
        Each site's noise variance over the process variance.
    variance, noise_variance : float
        The variance of the process, and that of one new observation about the function.
    neighbor_count, candidate_count : int
        If there are more candidates than neighbors, ALC selects the neighbors among them.
    refit_locally : bool
        Whether the length scales and the nugget are refitted to each neighborhood.
    variance_factor : float
        The factor on all variances that calibrates them to the leave-one-out errors.
    inducing_model, inducing_weight : InducingPointModel or None, float
        A global model, and its weight in the prediction.
    max_mean_difference : float
        That weight falls to 0 between this difference of the two models' means and twice it, because a large
        difference indicates detail that only the neighbors resolve.
    """

    kernel: Annotated[Kernel, Stored("kernel")]
    input_transform: Annotated[InputTransform, Stored("inputs")]
    output_transform: Annotated[OutputTransform, Stored("output")]
    active_features: Annotated[Ints, Stored("used", axes="u")]
    weights: Annotated[Floats, Stored("weights", axes="w")]
    points: Annotated[Floats, Stored("points", axes="nu")]
    targets: Annotated[Floats, Stored("targets", axes="n")]
    nugget: Annotated[Floats, Stored("nugget", axes="n")]
    variance: Annotated[float, Stored("variance")]
    noise_variance: Annotated[float, Stored("noise")]
    is_noise_estimated: Annotated[bool, Stored("learned_noise")]
    is_variance_estimated: Annotated[bool, Stored("learned_variance")]
    neighbor_count: Annotated[int, Stored("neighbors")]
    candidate_count: Annotated[int, Stored("candidates")]
    refit_locally: Annotated[bool, Stored("refits")]
    variance_factor: Annotated[float, Stored("inflation")] = 1.0
    inducing_model: Annotated[InducingPointModel | None, Stored("coarse")] = None
    inducing_weight: Annotated[float, Stored("coarse_weight")] = 0.0
    max_mean_difference: Annotated[float, Stored("coarse_limit")] = 1.0

    @classmethod
    def from_estimate(
        cls,
        estimate: GlobalEstimate,
        sites: Sites,
        neighbor_count: int,
        candidate_count: int,
        refit_locally: bool,
    ) -> LocalPosterior:
        kernel = estimate.spec.kernel
        return cls(
            kernel,
            estimate.input_transform,
            estimate.output_transform,
            estimate.active_features,
            estimate.weights,
            estimate.transform_sites(estimate.input_transform),
            estimate.normalized.y,
            estimate.nugget,
            estimate.variance,
            estimate.compute_noise_variance(sites),
            sites.noise_variance is None,
            kernel.variance is None and not sites.has_known_positive_noise,
            neighbor_count,
            candidate_count,
            refit_locally,
        )

    def check_invariants(self) -> None:
        self.input_transform.check_active_features(self.active_features)
        check_length("weights", self.weights, 0, len(self.active_features))
        max_count = min(self.candidate_count, len(self.points))
        check_invariant(
            1 < self.neighbor_count <= max_count,
            f"neighbors is {self.neighbor_count}, expected 2 to {max_count}",
        )

    def create_fast_approximation(self) -> LocalPosterior:
        neighbor_count = min(self.neighbor_count, _FAST_NEIGHBOR_COUNT)
        return replace(
            self, neighbor_count=neighbor_count, candidate_count=neighbor_count, refit_locally=False
        )

    @property
    def seconds_per_row(self) -> float:
        return 1.5e-8 * self.neighbor_count**2 * (10 if self.refit_locally else 1) + 2e-5

    @cached_property
    def neighbor_search(self) -> NeighborSearch:
        return NeighborSearch(self._compute_search_coordinates(self.points))

    def predict_mean(self, X: Floats) -> Floats:
        return self.output_transform.restore_values(self._predict_components(X)[0])

    def predict_mean_std(self, X: Floats, with_noise: bool = False) -> tuple[Floats, Floats]:
        mean, local, shift = self._predict_components(X)
        variance = local.variance
        if self.inducing_model:
            variance = combine_variances(
                variance, self.inducing_model.predict_latent_variance(X), shift.weight
            )
        std = np.sqrt(self.variance_factor * (variance + with_noise * local.noise_variance))
        return self.output_transform.restore_values(mean), self.output_transform.restore_std(mean, std)

    def predict_gradient(self, X: Floats) -> Floats:
        """Return the gradient at each row of `X`, with its set of neighbors held fixed."""
        mean, local, shift = self._predict_components(X)
        gradient = np.zeros(X.shape)
        gradient[:, self.active_features] = local.gradient
        gradient *= self.input_transform.compute_derivatives(X)
        if self.inducing_model:
            gradient += shift.derivative[:, None] * (
                self.inducing_model.predict_latent_gradient(X) - gradient
            )
        return gradient * self.output_transform.compute_derivatives(mean)[:, None]

    def predict_latent(self, queries: Floats, excluded_sites: Ints | None = None) -> LatentPrediction:
        """Predict the scaled `queries` from their neighbors, each without its entry of `excluded_sites`."""
        profile, jitter = self.kernel.profile, compute_jitter(self.neighbor_count)
        # Sorting gives the same set of neighbors the same rounding errors and the same refit.
        neighbors = np.sort(self._find_neighbors(queries, excluded_sites))
        arguments = profile, self.weights, self.points, self.nugget, jitter, self.targets
        feature_count = len(self.active_features)
        log_factors = np.zeros((len(queries), feature_count + 1))
        with single_blas_thread:
            if self.refit_locally:
                prior_precision = build_prior_precision(self.kernel, feature_count, self.is_noise_estimated)
                log_factors = select_implementation(refit_neighborhoods, profile)(
                    *arguments,
                    neighbors,
                    0.0 if self.is_variance_estimated else self.variance,
                    prior_precision,
                )
            results = select_implementation(predict_from_neighbors, profile)(
                *arguments, queries, neighbors, log_factors
            )
        mean, relative_variance, squares = results[:, :3].T
        # The global variance counts as one more observation, which keeps the local estimate above 0.
        local_variance = (
            (squares + self.variance) / self.neighbor_count if self.is_variance_estimated else self.variance
        )
        noise_variance = local_variance * self.noise_variance / self.variance * np.exp(log_factors[:, -1])
        numerical_variance = compute_numerical_noise_variance(noise_variance, self.is_noise_estimated)
        variance = local_variance * (relative_variance + jitter) + numerical_variance
        return LatentPrediction(
            mean, variance, noise_variance - numerical_variance, results[:, 3:], numerical_variance
        )

    def _predict_components(self, X: Floats) -> tuple[Floats, LatentPrediction, _MeanShift]:
        """Return the latent mean at `X`, and the contributions of the neighbors and the inducing points."""
        local = self.predict_latent(
            self.input_transform.transform_points(X).T.take(self.active_features, axis=1)
        )
        shift = self._compute_mean_shift(X, local.mean)
        correction = self.output_transform.compute_mean_correction(local.noise_variance)
        return local.mean + shift.value + correction, local, shift

    def _compute_search_coordinates(self, points: Floats) -> Floats:
        """Weight `points` for the search, and round them so that ties do not depend on the user's units."""
        coordinates = points * np.sqrt(self.weights) if len(self.weights) else points
        return np.clip(coordinates, -1e30, 1e30).astype(np.float32).astype(float)

    def _find_neighbors(self, queries: Floats, excluded_sites: Ints | None) -> Ints:
        search_count = self.candidate_count + (excluded_sites is not None)
        candidates = self.neighbor_search.find_nearest(
            self._compute_search_coordinates(queries), search_count
        )[1]
        if excluded_sites is not None:
            excluded_last = np.argsort(candidates == excluded_sites[:, None], axis=1, kind="stable")
            candidates = np.take_along_axis(candidates, excluded_last[:, :-1], axis=1)
        if candidates.shape[1] <= self.neighbor_count:
            return candidates
        profile, nearest_count = self.kernel.profile, int(_ALC_NEAREST_FRACTION * self.neighbor_count)
        return select_implementation(select_neighbors, profile)(
            profile, self.weights, self.points, self.nugget, compute_jitter(self.candidate_count), queries,
            candidates, self.neighbor_count, nearest_count,
        )  # fmt: skip

    def _compute_mean_shift(self, X: Floats, local_mean: Floats) -> _MeanShift:
        model = self.inducing_model
        difference = model.predict_latent_mean(X) - local_mean if model else np.zeros(len(X))
        ratio = np.abs(difference) / self.max_mean_difference
        weight = self.inducing_weight * np.clip(2 - ratio, 0, 1)
        is_tapered = (ratio > 1) & (ratio < 2)
        return _MeanShift(weight * difference, weight, weight - self.inducing_weight * ratio * is_tapered)


def compute_numerical_noise_variance(noise_variance: Floats, is_noise_estimated: bool) -> Floats:
    """Return the part of `noise_variance` that represents detail lost to rounding, not measurement noise."""
    return np.minimum(noise_variance, NOISE_TOLERANCE**2 * is_noise_estimated)


def combine_variances(local_variance: Floats, inducing_variance: Floats, weight: Floats | float) -> Floats:
    """Return the variance of the weighted average, assuming correlated errors: both use the same rows."""
    return ((1 - weight) * np.sqrt(local_variance) + weight * np.sqrt(inducing_variance)) ** 2
