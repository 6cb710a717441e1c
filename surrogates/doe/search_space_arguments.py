"""Parsing of `bounds` and `constraints`, with defaults from the input distribution or the training rows."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_bounds, is_number
from ..data.codes import get_observed_codes
from ..data.encoding import FeatureEncoder
from ..data.parsing import encode_labels, parse_labels
from ..data.training_data import TrainingData
from ..distributions.joint import Inputs
from ..distributions.marginal import Marginal
from .search_space import SearchSpace

# `(low, high)`, a set or range of allowed values, a collection of categories, or one fixed value.
type ColumnLimits = float | str | Collection[float] | Collection[str]
type BoundsLike = Mapping[str, ColumnLimits] | Mapping[int, ColumnLimits] | Sequence[ColumnLimits] | Floats
type ConstraintLike = (
    tuple[Mapping[str, float] | Mapping[int, float], float | None, float | None] | LinearConstraint
)
type _DefaultLimits = tuple[Floats, Floats, dict[int, Floats]]  # lower bounds, upper bounds, discrete values


@dataclass(frozen=True)
class _LimitSettings:
    """The tuning constants of a column's limits.

    Attributes
    ----------
    max_value_count : int
        The most allowed values of a discrete column.
    max_grid_count : int
        A specified discrete distribution with more values is searched on this many evenly spaced ones, which
        is finer than the last step of the search, and on the nodes of its quadrature rule.
    tail_score : float
        The normal score of the quantiles at which an unbounded distribution is truncated.
    max_support_margin : float
        An end of the support replaces such a quantile if it is within this fraction of their range.
    min_rows_per_value : int
        The training rows for each distinct value from which a column of integers is discrete.
    """

    max_value_count: int = 10_000
    max_grid_count: int = 2**17
    tail_score: float = 3.0
    max_support_margin: float = 0.25
    min_rows_per_value: int = 2


_SETTINGS = _LimitSettings()


def parse_search_space(
    data: TrainingData,
    inputs: Inputs | None,
    bounds: BoundsLike | None,
    constraints: ConstraintLike | Sequence[ConstraintLike] | None,
) -> SearchSpace:
    """Return the search space. Each column's limits come from `bounds`, or else `inputs`, or else `data`."""
    encoder = data.encoder
    matrix, constraint_lower_bounds, constraint_upper_bounds = _parse_constraints(constraints, encoder)
    lower_bounds, upper_bounds, discrete_values = (
        _infer_limits_from_data(data, matrix) if inputs is None else _infer_limits_from_inputs(inputs)
    )
    has_user_limits = np.zeros(len(lower_bounds), dtype=bool)
    for index, limits in _index_bounds_by_column(bounds, encoder).items():
        has_user_limits[index] = True
        name, categories = encoder.column_names[index], encoder.categories[index]
        if categories or isinstance(limits, Set | range) or is_number(limits):
            discrete_values[index] = _parse_discrete_values(limits, name, categories)
            lower_bounds[index], upper_bounds[index] = discrete_values[index][[0, -1]]
        else:
            interval = check_bounds(limits, name, " To allow only some values, pass a set.")
            lower_bounds[index], upper_bounds[index] = interval
            is_binary = interval == (0, 1) and np.array_equal(discrete_values.get(index, []), interval)
            if not is_binary:
                discrete_values.pop(index, None)
    return SearchSpace(
        lower_bounds,
        upper_bounds,
        discrete_values,
        has_user_limits,
        matrix,
        constraint_lower_bounds,
        constraint_upper_bounds,
    )


def _infer_limits_from_inputs(inputs: Inputs) -> _DefaultLimits:
    """Return the support of each marginal of `inputs`, with unbounded tails truncated."""
    intervals, discrete_values = [], {}
    for index, marginal in enumerate(inputs.marginals):
        support = np.array(marginal.support)
        quantiles = marginal.transform_scores(np.array([-_SETTINGS.tail_score, _SETTINGS.tail_score]))
        # chaospy reports an extreme quantile as the support of an unbounded tail, so only a near end counts.
        is_bounded = np.abs(support - quantiles) <= _SETTINGS.max_support_margin * np.ptp(quantiles)
        low, high = np.where(is_bounded, support, quantiles)
        if marginal.is_discrete:
            discrete_values[index] = _list_discrete_values(marginal, low, high)
            low, high = discrete_values[index][[0, -1]]
        intervals.append((low, high))
    lower_bounds, upper_bounds = np.array(intervals).T
    return lower_bounds, upper_bounds, discrete_values


def _list_discrete_values(marginal: Marginal, low: float, high: float) -> Floats:
    """Return the values of the discrete `marginal` from `low` to `high`, or a fine grid of them."""
    values, _, is_complete = marginal.discrete_measure
    # The limits may differ from a value by the rounding error of a fractional shift.
    tolerance = 4 * np.spacing(max(abs(low), abs(high)))
    values = values[(values >= low - tolerance) & (values <= high + tolerance)]
    if is_complete:
        return values
    offsets = np.append(values - values[0], np.linspace(0, np.ptp(values), _SETTINGS.max_grid_count))
    return values[0] + np.unique(np.rint(offsets))


def _infer_limits_from_data(data: TrainingData, constraint_matrix: Floats) -> _DefaultLimits:
    """Return the range of each column of `data`.

    Categorical columns are discrete. So are binary and count columns, unless `data` is a full factorial
    design, whose integer levels may belong to continuous inputs.
    """
    codes = get_observed_codes(data)
    lower_bounds, upper_bounds = np.nanmin(codes, axis=0), np.nanmax(codes, axis=0)
    values_by_column = [np.unique(column[~np.isnan(column)]) for column in codes.T]
    combination_count = np.prod([float(len(values)) for values in values_by_column])
    is_full_factorial = combination_count == len(np.unique(codes, axis=0))
    discrete_values = {}
    for index, (categories, values) in enumerate(zip(data.encoder.categories, values_by_column, strict=True)):
        has_repeats = _SETTINGS.min_rows_per_value * len(values) <= len(codes)
        is_integer = not is_full_factorial and has_repeats and not (values % 1).any()
        span, is_constrained = np.ptp(values), constraint_matrix[:, index].any()
        is_enumerable = span < _SETTINGS.max_value_count and (span == 1 or not is_constrained)
        if categories or (is_integer and is_enumerable):
            discrete_values[index] = np.arange(lower_bounds[index], upper_bounds[index] + 1)
    return lower_bounds, upper_bounds, discrete_values


def _index_bounds_by_column(bounds: BoundsLike | None, encoder: FeatureEncoder) -> Mapping[int, object]:
    if bounds is None:
        return {}
    if isinstance(bounds, Mapping):
        return {encoder.get_column_index(column): limits for column, limits in bounds.items()}
    if not isinstance(bounds, Collection) or len(bounds) != len(encoder.column_names):
        raise ValueError(
            f"bounds must be a dict by column, or hold one (low, high) for each of {encoder.column_names}."
        )
    return dict(enumerate(bounds))


def _parse_discrete_values(limits: object, name: str, categories: list[str] | None) -> Floats:
    """Return the sorted codes that `limits` allows for the column `name`."""
    values = limits if isinstance(limits, Collection) and not isinstance(limits, str) else [limits]
    if not 0 < len(values) <= _SETTINGS.max_value_count:
        raise ValueError(
            f"bounds must allow from 1 to {_SETTINGS.max_value_count:,} values of {name!r}, not "
            f"{len(values):,}."
        )
    if categories is None:
        if not all(map(is_number, values)):
            raise ValueError(f"The values of {name!r} in bounds must be finite numbers, not {limits!r}.")
        return np.unique(np.array(list(values), dtype=float))
    codes = encode_labels(parse_labels(list(values)), categories)
    if (codes < 0).any():
        raise ValueError(f"bounds allows {limits!r} for {name!r}, but its categories are {categories}.")
    return np.unique(codes).astype(float)


def _parse_constraints(constraints: Any, encoder: FeatureEncoder) -> tuple[Floats, Floats, Floats]:
    """Return the matrix, the lower bounds and the upper bounds of one or several `constraints`."""
    is_single_tuple = isinstance(constraints, tuple) and constraints and isinstance(constraints[0], Mapping)
    if constraints is None:
        constraints = []
    elif is_single_tuple or not isinstance(constraints, list | tuple):
        constraints = [constraints]
    parsed = [_parse_constraint(constraint, encoder) for constraint in constraints]
    matrix = np.vstack([np.empty((0, len(encoder.column_names))), *(constraint.A for constraint in parsed)])
    lower_bounds = np.concatenate([[], *(constraint.lb for constraint in parsed)])
    upper_bounds = np.concatenate([[], *(constraint.ub for constraint in parsed)])
    if not (np.isfinite(matrix).all() and matrix.any(axis=1).all() and (lower_bounds <= upper_bounds).all()):
        raise ValueError("Each constraint needs finite weights that are not all zero, and low <= high.")
    for name, categories, weights in zip(encoder.column_names, encoder.categories, matrix.T, strict=True):
        if categories and weights.any():
            raise ValueError(f"Column {name!r} is categorical, so it cannot be in a constraint. Use bounds.")
    return matrix, lower_bounds, upper_bounds


def _parse_constraint(constraint: Any, encoder: FeatureEncoder) -> LinearConstraint:
    match constraint:
        case LinearConstraint() if constraint.A.shape[1] == len(encoder.column_names):
            return constraint
        case (Mapping() as weights, Real() | None as low, Real() | None as high) if all(
            map(is_number, weights.values())
        ):
            row = np.zeros(len(encoder.column_names))
            row[[encoder.get_column_index(column) for column in weights]] = list(weights.values())
            return LinearConstraint(row, -np.inf if low is None else low, np.inf if high is None else high)
    raise ValueError(
        "A constraint is ({column: weight, ...}, low, high), with None for an unbounded side, or a "
        f"scipy.optimize.LinearConstraint with one weight for each of {encoder.column_names}; not "
        f"{constraint!r}."
    )
