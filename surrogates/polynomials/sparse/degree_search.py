"""The search over degrees and q-norms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._utils.early_stopping import EarlyStopping
from ..._utils.parallel import show_progress
from ...data.training_data import TrainingData
from ...data.weighted_rows import compute_row_scales
from ..indices import MultiIndices, TooManyTermsError
from . import bcs, lar, ols, omp
from .candidates import CandidateSpace
from .least_squares import EXACT_FIT_ERROR, Selection

SOLVERS = {"lar": lar.select_terms, "omp": omp.select_terms, "bcs": bcs.select_terms, "ols": ols.select_terms}
MAX_AUTO_DEGREE = 30


@dataclass(frozen=True)
class _DegreeSearchSettings:
    """The tuning constants of the search. Scores are mean squared errors for an output of variance 1.

    Attributes
    ----------
    auto_q_values : tuple of float
        The q-norms that "auto" searches.
    max_auto_element_count : int
        The limit on rows times candidate terms in an automatic search.
    auto_terms_per_row, min_auto_term_limit : int
        The candidate terms of an automatic search are also limited to the larger of the first times the rows
        and the second.
    max_element_count, min_elements_per_term : int
        The limit on rows times candidate terms of any basis (2 GB), and the lowest row count it assumes.
    max_ols_term_count : int
        The limit on the terms of ordinary least squares.
    improvement_ratio : float
        A trial is accepted if its score is below this multiple of the best score.
    exact_fit_score : float
        The search ends at a score below this.
    n_iter_no_change : int
        The number of degrees without improvement that ends the search. It exceeds 1 because odd and even
        functions improve only at every other degree.
    poor_fit_score, poor_fit_n_iter_no_change : float, int
        From this score up, the search continues for longer, because relevant terms may have higher degrees.
    max_unpenalized_growth : float
        If an expansion's extrapolation growth exceeds this, its score is multiplied by their ratio.
    """

    auto_q_values: tuple[float, ...] = (0.5, 0.75, 1.0)
    max_auto_element_count: int = 2_000_000
    auto_terms_per_row: int = 20
    min_auto_term_limit: int = 500
    max_element_count: int = 250_000_000
    min_elements_per_term: int = 100
    max_ols_term_count: int = 10_000
    improvement_ratio: float = 0.99
    exact_fit_score: float = 100 * EXACT_FIT_ERROR
    n_iter_no_change: int = 2
    poor_fit_score: float = 0.5
    poor_fit_n_iter_no_change: int = 4
    max_unpenalized_growth: float = 30.0


_SETTINGS = _DegreeSearchSettings()


@dataclass(frozen=True)
class Trial:
    """The selection of a solver among the `candidates` of one `degree` and `q`."""

    candidates: MultiIndices
    selection: Selection
    score: float
    degree: int
    q: float

    @property
    def selected_terms(self) -> MultiIndices:
        return self.candidates[self.selection.term_indices]

    @property
    def is_exact(self) -> bool:
        return self.selection.score < _SETTINGS.exact_fit_score

    def is_better_than(self, other: Trial | None) -> bool:
        return other is None or self.score < _SETTINGS.improvement_ratio * other.score


class DegreeSearch:
    """The trials of one `solver` on `data`, whose output has variance 1."""

    def __init__(
        self, space: CandidateSpace, data: TrainingData, solver: str, random_state: int | None
    ) -> None:
        row_scales = compute_row_scales(data)
        self.space, self.y, self.solver = space, data.y * row_scales, solver
        self.table = space.basis.evaluate_polynomials(data.X, row_scales)
        needs_folds = solver in ("omp", "bcs") or not data.has_independent_rows
        self.folds = data.create_inner_folds(random_state) if needs_folds else None

    def find_best_trial(
        self, degrees: Sequence[int] | None, q_values: Sequence[float] | None, budget_divisor: int = 1
    ) -> Trial:
        """Increase the degree while the score improves, with each q whose basis is new and not too large.

        None for `degrees` or `q_values` stands for "auto". Then `budget_divisor` divides the limit on the
        size of a basis.
        """
        best: Trial | None = None
        stopping, size_error, row_count = EarlyStopping(), None, len(self.y)
        auto_limit = _compute_auto_term_limit(row_count) // budget_divisor
        basis_signatures: set[tuple[int, int]] = set()
        with show_progress("Polynomial degrees") as advance_progress:
            for degree in degrees or range(1, MAX_AUTO_DEGREE + 1):
                has_new_trial = False
                for q in q_values or _SETTINGS.auto_q_values:
                    limit = auto_limit if best and (degrees is None or q_values is None) else None
                    try:
                        candidates = generate_candidates(self.space, degree, q, row_count, self.solver, limit)
                    except TooManyTermsError as error:
                        size_error = error
                        break
                    if (signature := (len(candidates), int(candidates.sum()))) not in basis_signatures:
                        basis_signatures.add(signature)
                        trial, has_new_trial = self.run_trial(candidates, degree, q), True
                        if trial.is_better_than(best):
                            best = trial
                advance_progress()
                if best is None and degrees is None:
                    return self.run_trial(self.space.generate_terms(0, 1.0, 1), 0, 1.0)
                if best is None:
                    raise ValueError(str(size_error))
                stopping.add_score(best.score)
                n_iter_no_change = (
                    _SETTINGS.n_iter_no_change
                    if best.score < _SETTINGS.poor_fit_score or not has_new_trial
                    else _SETTINGS.poor_fit_n_iter_no_change
                )
                if stopping.should_stop(n_iter_no_change) or best.is_exact:
                    break
        assert best is not None
        return best

    def run_trial(self, candidates: MultiIndices, degree: int, q: float) -> Trial:
        """Run the solver on `candidates`. `degree` and `q` only label the result."""
        selection = SOLVERS[self.solver](
            self.space.basis.evaluate_terms(self.table, candidates), self.y, self.folds
        )
        # Held-out rows cannot reveal divergence between or just beyond the rows, but the terms' growth does.
        log_growth = self.space.compute_log_growth(candidates[selection.term_indices], selection.score)
        growth = float(selection.coefficients**2 @ np.exp(log_growth.clip(max=300)))
        score = selection.score * max(1, growth / _SETTINGS.max_unpenalized_growth)
        return Trial(candidates, selection, score, degree, q)


def generate_candidates(
    space: CandidateSpace, degree: int, q: float, row_count: int, solver: str, limit: int | None = None
) -> MultiIndices:
    """Return the terms of `degree` and `q`, or raise `TooManyTermsError` if `solver` cannot fit that many."""
    if solver == "ols":
        max_term_count = min(row_count, _SETTINGS.max_ols_term_count)
        reason = f"least squares on {row_count:,} rows can determine"
        advice = "Lower degree or q, add rows, or use solver='lar'"
    else:
        elements_per_term = max(row_count, space.feature_count, _SETTINGS.min_elements_per_term)
        max_term_count = _SETTINGS.max_element_count // elements_per_term
        reason = f"fits in memory with {row_count:,} rows"
        advice = "Lower degree or q, or set max_interaction"
    try:
        return space.generate_terms(degree, q, min(max_term_count, limit or max_term_count))
    except TooManyTermsError as error:
        raise TooManyTermsError(
            f"The basis is too large: {error}, the maximum that {reason}. {advice}."
        ) from None


def _compute_auto_term_limit(row_count: int) -> int:
    return min(
        _SETTINGS.max_auto_element_count // row_count,
        max(_SETTINGS.auto_terms_per_row * row_count, _SETTINGS.min_auto_term_limit),
    )
