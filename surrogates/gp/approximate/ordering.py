"""The order of the sites in the Vecchia likelihood, and their conditioning sets."""

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_fastmath
from ..._utils.neighbors import NeighborSearch
from ..._utils.parallel import run_in_threads

_TARGETS_PER_TASK = 100


@jit_fastmath
def compute_maximin_order(points: Floats) -> Ints:
    """Order `points` from the first one, so that each has the largest distance to all its predecessors."""
    point_count, columns = len(points), points.T.copy()
    order = np.zeros(point_count, np.intp)
    # All distances are squared. A negative minimum marks a point that is already ordered.
    min_distances, distances = np.full(point_count, 1e300), np.empty(point_count)
    for step in range(1, point_count):
        previous = order[step - 1]
        min_distances[previous] = -1.0
        for a in range(point_count):
            distances[a] = 0.0
        for j in range(len(columns)):
            coordinate = columns[j, previous]
            for a in range(point_count):
                distances[a] += (columns[j, a] - coordinate) ** 2
        max_distance = -1.0
        for a in range(point_count):
            min_distances[a] = min(min_distances[a], distances[a])
            if min_distances[a] > max_distance:
                max_distance, order[step] = min_distances[a], a
    return order


def find_preceding_neighbors(
    points: Floats, targets: Ints, neighbor_count: int, n_jobs: int | None = 1
) -> Ints:
    """Return up to `neighbor_count` nearest `points` of lower index for each of `targets`, padded with -1."""
    neighbors = np.full((len(targets), neighbor_count), -1)
    stop = len(points)
    while stop > 1:
        # At least two thirds of the first `stop` points precede every target from `start` on.
        start = 2 * stop // 3 if stop > 2 * neighbor_count else 1
        indices = np.flatnonzero((start <= targets) & (targets < stop))
        if len(indices):
            chunks = np.array_split(targets[indices], 1 + len(indices) // _TARGETS_PER_TASK)
            tasks = [(points[chunk], 2 * neighbor_count) for chunk in chunks]
            results = run_in_threads(NeighborSearch(points[:stop]).find_nearest, tasks, n_jobs)
            nearest = np.vstack([chunk_nearest for _, chunk_nearest in results])
            is_preceding = nearest < targets[indices, None]
            ranks = np.argsort(~is_preceding, axis=1, kind="stable")[:, :neighbor_count]
            preceding = np.where(is_preceding, nearest, -1)
            neighbors[indices, : ranks.shape[1]] = np.take_along_axis(preceding, ranks, axis=1)
        stop = start
    return neighbors
