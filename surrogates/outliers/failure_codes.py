"""Diverged runs that were recorded as a large constant.

They often lie together, so only their value distinguishes them from a true plateau.
"""

import re

import numpy as np

from .._utils.arrays import Bools, Floats
from ..data.training_data import TrainingData

_MAX_CODE_FRACTION = 0.25
_MAX_CODE_COUNT = 4
_MIN_OTHER_ROW_COUNT = 6
# The ratio of a code to the largest other magnitude: for any repeated value, for a run of nines, and for a
# value in one row.
_MIN_RATIO, _MIN_NINES_RATIO, _MIN_SINGLE_RATIO = 20.0, 2.0, 1e4
_MAX_OTHER_RATIO = 100.0  # of the largest to the median magnitude, above which one row may top many decades


def find_failure_codes(data: TrainingData) -> Bools:
    """Return the rows that hold one of a few values, whose magnitudes far exceed all others."""
    magnitudes, is_code = np.abs(data.y), np.zeros(len(data), dtype=bool)
    is_other = ~is_code
    candidate_rows: list[Bools] = []
    for _ in range(_MAX_CODE_COUNT):
        candidate_rows.append(magnitudes == magnitudes[is_other].max())
        is_other &= ~candidate_rows[-1]
        if np.count_nonzero(is_other) < max(_MIN_OTHER_ROW_COUNT, (1 - _MAX_CODE_FRACTION) * len(data)):
            break
        others = magnitudes[is_other]
        if others.min() < others.max() and all(_is_code(data, rows, others) for rows in candidate_rows):
            is_code = ~is_other
    return is_code


def _is_code(data: TrainingData, rows: Bools, other_magnitudes: Floats) -> bool:
    magnitude, largest = abs(float(data.y[rows.argmax()])), float(other_magnitudes.max())
    if magnitude < _MIN_NINES_RATIO * largest:
        return False
    if re.fullmatch(r"9{3,}(\.9+)?", f"{magnitude:.15g}"):
        return True
    if np.ptp(data.X[rows], axis=0).any():  # copies of one row are no evidence of a constant
        return magnitude > _MIN_RATIO * largest
    spans_decades = largest > _MAX_OTHER_RATIO * float(np.median(other_magnitudes))
    return magnitude > _MIN_SINGLE_RATIO * largest and not spans_decades
