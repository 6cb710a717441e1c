"""A model's mean squared error on held-out rows, which needs no refit if the model is accurate."""

from dataclasses import dataclass

import numpy as np

from ..core.fitted_output import FittedOutput
from ..core.predictors import ErrorEstimatingPredictor


@dataclass(frozen=True)
class _HeldOutSettings:
    """The tuning constants of the use of a predictor's own error estimate.

    Attributes
    ----------
    max_trusted_error : float
        The largest relative mean squared error for which that estimate replaces cross-validation.
    optimism_factor : float
        Multiplies that estimate, which omits the error of selecting terms and hyperparameters.
    """

    max_trusted_error: float = 0.001
    optimism_factor: float = 10.0


_SETTINGS = _HeldOutSettings()


def estimate_relative_error_without_refit(fitted_output: FittedOutput) -> float:
    """Return the predictor's own estimate of its mean squared error over the output variance."""
    predictor, data = fitted_output.predictor, fitted_output.data
    if isinstance(predictor, ErrorEstimatingPredictor):
        return float(np.nan_to_num(predictor.estimate_relative_error(data), nan=np.inf, posinf=np.inf))
    # For a predictor without any estimate, the error scale is the output's standard deviation.
    return (fitted_output.error_model.error_scale / (data.output_std or 1)) ** 2


def estimate_held_out_error(fitted_output: FittedOutput) -> float | None:
    """Return the held-out mean squared error over the output variance, or None if no row can be held out."""
    relative_error, data = estimate_relative_error_without_refit(fitted_output), fitted_output.data
    if relative_error <= _SETTINGS.max_trusted_error:
        return _SETTINGS.optimism_factor * max(relative_error, 0)
    try:
        calibration = fitted_output.calibration
    except ValueError:  # settings that need every row cannot be refitted on folds
        return None
    row_indices = calibration.row_indices
    weights = None if data.sample_weight is None else data.sample_weight[row_indices]
    observed, mean = data.y[row_indices], np.average(data.y, weights=data.sample_weight)
    variance = np.average((observed - mean) ** 2, weights=weights) or data.output_std**2
    return float(np.average((observed - calibration.predictions) ** 2, weights=weights) / variance)
