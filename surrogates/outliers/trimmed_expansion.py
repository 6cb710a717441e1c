"""Suspects under a sparse polynomial, which can resolve a function of many inputs that a process cannot.

The concentration steps are those of least trimmed squares (Rousseeuw and Van Driessen, 2006).
"""

from dataclasses import dataclass

import numpy as np

from ..data.training_data import TrainingData
from ..polynomials.sparse.search import fit_expansion
from .pursuit import Block
from .robust_statistics import estimate_output_spread, estimate_robust_std


@dataclass(frozen=True)
class _TrimmingSettings:
    """The tuning constants of the trimming. A score is a residual over the residuals' robust deviation.

    Attributes
    ----------
    min_initial_score : float
        Trimming is tried only if an output has this score.
    trimmed_score, max_trimmed_fraction : float
        Rows above this score are excluded, up to this fraction of the rows.
    max_step_count : int
        The limit on the refits.
    max_error_ratio, max_step_ratio : float
        The rows are suspects if a refit's error is below the first multiple of the initial deviation. The
        steps end once the error exceeds the second multiple of the previous deviation.
    max_rows_per_feature : int
        With more rows, the process resolves the function as well.
    """

    min_initial_score: float = 3.5
    trimmed_score: float = 2.5
    max_trimmed_fraction: float = 0.15
    max_step_count: int = 3
    max_error_ratio: float = 0.2
    max_step_ratio: float = 0.9
    max_rows_per_feature: int = 8


_SETTINGS = _TrimmingSettings()


def find_polynomial_suspects(data: TrainingData) -> Block | None:
    """Return all rows as one block, if excluding the most extreme outputs makes a fit accurate."""
    residuals = data.y - np.median(data.y)  # a fit that included the outliers may have followed them
    spread, initial_std = estimate_output_spread(data.y), estimate_robust_std(residuals)
    if (
        len(data) > _SETTINGS.max_rows_per_feature * data.X.shape[1]
        or np.abs(residuals).max() < _SETTINGS.min_initial_score * initial_std
    ):
        return None
    for _ in range(_SETTINGS.max_step_count):
        magnitudes, std = np.abs(residuals - np.median(residuals)), estimate_robust_std(residuals)
        threshold = max(
            _SETTINGS.trimmed_score * std, np.quantile(magnitudes, 1 - _SETTINGS.max_trimmed_fraction)
        )
        regular_data = data.take(np.flatnonzero(magnitudes <= threshold))
        fit = fit_expansion(regular_data, "lar", "auto", "auto", None, None, 0)
        residuals = data.y - fit.predict_mean(data.X)
        error = max(regular_data.output_std * np.sqrt(fit.corrected_loo_error), 1e-6 * spread)
        if error < _SETTINGS.max_error_ratio * initial_std:
            scores, points = residuals / error, data.X / data.feature_ranges
            is_suspect = (magnitudes > threshold) & (np.abs(scores) > _SETTINGS.min_initial_score)
            return Block(
                np.arange(len(data)), points, data.y - residuals, residuals / spread, scores, is_suspect
            )
        if estimate_robust_std(residuals) > _SETTINGS.max_step_ratio * std:
            break
    return None
