"""The interface between a model's mathematics and everything that uses a fitted model.

A predictor is the fitted state of one output. Its methods take an `(n, d)` array of finite features in the
user's units. Every predictor implements `Predictor`. The other protocols are optional capabilities, and
`FittedOutput` supplies a default for each one that a predictor lacks.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from .._utils.arrays import Floats
from ..data.training_data import TrainingData
lazy from ..distributions.quantile_tables import QuantileTable
lazy from ..distributions.variance_decomposition import VarianceDecomposition


@runtime_checkable
class Predictor(Protocol):
    """The mean of a fitted model."""

    @property
    def seconds_per_row(self) -> float:
        """The approximate time of one prediction, which sizes chunks and Monte Carlo samples reproducibly."""

    def predict_mean(self, X: Floats) -> Floats:
        """Return the mean at each row of `X`, with shape `(n,)`."""


@runtime_checkable
class DifferentiablePredictor(Predictor, Protocol):
    """A predictor with an analytic gradient. The default is central differences."""

    def predict_gradient(self, X: Floats) -> Floats:
        """Return the gradient of the mean at each row of `X`, with shape `(n, d)`."""


@runtime_checkable
class StdPredictor(Predictor, Protocol):
    """A predictor with a standard deviation. By default, intervals widen with the distance from the data."""

    def predict_mean_std(self, X: Floats, with_noise: bool) -> tuple[Floats, Floats]:
        """Return the mean, and the standard deviation of the function or (`with_noise`) of an observation."""


@runtime_checkable
class DecomposablePredictor(Predictor, Protocol):
    """A predictor with a closed-form variance decomposition. By default, the analyses use sampling."""

    def decompose_variance(self, marginals: Sequence[QuantileTable]) -> VarianceDecomposition:
        """Return the decomposition for independent features with the given `marginals`."""


@runtime_checkable
class ErrorEstimatingPredictor(Predictor, Protocol):
    """A predictor that estimates its own error. Without a standard deviation, that scales its intervals."""

    def estimate_relative_error(self, data: TrainingData) -> float:
        """Return a fast estimate of the mean squared error over the variance of the training outputs."""


@runtime_checkable
class ExtrapolatingPredictor(Predictor, Protocol):
    """A predictor that estimates its error beyond the training rows, by which its intervals are widened."""

    def estimate_extrapolation_error(self, X: Floats) -> Floats:
        """Return that error at each row of `X`. It is zero within the range of the training rows."""


@runtime_checkable
class ReduciblePredictor(Predictor, Protocol):
    """A slow predictor that has a faster variant for results that need few digits, such as relevance."""

    def create_fast_approximation(self) -> Predictor:
        """Return the faster variant."""


@runtime_checkable
class BatchPredictor(Predictor, Protocol):
    """A predictor with a high fixed cost for each call. By default, chunks are sized by `seconds_per_row`."""

    @property
    def chunk_size(self) -> int:
        """The number of rows that amortizes the fixed cost."""
