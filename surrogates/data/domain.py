"""The region that the training rows cover, and the distance of new rows from it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from .._utils.arrays import Bools, Floats, Ints, find_first_indices
from .relations import LinearRelations

_SPACING_SAMPLE_SIZE = 2000
_TYPICAL_QUERY_COUNT = 100
_MAX_TREE_SIZE = 50_000


@dataclass(frozen=True)
class Domain:
    """A bounding box, a threshold on the distance to the nearest training row, and linear relations."""

    lower_bounds: Floats
    upper_bounds: Floats
    scale: Floats  # the standard deviation of each feature, or infinity for a constant
    tree: KDTree
    distance_threshold: float  # seldom exceeded by a new row from the training distribution
    relations: LinearRelations

    @classmethod
    def from_data(cls, X: Floats, duplicate_labels: Ints) -> Domain:
        low, high = X.min(axis=0), X.max(axis=0)
        scale = np.where(high > low, X.std(axis=0), np.inf)
        sites = X[find_first_indices(duplicate_labels)] / scale
        sites = sites[np.random.default_rng(0).permutation(len(sites))[:_MAX_TREE_SIZE]]
        tree = KDTree(sites)
        spacings = tree.query(sites[:_SPACING_SAMPLE_SIZE], [2])[0] if len(sites) > 1 else np.ones(1)
        # A new row from the same distribution can exceed the extremes by about 1/n of the range.
        margin = (high - low) * min(2 / len(sites), 0.02) + 1e-12 * np.abs(high)
        threshold, relations = (
            1.5 * float(np.quantile(spacings, 0.95)),
            LinearRelations.from_data(X, duplicate_labels),
        )
        return cls(low - margin, high + margin, scale, tree, threshold, relations)

    def compute_distances(self, X: Floats) -> Floats:
        """Return the distance to the nearest training row, in standard deviations of the features."""
        return self.tree.query(X / self.scale)[0]

    def compute_excess_distances(self, X: Floats) -> Floats:
        """Return the larger of the distance beyond `distance_threshold` and the violation of `relations`."""
        return np.maximum(
            self.compute_distances(X) - self.distance_threshold, self.relations.compute_violations(X)
        )

    def clip_rows(self, X: Floats) -> Floats:
        return X.clip(self.lower_bounds, self.upper_bounds)

    def generate_typical_queries(self) -> Floats:
        """Return points at about the distance from the training rows that new rows have."""
        sites = self.tree.data[:_TYPICAL_QUERY_COUNT]
        offsets = self.tree.data[self.tree.query(sites, [min(2, self.tree.n)])[1][:, 0]] - sites
        scale = np.where(np.isfinite(self.scale), self.scale, 0)
        return self.clip_rows((sites + np.roll(offsets, 1, axis=0)) * scale)

    def is_outside(self, X: Floats) -> Bools:
        is_outside = np.asarray((self.clip_rows(X) != X).any(axis=1))
        is_outside[~is_outside] = self.compute_excess_distances(X[~is_outside]) > 0
        return is_outside
