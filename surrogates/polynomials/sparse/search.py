"""The fit of a sparse expansion, from a model's parameters and its training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ..._utils.arrays import Floats
from ..._utils.parameter_checks import (
    check_choice,
    check_count,
    check_fraction,
    convert_to_list,
    is_auto,
    parse_search_values,
)
from ..._utils.schema import Stored, stored_as
from ..._utils.thread_limits import single_blas_thread
from ...data.series import group_series
from ...data.training_data import TrainingData
from ...data.weighted_rows import compute_output_moments, compute_row_scales, limit_weights
from ...distributions.joint import InputsLike
from ..basis import Basis
from ..continuation import FitRange, continue_polynomial
from ..expansion import Expansion
from ..expansion_predictor import ExpansionPredictor
from ..extrapolation import LogGrowth
from ..indices import MultiIndices, find_distinct_terms
from . import ols
from .adaptive import LearnedPrior, learn_prior, prune_prior, regularize_prior
from .candidates import CandidateSpace
from .degree_search import MAX_AUTO_DEGREE, SOLVERS, DegreeSearch, Trial, generate_candidates
from .ridge import RidgeFit, accumulate_normal_equations

MAX_DEGREE = 200


@dataclass(frozen=True)
class _SearchSettings:
    """The tuning constants that combine the degree search with basis adaptation.

    Attributes
    ----------
    max_search_row_count : int
        The size of the subsample on which the search runs.
    adaptive_budget_divisor : int
        The divisor of the degree search's limit on the basis size, if basis adaptation follows.
    selection_bias_row_count : int
        The adapted basis is selected among many terms on the rows that score it. Its score is therefore
        multiplied by exp(this / rows).
    max_shrinkage_error_ratio : float
        The posterior mean is preferred unless its error exceeds LAR's bias-corrected score by this factor.
    min_group_error_ratio, max_group_bias : float
        There are group effects if the error on grouped folds exceeds the leave-one-out error by the first
        factor. The prior is learned on all groups, so adaptation must then lower the error by the second.
    """

    max_search_row_count: int = 5_000
    adaptive_budget_divisor: int = 4
    selection_bias_row_count: int = 30
    max_shrinkage_error_ratio: float = 2.0
    min_group_error_ratio: float = 1.5
    max_group_bias: float = 2.0


_SETTINGS = _SearchSettings()


@stored_as("SparseFit")
@dataclass(frozen=True)
class SparseFit(ExpansionPredictor):
    """An expansion with its terms in the order of their selection or magnitude, and the search's results.

    Both errors are weighted mean squared errors over the unweighted variance of the output.
    """

    expansion: Annotated[Expansion, Stored("expansion")]
    loo_error: Annotated[float, Stored("loo_error")]
    corrected_loo_error: Annotated[float, Stored("corrected_loo_error")]
    degree: Annotated[int, Stored("degree")]
    q: Annotated[float, Stored("q")]
    candidate_count: Annotated[int, Stored("candidates")]
    is_shrunk: Annotated[bool, Stored("shrunk")] = False

    @classmethod
    def from_trial(cls, basis: Basis, trial: Trial) -> SparseFit:
        selection = trial.selection
        expansion = Expansion(basis, trial.selected_terms, selection.coefficients)
        errors = selection.loo_error, selection.corrected_loo_error
        return cls(expansion, *errors, trial.degree, trial.q, len(trial.candidates))

    def estimate_relative_error(self, data: TrainingData) -> float:
        return self.loo_error


def fit_expansion(
    data: TrainingData,
    solver: str,
    degree: object,
    q: object,
    max_interaction: int | None,
    inputs: InputsLike | None,
    random_state: int | None,
    shrink: object = "auto",
) -> SparseFit:
    """Validate the parameters, which are those of `PCE`, and return the best expansion of `data`."""
    check_choice("solver", solver, SOLVERS)
    check_choice("shrink", shrink, ("auto", False))
    degrees, q_values = parse_search_values("degree", degree, 0, MAX_DEGREE), _parse_q_values(q)
    if max_interaction is not None:
        check_count("max_interaction", max_interaction, 1)
    if q_values is None and solver == "ols" and degrees is not None:
        q_values = [1.0]  # least squares with a specified degree uses the full basis of that degree

    are_groups_given = data.groups is not None

    def fit_rows(data: TrainingData) -> SparseFit:
        basis = Basis.from_data(data, inputs, MAX_AUTO_DEGREE if degrees is None else degrees[-1])
        is_basis_fixed = len(degrees or ()) == len(q_values or ()) == 1
        log_growth = LogGrowth.from_data(basis, data, is_basis_fixed or inputs is not None, degrees is None)
        space = CandidateSpace(basis, data.encoder.column_index_by_feature, max_interaction, log_growth)
        center, scale = compute_output_moments(data) if np.ptp(data.y) else (data.y.mean(), 1.0)
        variance_ratio = (scale / data.output_std) ** 2 if np.ptp(data.y) else 1.0
        scaled_data = replace(data, y=(data.y - center) / scale)
        if degrees and q_values and is_basis_fixed:
            fit = _fit_fixed_basis(space, scaled_data, solver, degrees[0], q_values[0], random_state)
        else:
            fit = _search_bases(
                space, scaled_data, solver, degrees, q_values, bool(shrink), are_groups_given, random_state
            )
        coefficients = fit.expansion.coefficients * scale
        coefficients[0] += center
        expansion = replace(fit.expansion, coefficients=coefficients)
        if degrees is None:
            expansion = continue_polynomial(expansion, data, fit.loo_error, inputs)
        else:
            expansion = replace(expansion, fit_range=FitRange.from_data(data, fit.loo_error))
        return replace(
            fit,
            expansion=expansion,
            loo_error=fit.loo_error * variance_ratio,
            corrected_loo_error=fit.corrected_loo_error * variance_ratio,
        )

    with single_blas_thread:
        if degrees is None:
            data = group_series(data)
        if solver != "ols" or degrees is None:
            data = limit_weights(data, lambda rows: fit_rows(rows).predict_mean, random_state)
        return fit_rows(data)


def _parse_q_values(q: object) -> list[float] | None:
    """Return the values of `q` in ascending order, or None for "auto"."""
    if is_auto(q):
        return None
    return sorted(check_fraction("q", value, allow_one=True) for value in convert_to_list("q", q))


def _fit_fixed_basis(
    space: CandidateSpace, data: TrainingData, solver: str, degree: int, q: float, random_state: int | None
) -> SparseFit:
    candidates = generate_candidates(space, degree, q, len(data), solver)
    if solver == "ols":
        selection = ols.fit_blocks(lambda: _iterate_blocks(space.basis, candidates, data))
        trial = Trial(candidates, selection, selection.score, degree, q)
    else:
        trial = DegreeSearch(space, data, solver, random_state).run_trial(candidates, degree, q)
    return SparseFit.from_trial(space.basis, trial)


def _search_bases(
    space: CandidateSpace,
    data: TrainingData,
    solver: str,
    degrees: Sequence[int] | None,
    q_values: Sequence[float] | None,
    shrink: bool,
    are_groups_given: bool,
    random_state: int | None,
) -> SparseFit:
    """Select the terms on a subsample of `data`, and fit them to all rows."""
    basis, search_data = space.basis, data.subsample(_SETTINGS.max_search_row_count, random_state)
    search = DegreeSearch(space, search_data, solver, random_state)
    is_adaptive = not (degrees or q_values or solver == "ols")
    best = search.find_best_trial(degrees, q_values, _SETTINGS.adaptive_budget_divisor if is_adaptive else 1)
    if is_adaptive and not best.is_exact:
        learned_prior = learn_prior(space, search_data, best.selected_terms)
        term_values = basis.evaluate_terms(search.table, learned_prior.multi_indices)
        prior, shrinkage_error = regularize_prior(learned_prior, term_values, search.y, search.folds)
        candidate_count, may_shrink = len(prior.multi_indices), shrink and solver == "lar"
        if search_data.groups is not None and shrinkage_error * _SETTINGS.max_group_bias > best.score:
            loo_error = learned_prior.fit_posterior(term_values, search.y).loo_error
            if shrinkage_error > _SETTINGS.min_group_error_ratio * loo_error:
                grouped_fit = _refit_trial(basis, best, data, search_data)
                if are_groups_given or not may_shrink:
                    return grouped_fit
                # Without the user's groups, a new row may belong to a new series or to a known one.
                prior = prune_prior(learned_prior, term_values, search.y, len(data))
                return _average_fits(
                    grouped_fit, _fit_posterior_mean(basis, prior, data, search, candidate_count)
                )
        prior = prune_prior(prior, term_values, search.y, len(data))
        candidates = find_distinct_terms(np.concatenate([prior.multi_indices, best.selected_terms]))[0]
        trial = search.run_trial(candidates, 0, 1.0)
        selection_bias = np.exp(_SETTINGS.selection_bias_row_count / len(search_data))
        if trial.score * selection_bias < best.score:
            best = replace(trial, degree=_compute_total_degree(trial.selected_terms))
        max_shrinkage_error = _SETTINGS.max_shrinkage_error_ratio * selection_bias * best.score
        if may_shrink and shrinkage_error < max_shrinkage_error:
            return _fit_posterior_mean(basis, prior, data, search, candidate_count)
    return _refit_trial(basis, best, data, search_data)


def _refit_trial(basis: Basis, best: Trial, data: TrainingData, search_data: TrainingData) -> SparseFit:
    """Return the fit of the terms of `best`, which were selected on `search_data`, to all of `data`."""
    if len(search_data) < len(data):
        refit = ols.fit_blocks(lambda: _iterate_blocks(basis, best.selected_terms, data))
        term_indices = best.selection.term_indices[refit.term_indices]
        best = replace(best, selection=replace(refit, term_indices=term_indices))
    return SparseFit.from_trial(basis, best)


def _fit_posterior_mean(
    basis: Basis, prior: LearnedPrior, data: TrainingData, search: DegreeSearch, candidate_count: int
) -> SparseFit:
    """Return the posterior mean for all of `data`, with the leave-one-out error on the rows of `search`."""
    term_values = basis.evaluate_terms(search.table, prior.multi_indices)
    if len(search.y) < len(data):
        normal_equations = accumulate_normal_equations(_iterate_blocks(basis, prior.multi_indices, data))
        fit = RidgeFit(term_values, search.y, prior.variances, prior.noise_variance, normal_equations)
    else:
        fit = prior.fit_posterior(term_values, search.y)
    expansion = Expansion(basis, prior.multi_indices, fit.coefficients)
    errors = fit.loo_error, fit.compute_corrected_loo_error(len(data))
    degree = _compute_total_degree(prior.multi_indices)
    return SparseFit(expansion, *errors, degree, 1.0, candidate_count, is_shrunk=True)


def _average_fits(sparse_fit: SparseFit, shrunk_fit: SparseFit) -> SparseFit:
    """Return the mean of two fits in the same basis. The mean of their errors bounds its error from above."""
    first, second = sparse_fit.expansion, shrunk_fit.expansion
    multi_indices, labels = find_distinct_terms(np.concatenate([first.indices, second.indices]))
    coefficients = np.bincount(labels, np.concatenate([first.coefficients, second.coefficients])) / 2
    order = np.append(0, 1 + np.argsort(-np.abs(coefficients[1:]), kind="stable"))
    return replace(
        shrunk_fit,
        expansion=Expansion(first.basis, multi_indices[order], coefficients[order]),
        loo_error=(sparse_fit.loo_error + shrunk_fit.loo_error) / 2,
        corrected_loo_error=(sparse_fit.corrected_loo_error + shrunk_fit.corrected_loo_error) / 2,
        degree=_compute_total_degree(multi_indices),
    )


def _iterate_blocks(
    basis: Basis, multi_indices: MultiIndices, data: TrainingData
) -> Iterator[tuple[Floats, Floats]]:
    return basis.iterate_blocks(multi_indices, data.X, data.y, compute_row_scales(data))


def _compute_total_degree(multi_indices: MultiIndices) -> int:
    return int(multi_indices.sum(axis=1).max())
