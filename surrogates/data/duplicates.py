"""Detection of rows that repeat, exactly or up to rounding.

A small distance alone is no evidence, because dense designs and fine sweeps also have close rows.
Near-duplicates are close in every column and isolated from all other rows, by a statistically significant
margin.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from .._utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of near-duplicate detection.

    Attributes
    ----------
    max_rescaled_difference : float
        The largest difference between near-duplicates in any column, on the scale of `_rescale_column`.
    max_range_fraction : float
        The same limit as a fraction of the column's range.
    min_range_fraction : float
        A difference below this fraction of the range needs no evidence of rounding in other pairs.
    min_isolation_ratio : float
        How many times farther away the next other row must be.
    min_neighbor_count, max_neighbor_count : int
        The neighbors examined for each row. The maximum also bounds the size of a set of inexact duplicates.
    screening_row_count : int
        The rows that are screened before all rows are searched. Rarer duplicates cannot bias a score.
    max_pair_count : int
        The bound on rows times neighbors, which bounds the memory.
    false_discovery_rate : float
        The level of the Benjamini-Hochberg procedure.
    rows_per_level : int
        A column with this many rows for each distinct value is a designed factor, not a measurement.
    """

    max_rescaled_difference: float = 0.08
    max_range_fraction: float = 0.04
    min_range_fraction: float = 0.003
    min_isolation_ratio: float = 3.0
    min_neighbor_count: int = 12
    max_neighbor_count: int = 64
    screening_row_count: int = 20_000
    max_pair_count: int = 20_000_000
    false_discovery_rate: float = 0.1
    rows_per_level: int = 10


_SETTINGS = _DetectionSettings()


def find_distinct_rows(X: Floats) -> tuple[Ints, Ints]:
    """Return the index of each distinct row's first occurrence, in order, and each row's rank among those."""
    row_bytes = np.ascontiguousarray(X + 0.0).view(f"V{8 * X.shape[1]}")  # + 0.0 makes -0.0 equal 0.0
    _, first_indices, labels = np.unique(row_bytes.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(first_indices)
    return first_indices[order], np.argsort(order)[labels]


def label_duplicates(X: Floats) -> Ints:
    """Return a label for each row, from 0 up, that duplicate and near-duplicate rows share."""
    first_indices, labels = find_distinct_rows(X)
    if len(first_indices) < 4:
        return labels
    sites = X[first_indices][:, np.ptp(X, axis=0) > 0]
    sources, targets = _find_near_duplicate_pairs(sites)
    if not len(sources):
        return labels
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(len(sites),) * 2)
    return connected_components(graph, directed=False)[1].astype(np.intp)[labels]


def count_duplicate_rows(labels: Ints) -> int:
    """Return the number of rows that share their label with another row."""
    return int(np.count_nonzero(np.bincount(labels)[labels] > 1))


def _find_near_duplicate_pairs(sites: Floats) -> tuple[Ints, Ints]:
    points = np.column_stack([_rescale_column(column) for column in sites.T])
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    # Distances at a few rows bound the search radius, which keeps the search of all rows fast.
    reference_distances = _sample_neighbor_distances(tree)
    screening_rows = tree.indices[:: 1 + len(points) // _SETTINGS.screening_row_count]
    sources, targets = _find_isolated_pairs(tree, screening_rows, reference_distances)
    if len(sources) and len(screening_rows) < len(points):
        sources, targets = _find_isolated_pairs(tree, tree.indices, reference_distances)
    if not len(sources):
        return sources, targets
    is_close = np.ones(len(sources), dtype=bool)
    for column, rescaled in zip(sites.T, points.T, strict=True):
        is_close &= np.abs(rescaled[sources] - rescaled[targets]) <= _SETTINGS.max_rescaled_difference
        is_close &= _is_within_rounding(column, column[sources], column[targets])
    return sources[is_close], targets[is_close]


def _find_isolated_pairs(tree: KDTree, row_indices: Ints, reference_distances: Floats) -> tuple[Ints, Ints]:
    """Return the rows whose nearest neighbors are significantly close, paired with those neighbors."""
    neighbor_count, isolation_ratio = reference_distances.shape[1], _SETTINGS.min_isolation_ratio
    radius = min(
        _SETTINGS.max_rescaled_difference, np.quantile(reference_distances[:, -1], 0.75) / isolation_ratio
    )
    nearest_distances = tree.query(tree.data[row_indices], [2], p=np.inf, distance_upper_bound=radius)[0]
    candidates = row_indices[np.isfinite(nearest_distances[:, 0])]
    distances, neighbors = (result[:, 1:] for result in tree.query(tree.data[candidates], neighbor_count + 1))
    # Among random points in d dimensions, (jth distance / next distance)^(d j) is uniform on [0, 1].
    ranks = np.arange(1, neighbor_count)
    ratios = distances[:, :-1] / np.maximum(distances[:, 1:], 1e-300)
    is_isolated = (ratios * isolation_ratio <= 1) & (distances[:, :-1] <= radius * np.sqrt(tree.m))
    dimension = _estimate_intrinsic_dimension(reference_distances, tree.m)
    p_values = np.where(is_isolated, ratios ** (dimension * ranks) * ranks**2, np.inf)
    is_significant = _apply_benjamini_hochberg(p_values.min(axis=1), len(row_indices))
    candidate_indices, neighbor_ranks = np.nonzero(
        is_significant[:, None] & (ranks <= p_values.argmin(axis=1)[:, None] + 1)
    )
    return candidates[candidate_indices], neighbors[candidate_indices, neighbor_ranks]


def _sample_neighbor_distances(tree: KDTree) -> Floats:
    """Return the distances from about 64 rows to enough neighbors to exceed the largest duplicate set."""
    min_count = _SETTINGS.min_neighbor_count
    max_count = max(
        min_count, min(_SETTINGS.max_neighbor_count, tree.n // 10, _SETTINGS.max_pair_count // tree.n)
    )
    distances = tree.query(tree.data[:: 1 + tree.n // 64], min(max_count + 1, tree.n))[0][:, 1:]
    has_gap = (distances[:, 1:] > _SETTINGS.min_isolation_ratio * distances[:, :-1]).any(axis=0)
    return distances[:, : max(min_count, np.flatnonzero(has_gap).max(initial=0) + 2)]


def _rescale_column(column: Floats) -> Floats:
    """Divide a column by its range, and expand the intervals that hold many rows and span a large ratio.

    Ages of 3 and 7 days are then far apart, although the column extends to 365. Ratios are measured from the
    nearer end of the range, and also from zero if the column has one sign.
    """
    values, value_indices, counts = np.unique(column, return_inverse=True, return_counts=True)
    steps, span = np.diff(values), values[-1] - values[0]
    row_fractions = (counts[1:] + counts[:-1]) / (2 * len(column))
    magnitudes = np.minimum(values[1:] - values[0], values[-1] - values[:-1]) + 0.05 * span
    if not values[0] < 0 < values[-1]:
        magnitudes = np.minimum(magnitudes, np.maximum(np.abs(values[1:]), np.abs(values[:-1])) + 1e-6 * span)
    rescaled_steps = np.maximum(steps / span, np.minimum(row_fractions, steps / magnitudes))
    return np.concatenate([[0.0], np.cumsum(rescaled_steps)])[value_indices]


def _is_within_rounding(column: Floats, source_values: Floats, target_values: Floats) -> Bools:
    """Return whether rounding could explain the difference of each candidate pair in `column`."""
    values, counts = np.unique(column, return_counts=True)
    differences, span = np.abs(source_values - target_values), values[-1] - values[0]
    # Most candidates are true duplicates, so their differences estimate the rounding step. Pairs at the
    # column's mode, such as zero of an ingredient, are uninformative.
    informative = differences[(differences > 0) | (source_values != values[counts.argmax()])]
    tolerance = 4 * np.quantile(informative, 0.7) if len(informative) else 0.0
    if len(values) * _SETTINGS.rows_per_level <= len(column):
        tolerance = min(tolerance, 0.2 * np.quantile(np.diff(values), 0.75))
    return differences <= np.clip(
        tolerance, _SETTINGS.min_range_fraction * span, _SETTINGS.max_range_fraction * span
    )


def _estimate_intrinsic_dimension(distances: Floats, column_count: int) -> float:
    """Estimate the dimension from the growth of the distance with the rank of the neighbor."""
    outer_distances = np.maximum(distances[:, distances.shape[1] // 2 - 1 :], 1e-300)
    log_rank_ratio = np.log(distances.shape[1] / (distances.shape[1] // 2))
    log_distance_ratio = np.median(np.log(outer_distances[:, -1] / outer_distances[:, 0]))
    return float(np.clip(log_rank_ratio / max(log_distance_ratio, 1e-9), 1, column_count))


def _apply_benjamini_hochberg(p_values: Floats, test_count: int) -> Bools:
    """Return the rejected hypotheses, with stricter thresholds for the first few discoveries."""
    ordered = np.sort(p_values)
    thresholds = np.maximum(0.002, _SETTINGS.false_discovery_rate * (np.arange(1, len(p_values) + 1) - 8))
    rejected = ordered[ordered * test_count <= thresholds]
    return p_values <= (rejected[-1] if len(rejected) else -1)
