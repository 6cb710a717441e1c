"""Local linear regression with tricube weights (Cleveland and Devlin, 1988)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from sklearn.linear_model import RidgeCV

from .._utils.arrays import Floats
from .._utils.neighbors import NeighborSearch
from .._utils.schema import Stored, check_invariant, check_length, check_not_empty, stored_as
from .._utils.thread_limits import single_blas_thread
from ..data.duplicates import find_distinct_rows

MIN_SHRINKAGE = 1e-10  # it only fixes the slopes that the neighbors do not determine


@dataclass(frozen=True)
class _RegressionSettings:
    """The constants of the local and the global regressions.

    Attributes
    ----------
    min_neighbor_count : int
        The smallest number of distinct rows in a neighborhood.
    max_block_element_count : int
        The limit on the size of the arrays for one block of queries.
    max_global_row_count : int
        The global linear model is fitted to a subsample of about this many distinct rows.
    min_log_penalty, max_log_penalty : int
        The powers of 10 between which the ridge penalty of the global linear model is selected.
    """

    min_neighbor_count: int = 3
    max_block_element_count: int = 300_000
    max_global_row_count: int = 20_000
    min_log_penalty: int = -10
    max_log_penalty: int = 4


_SETTINGS = _RegressionSettings()


@stored_as("Loess")
@dataclass(frozen=True)
class LoessFit:
    """The training rows and the hyperparameters of a local regression.

    Attributes
    ----------
    center, scale : ndarray of shape (d,)
        Distances are measured between the values (x - center) / scale.
    sites : ndarray of shape (n, d)
        The distinct training rows on that scale.
    counts : ndarray of shape (n,)
        The number of training rows at each site.
    residuals : ndarray of shape (n,)
        The mean output at each site, minus the global linear model.
    global_coefficients : ndarray of shape (d + 1,)
        The intercept and the slopes of the global linear model.
    span : float
        The fraction of the training rows in each neighborhood.
    shrinkage : float
        The relative ridge penalty that shrinks the local slopes toward the global slopes.
    site_weights : ndarray of shape (n,) or None
        The sum of the sample weights at each site. Without sample weights, `counts` take their role.
    """

    center: Annotated[Floats, Stored("centre", axes="d")]
    scale: Annotated[Floats, Stored("scale", axes="d")]
    sites: Annotated[Floats, Stored("points", axes="nd")]
    counts: Annotated[Floats, Stored("counts", axes="n")]
    residuals: Annotated[Floats, Stored("residuals", axes="n")]
    global_coefficients: Annotated[Floats, Stored("plane", axes="p")]
    span: Annotated[float, Stored("span")]
    shrinkage: Annotated[float, Stored("shrinkage")] = MIN_SHRINKAGE
    site_weights: Annotated[Floats | None, Stored("site_weights", axes="n")] = None

    @classmethod
    def from_data(
        cls,
        X: Floats,
        y: Floats,
        sample_weight: Floats | None,
        feature_weights: Floats,
        span: float = 1.0,
        shrinkage: float = MIN_SHRINKAGE,
    ) -> LoessFit:
        """Return the fit to `X` and `y` in which `feature_weights` multiply the standardized features."""
        center, is_varying = X.mean(axis=0), np.ptp(X, axis=0) > 1e-14 * np.abs(X[0])
        std = np.where(is_varying, X.std(axis=0), np.inf)
        first_indices, site_labels = find_distinct_rows(X)
        counts = np.bincount(site_labels).astype(float)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight / sample_weight.mean()
        site_weights, standardized = np.bincount(site_labels, weights), (X[first_indices] - center) / std
        means = np.bincount(site_labels, weights * y) / site_weights
        coefficients = _fit_global_model(standardized, means, site_weights)
        return cls(
            center=center,
            scale=std / feature_weights,
            sites=standardized * feature_weights,
            counts=counts,
            residuals=means - coefficients[0] - standardized @ coefficients[1:],
            global_coefficients=coefficients / [1, *feature_weights],
            span=span,
            shrinkage=shrinkage,
            site_weights=None if sample_weight is None else site_weights,
        )

    def check_invariants(self) -> None:
        check_not_empty("points", self.sites)
        check_invariant(0 < self.span <= 1, f"span is {self.span}, expected a value in (0, 1]")
        check_length("plane", self.global_coefficients, len(self.center) + 1)

    @property
    def seconds_per_row(self) -> float:
        return 1e-5 + 4e-8 * self.span * self.sites.size

    def predict_mean(self, X: Floats) -> Floats:
        with single_blas_thread:
            return self.fit_local_models(X, [self.span], np.array([self.shrinkage]))[0, 0, :, 0]

    def fit_local_models(self, X: Floats, spans: list[float], shrinkages: Floats) -> Floats:
        """Return the local model's value and slopes for each of `spans`, `shrinkages` and rows of `X`."""
        queries, feature_count = (X - self.center) / self.scale, X.shape[1]
        neighbor_counts = [
            max(int(span * self._row_count + 1e-9), _SETTINGS.min_neighbor_count) for span in spans
        ]
        max_neighbor_count = max(neighbor_counts)
        site_weights = self.counts if self.site_weights is None else self.site_weights
        coefficients = np.empty((len(spans), len(shrinkages), len(X), feature_count + 1))
        elements_per_query = (min(max_neighbor_count, len(self.sites)) + feature_count) * (feature_count + 1)
        block_size = max(1, _SETTINGS.max_block_element_count // elements_per_query)
        for start in range(0, len(X), block_size):
            block = slice(start, start + block_size)
            distances, nearest_indices = self._neighbor_search.find_nearest(
                queries[block], max_neighbor_count
            )
            for span_index, count in enumerate(neighbor_counts):
                neighbors = nearest_indices[:, :count]
                weights = _compute_tricube_weights(
                    distances[:, :count], self.counts[neighbors], site_weights[neighbors], count
                )
                coefficients[span_index, :, block] = _solve_weighted_ridge(
                    self.sites[neighbors], self.residuals[neighbors], weights, queries[block], shrinkages
                )
        global_intercept, global_slopes = self.global_coefficients[0], self.global_coefficients[1:]
        coefficients[..., 0] += global_intercept + np.sum(queries * global_slopes, axis=1)
        coefficients[..., 1:] += global_slopes
        return coefficients

    @cached_property
    def _row_count(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def _neighbor_search(self) -> NeighborSearch:
        return NeighborSearch(self.sites)


def _fit_global_model(sites: Floats, y: Floats, weights: Floats) -> Floats:
    """Return the intercept and the slopes of a ridge regression of `y` on `sites`, with `weights`."""
    if len(y) < 3:
        return np.array([y @ weights / weights.sum(), *np.zeros(sites.shape[1])])
    subset, output_range = slice(None, None, 1 + len(y) // _SETTINGS.max_global_row_count), np.ptp(y) or 1
    low, high = _SETTINGS.min_log_penalty, _SETTINGS.max_log_penalty
    ridge = RidgeCV(np.logspace(low, high, high - low + 1))
    ridge.fit(sites[subset], y[subset] / output_range, weights[subset])
    return output_range * np.array([ridge.intercept_, *ridge.coef_])


def _compute_tricube_weights(
    distances: Floats, counts: Floats, site_weights: Floats, neighbor_count: int
) -> Floats:
    """Return weights that sum to 1 for each query, for sites at the sorted `distances` with `counts` rows.

    They reach zero at the distance of row number `neighbor_count`, or of the third site if that is farther.
    """
    inner_site_counts = (counts.cumsum(axis=1) < neighbor_count).sum(axis=1)
    last_indices = inner_site_counts.clip(min=_SETTINGS.min_neighbor_count - 1).clip(
        max=distances.shape[1] - 1
    )
    # The margin gives equal weights to neighbors that are all at the same distance.
    radii = (1 + 1e-9) * np.take_along_axis(distances, last_indices[:, None], axis=1) + 1e-100
    ratios = np.minimum(distances / radii, 1)
    weights = 1 - ratios * ratios * ratios
    weights = site_weights * weights * weights * weights
    return weights / weights.sum(axis=1, keepdims=True)


def _solve_weighted_ridge(
    neighbors: Floats, y: Floats, weights: Floats, queries: Floats, shrinkages: Floats
) -> Floats:
    """Return the value and the slopes at each of `queries` for each of `shrinkages`. Overwrite `neighbors`.

    The penalty is relative to the mean squared distance of the neighbors from the query.
    """
    centers, means = weights[:, None] @ neighbors, np.sum(weights * y, axis=1)
    neighbors -= centers
    weighted = neighbors.transpose(0, 2, 1) * weights[:, None]
    covariances, cross_covariances = weighted @ neighbors, weighted @ (y - means[:, None])[..., None]
    offsets, feature_count = queries - centers[:, 0], queries.shape[1]
    squared_distances = np.trace(covariances, axis1=1, axis2=2) + np.sum(offsets**2, axis=1)
    penalty_scales = squared_distances / feature_count + 1e-30
    penalties = np.multiply.outer(np.outer(shrinkages, penalty_scales), np.eye(feature_count))
    slopes = np.linalg.solve(covariances + penalties, cross_covariances)[..., 0]
    return np.concatenate([(means + np.sum(slopes * offsets, axis=2))[..., None], slopes], axis=2)
