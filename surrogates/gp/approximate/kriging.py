"""The compiled loop that predicts each query by ordinary Kriging on its neighbors."""

from inspect import unwrap
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_strict
from ..covariance import compute_dot, compute_kernel_sum_gradients, compute_kernel_sums
from .blocks import compute_conditional_variance, gather_points, gather_values, solve_block, solve_transposed
from .refit import apply_log_factors

# With a user-defined kernel the loop runs uncompiled, so its callees must run both compiled and uncompiled.
_compute_kernel_sums = register_jitable(error_model="numpy")(unwrap(compute_kernel_sums))
_compute_kernel_sum_gradients = register_jitable(error_model="numpy")(unwrap(compute_kernel_sum_gradients))


@jit_strict
def predict_from_neighbors(
    profile: Any,
    weights: Floats,
    points: Floats,
    nugget: Floats,
    jitter: float,
    y: Floats,
    queries: Floats,
    neighbors: Ints,
    log_factors: Floats,
) -> Floats:
    """Predict each of `queries` from its row of `neighbors`, with its row of `log_factors` (see `refit`).

    A result row holds the mean, its variance over the process variance, the neighbors' whitened residual sum
    of squares, and the gradient.
    """
    neighbor_count, feature_count = neighbors.shape[1], queries.shape[1]
    results = np.empty((len(queries), 3 + feature_count))
    correlations, query = np.empty((1, neighbor_count)), np.empty((feature_count, 1))
    for q in range(len(queries)):
        z, diagonal = apply_log_factors(
            gather_points(points, neighbors[q]), gather_values(nugget, neighbors[q]), jitter, log_factors[q]
        )
        neighbor_y = gather_values(y, neighbors[q])
        for j in range(feature_count):
            query[j, 0] = queries[q, j] * np.exp(log_factors[q, j])
        factor, whitened_ones, alpha = solve_block(profile, weights, z, diagonal, neighbor_y)
        results[q, 2] = compute_dot(alpha, alpha)
        solve_transposed(factor, alpha)
        constant = y[neighbors[q, 0]] - neighbor_y[0]
        results[q, 0] = constant + _compute_kernel_sums(profile, weights, z, query, alpha, correlations)[0]
        results[q, 1] = compute_conditional_variance(correlations[0], factor, whitened_ones)
        gradient = _compute_kernel_sum_gradients(profile, weights, z, query, alpha)
        for j in range(feature_count):
            results[q, 3 + j] = gradient[0, j] * np.exp(log_factors[q, j])
    return results
