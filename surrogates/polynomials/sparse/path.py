"""The choice of a prefix from the path of a greedy solver."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Floats
from ..._utils.early_stopping import EarlyStopping
from ...data.splits import Split, count_test_rows
from .least_squares import EXACT_FIT_ERROR, IncrementalQR, Selection

MAX_SELECTED_COUNT = 2000

# A greedy solver, which adds one term to the fit before each yield.
type GreedySolver = Callable[[IncrementalQR], Iterator[None]]


@dataclass(frozen=True)
class _PathSettings:
    """The tuning constants of the choice of a prefix.

    Attributes
    ----------
    min_n_iter_no_change, n_iter_no_change_divisor : int
        A path ends after this many steps without improvement, or after its maximum length over the divisor
        if that is more. With few rows, the error often rises before all relevant terms have entered.
    min_t_statistic : float
        A term whose coefficient is within this many standard errors of zero is insignificant.
    saturation_threshold : float
        The ratio of terms to rows above which the error is corrected for selection bias.
    min_biased_error : float
        An error below this is not corrected, because selection alone cannot produce it.
    """

    min_n_iter_no_change: int = 30
    n_iter_no_change_divisor: int = 10
    min_t_statistic: float = 2.5
    saturation_threshold: float = 0.8
    min_biased_error: float = 1e-20


_SETTINGS = _PathSettings()


def select_by_leave_one_out(solver: GreedySolver, term_values: Floats, y: Floats) -> Selection:
    """Return the prefix with the lowest corrected leave-one-out error, without its insignificant terms."""
    fit, steps = _start_path(solver, term_values, y)
    stopping, n_iter_no_change = EarlyStopping(), _compute_n_iter_no_change(fit.capacity)
    stopping.add_score(fit.corrected_loo_errors[0])
    for _ in steps:
        error = fit.corrected_loo_errors[-1]
        if error >= _SETTINGS.min_biased_error:
            error *= _estimate_selection_bias(len(fit.term_indices), *term_values.shape)
        stopping.add_score(error)
        if stopping.should_stop(n_iter_no_change):
            break
    # The error after the removal is biased by two selections, so searches compare the score of the prefix.
    return replace(_remove_insignificant_terms(fit, stopping.best_index + 1, y), score=stopping.best_score)


def select_by_cross_validation(
    solver: GreedySolver, term_values: Floats, y: Floats, folds: list[Split]
) -> Selection:
    """Return the prefix whose length has the lowest error when each of `folds` repeats the selection."""
    fold_paths = [_iterate_test_errors(solver, term_values, y, fold) for fold in folds]
    errors, test_row_count = [next(path) for path in fold_paths], count_test_rows(folds)
    stopping = EarlyStopping()
    n_iter_no_change = _compute_n_iter_no_change(_compute_capacity(len(term_values), len(y)))
    stopping.add_score(sum(errors) / test_row_count)
    for _ in range(1, _compute_capacity(len(term_values), min(len(train) for train, _ in folds))):
        errors = [next(path, last_error) for path, last_error in zip(fold_paths, errors, strict=True)]
        stopping.add_score(sum(errors) / test_row_count)
        if stopping.should_stop(n_iter_no_change):
            break
    fit, steps = _start_path(solver, term_values, y)
    for _ in zip(range(stopping.best_index), steps, strict=False):
        pass
    return replace(fit.select_prefix(len(fit.term_indices)), score=stopping.best_score)


def compute_centered_norms(term_values: Floats) -> Floats:
    """Return the norm of each centered term, or infinity for a constant term so that it is never selected."""
    squared_norms = np.einsum("ij,ij->i", term_values, term_values)
    constant = term_values[0]
    products = term_values.sum(axis=1) if (constant == 1).all() else term_values @ constant
    centered_squares = squared_norms - products**2 / squared_norms[0]
    return np.sqrt(np.where(centered_squares > 1e-12 * squared_norms, centered_squares, np.inf))


def _estimate_selection_bias(term_count: int, candidate_count: int, row_count: int) -> float:
    """Return the factor by which a nearly saturated fit underestimates its error, if candidates exceed rows.

    On pure noise, the best of C subsets has a residual of about C^(-2 / residual degrees of freedom). A
    greedy solver approaches that only as those degrees of freedom vanish, so the factor is phased in.
    """
    threshold = _SETTINGS.saturation_threshold
    saturation = (term_count / row_count - threshold) / (1 - threshold)
    if candidate_count <= row_count or saturation <= 0:
        return 1.0
    log_subset_count = (
        math.lgamma(candidate_count) - math.lgamma(term_count) - math.lgamma(candidate_count - term_count + 1)
    )
    return math.exp(min(2 * log_subset_count / (row_count - term_count) * saturation**2, 100))


def _remove_insignificant_terms(fit: IncrementalQR, term_count: int, y: Floats) -> Selection:
    """Return the first `term_count` terms of `fit`, without the insignificant ones if that lowers the score.

    A spurious term that entered early stays in every prefix, even if later terms make it redundant.
    """
    prefix = fit.select_prefix(term_count)
    noise_variance = max(prefix.loo_error * (1 - term_count / len(y)), EXACT_FIT_ERROR)
    variances = noise_variance * np.sum(fit.inverse_r[:term_count, :term_count] ** 2, axis=0)
    is_significant = prefix.coefficients**2 > _SETTINGS.min_t_statistic**2 * variances
    significant_indices = prefix.term_indices[1:][is_significant[1:]]
    if len(significant_indices) == term_count - 1:
        return prefix
    refit = IncrementalQR(fit.term_values, y, len(significant_indices) + 1)
    for term_index in significant_indices:
        refit.add_term(term_index)
    reduced = refit.select_prefix(len(refit.term_indices))
    return reduced if reduced.score < max(prefix.score, EXACT_FIT_ERROR) else prefix


def _start_path(solver: GreedySolver, term_values: Floats, y: Floats) -> tuple[IncrementalQR, Iterator[None]]:
    """Return the fit of the constant, and an iterator that adds terms until the fit is full or exact."""
    fit = IncrementalQR(term_values, y, _compute_capacity(len(term_values), len(y)))
    min_squared_residual = EXACT_FIT_ERROR * (y @ y)

    def iterate_steps() -> Iterator[None]:
        solver_steps = solver(fit)
        while len(fit.term_indices) < fit.capacity and fit.residual @ fit.residual > min_squared_residual:
            if next(solver_steps, False) is False:
                return
            yield

    return fit, iterate_steps()


def _iterate_test_errors(
    solver: GreedySolver, term_values: Floats, y: Floats, fold: Split
) -> Iterator[float]:
    """Yield the sum of squared errors on the test rows of `fold` after each step."""
    train, test = fold
    fit, steps = _start_path(solver, term_values.take(train, axis=1), y[train])
    test_values, residual = np.empty((fit.capacity, len(test))), y[test]
    while True:
        k = len(fit.term_indices) - 1
        test_values[k] = term_values[fit.term_indices[k], test]
        residual -= fit.projections[k] * (fit.inverse_r[k, : k + 1] @ test_values[: k + 1])
        yield float(residual @ residual)
        if next(steps, False) is False:
            return


def _compute_capacity(candidate_count: int, row_count: int) -> int:
    return max(1, min(candidate_count, row_count - 1, MAX_SELECTED_COUNT))


def _compute_n_iter_no_change(max_step_count: int) -> int:
    return max(max_step_count // _SETTINGS.n_iter_no_change_divisor, _SETTINGS.min_n_iter_no_change)
