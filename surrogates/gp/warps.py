"""Monotone warps of [0, 1] onto itself, log(1 + (eᵗ - 1) u) / t, and the transforms that apply them.

The warp parameter t = 0 gives the identity. Any other t gives the logarithm of the distance to a pole, which
is below the range for t > 0 and above it for t < 0. The family thus includes log x for any units and origin.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.jit import jit_strict
from .._utils.schema import Stored, check_indices, check_not_empty, stored_as

_IDENTITY_TOLERANCE = 1e-7
# The inverse warp continues linearly once its exponent exceeds that of the training range by this much.
_MAX_EXCESS_EXPONENT = 1.5


@stored_as("InputMap")
@dataclass(frozen=True)
class InputTransform:
    """The map from the user's units to scaled points: normalize, warp, and divide by the length scales."""

    offset: Annotated[Floats, Stored("low", axes="d")]
    scale: Annotated[Floats, Stored("span", axes="d")]
    warps: Annotated[Floats, Stored("bends", axes="d")]
    inverse_length_scales: Annotated[Floats, Stored("inverse_lengths", axes="d")]

    @property
    def length_scales(self) -> Floats:
        """The length scales in the user's units."""
        with np.errstate(over="ignore"):
            return self.scale / self.inverse_length_scales

    def check_active_features(self, features: Ints) -> None:
        """Raise unless `features` holds at least one index, and only indices of this transform's features."""
        check_not_empty("used", features)
        check_indices("used", features, len(self.offset))

    def transform_points(self, X: Floats) -> Floats:
        """Return the scaled points of the rows `X`, with shape `(d, n)`."""
        return _transform_points(X, self.offset, self.scale, self.warps, self.inverse_length_scales)

    def compute_derivatives(self, X: Floats) -> Floats:
        """Return the derivative of each scaled coordinate with respect to its entry of `X`."""
        u = np.ascontiguousarray(((X - self.offset) / self.scale).T)
        return warp_with_derivatives(u, self.warps)[1].T * (self.inverse_length_scales / self.scale)


@stored_as("OutputMap")
@dataclass(frozen=True)
class OutputTransform:
    """The map from the latent scale of the process, with values g, back to the user's units."""

    offset: Annotated[float, Stored("low")]
    scale: Annotated[float, Stored("span")]
    warp: Annotated[float, Stored("bend")]

    @property
    def is_affine(self) -> bool:
        return abs(self.warp) < _IDENTITY_TOLERANCE

    def restore_values(self, g: Floats) -> Floats:
        """Return the latent values `g` in the user's units."""
        if self.is_affine:
            return self.offset + self.scale * g
        exponent = self._clip_exponent(g)
        unwarped = np.expm1(exponent) + np.exp(exponent) * (self.warp * g - exponent)
        return self.offset + self.scale / np.expm1(self.warp) * unwarped

    def restore_std(self, g: Floats, std: Floats) -> Floats:
        """Return the half-width of the latent interval `g` ± `std` in the user's units."""
        if self.is_affine:
            return self.scale * std
        return (self.restore_values(g + std) - self.restore_values(g - std)) / 2

    def compute_derivatives(self, g: Floats) -> Floats:
        """Return the derivative of `restore_values` at `g`."""
        if self.is_affine:
            return np.full(np.shape(g), self.scale)
        return self.scale * self.warp / np.expm1(self.warp) * np.exp(self._clip_exponent(g))

    def compute_mean_correction[Variance: (float, Floats)](self, noise_variance: Variance) -> Variance:
        """Return the latent shift from the median to the mean that `noise_variance` causes on a log scale."""
        return self.warp * noise_variance / 2

    def _clip_exponent(self, g: Floats) -> Floats:
        return np.minimum(self.warp * g, max(self.warp, 0) + _MAX_EXCESS_EXPONENT)


@jit_strict
def _warp_value(u: float, t: float, expm1_t: float) -> tuple[float, float]:
    """Return the warp of `u` and its derivative. It is linear from halfway between the range and the pole."""
    if abs(t) < _IDENTITY_TOLERANCE:
        return u, 1.0
    argument, limit = expm1_t * u, min(1.0, 1 + expm1_t) / 2 - 1
    if argument < limit:
        return (np.log1p(limit) + (argument - limit) / (1 + limit)) / t, expm1_t / (t * (1 + limit))
    return np.log1p(argument) / t, expm1_t / (t * (1 + argument))


@jit_strict
def warp_with_derivatives(u: Floats, warps: Floats) -> Floats:
    """Warp each row of `u` by its parameter t in `warps`.

    Return three stacked arrays: the values, their derivatives with respect to u, and their derivatives with
    respect to t. The last is valid for u in [0, 1].
    """
    result = np.empty((3, *u.shape))
    for j, t in enumerate(warps):
        expm1_t = np.expm1(t)
        for i in range(u.shape[1]):
            value, derivative = _warp_value(u[j, i], t, expm1_t)
            result[0, j, i], result[1, j, i] = value, derivative
            if abs(t) < _IDENTITY_TOLERANCE:
                result[2, j, i] = value * (1 - value) / 2
            else:
                result[2, j, i] = (u[j, i] * (1 + expm1_t) / (1 + expm1_t * u[j, i]) - value) / t
    return result


@jit_strict
def _transform_points(
    X: Floats, offset: Floats, scale: Floats, warps: Floats, inverse_length_scales: Floats
) -> Floats:
    z = np.empty((X.shape[1], len(X)))
    for j, t in enumerate(warps):
        expm1_t = np.expm1(t)
        for i in range(len(X)):
            z[j, i] = _warp_value((X[i, j] - offset[j]) / scale[j], t, expm1_t)[0] * inverse_length_scales[j]
    return z
