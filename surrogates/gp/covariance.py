"""Loops over pairs of points, one row of the correlation matrix at a time, to avoid n x n x d arrays.

`z` holds the scaled points, with shape `(d, n)`. `weights` is empty for a radial kernel. For a product kernel
it holds each feature's weight w in the factor 1 - w + w k(|Δz|). `profile` is `Kernel.profile`. The indices
`a` and `b` run over points, and `j` over features.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from .._utils.arrays import Floats
from .._utils.jit import jit_fastmath, jit_strict
from .kernel_evaluation import evaluate_complement, evaluate_kernel


@jit_strict
def fill_correlation_triangle(profile: Any, weights: Floats, z: Floats, matrix: Floats) -> None:
    """Write the correlations of the points `z` to the strict lower triangle of `matrix`."""
    workspace = allocate_workspace(weights, z)
    for a in range(1, z.shape[1]):
        correlate_point(profile, weights, z, a, z, a, workspace, matrix[a])


@jit_strict
def compute_kernel_sums(
    profile: Any, weights: Floats, z: Floats, queries: Floats, alpha: Floats, correlations: Floats
) -> Floats:
    """Return Σ α k(query, z) for each of `queries`, and write k to `correlations` (or to its one row).

    For a smooth function, k is near 1 and `alpha` is very large. The sum is therefore computed from 1 - k.
    Otherwise, rounding errors would make the predictions too noisy for finite differences.
    """
    workspace, sums, point_count = allocate_workspace(weights, z), np.empty(queries.shape[1]), z.shape[1]
    alpha_sum = 0.0
    for b in range(point_count):
        alpha_sum += alpha[b]
    for a in range(len(sums)):
        size = _compute_distances(len(weights) > 0, queries, a, z, point_count, workspace[0])
        evaluate_complement(profile, workspace[0, :size], workspace[1, :size])
        row = correlations[min(a, len(correlations) - 1)]
        sums[a] = alpha_sum - _sum_complements(weights, workspace[1], alpha, row)
    return sums


@jit_strict
def compute_kernel_sum_gradients(
    profile: Any, weights: Floats, z: Floats, queries: Floats, alpha: Floats
) -> Floats:
    """Return the gradient of `compute_kernel_sums` with respect to the coordinates of each of `queries`."""
    point_count = z.shape[1]
    workspace, row = allocate_workspace(weights, z), np.empty(point_count)
    z_derivatives, weight_derivatives = np.empty(z.shape), np.empty(z.shape)
    gradient = np.empty((queries.shape[1], len(z)))
    for a in range(len(gradient)):
        correlate_point(profile, weights, queries, a, z, point_count, workspace, row)
        differentiate_correlations(
            weights, queries, a, z, point_count, workspace, row, z_derivatives, weight_derivatives
        )
        for j in range(len(z)):
            gradient[a, j] = compute_dot(z_derivatives[j], alpha)
    return gradient


@jit_strict
def compute_matrix_derivatives(
    profile: Any,
    weights: Floats,
    z: Floats,
    input_jacobians: Floats,
    with_weights: bool,
    inverse: Floats,
    alpha: Floats,
) -> tuple[Floats, Floats]:
    """Return tr(R⁻¹ ∂R) / 2 and ∂R α for groups of parameters, each with one parameter for each feature.

    Each of `input_jacobians` is the derivative of `z` with respect to one group. `with_weights` appends the
    log weights as the last group. `inverse` is R⁻¹.
    """
    group_count, point_count = len(input_jacobians) + with_weights, z.shape[1]
    traces, products = np.zeros((group_count, len(z))), np.zeros((group_count, len(z), point_count))
    workspace, row = allocate_workspace(weights, z), np.empty(point_count)
    z_derivatives, weight_derivatives = np.empty(z.shape), np.empty(z.shape)
    for a in range(1, point_count):
        correlate_point(profile, weights, z, a, z, a, workspace, row)
        differentiate_correlations(weights, z, a, z, a, workspace, row, z_derivatives, weight_derivatives)
        _accumulate_derivatives(
            a, z_derivatives, weight_derivatives, input_jacobians, inverse, alpha, traces, products
        )
    return traces, products


@register_jitable
def allocate_workspace(weights: Floats, z: Floats) -> Floats:
    """Return three buffers, for the distances from one point to all of `z`, and for k and k' at them."""
    return np.empty((3, max(len(weights), 1) * z.shape[1]))


@register_jitable
def correlate_point(
    profile: Any,
    weights: Floats,
    points: Floats,
    a: int,
    z: Floats,
    point_count: int,
    workspace: Floats,
    row: Floats,
) -> None:
    """Write the correlations of `points[:, a]` with `z[:, :point_count]` to `row`."""
    size = _compute_distances(len(weights) > 0, points, a, z, point_count, workspace[0])
    if len(weights):
        evaluate_kernel(profile, workspace[0, :size], workspace[1, :size], workspace[2, :size])
        _multiply_factors(weights, point_count, workspace[1], row)
    else:
        evaluate_kernel(profile, workspace[0, :size], row[:size], workspace[2, :size])


@jit_fastmath
def compute_dot(x: Floats, y: Floats) -> float:
    """Return the dot product of `y` with the first `len(y)` entries of `x`."""
    total = 0.0
    for i in range(len(y)):
        total += x[i] * y[i]
    return total


@jit_fastmath
def _compute_distances(
    is_product: bool, points: Floats, a: int, z: Floats, point_count: int, distances: Floats
) -> int:
    """Write Euclidean distances, or one for each feature if `is_product`, and return their number."""
    if is_product:
        for j in range(len(z)):
            coordinate, offset = points[j, a], np.uintp(j * point_count)
            for b in range(point_count):
                distances[offset + np.uintp(b)] = abs(coordinate - z[j, b])
        return len(z) * point_count
    for b in range(point_count):
        distances[b] = 0.0
    for j in range(len(z)):
        coordinate = points[j, a]
        for b in range(point_count):
            distances[b] += (coordinate - z[j, b]) ** 2
    for b in range(point_count):
        distances[b] = np.sqrt(distances[b])
    return point_count


@jit_fastmath
def _multiply_factors(weights: Floats, point_count: int, values: Floats, row: Floats) -> None:
    for b in range(point_count):
        row[b] = 1.0
    for j in range(len(weights)):
        weight, constant, offset = weights[j], 1 - weights[j], np.uintp(j * point_count)
        for b in range(point_count):
            row[b] *= constant + weight * values[offset + np.uintp(b)]


@jit_fastmath
def _sum_complements(weights: Floats, complements: Floats, alpha: Floats, row: Floats) -> float:
    """Return Σ α (1 - k) from the `complements` of each feature or a radial kernel. Write k to `row`."""
    point_count, total = len(alpha), 0.0
    for b in range(point_count):
        row[b] = 0.0
    for j in range(max(len(weights), 1)):
        weight, offset = weights[j] if len(weights) else 1.0, np.uintp(j * point_count)
        for b in range(point_count):
            row[b] += weight * complements[offset + np.uintp(b)] * (1 - row[b])
    for b in range(point_count):
        total += alpha[b] * row[b]
        row[b] = 1 - row[b]
    return total


@jit_fastmath
def differentiate_correlations(
    weights: Floats,
    points: Floats,
    a: int,
    z: Floats,
    point_count: int,
    workspace: Floats,
    row: Floats,
    z_derivatives: Floats,
    weight_derivatives: Floats,
) -> None:
    """Write the derivatives of `row` with respect to the coordinates of point `a` and to the log weights.

    `workspace` and `row` must hold the results of `correlate_point` for the same arguments.
    """
    if not len(weights):
        for b in range(point_count):
            workspace[1, b] = workspace[2, b] / workspace[0, b] if workspace[0, b] > 0 else 0.0
        for j in range(len(z)):
            coordinate = points[j, a]
            for b in range(point_count):
                z_derivatives[j, b] = workspace[1, b] * (coordinate - z[j, b])
        return
    values, derivatives = workspace[1], workspace[2]
    for j in range(len(z)):
        coordinate, weight, constant = points[j, a], weights[j], 1 - weights[j]
        offset = np.uintp(j * point_count)
        for b in range(point_count):
            value, derivative = values[offset + np.uintp(b)], derivatives[offset + np.uintp(b)]
            # The weight times the product of the other features' factors.
            cofactor = weight * row[b] / max(abs(constant + weight * value), 1e-300)
            cofactor = cofactor if constant + weight * value >= 0 else -cofactor
            difference = coordinate - z[j, b]
            sign = (1.0 if difference > 0 else 0.0) - (1.0 if difference < 0 else 0.0)
            z_derivatives[j, b] = cofactor * derivative * sign
            weight_derivatives[j, b] = cofactor * (value - 1)


@jit_fastmath
def _accumulate_derivatives(
    a: int,
    z_derivatives: Floats,
    weight_derivatives: Floats,
    input_jacobians: Floats,
    inverse: Floats,
    alpha: Floats,
    traces: Floats,
    products: Floats,
) -> None:
    """Add the contributions of the pairs (a, b) with b < a to `traces` and `products`."""
    alpha_a = alpha[a]
    for group in range(len(traces)):
        for j in range(len(z_derivatives)):
            trace = row_product = 0.0
            if group < len(input_jacobians):
                jacobian_a = input_jacobians[group, j, a]
                for b in range(a):
                    derivative = z_derivatives[j, b] * (jacobian_a - input_jacobians[group, j, b])
                    trace += inverse[a, b] * derivative
                    row_product += derivative * alpha[b]
                    products[group, j, b] += derivative * alpha_a
            else:
                for b in range(a):
                    trace += inverse[a, b] * weight_derivatives[j, b]
                    row_product += weight_derivatives[j, b] * alpha[b]
                    products[group, j, b] += weight_derivatives[j, b] * alpha_a
            traces[group, j] += trace
            products[group, j, a] += row_product
