"""The decision which of the pursuit's suspects are outliers.

A peak, a jump and a noisy region also have suspects, but there the neighboring rows have large errors too.
An outlier is isolated.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from .._utils.arrays import Bools, Floats
from .._utils.thread_limits import single_blas_thread
from ..data.duplicates import find_distinct_rows
from ..data.training_data import TrainingData
from .clustering import compute_cluster_p_values, rank_neighbors
from .pursuit import Block, find_suspects
from .robust_statistics import estimate_output_spread
from .trimmed_expansion import find_polynomial_suspects


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of outlier detection.

    Attributes
    ----------
    min_row_count : int
        With fewer distinct rows, no row can contradict the others.
    min_score : float
        The score of an outlier exceeds this multiple of both the global and the local standard deviation.
    min_ordinary_score : float
        The same multiple for a row whose output lies between those of its neighbors.
    min_severity : float
        A row whose score times its error is smaller than this harms no fit.
    min_scarce_error, scarce_parameter_ratio : float
        An outlier is off by this many spreads if there are that many hyperparameters for each row. The
        requirement falls with the cube of the rows.
    noise_significance_level : float
        The probability that Gaussian noise exceeds the threshold in any row, if that raises `min_score`.
    neighbor_count, neighbor_quantile : int, float
        The local standard deviation is estimated from this quantile of the scores of this many rows.
    cluster_significance_level : float
        The probability that outliers are kept because they lie together by chance.
    reference_gap, reference_score : float
        Keeping an outlier costs more the larger it is, so that level decreases beyond these values of its
        distance from the regular outputs, in multiples of their range, and of its score.
    min_odds : float
        The limit on its decrease for a table that has other outliers.
    max_clean_block_count : int
        The search of a large table ends after this many consecutive blocks without an outlier.
    absurd_gap : float
        A suspect that is this many ranges away from the regular outputs is an outlier whatever its score.
    """

    min_row_count: int = 8
    min_score: float = 6.0
    min_ordinary_score: float = 20.0
    min_severity: float = 1.2
    min_scarce_error: float = 4.0
    scarce_parameter_ratio: float = 0.5
    noise_significance_level: float = 0.002
    neighbor_count: int = 10
    neighbor_quantile: float = 0.8
    cluster_significance_level: float = 0.05
    reference_gap: float = 2.0
    reference_score: float = 50.0
    min_odds: float = 0.1
    max_clean_block_count: int = 8
    absurd_gap: float = 30.0


_SETTINGS = _DetectionSettings()


def find_outliers(data: TrainingData, is_suspected: bool = True) -> Bools:
    """Return whether each row of `data` is a gross outlier.

    Unless outliers are already suspected, the search ends early if a fast check finds no large error.
    """
    # A copied row would confirm its original.
    first_indices, labels = find_distinct_rows(np.column_stack([data.duplicate_labels, data.y]))
    X, y = data.X[first_indices], data.y[first_indices]
    if len(y) < _SETTINGS.min_row_count or not estimate_output_spread(y):
        return np.zeros(len(data), dtype=bool)
    weights = np.ones(len(y)) if data.sample_weight is None else data.sample_weight[first_indices]
    # No row is more precise than the misfit of the small process, so only low weights have an effect.
    weights = np.minimum(weights / np.median(weights), 1)
    is_outlier, clean_block_count = np.zeros(len(y), dtype=bool), 0
    with single_blas_thread:
        for block in find_suspects(X, y, weights, is_suspected):
            rows = block.row_indices
            is_outlier[rows] = _confirm_suspects(block, X[rows] / data.feature_ranges, y[rows], len(y))
            clean_block_count = 0 if is_outlier[rows].any() else clean_block_count + 1
            if clean_block_count == _SETTINGS.max_clean_block_count:
                break
    return is_outlier[labels]


def find_polynomial_outliers(data: TrainingData) -> Bools:
    """Return the outliers that a sparse polynomial reveals."""
    if len(data) >= _SETTINGS.min_row_count and (block := find_polynomial_suspects(data)):
        return _confirm_suspects(block, block.points, data.y, len(data))
    return np.zeros(len(data), dtype=bool)


def _confirm_suspects(block: Block, unit_points: Floats, y: Floats, total_row_count: int) -> Bools:
    """Return the suspects of `block` whose errors are large, and which no other row supports."""
    regular_y, magnitudes = y[~block.is_suspect], np.abs(block.scores)
    if not np.ptp(regular_y):  # a floor or a saturation, from which any other output differs infinitely
        return np.zeros(len(y), dtype=bool)
    # The scale of the scores is itself an estimate, which is uncertain with few rows.
    degrees_of_freedom = max(len(y) - unit_points.shape[1], 6) / 2
    noise_threshold = -stdtrit(degrees_of_freedom, _SETTINGS.noise_significance_level / total_row_count)
    gaps = np.abs(y - y.clip(regular_y.min(), regular_y.max())) / np.ptp(regular_y)
    is_large = block.is_suspect & (block.severities > _SETTINGS.min_severity)
    is_large &= (magnitudes > max(_SETTINGS.min_score, noise_threshold)) | (gaps > _SETTINGS.absurd_gap)
    # With few rows for its hyperparameters, the process can fit the remaining rows almost exactly by chance.
    parameter_ratio = min((unit_points.shape[1] + 3) / len(y) / _SETTINGS.scarce_parameter_ratio, 1)
    is_large &= np.abs(block.errors) > _SETTINGS.min_scarce_error * parameter_ratio**3
    if not is_large.any():
        return is_large
    is_isolated = _find_isolated_rows(block, unit_points, is_large, gaps)
    rows = np.flatnonzero(is_isolated & (gaps <= _SETTINGS.absurd_gap))
    neighbors = rank_neighbors(block.points, rows)[:, : min(_SETTINGS.neighbor_count, len(y) // 3)]
    local_quantiles = np.quantile((magnitudes * ~is_isolated)[neighbors], _SETTINGS.neighbor_quantile, axis=1)
    local_stds = local_quantiles / ndtri((1 + _SETTINGS.neighbor_quantile) / 2)
    # Beside a jump, a row has a large error although its output is ordinary for the neighborhood.
    neighbor_y = np.where(block.is_suspect, np.nan, y)[neighbors]
    is_ordinary = (neighbor_y >= y[rows, None]).any(axis=1) & (neighbor_y <= y[rows, None]).any(axis=1)
    min_scores = np.where(is_ordinary, _SETTINGS.min_ordinary_score, _SETTINGS.min_score)
    is_isolated[rows] = magnitudes[rows] > min_scores * np.maximum(local_stds, 1)
    return is_isolated


def _find_isolated_rows(block: Block, unit_points: Floats, is_large: Bools, gaps: Floats) -> Bools:
    """Return the rows among `is_large` that belong to no significant cluster of suspects."""
    p_values = compute_cluster_p_values(block, unit_points, block.is_suspect)
    # The flanks of a peak add evidence, but unrelated small errors would dilute it.
    errors = np.abs(block.errors)
    is_prominent = block.is_suspect & (errors > errors[is_large].max() / 5)
    if (is_prominent != block.is_suspect).any():
        p_values = 2 * np.minimum(p_values, compute_cluster_p_values(block, unit_points, is_prominent))
    cost_ratios = np.maximum(
        gaps / _SETTINGS.reference_gap, np.log1p(np.abs(block.scores) / _SETTINGS.reference_score)
    )
    p_ratios = p_values * np.maximum(cost_ratios, 1) / _SETTINGS.cluster_significance_level
    # Isolated suspects show that the table has outliers, and clustered ones that the function has a feature.
    odds = (1 + np.sum(is_large & (p_ratios <= 1))) / (1 + np.sum(is_large & (p_ratios > 1))) ** 3
    return is_large & (p_ratios > max(odds, _SETTINGS.min_odds))
