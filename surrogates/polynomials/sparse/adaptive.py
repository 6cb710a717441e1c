"""Adaptive basis growth around the relevant terms, guided by a coefficient prior learned from the data."""

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Floats
from ...data.splits import Split
from ...data.training_data import TrainingData
from ...data.weighted_rows import compute_row_scales
from ..coefficient_prior import CoefficientPrior, create_initial_parameters
from ..indices import MultiIndices, find_distinct_terms
from .candidates import CandidateSpace
from .ridge import RidgeFit, compute_normal_equations_if_cheaper


@dataclass(frozen=True)
class _AdaptationSettings:
    """The tuning constants of basis adaptation, for an output of variance 1.

    Attributes
    ----------
    max_round_count : int
        The number of times that the basis is selected from new candidates.
    pilot_round_count : int
        The number of rounds that assume an accurate fit, before the noise estimate decides.
    newton_step_count : int
        The number of updates of the prior parameters and the noise variance in each round.
    terms_per_row, min_term_count, min_terms_per_feature : float, int, int
        The target size of the basis is the largest of these three.
    max_term_count, max_terms_per_feature : int
        The size is limited to the larger of these two.
    initial_candidate_ratio : int
        The limit on the initial candidates, as a multiple of the size of the basis.
    parent_divisor : int
        The size of the basis over the number of leading terms whose neighbors become candidates.
    min_t_statistic, significant_priority : float
        A term whose coefficient is this many posterior standard deviations from zero is significant. Its
        priority in the next round is multiplied by the second value.
    min_signal_to_noise : float
        A term is dropped if its priority times the rows is below this multiple of the noise variance.
    initial_noise_variance : float
        The noise variance before the first update.
    max_noise_decrease, max_noise_increase : float
        The largest factors by which the noise variance may change in one update.
    min_noise_variance_per_row : float
        Below this times the rows, the normal equations lose all precision.
    regularization_factor, max_regularization_step_count : float, int
        Each step of `regularize_prior` multiplies the noise variance by this factor, or divides the prior
        variances by it for each degree above 1.
    pruning_tolerance : float
        The total mean square of the pruned terms, as a fraction of the estimation error.
    """

    max_round_count: int = 10
    pilot_round_count: int = 2
    newton_step_count: int = 2
    terms_per_row: float = 2.5
    min_term_count: int = 150
    min_terms_per_feature: int = 3
    max_term_count: int = 800
    max_terms_per_feature: int = 2
    initial_candidate_ratio: int = 4
    parent_divisor: int = 3
    min_t_statistic: float = 4.0
    significant_priority: float = 1000.0
    min_signal_to_noise: float = 1e-3
    initial_noise_variance: float = 0.2
    max_noise_decrease: float = 100.0
    max_noise_increase: float = 10.0
    min_noise_variance_per_row: float = 1e-13
    regularization_factor: float = 3.0
    max_regularization_step_count: int = 10
    pruning_tolerance: float = 0.005


_SETTINGS = _AdaptationSettings()


@dataclass(frozen=True)
class LearnedPrior:
    """A set of terms, with the constant first, the prior variances of their coefficients, and the noise."""

    multi_indices: MultiIndices
    variances: Floats
    noise_variance: float

    def fit_posterior(self, term_values: Floats, y: Floats) -> RidgeFit:
        normal_equations = compute_normal_equations_if_cheaper(term_values, y)
        return RidgeFit(term_values, y, self.variances, self.noise_variance, normal_equations)


def learn_prior(space: CandidateSpace, data: TrainingData, significant_terms: MultiIndices) -> LearnedPrior:
    """Alternate between fitting a `CoefficientPrior` and adding the neighbors of the largest terms.

    `significant_terms` have priority in the first round.
    """
    # Duplicate rows are averaged, because equal outputs would drive the noise estimate to zero.
    sites, weights = data.duplicate_labels, compute_row_scales(data) ** 2
    counts, weight_sums = np.bincount(sites), np.bincount(sites, weights)
    *columns, y = (np.bincount(sites, weights * column) / weight_sums for column in (*data.X.T, data.y))
    X, site_scales = np.column_stack(columns), np.sqrt(weight_sums / counts)
    y, table = y * site_scales, space.basis.evaluate_polynomials(X, site_scales)

    term_count = _compute_basis_size(*X.shape)
    prior_parameters, noise_variance = create_initial_parameters(X.shape[1]), _SETTINGS.initial_noise_variance
    candidates = space.generate_initial_terms(_SETTINGS.initial_candidate_ratio * term_count)
    for round_index in range(_SETTINGS.max_round_count):
        # The stricter limit on growth could itself keep the noise estimate high, so the first rounds omit it.
        relative_error = noise_variance if round_index >= _SETTINGS.pilot_round_count else 0.0
        candidates, labels = find_distinct_terms(np.concatenate([significant_terms, candidates]))
        prior = CoefficientPrior(candidates, space.compute_log_growth(candidates, relative_error))
        priorities = prior.compute_variances(prior_parameters)
        priorities[labels[: len(significant_terms)]] *= _SETTINGS.significant_priority
        priorities[0] = np.inf
        top_indices = np.argsort(-priorities, kind="stable")[:term_count]
        is_detectable = priorities[top_indices] * len(y) > _SETTINGS.min_signal_to_noise * noise_variance
        multi_indices = candidates[top_indices[is_detectable]]

        prior = CoefficientPrior(multi_indices, space.compute_log_growth(multi_indices, relative_error))
        term_values = space.basis.evaluate_terms(table, multi_indices)
        normal_equations = compute_normal_equations_if_cheaper(term_values, y)
        previous_noise_variance = noise_variance
        for _ in range(_SETTINGS.newton_step_count):
            variances = prior.compute_variances(prior_parameters)
            fit = RidgeFit(term_values, y, variances, noise_variance, normal_equations)
            prior_parameters = prior.take_newton_step(
                prior_parameters, variances, fit.coefficients, fit.effective_dofs
            )
            noise_variance = _update_noise_variance(fit)
        if noise_variance == previous_noise_variance:
            break

        posterior_variances = variances * (1 - fit.effective_dofs)
        is_significant = fit.coefficients**2 > _SETTINGS.min_t_statistic**2 * posterior_variances
        significant_terms = multi_indices[is_significant]
        ranking = np.argsort(-(fit.coefficients**2 + posterior_variances))
        parents = multi_indices[ranking[: term_count // _SETTINGS.parent_divisor]]
        candidates = np.concatenate([multi_indices, space.generate_neighbors(parents)])
    return LearnedPrior(
        multi_indices, prior.compute_variances(prior_parameters), noise_variance * counts.mean()
    )


def regularize_prior(
    prior: LearnedPrior, term_values: Floats, y: Floats, folds: list[Split] | None
) -> tuple[LearnedPrior, float]:
    """Strengthen the shrinkage of `prior` while the validation error decreases. Return it and that error.

    The error is the mean squared error on `folds`, or by leave-one-out without them. The likelihood assumes
    independent rows, so it mistakes a group effect for a high-degree signal.
    """
    training_sets = [np.arange(len(y))] if folds is None else [train for train, _ in folds]
    fits = [prior.fit_posterior(term_values.take(train, axis=1), y[train]) for train in training_sets]

    def compute_error(trial: LearnedPrior) -> float:
        refits = [
            replace(fit, prior_variances=trial.variances, noise_variance=trial.noise_variance) for fit in fits
        ]
        if folds is None:
            return refits[0].loo_error
        residuals = [
            y[test] - fit.coefficients @ term_values[:, test]
            for fit, (_, test) in zip(refits, folds, strict=True)
        ]
        return float(np.mean(np.concatenate(residuals) ** 2))

    best_prior, best_error, factor = prior, compute_error(prior), _SETTINGS.regularization_factor
    damping = factor ** -np.maximum(prior.multi_indices.sum(axis=1) - 1.0, 0)
    for _ in range(_SETTINGS.max_regularization_step_count):
        trials = [
            replace(best_prior, noise_variance=best_prior.noise_variance * factor),
            replace(best_prior, variances=best_prior.variances * damping),
        ]
        errors = [compute_error(trial) for trial in trials]
        if not min(errors) < best_error:
            break
        best_prior, best_error = trials[np.argmin(errors)], min(errors)
    return best_prior, best_error


def prune_prior(prior: LearnedPrior, term_values: Floats, y: Floats, row_count: int) -> LearnedPrior:
    """Sort the terms of `prior` by descending mean square, and drop the negligible ones.

    The dropped terms sum to far less than the estimation error of a fit to `row_count` rows.
    """
    fit = prior.fit_posterior(term_values, y)
    mean_squares = fit.coefficients**2 * np.maximum(np.mean(term_values**2, axis=1), 1)
    order = np.append(0, 1 + np.argsort(-mean_squares[1:], kind="stable"))
    tail_sums = np.cumsum(mean_squares[order][::-1])[::-1]
    threshold = _SETTINGS.pruning_tolerance * fit.loo_error * fit.effective_dofs.sum() / row_count
    kept_indices = order[: max(1, np.count_nonzero(tail_sums > threshold))]
    return LearnedPrior(
        prior.multi_indices[kept_indices], prior.variances[kept_indices], prior.noise_variance
    )


def _compute_basis_size(row_count: int, feature_count: int) -> int:
    target = max(
        _SETTINGS.terms_per_row * row_count,
        _SETTINGS.min_term_count,
        _SETTINGS.min_terms_per_feature * feature_count,
    )
    return min(int(target), max(_SETTINGS.max_term_count, _SETTINGS.max_terms_per_feature * feature_count))


def _update_noise_variance(fit: RidgeFit) -> float:
    """Return the noise estimate of `fit`, limited in its change and bounded below."""
    estimate = np.clip(
        fit.estimate_noise_variance(),
        fit.noise_variance / _SETTINGS.max_noise_decrease,
        fit.noise_variance * _SETTINGS.max_noise_increase,
    )
    return max(float(estimate), _SETTINGS.min_noise_variance_per_row * len(fit.y))
