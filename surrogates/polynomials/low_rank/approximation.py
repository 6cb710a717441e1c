"""The predictor of a sum of products of univariate polynomials."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numba import njit

from ..._utils.arrays import Floats, Ints, multiply_others
from ..._utils.jit import jit_strict
from ..._utils.schema import Stored, check_invariant, stored_as
from ...data.training_data import TrainingData
from ..basis import CACHE_BLOCK_SIZE, Basis, Recurrence, tabulate_derivatives, tabulate_polynomials
from ..continuation import FitRange, estimate_extrapolation_error
lazy from ...distributions.quantile_tables import QuantileTable
lazy from ..variance_decomposition import LowRankDecomposition, decompose_low_rank

_MAX_ERROR_ESTIMATE_ROW_COUNT = 1000


@stored_as("LowRank")
@dataclass(frozen=True)
class LowRankApproximation:
    """Σᵣ weights[r] Πⱼ Σₖ factors[j][k, r] pⱼₖ(xⱼ), where the columns of each factor have unit norm."""

    basis: Annotated[Basis, Stored("basis")]
    weights: Annotated[Floats, Stored("weights", axes="r")]
    factors: Annotated[list[Floats], Stored("factors", axes="d")]
    fit_range: Annotated[FitRange | None, Stored("fit_range")] = None
    # The relative error of the search on its folds. The training error vanishes for an interpolating fit.
    held_out_error: Annotated[float, Stored("held_out_error")] = 0.0

    seconds_per_row = 2e-7

    def check_invariants(self) -> None:
        shapes = [factor.shape for factor in self.factors]
        expected = [(int(degree) + 1, len(self.weights)) for degree in self.basis.degrees]
        check_invariant(shapes == expected, f"factors have shapes {shapes}, expected {expected}")

    def predict_mean(self, X: Floats) -> Floats:
        return _sum_products(X, *self._layout)

    def predict_gradient(self, X: Floats) -> Floats:
        return _sum_product_gradients(X, *self._layout)

    def decompose_variance(self, marginals: Sequence[QuantileTable]) -> LowRankDecomposition:
        return decompose_low_rank(self.basis, self.weights, self.factors, marginals)

    def estimate_relative_error(self, data: TrainingData) -> float:
        subset = data.subsample(_MAX_ERROR_ESTIMATE_ROW_COUNT, 0)
        squared_errors = (subset.y - self.predict_mean(subset.X)) ** 2
        training_error = np.average(squared_errors, weights=subset.sample_weight) / (subset.y.var() or 1)
        return max(float(training_error), self.held_out_error)

    def estimate_extrapolation_error(self, X: Floats) -> Floats:
        return estimate_extrapolation_error(self, X)

    def compute_degree_variances(self) -> list[Floats]:
        inner_products = np.array([factor.T @ factor for factor in self.factors])
        other_products = multiply_others(inner_products) * np.outer(self.weights, self.weights)
        return [
            np.maximum(np.sum(factor @ products * factor, axis=1), 0)
            for factor, products in zip(self.factors, other_products, strict=True)
        ]

    @cached_property
    def _layout(self) -> tuple[Recurrence, Floats, Floats]:
        return self.basis.recurrence, np.concatenate(self.factors), self.weights


@jit_strict
def _sum_products(X: Floats, recurrence: Recurrence, factors: Floats, weights: Floats) -> Floats:
    offsets = recurrence[-1]
    sums, block_size = np.zeros(len(X)), min(CACHE_BLOCK_SIZE, len(X))
    table = np.zeros((offsets[-1] + 1, block_size))
    product, factor_values = np.empty(block_size), np.empty(block_size)
    for start in range(0, len(X), CACHE_BLOCK_SIZE):
        block = sums[start : start + CACHE_BLOCK_SIZE]
        tabulate_polynomials(X[start : start + CACHE_BLOCK_SIZE], recurrence, table)
        for r in range(len(weights)):
            for i in range(block_size):
                product[i] = weights[r]
            for j in range(X.shape[1]):
                _evaluate_factor(table, offsets, factors, j, r, factor_values)
                for i in range(block_size):
                    product[i] *= factor_values[i]
            for i in range(len(block)):
                block[i] += product[i]
    return sums


@jit_strict
def _sum_product_gradients(X: Floats, recurrence: Recurrence, factors: Floats, weights: Floats) -> Floats:
    offsets = recurrence[-1]
    gradient, feature_count, block_size = np.zeros(X.shape), X.shape[1], min(CACHE_BLOCK_SIZE, len(X))
    table, derivatives = np.zeros((offsets[-1] + 1, block_size)), np.zeros((offsets[-1] + 1, block_size))
    factor_values, factor_derivatives = np.empty((feature_count, block_size)), np.empty(block_size)
    prefix_products, suffix_product = np.ones((feature_count + 1, block_size)), np.empty(block_size)
    for start in range(0, len(X), CACHE_BLOCK_SIZE):
        block = gradient[start : start + CACHE_BLOCK_SIZE]
        tabulate_derivatives(X[start : start + CACHE_BLOCK_SIZE], recurrence, table, derivatives)
        for r in range(len(weights)):
            for j in range(feature_count):
                _evaluate_factor(table, offsets, factors, j, r, factor_values[j])
                for i in range(block_size):
                    prefix_products[j + 1, i] = prefix_products[j, i] * factor_values[j, i]
            for i in range(block_size):
                suffix_product[i] = weights[r]
            for j in range(feature_count - 1, -1, -1):
                _evaluate_factor(derivatives, offsets, factors, j, r, factor_derivatives)
                for i in range(len(block)):
                    block[i, j] += prefix_products[j, i] * factor_derivatives[i] * suffix_product[i]
                    suffix_product[i] *= factor_values[j, i]
    return gradient


@njit(inline="always")
def _evaluate_factor(table: Floats, offsets: Ints, factors: Floats, j: int, r: int, result: Floats) -> None:
    """Write factor `r` of feature `j` into `result`, or its derivative if `table` holds derivatives."""
    constant = factors[offsets[j] + j, r]
    for i in range(len(result)):
        result[i] = constant * table[0, i]
    for row in range(offsets[j] + 1, offsets[j + 1] + 1):
        coefficient = factors[row + j, r]
        for i in range(len(result)):
            result[i] += coefficient * table[row, i]
