"""Ordinary least squares on all terms."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from ..._utils.arrays import Floats, Ints
from ...data.splits import Split, count_test_rows
from .least_squares import LEVERAGE_TOLERANCE, IncrementalQR, Selection, correct_loo_error

_RANK_TOLERANCE = 1e-9  # for a diagonal entry of R, relative to the norm of its column


def select_terms(term_values: Floats, y: Floats, folds: list[Split] | None) -> Selection:
    """Return the fit of all linearly independent terms, scored on `folds` if there are any."""
    selection = fit_blocks(lambda: iter([(term_values, y)]))
    if folds is None:
        return selection
    squared_error_sum = 0.0
    for train, test in folds:
        fold_fit = select_terms(term_values.take(train, axis=1), y[train], None)
        predictions = fold_fit.coefficients @ term_values[np.ix_(fold_fit.term_indices, test)]
        squared_error_sum += np.sum((y[test] - predictions) ** 2)
    return replace(selection, score=squared_error_sum / count_test_rows(folds))


def fit_blocks(iterate_blocks: Callable[[], Iterator[tuple[Floats, Floats]]]) -> Selection:
    """Fit the blocks of (term values, outputs) from `iterate_blocks`, in two passes of one block at a time.

    Terms that are linearly dependent on earlier ones are omitted.
    """
    r_factor = None
    for term_values, y in iterate_blocks():
        augmented = np.vstack([term_values, y]).T
        r_factor = _compute_r_factor(augmented if r_factor is None else np.vstack([r_factor, augmented]))
    assert r_factor is not None
    # The columns of R have the same inner products as the terms, so they give the same solution.
    term_indices = np.arange(r_factor.shape[1] - 1)
    norms = np.linalg.norm(r_factor[:, :-1], axis=0)
    if (
        len(r_factor) < len(term_indices)
        or (np.abs(np.diag(r_factor)[: len(term_indices)]) <= _RANK_TOLERANCE * norms).any()
    ):
        term_indices = find_independent_columns(r_factor[:, :-1])
        r_factor = _compute_r_factor(r_factor[:, np.append(term_indices, -1)])
    term_count = len(term_indices)
    inverse_r = solve_triangular(r_factor[:term_count, :term_count], np.eye(term_count))
    coefficients = inverse_r @ r_factor[:term_count, -1]

    squared_error_sum, row_count = 0.0, 0
    for term_values, y in iterate_blocks():
        denominators = 1 - np.sum((inverse_r.T @ term_values[term_indices]) ** 2, axis=0)
        residual = y - coefficients @ term_values[term_indices]
        is_predictable = denominators.min() > LEVERAGE_TOLERANCE
        squared_error_sum += np.sum((residual / denominators) ** 2) if is_predictable else np.inf
        row_count += len(y)
    loo_error = squared_error_sum / row_count
    score = correct_loo_error(loo_error, row_count, term_count, float(np.sum(inverse_r**2)))
    return Selection(term_indices, coefficients, loo_error, score, score)


def find_independent_columns(matrix: Floats) -> Ints:
    """Return the indices of the columns of `matrix` that are linearly independent of earlier ones.

    The first column must be nonzero.
    """
    fit = IncrementalQR(np.ascontiguousarray(matrix.T), np.zeros(len(matrix)), min(matrix.shape))
    for column_index in range(1, matrix.shape[1]):
        if len(fit.term_indices) < len(matrix):
            fit.add_term(column_index)
    return np.array(fit.term_indices)


def _compute_r_factor(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))
