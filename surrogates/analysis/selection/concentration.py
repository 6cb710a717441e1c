"""A scan statistic for rows that concentrate in a band of the output, as they do after a search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from ..._utils.arrays import Floats


@dataclass(frozen=True)
class _ConcentrationSettings:
    """The tuning constants of the scan.

    Attributes
    ----------
    point_count : int
        The size of the smoothed sample.
    bandwidth : float
        The scale of the smoothing kernel, relative to that of each column.
    min_row_fraction : float
        The smallest fraction of the rows in a band.
    max_effective_row_count : int
        A larger table is scored as if it had this many rows. The smoothed sample only approximates an
        ordinary distribution, and more rows would make that difference significant.
    min_distinct_fraction : float
        The fraction of distinct values, between its extremes, that a continuous column must exceed.
    min_excess_ratio, min_spike_ratio : float
        The ratio of observed to expected odds that a band must exceed to count in each score.
    """

    point_count: int = 2048
    bandwidth: float = 0.8
    min_row_fraction: float = 0.1
    max_effective_row_count: int = 50
    min_distinct_fraction: float = 0.7
    min_excess_ratio: float = 2.0
    min_spike_ratio: float = 6.0


_SETTINGS = _ConcentrationSettings()


@dataclass(frozen=True)
class Concentration:
    """The largest binomial log-likelihood ratios for an excess of rows in any band of the predictions.

    Attributes
    ----------
    excess_score : float
        The ratio against the predictions at a smoothed bootstrap sample of the rows.
    spike_score : float
        The ratio for a band that is much denser than that sample and than the adjacent predictions. A
        nonlinear relation among the inputs, which the smoothing blurs, does not raise it.
    """

    excess_score: float
    spike_score: float


def measure_concentration(predict: Callable[[Floats], Floats], X: Floats) -> Concentration:
    """Compare the predictions at the distinct rows `X` with those at a smoothed bootstrap sample of them.

    Smoothing barely changes the output distribution of a random sample, but it disperses rows that were
    placed at an optimum or on a level set.
    """
    rng, row_count = np.random.default_rng(0), len(X)
    outputs = np.sort(predict(X))
    starts, ends = np.triu_indices(row_count, max(int(_SETTINGS.min_row_fraction * row_count), 3))
    fractions = (ends - starts + 1) / row_count
    # A band that ends at two rows is narrower than the range from which they were drawn.
    padding = (outputs[ends] - outputs[starts]) / (ends - starts) + 1e-9 * np.abs(outputs).max()

    def compute_probabilities(sample: Floats) -> Floats:
        sample = np.sort(sample)
        counts = np.searchsorted(sample, outputs[ends] + padding, "right")
        return (counts - np.searchsorted(sample, outputs[starts] - padding) + 1) / (len(sample) + 2)

    def compute_score(probabilities: Floats, min_odds_ratio: float) -> float:
        is_excess = fractions * (1 - probabilities) > min_odds_ratio * probabilities * (1 - fractions)
        divergences = rel_entr(fractions, probabilities) + rel_entr(1 - fractions, 1 - probabilities)
        max_divergence = divergences.max(initial=0, where=is_excess)
        return float(min(row_count, _SETTINGS.max_effective_row_count) * max_divergence)

    probabilities = compute_probabilities(predict(_sample_smoothed_rows(X, rng)))
    adjacent_probabilities = compute_probabilities(_sample_smoothed_rows(outputs[:, None], rng)[:, 0])
    return Concentration(
        compute_score(probabilities, _SETTINGS.min_excess_ratio),
        compute_score(np.maximum(probabilities, adjacent_probabilities), _SETTINGS.min_spike_ratio),
    )


def compute_distinct_fraction(column: Floats) -> float:
    """Return the fraction of distinct values between the extremes, or 0 if there are only a few levels."""
    interior = column[(column > column.min()) & (column < column.max())]
    distinct_count = len(np.unique(interior))
    return distinct_count / len(interior) if distinct_count > 4 else 0.0


def _sample_smoothed_rows(X: Floats, rng: np.random.Generator) -> Floats:
    """Return copies of the rows with correlated noise on the continuous columns, reflected at their range."""
    repeat_count = -(-_SETTINGS.point_count // len(X))
    points = np.tile(X, (repeat_count, 1))
    is_continuous = np.array([compute_distinct_fraction(column) for column in X.T]) > (
        _SETTINGS.min_distinct_fraction
    )
    if not is_continuous.any():
        return points
    values = X[:, is_continuous]
    is_logarithmic = np.array([_is_lognormal_more_likely(column) for column in values.T])
    values[:, is_logarithmic] = np.log(values[:, is_logarithmic])
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    unit_values = (values - low) / span
    # The mean absolute deviation is less sensitive to heavy tails than the standard deviation.
    scales = np.sqrt(np.pi / 2) * np.abs(unit_values - np.median(unit_values, axis=0)).mean(axis=0)
    correlation = np.atleast_2d(np.corrcoef(unit_values.T))
    noise = rng.multivariate_normal(np.zeros(len(low)), correlation, len(points), method="eigh")
    unit_values = np.tile(unit_values, (repeat_count, 1)) + _SETTINGS.bandwidth * scales * noise
    values = low + span * np.abs((unit_values + 1) % 2 - 1)
    values[:, is_logarithmic] = np.exp(values[:, is_logarithmic])
    # An exact zero, such as an absent ingredient, is a point mass of many ordinary distributions.
    points[:, is_continuous] = np.where(points[:, is_continuous] == 0, 0, values)
    return points


def _is_lognormal_more_likely(column: Floats) -> bool:
    """Return whether a lognormal distribution fits `column` better than a normal distribution does."""
    if column.min() <= 0:
        return False
    logarithms = np.log(column)
    return bool(logarithms.std() * np.exp(logarithms.mean()) < column.std())
