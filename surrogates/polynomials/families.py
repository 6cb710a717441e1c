"""Univariate orthonormal polynomials, for a specified distribution or for a column of training data."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.special import ndtr, ndtri
lazy import chaospy

from .._utils.arrays import Floats
from .._utils.schema import Stored, check_invariant, stored_as
from ..distributions.goodness_of_fit import compute_ks_statistic, estimate_uniform_bounds
from ..distributions.marginal import Marginal
lazy from ..distributions.quantile_tables import QuantileTable


@dataclass(frozen=True)
class _DiscretizationSettings:
    """The constants that reduce a distribution or a column to a discrete measure.

    Attributes
    ----------
    max_normal_score, score_count : float, int
        The half-width and the size of the grid of normal scores for a specified distribution.
    truncation_score : float
        The half-width of a narrower grid, whose results show how much the quadrature depends on the tails.
    truncation_error_factor, recurrence_tolerance : float
        A closed-form recurrence may differ from the quadrature by this multiple of that dependence, plus this
        many standard deviations.
    max_ks_statistic : float
        The limit on the Kolmogorov-Smirnov statistic of a column that counts as normal.
    max_quantile_count : int
        The number of quantiles that represent a long column.
    uniform_weight : float
        The weight of a uniform component over the column's range. It bounds the polynomials in the gaps
        between rows, where those of the empirical distribution would diverge.
    nodes_per_degree, min_node_count : int
        The slope and the intercept of the number of quadrature nodes for the uniform component.
    """

    max_normal_score: float = 12.0
    score_count: int = 4801
    truncation_score: float = 5.5
    truncation_error_factor: float = 10.0
    recurrence_tolerance: float = 1e-7
    max_ks_statistic: float = 0.9
    max_quantile_count: int = 512
    uniform_weight: float = 0.25
    nodes_per_degree: int = 4
    min_node_count: int = 32


_SETTINGS = _DiscretizationSettings()


@stored_as("Continuation")
@dataclass(frozen=True)
class Continuation:
    """The straight lines that replace the polynomials of a family below `low` and above `high`.

    `slopes` has a row for each degree from 1 up, and a column for each bound. `curvature` is the output's
    likely quadratic coefficient in this feature, from which the error of the lines is estimated.
    """

    low: Annotated[float, Stored("low")]
    high: Annotated[float, Stored("high")]
    slopes: Annotated[Floats, Stored("slopes", axes="ks")]
    curvature: Annotated[float, Stored("curvature")]


@stored_as("Family")
@dataclass(frozen=True)
class PolynomialFamily:
    """The three-term recurrence of univariate orthonormal polynomials.

    With u = (x - center) / scale, p₀ = 1 and pₖ₊₁ = ((u - a[k]) pₖ - b[k-1] pₖ₋₁) / b[k]. `last_a` is
    a[degree], which completes the Jacobi matrix of a distribution on degree + 1 values. With a
    `continuation`, the functions are polynomials only between its bounds.
    """

    center: Annotated[float, Stored("centre")]
    scale: Annotated[float, Stored("scale")]
    a: Annotated[Floats, Stored("a", axes="k")]
    b: Annotated[Floats, Stored("b", axes="k")]
    last_a: Annotated[float, Stored("last_a")] = 0.0
    continuation: Annotated[Continuation | None, Stored("continuation")] = None

    def check_invariants(self) -> None:
        if self.continuation:
            shape, expected = self.continuation.slopes.shape, (self.degree, 2)
            check_invariant(shape == expected, f"slopes has shape {shape}, expected {expected}")

    @property
    def degree(self) -> int:
        return len(self.a)

    def truncate_degree(self, degree: int) -> PolynomialFamily:
        """Return the family without the polynomials above `degree`."""
        continuation = self.continuation and replace(
            self.continuation, slopes=self.continuation.slopes[:degree]
        )
        return PolynomialFamily(
            self.center, self.scale, self.a[:degree], self.b[:degree], continuation=continuation
        )


def create_legendre_family(low: float, high: float, degree: int) -> PolynomialFamily:
    """Return the orthonormal polynomials of the uniform distribution on [`low`, `high`]."""
    k = np.arange(1.0, degree + 1)
    return PolynomialFamily((low + high) / 2, (high - low) / 2, np.zeros(degree), k / np.sqrt(4 * k**2 - 1))


def create_hermite_family(mean: float, std: float, degree: int) -> PolynomialFamily:
    """Return the orthonormal polynomials of the normal distribution with `mean` and `std`."""
    return PolynomialFamily(mean, std, np.zeros(degree), np.sqrt(np.arange(1.0, degree + 1)))


def create_discrete_family(values: Floats, weights: Floats, degree: int) -> PolynomialFamily:
    """Return the orthonormal polynomials of `values` with `weights`, by the Lanczos algorithm.

    The family ends below `degree` if there are too few distinct values.
    """
    weights = weights / weights.sum()
    center = float(weights @ values)
    scale = float(np.sqrt(weights @ (values - center) ** 2))
    if np.ptp(values) == 0:
        return PolynomialFamily(float(values[0]), 1.0, np.zeros(0), np.zeros(0))
    u = (values - center) / scale
    vectors, a, b = np.empty((degree + 1, len(u))), np.empty(degree), np.empty(degree)
    vectors[0] = np.sqrt(weights)
    for k in range(degree):
        next_vector = u * vectors[k]
        a[k] = next_vector @ vectors[k]
        for _ in range(2):  # reorthogonalization removes the rounding error of the first pass
            next_vector -= (vectors[: k + 1] @ next_vector) @ vectors[: k + 1]
        b[k] = np.linalg.norm(next_vector)
        if not 1e-9 < b[k] < 1e30:
            return PolynomialFamily(center, scale, a[:k], b[:k], float(a[k]))
        vectors[k + 1] = next_vector / b[k]
    return PolynomialFamily(center, scale, a, b, float(u @ vectors[-1] ** 2))


def create_specified_family(marginal: Marginal, degree: int) -> PolynomialFamily:
    """Return the orthonormal polynomials of the specified distribution `marginal`."""
    if marginal.is_discrete:
        measure = marginal.discrete_measure
        return create_discrete_family(measure.values, measure.weights, degree)
    if marginal.family.lower() == "uniform":
        return create_legendre_family(*marginal.support, degree)
    if marginal.family in ("norm", "Normal", "StandardNormal"):
        mean, mean_plus_std = marginal.transform_scores(np.array([0.0, 1.0]))
        return create_hermite_family(mean, mean_plus_std - mean, degree)
    scores, values, weights = _tabulate_quantiles(marginal)
    family = create_discrete_family(values, weights, degree)
    # chaospy's quantiles end at a tail probability of 1e-10 to 1e-15, so its closed form is better at high
    # degrees. It is wrong for some parameters, however, such as beta shapes that sum to 2.
    if marginal.is_chaospy and (closed_form := _try_create_chaospy_family(marginal, degree)):
        is_central = np.abs(scores) < _SETTINGS.truncation_score
        truncated = create_discrete_family(values[is_central], weights[is_central], degree)
        if _matches_quadrature(closed_form, family, truncated):
            return closed_form
    return family


def estimate_family(column: Floats, degree: int) -> PolynomialFamily:
    """Return orthonormal polynomials for the estimated distribution of `column`.

    A classical family is preferred if its distribution fits, because it gives sparser expansions.
    """
    sorted_values = np.sort(column)
    row_count, distinct_count = len(sorted_values), 1 + int(np.count_nonzero(np.diff(sorted_values)))
    degree = min(degree, distinct_count - 1)
    if distinct_count <= 2:
        values, counts = np.unique(sorted_values, return_counts=True)
        return create_discrete_family(values, counts / row_count, degree)
    if bounds := estimate_uniform_bounds(sorted_values):
        return create_legendre_family(*bounds, degree)
    mean, std = sorted_values.mean(), sorted_values.std(ddof=1)
    if (
        compute_ks_statistic(ndtr((sorted_values - mean) / std)) < _SETTINGS.max_ks_statistic
        and sorted_values[-1] - sorted_values[0] > std * ndtri(1 - 2 / row_count) * 2
    ):
        return create_hermite_family(mean, std, degree)
    return _create_empirical_family(sorted_values, degree)


def create_marginal_family(marginal: QuantileTable, degree: int) -> PolynomialFamily:
    """Return the polynomials that are orthonormal under `marginal`."""
    if isinstance(marginal.source, Marginal):
        return create_specified_family(marginal.source, degree)
    return create_discrete_family(*marginal.source, degree)


def create_quadrature_rule(marginal: QuantileTable) -> tuple[Floats, Floats]:
    """Return nodes and weights that sum to 1, for the expectation of any continuous function."""
    source = marginal.source
    values, weights = _tabulate_quantiles(source)[1:] if isinstance(source, Marginal) else source
    return values, weights / weights.sum()


def _tabulate_quantiles(marginal: Marginal) -> tuple[Floats, Floats, Floats]:
    # The trapezoid rule in normal scores converges quickly and covers the far tails.
    grid = np.linspace(-_SETTINGS.max_normal_score, _SETTINGS.max_normal_score, _SETTINGS.score_count)
    return marginal.tabulate_quantiles(grid)


def _try_create_chaospy_family(marginal: Marginal, degree: int) -> PolynomialFamily | None:
    """Return the family from chaospy's closed-form recurrence, or None if `marginal` has none."""
    try:
        with np.errstate(all="ignore"):
            alpha, beta = marginal.distribution.ttr(np.arange(degree + 1))
    except chaospy.UnsupportedFeature:
        return None
    if degree == 0 or not (np.isfinite(alpha[:-1]) & np.isfinite(beta[1:]) & (beta[1:] > 0)).all():
        return None
    scale = float(np.sqrt(beta[1]))
    a, b = (alpha[:-1] - alpha[0]) / scale, np.sqrt(beta[1:]) / scale
    return PolynomialFamily(float(alpha[0]), scale, a, b)


def _matches_quadrature(
    closed_form: PolynomialFamily, quadrature: PolynomialFamily, truncated: PolynomialFamily
) -> bool:
    """Return whether `closed_form` equals `quadrature`, up to the first coefficient that the tails decide.

    `truncated` is the result of the same quadrature without the far tails.
    """
    degree = min(quadrature.degree, truncated.degree)
    actual, expected, perturbed = (
        np.column_stack([family.center + family.scale * family.a, family.scale * family.b])[:degree].ravel()
        for family in (closed_form, quadrature, truncated)
    )
    tolerance = _SETTINGS.recurrence_tolerance * quadrature.scale
    truncation_errors = _SETTINGS.truncation_error_factor * np.abs(expected - perturbed)
    is_resolved = np.logical_and.accumulate(truncation_errors < quadrature.scale)
    return bool((np.abs(actual - expected) <= tolerance + truncation_errors)[is_resolved].all())


def _create_empirical_family(sorted_values: Floats, degree: int) -> PolynomialFamily:
    """Return the family of a mixture of the empirical and the uniform distribution of `sorted_values`."""
    row_count, low, high = len(sorted_values), sorted_values[0], sorted_values[-1]
    quantile_count = min(row_count, _SETTINGS.max_quantile_count)
    quantiles = sorted_values[np.linspace(0, row_count - 1, quantile_count).round().astype(int)]
    node_count = _SETTINGS.nodes_per_degree * degree + _SETTINGS.min_node_count
    angles = np.pi * (np.arange(node_count) + 0.5) / node_count
    chebyshev_nodes = low + (high - low) * (1 + np.cos(angles)) / 2
    weights = np.concatenate(
        [
            np.full(quantile_count, (1 - _SETTINGS.uniform_weight) / quantile_count),
            _SETTINGS.uniform_weight * np.sin(angles) / np.sin(angles).sum(),
        ]
    )
    return create_discrete_family(np.concatenate([quantiles, chebyshev_nodes]), weights, degree)
