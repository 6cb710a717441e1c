"""Ordinary Kriging on one neighborhood, for compiled loops. `z` and `weights` are as in `covariance`.

Throughout, `factor` is the lower triangular L with R = L Lᵀ, and `whitened_ones` is L⁻¹ 1.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_fastmath, jit_strict
from ..._utils.linalg import cholesky_with_jitter
from ..covariance import allocate_workspace, compute_dot, correlate_point
from ..kernels import NOT_POSITIVE_DEFINITE_MESSAGE

_JITTERS = np.append(0, 1e-13 * 30.0 ** np.arange(7))


@register_jitable
def solve_block(
    profile: Any, weights: Floats, z: Floats, nugget: Floats, y: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the factor of the points `z`, and the results of `remove_constant`, which changes `y`."""
    point_count = len(y)
    matrix, workspace = np.zeros((point_count, point_count)), allocate_workspace(weights, z)
    for a in range(1, point_count):
        correlate_point(profile, weights, z, a, z, a, workspace, matrix[a])
    factor = factorize_block(matrix, nugget)
    whitened_ones, residual = remove_constant(factor, y)
    return factor, whitened_ones, residual


@jit_strict
def compute_conditional_variance(correlations: Floats, factor: Floats, whitened_ones: Floats) -> float:
    """Return a point's Kriging variance over the process variance.

    Its `correlations` with the block are overwritten with Lᵀλ, where λ are the Kriging weights.
    """
    solve_lower(factor, correlations)
    explained_variance = compute_dot(correlations, correlations)
    weight_deficit = 1 - compute_dot(correlations, whitened_ones)
    precision = compute_dot(whitened_ones, whitened_ones)
    add_scaled(correlations, weight_deficit / precision, whitened_ones)
    return max(1 - explained_variance + weight_deficit**2 / precision, 0.0)


@jit_strict
def factorize_block(matrix: Floats, nugget: Floats) -> np.ndarray:
    """Factorize the lower triangle of `matrix` with the diagonal 1 + `nugget`, plus jitter if necessary."""
    for a in range(len(matrix)):
        for b in range(a):
            matrix[b, a] = matrix[a, b]
    factor = cholesky_with_jitter(matrix, 1 + nugget, _JITTERS, 1.0, True)
    if factor is None:
        raise ValueError(NOT_POSITIVE_DEFINITE_MESSAGE)
    return factor.reshape(matrix.shape)  # converts numba's optional type to a plain array


@jit_fastmath
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Multiply `vector` by L⁻¹, in place."""
    for a in range(len(factor)):
        total = 0.0
        for b in range(a):
            total += factor[a, b] * vector[b]
        vector[a] = (vector[a] - total) / factor[a, a]


@jit_fastmath
def solve_transposed(factor: Floats, vector: Floats) -> None:
    """Multiply `vector` by L⁻ᵀ, in place."""
    for a in range(len(factor) - 1, -1, -1):
        value = vector[a] = vector[a] / factor[a, a]
        for b in range(a):
            vector[b] -= value * factor[a, b]


@jit_fastmath
def add_scaled(vector: Floats, scale: float, increment: Floats) -> None:
    """Add `scale` times `increment` to `vector`, in place."""
    for i in range(len(increment)):
        vector[i] += scale * increment[i]


@jit_strict
def gather_points(points: Floats, indices: Ints) -> Floats:
    """Return the rows `indices` of `points` as columns."""
    z = np.empty((points.shape[1], len(indices)))
    for a in range(len(indices)):
        for j in range(len(z)):
            z[j, a] = points[indices[a], j]
    return z


@jit_strict
def gather_values(values: Floats, indices: Ints) -> Floats:
    """Return `values[indices]`."""
    gathered = np.empty(len(indices))
    for a in range(len(indices)):
        gathered[a] = values[indices[a]]
    return gathered


@jit_strict
def remove_constant(factor: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Subtract the generalized least-squares constant β from `y` in place. Return L⁻¹ 1 and L⁻¹ (y - β)."""
    # The outputs of a neighborhood share their leading digits, so centering first avoids cancellation.
    reference, whitened_ones, residual = y[0], np.empty(len(y)), np.empty(len(y))
    for a in range(len(y)):
        whitened_ones[a], residual[a] = 1.0, y[a] - reference
    solve_lower(factor, whitened_ones)
    solve_lower(factor, residual)
    shift = compute_dot(whitened_ones, residual) / compute_dot(whitened_ones, whitened_ones)
    add_scaled(residual, -shift, whitened_ones)
    for a in range(len(y)):
        y[a] = y[a] - reference - shift
    return whitened_ones, residual
