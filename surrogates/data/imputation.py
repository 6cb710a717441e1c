"""Imputation of missing inputs from the other inputs of their row."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .._utils.arrays import Floats
from .._utils.schema import Stored, stored_as

_EM_ITERATION_COUNT = 25
_MAX_FIT_ROW_COUNT = 10_000
_MAX_BLOCK_ELEMENTS = 2_000_000


@stored_as("Filler")
@dataclass(frozen=True)
class GaussianImputer:
    """Imputes the conditional mean under a joint normal distribution, clipped to the training range."""

    mean: Annotated[Floats, Stored("mean", axes="d")]
    scale: Annotated[Floats, Stored("scale", axes="d")]
    precision: Annotated[Floats, Stored("precision", axes="dd")]  # of the standardized features
    lower_bounds: Annotated[Floats, Stored("low", axes="d")]
    upper_bounds: Annotated[Floats, Stored("high", axes="d")]

    @classmethod
    def from_data(cls, X: Floats) -> GaussianImputer:
        """Fit the distribution by expectation-maximization."""
        mean, scale = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        scale[scale == 0] = 1
        standardized = (X[:: max(1, len(X) // _MAX_FIT_ROW_COUNT)] - mean) / scale
        row_count, feature_count = standardized.shape
        center, precision = np.zeros(feature_count), np.eye(feature_count)
        # One pseudo-observation of independent features for each column regularizes short tables.
        prior_count = feature_count
        for _ in range(_EM_ITERATION_COUNT):
            imputed, covariance_sum = _compute_conditional_moments(standardized - center, precision)
            shift = imputed.mean(axis=0)
            imputed -= shift
            center += shift
            scatter = imputed.T @ imputed + covariance_sum + prior_count * np.eye(feature_count)
            precision = np.linalg.inv(scatter / (row_count + prior_count))
        return cls(mean + center * scale, scale, precision, np.nanmin(X, axis=0), np.nanmax(X, axis=0))

    def impute(self, X: Floats) -> Floats:
        standardized, _ = _compute_conditional_moments((X - self.mean) / self.scale, self.precision)
        imputed = np.clip(self.mean + standardized * self.scale, self.lower_bounds, self.upper_bounds)
        return np.where(np.isnan(X), imputed, X)

    def perturb_feature(self, X: Floats, feature: int) -> tuple[Floats, Floats]:
        """Return `X` with `feature` decreased and increased by its conditional standard deviation."""
        step = np.eye(1, X.shape[1], feature) * self.scale / np.sqrt(self.precision[feature, feature])
        return X - step, X + step


def _compute_conditional_moments(centered: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Return the rows with each NaN at its conditional mean, and the sum of the conditional covariances."""
    is_missing = np.isnan(centered)
    imputed = np.where(is_missing, 0.0, centered)
    precision_products = imputed @ precision
    covariance_sum = np.zeros_like(precision)
    missing_counts = is_missing.sum(axis=1)
    # Rows with the same number of missing values are solved as one batch.
    for count in np.unique(missing_counts[missing_counts > 0]):
        batch = np.flatnonzero(missing_counts == count)
        for row_indices in np.array_split(batch, 1 + len(batch) * count**2 // _MAX_BLOCK_ELEMENTS):
            features = np.nonzero(is_missing[row_indices])[1].reshape(-1, count)
            block = (features[:, :, None], features[:, None, :])
            covariances = np.linalg.inv(precision[block])
            elements = (row_indices[:, None], features)
            imputed[elements] = -np.einsum("rij,rj->ri", covariances, precision_products[elements])
            np.add.at(covariance_sum, block, covariances)
    return imputed, covariance_sum
