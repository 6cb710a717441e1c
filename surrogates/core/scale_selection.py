"""The choice of the columns whose logarithm a model fits, by held-out error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from .._utils.arrays import Floats, Ints
from ..data.log_scales import LogScales
from ..data.training_data import TrainingData
from ..data.weighted_rows import compute_row_scales
from ..outliers.robust_statistics import estimate_output_spread, estimate_robust_std
from .fitted_output import FittedOutput
from .predictors import ErrorEstimatingPredictor


@dataclass(frozen=True)
class _SelectionSettings:
    """The tuning constants of the choice.

    Attributes
    ----------
    min_output_ratio, output_quantile : float
        The logarithm of the output is tried if this quantile and its complement differ by this factor.
    max_median_position : float
        A logarithm is tried only if the median lies within this fraction of the range from its lower end.
    min_level_count : int
        The distinct values that a logarithm requires.
    min_linear_advantage : float
        An input stays linear if that lowers the error by a factor of exp(this / √rows).
    max_error_ratio : float
        The limit on the increase of the error in the user's units that a logarithmic output may cause.
    min_noisy_error : float
        The error of the logarithm above which that limit can be exceeded.
    exact_error : float
        A fit with a smaller error, relative to the output's spread, needs no logarithm.
    selection_row_count : int
        The size of the subsample on which the scales are compared.
    """

    min_output_ratio: float = 20
    output_quantile: float = 0.05
    max_median_position: float = 0.2
    min_level_count: int = 4
    min_linear_advantage: float = 1.0
    max_error_ratio: float = 2.0
    min_noisy_error: float = 0.03
    exact_error: float = 1e-7
    selection_row_count: int = 500


_SETTINGS = _SelectionSettings()


class LatentModel(Protocol):
    """A model that was fitted to data as given."""

    state_: Any
    output_: FittedOutput

    def compute_held_out_errors(self) -> tuple[Floats, Floats] | None: ...


@dataclass(frozen=True)
class PreparationOptions:
    """What a model's settings allow. An input's logarithm is tried if it spans `min_input_ratio`."""

    min_input_ratio: float
    allows_log_output: bool
    is_robust: bool
    is_flexible: bool = True
    is_sparse_polynomial: bool = False


type FitFunction = Callable[[TrainingData, LogScales | None], LatentModel]


def select_scales(
    fit: FitFunction, data: TrainingData, options: PreparationOptions
) -> tuple[LogScales | None, LatentModel]:
    """Return the scales with the lowest held-out error, or None for linear ones, and the fit on them."""
    feature_indices = find_log_features(data, options.min_input_ratio)
    tries_log_output = options.allows_log_output and spans_decades(data.y)
    if not len(feature_indices) and not tries_log_output:
        return None, fit(data, None)
    subsample, spread = data.subsample(_SETTINGS.selection_row_count, 0), estimate_output_spread(data.y)

    def run_trial(indices: Ints, has_log_output: bool) -> _Trial:
        scales = (
            LogScales.from_data(data, indices, has_log_output) if len(indices) or has_log_output else None
        )
        model = fit(subsample, scales)
        return _Trial(scales, model, *estimate_errors(model))

    best = run_trial(feature_indices[:0], False)
    if best.rmse > _SETTINGS.exact_error * spread:
        margin = np.exp(_SETTINGS.min_linear_advantage / np.sqrt(len(subsample)))

        def select_inputs(linear: _Trial, has_log_output: bool) -> _Trial:
            if not len(feature_indices):
                return linear
            trial = run_trial(feature_indices, has_log_output)
            return trial if trial.rmse < margin * linear.rmse else linear

        best = select_inputs(best, False)
        if tries_log_output:
            trial = select_inputs(run_trial(feature_indices[:0], True), True)
            if _is_log_output_better(trial, best):
                best = trial.correct_mean()
    return best.log_scales, best.model if subsample is data else fit(data, best.log_scales)


@dataclass(frozen=True)
class _Trial:
    """A fit on `log_scales`, with the latent outputs of held-out rows and the errors at them."""

    log_scales: LogScales | None
    model: LatentModel
    outputs: Floats
    errors: Floats

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2))) + 1e-300

    def correct_mean(self) -> _Trial:
        """Include the ratio of the output's mean to its median, for normal errors on the latent scale."""
        assert self.log_scales is not None
        factor = self.log_scales.output_factor * np.exp(min(estimate_robust_std(self.errors), 2) ** 2 / 2)
        return replace(self, log_scales=replace(self.log_scales, output_factor=float(factor)))


def _is_log_output_better(log_trial: _Trial, linear_trial: _Trial) -> bool:
    """Compare the likelihoods of the errors (Box and Cox, 1964), and their mean squares in the user's units.

    The first counts every row equally. The largest outputs decide the second.
    """
    magnitudes = np.exp(log_trial.outputs)
    likelihood_ratio = log_trial.rmse * np.exp(log_trial.outputs.mean()) / linear_trial.rmse
    errors = magnitudes * np.expm1(-log_trial.errors.clip(-50, 50))
    error_ratio = np.sqrt(np.mean((errors / linear_trial.rmse) ** 2))
    # With relative noise, the mean square rests on a few rows, so a large ratio can be chance.
    is_tolerable = error_ratio < _SETTINGS.max_error_ratio or log_trial.rmse > _SETTINGS.min_noisy_error
    return bool(likelihood_ratio * error_ratio < 1 and is_tolerable)


def estimate_errors(model: LatentModel) -> tuple[Floats, Floats]:
    """Return outputs and the held-out errors at them, from the cheapest source that `model` offers."""
    if held_out := model.compute_held_out_errors():
        return held_out
    output, data = model.output_, model.output_.data
    factors = compute_row_scales(data)
    if isinstance(output.predictor, ErrorEstimatingPredictor):
        residuals = factors * (data.y - output.predict_mean(data.X))
        rmse = data.output_std * np.sqrt(output.predictor.estimate_relative_error(data))
        return data.y, residuals * max(rmse / (np.sqrt(np.mean(residuals**2)) or 1), 1)
    predictions = np.full(len(data), np.nan)
    for train, test in data.create_inner_folds(0):
        predictions[test] = output.refit(data.take(train)).predict_mean(data.X[test])
    is_held_out = ~np.isnan(predictions)
    return data.y[is_held_out], (factors * (data.y - predictions))[is_held_out]


def find_log_features(data: TrainingData, min_ratio: float) -> Ints:
    """Return the positive features that span `min_ratio`, with most rows near their lower end."""
    X, low, high = data.X, data.X.min(axis=0), data.X.max(axis=0)
    # Values are imputed on the linear scale, which would distort their logarithms.
    is_complete = np.equal(data.encoder.missing_counts, 0)[data.encoder.column_index_by_feature]
    return np.array(
        [
            index
            for index in np.flatnonzero(is_complete & (low > 0) & (high / min_ratio >= low))
            if _is_right_skewed(X[:, index], low[index], high[index])
        ],
        dtype=np.intp,
    )


def spans_decades(y: Floats) -> bool:
    if y.min() <= 0 <= y.max():
        return False
    low, high = np.quantile(np.abs(y), [_SETTINGS.output_quantile, 1 - _SETTINGS.output_quantile])
    return high >= _SETTINGS.min_output_ratio * low and _is_right_skewed(np.abs(y), low, high)


def _is_right_skewed(values: Floats, low: float, high: float) -> bool:
    is_skewed = np.median(values) - low < _SETTINGS.max_median_position * (high - low)
    return bool(is_skewed and len(np.unique(values)) >= _SETTINGS.min_level_count)
