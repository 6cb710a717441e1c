"""Aggregation of training rows into distinct sites.

Replicates then add no cost to the factorization, and duplicated rows are no evidence of zero noise.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._utils.arrays import Floats, Ints, find_first_indices
from .._utils.parameter_checks import Auto, is_auto
from ..data.duplicates import find_distinct_rows
from ..data.residual_weights import find_precise_weight
from ..data.training_data import TrainingData

# Differences between outputs, as fractions of the output's range.
_MIN_REPLICATE_DIFFERENCE = 1e-12
_MAX_NOISE_FREE_DIFFERENCE = 1e-10
# A replicate with a lower fraction of its site's largest weight enters the mean but not the noise estimate.
# Such a weight often means "ignore this row", and taken literally it implies that the others have no noise.
_MIN_REPLICATE_WEIGHT_RATIO = 0.01


@dataclass(frozen=True)
class Sites:
    """The distinct input points of the training data, with the statistics of their outputs.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        The inputs.
    y : ndarray of shape (n,)
        The mean output at each site.
    run_counts : ndarray of shape (n,)
        The number of independent runs at each site.
    replicate_squares : ndarray of shape (n,)
        The sum of the runs' squared differences from their mean, each times its sample weight.
    noise_variance : ndarray of shape (n,) or None
        The variance of each mean, if it is known.
    site_index_by_row : ndarray of int
        The site of each training row.
    averaged_noise_variance : float
        The noise variance of a single run in excess of that of `y`, after `collapse_replicates`.
    weights : ndarray of shape (n,) or None
        The precision of each mean relative to a row of weight 1, if the rows have sample weights.
    reference_weight : float
        The weight of the row to which the nugget parameter, with its initial value and its prior, refers.
    min_informative_weight : float
        A run of lower weight does not count toward the estimate of the noise variance.
    """

    X: Floats
    y: Floats
    run_counts: Floats
    replicate_squares: Floats
    noise_variance: Floats | None
    site_index_by_row: Ints
    averaged_noise_variance: float = 0.0
    weights: Floats | None = None
    reference_weight: float = 1.0
    min_informative_weight: float = 0.0

    @classmethod
    def from_data(cls, data: TrainingData, noise: Auto | float, merge_near_duplicates: bool = True) -> Sites:
        """Aggregate `data`. `noise` is the variance at weight 1, unless `data.noise_variance` is given.

        With a known noise variance, only rows with equal inputs are merged.
        """
        if data.noise_variance is not None:
            return _aggregate_with_known_noise(data, data.noise_variance)
        if not is_auto(noise):
            if data.sample_weight is None:
                return _aggregate_with_known_noise(data, np.full(len(data), float(noise)))
            sites = _aggregate_with_known_noise(data, float(noise) / data.sample_weight)
            return replace(sites, weights=np.bincount(sites.site_index_by_row, data.sample_weight))
        labels = data.duplicate_labels if merge_near_duplicates else find_distinct_rows(data.X)[1]
        return _aggregate_with_unknown_noise(data, labels)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def has_known_positive_noise(self) -> bool:
        """Whether a noise variance above 0 is given, which fixes the scale of the output."""
        return self.noise_variance is not None and bool(self.noise_variance.any())

    @property
    def variance_of_means(self) -> float:
        """The variance of a site's mean if its runs are independent and of weight 1, averaged over sites."""
        return float(self._within_site_variance * np.mean(1 / self.run_counts))

    def collapse_replicates(self) -> Sites:
        """Treat each mean as one run, for replicates with correlated noise, such as those of one batch."""
        return replace(
            self,
            run_counts=np.ones(len(self)),
            replicate_squares=np.zeros(len(self)),
            averaged_noise_variance=self._within_site_variance - self.variance_of_means,
            weights=None if self.weights is None else self.weights / self.run_counts,
        )

    def compute_observation_variance(self, estimated_variance: float, y_scale: float) -> float:
        """Return the noise variance of one new observation of weight 1, for outputs divided by `y_scale`.

        `estimated_variance` is the fitted noise variance at `reference_weight` on that scale. It is ignored
        if the noise is known, in which case the variance of one row is averaged over the sites.
        """
        if self.noise_variance is None:
            return float(
                estimated_variance * self.reference_weight + self.averaged_noise_variance / y_scale**2
            )
        weights = np.bincount(self.site_index_by_row) if self.weights is None else self.weights
        return float(np.mean(self.noise_variance * weights)) / y_scale**2

    @property
    def _within_site_variance(self) -> float:
        return float(self.replicate_squares.sum() / max(np.sum(self.run_counts - 1), 1))


def _aggregate_with_unknown_noise(data: TrainingData, labels: Ints) -> Sites:
    """Merge the rows that share one of `labels` into their weighted mean."""
    X, y, first_indices = data.X, data.y, find_first_indices(labels)
    weights = np.ones(len(y)) if data.sample_weight is None else data.sample_weight

    def compute_means(values: Floats, row_weights: Floats) -> Floats:
        first_values = values[first_indices]
        offsets = np.bincount(labels, row_weights * (values - first_values[labels]))
        return first_values + offsets / np.bincount(labels, row_weights)

    max_weights = np.zeros(len(first_indices))
    np.maximum.at(max_weights, labels, weights)
    is_run = weights >= _MIN_REPLICATE_WEIGHT_RATIO * max_weights[labels]
    squares = is_run * (y - compute_means(y, is_run * weights)[labels]) ** 2
    has_equal_inputs = np.bincount(labels, (X != X[first_indices][labels]).any(axis=1)) == 0
    # Equal outputs indicate a duplicated row, not a noise-free experiment. The outputs of near-duplicates
    # also differ through their inputs, so only exact replicates estimate the noise.
    is_replicated = has_equal_inputs & (
        np.bincount(labels, squares) > (_MIN_REPLICATE_DIFFERENCE * np.ptp(y)) ** 2
    )
    sites = Sites(
        np.column_stack([compute_means(column, weights) for column in X.T]),
        compute_means(y, weights),
        np.where(is_replicated, np.bincount(labels, is_run), 1.0),
        np.where(is_replicated, np.bincount(labels, weights * squares), 0.0),
        None,
        labels,
    )
    if data.sample_weight is None:
        return sites
    site_weights = np.where(is_replicated, np.bincount(labels, weights), max_weights)
    reference_weight = find_precise_weight(site_weights / sites.run_counts)
    return replace(sites, weights=site_weights, reference_weight=reference_weight)


def _aggregate_with_known_noise(data: TrainingData, variances: Floats) -> Sites:
    """Weight the rows of each site by the inverse of their `variances`. A noise-free row fixes the mean."""
    first_indices, labels = find_distinct_rows(data.X)
    y, is_noise_free, site_count = data.y, variances == 0, len(first_indices)
    noise_free_rows = np.full(site_count, -1)  # the first such row of each site
    noise_free_rows[labels[is_noise_free][::-1]] = np.flatnonzero(is_noise_free)[::-1]
    differences = np.abs(y - y[noise_free_rows[labels]])
    conflicts = np.flatnonzero(is_noise_free & (differences > _MAX_NOISE_FREE_DIFFERENCE * np.ptp(y)))
    if len(conflicts):
        first_row, second_row = noise_free_rows[labels[conflicts[0]]], conflicts[0]
        raise ValueError(
            f"Rows {data.row_labels[first_row]} and {data.row_labels[second_row]} have the same inputs but "
            f"different outputs ({y[first_row]:.10g} and {y[second_row]:.10g}), so a model with a noise "
            "variance of 0 cannot interpolate both. Use noise='auto', or remove one of the rows."
        )
    precisions = 1 / np.where(is_noise_free, 1.0, variances)
    site_precisions, is_exact = np.bincount(labels, precisions), noise_free_rows >= 0
    means = np.where(is_exact, y[noise_free_rows], np.bincount(labels, precisions * y) / site_precisions)
    noise_variance = np.where(is_exact, 0.0, 1 / site_precisions)
    return Sites(
        data.X[first_indices], means, np.ones(site_count), np.zeros(site_count), noise_variance, labels
    )
