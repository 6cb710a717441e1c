"""Prediction intervals, whose width and asymmetry are learned from the out-of-fold errors.

docs/intervals.md gives the formulas.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from .._utils.arrays import Floats
from .calibration import Calibration
from .error_model import ErrorModel
from .predictors import ExtrapolatingPredictor
from .scale_function import ScaleFunction, ScaleRegression


@dataclass(frozen=True)
class _IntervalSettings:
    """The tuning constants of the shape of the intervals.

    Attributes
    ----------
    max_row_count : int
        The out-of-fold errors from which the shape is learned.
    pole_margin : float
        The distance of a pole below the outputs and the predictions, as a fraction of the output's range.
    min_log_likelihood_gain : float
        The evidence that asymmetric intervals require.
    min_expected_crossing_count : float
        Zero bounds an output that never crosses it, if symmetric errors would have crossed it this often.
    floor_fraction : float
        The lower bounds then stay above this fraction of the smallest output.
    """

    max_row_count: int = 5000
    pole_margin: float = 0.05
    min_log_likelihood_gain: float = 2.0
    min_expected_crossing_count: float = 3.0
    floor_fraction: float = 0.1


_SETTINGS = _IntervalSettings()


@dataclass(frozen=True)
class IntervalModel:
    """The calibrated intervals of one output.

    Attributes
    ----------
    error_model : ErrorModel
        The predictor's own scale of its errors.
    scale_function : ScaleFunction
        The learned factor on that scale.
    pole : float or None
        The interval is symmetric in the logarithm of the distance to this value. None stands for infinity.
    output_limits : tuple of float
        The bounds of the output, if zero is one.
    calibration : Calibration
        The out-of-fold errors, with the scores of these intervals.
    """

    error_model: ErrorModel
    scale_function: ScaleFunction
    pole: float | None
    output_limits: tuple[float, float]
    calibration: Calibration

    @classmethod
    def from_calibration(cls, error_model: ErrorModel, calibration: Calibration) -> IntervalModel:
        data, kept = (
            error_model.data,
            slice(None, None, 1 + len(calibration.scores) // _SETTINGS.max_row_count),
        )
        rows, predictions = calibration.row_indices[kept], calibration.predictions[kept]
        y, scores, row_count = data.y[rows], calibration.scores[kept], len(rows)
        design_effect = len(calibration.scores) / calibration.effective_row_count
        covariates = _build_covariates(
            error_model, data.X[rows], predictions, _get_log_noise(error_model)[rows]
        )
        feature_count = data.X.shape[1]
        test_counts = np.append(
            np.ones(covariates.shape[1] - feature_count, int), [2 * feature_count] * feature_count
        )
        regression = ScaleRegression(covariates, test_counts, design_effect)

        def fit_shape(pole: float | None) -> tuple[float, float | None, ScaleFunction, Floats]:
            ratios = np.ones(row_count) if pole is None else np.maximum((predictions - pole) / (y - pole), 0)
            magnitudes = scores * (1 + ratios) / 2
            function, scales = regression.fit_magnitudes(magnitudes)
            # The likelihood of Laplace errors, with the Jacobian of the magnitude.
            log_likelihood = (
                np.sum(np.log((1 + ratios**2) / 2 / scales) - magnitudes / scales) / design_effect
            )
            penalty = _SETTINGS.min_log_likelihood_gain * (pole is not None)
            return log_likelihood - penalty, pole, function, magnitudes / scales

        is_shape_identifiable = regression.max_term_count > 0 and scores.any()
        shapes = map(fit_shape, _list_poles(data.y, predictions) if is_shape_identifiable else [None])
        _, pole, function, shape_scores = max(shapes, key=lambda shape: shape[0])
        calibration = replace(
            calibration,
            row_indices=rows,
            predictions=predictions,
            scores=shape_scores,
            effective_row_count=row_count / design_effect,
        )
        return cls(
            error_model, function, pole, _find_output_limits(data.y, y, predictions, pole), calibration
        )

    def predict_interval(self, X: Floats, level: float, imputation_std: Floats | None = None) -> Floats:
        """Return a row of (low, high) for each row of `X`. Imputed values add `imputation_std`."""
        model, data = self.error_model, self.error_model.data
        mean, scale = model.predict_mean_scale(X)
        factors = self.scale_function.compute_scales(_build_covariates(model, X, mean, np.zeros(len(X))))
        half_width = self.calibration.compute_multiplier(level) * scale * factors
        if imputation_std is not None:
            # The calibration reflects the imputation error only as far as missing values were common.
            half_width = np.maximum(half_width, ndtri((1 + level) / 2) * imputation_std)
        low, high = mean - half_width, mean + half_width
        if self.pole is not None:
            sign = np.sign(data.y[0] - self.pole)
            distances = np.maximum(sign * (mean - self.pole), 0)
            shifts = sign * half_width**2 / (np.hypot(distances, half_width) + distances + 1e-300)
            low, high = low + shifts * (distances > 0), high + shifts * (distances > 0)
        # Folds give no evidence far from the data. There, the output is assumed to change by up to one
        # standard deviation for each standard deviation of distance.
        margin = data.output_std * model.domain.compute_excess_distances(X)
        if isinstance(model.predictor, ExtrapolatingPredictor):
            margin += model.predictor.estimate_extrapolation_error(X)
        low = np.minimum(np.maximum(low - margin, self.output_limits[0]), mean)
        return np.column_stack([low, np.maximum(np.minimum(high + margin, self.output_limits[1]), mean)])


def _build_covariates(error_model: ErrorModel, X: Floats, predictions: Floats, log_noise: Floats) -> Floats:
    """Return what the error may depend on: the prediction, the stated noise, and then each feature."""
    low, high = error_model.data.output_range
    # Multiplicative noise is linear in this.
    log_predictions = np.log(predictions.clip(low, high) - low + 0.01 * (high - low) + 1e-300)
    return np.column_stack([log_predictions, log_noise, X])


def _get_log_noise(error_model: ErrorModel) -> Floats:
    """Return the log of each row's stated noise variance, relative to that of the new observation."""
    data = error_model.data
    if data.sample_weight is not None:
        return -np.log(data.sample_weight)
    if data.noise_variance is not None and data.noise_variance.any():
        return np.log(np.maximum(data.noise_variance / data.noise_variance.mean(), 1e-12))
    return np.zeros(len(data))


def _list_poles(y: Floats, predictions: Floats) -> list[float | None]:
    """Return the candidate poles: infinity, zero if the output has one sign, and one below all rows."""
    has_one_sign, margin = y.min() > 0 or y.max() < 0, _SETTINGS.pole_margin * np.ptp(y)
    poles: list[float | None] = [None, 0.0] if has_one_sign else [None]
    lowest = min(y.min(), predictions.min())
    # Zero takes precedence over a pole that the rows could not distinguish from it.
    if margin and not (y.min() > 0 and lowest < 2 * margin):
        poles.append(lowest - margin)
    return poles


def _find_output_limits(
    all_y: Floats, y: Floats, predictions: Floats, pole: float | None
) -> tuple[float, float]:
    """Return the bounds of the output. One is near zero if the errors avoid crossing zero."""
    sign = 1 if all_y.min() >= 0 else -1 if all_y.max() <= 0 else 0
    # An error that would cross zero if it were mirrored has a chance of one half to do so. An output of
    # exactly zero stopped there.
    expected_crossing_count = np.sum(sign * predictions < np.abs(y - predictions)) / 2 + np.sum(all_y == 0)
    if not sign or (expected_crossing_count < _SETTINGS.min_expected_crossing_count and pole != 0):
        return -np.inf, np.inf
    floor = _SETTINGS.floor_fraction * np.abs(all_y).min()
    return (floor, np.inf) if sign > 0 else (-np.inf, -floor)
