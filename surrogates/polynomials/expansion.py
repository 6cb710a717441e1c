"""Weighted sums of orthonormal terms, and their gradients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.jit import jit_strict
from .._utils.schema import Stored, stored_as
from .basis import CACHE_BLOCK_SIZE, Basis, Recurrence, tabulate_derivatives, tabulate_polynomials
from .continuation import FitRange
from .indices import MultiIndices


class TermEvaluator:
    """The terms `indices` of `basis`, with their factor layout precomputed for repeated evaluation."""

    def __init__(self, basis: Basis, indices: MultiIndices) -> None:
        self._basis, self._indices = basis.truncate_to_terms(indices), indices
        self._layout = self._basis.recurrence, *self._basis.build_factor_layout(indices)

    def evaluate_terms(self, X: Floats) -> Floats:
        """Return the term values, with a row for each term and a column for each row of `X`."""
        return self._basis.evaluate_terms(self._basis.evaluate_polynomials(X), self._indices)

    def evaluate_sum(self, X: Floats, coefficients: Floats) -> Floats:
        """Return the sum of the terms, weighted by `coefficients`, at each row of `X`."""
        return _sum_terms(X, *self._layout, coefficients)

    def evaluate_gradient(self, X: Floats, coefficients: Floats) -> Floats:
        """Return the gradient of `evaluate_sum` at each row of `X`."""
        return _sum_term_gradients(X, *self._layout, coefficients)


@stored_as("Expansion")
@dataclass(frozen=True)
class Expansion:
    """A weighted sum of the terms `indices` of `basis`."""

    basis: Annotated[Basis, Stored("basis")]
    indices: Annotated[MultiIndices, Stored("indices", axes="td")]
    coefficients: Annotated[Floats, Stored("coefficients", axes="t")]
    fit_range: Annotated[FitRange | None, Stored("fit_range")] = None

    def check_invariants(self) -> None:
        self.basis.check_terms(self.indices)

    def predict_mean(self, X: Floats) -> Floats:
        return self._evaluator.evaluate_sum(X, self.coefficients)

    def predict_gradient(self, X: Floats) -> Floats:
        return self._evaluator.evaluate_gradient(X, self.coefficients)

    def compute_degree_variances(self) -> list[Floats]:
        return [np.bincount(degrees, self.coefficients**2).astype(float) for degrees in self.indices.T]

    @cached_property
    def _evaluator(self) -> TermEvaluator:
        return TermEvaluator(self.basis, self.indices)


@jit_strict
def _sum_terms(
    X: Floats, recurrence: Recurrence, factor_rows: Ints, term_offsets: Ints, coefficients: Floats
) -> Floats:
    offsets = recurrence[-1]
    sums, block_size = np.zeros(len(X)), min(CACHE_BLOCK_SIZE, len(X))
    table, product = np.zeros((offsets[-1] + 1, block_size)), np.empty(block_size)
    for start in range(0, len(X), CACHE_BLOCK_SIZE):
        block = sums[start : start + CACHE_BLOCK_SIZE]
        tabulate_polynomials(X[start : start + CACHE_BLOCK_SIZE], recurrence, table)
        for term_index in range(len(coefficients)):
            coefficient = coefficients[term_index]
            for i in range(block_size):
                product[i] = coefficient
            for factor_index in range(term_offsets[term_index], term_offsets[term_index + 1]):
                row = factor_rows[factor_index]
                for i in range(block_size):
                    product[i] *= table[row, i]
            for i in range(len(block)):
                block[i] += product[i]
    return sums


@jit_strict
def _sum_term_gradients(
    X: Floats, recurrence: Recurrence, factor_rows: Ints, term_offsets: Ints, coefficients: Floats
) -> Floats:
    offsets = recurrence[-1]
    gradient, block_size = np.zeros(X.shape), min(CACHE_BLOCK_SIZE, len(X))
    table, derivatives = np.zeros((offsets[-1] + 1, block_size)), np.zeros((offsets[-1] + 1, block_size))
    product = np.empty(block_size)
    for start in range(0, len(X), CACHE_BLOCK_SIZE):
        tabulate_derivatives(X[start : start + CACHE_BLOCK_SIZE], recurrence, table, derivatives)
        adjoints = np.zeros(table.shape)  # the derivative of the sum with respect to each entry of the table
        for term_index in range(len(coefficients)):
            for factor_index in range(term_offsets[term_index], term_offsets[term_index + 1]):
                coefficient, adjoint_row = coefficients[term_index], factor_rows[factor_index]
                for i in range(block_size):
                    product[i] = coefficient
                for other_index in range(term_offsets[term_index], term_offsets[term_index + 1]):
                    row = factor_rows[other_index]
                    if other_index != factor_index:
                        for i in range(block_size):
                            product[i] *= table[row, i]
                for i in range(block_size):
                    adjoints[adjoint_row, i] += product[i]
        block = gradient[start : start + CACHE_BLOCK_SIZE]
        for j in range(X.shape[1]):
            for row in range(offsets[j] + 1, offsets[j + 1] + 1):
                for i in range(len(block)):
                    block[i, j] += adjoints[row, i] * derivatives[row, i]
    return gradient
