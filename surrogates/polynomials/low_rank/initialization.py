"""The initial values of alternating least squares, which determine the local optimum that it reaches."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..._utils.arrays import Floats
from .als import ALSFit


@dataclass(frozen=True)
class _InitializationSettings:
    """The tuning constants of the initialization, for outputs of variance about 1.

    Attributes
    ----------
    intercept_margin : float
        The distance of the near intercept from the extreme output, relative to that of the median.
    far_intercept_distance : float
        The distance of the far intercept from the mean output.
    trial_sweep_count : int
        The number of sweeps for each candidate and for each reweighting.
    reweighting_count : int
        The number of fits to relative errors that follow the logarithmic fit.
    reweighting_noise_variance : float
        The initial noise variance of those fits.
    ridge_penalty : float
        The relative and absolute penalty of the logarithmic fit.
    degree_decay : float
        The factor for each degree by which a polynomial's correlation with the residual is discounted.
    min_row_weight, min_row_count : float, int
        The initializations ignore the rows of a lower weight, as long as this many rows remain.
    residual_fraction : float
        The initial weight of an added product, as a fraction of the root mean square residual.
    """

    intercept_margin: float = 0.02
    far_intercept_distance: float = 300.0
    trial_sweep_count: int = 3
    reweighting_count: int = 3
    reweighting_noise_variance: float = 1e-6
    ridge_penalty: float = 1e-3
    degree_decay: float = 0.7
    min_row_weight: float = 0.1
    min_row_count: int = 10
    residual_fraction: float = 0.5


_SETTINGS = _InitializationSettings()


def fit_first_product(empty_fit: ALSFit, table: Floats, y: Floats, fit_intercept: bool) -> ALSFit:
    """Return the best rank-one fit from several initializations of `empty_fit`."""
    # The initializations depend on the extreme outputs, which an imprecise row must not determine.
    row_weights = table[0] ** 2
    is_precise = row_weights >= min(
        _SETTINGS.min_row_weight, np.sort(row_weights)[-_SETTINGS.min_row_count :][0]
    )
    precise_table = _remove_row_scales(empty_fit, table).compress(is_precise, axis=1)
    candidates = _create_initial_fits(empty_fit, precise_table, (y / table[0])[is_precise], fit_intercept)
    errors = [fit.iterate_until_converged(table, y, _SETTINGS.trial_sweep_count) for fit in candidates]
    return candidates[np.nan_to_num(errors, nan=np.inf).argmin()]


def _create_initial_fits(empty_fit: ALSFit, table: Floats, y: Floats, fit_intercept: bool) -> list[ALSFit]:
    # A product of positive factors has a long tail on one side, and its intercept lies beyond the other
    # extreme. With a far intercept, a product approximates a sum.
    skew_sign = 1 if np.mean((y - y.mean()) ** 3) > 0 else -1
    extreme = skew_sign * np.min(skew_sign * y)
    near_intercept = (
        extreme - _SETTINGS.intercept_margin * (np.median(y) - extreme) - skew_sign * 1e-14
        if fit_intercept
        else 0.0
    )
    candidates = [_initialize_from_constant(empty_fit, table, y, near_intercept)]
    if fit_intercept:
        far_intercept = y.mean() - skew_sign * _SETTINGS.far_intercept_distance
        candidates.append(_initialize_from_constant(empty_fit, table, y, far_intercept))
    if (y != near_intercept).all():
        candidates.append(_initialize_from_logarithm(empty_fit, table, y, near_intercept))
    for fit in candidates:
        fit.fit_intercept = fit_intercept
    return candidates


def propose_next_product(fit: ALSFit, table: Floats, y: Floats) -> tuple[Floats, float]:
    """Return the coefficients and the weight of a product to add to `fit`.

    It is the product in one or two features that correlates best with the residual.
    """
    residual, row_scales, table = y - fit.predict(table), table[0], _remove_row_scales(fit, table)
    scaled_table = (
        table
        / np.sqrt(np.mean(table**2, axis=1, keepdims=True)).clip(1e-100)
        * _SETTINGS.degree_decay ** fit.degree_by_row[:, None]
    )
    correlations = (scaled_table * (residual * row_scales)) @ scaled_table.T / len(y)
    offsets = fit.row_offsets[:-1]
    pair_scores = np.add.reduceat(np.add.reduceat(correlations**2, offsets), offsets, axis=1)
    np.fill_diagonal(pair_scores, -1)
    best_pair = np.unravel_index(pair_scores.argmax(), pair_scores.shape)
    first_rows, second_rows = (fit.rows_by_feature[j] for j in best_pair)
    singular_vectors = np.linalg.svd(correlations[first_rows, second_rows])
    coefficients = (fit.degree_by_row == 0).astype(float)
    coefficients[first_rows], coefficients[second_rows] = singular_vectors.U[:, 0], singular_vectors.Vh[0]
    return coefficients, max(_SETTINGS.residual_fraction * float(np.sqrt(np.mean(residual**2))), 1e-15)


def _remove_row_scales(fit: ALSFit, table: Floats) -> Floats:
    """Return a copy of `table` without the square roots of the sample weights."""
    unscaled_table = table.copy()
    unscaled_table[fit.rows_by_feature[0]] /= table[0]
    return unscaled_table


def _initialize_from_constant(empty_fit: ALSFit, table: Floats, y: Floats, intercept: float) -> ALSFit:
    """Return the rank-one fit after one sweep from constant factors."""
    fit = empty_fit.copy()
    fit.intercept = intercept
    fit.add_product((fit.degree_by_row == 0).astype(float), 1.0)
    fit.iterate_until_converged(table, y, 1)
    return fit


def _initialize_from_logarithm(empty_fit: ALSFit, table: Floats, y: Floats, intercept: float) -> ALSFit:
    """Fit log |y - intercept| additively, then relative errors, so that no large output dominates the fit."""
    log_outputs = np.log(np.abs(y - intercept))
    log_coefficients = _solve_ridge(table, log_outputs - log_outputs.mean())
    fit = empty_fit.copy()
    coefficients = [
        _solve_ridge(table[rows], np.exp(np.clip(log_coefficients[rows] @ table[rows], -30, 30)))
        for rows in fit.rows_by_feature
    ]
    fit.add_product(np.concatenate(coefficients), np.exp(log_outputs.mean()))
    fit.noise_variance = _SETTINGS.reweighting_noise_variance
    for _ in range(_SETTINGS.reweighting_count):
        magnitudes, weighted_table = np.abs(y - intercept) + np.abs(fit.predict(table)), table.copy()
        weighted_table[fit.rows_by_feature[0]] /= magnitudes
        fit.iterate_until_converged(weighted_table, (y - intercept) / magnitudes, _SETTINGS.trial_sweep_count)
    fit.intercept = intercept
    return fit


def _solve_ridge(term_values: Floats, y: Floats) -> Floats:
    gram, penalty = term_values @ term_values.T, _SETTINGS.ridge_penalty
    return lapack.dposv(gram + np.diag(penalty * gram.diagonal() + penalty), term_values @ y)[1]
