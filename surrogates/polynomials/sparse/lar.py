"""Hybrid least angle regression: LAR orders the terms, and least squares refits each prefix."""

from collections.abc import Iterator

import numpy as np

from ..._utils.arrays import Floats
from ..._utils.jit import jit_strict
from ...data.splits import Split
from .least_squares import IncrementalQR, Selection
from .path import compute_centered_norms, select_by_cross_validation, select_by_leave_one_out


def select_terms(term_values: Floats, y: Floats, folds: list[Split] | None) -> Selection:
    """Return the best prefix of the LAR path, scored on `folds` or, without them, by leave-one-out."""
    if folds is None:
        return select_by_leave_one_out(add_terms, term_values, y)
    return select_by_cross_validation(add_terms, term_values, y, folds)


def add_terms(fit: IncrementalQR) -> Iterator[None]:
    """Add terms to `fit` in LAR order (Efron, Hastie, Johnstone and Tibshirani, 2004), and yield after each.

    The QR factors of `fit` give the equiangular vector as Q R⁻ᵀ s for the signs s, so each new term adds one
    direction to it.
    """
    norms = compute_centered_norms(fit.term_values)
    weights = 1 / norms
    correlations = fit.term_values @ fit.residual * weights
    decay_rates = np.zeros(len(weights))  # of the correlations along the equiangular vector
    signs = np.zeros(fit.capacity)
    term_index = int(np.abs(correlations).argmax())
    max_correlation = abs(correlations[term_index])
    if not max_correlation > 0:
        return
    while term_index >= 0:
        weights[term_index] = 0
        if fit.add_term(term_index):
            yield
            k = len(fit.term_indices) - 1
            signs[k] = np.copysign(norms[term_index], correlations[term_index])
            decay_rates += (fit.term_values @ fit.directions[k]) * (fit.inverse_r[k] @ signs * weights)
        term_index, max_correlation = _take_equiangular_step(
            correlations, decay_rates, weights, max_correlation
        )


@jit_strict
def _take_equiangular_step(
    correlations: Floats, decay_rates: Floats, weights: Floats, max_correlation: float
) -> tuple[int, float]:
    """Advance `correlations` until an inactive term ties with the active ones (Efron et al., eq. 2.13).

    Return the index of that term, or -1 if there is none, and the new maximum correlation.
    """
    step_length, entering_index = max_correlation, -1
    for j in range(len(decay_rates)):
        for sign in (1.0, -1.0):
            gap, closing_rate = max(max_correlation - sign * correlations[j], 0.0), 1 - sign * decay_rates[j]
            if gap < step_length * closing_rate and closing_rate > 1e-12 and weights[j] > 0:
                step_length, entering_index = gap / closing_rate, j
    for j in range(len(decay_rates)):
        correlations[j] -= step_length * decay_rates[j]
    return entering_index, max_correlation - step_length
