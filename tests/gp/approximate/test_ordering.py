import numpy as np
from scipy.spatial.distance import cdist

from surrogates._utils.neighbors import NeighborSearch
from surrogates.gp.approximate.ordering import compute_maximin_order, find_preceding_neighbors

POINTS = np.random.default_rng(0).random((400, 3))
DISTANCES = cdist(POINTS, POINTS)


def test_maximin_order_maximizes_distance_to_preceding_points():
    order = compute_maximin_order(POINTS)
    assert sorted(order) == list(range(400))
    for step in range(1, 400):
        assert order[step] == DISTANCES[order[:step]].min(axis=0).argmax()


def test_maximin_order_includes_duplicate_points():
    assert sorted(compute_maximin_order(np.zeros((5, 2)))) == list(range(5))


def test_preceding_neighbors_are_nearest_points_of_lower_index():
    targets = np.arange(1, 400)
    neighbors = find_preceding_neighbors(POINTS, targets, 10)
    for target, row in zip(targets, neighbors, strict=True):
        indices = row[row >= 0]
        np.testing.assert_array_equal(indices, np.argsort(DISTANCES[target, :target])[: len(indices)])
    assert np.mean((neighbors >= 0).sum(axis=1) == np.minimum(targets, 10)) > 0.95


def test_neighbor_search_returns_valid_indices_when_squared_distance_overflows():
    indices = NeighborSearch(POINTS).find_nearest(np.full((1, 3), 1e200), 1000)[1]
    assert sorted(indices[0]) == list(range(400))
