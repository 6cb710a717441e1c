"""The error metric and the average that the benchmarks share."""

import numpy as np
from numpy.typing import ArrayLike


def compute_normalized_rmse(y_true: np.ndarray, y_predicted: np.ndarray) -> float:
    """Return the root mean squared error of `y_predicted` divided by the standard deviation of `y_true`."""
    return float(np.sqrt(np.mean((y_true - np.ravel(y_predicted)) ** 2)) / y_true.std())


def compute_geometric_mean(values: ArrayLike) -> float:
    """Return the geometric mean of the positive `values`."""
    return float(np.exp(np.mean(np.log(np.asarray(values, dtype=float)))))
