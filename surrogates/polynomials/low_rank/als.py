"""Alternating least squares for a sum of products, with a learned prior on the factors' coefficients."""

import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.linalg import lapack

from ..._utils.arrays import Floats, Ints, multiply_others
from ..._utils.linalg import try_cholesky
from ...data.weighted_rows import compute_scaled_means
from ..coefficient_prior import CoefficientPrior, create_initial_parameters
from ..extrapolation import LogGrowth

MAX_RANK = 50


@dataclass(frozen=True)
class _ALSSettings:
    """The tuning constants of alternating least squares, for outputs of variance about 1.

    Attributes
    ----------
    prior_means : tuple of float
        The `global_means` of the coefficient prior. The first offsets the extra input that marks a product.
    initial_noise_variance : float
        The noise variance before the first sweep.
    min_residual_dof_fraction : float
        The lower bound on the residual degrees of freedom, as a fraction of the rows, in the noise estimate.
    min_scale_ratio : float
        The lower bound on the scale of a product's prior, as a multiple of the product's initial weight.
    exact_fit_error : float
        A mean squared residual below this is an exact fit. It is also the lowest noise variance.
    relative_tolerance, n_iter_no_change : float, int
        The sweeps stop when the error changes by less than this fraction this many times in a row.
    max_joint_unknown_count, max_joint_element_count : int
        The limits on the unknowns, and on unknowns times rows, for a Levenberg-Marquardt step.
    initial_damping, min_damping, max_damping : float
        The damping of a Levenberg-Marquardt step. The sweeps use the minimum.
    damping_floor_per_row : float
        The damping is proportional to the diagonal of the normal equations plus this times the rows.
    step_fractions, damping_divisors : tuple of float
        The step lengths to try in turn, and the divisor of the damping if each of them is accepted.
    damping_multiplier : float
        The factor on the damping if no step length is accepted.
    """

    prior_means: tuple[float, ...] = (3, -2.5, -1.9, -0.5, 0, 0)
    initial_noise_variance: float = 0.1
    min_residual_dof_fraction: float = 0.1
    min_scale_ratio: float = 2.0
    exact_fit_error: float = 1e-30
    relative_tolerance: float = 0.02
    n_iter_no_change: int = 2
    max_joint_unknown_count: int = 600
    max_joint_element_count: int = 20_000_000
    initial_damping: float = 1e-3
    min_damping: float = 1e-12
    max_damping: float = 1.0
    damping_floor_per_row: float = 0.01
    step_fractions: tuple[float, ...] = (1.0, 0.3)
    damping_divisors: tuple[float, ...] = (5.0, 0.5)
    damping_multiplier: float = 10.0


_SETTINGS = _ALSSettings()


class ALSFit:
    """The mutable fit of intercept + Σᵣ weights[r] Πⱼ vⱼᵣ(xⱼ), for outputs of variance about 1.

    Row i of `coefficients`, and of every `table` argument, belongs to the polynomial of degree
    `degree_by_row[i]` in feature `feature_by_row[i]`. The coefficients of each factor vⱼᵣ have unit norm. The
    penalty is the noise variance times Σ (weight · coefficient)² / prior variance.

    With sample weights, `y`, the predictions and the first feature's rows of `table` are multiplied by the
    square roots of the weights. Row 0 of `table` then holds those roots.
    """

    def __init__(self, degrees: Ints, log_growth_by_feature: list[LogGrowth]) -> None:
        self.log_growth_by_feature = log_growth_by_feature
        self.fit_intercept, self.intercept = False, 0.0
        self.noise_variance, self.damping = _SETTINGS.initial_noise_variance, _SETTINGS.initial_damping
        self.prior_parameters = create_initial_parameters(len(degrees) + MAX_RANK)
        self.weights = self.min_scales = np.zeros(0)
        self._set_layout(degrees)
        self.coefficients = np.zeros((len(self.feature_by_row), 0))

    def predict(self, table: Floats) -> Floats:
        """Return the prediction at each point of `table`."""
        return self.intercept * table[0] + self.weights @ self._evaluate_factors(table).prod(axis=0)

    def copy(self) -> Self:
        duplicate = copy.copy(self)
        duplicate.coefficients, duplicate.weights = self.coefficients.copy(), self.weights.copy()
        return duplicate

    def increase_degrees(self, degrees: Ints) -> None:
        """Extend each feature's factors to `degrees`, with zeros for the new coefficients."""
        old_features, old_degrees, old_coefficients = (
            self.feature_by_row,
            self.degree_by_row,
            self.coefficients,
        )
        self._set_layout(degrees)
        self.coefficients = np.zeros((len(self.feature_by_row), len(self.weights)))
        self.coefficients[self.row_offsets[old_features] + old_degrees] = old_coefficients

    def add_product(self, coefficients: Floats, weight: float) -> None:
        """Add a product with the given `coefficients` and `weight`, which increases the rank by 1."""
        self.coefficients = np.column_stack([self.coefficients, coefficients])
        self.weights = np.append(self.weights, weight)
        self._normalize_factors()
        self.min_scales = np.append(self.min_scales, max(_SETTINGS.min_scale_ratio * self.weights[-1], 1e-15))

    def iterate_until_converged(self, table: Floats, y: Floats, max_sweep_count: int) -> float:
        """Run up to `max_sweep_count` sweeps, and return the mean squared residual."""
        is_nonconstant, prior = self.degree_by_row > 0, self._create_prior()
        use_joint_step = self.coefficients.size <= min(
            _SETTINGS.max_joint_unknown_count, _SETTINGS.max_joint_element_count // len(y)
        )
        error, converged_count = np.inf, 0
        for _ in range(max_sweep_count):
            # A small product's prior is relative to its weight. The lower bound keeps it from collapsing.
            scales = np.maximum(self.weights, self.min_scales).clip(max=1)
            variances = prior.compute_variances(self.prior_parameters)
            penalties = np.zeros(self.coefficients.shape)
            penalties[is_nonconstant] = self.noise_variance / (
                variances[1:].reshape(-1, len(scales)) * scales**2
            )
            effective_dofs = np.append(1, self._run_sweep(table, y, penalties)[is_nonconstant])
            scaled_coefficients = np.append(0, (self.coefficients * self.weights / scales)[is_nonconstant])
            self.prior_parameters = prior.take_newton_step(
                self.prior_parameters, variances, scaled_coefficients, effective_dofs
            )
            if use_joint_step:
                self._take_joint_step(table, y, penalties)
            previous_error, error = error, float(np.mean((y - self.predict(table)) ** 2))
            residual_dof_fraction = max(
                1 - (effective_dofs.sum() + len(scales)) / len(y), _SETTINGS.min_residual_dof_fraction
            )
            self.noise_variance = max(error / residual_dof_fraction, _SETTINGS.exact_fit_error)
            is_converged = abs(previous_error - error) < _SETTINGS.relative_tolerance * error
            converged_count = converged_count + 1 if is_converged else 0
            if converged_count >= _SETTINGS.n_iter_no_change or error < _SETTINGS.exact_fit_error:
                break
        return error

    def _run_sweep(self, table: Floats, y: Floats, penalties: Floats) -> Floats:
        """Update each feature's factors in turn. Return each coefficient's effective degrees of freedom."""
        factor_values, effective_dofs = self._evaluate_factors(table), np.empty(penalties.shape)
        prefix_product, suffix_products = np.ones(factor_values.shape[1:]), np.ones(factor_values.shape)
        suffix_products[:-1] = np.cumprod(factor_values[:0:-1], axis=0)[::-1]
        for j, rows in enumerate(self.rows_by_feature):
            other_factors = prefix_product * suffix_products[j]
            ridge = self._compute_ridge(penalties)[rows]
            residual = y - self.intercept * table[0] - self.weights @ (other_factors * factor_values[j])
            design = (table[rows, None] * other_factors).reshape(-1, len(y))
            step, intercept_step, cholesky = self._solve_step(
                design, table[0], residual, ridge, self.coefficients[rows], _SETTINGS.min_damping
            )
            inverse_cholesky = lapack.dtrtri(cholesky, lower=True)[0]
            inverse_diagonal = np.einsum("ij,ij->j", inverse_cholesky, inverse_cholesky).reshape(ridge.shape)
            effective_dofs[rows] = np.maximum(1 - ridge * inverse_diagonal, 0)
            solution = self.coefficients[rows] * self.weights + step
            norms = np.sqrt(np.einsum("ij,ij->j", solution, solution))
            np.divide(solution, norms, out=self.coefficients[rows], where=norms > 0)
            self.weights, self.intercept = norms, self.intercept + intercept_step
            prefix_product *= self.coefficients[rows].T @ table[rows]
        return effective_dofs

    def _take_joint_step(self, table: Floats, y: Floats, penalties: Floats) -> None:
        """Take a Levenberg-Marquardt step in all factors, which helps where the sweeps converge slowly."""
        factor_values, residual = self._evaluate_factors(table), y - self.predict(table)
        design = (table[:, None] * multiply_others(factor_values)[self.feature_by_row]).reshape(-1, len(y))
        objective, ridge = self._compute_objective(table, y, penalties), self._compute_ridge(penalties)
        step, intercept_step, _ = self._solve_step(
            design, table[0], residual, ridge, self.coefficients, self.damping
        )
        for fraction, divisor in zip(_SETTINGS.step_fractions, _SETTINGS.damping_divisors, strict=True):
            trial: ALSFit = self.copy()
            trial.coefficients += fraction * step / np.maximum(self.weights, 1e-100)
            trial.intercept += fraction * intercept_step
            trial._normalize_factors()
            if trial._compute_objective(table, y, penalties) < objective:
                self.coefficients, self.weights = trial.coefficients, trial.weights
                self.intercept = trial.intercept
                self.damping = max(self.damping / divisor, _SETTINGS.min_damping)
                return
        self.damping = min(self.damping * _SETTINGS.damping_multiplier, _SETTINGS.max_damping)

    def _solve_step(
        self,
        design: Floats,
        row_scales: Floats,
        residual: Floats,
        ridge: Floats,
        coefficients: Floats,
        damping: float,
    ) -> tuple[Floats, float, Floats]:
        """Return the steps in weight · coefficient and in the intercept, and the system's Cholesky factor."""
        means = compute_scaled_means(design, row_scales) if self.fit_intercept else np.zeros(len(design))
        design -= means[:, None] * row_scales
        normal_matrix = design @ design.T
        gradient = design @ residual - (ridge * coefficients * self.weights).ravel()
        normal_matrix.flat[:: len(normal_matrix) + 1] += ridge.ravel() + damping * (
            normal_matrix.diagonal() + _SETTINGS.damping_floor_per_row * len(residual)
        )
        cholesky = try_cholesky(normal_matrix.T, lower=True, overwrite=True)
        if (
            cholesky is None
            or not np.isfinite(step := lapack.dpotrs(cholesky, gradient, lower=True)[0]).all()
        ):
            return np.zeros(ridge.shape), 0.0, np.diag(np.sqrt(ridge.ravel() + 1e-30))
        intercept_step = (
            compute_scaled_means(residual, row_scales) - step @ means if self.fit_intercept else 0.0
        )
        return step.reshape(ridge.shape), float(intercept_step), cholesky

    def _compute_ridge(self, penalties: Floats) -> Floats:
        """Return each coefficient's penalty plus that of the other features' factors, which scale with it."""
        feature_penalties = np.add.reduceat(penalties * self.coefficients**2, self.row_offsets[:-1])
        other_penalties = np.maximum(feature_penalties.sum(axis=0) - feature_penalties, 0)
        return penalties + other_penalties[self.feature_by_row]

    def _compute_objective(self, table: Floats, y: Floats, penalties: Floats) -> float:
        penalty = np.sum(penalties * (self.coefficients * self.weights) ** 2)
        return float(np.sum((y - self.predict(table)) ** 2) + penalty)

    def _evaluate_factors(self, table: Floats) -> Floats:
        """Return the values of the factors, with shape (features, products, points of `table`)."""
        return np.array([self.coefficients[rows].T @ table[rows] for rows in self.rows_by_feature])

    def _normalize_factors(self) -> None:
        norms = np.sqrt(np.add.reduceat(self.coefficients**2, self.row_offsets[:-1]))
        self.coefficients = self.coefficients / norms[self.feature_by_row]
        self.weights = self.weights * norms.prod(axis=0)

    def _set_layout(self, degrees: Ints) -> None:
        self.row_offsets = np.append(0, np.cumsum(degrees + 1))
        self.rows_by_feature = [slice(start, stop) for start, stop in pairwise(self.row_offsets)]
        self.feature_by_row = np.repeat(np.arange(len(degrees)), degrees + 1)
        self.degree_by_row = np.arange(len(self.feature_by_row)) - self.row_offsets[self.feature_by_row]

    def _create_prior(self) -> CoefficientPrior:
        """Return the prior, in which each product is an extra input.

        The prior thus has parameters for the products, for the features, and for their pairs.
        """
        rows, product_indices = np.nonzero(np.outer(self.degree_by_row, np.ones(len(self.weights))))
        feature_count, term_indices = len(self.rows_by_feature), 1 + np.arange(len(rows))
        multi_indices = np.zeros((1 + len(rows), feature_count + MAX_RANK), np.int16)
        multi_indices[term_indices, self.feature_by_row[rows]] = self.degree_by_row[rows]
        multi_indices[term_indices, feature_count + product_indices] = 1
        growth_by_feature = [
            growth.select_growth(self.noise_variance) for growth in self.log_growth_by_feature
        ]
        log_growth = [growth_by_feature[self.feature_by_row[row]][self.degree_by_row[row]] for row in rows]
        return CoefficientPrior(multi_indices, np.array([0.0, *log_growth]), _SETTINGS.prior_means)
