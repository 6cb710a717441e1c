"""The candidate models of `AutoSurrogate`, and their validation."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from .._utils.arrays import Floats, Ints
from .._utils.parallel import run_tasks
from .._utils.thread_limits import single_blas_thread
from ..core.surrogate import Surrogate
from ..data.residual_weights import compute_residual_weights, compute_weighted_variance
from ..data.splits import Split
from ..data.training_data import TrainingData
from ..ensemble.weighted_average import Ensemble
from ..ensemble.weights import compute_ensemble_weights
from ..gp.candidates import Candidate
from ..gp.kriging_fit import KrigingFit
from ..gp.search import KrigingOptions, fit_candidates
from .kriging import Kriging
from .pce import PCE
from .vecchia_gp import VecchiaGP


@dataclass(frozen=True)
class _SelectionSettings:
    """The tuning constants of the selection of members.

    Attributes
    ----------
    kriging_candidate_count : int
        The number of best Kriging structures that may become members.
    max_loo_error_ratio : float
        A polynomial is validated if its optimistic leave-one-out MSE is below this multiple of Kriging's.
    max_rmse_ratio : float
        A polynomial, or Kriging as a whole, is dropped above this multiple of the lowest RMSE on the folds.
    noisy_fit_mse : float
        Above this MSE, as a fraction of the output's variance, a model for noisy data is added.
    max_relative_residual : float
        The limit on a residual over the output's range, so that an outlier counts but cannot overflow.
    min_fold_count, held_out_row_count : int
        Large data is validated on one of at least this many folds, which has about this many rows at most.
    max_refit_row_count : int
        With more rows, the members are not refitted, because the held-out rows would add almost nothing.
    max_separate_site_count : int
        A table whose near-duplicate rows are separate runs counts as large above this many sites.
    """

    kriging_candidate_count: int = 8
    max_loo_error_ratio: float = 2.0
    max_rmse_ratio: float = 1.5
    noisy_fit_mse: float = 0.02
    max_relative_residual: float = 100
    min_fold_count: int = 5
    held_out_row_count: int = 4000
    max_refit_row_count: int = 100_000
    max_separate_site_count: int = 2500


_SETTINGS = _SelectionSettings()


def fit_dense_ensemble(data: TrainingData, random_state: int | None, n_jobs: int | None) -> Ensemble:
    """Combine the best Kriging structures for `data` with the polynomials that have a comparable error."""
    options = KrigingOptions(random_state=random_state).resolve_near_duplicates(data, np.inf)
    if (
        not options.merge_near_duplicates
        and len(options.create_sites(data)) > _SETTINGS.max_separate_site_count
    ):
        return fit_large_ensemble(data, random_state, n_jobs)
    candidates = fit_candidates(data, options, _SETTINGS.kriging_candidate_count)
    with single_blas_thread:
        kriging_weights = compute_ensemble_weights(
            np.array([candidate.residuals * candidate.score_adjustment for candidate in candidates])
        )
    kriging_mse, folds = candidates[0].relative_mse, data.create_inner_folds(random_state)
    candidates = [candidates[index] for index in np.flatnonzero(kriging_weights)]
    kriging_weights = kriging_weights[kriging_weights > 0]
    kriging_models, kriging_residuals = _validate_kriging_models(candidates, data, folds, random_state)

    polynomials = _fit_polynomials(data, kriging_mse, random_state)
    tasks = [(clone(model), data, *fold) for model in polynomials for fold in folds]
    fold_residuals = np.concatenate([[], *run_tasks(_compute_fold_residuals, tasks, n_jobs, "Validating")])
    polynomial_residuals = fold_residuals.reshape(len(polynomials), kriging_residuals.shape[1])
    if data.sample_weight is not None:
        held_out_weights = data.sample_weight[np.concatenate([test for _, test in folds])]
        noise_variances = kriging_models[0].noise_variance_ / held_out_weights
        factors = compute_residual_weights(kriging_residuals[0], noise_variances)
        kriging_residuals, polynomial_residuals = factors * kriging_residuals, factors * polynomial_residuals
    # The Kriging models compete with the polynomials as one member.
    weights = compute_ensemble_weights(
        np.vstack([kriging_weights @ kriging_residuals, polynomial_residuals]), _SETTINGS.max_rmse_ratio
    )
    return Ensemble.from_members(
        [*kriging_models, *polynomials],
        np.append(weights[0] * kriging_weights, weights[1:]),
        np.vstack([kriging_residuals, polynomial_residuals]),
    )


def fit_large_ensemble(data: TrainingData, random_state: int | None, n_jobs: int | None) -> Ensemble:
    """Combine models for large `data`, weighted by their errors on one held-out fold."""
    fold_count = max(_SETTINGS.min_fold_count, len(data) // _SETTINGS.held_out_row_count)
    train, test = data.folds(fold_count, random_state)[0]
    training_fold, test = data.take(train), test[: 2 * _SETTINGS.held_out_row_count]
    noise_variance = None if data.noise_variance is None else data.noise_variance[test]
    process = VecchiaGP(random_state=random_state, n_jobs=n_jobs).fit_copy(training_fold)
    if data.sample_weight is not None:
        noise_variance = process.noise_variance_ * data.sample_weight[train].mean() / data.sample_weight[test]
    members, residuals = [], []

    def add_member(member: Surrogate) -> None:
        members.append(member)
        errors = _compute_residuals(member, data, test)
        residuals.append(errors * compute_residual_weights(errors, noise_variance))

    add_member(process)
    output_variance = compute_weighted_variance(data.y, data.sample_weight)
    if np.mean(residuals[0] ** 2) > _SETTINGS.noisy_fit_mse * output_variance:
        add_member(clone(process).set_params(kernel="exponential").fit_copy(training_fold))
    if data.noise_variance is None:
        add_member(PCE(random_state=random_state).fit_copy(training_fold))
    residual_matrix = np.array(residuals)
    ensemble = Ensemble.from_members(members, compute_ensemble_weights(residual_matrix), residual_matrix)
    if len(data) > _SETTINGS.max_refit_row_count:
        return ensemble
    return replace(ensemble, members=[member.fit_copy(data) for member in ensemble.members])


def _validate_kriging_models(
    candidates: list[Candidate], data: TrainingData, folds: list[Split], random_state: int | None
) -> tuple[list[Kriging], Floats]:
    """Return `candidates` as fitted models, and their adjusted residuals on `folds`, in closed form."""
    site_index_by_row = candidates[0].sites.site_index_by_row
    held_out_rows = np.concatenate([test for _, test in folds])
    # A site that is in no test fold gets a label of its own.
    fold_labels = len(folds) + np.arange(site_index_by_row.max() + 1)
    for fold_index, (_, test) in enumerate(folds):
        fold_labels[site_index_by_row[test]] = fold_index
    models, residuals = [], []
    with single_blas_thread:
        for candidate in candidates:
            state = KrigingFit.from_posterior(data, candidate.posterior, site_index_by_row)
            models.append(Kriging(random_state=random_state).copy_with_state(data, state))
            errors = data.y - candidate.posterior.predict_held_out(fold_labels)[site_index_by_row]
            residuals.append(errors[held_out_rows] * candidate.score_adjustment)
    return models, np.array(residuals)


def _fit_polynomials(data: TrainingData, kriging_mse: float, random_state: int | None) -> list[PCE]:
    """Return the fitted expansions whose leave-one-out error is comparable to the relative `kriging_mse`."""
    if data.noise_variance is not None:
        return []
    models = [PCE(random_state=random_state)]
    if kriging_mse > _SETTINGS.noisy_fit_mse:
        models.append(PCE(degree=1, random_state=random_state))
    models = [model.fit_copy(data) for model in models]
    return [model for model in models if model.loo_error_ < _SETTINGS.max_loo_error_ratio * kriging_mse]


def _compute_fold_residuals(model: Surrogate, data: TrainingData, train: Ints, test: Ints) -> Floats:
    return _compute_residuals(model.fit_copy(data.take(train)), data, test)


def _compute_residuals(model: Surrogate, data: TrainingData, row_indices: Ints) -> Floats:
    limit = _SETTINGS.max_relative_residual * np.ptp(data.y)
    residuals = data.y[row_indices] - model.output_.predict_mean(data.X[row_indices])
    return np.nan_to_num(residuals, nan=limit).clip(-limit, limit)
