"""Conformal calibration of prediction intervals from out-of-fold errors."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from .. import metrics
from .._utils.arrays import Floats, Ints
from .._utils.schema import Stored, check_invariant, stored_as
from ..data.training_data import TrainingData

_OUTLIER_ERROR_RATIO = 8  # relative to the median absolute error
# Added to the intraclass correlation, because a few groups may not include the one in twenty that differs.
_UNOBSERVED_CORRELATION = 0.1


@stored_as("Calibration")
@dataclass(frozen=True)
class Calibration:
    """Out-of-fold predictions of the training rows, and their conformity scores.

    Attributes
    ----------
    row_indices : ndarray of shape (m,)
        The training rows that were held out: all of them, or a subset of a large table.
    predictions : ndarray of shape (m,)
        The prediction of each of those rows by a model that was fitted without it.
    scores : ndarray of shape (m,)
        Each absolute error, divided by the scale that the fold's model gave for that row.
    group_count : int
        The number of independent rows or groups among them.
    effective_row_count : float
        The effective sample size, which allows for correlated errors within groups.
    error_scale : float
        The typical error of the model that was fitted on all rows. The scores are relative to it.

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> sg.PCE(degree=1).fit(X, y).calibration.predictions.shape
    (425,)
    """

    row_indices: Annotated[Ints, Stored("rows", axes="n")]
    predictions: Annotated[Floats, Stored("predictions", axes="n")]
    scores: Annotated[Floats, Stored("scores", axes="n")]
    group_count: Annotated[int, Stored("groups")]
    effective_row_count: Annotated[float, Stored("effective_rows")]
    error_scale: Annotated[float, Stored("usual_error")]

    @classmethod
    def from_folds(
        cls,
        data: TrainingData,
        row_indices: Ints,
        predictions: Floats,
        scales: Floats,
        fold_error_scales: Floats,
        error_scale: float,
    ) -> Calibration:
        # `scales` and `fold_error_scales` come from the model of each row's fold.
        residuals = data.y[row_indices] - predictions
        errors = np.abs(residuals)
        # A tenth more rows changes the error much only if it converges fast, and then it is small. An error
        # scale that is farther than this from those of the other fits is sampling noise, so it is clipped.
        relative_error = np.clip(np.mean(errors) / (data.output_std or 1), 1e-15, 1)
        scale_bounds = np.median(fold_error_scales) * relative_error ** np.array([0.2, -0.2])
        fold_corrections = fold_error_scales.clip(*scale_bounds) / fold_error_scales
        correction = np.clip(error_scale, *scale_bounds) / error_scale
        scores = errors / scales * (correction / fold_corrections)
        groups = data.group_labels[row_indices]
        effective_count = _compute_effective_row_count(np.copysign(scores, residuals), groups)
        return cls(row_indices, predictions, scores, len(np.unique(groups)), effective_count, error_scale)

    def check_invariants(self) -> None:
        check_invariant(
            0 < self.group_count <= self.effective_row_count <= len(self.row_indices),
            f"effective_row_count is {self.effective_row_count}, expected a value from group_count "
            f"({self.group_count}) to the number of rows ({len(self.row_indices)})",
        )

    def compute_multiplier(self, level: float) -> float:
        # The conformal quantile of the scores. Correlated rows count as fewer, which raises it.
        ordered, count = np.sort(self.scores), self.effective_row_count
        if _supports_level(count, level):
            return float(ordered[math.ceil(level * (count + 1) / count * len(ordered) - 1e-9) - 1])
        # The largest score covers only N / (N + 1). Beyond that, assume tails as heavy as Student's t.
        degrees_of_freedom, max_level = min(max(count - 1, 1), 3), count / (count + 1)
        quantile = stdtrit(degrees_of_freedom, (1 + level) / 2)
        return float(ordered[-1] * quantile / stdtrit(degrees_of_freedom, (1 + max_level) / 2))

    def get_summary_fields(self, data: TrainingData) -> dict[str, str]:
        observed, predicted = data.y[self.row_indices], self.predictions
        text = (
            f"RMSE {metrics.rmse(observed, predicted):.3g}, R² {metrics.r2(observed, predicted):.4f} on "
            f"{len(observed):,} held-out rows"
        )
        if not data.has_independent_rows:
            text += f", {'near-duplicate rows' if data.groups is None else 'groups'} kept together"
        fields = {"Cross-validation": text}
        errors = np.abs(observed - predicted)
        if errors.max() > max(_OUTLIER_ERROR_RATIO * np.median(errors), 3 * data.output_std):
            worst = errors.argmax()
            fields["Possible outlier"] = (
                f"row {data.row_labels[self.row_indices[worst]]} has {observed[worst]:.4g}, where the other "
                f"rows predict {predicted[worst]:.4g}. One mistyped value can distort a fit"
            )
        if not _supports_level(self.group_count, 0.95):
            fields["Intervals"] = (
                f"too few independent rows or groups ({self.group_count}) to calibrate 95% intervals, so "
                "they are conservative"
            )
        return fields


def _compute_effective_row_count(signed_scores: Floats, groups: Ints) -> float:
    """Return the row count over Kish's design effect, from ranks of the signed and absolute scores."""
    sizes = np.bincount(groups)
    row_count, group_count = len(groups), np.count_nonzero(sizes)
    if group_count in (1, row_count):
        return float(group_count)
    design_effect = 1.0
    for values in (signed_scores, np.abs(signed_scores)):
        ranks = rankdata(values) - (row_count + 1) / 2
        between_groups = np.sum(np.bincount(groups, ranks) ** 2)
        # Centering removes each group's fraction of the rows from the expected square of its sum.
        expected = max(ranks @ ranks * (1 - sizes @ sizes / row_count**2), 1e-300)
        design_effect = max(design_effect, between_groups / expected)
    design_effect += _UNOBSERVED_CORRELATION * (sizes @ sizes / row_count - 1)
    return float(max(row_count / design_effect, group_count))


def _supports_level(count: float, level: float) -> bool:
    return level * (count + 1) <= count
