"""The compiled loop of the Vecchia likelihood: each target's error given its neighbors, with derivatives.

The error e, its relative variance v, and the vectors w and α are defined in `vecchia`. A block is so small
that loops over its rows would be too short to vectorize. The kernel is stationary, so the differences of all
pairs are packed into one array and correlated with the origin in one pass.
"""

from typing import Any

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_fastmath, jit_strict
from ..covariance import allocate_workspace, compute_dot, correlate_point, differentiate_correlations
from .blocks import (
    compute_conditional_variance,
    factorize_block,
    gather_points,
    gather_values,
    remove_constant,
    solve_transposed,
)


@jit_strict
def compute_conditionals(
    profile: Any,
    weights: Floats,
    with_weights: bool,
    feature_count: int,
    input_jacobians: Floats,
    nugget: Floats,
    jitter: float,
    y: Floats,
    blocks: Ints,
) -> Floats:
    """Return two matrices, for e and for v, with one row for each of `blocks`.

    A result row holds the value, its derivative with respect to the log nugget, and its derivatives with
    respect to each group of parameters. `with_weights` appends the log weights as the last group. A row of
    `input_jacobians` holds a scaled point, which is also its derivative with respect to the log inverse
    length scales, and then any further derivatives of that point. A row of `blocks` holds a padding of -1,
    the neighbors' indices and the target's index.
    """
    results = np.zeros((2, len(blocks), 2 + input_jacobians.shape[1] + with_weights * feature_count))
    max_pair_count = blocks.shape[1] * (blocks.shape[1] - 1) // 2
    differences, origin = np.empty((input_jacobians.shape[1], max_pair_count)), np.zeros((feature_count, 1))
    correlations, adjoints = np.empty(max_pair_count), np.empty((2, max_pair_count))
    workspace = allocate_workspace(weights, differences[:feature_count])
    z_derivatives = np.empty((feature_count, max_pair_count))
    weight_derivatives = np.empty((feature_count, max_pair_count))
    for i in range(len(blocks)):
        start = 0
        while blocks[i, start] < 0:
            start += 1
        neighbors, target = blocks[i, start:-1], blocks[i, -1]
        pair_count = len(neighbors) * (len(neighbors) + 1) // 2
        _pack_differences(gather_points(input_jacobians, blocks[i, start:]), differences)
        z, e, v = differences[:feature_count], results[0, i], results[1, i]
        correlate_point(profile, weights, origin, 0, z, pair_count, workspace, correlations)
        differentiate_correlations(
            weights, origin, 0, z, pair_count, workspace, correlations, z_derivatives, weight_derivatives
        )
        w, alpha = _compute_error(correlations, nugget, jitter, y, neighbors, target, e, v)
        _fill_correlation_adjoints(w, alpha, adjoints)
        _apply_chain_rule(z_derivatives, weight_derivatives, differences, adjoints, pair_count, e[2:], v[2:])
    return results


@jit_fastmath
def _pack_differences(columns: Floats, differences: Floats) -> None:
    """Write the differences of all pairs of `columns` to `differences`, in lower-triangle order."""
    for j in range(len(columns)):
        for a in range(1, columns.shape[1]):
            coordinate, offset = columns[j, a], np.uintp(a * (a - 1) // 2)
            for b in range(a):
                differences[j, offset + np.uintp(b)] = columns[j, b] - coordinate


@jit_strict
def _compute_error(
    correlations: Floats,
    nugget: Floats,
    jitter: float,
    y: Floats,
    neighbors: Ints,
    target: int,
    e: Floats,
    v: Floats,
) -> tuple[Floats, Floats]:
    """Set the first two entries of `e` and `v` from the packed `correlations`, and return w and α."""
    neighbor_count, neighbor_y = len(neighbors), gather_values(y, neighbors)
    matrix = np.empty((neighbor_count, neighbor_count))
    row, diagonal = np.empty(neighbor_count), np.empty(neighbor_count)
    for a in range(neighbor_count):
        diagonal[a] = nugget[neighbors[a]] + jitter
        row[a] = correlations[neighbor_count * (neighbor_count - 1) // 2 + a]
        for b in range(a):
            matrix[a, b] = correlations[a * (a - 1) // 2 + b]
    factor = factorize_block(matrix, diagonal)
    whitened_ones, residual = remove_constant(factor, neighbor_y)
    v[0] = compute_conditional_variance(row, factor, whitened_ones) + nugget[target] + jitter
    v[1] = nugget[target]
    e[0] = y[target] - y[neighbors[0]] + neighbor_y[0] - compute_dot(row, residual)
    solve_transposed(factor, row)
    solve_transposed(factor, residual)
    w, alpha = np.ones(neighbor_count + 1), np.zeros(neighbor_count + 1)
    for a in range(neighbor_count):
        w[a], alpha[a] = -row[a], residual[a]
        e[1] -= alpha[a] * nugget[neighbors[a]] * w[a]
        v[1] += nugget[neighbors[a]] * w[a] ** 2
    return w, alpha


@jit_fastmath
def _fill_correlation_adjoints(w: Floats, alpha: Floats, adjoints: Floats) -> None:
    """Write the derivatives of e and of v with respect to each pair's correlation to `adjoints`."""
    for a in range(1, len(w)):
        w_a, alpha_a, offset = w[a], alpha[a], np.uintp(a * (a - 1) // 2)
        for b in range(a):
            adjoints[0, offset + np.uintp(b)] = -alpha_a * w[b] - alpha[b] * w_a
            adjoints[1, offset + np.uintp(b)] = 2 * w_a * w[b]


@jit_fastmath
def _apply_chain_rule(
    z_derivatives: Floats,
    weight_derivatives: Floats,
    differences: Floats,
    adjoints: Floats,
    pair_count: int,
    e_gradient: Floats,
    v_gradient: Floats,
) -> None:
    for k in range(len(e_gradient)):
        j, e_total, v_total = k % len(z_derivatives), 0.0, 0.0
        if k < len(differences):
            for pair in range(pair_count):
                derivative = -z_derivatives[j, pair] * differences[k, pair]
                e_total += derivative * adjoints[0, pair]
                v_total += derivative * adjoints[1, pair]
        else:
            for pair in range(pair_count):
                e_total += weight_derivatives[j, pair] * adjoints[0, pair]
                v_total += weight_derivatives[j, pair] * adjoints[1, pair]
        e_gradient[k], v_gradient[k] = e_total, v_total
