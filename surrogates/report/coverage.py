"""The empirical coverage of prediction intervals, on rows that were not used to calibrate their width."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils.arrays import Floats
from ..core.surrogate import Surrogate
from ..data.splits import renumber_labels

TERCILE_NAMES = ("low", "medium", "high")

_LEVELS = (0.5, 0.8, 0.9, 0.95)
_FOLD_COUNT = 10
_WIDTH_ROW_COUNT = 500


@dataclass(frozen=True)
class Coverage:
    """The empirical coverage of the intervals at one nominal level.

    Attributes
    ----------
    level : float
        The nominal coverage.
    overall : float
        The fraction of all held-out rows that are within their intervals.
    by_tercile : list of float
        The same fraction among the rows with low, medium and high predictions.
    half_width : float
        The median half-width of the intervals.
    """

    level: float
    overall: float
    by_tercile: list[float]
    half_width: float


def estimate_coverage(model: Surrogate) -> list[Coverage]:
    """Return the coverage of the intervals of `model` at each of `_LEVELS`."""
    output = model.output_
    calibration = output.interval_model.calibration
    scores, X = calibration.scores, output.data.X[calibration.row_indices]
    terciles = np.array_split(np.argsort(calibration.predictions, kind="stable"), len(TERCILE_NAMES))
    return [
        Coverage(
            level,
            float(np.mean(scores <= multipliers)),
            [float(np.mean(scores[indices] <= multipliers[indices])) for indices in terciles if len(indices)],
            float(np.median(np.diff(output.predict_interval(X[:_WIDTH_ROW_COUNT], level))) / 2),
        )
        for level, multipliers in zip(_LEVELS, _compute_out_of_fold_multipliers(model), strict=True)
    ]


def _compute_out_of_fold_multipliers(model: Surrogate) -> Floats:
    """Return the interval multiplier of `model` for each level and calibration row, from the other folds.

    The multiplier of all calibration rows attains the nominal coverage on those rows by construction.
    """
    calibration = model.output_.interval_model.calibration
    groups = renumber_labels(model.training_data_.group_labels[calibration.row_indices])
    fold_by_row = (groups if groups.any() else np.arange(len(groups))) % _FOLD_COUNT
    multipliers = np.empty((len(_LEVELS), len(fold_by_row)))
    for fold in np.unique(fold_by_row):
        is_test = fold_by_row == fold
        fold_calibration = replace(
            calibration,
            scores=calibration.scores[~is_test],
            effective_row_count=calibration.effective_row_count * np.mean(~is_test),
        )
        multipliers[:, is_test] = [[fold_calibration.compute_multiplier(level)] for level in _LEVELS]
    return multipliers
