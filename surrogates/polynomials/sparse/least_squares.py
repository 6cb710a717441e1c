"""Least squares on a growing set of terms, with the leave-one-out error of every prefix."""

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.jit import jit_fastmath

EXACT_FIT_ERROR = 1e-28  # a relative squared error below this is rounding error
LEVERAGE_TOLERANCE = 1e-10  # a row whose leverage is this close to 1 cannot be predicted from the other rows
_MIN_ORTHOGONAL_FRACTION = 1e-18  # of a term's squared norm, below which the term is linearly dependent
_REORTHOGONALIZATION_FRACTION = 0.05  # if more of the squared norm remains, a second pass changes nothing


@dataclass(frozen=True)
class Selection:
    """The result of a solver. All errors are mean squared errors.

    Attributes
    ----------
    term_indices : ndarray of int
        The selected rows of `term_values`.
    coefficients : ndarray
        The coefficients of the selected terms.
    loo_error, corrected_loo_error : float
        The leave-one-out error, before and after `correct_loo_error`.
    score : float
        The error that a search minimizes: the cross-validated error if there are folds, and otherwise the
        corrected leave-one-out error.
    """

    term_indices: Ints
    coefficients: Floats
    loo_error: float
    corrected_loo_error: float
    score: float


def correct_loo_error(loo_error: float, row_count: int, term_count: float, trace: float) -> float:
    """Return `loo_error` times n / (n - P) · (1 + `trace`), which penalizes overfitting.

    n is `row_count`, P is `term_count`, and `trace` is tr (AᵀA)⁻¹ for the design matrix A.
    """
    return (
        loo_error * row_count / (row_count - term_count) * (1 + trace) if row_count > term_count else np.inf
    )


class IncrementalQR:
    """A least squares fit whose QR factorization gains one term at a time, starting from the constant."""

    def __init__(self, term_values: Floats, y: Floats, capacity: int) -> None:
        self.term_values, self.capacity = term_values, capacity
        self.term_indices: list[int] = []
        self.loo_errors: list[float] = []  # one for each prefix of `term_indices`
        self.corrected_loo_errors: list[float] = []
        self.directions = np.empty((capacity, len(y)))  # Qᵀ
        self.inverse_r = np.zeros((capacity, capacity))  # R⁻ᵀ, whose row k builds direction k from the terms
        self.projections = np.empty(capacity)  # Qᵀy
        self.residual = y.copy()
        self._leverages = np.zeros(len(y))
        self._trace = 0.0
        self.add_term(0)

    def add_term(self, term_index: int) -> bool:
        """Add a term unless it is linearly dependent on the current terms. Return whether it was added."""
        term_count = len(self.term_indices)
        trace_increase, loo_error = _extend_factorization(
            self.term_values[term_index],
            term_count,
            self.directions,
            self.inverse_r,
            self.projections,
            self.residual,
            self._leverages,
        )
        if trace_increase < 0:
            return False
        self._trace += trace_increase
        self.term_indices.append(term_index)
        self.loo_errors.append(loo_error)
        self.corrected_loo_errors.append(
            correct_loo_error(loo_error, len(self.residual), term_count + 1, self._trace)
        )
        return True

    def select_prefix(self, term_count: int) -> Selection:
        """Return the fit of the first `term_count` terms."""
        coefficients = self.projections[:term_count] @ self.inverse_r[:term_count, :term_count]
        loo_error, score = self.loo_errors[term_count - 1], self.corrected_loo_errors[term_count - 1]
        return Selection(np.array(self.term_indices[:term_count]), coefficients, loo_error, score, score)


@jit_fastmath
def _extend_factorization(
    term: Floats,
    term_count: int,
    directions: Floats,
    inverse_r: Floats,
    projections: Floats,
    residual: Floats,
    leverages: Floats,
) -> tuple[float, float]:
    """Append `term` by a Gram-Schmidt step. Return the increase of tr (AᵀA)⁻¹ and the leave-one-out error.

    The increase is -1 if `term` is linearly dependent on the first `term_count` directions.
    """
    row_count, direction, r_column = len(term), directions[term_count], np.zeros(term_count)
    initial_squared_norm = 0.0
    for i in range(row_count):
        direction[i] = term[i]
        initial_squared_norm += term[i] ** 2
    squared_norm = initial_squared_norm
    for _ in range(2):
        previous_squared_norm, squared_norm = squared_norm, 0.0
        for k in range(term_count):
            inner_product = 0.0
            for i in range(row_count):
                inner_product += directions[k, i] * direction[i]
            for i in range(row_count):
                direction[i] -= inner_product * directions[k, i]
            r_column[k] += inner_product
        for i in range(row_count):
            squared_norm += direction[i] ** 2
        if squared_norm > _REORTHOGONALIZATION_FRACTION * previous_squared_norm:
            break
    if not squared_norm > _MIN_ORTHOGONAL_FRACTION * initial_squared_norm:
        return -1.0, 0.0

    inverse_norm, inverse_row = 1 / np.sqrt(squared_norm), inverse_r[term_count]
    for k in range(term_count):
        weight = r_column[k] * inverse_norm
        for j in range(k + 1):
            inverse_row[j] -= weight * inverse_r[k, j]
    inverse_row[term_count] = inverse_norm
    trace_increase = projection = squared_error_sum = 0.0
    for j in range(term_count + 1):
        trace_increase += inverse_row[j] ** 2
    for i in range(row_count):
        direction[i] *= inverse_norm
        projection += direction[i] * residual[i]
    projections[term_count] = projection
    for i in range(row_count):
        residual[i] -= projection * direction[i]
        leverages[i] += direction[i] ** 2
        denominator = 1 - leverages[i]
        squared_error_sum += (residual[i] / denominator) ** 2 if denominator > LEVERAGE_TOLERANCE else np.inf
    return trace_increase, squared_error_sum / row_count
