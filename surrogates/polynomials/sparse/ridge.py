"""Least squares with a normal prior on each coefficient."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from ..._utils.arrays import Floats
from ..._utils.linalg import cholesky_with_jitter
from .least_squares import correct_loo_error

_RELATIVE_JITTERS = np.append(0, 10.0 ** np.arange(-14, 3, 2))
_MAX_PRIMAL_TERMS_PER_ROW = 1.3  # with more terms, the dual form is cheaper


class NormalEquations(NamedTuple):
    """The inner products of the terms with each other and with the outputs."""

    gram: Floats
    output_products: Floats


@dataclass(frozen=True)
class RidgeFit:
    """The posterior of the coefficients for the given `prior_variances` and `noise_variance`.

    With `normal_equations`, which may cover more rows than `term_values`, it solves the primal form, whose
    size is the number of terms. Otherwise it solves the dual form, whose size is the number of rows.
    """

    term_values: Floats
    y: Floats
    prior_variances: Floats
    noise_variance: float
    normal_equations: NormalEquations | None = None

    @cached_property
    def coefficients(self) -> Floats:
        if self.normal_equations is None:
            return self.prior_variances * (self.term_values @ self._solve_system(self.y))
        return self._prior_stds * self._solve_system(self._prior_stds * self.normal_equations.output_products)

    @cached_property
    def effective_dofs(self) -> Floats:
        """MacKay's γ: the fraction of each coefficient's prior variance that the data remove."""
        if self.normal_equations is None:
            return self.prior_variances * _sum_column_squares(self._whiten_columns(self.term_values.T))
        return np.maximum(1 - self.noise_variance * _sum_column_squares(self._inverse_cholesky), 0)

    @cached_property
    def loo_error(self) -> float:
        """The mean squared leave-one-out error, with the prior held fixed."""
        if self.normal_equations is None:
            loo_residual = self._solve_system(self.y) / _sum_column_squares(self._inverse_cholesky)
        else:
            leverages = _sum_column_squares(
                self._whiten_columns(self.term_values * self._prior_stds[:, None])
            )
            loo_residual = (self.y - self.coefficients @ self.term_values) / np.maximum(1 - leverages, 1e-15)
        return float(np.mean(loo_residual**2))

    def estimate_noise_variance(self) -> float:
        """Return MacKay's update: the residual sum of squares over the residual degrees of freedom."""
        residual = self.y - self.coefficients @ self.term_values
        return float(residual @ residual / max(len(self.y) - self.effective_dofs.sum(), 1e-9))

    def compute_corrected_loo_error(self, row_count: int) -> float:
        """Return `loo_error` corrected for a fit to `row_count` rows.

        The term count is the effective one, and the trace is the coefficients' total variance for unit noise.
        """
        if self.normal_equations is None:
            trace = self.prior_variances**2 @ _sum_column_squares(self._solve_system(self.term_values.T))
        else:
            inverse = self._inverse_cholesky.T @ self._inverse_cholesky
            trace = self.prior_variances @ (
                np.diag(inverse) - self.noise_variance * _sum_column_squares(inverse)
            )
        return correct_loo_error(self.loo_error, row_count, self.effective_dofs.sum(), float(trace))

    @cached_property
    def _prior_stds(self) -> Floats:
        return np.sqrt(self.prior_variances)

    @cached_property
    def _cholesky(self) -> Floats:
        if self.normal_equations is None:
            scaled_values = self.term_values * self._prior_stds[:, None]
            matrix = scaled_values.T @ scaled_values
        else:
            matrix = self.normal_equations.gram * self._prior_stds * self._prior_stds[:, None]
        diagonal = matrix.diagonal().copy()
        factor = cholesky_with_jitter(
            matrix.T, diagonal + self.noise_variance, _RELATIVE_JITTERS, diagonal, lower=True
        )
        # The last jitter makes any finite matrix positive definite. After an overflow, the fit scores NaN.
        return np.full(matrix.shape, np.nan) if factor is None else factor

    @cached_property
    def _inverse_cholesky(self) -> Floats:
        return lapack.dtrtri(self._cholesky, lower=True)[0]

    def _whiten_columns(self, matrix: Floats) -> Floats:
        return blas.dtrmm(1.0, self._inverse_cholesky, matrix, lower=True)

    def _solve_system(self, right_hand_side: Floats) -> Floats:
        return lapack.dpotrs(self._cholesky, right_hand_side, lower=True)[0]


def accumulate_normal_equations(blocks: Iterable[tuple[Floats, Floats]]) -> NormalEquations:
    """Return the normal equations, summed over `blocks` of (term values, outputs)."""
    gram = output_products = np.zeros(())
    for term_values, y in blocks:
        gram, output_products = gram + term_values @ term_values.T, output_products + term_values @ y
    return NormalEquations(gram, output_products)


def compute_normal_equations_if_cheaper(term_values: Floats, y: Floats) -> NormalEquations | None:
    """Return the normal equations for a `RidgeFit`, or None if its dual form is cheaper."""
    if len(term_values) < _MAX_PRIMAL_TERMS_PER_ROW * len(y):
        return accumulate_normal_equations([(term_values, y)])
    return None


def _sum_column_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)
