"""Weights of held-out residuals when the rows differ in noise variance."""

import numpy as np

from .._utils.arrays import Floats

_MIN_PRECISE_ROW_COUNT = 10
_PRECISE_ROW_FRACTION = 0.1


def compute_residual_weights(residuals: Floats, noise_variances: Floats | None) -> Floats:
    """Return factors of mean square 1, without which very noisy rows would give all models the same score.

    A row is downweighted only if its noise variance exceeds the squared error at the most precise rows. The
    variance of a squared residual grows as the square of the noise variance, so the factors are inversely
    proportional to the noise variance itself.
    """
    if noise_variances is None:
        return np.ones(len(residuals))
    rank = _get_precise_rank(len(residuals))
    precise_variance = np.partition(noise_variances, rank)[rank]
    threshold = max(precise_variance, np.mean(residuals[noise_variances <= precise_variance] ** 2), 1e-300)
    factors = threshold / np.maximum(noise_variances, threshold)
    return factors / np.sqrt(np.mean(factors**2))


def find_precise_weight(sample_weight: Floats) -> float:
    """Return the lowest weight among the most precise rows, which are enough rows to estimate an error."""
    rank = _get_precise_rank(len(sample_weight))
    return float(-np.partition(-sample_weight, rank)[rank])


def compute_weighted_mean(values: Floats, sample_weight: Floats | None) -> float:
    """Return the mean of `values`, with `sample_weight` clipped so that a few rows cannot dominate it."""
    if sample_weight is None:
        return float(np.mean(values))
    return float(np.average(values, weights=np.minimum(sample_weight, find_precise_weight(sample_weight))))


def compute_weighted_variance(values: Floats, sample_weight: Floats | None) -> float:
    """Return the variance of `values` under the weights of `compute_weighted_mean`."""
    return compute_weighted_mean((values - compute_weighted_mean(values, sample_weight)) ** 2, sample_weight)


def _get_precise_rank(row_count: int) -> int:
    precise_count = min(max(_MIN_PRECISE_ROW_COUNT, int(_PRECISE_ROW_FRACTION * row_count)), row_count // 2)
    return max(precise_count - 1, 0)
