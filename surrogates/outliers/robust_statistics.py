"""Measures of scale that a few extreme values do not change."""

import numpy as np

from .._utils.arrays import Floats


def estimate_robust_std(values: Floats) -> float:
    """Return the median absolute deviation, scaled to the standard deviation of a normal distribution."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def estimate_output_spread(y: Floats) -> float:
    """Return half the range of the central 68% of `y`, which is the standard deviation of a normal sample."""
    return float(np.ptp(np.quantile(y, [0.16, 0.84]))) / 2
