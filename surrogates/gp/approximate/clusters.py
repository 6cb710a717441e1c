"""Dense Kriging on overlapping clusters, weighted by the inverse of each cluster's predictive variance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
lazy from sklearn.cluster import BisectingKMeans

from ..._utils.arrays import Floats, Ints
from ..._utils.neighbors import NeighborSearch
from ..._utils.parallel import run_tasks
from ..._utils.schema import Stored, check_not_empty, stored_as
from ..._utils.thread_limits import limit_native_threads
from ..fitting import find_feasible_start
from ..kernels import Kernel
from ..likelihood import Likelihood
from ..normalized_data import NormalizedData
from ..optimizers import minimize_newton
from ..parameters import NUGGET_INDEX, OUTPUT_WARP_INDEX, VARIANCE_INDEX, ModelSpec
from ..posterior import Posterior
from ..search import MAX_SITE_COUNT
from ..sites import Sites
from ..trends import parse_trend
from ..warps import InputTransform, OutputTransform
from .estimation import GlobalEstimate
from .prediction import compute_numerical_noise_variance


@dataclass(frozen=True)
class _ClusterSettings:
    """The tuning constants of cluster Kriging.

    Attributes
    ----------
    mean_membership_count, max_membership_count : float, int
        The number of clusters that contain a point, on average and at most.
    max_membership_fraction : float
        The limit on the fraction of its nearest clusters that a site belongs to, on average.
    overlap_ratio_bounds : tuple of float
        The range of `ClusterPosterior.overlap_ratio`.
    min_cluster_size : int
        The minimum number of sites in a cluster.
    kmeans_sites_per_center, min_kmeans_site_count : int
        The size of the subsample for k-means.
    tolerance, max_step_count : float, int
        The stopping criteria of `minimize_newton` for one cluster.
    max_parameter_shift, max_noise_shift : float
        How far a cluster's free values may differ from the global ones. The second applies to the log nugget
        and the log variance.
    min_relative_variance : float
        The floor on a predictive variance over the process variance. Smaller values are mostly rounding
        error, which must not determine the weights.
    """

    mean_membership_count: float = 2.0
    max_membership_count: int = 6
    max_membership_fraction: float = 0.75
    overlap_ratio_bounds: tuple[float, float] = (1.01, 2)
    min_cluster_size: int = 30
    kmeans_sites_per_center: int = 40
    min_kmeans_site_count: int = 5000
    tolerance: float = 1.0
    max_step_count: int = 4
    max_parameter_shift: float = 1.5
    max_noise_shift: float = 5.0
    min_relative_variance: float = 1e-11


_SETTINGS = _ClusterSettings()
# The memory limit on the clusters' cached factors. The others are recomputed for each chunk of queries.
_MAX_CACHED_ELEMENT_COUNT = 150_000_000


@stored_as("Clusters")
@dataclass(frozen=True)
class ClusterPosterior:
    """One dense posterior for each cluster. The fields up to `active_features` are those of the global fit.

    Attributes
    ----------
    centers : ndarray
        The centers of the clusters, in the `active_features` of the coordinates of `metric_transform`.
    overlap_ratio : float
        A cluster contains the points whose distance to its center is within this multiple of their distance
        to the nearest center.
    members : list of Posterior
        The posterior of each cluster, which predicts on the latent scale.
    """

    kernel: Annotated[Kernel, Stored("kernel")]
    input_transform: Annotated[InputTransform, Stored("inputs")]
    output_transform: Annotated[OutputTransform, Stored("output")]
    variance: Annotated[float, Stored("variance")]
    noise_variance: Annotated[float, Stored("noise")]
    is_noise_estimated: Annotated[bool, Stored("learned_noise")]
    targets: Annotated[Floats, Stored("targets", axes="n")]
    metric_transform: Annotated[InputTransform, Stored("metric")]
    active_features: Annotated[Ints, Stored("used", axes="u")]
    centers: Annotated[Floats, Stored("centres", axes="ku")]
    overlap_ratio: Annotated[float, Stored("reach")]
    members: Annotated[list[Posterior], Stored("members", axes="k")]

    @classmethod
    def from_estimate(
        cls,
        estimate: GlobalEstimate,
        sites: Sites,
        cluster_count: int,
        rng: np.random.RandomState,
        n_jobs: int | None,
    ) -> ClusterPosterior:
        points = estimate.transform_sites(estimate.metric_transform)
        centers = _find_centers(points, cluster_count, rng)
        overlap_ratio, indices_by_cluster = _assign_sites(points, centers)
        if (max_size := max(map(len, indices_by_cluster))) > MAX_SITE_COUNT:
            raise ValueError(
                f"With n_clusters={cluster_count}, a cluster has {max_size:,} distinct rows, and the limit "
                f"is {MAX_SITE_COUNT:,}. Increase n_clusters."
            )
        noise_variance = estimate.compute_noise_variance(sites)
        tasks = [
            (
                estimate.spec,
                estimate.parameters,
                estimate.normalized.select_sites(indices),
                sites.reference_weight,
            )
            for indices in indices_by_cluster
        ]
        members = list(run_tasks(_fit_cluster, tasks, n_jobs, "Clusters"))
        if sites.noise_variance is not None:
            members = [replace(member, noise_variance=noise_variance) for member in members]
        return cls(
            estimate.spec.kernel,
            estimate.input_transform,
            estimate.output_transform,
            estimate.variance,
            noise_variance,
            sites.noise_variance is None,
            estimate.normalized.y,
            estimate.metric_transform,
            estimate.active_features,
            centers,
            overlap_ratio,
            members,
        )

    def check_invariants(self) -> None:
        self.input_transform.check_active_features(self.active_features)
        check_not_empty("members", self.members)

    @property
    def chunk_size(self) -> int:
        """A call has a fixed cost for each cluster that it evaluates."""
        return 200 * len(self.members) + 4000

    @property
    def seconds_per_row(self) -> float:
        return 4 * _SETTINGS.mean_membership_count * self.members[0].seconds_per_row

    def predict_mean(self, X: Floats) -> Floats:
        return self.predict_mean_std(X)[0]

    def predict_mean_std(self, X: Floats, with_noise: bool = False) -> tuple[Floats, Floats]:
        weight_sum, mean_sum, variance_sum, noise_sum = np.zeros((4, len(X)))
        for member, indices, tapers in self._assign_queries(X):
            member_mean, member_std = member.predict_mean_std(X[indices])
            # A cluster of equal outputs has a process variance near 0, so the global variance is a floor.
            relative_variance = member_std**2 / member.variance + _SETTINGS.min_relative_variance
            weights = tapers / (relative_variance * max(member.variance / self.variance, 1))
            numerical_variance = compute_numerical_noise_variance(
                np.array(member.noise_variance), self.is_noise_estimated
            )
            weight_sum[indices] += weights
            mean_sum[indices] += weights * member_mean
            variance_sum[indices] += weights * (
                member_std**2 + member.variance * member.jitter + numerical_variance
            )
            noise_sum[indices] += weights * (member.noise_variance - numerical_variance)
        transform = self.output_transform
        mean = (mean_sum + transform.compute_mean_correction(noise_sum)) / weight_sum
        std = np.sqrt((variance_sum + with_noise * noise_sum) / weight_sum)
        return transform.restore_values(mean), transform.restore_std(mean, std)

    @cached_property
    def _center_search(self) -> NeighborSearch:
        return NeighborSearch(self.centers)

    @cached_property
    def _cached_member_count(self) -> int:
        element_counts = np.cumsum([len(member.alpha) ** 2 for member in self.members])
        return int(np.searchsorted(element_counts, _MAX_CACHED_ELEMENT_COUNT, side="right"))

    def _assign_queries(self, X: Floats) -> Iterator[tuple[Posterior, Ints, Floats]]:
        """Yield each cluster, the indices of its rows of `X`, and tapers that keep the mean continuous."""
        queries = self.metric_transform.transform_points(X)[self.active_features].T
        distances, nearest = self._center_search.find_nearest(queries, _SETTINGS.max_membership_count + 1)
        radii = self.overlap_ratio * distances[:, :1]
        if distances.shape[1] > _SETTINGS.max_membership_count:
            radii = np.minimum(radii, distances[:, -1:])
        tapers = np.maximum(1 - distances / np.maximum(radii, 1e-300), 0) ** 2
        tapers[:, 0] += 1e-30  # the nearest cluster always has a positive weight
        row_indices, ranks = np.nonzero(tapers)
        for cluster_index, entries in _group_by_label(nearest[row_indices, ranks]):
            member = self.members[cluster_index]
            if cluster_index >= self._cached_member_count:
                member = member.copy_without_cache()
            yield member, row_indices[entries], tapers[row_indices[entries], ranks[entries]]


def _find_centers(points: Floats, cluster_count: int, rng: np.random.RandomState) -> Floats:
    subsample_size = max(_SETTINGS.kmeans_sites_per_center * cluster_count, _SETTINGS.min_kmeans_site_count)
    subsample = points[rng.permutation(len(points))[:subsample_size]]
    subsample = np.unique(subsample.astype(np.float32), axis=0).astype(float)
    # Always splitting the largest cluster balances the sizes, and with them the cubic costs.
    kmeans = BisectingKMeans(
        min(cluster_count, len(subsample)), bisecting_strategy="largest_cluster", random_state=rng
    )
    # On one thread, the result does not depend on the number of cores, and OpenMP cannot hang after a fork.
    with limit_native_threads():
        return kmeans.fit(subsample).cluster_centers_


def _assign_sites(points: Floats, centers: Floats) -> tuple[float, list[Ints]]:
    """Return the overlap ratio that gives the target membership count, and each cluster's site indices."""
    distances, nearest = NeighborSearch(centers).find_nearest(points, _SETTINGS.max_membership_count)
    ratios = np.maximum(distances, 1e-300) / np.maximum(distances[:, :1], 1e-100)
    fraction = min(_SETTINGS.mean_membership_count / ratios.shape[1], _SETTINGS.max_membership_fraction)
    overlap_ratio = float(np.clip(np.quantile(ratios, fraction), *_SETTINGS.overlap_ratio_bounds))
    site_indices, ranks = np.nonzero(ratios <= overlap_ratio)
    indices_by_cluster = list(NeighborSearch(points).find_nearest(centers, _SETTINGS.min_cluster_size)[1])
    for cluster_index, entries in _group_by_label(nearest[site_indices, ranks]):
        indices_by_cluster[cluster_index] = np.union1d(
            indices_by_cluster[cluster_index], site_indices[entries]
        )
    return overlap_ratio, indices_by_cluster


def _group_by_label(labels: Ints) -> Iterator[tuple[int, Ints]]:
    """Return each distinct value of `labels` with the indices of its occurrences."""
    order = np.argsort(labels, kind="stable")
    distinct_labels, starts = np.unique(labels[order], return_index=True)
    return zip(distinct_labels, np.split(order, starts[1:]), strict=True)


def _fit_cluster(
    spec: ModelSpec, global_parameters: Floats, normalized: NormalizedData, reference_weight: float
) -> Posterior:
    """Fit the warped outputs of one cluster, with hyperparameters bounded near `global_parameters`."""
    initial_parameters = global_parameters.copy()
    initial_parameters[OUTPUT_WARP_INDEX] = 0
    normalized = replace(normalized, y_offset=0.0, y_scale=1.0)
    likelihood = Likelihood(spec, normalized)
    space = likelihood.space
    space.prior_mean = space.extract_free_values(initial_parameters)
    is_noise_value = space.expansion_matrix[[NUGGET_INDEX, VARIANCE_INDEX]].any(axis=0)
    max_shifts = np.where(is_noise_value, _SETTINGS.max_noise_shift, _SETTINGS.max_parameter_shift)
    space.lower_bounds = np.maximum(space.lower_bounds, space.prior_mean - max_shifts)
    space.upper_bounds = np.minimum(space.upper_bounds, space.prior_mean + max_shifts)
    initial = find_feasible_start(likelihood, initial_parameters)
    result, _ = minimize_newton(likelihood, initial, _SETTINGS.tolerance, _SETTINGS.max_step_count)
    # A constant trend does not depend on the inputs, so one placeholder row is enough.
    X = normalized.x_offset[None]
    sites = Sites(
        X,
        normalized.y,
        normalized.run_counts,
        normalized.replicate_squares,
        normalized.noise_variance,
        np.arange(len(normalized)),
        reference_weight=reference_weight,
    )
    return Posterior.from_likelihood(
        likelihood, result, parse_trend("constant", X), sites
    ).copy_without_cache()
