"""Orthogonal matching pursuit, which adds the term that is most correlated with the residual."""

from collections.abc import Iterator

import numpy as np

from ..._utils.arrays import Floats
from ...data.splits import Split
from .least_squares import IncrementalQR, Selection
from .path import compute_centered_norms, select_by_cross_validation


def select_terms(term_values: Floats, y: Floats, folds: list[Split] | None) -> Selection:
    """Return the prefix of the OMP path that scores best on `folds`."""
    # The terms are selected to fit the same residual that leave-one-out would score, which biases that error.
    assert folds is not None
    return select_by_cross_validation(add_terms, term_values, y, folds)


def add_terms(fit: IncrementalQR) -> Iterator[None]:
    """Add terms to `fit` by their correlation with its residual, and yield after each."""
    weights = 1 / compute_centered_norms(fit.term_values)
    while True:
        correlations = np.abs(fit.term_values @ fit.residual) * weights
        while True:
            term_index = int(correlations.argmax())
            if not correlations[term_index] > 0:
                return
            weights[term_index] = correlations[term_index] = 0
            if fit.add_term(term_index):
                break
        yield
