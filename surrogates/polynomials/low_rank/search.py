"""The cross-validated search for the rank and the degree of a low-rank approximation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.early_stopping import EarlyStopping
from ..._utils.parallel import show_progress
from ..._utils.thread_limits import single_blas_thread
from ...data.splits import Split
from ...data.training_data import TrainingData
from ...data.weighted_rows import compute_output_moments, compute_row_scales
from ...distributions.joint import InputsLike
from ..basis import Basis
from ..continuation import FitRange, continue_polynomial
from ..extrapolation import MAX_ACCURATE_ERROR, LogGrowth
from .als import ALSFit
from .approximation import LowRankApproximation
from .initialization import fit_first_product, propose_next_product

MAX_ROW_COUNT = 50_000


@dataclass(frozen=True)
class _SearchSettings:
    """The tuning constants of the search. Errors are mean squared errors for an output of variance 1.

    Attributes
    ----------
    auto_ranks, auto_degrees : sequence of int
        The values that "auto" searches. The intercept may add 1 to the rank.
    max_search_row_count : int
        The size of the subsample on which the search runs.
    max_fold_count : int
        The number of inner folds that score a candidate.
    max_test_distance : float
        An accurate fit is scored on the rows within this fraction of the range beyond a fold's training rows.
    intermediate_sweep_count : int
        The number of sweeps between two added products.
    candidate_sweep_count : int
        The number of sweeps for each candidate.
    final_sweep_count, min_final_sweep_count : int
        The number of sweeps of the final fit. It is scaled by the subsample's fraction of the rows, down to
        the minimum.
    n_iter_no_change : int
        The number of consecutive candidates without improvement that ends the increase of a hyperparameter.
    min_unknown_limit, unknowns_per_row : int
        Above rank 1, the unknowns are limited to the larger of the first and the second times the rows.
    exact_fit_error : float
        The search ends at an error below this.
    improvement_ratio : float
        A candidate is accepted if its error is below this multiple of the best error.
    low_noise_error, low_noise_improvement_ratio : float
        The stricter ratio applies up to this error, because without noise more sweeps alone give small gains.
    """

    auto_ranks: Sequence[int] = range(1, 20)
    auto_degrees: Sequence[int] = (2, 3, 5, 8, 12, 20)
    max_search_row_count: int = 2500
    max_fold_count: int = 3
    max_test_distance: float = 0.05
    intermediate_sweep_count: int = 2
    candidate_sweep_count: int = 12
    final_sweep_count: int = 60
    min_final_sweep_count: int = 6
    n_iter_no_change: int = 2
    min_unknown_limit: int = 600
    unknowns_per_row: int = 2
    exact_fit_error: float = 1e-20
    improvement_ratio: float = 0.97
    low_noise_error: float = 0.02
    low_noise_improvement_ratio: float = 0.85


_SETTINGS = _SearchSettings()


def fit_low_rank(
    data: TrainingData,
    ranks: list[int] | None,
    degrees: list[int] | None,
    inputs: InputsLike | None,
    random_state: int | None,
) -> LowRankApproximation:
    """Return the best approximation of `data`. None for `ranks` or `degrees` stands for `LRA`'s "auto"."""
    # The intercept takes up one product, which would exceed a specified rank.
    fit_intercept, is_degree_auto, all_data = ranks is None, degrees is None, data
    ranks, degrees = list(ranks or _SETTINGS.auto_ranks), list(degrees or _SETTINGS.auto_degrees)
    with single_blas_thread, np.errstate(over="ignore", invalid="ignore"):
        basis = Basis.from_data(data, inputs, degrees[-1])
        if not np.ptp(data.y) or not basis.degrees.any():
            return _create_constant(basis.truncate_degrees(0 * basis.degrees), data.y.mean(), ranks[0])
        data = data.subsample(MAX_ROW_COUNT, random_state)
        log_growth = LogGrowth.from_data(basis, data, inputs is not None, is_degree_auto)
        mean, scale = compute_output_moments(data)
        center = mean if fit_intercept else 0.0
        data = replace(data, y=(data.y - center) / scale)
        problem = _Problem(basis, _compute_sweep_order(data), log_growth, fit_intercept, is_degree_auto)
        search_data = data.subsample(_SETTINGS.max_search_row_count, random_state)
        fit, degree, held_out_error = _search_rank_and_degree(
            problem, search_data, ranks, degrees, random_state
        )
        sweep_count = max(
            _SETTINGS.final_sweep_count * len(search_data) // len(data), _SETTINGS.min_final_sweep_count
        )
        error = fit.iterate_until_converged(*problem.build_table(data, slice(None), degree), sweep_count)
    approximation = problem.build_approximation(fit, degree, center, scale)
    # A fold's fit has fewer rows and sweeps, so its error says nothing about a final fit that is exact.
    error = error if error < _SETTINGS.exact_fit_error else max(error, held_out_error)
    approximation = replace(approximation, held_out_error=float(error * scale**2 / all_data.y.var()))
    if is_degree_auto:
        return continue_polynomial(approximation, all_data, error, inputs)
    return replace(approximation, fit_range=FitRange.from_data(all_data, error))


@dataclass(frozen=True)
class _Problem:
    """The part of the problem that all ranks, degrees and folds share."""

    basis: Basis
    sweep_order: Ints
    log_growth: LogGrowth
    fit_intercept: bool
    is_continued: bool

    def clip_degrees(self, degree: int) -> Ints:
        """Return each feature's degree when the basis is limited to `degree`."""
        return self.basis.degrees.clip(max=degree)

    def build_table(self, data: TrainingData, rows: Ints | slice, degree: int) -> tuple[Floats, Floats]:
        """Return the polynomials up to `degree` and the outputs at `rows`, as `ALSFit` takes them."""
        basis = self.basis.truncate_degrees(self.clip_degrees(degree))
        table_rows = [basis.get_table_rows(j) for j in self.sweep_order]
        table, row_scales = (
            basis.evaluate_polynomials(data.X[rows])[np.concatenate(table_rows)],
            compute_row_scales(data)[rows],
        )
        table[: len(table_rows[0])] *= row_scales
        return table, data.y[rows] * row_scales

    def fit_candidate(
        self, warm_start: ALSFit | None, rank: int, degree: int, data: TrainingData, rows: Ints | slice
    ) -> ALSFit:
        """Return the fit of `rank` and `degree`, initialized from the smaller fit `warm_start`."""
        (table, y), degrees = (
            self.build_table(data, rows, degree),
            self.clip_degrees(degree)[self.sweep_order],
        )
        if warm_start is None or rank == 1:
            log_growth = [
                LogGrowth(*(growth[self.basis.get_table_rows(j)] for growth in self.log_growth))
                for j in self.sweep_order
            ]
            fit = fit_first_product(ALSFit(degrees, log_growth), table, y, self.fit_intercept)
        else:
            fit = warm_start.copy()
            fit.increase_degrees(degrees)
        while len(fit.weights) < rank:
            if len(fit.weights) < rank - 1:
                fit.iterate_until_converged(table, y, _SETTINGS.intermediate_sweep_count)
            fit.add_product(*propose_next_product(fit, table, y))
        fit.iterate_until_converged(table, y, _SETTINGS.candidate_sweep_count)
        return fit

    def cross_validate_candidate(
        self,
        warm_starts: Sequence[ALSFit | None],
        data: TrainingData,
        folds: list[Split],
        rank: int,
        degree: int,
    ) -> tuple[float, list[ALSFit]]:
        """Return the mean squared error of `rank` and `degree` on `folds`, and the fit of each fold."""
        fits, residuals, is_near = [], [], []
        for warm_start, (train, test) in zip(warm_starts, folds, strict=True):
            fits.append(self.fit_candidate(warm_start, rank, degree, data, train))
            test_table, test_y = self.build_table(data, test, degree)
            residuals.append(test_y - fits[-1].predict(test_table))
            low, high = data.X[train].min(axis=0), data.X[train].max(axis=0)
            margin = _SETTINGS.max_test_distance * (high - low)
            is_near.append((data.X[test].clip(low - margin, high + margin) == data.X[test]).all(axis=1))
        squared_errors = np.concatenate(residuals) ** 2
        # One far row would rule out the degrees that an accurate fit needs and its continuation makes safe.
        near_errors = squared_errors[np.concatenate(is_near)]
        if (
            self.is_continued
            and 2 * len(near_errors) > len(squared_errors)
            and near_errors.mean() < MAX_ACCURATE_ERROR
        ):
            squared_errors = near_errors
        return float(np.nan_to_num(squared_errors.mean(), nan=np.inf)), fits

    def build_approximation(
        self, fit: ALSFit, degree: int, center: float, scale: float
    ) -> LowRankApproximation:
        """Return `center + scale * fit`, with the products by descending weight and the intercept last."""
        basis = self.basis.truncate_degrees(self.clip_degrees(degree))
        product_order, intercept = np.argsort(-fit.weights), center + scale * fit.intercept
        weights = scale * fit.weights[product_order]
        factors = [
            fit.coefficients[fit.rows_by_feature[j]][:, product_order] for j in np.argsort(self.sweep_order)
        ]
        if abs(intercept) > 1e-12 * scale:
            constant = _create_constant(basis, intercept, 1)
            weights = np.append(weights, constant.weights)
            factors = [np.hstack(pair) for pair in zip(factors, constant.factors, strict=True)]
        return LowRankApproximation(basis, weights, factors)


def _search_rank_and_degree(
    problem: _Problem, data: TrainingData, ranks: list[int], degrees: list[int], random_state: int | None
) -> tuple[ALSFit, int, float]:
    """Increase the degree and the rank in turn while the error improves.

    Return a fit, its degree, and its held-out error, which is 0 if there is nothing to search.
    """
    if len(ranks) == len(degrees) == 1:
        return problem.fit_candidate(None, ranks[0], degrees[0], data, slice(None)), degrees[0], 0.0
    folds = data.create_inner_folds(random_state)[: _SETTINGS.max_fold_count]
    max_unknown_count = max(_SETTINGS.min_unknown_limit, _SETTINGS.unknowns_per_row * len(data))
    max_degree = problem.basis.degrees.max()
    degrees = [degree for index, degree in enumerate(degrees) if not index or degrees[index - 1] < max_degree]
    best = {"rank": ranks[0], "degree": degrees[0]}
    best_error, best_fits = problem.cross_validate_candidate([None] * len(folds), data, folds, **best)
    with show_progress("Ranks and degrees") as advance_progress:
        for iteration, (name, values) in enumerate(cycle({"degree": degrees, "rank": ranks}.items())):
            fits, stopping, previous_best = best_fits, EarlyStopping(), best
            stopping.add_score(best_error)
            for value in values[values.index(best[name]) + 1 :]:
                candidate = best | {name: value}
                unknown_count = candidate["rank"] * np.sum(problem.clip_degrees(candidate["degree"]) + 1)
                if (
                    stopping.should_stop(_SETTINGS.n_iter_no_change)
                    or best_error < _SETTINGS.exact_fit_error
                    or (unknown_count > max_unknown_count and candidate["rank"] > 1)
                ):
                    break
                error, fits = problem.cross_validate_candidate(fits, data, folds, **candidate)
                if _is_improvement(error, best_error):
                    best, best_error, best_fits = candidate, error, fits
                stopping.add_score(best_error)
                advance_progress()
            if iteration and best is previous_best:
                break
    return best_fits[0], best["degree"], best_error


def _is_improvement(error: float, best_error: float) -> bool:
    is_noisy = best_error > _SETTINGS.low_noise_error
    return error < best_error * (
        _SETTINGS.improvement_ratio if is_noisy else _SETTINGS.low_noise_improvement_ratio
    )


def _compute_sweep_order(data: TrainingData) -> Ints:
    """Order the features by their correlation with the output, so that the column order has no effect."""
    centered = data.X - data.X.mean(axis=0)
    correlations = np.abs(
        ((data.y - compute_output_moments(data)[0]) * compute_row_scales(data) ** 2) @ centered
    ) / np.linalg.norm(centered, axis=0)
    return np.argsort(-np.nan_to_num(correlations), kind="stable")


def _create_constant(basis: Basis, value: float, rank: int) -> LowRankApproximation:
    """Return the constant `value` as a tensor of `rank` products, of which only the first is nonzero."""
    factors = [np.repeat(np.eye(degree + 1, 1), rank, axis=1) for degree in basis.degrees]
    return LowRankApproximation(basis, value * np.eye(rank)[0], factors)
