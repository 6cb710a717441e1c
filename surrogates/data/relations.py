"""Exact and tight linear relations among the training rows, such as fractions that sum to 1.

A relation is a principal direction of the standardized features along which the rows vary little. Few rows
for many features always have such directions, so each must also be expected to hold for a new row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from .._utils.arrays import Floats, Ints, find_first_indices


@dataclass(frozen=True)
class _RelationSettings:
    """The tuning constants of the relations. Lengths are in standard deviations of the features.

    Attributes
    ----------
    max_exact_std : float
        The standard deviation up to which a relation is exact. It allows for single precision.
    max_tight_std : float
        The standard deviation of a new row up to which a relation is tight.
    max_tight_count : int
        The limit on the tight relations, each of which adds false positives and a constraint to a search.
    false_positive_rate : float
        The probability that a new row with normal residuals violates any tight relation.
    max_essential_fraction : float
        The largest fraction of the rows that may each violate the exact relations of the other rows.
    atypical_fraction : float
        The fraction of the rows beyond each of the typical bounds.
    rounding_tolerance : float
        The distance from the observed range within which a new row always satisfies a relation.
    max_site_count, max_feature_count : int
        The size of the subsample that gives the directions, and the limit on the features.
    """

    max_exact_std: float = 1e-6
    max_tight_std: float = 0.25
    max_tight_count: int = 10
    false_positive_rate: float = 0.002
    max_essential_fraction: float = 0.05
    atypical_fraction: float = 0.01
    rounding_tolerance: float = 0.005
    max_site_count: int = 2000
    max_feature_count: int = 500


_SETTINGS = _RelationSettings()


@dataclass(frozen=True)
class LinearRelations:
    """Bounds on the residuals `(X - center) @ matrix.T`, which are distances in standard deviations.

    Attributes
    ----------
    center : ndarray of shape (d,)
        A point that satisfies all relations.
    matrix : ndarray of shape (m, d)
        The weights of each relation. The rows are orthonormal for the standardized features.
    typical_bounds : ndarray of shape (2, m)
        The range of the residuals of all but the most extreme rows. Both ends are 0 for an exact relation.
    bounds : ndarray of shape (2, m)
        The wider limits that a new row from the training distribution seldom exceeds.
    """

    center: Floats
    matrix: Floats
    typical_bounds: Floats
    bounds: Floats

    @classmethod
    def from_data(cls, X: Floats, duplicate_labels: Ints) -> LinearRelations:
        first_indices = find_first_indices(duplicate_labels)
        sites = X[np.random.default_rng(0).permutation(first_indices)[: _SETTINGS.max_site_count]]
        # The indicators of a column always sum to 1, except in a row whose category was imputed.
        features = np.flatnonzero((np.ptp(sites, axis=0) > 0) & ((sites != 0) & (sites != 1)).any(axis=0))
        center, matrix, margins = sites.mean(axis=0), np.zeros((0, X.shape[1])), np.empty(0)
        if 1 < len(features) <= _SETTINGS.max_feature_count:
            scale = X.std(axis=0)[features]
            directions, margins = _find_directions((sites - center)[:, features] / scale)
            matrix = np.zeros((len(directions), X.shape[1]))
            matrix[:, features] = directions / scale
        if not len(matrix):
            return cls(center, matrix, np.empty((2, 0)), np.empty((2, 0)))
        residuals = (X - center) @ matrix.T
        low, high = residuals.min(axis=0), residuals.max(axis=0)
        # The observed range covers tails that are heavier than normal. A new row exceeds it by about 1/n.
        padding = np.maximum((high - low) * 2 / len(first_indices), _SETTINGS.rounding_tolerance)
        bounds = np.array([np.minimum(low - padding, -margins), np.maximum(high + padding, margins)])
        fraction = _SETTINGS.atypical_fraction
        typical_bounds = np.quantile(residuals, [fraction, 1 - fraction], axis=0, method="nearest")
        is_exact = np.ptp(typical_bounds, axis=0) <= 10 * _SETTINGS.max_exact_std
        return cls(center, matrix, np.where(is_exact, 0.0, typical_bounds), bounds)

    def compute_violations(self, X: Floats) -> Floats:
        """Return the distance from each row of `X` to the region within `bounds`."""
        if not len(self.matrix):
            return np.zeros(len(X))
        residuals = (X - self.center) @ self.matrix.T
        return np.linalg.norm(residuals - residuals.clip(*self.bounds), axis=1)


def _find_directions(z: Floats) -> tuple[Floats, Floats]:
    """Return the relations of the centered rows `z` as unit vectors, and the limit on each new residual."""
    row_count, feature_count = z.shape
    scores, singular_values, directions = np.linalg.svd(z, full_matrices=row_count < feature_count)
    stds = singular_values / np.sqrt(row_count)
    rank = int(np.count_nonzero(stds > _SETTINGS.max_exact_std))
    if rank < feature_count and not _predicts_held_out_rows(z, scores[:, :rank]):
        return directions[:0], np.empty(0)
    exact_directions = directions[rank:]
    # A weight that is only rounding error would tie an unrelated column to the relation.
    exact_directions[np.abs(exact_directions) < _SETTINGS.max_exact_std] = 0

    degrees_of_freedom = row_count - rank
    new_stds = stds[:rank] * _compute_std_inflation(stds[:rank], row_count)
    tight = np.flatnonzero(new_stds < _SETTINGS.max_tight_std)[-_SETTINGS.max_tight_count :]
    quantile = stdtrit(degrees_of_freedom, 1 - _SETTINGS.false_positive_rate / (2 * max(len(tight), 1)))
    margins = np.append(np.zeros(len(exact_directions)), quantile * new_stds[tight])
    return np.vstack([exact_directions, directions[tight]]), margins


def _predicts_held_out_rows(z: Floats, scores: Floats) -> bool:
    """Return whether nearly every row of `z` is in the affine span of the others, as a new row then is.

    `scores` is an orthonormal basis of the columns. A row is outside that span if its leverage is 1.
    """
    is_essential = 1 / len(z) + np.sum(scores**2, axis=1) > 1 - 1e-8
    # The only row in which a feature differs is no evidence against relations among the other features.
    is_different = z != np.median(z, axis=0)
    is_essential &= ~is_different[:, is_different.sum(axis=0) == 1].any(axis=1)
    has_spare_rows = len(z) > scores.shape[1] + 1
    return bool(has_spare_rows and is_essential.mean() <= _SETTINGS.max_essential_fraction)


def _compute_std_inflation(stds: Floats, row_count: int) -> float:
    """Return the ratio of a new row's standard deviation to the training rows' along the smallest of `stds`.

    The direction is fitted like a regression on the others. If k directions are small, the smallest singular
    value of their ν x k residuals is lower again, by the factor 1 - √(k / ν) (Marchenko and Pastur).
    """
    small_count = max(int(np.count_nonzero(stds < _SETTINGS.max_tight_std)), 1)
    degrees_of_freedom = row_count - 1 - (len(stds) - small_count)
    if degrees_of_freedom <= small_count:
        return np.inf
    return float(row_count / degrees_of_freedom / (1 - np.sqrt((small_count - 1) / degrees_of_freedom)))
