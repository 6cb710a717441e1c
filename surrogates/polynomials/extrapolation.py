"""The growth of polynomials where new rows may lie: in the gaps of a column and beyond its sparse tails.

The extrapolation growth of a basis function is its mean square over that plausible range.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Floats, Ints
from ..data.training_data import TrainingData
from .basis import Basis

MAX_ACCURATE_ERROR = 0.02  # the relative mean squared error below which a fit counts as accurate


@dataclass(frozen=True)
class _RangeSettings:
    """The tuning constants of a column's plausible range.

    Attributes
    ----------
    tail_row_count, max_tail_fraction : int, float
        A tail consists of this many independent rows, and of at most this fraction of the rows.
    tail_extension : float
        The multiple of a tail's excess length by which the range is extended.
    grid_size : int
        The number of values that represent the range.
    """

    tail_row_count: int = 10
    max_tail_fraction: float = 0.25
    tail_extension: float = 2.0
    grid_size: int = 200


_SETTINGS = _RangeSettings()


class LogGrowth(NamedTuple):
    """The log extrapolation growth of a set of polynomials, with and without the region beyond sparse tails.

    Noise makes high degrees unreliable near a sparse tail, which the wider range penalizes. An accurate fit
    needs those degrees, and its continuation keeps them from diverging beyond the rows.
    """

    noisy: Floats
    accurate: Floats

    @classmethod
    def from_data(cls, basis: Basis, data: TrainingData, is_ignored: bool, is_continued: bool) -> LogGrowth:
        """Return the growth of each row of the polynomial table of `basis`, or zeros if `is_ignored`."""
        if is_ignored:
            return cls(*np.zeros((2, basis.table_row_count)))
        noisy = compute_log_growth(basis, data.X, data.groups)
        return cls(noisy, compute_log_growth(basis, data.X, data.groups, False) if is_continued else noisy)

    def select_growth(self, relative_error: float) -> Floats:
        return self.accurate if relative_error < MAX_ACCURATE_ERROR else self.noisy


def generate_plausible_values(X: Floats, groups: Ints | None, extend_tails: bool = True) -> Floats:
    """Return evenly spaced values over the range in which new rows may lie, for each column of `X`."""
    independent_count = len(X) if groups is None or not groups.any() else groups.max() + 1
    tail_fraction = min(_SETTINGS.tail_row_count / independent_count, _SETTINGS.max_tail_fraction)
    low, lower_quantile, upper_quantile, high = np.quantile(
        X, [0, tail_fraction, 1 - tail_fraction, 1], axis=0
    )
    # A tail that is longer than that of a uniform distribution probably extends beyond the rows.
    excess_lengths = np.maximum(
        [lower_quantile - low, high - upper_quantile] - tail_fraction * (high - low), 0
    )
    lower_margin, upper_margin = (
        _SETTINGS.tail_extension * extend_tails * excess_lengths + (high - low) / independent_count
    )
    return np.linspace(low - lower_margin, high + upper_margin, _SETTINGS.grid_size)


def compute_log_growth(
    basis: Basis, X: Floats, groups: Ints | None = None, extend_tails: bool = True
) -> Floats:
    """Return the log extrapolation growth, at least 0, of each row of the polynomial table of `basis`."""
    values = generate_plausible_values(X, groups, extend_tails)
    with np.errstate(over="ignore", invalid="ignore"):
        mean_squares = np.mean(basis.evaluate_polynomials(values) ** 2, axis=1)
    # A column with few distinct values has no tails, and a linear term in it extrapolates safely.
    mean_squares[basis.offsets[1:][basis.degrees == 1]] = 1
    return np.log(np.clip(np.nan_to_num(mean_squares, nan=1e100), 1, 1e100))
