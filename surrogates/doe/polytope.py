"""Sampling and moving points in the unit cube, subject to linear constraints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from .._utils.arrays import Bools, Floats

# Equalities that were estimated from data are dependent only up to this relative error.
RANK_TOLERANCE = 1e-12


@dataclass(frozen=True)
class _PolytopeSettings:
    """The tuning constants of sampling and moving within a polytope.

    Attributes
    ----------
    tolerance : float
        The violation of a constraint up to which a point is feasible.
    min_acceptance_rate : float
        Rejection sampling is used if it accepts a larger fraction of the points, and otherwise hit-and-run.
    min_step_count, steps_per_dimension : int
        Hit-and-run takes the first number of steps, plus the second for each dimension.
    min_start_count : int
        The number of distinct feasible points that replace the vertices.
    vertex_step_count : int
        The initial hit-and-run steps, whose directions are differences of vertices.
    max_active_count : int
        The most constraints onto which one step is projected.
    unconstrained_step_size : float
        The finite step size limit for a constraint that is parallel to the step.
    """

    tolerance: float = 1e-10
    min_acceptance_rate: float = 0.25
    min_step_count: int = 20
    steps_per_dimension: int = 3
    min_start_count: int = 20
    vertex_step_count: int = 10
    max_active_count: int = 6
    unconstrained_step_size: float = 1e3


_SETTINGS = _PolytopeSettings()


@dataclass(frozen=True)
class Polytope:
    """The points u of the unit cube with `lower_bounds <= matrix @ u <= upper_bounds`."""

    matrix: Floats
    lower_bounds: Floats
    upper_bounds: Floats

    def is_feasible(self, points: Floats) -> Bools:
        sums, tolerance = points @ self.matrix.T, _SETTINGS.tolerance
        return np.all(
            (sums >= self.lower_bounds - tolerance) & (sums <= self.upper_bounds + tolerance), axis=1
        )

    def sample_points(self, unit_points: Floats, start_points: Floats, rng: np.random.Generator) -> Floats:
        """Return the feasible `unit_points` or, if those are few, a hit-and-run sample.

        The chains start at the feasible `start_points` if there are enough. Otherwise they start at the
        center of the vertices, which take a linear program each and are returned too.
        """
        is_feasible = self.is_feasible(unit_points)
        if is_feasible.mean() > _SETTINGS.min_acceptance_rate:
            return unit_points[is_feasible]
        step_count = _SETTINGS.min_step_count
        if len(np.unique(start_points, axis=0)) >= _SETTINGS.min_start_count:
            anchors, points = start_points, rng.choice(start_points, len(unit_points))
        else:
            anchors, points = self._vertices, self._vertices.mean(axis=0) + np.zeros(unit_points.shape)
            step_count += _SETTINGS.steps_per_dimension * self._direction_count
        for step_index in range(step_count):
            # Differences of vertices, and later of the points, adapt to the shape of even a thin polytope.
            population = anchors if step_index < _SETTINGS.vertex_step_count else points
            i, j = rng.integers(len(population), size=(2, len(points)))
            directions = self._project_onto_equalities(population[i] - population[j])
            max_backward, max_forward = (
                self._compute_max_step_sizes(points, sign * directions).min(axis=1) for sign in (-1, 1)
            )
            points += rng.uniform(-max_backward, max_forward)[:, None] * directions
        return np.vstack([anchors, points]).clip(0, 1)

    def move_points(self, points: Floats, steps: Floats) -> Floats:
        """Return `points` after `steps`, each of which is projected onto the constraints that it reaches.

        Projecting, and not stopping, lets a search converge to the optima on faces and at vertices.
        """
        if not len(self.matrix):
            return (points + steps).clip(0, 1)
        steps = self._project_onto_equalities((points + steps).clip(0, 1) - points)
        active_normals: list[Floats] = []
        for _ in range(_SETTINGS.max_active_count):
            max_step_sizes = self._compute_max_step_sizes(points, steps)
            fractions = np.minimum(max_step_sizes.min(axis=1, keepdims=True), 1)
            points, steps = points + fractions * steps, (1 - fractions) * steps
            normals = self._project_onto_equalities(self._constraint_normals[max_step_sizes.argmin(axis=1)])
            for previous_normals in active_normals:
                normals = _orthogonalize_rows(normals, previous_normals)
            active_normals.append(normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-7))
            steps = _orthogonalize_rows(steps, active_normals[-1])
        return points.clip(0, 1)

    def _project_onto_equalities(self, steps: Floats) -> Floats:
        """Return the component of `steps` in the null space of the equality constraints."""
        return steps @ self._null_space_projector if (self.lower_bounds == self.upper_bounds).any() else steps

    def _compute_max_step_sizes(self, points: Floats, steps: Floats) -> Floats:
        """Return, for each point and each constraint, the largest feasible multiple of the point's step."""
        lower_bounds = np.concatenate([np.zeros(points.shape[1]), self.lower_bounds])
        upper_bounds = np.concatenate([np.ones(points.shape[1]), self.upper_bounds])
        sums, rates = points @ self._constraint_normals.T, steps @ self._constraint_normals.T
        slacks = np.where(rates > 0, upper_bounds, lower_bounds) - sums
        step_sizes = np.full(rates.shape, _SETTINGS.unconstrained_step_size)
        np.divide(slacks, rates, out=step_sizes, where=np.abs(rates) > 1e-14)
        return np.maximum(step_sizes, 0)

    @cached_property
    def _constraint_normals(self) -> Floats:
        """The normals of the cube's faces, followed by those of the linear constraints."""
        return np.vstack([np.eye(self.matrix.shape[1]), self.matrix])

    @cached_property
    def _null_space_projector(self) -> Floats:
        basis = null_space(self.matrix[self.lower_bounds == self.upper_bounds], RANK_TOLERANCE)
        return basis @ basis.T

    @cached_property
    def _direction_count(self) -> int:
        """The number of columns, or twice the polytope's dimension if the equalities make that fewer."""
        column_count, is_equality = self.matrix.shape[1], self.lower_bounds == self.upper_bounds
        dimension = round(np.trace(self._null_space_projector)) if is_equality.any() else column_count
        return min(column_count, 2 * dimension + 1)

    @cached_property
    def _vertices(self) -> Floats:
        """The extreme points along `_direction_count` axes, and along as many random directions."""
        dimension = self.matrix.shape[1]
        A, b = np.vstack([self.matrix, -self.matrix]), np.concatenate([self.upper_bounds, -self.lower_bounds])
        is_finite, vertices = np.isfinite(b), []
        random_directions = np.random.default_rng(0).standard_normal((self._direction_count, dimension))
        directions = np.vstack([np.eye(self._direction_count, dimension), random_directions])
        for direction in np.vstack([directions, -directions]):
            result = linprog(direction, A[is_finite], b[is_finite], bounds=(0, 1))
            if not result.success:
                raise ValueError("No point satisfies all limits. Relax bounds, constraints or like_tested.")
            vertices.append(result.x)
        return np.array(vertices)


def _orthogonalize_rows(vectors: Floats, unit_vectors: Floats) -> Floats:
    """Remove from each row of `vectors` its component along the same row of `unit_vectors`."""
    return vectors - np.sum(vectors * unit_vectors, axis=1, keepdims=True) * unit_vectors
