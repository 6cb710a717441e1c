"""The feasible set of new runs: bounds, discrete values and linear constraints on the user's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils.arrays import Bools, Floats
from ..analysis.sampling import sample_unit_cube
from .polytope import RANK_TOLERANCE, Polytope

_MUTATION_PROBABILITY = 0.15  # with which a step resamples the value of a discrete column


@dataclass(frozen=True)
class SearchSpace:
    """A feasible set whose points are rows of codes.

    Attributes
    ----------
    lower_bounds, upper_bounds : ndarray of shape (d,)
        The bounds of each column.
    discrete_values : dict
        The sorted allowed values of each discrete column, by column index.
    has_user_limits : ndarray of bool, of shape (d,)
        Whether the user set the column's limits, as opposed to the input distribution or the training rows.
    constraint_matrix : ndarray of shape (m, d)
        The weights of the linear constraints.
    constraint_lower_bounds, constraint_upper_bounds : ndarray of shape (m,)
        The bounds of the weighted sums.
    start_points : ndarray of shape (k, d) or None
        Points that probably satisfy the constraints, from which a sample of a thin feasible set starts.
    """

    lower_bounds: Floats
    upper_bounds: Floats
    discrete_values: dict[int, Floats]
    has_user_limits: Bools
    constraint_matrix: Floats
    constraint_lower_bounds: Floats
    constraint_upper_bounds: Floats
    start_points: Floats | None = None

    @cached_property
    def widths(self) -> Floats:
        """The range of each column, or 1 for a fixed column."""
        return np.where(self.upper_bounds > self.lower_bounds, self.upper_bounds - self.lower_bounds, 1)

    def is_feasible(self, points: Floats, user_limits_only: bool = False, tolerance: float = 1e-12) -> Bools:
        """Return whether each of `points` is feasible, up to `tolerance` times the `widths`.

        With `user_limits_only`, the limits that come from the distribution or the training rows are ignored.
        """
        tolerances = tolerance * self.widths + 1e-14 * np.abs(points)
        is_within = (points >= self.lower_bounds - tolerances) & (points <= self.upper_bounds + tolerances)
        for index, values in self.discrete_values.items():
            column = points[:, index]
            is_within[:, index] = np.abs(column - _round_to_values(column, values)) <= tolerances[:, index]
        if user_limits_only:
            is_within = is_within[:, self.has_user_limits]
        sums, sum_tolerances = (
            points @ self.constraint_matrix.T,
            tolerances @ np.abs(self.constraint_matrix.T),
        )
        is_above_lower = sums >= self.constraint_lower_bounds - sum_tolerances
        is_below_upper = sums <= self.constraint_upper_bounds + sum_tolerances
        return np.all(np.hstack([is_within, is_above_lower, is_below_upper]), axis=1)

    def sample_points(self, point_count: int, rng: np.random.Generator) -> Floats:
        """Return up to about `point_count` space-filling feasible points."""
        unit_points = sample_unit_cube(point_count, len(self.lower_bounds), rng)
        start_points = unit_points[:0]
        if self.start_points is not None:
            start_points = self._scale_to_unit_cube(self.repair_points(self.start_points.copy()))
        points = self._scale_from_unit_cube(self._polytope.sample_points(unit_points, start_points, rng))
        for index, values in self.discrete_values.items():
            if not self.constraint_matrix[:, index].any():
                points[:, index] = rng.choice(values, len(points))
        return self.repair_points(points)

    def move_points(self, points: Floats, steps: Floats, rng: np.random.Generator) -> Floats:
        """Return `points` after `steps` and random discrete mutations, without any that become infeasible."""
        unit_points = self._polytope.move_points(self._scale_to_unit_cube(points), steps / self.widths)
        points = self._scale_from_unit_cube(unit_points)
        for index, values in self.discrete_values.items():
            is_mutated = rng.random(len(points)) < _MUTATION_PROBABILITY
            points[is_mutated, index] = rng.choice(values, is_mutated.sum())
        return self.repair_points(points)

    def repair_points(self, points: Floats) -> Floats:
        """Repair `points` in place, and return those that are then feasible.

        Discrete columns are rounded to their allowed values, and continuous columns restore the equalities.
        """
        for index, values in self.discrete_values.items():
            points[:, index] = _round_to_values(points[:, index], values)
        is_equality = self.constraint_lower_bounds == self.constraint_upper_bounds
        is_free = self.upper_bounds > self.lower_bounds
        is_free[list(self.discrete_values)] = False
        if is_equality.any():
            matrix = self.constraint_matrix[is_equality]
            residuals = self.constraint_lower_bounds[is_equality] - points @ matrix.T
            points += (
                residuals
                @ np.linalg.pinv(matrix * self.widths * is_free, rtol=RANK_TOLERANCE).T
                * self.widths
                * is_free
            )
        return points[self.is_feasible(points)].clip(self.lower_bounds, self.upper_bounds)

    def _scale_to_unit_cube(self, points: Floats) -> Floats:
        return (points - self.lower_bounds) / self.widths

    def _scale_from_unit_cube(self, unit_points: Floats) -> Floats:
        return self.lower_bounds + unit_points * (self.upper_bounds - self.lower_bounds)

    @cached_property
    def _polytope(self) -> Polytope:
        """The constraints in the unit cube, with an equality for each fixed column that they involve."""
        matrix, offsets = self.constraint_matrix * self.widths, self.constraint_matrix @ self.lower_bounds
        norms = np.linalg.norm(matrix, axis=1)
        is_fixed = (self.lower_bounds == self.upper_bounds) & self.constraint_matrix.any(axis=0)
        fixed_rows = np.eye(len(self.lower_bounds))[is_fixed]
        return Polytope(
            np.vstack([matrix / norms[:, None], fixed_rows]),
            np.concatenate([(self.constraint_lower_bounds - offsets) / norms, np.zeros(len(fixed_rows))]),
            np.concatenate([(self.constraint_upper_bounds - offsets) / norms, np.zeros(len(fixed_rows))]),
        )


def _round_to_values(column: Floats, sorted_values: Floats) -> Floats:
    """Return the nearest of `sorted_values` to each entry of `column`."""
    return sorted_values[np.searchsorted((sorted_values[1:] + sorted_values[:-1]) / 2, column)]
