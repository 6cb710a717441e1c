"""Neighbor selection by active learning Cohn (ALC): each step minimizes the variance at the query."""

from typing import Any

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_fastmath, jit_strict
from ..covariance import allocate_workspace, correlate_point
from .blocks import gather_points, gather_values


@jit_strict
def select_neighbors(
    profile: Any,
    weights: Floats,
    points: Floats,
    nugget: Floats,
    jitter: float,
    queries: Floats,
    candidates: Ints,
    neighbor_count: int,
    nearest_count: int,
) -> Ints:
    """Select `neighbor_count` of each query's `candidates`, starting with the first `nearest_count`.

    The candidates are sorted by distance. The selection is a pivoted Cholesky factorization. It updates each
    candidate's conditional variance and its conditional covariance with the query, so the cost of a step is
    linear in the number of candidates.
    """
    candidate_count = candidates.shape[1]
    selected = np.empty((len(queries), neighbor_count), np.intp)
    factor_rows, covariances = np.empty((neighbor_count, candidate_count)), np.empty(candidate_count)
    query_columns = gather_points(queries, np.arange(len(queries)))
    for q in range(len(queries)):
        z, candidate_nugget = gather_points(points, candidates[q]), gather_values(nugget, candidates[q])
        for a in range(candidate_count):
            candidate_nugget[a] += jitter
        workspace, variances = allocate_workspace(weights, z), np.ones(candidate_count)
        correlate_point(profile, weights, query_columns, q, z, candidate_count, workspace, covariances)
        for step in range(neighbor_count):
            pivot = step if step < nearest_count else _find_pivot(covariances, variances, candidate_nugget)
            selected[q, step] = candidates[q, pivot]
            correlate_point(profile, weights, z, pivot, z, candidate_count, workspace, factor_rows[step])
            _eliminate_pivot(factor_rows, step, pivot, covariances, variances, candidate_nugget)
    return selected


@jit_fastmath
def _find_pivot(covariances: Floats, variances: Floats, nugget: Floats) -> int:
    """Return the unselected candidate that reduces the variance at the query the most."""
    pivot, max_reduction = 0, -1.0
    for a in range(len(variances)):
        if nugget[a] >= 0 and covariances[a] ** 2 > max_reduction * (variances[a] + nugget[a]):
            pivot, max_reduction = a, covariances[a] ** 2 / (variances[a] + nugget[a])
    return pivot


@jit_fastmath
def _eliminate_pivot(
    rows: Floats, step: int, pivot: int, covariances: Floats, variances: Floats, nugget: Floats
) -> None:
    """Convert `rows[step]` from correlations to a factor row, and mark `pivot` by a negative nugget."""
    row, candidate_count = rows[step], len(variances)
    unrolled_count = step - step % 4
    for k in range(0, unrolled_count, 4):
        c0, c1, c2, c3 = rows[k, pivot], rows[k + 1, pivot], rows[k + 2, pivot], rows[k + 3, pivot]
        for a in range(candidate_count):
            row[a] -= c0 * rows[k, a] + c1 * rows[k + 1, a] + c2 * rows[k + 2, a] + c3 * rows[k + 3, a]
    for k in range(unrolled_count, step):
        c0 = rows[k, pivot]
        for a in range(candidate_count):
            row[a] -= c0 * rows[k, a]
    scale = 1 / np.sqrt(variances[pivot] + nugget[pivot])
    query_entry = covariances[pivot] * scale
    for a in range(candidate_count):
        row[a] *= scale
        variances[a] = max(variances[a] - row[a] ** 2, 0.0)
        covariances[a] -= row[a] * query_entry
    nugget[pivot] = -1.0
