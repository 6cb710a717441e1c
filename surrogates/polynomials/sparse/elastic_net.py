"""The elastic net on all terms of a total degree, by scikit-learn's coordinate descent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from ..._utils.arrays import Floats, Ints
from ..._utils.early_stopping import EarlyStopping
from ..._utils.parallel import show_progress
from ..._utils.schema import Stored, stored_as
from ..._utils.thread_limits import single_blas_thread
from ..._utils.warning_filters import ignore_warnings
from ...data.splits import Split
from ...data.training_data import TrainingData
from ...data.weighted_rows import compute_output_moments, compute_row_scales
from ..basis import Basis
from ..continuation import FitRange, continue_polynomial
from ..expansion import Expansion
from ..expansion_predictor import ExpansionPredictor
from ..indices import MultiIndices, TooManyTermsError, generate_multi_indices
from .ridge import accumulate_normal_equations


@dataclass(frozen=True)
class _ElasticNetSettings:
    """The tuning constants of the elastic net.

    Attributes
    ----------
    max_gram_term_count : int
        Up to this many terms, only the Gram matrix is stored, for any number of rows.
    max_element_count, min_elements_per_term : int
        The limit on rows times terms if the term values are stored, and the lowest row count it assumes.
    max_test_element_count : int
        The limit on test rows times terms in each fold.
    alpha_ratio, alpha_count : float, int
        The path starts at the smallest alpha that selects no term, and decreases geometrically.
    n_iter_no_change, improvement_ratio : int, float
        The path ends after this many steps without an error below this multiple of the best.
    plateau_ratio, plateau_n_iter_no_change : float, int
        Until the error is below this multiple of the first, the path continues for longer, because the error
        can plateau before the relevant terms enter.
    max_working_set_count : int
        The number of working sets for each alpha.
    min_entering_count : int
        A working set may add this many terms, or as many as are active if that is more.
    kkt_tolerance : float
        The fraction by which an inactive term's gradient may exceed the penalty at convergence.
    screening_margin : float
        An inactive term joins the working set if its gradient is within this fraction of the penalty.
    tolerance_per_alpha, max_tolerance, max_iteration_count : float, float, int
        The stopping rule of coordinate descent.
    """

    max_gram_term_count: int = 4000
    max_element_count: int = 60_000_000
    min_elements_per_term: int = 100
    max_test_element_count: int = 8_000_000
    alpha_ratio: float = 0.6
    alpha_count: int = 32
    n_iter_no_change: int = 2
    improvement_ratio: float = 0.995
    plateau_ratio: float = 0.5
    plateau_n_iter_no_change: int = 4
    max_working_set_count: int = 8
    min_entering_count: int = 100
    kkt_tolerance: float = 0.02
    screening_margin: float = 0.2
    tolerance_per_alpha: float = 0.03
    max_tolerance: float = 1e-4
    max_iteration_count: int = 100


_SETTINGS = _ElasticNetSettings()


@stored_as("ElasticNetFit")
@dataclass(frozen=True)
class ElasticNetFit(ExpansionPredictor):
    """The nonzero terms of an elastic net, and its penalty."""

    expansion: Annotated[Expansion, Stored("expansion")]
    alpha: Annotated[float, Stored("alpha")]
    l1_ratio: Annotated[float, Stored("l1_ratio")]
    candidate_count: Annotated[int, Stored("candidates")]


def fit_elastic_net(
    data: TrainingData, degree: int, alpha: float | None, l1_ratios: Sequence[float], random_state: int | None
) -> ElasticNetFit:
    """Return the fit with the lowest cross-validated error among `l1_ratios`. None searches `alpha` too."""
    basis = Basis.from_data(data, None, degree)
    multi_indices = _generate_candidates(basis, degree, len(data))
    center, scale = compute_output_moments(data)
    if len(multi_indices) == 1 or not np.ptp(data.y):
        constant = Expansion(basis, multi_indices[:1], np.array([center]))
        return ElasticNetFit(constant, 0.0, 1.0, len(multi_indices))
    y, row_scales = (data.y - center) / scale, compute_row_scales(data)

    with single_blas_thread:
        problem = _Problem.from_data(basis, multi_indices, data.X, y, row_scales)
        splits = data.create_inner_folds(random_state) if alpha is None or len(l1_ratios) > 1 else []
        folds = [_Fold.from_split(basis, multi_indices, data.X, y, row_scales, split) for split in splits]
        error_sum, l1_ratio, alphas = _select_penalty(problem, folds, alpha, l1_ratios)
        coefficients = np.zeros(len(multi_indices))
        for path_alpha in alphas:
            coefficients = problem.solve_coefficients(path_alpha, l1_ratio, coefficients)

    kept_indices = np.append(0, 1 + np.flatnonzero(coefficients[1:]))
    coefficients *= scale
    coefficients[0] += center
    expansion = Expansion(basis, multi_indices[kept_indices], coefficients[kept_indices])
    if alpha is None:
        weight_sum = sum(fold.test_values[0] @ fold.test_values[0] for fold in folds)
        expansion = continue_polynomial(expansion, data, error_sum / weight_sum, None)
    else:
        residuals = (data.y - expansion.predict_mean(data.X)) * row_scales / scale
        expansion = replace(expansion, fit_range=FitRange.from_data(data, np.mean(residuals**2)))
    return ElasticNetFit(expansion, float(alphas[-1]), l1_ratio, len(multi_indices))


@dataclass(frozen=True)
class _Problem:
    """The centered nonconstant terms and outputs, times the square roots of weights of mean 1.

    With more rows than terms, `matrix` is the Gram matrix of the terms instead.
    """

    matrix: Floats
    is_gram: bool
    output_products: Floats
    term_means: Floats
    y: Floats
    y_mean: float

    @classmethod
    def from_data(
        cls, basis: Basis, multi_indices: MultiIndices, X: Floats, y: Floats, row_scales: Floats
    ) -> _Problem:
        row_scales = row_scales / np.sqrt(np.mean(row_scales**2))
        y_mean = np.average(y, weights=row_scales**2)
        scaled_y = (y - y_mean) * row_scales
        if len(multi_indices) > min(len(y), _SETTINGS.max_gram_term_count):
            term_values = basis.evaluate_terms(basis.evaluate_polynomials(X), multi_indices[1:])
            means = (
                term_values.mean(axis=1) if (row_scales == 1).all() else term_values @ row_scales**2 / len(y)
            )
            term_values -= means[:, None]
            term_values *= row_scales
            return cls(term_values, False, term_values @ scaled_y, means, scaled_y, y_mean)
        gram, output_products = accumulate_normal_equations(
            basis.iterate_blocks(multi_indices, X, y - y_mean, row_scales)
        )
        means = gram[0, 1:] / len(y)
        return cls(
            gram[1:, 1:] - np.outer(len(y) * means, means), True, output_products[1:], means, scaled_y, y_mean
        )

    def solve_coefficients(self, alpha: float, l1_ratio: float, warm_start: Floats) -> Floats:
        """Return the coefficients, with the constant first, starting from `warm_start`.

        Most coefficients stay zero, so coordinate descent runs on a working set of active and entering terms.
        """
        coefficients = warm_start[1:].copy()
        for iteration in range(_SETTINGS.max_working_set_count):
            active_indices = np.flatnonzero(coefficients)
            fitted = coefficients[active_indices] @ self.matrix[active_indices]
            gradient = np.abs(self.output_products - (fitted if self.is_gram else self.matrix @ fitted))
            violations = np.where(coefficients == 0, gradient / (len(self.y) * alpha * l1_ratio) - 1, -1)
            if iteration and violations.max() < _SETTINGS.kkt_tolerance:
                break
            top_indices = np.argsort(-violations)[: max(len(active_indices), _SETTINGS.min_entering_count)]
            entering_indices = top_indices[violations[top_indices] > -_SETTINGS.screening_margin]
            working_set = np.union1d(active_indices, entering_indices)
            if len(working_set):
                coefficients[working_set] = self._run_coordinate_descent(
                    working_set, coefficients[working_set], alpha, l1_ratio
                )
        return np.append(self.y_mean - coefficients @ self.term_means, coefficients)

    @ignore_warnings(ConvergenceWarning)
    def _run_coordinate_descent(
        self, working_set: Ints, warm_start: Floats, alpha: float, l1_ratio: float
    ) -> Floats:
        rows = self.matrix[working_set]
        return enet_path(
            # With `precompute`, only the shape of this matrix is read.
            np.broadcast_to(0.0, (len(self.y), len(working_set))),
            self.y,
            l1_ratio=l1_ratio,
            alphas=[alpha],
            precompute=rows.take(working_set, axis=1) if self.is_gram else rows @ rows.T,
            Xy=self.output_products[working_set],
            coef_init=warm_start,
            check_input=False,
            random_state=0,  # unused, but without it a number is drawn from NumPy's global generator
            tol=min(_SETTINGS.tolerance_per_alpha * alpha, _SETTINGS.max_tolerance),
            max_iter=_SETTINGS.max_iteration_count,
        )[1][:, 0]


class _Fold(NamedTuple):
    """The training problem of a fold, and the term values and the outputs of its test rows."""

    problem: _Problem
    test_values: Floats
    test_y: Floats

    @classmethod
    def from_split(
        cls, basis: Basis, multi_indices: MultiIndices, X: Floats, y: Floats, row_scales: Floats, split: Split
    ) -> _Fold:
        train, test = split
        test = test[:: 1 + len(test) * len(multi_indices) // _SETTINGS.max_test_element_count]
        test_values = basis.evaluate_terms(
            basis.evaluate_polynomials(X[test], row_scales[test]), multi_indices
        )
        problem = _Problem.from_data(basis, multi_indices, X[train], y[train], row_scales[train])
        return cls(problem, test_values, y[test] * row_scales[test])


def _select_penalty(
    problem: _Problem, folds: list[_Fold], alpha: float | None, l1_ratios: Sequence[float]
) -> tuple[float, float, Floats]:
    """Return the lowest error on `folds`, its l1_ratio, and the path that ends at `alpha` or the best one."""
    max_gradient = max(np.abs(problem.output_products).max() / len(problem.y), 1e-12)
    results = []
    for l1_ratio in l1_ratios:
        alphas = max_gradient / l1_ratio * _SETTINGS.alpha_ratio ** np.arange(_SETTINGS.alpha_count)
        if alpha is not None:
            alphas = np.append(alphas[alphas > alpha], alpha)
        errors = _cross_validate_path(alphas, l1_ratio, folds, stop_early=alpha is None)
        best_index = int(np.argmin(errors)) if alpha is None else len(alphas) - 1
        results.append((errors[best_index], l1_ratio, alphas[: best_index + 1]))
    return min(results, key=lambda result: result[0])


def _cross_validate_path(
    alphas: Floats, l1_ratio: float, folds: list[_Fold], stop_early: bool
) -> list[float]:
    """Return the sum of squared errors on `folds` for each of `alphas`. `stop_early` may end the path."""
    coefficients, errors = [np.zeros(len(fold.test_values)) for fold in folds], []
    stopping = EarlyStopping()
    with show_progress("Penalties") as advance_progress:
        for alpha in alphas:
            errors.append(0.0)
            for index, fold in enumerate(folds):
                coefficients[index] = fold.problem.solve_coefficients(alpha, l1_ratio, coefficients[index])
                errors[-1] += float(np.sum((fold.test_y - coefficients[index] @ fold.test_values) ** 2))
            stopping.add_score(errors[-1])
            advance_progress()
            n_iter_no_change = (
                _SETTINGS.n_iter_no_change
                if min(errors) < _SETTINGS.plateau_ratio * errors[0]
                else _SETTINGS.plateau_n_iter_no_change
            )
            if stop_early and stopping.should_stop(n_iter_no_change, _SETTINGS.improvement_ratio):
                break
    return errors


def _generate_candidates(basis: Basis, degree: int, row_count: int) -> MultiIndices:
    """Return all terms up to the total `degree`, or raise `TooManyTermsError` above the memory limit."""
    elements_per_term = max(row_count, len(basis.degrees), _SETTINGS.min_elements_per_term)
    limit = max(_SETTINGS.max_gram_term_count, _SETTINGS.max_element_count // elements_per_term)
    try:
        return generate_multi_indices(basis.degrees, degree, limit=limit)
    except TooManyTermsError:
        raise TooManyTermsError(
            f"The basis is too large: degree={degree} in {len(basis.degrees)} inputs gives more than "
            f"{limit:,} terms, the maximum that fits in memory with {row_count:,} rows. Lower degree, remove "
            "inputs, or use PCE()."
        ) from None
