"""Numerical gradients of functions that have no analytic derivative."""

from collections.abc import Callable

import numpy as np

from .arrays import Floats

_MAX_BATCH_ELEMENTS = 20_000


def compute_central_differences(function: Callable[[Floats], Floats], X: Floats, steps: Floats) -> Floats:
    """Return the `(n, d)` gradient of `function` at `X`, with the step size `steps[j]` in column j."""
    # For few rows, one call evaluates the perturbations of several columns.
    call_count = min(len(steps), 1 + X.size * len(steps) // _MAX_BATCH_ELEMENTS)
    differences = []
    for offsets in np.array_split(np.diag(steps), call_count):
        perturbed = X + np.stack([offsets, -offsets])[:, :, None]
        forward, backward = function(perturbed.reshape(-1, X.shape[1])).reshape(2, len(offsets), len(X))
        differences.append(forward - backward)
    return np.vstack(differences).T / (2 * steps)
