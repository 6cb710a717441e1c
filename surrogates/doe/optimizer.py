"""Greedy batch maximization of an acquisition function, over a search space or a finite set of candidates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Bools, Floats
from .._utils.parallel import show_progress
from .acquisition import AcquisitionFunction
from .search_coordinates import SearchCoordinates
from .search_space import SearchSpace

type FeasibilityTest = Callable[[Floats], Bools]  # takes rows of codes


@dataclass(frozen=True)
class _SearchSettings:
    """The tuning constants of the search: a global pool, then evolutionary steps from its best points.

    A step length is relative to the difference between two random points of the pool.

    Attributes
    ----------
    min_pool_size, pool_size_per_point : int
        The space-filling points of the pool: the fewest, and the fewest for each point of the batch.
    seed_row_count : int
        The training rows that join the pool, each with one perturbed copy.
    seed_step_exponents : tuple of float
        The range of the decimal logarithm of those perturbations' step lengths.
    parent_count, offspring_count : int
        The points that each generation keeps, and the steps that it tries from each one.
    generation_count : int
        The generations for each point of the batch.
    initial_step_length, final_step_length : float
        The ends of the geometric sequence of the generations' step lengths.
    min_parent_separation : float
        The smallest distance between parents in the unit cube, as a fraction of the step length.
    crossover_rates : tuple of float
        The equally likely probabilities with which a step changes each column.
    step_log_std : float
        The standard deviation of the logarithm of a random factor on each step.
    """

    min_pool_size: int = 1024
    pool_size_per_point: int = 8
    seed_row_count: int = 512
    seed_step_exponents: tuple[float, float] = (-2.5, -0.5)
    parent_count: int = 8
    offspring_count: int = 16
    generation_count: int = 12
    initial_step_length: float = 0.3
    final_step_length: float = 1e-3
    min_parent_separation: float = 0.25
    crossover_rates: tuple[float, ...] = (0.4, 1.0)
    step_log_std: float = 0.7


_SETTINGS = _SearchSettings()


def optimize_batch(
    acquisition: AcquisitionFunction,
    search_space: SearchSpace,
    is_feasible: FeasibilityTest,
    n: int,
    rng: np.random.Generator,
) -> Floats:
    """Return the features of `n` points, each of which maximizes `acquisition` given the preceding ones."""
    coordinates = SearchCoordinates(acquisition.fitted_output, search_space)
    pool = _sample_pool(acquisition, coordinates, is_feasible, n, rng)
    pool_features = coordinates.restore_features(pool)
    pool_values, batch = acquisition(pool_features), []
    with show_progress("Suggesting", n) as advance_progress:
        for _ in range(n):
            point = _maximize_acquisition(acquisition, coordinates, is_feasible, pool, pool_values, rng)
            batch.append(coordinates.restore_features(point[None])[0])
            acquisition.add_batch_point(batch[-1])
            pool_values = pool_values + acquisition.compute_local_penalty(pool_features, start_index=-1)
            advance_progress()
    if (distinct_count := len(np.unique(batch, axis=0))) < n:
        raise ValueError(
            f"n={n}, but only {distinct_count} distinct points were found. Lower n, or relax bounds, "
            "constraints or like_tested."
        )
    return np.array(batch)


def select_batch_indices(acquisition: AcquisitionFunction, X: Floats, n: int) -> list[int]:
    """Return the indices of `n` rows of `X`, each maximizing `acquisition` given the preceding ones."""
    values, indices = acquisition(X), []
    for _ in range(n):
        indices.append(int(np.argmax(values)))
        acquisition.add_batch_point(X[indices[-1]])
        values += acquisition.compute_local_penalty(X, start_index=-1)
        values[indices[-1]] = -np.inf
    return indices


def _maximize_acquisition(
    acquisition: AcquisitionFunction,
    coordinates: SearchCoordinates,
    is_feasible: FeasibilityTest,
    pool: Floats,
    pool_values: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Return the best point that steps of decreasing length reach from `pool`."""
    points, values, search_space = pool, pool_values, coordinates.search_space
    for step_length in np.geomspace(
        _SETTINGS.initial_step_length, _SETTINGS.final_step_length, _SETTINGS.generation_count
    ):
        min_separation = _SETTINGS.min_parent_separation * step_length
        parent_indices = _select_parents(points / search_space.widths, values, min_separation)
        points, values = points[parent_indices], values[parent_indices]
        parents = np.repeat(points, _SETTINGS.offspring_count, axis=0)
        offspring = search_space.move_points(
            parents, step_length * _sample_steps(pool, len(parents), rng), rng
        )
        offspring = offspring[is_feasible(coordinates.restore_codes(offspring))]
        if len(offspring):
            features = coordinates.restore_features(offspring)
            points, values = np.vstack([points, offspring]), np.concatenate([values, acquisition(features)])
    return points[values.argmax()]


def _sample_pool(
    acquisition: AcquisitionFunction,
    coordinates: SearchCoordinates,
    is_feasible: FeasibilityTest,
    n: int,
    rng: np.random.Generator,
) -> Floats:
    """Return feasible points across `search_space`, and near the training rows in case only those are."""
    search_space = coordinates.search_space
    pool_size = max(_SETTINGS.min_pool_size, 1 << (_SETTINGS.pool_size_per_point * n).bit_length())
    points = search_space.sample_points(pool_size, rng)
    if len(points):
        seed_rows = acquisition.sample_seed_rows(_SETTINGS.seed_row_count, rng)
        seeds = coordinates.convert_features(seed_rows)
        seeds = search_space.repair_points(seeds.clip(search_space.lower_bounds, search_space.upper_bounds))
        step_lengths = 10 ** rng.uniform(*_SETTINGS.seed_step_exponents, (len(seeds), 1))
        steps = step_lengths * _sample_steps(points, len(seeds), rng)
        points = np.vstack([points, seeds, search_space.move_points(seeds, steps, rng)])
    pool = points[is_feasible(coordinates.restore_codes(points))]
    if not len(pool):
        raise ValueError(
            "No feasible point was found. Relax bounds, constraints or like_tested, or pass candidates."
        )
    return pool


def _sample_steps(pool: Floats, step_count: int, rng: np.random.Generator) -> Floats:
    """Return random differences between points of `pool`, which adapt to the shape of the feasible set."""
    i, j = rng.integers(len(pool), size=(2, step_count))
    uniforms = rng.random((step_count, pool.shape[1]))
    is_changed = uniforms < rng.choice(_SETTINGS.crossover_rates, (step_count, 1))
    return (pool[i] - pool[j]) * is_changed * rng.lognormal(0, _SETTINGS.step_log_std, (step_count, 1))


def _select_parents(points: Floats, values: Floats, min_separation: float) -> list[int]:
    """Return the indices of the best `points` that are `min_separation` apart, to cover several maxima."""
    remaining_values = values.copy()
    indices: list[int] = []
    while len(indices) < _SETTINGS.parent_count and remaining_values.max() > -np.inf:
        indices.append(int(remaining_values.argmax()))
        remaining_values[np.abs(points - points[indices[-1]]).max(axis=1) <= min_separation] = -np.inf
    return indices
