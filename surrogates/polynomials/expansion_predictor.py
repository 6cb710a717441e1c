"""The predictor of every model that is a weighted sum of orthonormal terms."""

from collections.abc import Sequence

from .._utils.arrays import Floats
from .continuation import estimate_extrapolation_error
from .expansion import Expansion
lazy from ..distributions.quantile_tables import QuantileTable
lazy from .variance_decomposition import ExpansionDecomposition, decompose_expansion


class ExpansionPredictor:
    """A mixin that implements the predictor protocols for a record with a field `expansion`."""

    expansion: Expansion
    seconds_per_row = 2e-7

    def predict_mean(self, X: Floats) -> Floats:
        return self.expansion.predict_mean(X)

    def predict_gradient(self, X: Floats) -> Floats:
        return self.expansion.predict_gradient(X)

    def estimate_extrapolation_error(self, X: Floats) -> Floats:
        return estimate_extrapolation_error(self.expansion, X)

    def decompose_variance(self, marginals: Sequence[QuantileTable]) -> ExpansionDecomposition:
        return decompose_expansion(self.expansion, marginals)
