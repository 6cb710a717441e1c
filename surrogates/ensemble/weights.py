"""Ensemble weights from the members' held-out residuals."""

import numpy as np
from scipy.optimize import nnls

from .._utils.arrays import Floats

_ERROR_EXPONENT = 6.5  # a model with 10% more error gets about half the weight
_MIN_WEIGHT = 0.05


def compute_ensemble_weights(residuals: Floats, max_error_ratio: float = np.inf) -> Floats:
    """Return the average of the stacking weights, which overfit on few rows, and inverse-error weights.

    `residuals` has one row for each model. A model whose RMSE exceeds `max_error_ratio` times the lowest gets
    weight 0.
    """
    errors = compute_rmse(residuals)
    if not errors.min():
        return np.eye(len(errors))[errors.argmin()]
    inverse_error_weights = (errors.min() / errors) ** _ERROR_EXPONENT
    # The last equation asks for weights that sum to one. It sets their scale, and not their proportions.
    system = np.vstack([residuals.T / errors / np.sqrt(residuals.shape[1]), errors.min() / errors])
    stacking_weights = nnls(system, np.eye(1, len(system), len(system) - 1)[0], maxiter=1000)[0] / errors
    weights = (
        stacking_weights / stacking_weights.sum() + inverse_error_weights / inverse_error_weights.sum()
    ) / 2
    weights[(weights < _MIN_WEIGHT) | (errors > max_error_ratio * errors.min())] = 0
    return weights / weights.sum()


def compute_rmse(residuals: Floats) -> Floats:
    return np.sqrt(np.mean(residuals**2, axis=-1))
