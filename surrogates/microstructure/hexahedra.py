"""Matrix-free nodal forces of a grid of fully integrated trilinear hexahedral elements.

An axis of n voxels has n + 1 nodes. The preconditioner enforces periodicity, so this module does not.

The Walsh transform of an element's eight nodal values gives the coefficients of the modes 1, z, y, yz, x, xz,
xy and xyz. These monomials are orthogonal over the element, so its 24 x 24 stiffness matrix decouples into
blocks of at most 3 x 3.
"""

import numpy as np
from numba import njit

from .._utils.arrays import Floats
from .._utils.jit import jit

# Elements in each block. A work array of constant shape stays in cache and lets the compiler vectorize.
_BLOCK_SIZE = 240
# The index of the mode that is linear along each axis. The index of a product of linear modes is the sum of
# their indices, and an element's corners are numbered in the same way.
_LINEAR_MODES = (4, 2, 1)

_jit_inline = njit(inline="always")


@jit(fastmath=True)
def compute_nodal_forces(
    displacement: np.ndarray, strain: np.ndarray, lame_parameters: np.ndarray, forces: np.ndarray
) -> Floats:
    """Write the nodal forces of `displacement` plus a uniform 3 x 3 `strain` into `forces`.

    `displacement` and `forces` have shape `(3, *node_counts)`. `lame_parameters` has shape
    `(2, *node_counts)` and holds λ and μ of the element whose first corner is at each node. It is zero on the
    last face along each axis, so that a single flat loop covers the grid.

    Return the 3 x 3 stress, summed over the elements.
    """
    _, _, row_count, column_count = displacement.shape
    plane_stride = row_count * column_count
    flat_displacement, flat_forces = displacement.reshape(3, -1), forces.reshape(3, -1)
    flat_lame = lame_parameters.reshape(2, -1)
    element_count = flat_displacement.shape[1] - plane_stride - column_count - 1
    corner_offsets = [
        x * plane_stride + y * column_count + z for x in range(2) for y in range(2) for z in range(2)
    ]
    modes = np.zeros((3, 8, _BLOCK_SIZE), displacement.dtype)
    scales = np.array([4, 1 / 16, 1 / 48, 1 / 144], displacement.dtype)
    stress = np.zeros((3, 3))
    flat_forces[:] = 0
    for start in range(0, element_count, _BLOCK_SIZE):
        block_length = min(_BLOCK_SIZE, element_count - start)
        for i in range(3):
            for corner in range(8):
                nodal_values = flat_displacement[i, start + corner_offsets[corner] :]
                for element in range(block_length):
                    modes[i, corner, element] = nodal_values[element]
            for element in range(block_length):
                _apply_walsh_transform(modes, i, element, (0, 1, 2, 3, 4, 5, 6, 7))
            for j in range(3):
                scaled_strain = scales[0] * strain[i, j]
                for element in range(block_length):
                    modes[i, _LINEAR_MODES[j], element] += scaled_strain

        lame_lambda, shear = flat_lame[0, start:], flat_lame[1, start:]
        linear_scale, bilinear_scale, trilinear_scale = scales[1], scales[2], scales[3]
        for element in range(block_length):
            _apply_linear_stiffness(
                modes, element, lame_lambda[element] * linear_scale, shear[element] * linear_scale
            )
        for element in range(block_length):
            _apply_bilinear_stiffness(
                modes, element, lame_lambda[element] * bilinear_scale, shear[element] * bilinear_scale
            )

        for i in range(3):
            for element in range(block_length):
                double_shear = shear[element] + shear[element]
                modes[i, 7, element] *= (lame_lambda[element] + double_shear + double_shear) * trilinear_scale
                modes[i, 0, element] = 0
            for j in range(3):
                total = 0.0
                for element in range(block_length):
                    total += modes[i, _LINEAR_MODES[j], element]
                stress[i, j] += 4 * total
            # The transpose of the transform is the same transform, with corners and modes in reverse order.
            for element in range(block_length):
                _apply_walsh_transform(modes, i, element, (7, 6, 5, 4, 3, 2, 1, 0))
            for corner in range(8):
                nodal_values = flat_forces[i, start + corner_offsets[corner] :]
                for element in range(block_length):
                    nodal_values[element] += modes[i, corner, element]
    return stress


@_jit_inline
def _apply_walsh_transform(modes: np.ndarray, i: int, element: int, order: tuple[int, ...]) -> None:
    """Replace `modes[i, order, element]` by its sums and differences along the three axes."""
    p, q, r, s, t, u, v, w = order
    a, b, c, d = modes[i, p, element], modes[i, q, element], modes[i, r, element], modes[i, s, element]
    e, f, g, h = modes[i, t, element], modes[i, u, element], modes[i, v, element], modes[i, w, element]
    a, b, c, d, e, f, g, h = b + a, b - a, d + c, d - c, f + e, f - e, h + g, h - g
    a, b, c, d, e, f, g, h = c + a, d + b, c - a, d - b, g + e, h + f, g - e, h - f
    modes[i, p, element], modes[i, q, element] = e + a, f + b
    modes[i, r, element], modes[i, s, element] = g + c, h + d
    modes[i, t, element], modes[i, u, element] = e - a, f - b
    modes[i, v, element], modes[i, w, element] = g - c, h - d


@_jit_inline
def _apply_linear_stiffness(modes: np.ndarray, element: int, lame_lambda: float, shear: float) -> None:
    """Replace the linear modes of `element`, its mean displacement gradient, by the mean stress."""
    xx, yy, zz = modes[0, 4, element], modes[1, 2, element], modes[2, 1, element]
    volumetric_term = lame_lambda * (xx + yy + zz)
    modes[0, 4, element] = volumetric_term + shear * (xx + xx)
    modes[1, 2, element] = volumetric_term + shear * (yy + yy)
    modes[2, 1, element] = volumetric_term + shear * (zz + zz)
    modes[0, 2, element] = modes[1, 4, element] = shear * (modes[0, 2, element] + modes[1, 4, element])
    modes[0, 1, element] = modes[2, 4, element] = shear * (modes[0, 1, element] + modes[2, 4, element])
    modes[1, 1, element] = modes[2, 2, element] = shear * (modes[1, 1, element] + modes[2, 2, element])


@_jit_inline
def _apply_bilinear_stiffness(modes: np.ndarray, element: int, lame_lambda: float, shear: float) -> None:
    """Replace the bilinear modes of `element`, six of bending and three of torsion, by their forces."""
    modes[1, 6, element], modes[2, 5, element] = _compute_bending_forces(
        modes[1, 6, element], modes[2, 5, element], lame_lambda, shear
    )
    modes[0, 6, element], modes[2, 3, element] = _compute_bending_forces(
        modes[0, 6, element], modes[2, 3, element], lame_lambda, shear
    )
    modes[0, 5, element], modes[1, 3, element] = _compute_bending_forces(
        modes[0, 5, element], modes[1, 3, element], lame_lambda, shear
    )
    x, y, z = modes[0, 3, element], modes[1, 5, element], modes[2, 6, element]
    torsion_sum = x + y + z
    modes[0, 3, element] = shear * (x + torsion_sum)
    modes[1, 5, element] = shear * (y + torsion_sum)
    modes[2, 6, element] = shear * (z + torsion_sum)


@_jit_inline
def _compute_bending_forces(
    first_mode: float, second_mode: float, lame_lambda: float, shear: float
) -> tuple[float, float]:
    """Return the forces of `first_mode` and `second_mode`, two normal strains linear in the third axis."""
    volumetric_term, triple_shear = lame_lambda * (first_mode + second_mode), shear + shear + shear
    return volumetric_term + triple_shear * first_mode, volumetric_term + triple_shear * second_mode
