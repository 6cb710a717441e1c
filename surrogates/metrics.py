"""Scores of predictions. Each takes `(y, predicted)` and averages over several outputs."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics as sklearn_metrics

from ._utils.arrays import Floats

__all__ = ["all_metrics", "mae", "mape", "mbe", "mse", "r2", "rmse", "willmott"]


def mbe(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the mean bias error.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        The mean of `predicted - y`, which is positive if the model overpredicts.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.mbe([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    0.5
    """
    y, predicted = _validate_pair(y, predicted)
    return float(np.mean(predicted - y))


def mae(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the mean absolute error.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        The error, in the units of `y`.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.mae([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    1.0
    """
    return float(sklearn_metrics.mean_absolute_error(*_validate_pair(y, predicted)))


def mse(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the mean squared error.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        The error, in the units of `y` squared.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.mse([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    1.5
    """
    return float(sklearn_metrics.mean_squared_error(*_validate_pair(y, predicted)))


def rmse(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the root mean squared error.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        The error, in the units of `y`.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.rmse([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    1.225
    """
    return float(sklearn_metrics.root_mean_squared_error(*_validate_pair(y, predicted)))


def mape(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the mean absolute percentage error.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        The error in percent, or NaN if an element of `y` is zero to within rounding.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.mape([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    41.25
    """
    y, predicted = _validate_pair(y, predicted)
    scale = np.abs(y).max(axis=0)
    if (np.abs(y) <= np.finfo(float).eps * scale).any():
        return np.nan
    # scikit-learn clips small denominators to a fixed minimum, which would distort values in tiny units.
    return 100 * float(sklearn_metrics.mean_absolute_percentage_error(y / scale, predicted / scale))


def r2(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the coefficient of determination.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        R², which is 1 for exact predictions and 0 for predicting the mean.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.r2([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    0.4
    """
    return float(sklearn_metrics.r2_score(*_validate_pair(y, predicted)))


def willmott(y: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the index of agreement of Willmott.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    float
        1 - Σ(p - y)² / Σ(|p - ȳ| + |y - ȳ|)² for predictions p, which is from 0 to 1.

    Examples
    --------
    >>> import surrogates as sg
    >>> round(sg.metrics.willmott([1, 2, 4, 5], [2, 2, 3, 7]), 3)
    0.88
    """
    y, predicted = _validate_pair(y, predicted)
    mean = y.mean(axis=0)
    potential_error = np.sum((np.abs(predicted - mean) + np.abs(y - mean)) ** 2, axis=0)
    squared_error = np.sum((predicted - y) ** 2, axis=0)
    return float(np.mean(1 - squared_error / np.where(potential_error > 0, potential_error, 1)))


def all_metrics(y: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Compute every score of this module.

    Parameters
    ----------
    y, predicted : array-like of shape (n,) or (n, k)
        The observed and the predicted outputs.

    Returns
    -------
    dict of str to float
        The scores by the names of their functions.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.metrics.all_metrics([1, 2, 4, 5], [2, 2, 3, 7])["mse"]
    1.5
    """
    return {score.__name__: score(y, predicted) for score in (rmse, mae, r2, mape, mbe, mse, willmott)}


def _validate_pair(y: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    """Return both arguments as finite `(n, k)` arrays of the same shape."""
    arrays = []
    for name, values in (("y", y), ("predicted", predicted)):
        array = np.atleast_1d(np.asarray(values, dtype=float))
        if not array.size:
            raise ValueError(f"{name} is empty.")
        array = array.reshape(len(array), -1)
        if not np.isfinite(array).all():
            raise ValueError(
                f"{name} is missing or infinite in row {np.argwhere(~np.isfinite(array))[0, 0]}."
            )
        arrays.append(array)
    if arrays[0].shape != arrays[1].shape:
        raise ValueError(f"y has shape {np.shape(y)} but predicted has {np.shape(predicted)}.")
    return arrays[0], arrays[1]
