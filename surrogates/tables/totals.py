"""Detection of rows inside a table that are the sum or the mean of the preceding rows."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._utils.arrays import Floats

TOTAL_PATTERN = r"(?i)^\s*(grand )?(totals?|sum|summe|gesamt|mean|average|avg)\b|\s(total|average)\s*$"


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of the detection of totals.

    Attributes
    ----------
    relative_tolerance : float
        The largest relative difference, from rounding, between a total and the computed sum or mean.
    max_label_count : int
        The search is skipped if more rows than this are labeled as totals.
    max_unverified_count, rows_per_unverified_label : int
        Labels of rows that are not sums or means are categories, and are not reported, if there are more
        than `max_unverified_count` of them and more than one per `rows_per_unverified_label` rows.
    """

    relative_tolerance: float = 0.005
    max_label_count: int = 2000
    max_unverified_count: int = 2
    rows_per_unverified_label: int = 20


_SETTINGS = _DetectionSettings()


def find_totals(frame: pd.DataFrame, labels: dict[int, str]) -> tuple[list[int], list[int]]:
    """Return the row indices in `labels` that are totals, and those labeled "Total" that are not sums.

    A label alone is insufficient, because "total" may be a type of replacement and "mean" a load case.
    """
    if not labels or len(labels) > _SETTINGS.max_label_count:
        return [], []
    numbers = frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    total_indices: list[int] = []
    for index in labels:
        preceding_rows = np.delete(np.arange(index), total_indices)
        section_start = max(
            (total for total in total_indices if len(preceding_rows) and total < preceding_rows[-1]),
            default=-1,
        )
        section_rows = preceding_rows[preceding_rows > section_start]
        if any(_is_sum_or_mean(numbers[index], numbers[rows]) for rows in (section_rows, preceding_rows)):
            total_indices.append(index)
    unverified_indices = [index for index in labels if index not in total_indices]
    max_count = max(_SETTINGS.max_unverified_count, len(frame) / _SETTINGS.rows_per_unverified_label)
    if len(unverified_indices) > max_count:
        return total_indices, []
    return total_indices, [
        index for index in unverified_indices if re.search("(?i)total|sum|gesamt", labels[index])
    ]


def _is_sum_or_mean(row: Floats, block: Floats) -> bool:
    """Return whether each number in `row` is the sum or the mean of its column in `block`."""
    is_comparable = np.isfinite(row) & np.isfinite(block).any(axis=0)
    row, block = row[is_comparable], block[:, is_comparable]
    if len(block) < 2 or not row.any():
        return False
    is_sum = np.isclose(row, np.nansum(block, axis=0), rtol=_SETTINGS.relative_tolerance, atol=0)
    is_mean = np.isclose(row, np.nanmean(block, axis=0), rtol=_SETTINGS.relative_tolerance, atol=0)
    return bool((is_sum | is_mean).all())
