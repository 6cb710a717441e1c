"""The ANOVA decomposition of a model's variance under independent inputs."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from .._utils.arrays import Floats


class VarianceDecomposition(ABC):
    """The partial variances V_u: for each set u of inputs, the variance that no proper subset explains."""

    mean: float
    input_count: int

    @abstractmethod
    def sum_partial_variances(self, t: float) -> Floats:
        """Return, for each input, Σ V_u t^(|u| - 1) over the sets u that contain it."""

    @abstractmethod
    def compute_pair_variances(self) -> Floats:
        """Return a matrix whose off-diagonal entries are V_u for each pair of inputs."""

    @cached_property
    def variance(self) -> float:
        return float(self._shapley_variances.sum())

    def compute_first_order(self) -> Floats:
        return self._normalize_variances(self.sum_partial_variances(0))

    def compute_total_order(self) -> Floats:
        return self._normalize_variances(self.sum_partial_variances(1))

    def compute_second_order(self) -> Floats:
        return self._normalize_variances(self.compute_pair_variances())

    def compute_shapley_effects(self) -> Floats:
        return self._normalize_variances(self._shapley_variances)

    @cached_property
    def _shapley_variances(self) -> Floats:
        """Σ V_u / |u|: the integral of `sum_partial_variances` over [0, 1], exact by Gauss quadrature."""
        nodes, weights = np.polynomial.legendre.leggauss(self.input_count // 2 + 1)
        return weights / 2 @ np.array([self.sum_partial_variances((node + 1) / 2) for node in nodes])

    def _normalize_variances(self, variances: Floats) -> Floats:
        """Return `variances` as fractions of the total variance, or zeros for a constant output."""
        if not is_nonconstant(self.variance, self.mean):
            return np.zeros_like(variances)
        return np.clip(variances / self.variance, 0, 1)


def is_nonconstant(variance: float, mean: float) -> bool:
    """Return whether `variance` exceeds the rounding error of `mean`, so its fractions are meaningful."""
    return bool(variance > (1e-14 * mean) ** 2)
