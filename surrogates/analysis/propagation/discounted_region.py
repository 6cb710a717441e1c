"""The region nearest to the discounted rows, where the true output is unknown."""

from dataclasses import dataclass
from typing import Self

from scipy.spatial import KDTree

from ..._utils.arrays import Floats
from ...core.fitted_output import FittedOutput


@dataclass(frozen=True)
class DiscountedRegion:
    """The points that are nearer to a discounted row than to any fitted row.

    A discounted output may be a typing error, but it may also be a true failure that the model omits.
    """

    scale: Floats
    fitted_tree: KDTree
    discounted_tree: KDTree

    @classmethod
    def from_fitted_output(cls, fitted_output: FittedOutput) -> Self | None:
        data, discounted_data = fitted_output.data, fitted_output.discounted_data
        if discounted_data is None or not len(discounted_data):
            return None
        scale = data.X.std(axis=0)
        scale[scale == 0] = 1
        return cls(scale, KDTree(data.X / scale), KDTree(discounted_data.X / scale))

    def compute_margins(self, X: Floats) -> Floats:
        """Return a signed distance of each row of `X`, which is negative inside the region."""
        points = X / self.scale
        # The offset includes the points that a discounted row shares with a fitted replicate.
        return self.discounted_tree.query(points)[0] - self.fitted_tree.query(points)[0] - 1e-9
