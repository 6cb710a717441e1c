"""Nearest-neighbor search."""

import numpy as np
from scipy.spatial import KDTree

from .arrays import Floats, Ints


class NeighborSearch:
    """A k-d tree over the rows of `points`. No result depends on the other queries in a call."""

    def __init__(self, points: Floats) -> None:
        self._tree = KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)

    def find_nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Return the distances and indices of up to `count` points for each query, nearest first."""
        # Beyond this magnitude, squared distances overflow and the tree finds no neighbor.
        distances, indices = self._tree.query(np.clip(queries, -1e100, 1e100), min(count, self._tree.n))
        return distances.reshape(len(queries), -1), indices.reshape(len(queries), -1)
