"""The scores of held-out predictions, with optional row weights."""

import numpy as np

from .._utils.arrays import Floats
from ..metrics import all_metrics


def compute_scores(y: Floats, predicted: Floats, weights: Floats | None) -> dict[str, float]:
    """Return the scores of `all_metrics`, in which a row of integer weight counts as that many rows."""
    if weights is None:
        return all_metrics(y, predicted)
    is_scored = weights > 0
    y, predicted = (values.reshape(len(values), -1)[is_scored] for values in (y, predicted))
    fractions, errors = weights[is_scored] / weights.sum(), predicted - y
    # A constant output must have deviations of exactly zero, which a weighted mean would round.
    mean, mse = y[0] + fractions @ (y - y[0]), fractions @ errors**2
    variance = fractions @ (y - mean) ** 2
    potential_error = fractions @ (np.abs(predicted - mean) + np.abs(y - mean)) ** 2
    scores = {
        "rmse": np.sqrt(mse),
        "mae": fractions @ np.abs(errors),
        "r2": np.where(variance > 0, 1 - mse / np.where(variance > 0, variance, 1), mse == 0),
        "mape": 100 * fractions @ np.abs(errors / np.where(y != 0, y, np.nan)),
        "mbe": fractions @ errors,
        "mse": mse,
        "willmott": 1 - mse / np.where(potential_error > 0, potential_error, 1),
    }
    return {name: float(values.mean()) for name, values in scores.items()}
