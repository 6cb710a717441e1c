"""A band around a model's prediction that is expected to contain the true function."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..._utils.arrays import Floats
from ...core.fitted_output import FittedOutput
from ..extrapolation import estimate_extrapolation_error
from ..sampling import predict_finite_mean


@dataclass(frozen=True)
class _TailSettings:
    """The tuning constants of the error in the tails of the output.

    Attributes
    ----------
    max_row_count : int
        The size of the subsample on which the model is refitted.
    holdout_fraction : float
        The fraction of those rows, with the most extreme predictions, that the refit excludes.
    max_holdout_fraction : float
        No refit is made if a small table would lose a larger fraction.
    default_error_rate : float
        The error rate without a refit.
    safety_factor : float
        Multiplies the measured error rate, because errors grow faster than linearly with the distance.
    """

    max_row_count: int = 2000
    holdout_fraction: float = 0.1
    max_holdout_fraction: float = 0.25
    default_error_rate: float = 1.0
    safety_factor: float = 3.0


_SETTINGS = _TailSettings()


@dataclass(frozen=True)
class TailErrorModel:
    """The error of predictions that are more extreme than the prediction at any training row.

    Rare failures occur there, and random folds do not measure this error. A refit without the most extreme
    rows does.

    Attributes
    ----------
    sign : int
        -1 for the lower tail, and 1 for the upper tail.
    max_signed_prediction : float
        The largest value of `sign` times the prediction at a training row.
    error_rate : float
        The error for each unit by which a prediction exceeds that value.
    refitted_output : FittedOutput or None
        The fit without the most extreme rows, if one was made.
    """

    sign: int
    max_signed_prediction: float
    error_rate: float
    refitted_output: FittedOutput | None

    @classmethod
    def from_fitted_output(cls, fitted_output: FittedOutput, sign: int) -> Self:
        data = fitted_output.data.subsample(_SETTINGS.max_row_count, 0)
        # Rows are ranked by their predictions, because the most extreme observations are partly noise.
        signed_predictions = sign * predict_finite_mean(fitted_output, data.X)
        cutoff = np.quantile(signed_predictions, 1 - _SETTINGS.holdout_fraction, method="lower")
        exceedances = signed_predictions - cutoff
        is_held_out = exceedances > 0
        if not 0 < is_held_out.mean() <= _SETTINGS.max_holdout_fraction:
            return cls(sign, signed_predictions.max(), _SETTINGS.default_error_rate, None)
        refitted_output = fitted_output.refit(data.take(np.flatnonzero(~is_held_out)))
        errors = data.y[is_held_out] - predict_finite_mean(refitted_output, data.X[is_held_out])
        error_rate = _SETTINGS.safety_factor * abs(errors.sum()) / exceedances[is_held_out].sum()
        return cls(sign, signed_predictions.max(), error_rate, refitted_output)

    def estimate_errors(self, X: Floats, mean: Floats) -> Floats:
        """Return the error of the predictions `mean` at `X`, which is zero outside this tail."""
        exceedances = np.maximum(self.sign * mean - self.max_signed_prediction, 0)
        errors, row_indices = self.error_rate * exceedances, np.flatnonzero(exceedances)
        if self.refitted_output is not None and len(row_indices):
            refitted_mean = predict_finite_mean(self.refitted_output, X[row_indices])
            errors[row_indices] = np.maximum(errors[row_indices], np.abs(refitted_mean - mean[row_indices]))
        return errors


@dataclass(frozen=True)
class ErrorBand:
    """A band calibrated on held-out rows. It includes the noise if the model has no standard deviation."""

    fitted_output: FittedOutput
    tail_models: list[TailErrorModel]

    @classmethod
    def from_fitted_output(cls, fitted_output: FittedOutput) -> Self:
        return cls(
            fitted_output, [TailErrorModel.from_fitted_output(fitted_output, sign) for sign in (-1, 1)]
        )

    def compute_multiplier(self, level: float) -> float:
        """Return the multiple of the error scale that has the coverage `level`."""
        multiplier = self.fitted_output.calibration.compute_multiplier(level)
        return max(multiplier, float(ndtri((1 + level) / 2))) if self.fitted_output.has_std else multiplier

    def predict_mean_half_width(self, X: Floats, multiplier: float) -> tuple[Floats, Floats]:
        """Return the prediction at `X`, and the half-width of the band for `multiplier`."""
        mean, scale = self.fitted_output.evaluate_in_chunks(self._predict_mean_scale, X).T
        # Both terms measure extrapolation, in the output and in the inputs, so they are not added.
        extrapolation_errors = np.maximum(
            sum(tail_model.estimate_errors(X, mean) for tail_model in self.tail_models),
            estimate_extrapolation_error(self.fitted_output, X, mean),
        )
        return mean, multiplier * scale + extrapolation_errors

    def _predict_mean_scale(self, X: Floats) -> Floats:
        if self.fitted_output.has_std:
            return np.column_stack(self.fitted_output.predict_mean_std(X, with_noise=False))
        return np.column_stack(self.fitted_output.error_model.predict_mean_scale(X))
