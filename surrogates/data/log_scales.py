"""Logarithms of the inputs and the output that span decades."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.schema import Stored, check_invariant, stored_as
from .training_data import TrainingData

_FLOOR_FRACTION = 0.01  # of the smallest training value
_CEILING_MARGIN = 0.5  # as a fraction of the range of the logarithm of the output


@stored_as("LogScales")
@dataclass(frozen=True)
class LogScales:
    """The map from the user's units to the latent scale, on which a model is fitted.

    Both functions continue linearly far from the training rows, so that every prediction is finite.

    Attributes
    ----------
    feature_floors : ndarray of shape (d,)
        The value below which the logarithm of each feature continues linearly, or 0 for a linear feature.
    output_factor : float
        The prediction is this factor times the exponential of the latent prediction. It holds the sign of the
        output and the ratio of its mean to its median, and is 0 for a linear output.
    output_ceiling : float
        The latent output above which the exponential continues linearly.
    """

    feature_floors: Annotated[Floats, Stored("feature_floors", axes="d")]
    output_factor: Annotated[float, Stored("output_factor")] = 0.0
    output_ceiling: Annotated[float, Stored("output_ceiling")] = 0.0

    @classmethod
    def from_data(cls, data: TrainingData, feature_indices: Ints, has_log_output: bool) -> LogScales:
        floors = np.zeros(data.X.shape[1])
        floors[feature_indices] = _FLOOR_FRACTION * data.X[:, feature_indices].min(axis=0)
        if not has_log_output:
            return cls(floors)
        latent_y = np.log(np.abs(data.y))
        ceiling = min(latent_y.max() + _CEILING_MARGIN * np.ptp(latent_y), max(latent_y.max(), 300))
        return cls(floors, math.copysign(1, data.y[0]), float(ceiling))

    def check_invariants(self) -> None:
        check_invariant((self.feature_floors >= 0).all(), "feature_floors has a negative entry")

    @property
    def feature_indices(self) -> Ints:
        """The features whose logarithm is taken."""
        return np.flatnonzero(self.feature_floors)

    @property
    def has_log_output(self) -> bool:
        return self.output_factor != 0

    def transform_data(self, data: TrainingData) -> TrainingData:
        return replace(data, X=self.transform_features(data.X), y=self.transform_outputs(data.y))

    def transform_features(self, X: Floats) -> Floats:
        if not len(indices := self.feature_indices):
            return X
        latent, floors = X.copy(), self.feature_floors[indices]
        columns = X[:, indices]
        latent[:, indices] = np.log(np.maximum(columns, floors)) + np.minimum(columns / floors - 1, 0)
        return latent

    def restore_features(self, latent: Floats) -> Floats:
        """Return the inverse of `transform_features`, for features above their floors."""
        X = latent.copy()
        X[:, self.feature_indices] = np.exp(latent[:, self.feature_indices])
        return X

    def compute_feature_derivatives(self, X: Floats) -> Floats:
        """Return the derivative of each entry of `transform_features(X)`."""
        return 1 / np.where(self.feature_floors > 0, np.maximum(X, self.feature_floors), 1)

    def transform_outputs(self, y: Floats) -> Floats:
        return np.log(np.maximum(np.abs(y), 1e-300)) if self.has_log_output else y

    def restore_outputs(self, latent: Floats) -> Floats:
        """Return the mean in the user's units, for the `latent` mean."""
        if not self.has_log_output:
            return latent
        return self.compute_output_derivatives(latent) * (1 + np.maximum(latent - self.output_ceiling, 0))

    def restore_mean_std(self, mean: Floats, std: Floats) -> tuple[Floats, Floats]:
        """Return the mean in the user's units, and the half-width there of the latent `mean` ± `std`."""
        if not self.has_log_output:
            return mean, std
        low, restored_mean, high = self.restore_outputs(mean + np.outer([-1, 0, 1], std))
        return restored_mean, np.abs(high - low) / 2

    def restore_quantiles(self, latent: Floats) -> Floats:
        """Return the outputs in the user's units that equal `latent`. The map may be decreasing."""
        return self.restore_outputs(latent) / (abs(self.output_factor) or 1)

    def compute_output_derivatives(self, latent: Floats) -> Floats:
        """Return the derivative of `restore_outputs`."""
        if not self.has_log_output:
            return np.ones(latent.shape)
        return self.output_factor * np.exp(np.minimum(latent, self.output_ceiling))

    def get_column_names(self, data: TrainingData) -> list[str]:
        """Return the names of the columns whose logarithm is taken."""
        names = [data.encoder.feature_names[index] for index in self.feature_indices]
        return names + [data.output_name] * self.has_log_output
