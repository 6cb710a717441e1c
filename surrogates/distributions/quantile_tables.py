"""The marginal distribution of one column, as a lookup table from normal scores to values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar

from .._utils.arrays import Floats
from .discretization import compute_jump_scores
from .goodness_of_fit import compute_stratum_midpoints, estimate_uniform_bounds
from .marginal import Marginal

SCORE_GRID = np.linspace(-8, 8, 4097)

_JUMP_HALF_WIDTH = 1e-12  # in normal scores, of the step between two values of a discrete distribution
_INFINITE_SCORE = 40  # the normal tail probability underflows to zero before this score


@dataclass(frozen=True)
class _UniformitySettings:
    """The tuning constants that decide whether a column is uniformly distributed.

    Attributes
    ----------
    max_level_count : int
        A column with more distinct values than this, all equally frequent, is a replicated design, and each
        value counts once. With fewer, the values are the levels of a factor.
    min_distinct_fraction : float
        The fraction of distinct values that a continuous column must exceed.
    max_moment_z_score : float
        The standard errors by which the mean and the variance may differ from a uniform distribution's.
    """

    max_level_count: int = 20
    min_distinct_fraction: float = 0.8
    max_moment_z_score: float = 3.0


_SETTINGS = _UniformitySettings()


@dataclass(frozen=True)
class QuantileTable:
    """A tabulated quantile function, which is fast even where scipy would use root finding.

    Attributes
    ----------
    scores : ndarray
        Standard normal scores, in ascending order.
    values : ndarray
        The quantile at each score.
    source : Marginal, or tuple of two ndarrays
        A continuous distribution, or the values and the weights of a discrete one.
    """

    scores: Floats
    values: Floats
    source: Marginal | tuple[Floats, Floats]

    @classmethod
    def from_marginal(cls, marginal: Marginal) -> Self:
        if marginal.is_discrete:
            return cls.from_weighted_values(
                marginal.discrete_measure.values, marginal.discrete_measure.weights
            )
        scores, values, _ = marginal.tabulate_quantiles(SCORE_GRID)
        return cls(scores, values, marginal)

    @classmethod
    def from_weighted_values(cls, values: Floats, weights: Floats) -> Self:
        jump_edges = np.add.outer(compute_jump_scores(weights), [-_JUMP_HALF_WIDTH, _JUMP_HALF_WIDTH]).ravel()
        scores = np.concatenate([[-_INFINITE_SCORE], jump_edges, [_INFINITE_SCORE]])
        return cls(scores, np.repeat(values, 2), (values, weights))

    @classmethod
    def from_column(cls, column: Floats, is_categorical: bool) -> Self:
        """Return a uniform distribution if `column` passes the tests for one, or else the empirical one."""
        sorted_values = np.sort(column[~np.isnan(column)])
        values, counts = np.unique(sorted_values, return_counts=True)
        is_replicated = len(values) > _SETTINGS.max_level_count and np.ptp(counts) == 0
        sites = values if is_replicated else sorted_values
        min_distinct_count = max(_SETTINGS.min_distinct_fraction * len(sites), 2)
        is_continuous = not is_categorical and len(values) > min_distinct_count
        if (
            is_continuous
            and (bounds := estimate_uniform_bounds(sites))
            and _has_uniform_moments(sites, *bounds)
        ):
            low, high = _estimate_latin_hypercube_bounds(sites) or bounds
            return cls.from_marginal(Marginal(stats.uniform(low, high - low)))
        return cls.from_weighted_values(values, counts.astype(float))

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.values)

    @property
    def tie_probability(self) -> float:
        """The probability that two independent draws are equal."""
        if isinstance(self.source, Marginal):
            return 0.0
        _, weights = self.source
        return float(np.sum((weights / weights.sum()) ** 2))


def _has_uniform_moments(values: Floats, low: float, high: float) -> bool:
    """Return whether `values` match U(`low`, `high`) in mean and variance, and a normal is less likely.

    An approximate fit suffices for choosing a polynomial basis, but here it would bias the analysis.
    """
    u, max_z_score = (values - low) / (high - low) - 0.5, _SETTINGS.max_moment_z_score
    has_uniform_mean = abs(u.mean()) < max_z_score * np.sqrt(1 / 12 / len(u))
    has_uniform_variance = abs(np.mean(u**2) - 1 / 12) < max_z_score * np.sqrt(1 / 180 / len(u))
    return bool(has_uniform_mean and has_uniform_variance and 2 * np.pi * np.e * u.var() > 1)


def _estimate_latin_hypercube_bounds(sorted_values: Floats) -> tuple[float, float] | None:
    """Return the bounds within which each of n equal strata holds one of `sorted_values`, or None.

    The error of this minimax line is about 1/n² of the range, against 1/n^1.5 for least squares.
    """
    row_count, minimum, span = len(sorted_values), sorted_values[0], np.ptp(sorted_values)
    u, midpoints = (sorted_values - minimum) / span, compute_stratum_midpoints(row_count)
    width = minimize_scalar(
        lambda width: np.ptp(u - width * midpoints), bounds=(1, 1 + 4 / row_count), options={"xatol": 1e-10}
    ).x
    offsets = u - width * midpoints
    if np.ptp(offsets) > width / row_count:
        return None
    low = (offsets.min() + offsets.max()) / 2
    return minimum + span * low, minimum + span * (low + width)
