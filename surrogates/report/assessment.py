"""The report's sentences on the accuracy of a model, for readers without a background in statistics."""

from dataclasses import dataclass

import numpy as np

from ..core.surrogate import Surrogate
from ..validation.compare import Comparison
from .coverage import TERCILE_NAMES, Coverage


@dataclass(frozen=True)
class _WarningThresholds:
    """The thresholds at which the report adds a warning.

    Attributes
    ----------
    min_group_count : int
        With fewer independent rows or groups, the error estimates are reported as uncertain.
    undercoverage_standard_errors : float
        The number of binomial standard errors by which a tercile's coverage must be below the nominal level.
    min_undercoverage : float
        The smallest difference from the nominal level that is reported, whatever the standard error.
    """

    min_group_count: int = 40
    undercoverage_standard_errors: float = 2
    min_undercoverage: float = 0.03


_THRESHOLDS = _WarningThresholds()

_RATING_BY_MIN_R2 = {
    0.99: "The model reproduces the output almost exactly.",
    0.9: "The model explains most of the variation in the output.",
    0.7: "The model captures the main trends, but individual predictions are imprecise.",
    0.3: "The model gives only a coarse estimate. Do not base a decision on a single prediction.",
    0.05: "The model is only slightly better than the average of the output. Do not rely on it.",
    -np.inf: "The model is no better than the average of the output. Do not use it.",
}
_NO_RATING = "Too few rows were held out to rate the model."  # R² of a single row is NaN


def format_number(value: float, digits: int = 3) -> str:
    """Round `value` to `digits` significant digits, with an exponent only if it is very large or small."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.12g}" if 1e-4 <= abs(rounded) < 1e9 else f"{rounded:.{digits}g}"


def assess_accuracy(
    comparison: Comparison, output_index: int, model: Surrogate, coverage: Coverage
) -> list[str]:
    """Return a rating of `model`, the best model of one output, and then sentences on errors and coverage."""
    scores = comparison.results[comparison.best_name].output_metrics.iloc[output_index]
    data = model.training_data_
    result = comparison.results[comparison.best_name]
    observed = result.y.reshape(len(result.y), -1)[:, output_index]
    if not np.ptp(observed):
        return ["The output is the same in every row, so there is nothing to learn."]
    held_out_unit = "rows" if data.groups is None else "groups"
    sentences = [
        next((rating for min_r2, rating in _RATING_BY_MIN_R2.items() if scores.r2 >= min_r2), _NO_RATING),
        f"On {held_out_unit} that were held out of the fit, the root mean square error was "
        f"{format_number(scores.rmse)}, compared with {format_number(float(np.std(observed)))} for "
        f"always predicting the average. R² was {scores.r2:.3f}.",
        f"A {coverage.level:.0%} prediction interval has a median half-width of "
        f"{format_number(coverage.half_width)}. These intervals contained {coverage.overall:.0%} of the "
        "held-out observations.",
    ]
    if discounted_rows := model.output_.format_discounted_rows():
        sentences.append(
            f"The model discounts outputs that the other rows contradict: {discounted_rows}. Check them. The "
            "error above includes these rows, and the coverage does not."
        )
    worst_tercile = int(np.argmin(coverage.by_tercile))
    standard_error = np.sqrt(
        coverage.level * (1 - coverage.level) * len(TERCILE_NAMES) / len(model.calibration.row_indices)
    )
    tolerance = max(_THRESHOLDS.undercoverage_standard_errors * standard_error, _THRESHOLDS.min_undercoverage)
    if coverage.by_tercile[worst_tercile] < coverage.level - tolerance:
        sentences.append(
            f"For {TERCILE_NAMES[worst_tercile]} predictions they contained only "
            f"{coverage.by_tercile[worst_tercile]:.0%}, so allow a wider margin there."
        )
    return sentences


def list_limitations(comparison: Comparison, model: Surrogate) -> list[str]:
    """Return the caveats that apply to all outputs of `comparison`. `model` is the model of any output."""
    sentences, group_count = [], model.calibration.group_count
    if group_count < _THRESHOLDS.min_group_count:
        sentences.append(
            f"With only {group_count} independent rows or groups, these estimates are themselves uncertain."
        )
    if comparison.baseline_won:
        sentences.append(
            f"A general-purpose baseline ({comparison.table.index[0]}) scored better than every surrogate."
        )
    if model.training_data_.groups is None:
        sentences.append(
            "These estimates apply to new rows from the same source. If the rows come in batches or studies, "
            "the error on a new batch may be larger. Cross-validation by group measures that error."
        )
    sentences.append(
        "These estimates do not apply beyond the ranges below, or to combinations of inputs that are far "
        'from all rows of the data. Predictions flag such extrapolation as "outside".'
    )
    return sentences
