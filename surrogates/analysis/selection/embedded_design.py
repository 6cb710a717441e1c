"""Recognition of a Latin hypercube from `design` among other rows, in any order."""

import numpy as np

from ..._utils.arrays import Bools, Floats

_MIN_PAIR_COUNT = 4
_SUM_TOLERANCE = 1e-12  # relative to the largest magnitude in the column
_LEVEL_DECIMALS = 8  # of the range. Closer values are one level, so a converged search forms no pairs.


def find_design_rows(X: Floats) -> Bools | None:
    """Return which of the distinct rows `X` form a centered Latin hypercube, or None if none is found.

    Its values lie at the centers of equally probable strata. For an input whose distribution is symmetric,
    on a linear or a logarithmic scale, they form pairs with exactly equal sums. Random values do not.
    """
    masks = []
    for column in X.T:
        mask = _find_stratum_centers(column)
        if mask is None and column.min() > 0:
            mask = _find_stratum_centers(np.log(column))
        if mask is not None:
            masks.append(mask)
    # A search that is bounded by the design's range repeats some of its values, so the columns must agree.
    is_design_row = np.all(masks, axis=0)
    return is_design_row if masks and is_design_row.sum() >= _MIN_PAIR_COUNT else None


def _find_stratum_centers(column: Floats) -> Bools | None:
    """Return which values belong to the largest set of pairs with equal sums, if that set is a design."""
    _, first_indices, level_indices, counts = np.unique(
        np.round((column - column.min()) / (np.ptp(column) or 1), _LEVEL_DECIMALS),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    levels = column[first_indices]
    pairs = np.array(np.triu_indices(len(levels)))
    pairs = pairs[:, np.argsort(levels[pairs].sum(axis=0))]
    is_new_sum = np.diff(levels[pairs].sum(axis=0), prepend=-np.inf) > _SUM_TOLERANCE * np.abs(levels).max()
    sum_labels = np.cumsum(is_new_sum)
    pair_counts = np.bincount(sum_labels)
    if pair_counts.max() < _MIN_PAIR_COUNT:
        return None
    is_paired, has_equal_sum = np.zeros((2, len(levels)), dtype=bool)
    is_paired[pairs[:, sum_labels == pair_counts.argmax()]] = True
    has_equal_sum[pairs[:, pair_counts[sum_labels] > 1]] = True
    # Rounded and discrete values form pairs too. But they repeat, or the unpaired ones also have equal sums.
    is_interior = np.arange(len(levels)) % (len(levels) - 1) > 0
    has_repeats = np.mean(counts[is_paired & is_interior] > 1) > 0.1
    is_unpaired = ~is_paired & is_interior
    if has_repeats or 2 * np.sum(has_equal_sum & is_unpaired) > is_unpaired.sum():
        return None
    return (is_paired & (counts == 1))[level_indices]
