"""The solver's preconditioner: the inverse stiffness of a homogeneous periodic grid of hexahedral elements.

In the Hartley basis cas(kx) = cos(kx) + sin(kx), that operator is real and block diagonal with 3 x 3 blocks,
provided that displacement component i uses cas(−kx) along axis i.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from .._utils.jit import jit

# Up to this axis length a matrix product is faster than the FFT, especially if the length has a large prime
# factor, as 51 = 3 x 17 does.
_MAX_DENSE_TRANSFORM_LENGTH = 256


class GreenOperator:
    """The map from nodal forces to periodic displacements of zero mean, both of shape `(3, *node_counts)`.

    Forces on opposite faces are summed, and displacements on opposite faces are equal.
    """

    def __init__(self, shape: tuple[int, ...], lame_lambda: float, shear: float, dtype: type) -> None:
        self.shape = shape
        self.compliance = _compute_compliance(shape, lame_lambda, shear, dtype)

    def compute_displacement(self, forces: np.ndarray, displacement: np.ndarray) -> None:
        """Write the response to `forces` into `displacement`."""
        spectrum = np.empty_like(self.compliance[:3])
        # Each transform moves the first axis to the end, so three transforms restore the order of the axes.
        for i, values in enumerate(forces):
            for axis, length in enumerate(self.shape):
                values = _transform_to_frequencies(values.reshape(length + 1, -1).T, -1 if axis == i else 1)
            spectrum[i] = values.ravel()
        _multiply_symmetric_blocks(self.compliance, spectrum)
        for i, values in enumerate(spectrum):
            for axis, length in enumerate(self.shape):
                values = _transform_to_nodes(values.reshape(length, -1).T, -1 if axis == i else 1)
            displacement[i] = values.reshape(displacement.shape[1:])


def _transform_to_frequencies(nodal_values: np.ndarray, sign: int) -> np.ndarray:
    """Transform each row of `nodal_values` from n + 1 nodes to n coefficients of cas(`sign` kx)."""
    length = nodal_values.shape[1] - 1
    if length <= _MAX_DENSE_TRANSFORM_LENGTH:
        return nodal_values @ _build_hartley_basis(length, sign, nodal_values.dtype)
    return _compute_hartley_transform(nodal_values[:, :-1], sign) + nodal_values[:, -1:]


def _transform_to_nodes(coefficients: np.ndarray, sign: int) -> np.ndarray:
    """Apply the transpose of `_transform_to_frequencies` to each row of `coefficients`."""
    length = coefficients.shape[1]
    if length <= _MAX_DENSE_TRANSFORM_LENGTH:
        return coefficients @ _build_hartley_basis(length, sign, coefficients.dtype).T
    return np.pad(_compute_hartley_transform(coefficients, sign), ((0, 0), (0, 1)), mode="wrap")


def _compute_hartley_transform(values: np.ndarray, sign: int) -> np.ndarray:
    spectrum = fft.fft(values)
    return spectrum.real - sign * spectrum.imag


@lru_cache(maxsize=24)
def _build_hartley_basis(length: int, sign: int, dtype: np.dtype) -> np.ndarray:
    return _compute_hartley_transform(np.eye(length), sign)[np.arange(length + 1) % length].astype(dtype)


@lru_cache(maxsize=1)  # All volumes of an ensemble have the same arguments.
def _compute_compliance(shape: tuple[int, ...], lame_lambda: float, shear: float, dtype: type) -> np.ndarray:
    """Return the inverse of the stiffness at each frequency, as rows xx, yy, zz, yz, xz and xy."""
    angles = np.ix_(*(2 * np.pi * fft.fftfreq(length) for length in shape))
    mass = [(2 + np.cos(angle)) / 3 for angle in angles]
    second_derivatives = [4 * np.sin(angles[i] / 2) ** 2 * mass[i - 1] * mass[i - 2] for i in range(3)]
    laplacian = sum(second_derivatives)
    xx, yy, zz = ((lame_lambda + shear) * second_derivatives[i] + shear * laplacian for i in range(3))
    yz, xz, xy = (
        (lame_lambda + shear) * np.sin(angles[i - 1]) * np.sin(angles[i - 2]) * mass[i] for i in range(3)
    )
    cofactors = np.array(
        [
            yy * zz - yz * yz,
            xx * zz - xz * xz,
            xx * yy - xy * xy,
            xy * xz - xx * yz,
            xy * yz - yy * xz,
            xz * yz - zz * xy,
        ]
    )
    determinant = xx * cofactors[0] + xy * cofactors[5] + xz * cofactors[4]
    determinant[0, 0, 0] = np.inf  # Frequency zero is a rigid translation, which this removes.
    return (cofactors / (determinant * determinant.size)).reshape(6, -1).astype(dtype)


@jit(fastmath=True)
def _multiply_symmetric_blocks(matrices: np.ndarray, vectors: np.ndarray) -> None:
    """Multiply each column of `vectors` in place by the symmetric matrix in that column of `matrices`."""
    for k in range(vectors.shape[1]):
        x, y, z = vectors[0, k], vectors[1, k], vectors[2, k]
        yz, xz, xy = matrices[3, k], matrices[4, k], matrices[5, k]
        vectors[0, k] = matrices[0, k] * x + xy * y + xz * z
        vectors[1, k] = xy * x + matrices[1, k] * y + yz * z
        vectors[2, k] = xz * x + yz * y + matrices[2, k] * z
