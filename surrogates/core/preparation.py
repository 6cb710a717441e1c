"""The choices that precede a model's own fit: which columns get a logarithm, and which rows are discounted.

Ordinary data needs neither. It is fitted once, and inexpensive checks of the data and that fit confirm it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.arrays import Bools
from ..data.codes import get_observed_codes
from ..data.log_scales import LogScales
from ..data.training_data import TrainingData
from ..outliers.failure_codes import find_failure_codes
from ..outliers.robust_statistics import estimate_output_spread, estimate_robust_std
from .predictors import ErrorEstimatingPredictor
from .scale_selection import (
    FitFunction,
    LatentModel,
    PreparationOptions,
    estimate_errors,
    find_log_features,
    select_scales,
    spans_decades,
)
lazy from ..outliers.detection import find_outliers, find_polynomial_outliers


@dataclass(frozen=True)
class _PreparationSettings:
    """The tuning constants of the decision whether to search for outliers.

    Attributes
    ----------
    max_search_count : int
        The limit on the searches for outliers.
    max_log_search_row_count : int
        The most rows among which a rejected logarithm is searched. One outlier decides little among more.
    min_score, min_severity : float
        Outliers are sought if a residual over the robust standard deviation of the residuals exceeds the
        first, and its product with the residual over the output's spread exceeds the second.
    min_largest_residual : float
        A fit whose residuals are all below this multiple of the spread has no outlier.
    poor_fit_error : float
        A fast check runs if a flexible model's error exceeds this multiple of the spread, since the model can
        follow an outlier so closely that none stands out.
    failed_fit_error : float
        The same multiple for a model whose residuals are held out, or whose terms are fixed.
    """

    max_search_count: int = 3
    max_log_search_row_count: int = 500
    min_score: float = 4.0
    min_severity: float = 0.8
    min_largest_residual: float = 1e-3
    poor_fit_error: float = 0.02
    failed_fit_error: float = 0.5


_SETTINGS = _PreparationSettings()
_MAX_MAGNITUDE = 1e150


@dataclass(frozen=True)
class PreparedFit:
    """The state that was fitted to the rows `data`, on the latent scale of `log_scales`."""

    state: Any
    data: TrainingData
    log_scales: LogScales | None
    discounted_data: TrainingData | None


def fit_with_preparation(fit: FitFunction, data: TrainingData, options: PreparationOptions) -> PreparedFit:
    """Choose the scales and the rows. `fit(data, log_scales)` fits the model to `data` on those scales."""
    is_discounted = find_failure_codes(data) if options.is_robust else np.zeros(len(data), dtype=bool)
    regular_data = data.take(np.flatnonzero(~is_discounted)) if is_discounted.any() else data
    _check_output_magnitude(regular_data)
    log_scales, model = select_scales(fit, regular_data, options)
    # Outliers can decide the scales and hide smaller outliers, so each discovery repeats both choices.
    for _ in range(_SETTINGS.max_search_count * options.is_robust):
        is_outlier = _search_outliers(model, options, is_discounted.any())
        needs_log_output = not is_outlier.any()
        if needs_log_output and _is_log_output_rejected(model, log_scales, options):
            is_outlier = _search_log_output(regular_data, options)
        if is_outlier.any() and any(data.encoder.missing_counts):
            is_outlier &= ~np.isnan(get_observed_codes(regular_data)).any(axis=1)  # their inputs are at fault
        if not is_outlier.any():
            break
        remaining_data = regular_data.take(np.flatnonzero(~is_outlier))
        new_scales, new_model = select_scales(fit, remaining_data, options)
        if needs_log_output and not (new_scales and new_scales.has_log_output):
            break
        regular_data, log_scales, model = remaining_data, new_scales, new_model
        is_discounted[~is_discounted] = is_outlier
    discounted_data = data.take(np.flatnonzero(is_discounted)) if is_discounted.any() else None
    return PreparedFit(model.state_, regular_data, log_scales, discounted_data)


def _check_output_magnitude(data: TrainingData) -> None:
    magnitude = max(map(abs, data.output_range))
    if magnitude and not 1 / _MAX_MAGNITUDE <= magnitude <= _MAX_MAGNITUDE:
        raise ValueError(
            f"The largest magnitude of {data.output_name!r} is {magnitude:.3g}, whose square is not "
            f"representable. Change its units, for a value from {1 / _MAX_MAGNITUDE:g} to {_MAX_MAGNITUDE:g}."
        )


def _is_log_output_rejected(
    model: LatentModel, log_scales: LogScales | None, options: PreparationOptions
) -> bool:
    """Return whether the output's logarithm lost to a fit that has a large relative error too."""
    y = model.output_.data.y
    if len(y) > _SETTINGS.max_log_search_row_count:
        return False
    if (log_scales and log_scales.has_log_output) or not (options.allows_log_output and spans_decades(y)):
        return False
    return bool(np.abs(estimate_errors(model)[1]).max() > _SETTINGS.min_largest_residual * np.abs(y).min())


def _search_log_output(data: TrainingData, options: PreparationOptions) -> Bools:
    """Return the outliers of the output's logarithm, which may be why that scale was rejected."""
    feature_indices = find_log_features(data, options.min_input_ratio)
    return find_outliers(LogScales.from_data(data, feature_indices, True).transform_data(data))


def _search_outliers(model: LatentModel, options: PreparationOptions, has_outliers: bool | np.bool_) -> Bools:
    """Return the outliers among the rows of `model`, without a search if its residuals rule them out."""
    output, data = model.output_, model.output_.data
    held_out, is_outlier = model.compute_held_out_errors(), np.zeros(len(data), dtype=bool)
    # A process can interpolate an outlier, so its residuals at the training rows are no evidence.
    if held_out is None and output.has_std:
        return find_outliers(data)
    if not (spread := estimate_output_spread(data.y)):
        return is_outlier
    residuals = held_out[1] if held_out else data.y - output.evaluate_in_chunks(output.predict_mean, data.X)
    if (largest := np.abs(residuals).max() / spread) < _SETTINGS.min_largest_residual:
        return is_outlier
    error = estimate_robust_std(residuals) / spread
    # The second bound lies beyond the extreme of normal noise.
    min_score = max(_SETTINGS.min_score, 1 + np.sqrt(2 * np.log(len(data))))
    is_suspected = has_outliers or largest > max(min_score * error, np.sqrt(_SETTINGS.min_severity * error))
    if options.is_flexible and isinstance(output.predictor, ErrorEstimatingPredictor):
        error = data.output_std / spread * np.sqrt(output.predictor.estimate_relative_error(data))
    if options.is_sparse_polynomial and error > _SETTINGS.poor_fit_error:
        is_outlier = find_polynomial_outliers(data)
    if is_outlier.any():
        return is_outlier
    can_hide_outliers = options.is_flexible and held_out is None
    if is_suspected or error > (
        _SETTINGS.poor_fit_error if can_hide_outliers else _SETTINGS.failed_fit_error
    ):
        return find_outliers(data, bool(is_suspected))
    return is_outlier
