"""Estimation of a Gaussian mixture from the ranks of a table's columns."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri
lazy from sklearn.mixture import GaussianMixture

from .._utils.arrays import Floats


@dataclass(frozen=True)
class _MixtureSettings:
    """The tuning constants of the mixture estimate.

    Attributes
    ----------
    gibbs_sweep_count : int
        The sweeps that sample the scores of tied and missing values.
    min_shrinkage : float
        The weight of the identity matrix in a covariance estimate from many rows.
    max_extra_shrinkage : float
        The additional weight with as many columns as rows. It falls with the square of their ratio.
    component_counts : tuple of int
        The mixture sizes that are compared with a single component, in ascending order.
    covariance_regularization, em_tolerance, max_em_iterations, em_start_count
        The arguments `reg_covar`, `tol`, `max_iter` and `n_init` of scikit-learn's `GaussianMixture`.
    """

    gibbs_sweep_count: int = 30
    min_shrinkage: float = 1e-4
    max_extra_shrinkage: float = 0.5
    component_counts: tuple[int, ...] = (2, 3, 5, 8, 12)
    covariance_regularization: float = 0.01
    em_tolerance: float = 0.005
    max_em_iterations: int = 1000
    em_start_count: int = 2


_SETTINGS = _MixtureSettings()


def sample_truncated_normal(mean: Floats, std: Floats, low: Floats, high: Floats, uniforms: Floats) -> Floats:
    """Transform `uniforms` to draws from normal distributions that are truncated to [`low`, `high`]."""
    low_cdf = ndtr((low - mean) / std)
    probabilities = low_cdf + uniforms * (ndtr((high - mean) / std) - low_cdf)
    return np.clip(mean + std * ndtri(np.clip(probabilities, 1e-12, 1 - 1e-12)), low, high)


def sample_latent_scores(codes: Floats, rng: np.random.Generator) -> Floats:
    """Return the normal scores of the ranks in `codes`, with tied and missing values sampled given their row.

    Midranks would underestimate the dependence of a column in which half of the values are zero.
    """
    observed_counts = np.sum(~np.isnan(codes), axis=0)
    min_ranks = stats.rankdata(codes, "min", axis=0, nan_policy="omit")
    max_ranks = stats.rankdata(codes, "max", axis=0, nan_policy="omit")
    low_cdf = np.nan_to_num((min_ranks - 1) / observed_counts, nan=0)
    high_cdf = np.nan_to_num(max_ranks / observed_counts, nan=1)
    scores, is_tied = ndtri((low_cdf + high_cdf) / 2), (high_cdf - low_cdf) * observed_counts > 1.5
    low_scores, high_scores = ndtri(low_cdf), ndtri(high_cdf)
    for _ in range(_SETTINGS.gibbs_sweep_count):
        precision = np.linalg.inv(_estimate_shrunk_covariance(scores))
        for column_index in np.flatnonzero(is_tied.any(axis=0)):
            is_tied_row = is_tied[:, column_index]
            entries = is_tied_row, column_index
            std = precision[column_index, column_index] ** -0.5
            mean = scores[entries] - scores[is_tied_row] @ precision[column_index] * std**2
            scores[entries] = sample_truncated_normal(
                mean, std, low_scores[entries], high_scores[entries], rng.random(len(mean))
            )
    return stats.zscore(scores)


def select_gaussian_mixture(scores: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Return the weights, means and covariances of the mixture with the lowest BIC for `scores`."""
    row_count, column_count = scores.shape
    covariance = _estimate_shrunk_covariance(scores)
    best_parameters = np.ones(1), np.zeros((1, column_count)), covariance[None]
    parameters_per_component = 1 + column_count * (column_count + 3) // 2
    log_likelihood = stats.multivariate_normal(cov=covariance).logpdf(scores).sum()
    best_bic = -2 * log_likelihood + parameters_per_component * np.log(row_count)
    for component_count in _SETTINGS.component_counts:
        if component_count * parameters_per_component > row_count:
            break
        mixture = GaussianMixture(
            component_count,
            reg_covar=_SETTINGS.covariance_regularization,
            tol=_SETTINGS.em_tolerance,
            max_iter=_SETTINGS.max_em_iterations,
            n_init=_SETTINGS.em_start_count,
            random_state=rng.integers(2**31),
        ).fit(scores)
        if (bic := mixture.bic(scores)) < best_bic:
            best_bic, best_parameters = bic, (mixture.weights_, mixture.means_, mixture.covariances_)
        elif component_count > _SETTINGS.component_counts[0]:
            break
    return best_parameters


def _estimate_shrunk_covariance(scores: Floats) -> Floats:
    """Return the covariance of the zero-mean `scores`, shrunk toward the identity if rows are few."""
    row_count, column_count = scores.shape
    covariance = scores.T @ scores / row_count
    shrinkage = (
        _SETTINGS.min_shrinkage + _SETTINGS.max_extra_shrinkage * min(column_count / row_count, 1) ** 2
    )
    return (1 - shrinkage) * covariance + shrinkage * np.eye(column_count)
