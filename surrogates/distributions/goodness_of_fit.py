"""Tests of whether the values of a column follow a classical distribution."""

import numpy as np

from .._utils.arrays import Floats

_MAX_UNIFORM_KS_STATISTIC = 1.8


def estimate_uniform_bounds(sorted_values: Floats) -> tuple[float, float] | None:
    """Return the bounds of a uniform distribution that fits `sorted_values`, or None if none fits."""
    minimum, maximum = sorted_values[0], sorted_values[-1]
    row_count, span = len(sorted_values), maximum - minimum
    midpoints = compute_stratum_midpoints(row_count) - 0.5
    center = float(sorted_values.mean())
    width = float(midpoints @ (sorted_values - center) / (midpoints @ midpoints))
    if np.abs(sorted_values - center - width * midpoints).max() < width / row_count:
        # With one value in each stratum, as in a Latin hypercube, the regression line gives accurate bounds.
        return min(center - width / 2, minimum), max(center + width / 2, maximum)
    margin = span / (row_count - 1)
    if (
        compute_ks_statistic((sorted_values - minimum + margin) / (span + 2 * margin))
        < _MAX_UNIFORM_KS_STATISTIC
    ):
        return minimum - margin, maximum + margin
    return None


def compute_ks_statistic(probabilities: Floats) -> float:
    """Return √n times the Kolmogorov-Smirnov distance of the sorted `probabilities` from uniformity."""
    row_count = len(probabilities)
    return float(np.abs(probabilities - compute_stratum_midpoints(row_count)).max() * np.sqrt(row_count))


def compute_stratum_midpoints(stratum_count: int) -> Floats:
    """Return the midpoints of `stratum_count` equal subintervals of [0, 1]."""
    return (np.arange(stratum_count) + 0.5) / stratum_count
