"""The bounds beyond which a fitted polynomial continues linearly, and the error of that extrapolation."""

from dataclasses import dataclass, replace
from typing import Annotated, Protocol, Self

import numpy as np

from .._utils.arrays import Floats
from .._utils.schema import Stored, stored_as
from ..data.training_data import TrainingData
from ..data.weighted_rows import compute_output_moments, compute_row_scales
from ..distributions.joint import Inputs, InputsLike
from .basis import Basis
from .families import Continuation, PolynomialFamily


@dataclass(frozen=True)
class _ContinuationSettings:
    """The tuning constants of the continuation. Distances are relative to the range of a feature's rows.

    Attributes
    ----------
    max_relative_error : float
        A polynomial ends where its estimated error exceeds this many standard deviations of the output.
    min_distance, max_distance, distance_count : float, float, int
        The geometric grid of candidate bounds. A polynomial that is accurate on all of it has no bound.
    max_isolated_count, max_isolated_fraction : int, float
        The limits on the rows at each end of a feature that may count as isolated.
    min_gap : float
        The distance from the other rows at which a row is isolated.
    max_support_distance : float
        A bound includes the end of a specified distribution's support, unless that is farther than this.
    max_row_count, grid_size : int
        The number of rows that represent a long column, and of the values that represent a stored range.
    """

    max_relative_error: float = 0.5
    min_distance: float = 0.003
    max_distance: float = 1000.0
    distance_count: int = 80
    max_isolated_count: int = 3
    max_isolated_fraction: float = 0.025
    min_gap: float = 0.15
    max_support_distance: float = 0.25
    max_row_count: int = 2000
    grid_size: int = 200


_SETTINGS = _ContinuationSettings()
_DISTANCES = np.append(
    0, np.geomspace(_SETTINGS.min_distance, _SETTINGS.max_distance, _SETTINGS.distance_count)
)


@stored_as("FitRange")
@dataclass(frozen=True)
class FitRange:
    """The range of a fit's rows, its relative mean squared error, and the output's standard deviation."""

    low: Annotated[Floats, Stored("low", axes="d")]
    high: Annotated[Floats, Stored("high", axes="d")]
    relative_error: Annotated[float, Stored("relative_error")]
    output_std: Annotated[float, Stored("output_std")]

    @classmethod
    def from_data(cls, data: TrainingData, relative_error: float) -> FitRange:
        """Return the range of `data`, for a `relative_error` over the weighted variance of its output."""
        relative_error = max(relative_error, 1e-32) if relative_error < 1 else 1.0
        output_std = compute_output_moments(data)[1] or 1.0
        return cls(data.X.min(axis=0), data.X.max(axis=0), float(relative_error), float(output_std))


class Polynomial(Protocol):
    """A linear combination of the products of a basis. `fit_range` is set only if it is not continued."""

    @property
    def basis(self) -> Basis: ...

    @property
    def fit_range(self) -> FitRange | None: ...

    def predict_mean(self, X: Floats) -> Floats: ...

    def compute_degree_variances(self) -> list[Floats]:
        """Return, for each feature and each degree up to its highest, the sum of squared coefficients."""

    def __replace__(self, *, basis: Basis, fit_range: FitRange | None) -> Self: ...


def continue_polynomial[P: Polynomial](
    polynomial: P, data: TrainingData, relative_error: float, inputs: InputsLike | None
) -> P:
    """Return `polynomial`, continued linearly where the rows of `data` no longer determine it.

    `relative_error` is its held-out mean squared error over the weighted variance of the output.
    """
    low, high = _compute_supported_range(data, inputs)
    fit_range = replace(FitRange.from_data(data, relative_error), low=low, high=high)
    # The extreme rows constrain the polynomial most, so a subsample must keep them.
    rows = np.concatenate(
        [
            np.arange(0, len(data), 1 + len(data) // _SETTINGS.max_row_count),
            data.X.argmin(axis=0),
            data.X.argmax(axis=0),
        ]
    )
    rows = np.unique(rows)
    return _add_continuations(polynomial, data.X[rows], compute_row_scales(data)[rows], fit_range)


def estimate_extrapolation_error(polynomial: Polynomial, X: Floats) -> Floats:
    """Return the likely error of `polynomial` at `X` that held-out rows cannot show, in the output's units.

    It is zero within the range of the rows, apart from isolated extreme rows. Beyond its bounds, a continued
    polynomial may differ from the function as a line does from a parabola. A plain polynomial adds its
    distance from the continued one.
    """
    errors = np.zeros(len(X))
    if (fit_range := polynomial.fit_range) is None:
        for column, family in zip(X.T, polynomial.basis.families, strict=True):
            if continuation := family.continuation:
                excess = np.abs(column - column.clip(continuation.low, continuation.high))
                errors += continuation.curvature * excess * np.abs(column - family.center)
    elif (is_outside := (X.clip(fit_range.low, fit_range.high) != X).any(axis=1)).any():
        grid, outside = np.linspace(fit_range.low, fit_range.high, _SETTINGS.grid_size), X[is_outside]
        continued = _add_continuations(polynomial, grid, np.ones(len(grid)), fit_range)
        differences = np.abs(polynomial.predict_mean(outside) - continued.predict_mean(outside))
        errors[is_outside] = differences + estimate_extrapolation_error(continued, outside)
    return errors


def _compute_supported_range(data: TrainingData, inputs: InputsLike | None) -> Floats:
    """Return the innermost lower and upper bound of each feature, with shape (2, d)."""
    sorted_X = np.sort(data.X, axis=0)
    tail_size = min(int(_SETTINGS.max_isolated_fraction * len(data)), _SETTINGS.max_isolated_count)
    # An isolated extreme row does not constrain the polynomial in the gap that separates it from the others.
    ends = []
    for tail in sorted_X[tail_size::-1], sorted_X[-tail_size - 1 :]:
        is_gap = np.abs(np.diff(tail, axis=0)) > _SETTINGS.min_gap * data.feature_ranges
        ends.append(tail[np.logical_and.accumulate(~is_gap).sum(axis=0), np.arange(tail.shape[1])])
    row_bounds = sorted_X[[0, -1]]
    bounds = np.where(ends[0] < ends[1], ends, row_bounds)
    if inputs is None:
        return bounds
    marginals = Inputs.from_argument(inputs).matched(data.encoder).marginals
    supports = np.array([marginal.support for marginal in marginals]).T
    is_near = np.abs(supports - row_bounds) <= _SETTINGS.max_support_distance * data.feature_ranges
    return np.where(is_near, supports, bounds)


def _add_continuations[P: Polynomial](polynomial: P, X: Floats, row_scales: Floats, fit_range: FitRange) -> P:
    families, weights = list(polynomial.basis.families), row_scales**2 / (row_scales @ row_scales)
    for j, variances in enumerate(polynomial.compute_degree_variances()):
        if variances[2:].any():  # a line is its own continuation
            family = families[j].truncate_degree(len(variances) - 1)
            row_range = fit_range.low[j], fit_range.high[j]
            continuation = _fit_continuation(family, variances, X[:, j], weights, row_range, fit_range)
            families[j] = replace(family, continuation=continuation)
    return polynomial.__replace__(basis=Basis(families), fit_range=None)


def _fit_continuation(
    family: PolynomialFamily,
    variances: Floats,
    column: Floats,
    weights: Floats,
    row_range: tuple[float, float],
    fit_range: FitRange,
) -> Continuation | None:
    """Return the continuation of `family`, whose squared coefficients sum to `variances` for each degree."""
    (low, high), mean, rmse = row_range, float(weights @ column), np.sqrt(fit_range.relative_error)
    if not low < mean < high:  # the isolated rows, or one heavy row, dominate the mean
        mean = (low + high) / 2
    candidates = np.array([low - (high - low) * _DISTANCES, high + (high - low) * _DISTANCES])
    table = Basis([family]).evaluate_polynomials(
        np.concatenate([[mean], candidates.ravel(), column])[:, None]
    )
    mean_values, candidate_values, row_values = np.split(table, [1, 1 + candidates.size], axis=1)

    # The error is the posterior std of a regression on this feature alone, with the fitted coefficients as
    # prior stds. All rows together count as one, because a misfit does not average out as noise does.
    prior_stds = np.append(1, np.sqrt(variances[1:]) / fit_range.output_std)[:, None]
    design = np.vstack([(row_values * prior_stds * np.sqrt(weights) / rmse).T, np.eye(len(variances))])
    with np.errstate(over="ignore", invalid="ignore"):
        whitened = np.linalg.inv(np.linalg.qr(design, mode="r")).T @ (candidate_values * prior_stds)
        errors = np.linalg.norm(whitened, axis=0).reshape(candidates.shape)
    accurate_counts = np.logical_and.accumulate(errors < _SETTINGS.max_relative_error, axis=1).sum(axis=1)
    if accurate_counts.min() == len(_DISTANCES):
        return None
    indices = np.maximum(accurate_counts - 1, 0) + np.array([0, len(_DISTANCES)])
    bounds = candidates.ravel()[indices]

    # The value at a bound is only as reliable as the fit, so a poor fit follows the trend of all rows.
    secant_slopes = (candidate_values[:, indices] - mean_values) / (bounds - mean)
    centered = column - weights @ column
    variance = weights @ centered**2
    trend_slopes = ((row_values - mean_values) @ (weights * centered) / variance)[:, None]
    slopes = trend_slopes + max(1 - rmse / _SETTINGS.max_relative_error, 0) * (secant_slopes - trend_slopes)
    curvature = min(np.sqrt(variances[2:].sum()), fit_range.output_std) / variance
    return Continuation(float(bounds[0]), float(bounds[1]), slopes[1:], float(curvature))
