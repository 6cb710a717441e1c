"""Tests for dependence between the columns of a table, by both statistical significance and effect size."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import betainc, erfc, gammaln

from .._utils.arrays import Bools, Floats, Ints, find_first_indices


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of dependence detection.

    Attributes
    ----------
    max_degree : int
        The highest degree of the polynomials of a column's ranks.
    rows_per_degree : int
        The rows that each of those degrees requires.
    min_residual_degrees_of_freedom : int
        The excess of rows over columns that a regression requires.
    max_category_count : int
        The number of a column's most frequent categories that are tested.
    min_correlation : float
        The absolute correlation that a dependent pair must exceed.
    min_r2 : float
        The adjusted R² that the regression of a column's ranks on the others must exceed.
    max_residual_ratio : float
        A column is collinear if its residuals' dispersion is below this fraction of its own.
    max_kurtosis : float
        A basis function with a larger kurtosis is heavy-tailed, so the normal-theory tests do not apply.
    min_expected_match_count : float
        Repeated rows are independent observations if independent columns would match each row this often.
    """

    max_degree: int = 3
    rows_per_degree: int = 10
    min_residual_degrees_of_freedom: int = 10
    max_category_count: int = 12
    min_correlation: float = 0.1
    min_r2: float = 0.1
    max_residual_ratio: float = 0.1
    max_kurtosis: float = 4.0
    min_expected_match_count: float = 0.25


_SETTINGS = _DetectionSettings()


@dataclass(frozen=True)
class Dependence:
    """The columns that depend on others, and a description of the strongest evidence."""

    is_dependent: Bools
    evidence: str


def find_dependence(
    codes: Floats, is_categorical: list[bool], column_names: list[str], significance_level: float
) -> Dependence | None:
    """Return the dependence among the columns of `codes`, in which NaN is a missing value, or None.

    `significance_level` bounds the probability of a false positive if all columns are independent.
    """
    bases = [_evaluate_basis(*arguments) for arguments in zip(codes.T, is_categorical, strict=True)]
    column_by_function = np.repeat(np.arange(len(bases)), [len(basis) for basis in bases])
    if len(set(column_by_function)) < 2:
        return None
    values = np.array([function for basis in bases for function in basis])
    observed_mask = (~np.isnan(codes.T[column_by_function])).astype(float)
    is_first_function = np.diff(column_by_function, prepend=-1) > 0
    is_heavy_tailed = np.sum(values**4, axis=1) > _SETTINGS.max_kurtosis * observed_mask.sum(axis=1)

    # Bonferroni correction: monotone pairs, all pairs and regressions each get a third of the level.
    correlations, p_values = _run_pairwise_tests(values, observed_mask, is_heavy_tailed)
    is_tested_pair = column_by_function[:, None] < column_by_function
    is_monotone_pair = np.outer(is_first_function, is_first_function)
    test_counts = np.where(is_monotone_pair, np.sum(is_tested_pair & is_monotone_pair), is_tested_pair.sum())
    is_correlated = (
        is_tested_pair
        & (3 * test_counts * p_values < significance_level)
        & (np.abs(correlations) > _SETTINGS.min_correlation)
    )

    is_regressor = is_first_function & ~is_heavy_tailed & observed_mask.all(axis=1)
    regressor_columns = column_by_function[is_regressor]
    r2, p_values = _run_regression_tests(values[is_regressor])
    is_explained = (3 * is_regressor.sum() * p_values < significance_level) & (r2 > _SETTINGS.min_r2)

    is_dependent = np.zeros(len(column_names), dtype=bool)
    is_dependent[column_by_function[is_correlated.any(axis=0) | is_correlated.any(axis=1)]] = True
    is_dependent[regressor_columns[is_explained]] = True
    is_collinear = _find_collinear_columns(codes)
    is_dependent |= is_collinear
    if is_correlated.any():
        i, j = np.unravel_index(np.argmax(np.abs(correlations) * is_correlated), is_correlated.shape)
        first_column, second_column = column_by_function[i], column_by_function[j]
        if is_monotone_pair[i, j] and not (is_categorical[first_column] or is_categorical[second_column]):
            relation = f"have a rank correlation of {correlations[i, j]:.2f}"
        else:
            relation = "are associated"
        evidence = f"{column_names[first_column]!r} and {column_names[second_column]!r} {relation}"
    elif is_collinear.any():
        evidence = f"{column_names[is_collinear.argmax()]!r} is nearly a linear function of the other inputs"
    elif is_explained.any():
        index = int(np.argmax(r2 * is_explained))
        is_dependent[regressor_columns] = True
        evidence = f"the other inputs explain {r2[index]:.0%} of {column_names[regressor_columns[index]]!r}"
    else:
        return None
    return Dependence(is_dependent, evidence)


def select_independent_observations(codes: Floats, duplicate_labels: Ints) -> Floats:
    """Return one row of `codes` for each duplicate set, or all rows if few levels make repeats likely."""
    sites = codes[find_first_indices(duplicate_labels)]
    match_probabilities = [
        np.sum((np.unique(column, return_counts=True)[1] / len(sites)) ** 2) for column in sites.T
    ]
    return codes if len(sites) * np.prod(match_probabilities) >= _SETTINGS.min_expected_match_count else sites


def _evaluate_basis(column: Floats, is_categorical: bool) -> list[Floats]:
    """Return standardized rank polynomials or category indicators of `column`, with 0 for missing values."""
    is_observed = ~np.isnan(column)
    levels, counts = np.unique(column[is_observed], return_counts=True)
    if len(levels) < 2:
        return []
    if is_categorical and len(levels) > 2:
        frequent_levels = levels[np.argsort(-counts)[: _SETTINGS.max_category_count]]
        unscaled = np.equal.outer(column[is_observed], frequent_levels).astype(float)
    else:
        row_count = is_observed.sum()
        degree = min(_SETTINGS.max_degree, len(levels) - 1, max(row_count // _SETTINGS.rows_per_degree, 1))
        ranks = stats.rankdata(column[is_observed]) / row_count - 0.5
        Q, R = np.linalg.qr(np.vander(ranks, degree + 1, increasing=True))
        unscaled = (Q * np.sign(np.diag(R)))[:, 1:]
    basis = np.zeros((unscaled.shape[1], len(column)))
    basis[:, is_observed] = stats.zscore(unscaled).T
    return list(basis)


def _run_pairwise_tests(
    values: Floats, observed_mask: Floats, is_heavy_tailed: Bools
) -> tuple[Floats, Floats]:
    """Return the correlation and p-value of each pair of basis functions, over their complete rows."""
    products, squares = values @ values.T, values**2 @ observed_mask.T
    row_counts = observed_mask @ observed_mask.T
    correlations = np.clip(products / np.sqrt(np.maximum(squares * squares.T, 1e-300)), -1, 1)
    p_values = betainc(np.maximum(row_counts - 2, 1e-9) / 2, 0.5, 1 - correlations**2)
    # The ranks of n independent rows are perfectly correlated with probability 2 / n!.
    p_values = np.maximum(p_values, 2 * np.exp(-gammaln(row_counts + 1)))
    # Two rare values in the same row give a large correlation, so heavy tails also need a sign-flip test.
    sign_flip_p_values = erfc(np.abs(products) / np.sqrt(np.maximum(2 * values**2 @ values.T**2, 1e-300)))
    has_heavy_tail = is_heavy_tailed[:, None] | is_heavy_tailed
    return correlations, np.where(has_heavy_tail, np.maximum(p_values, sign_flip_p_values), p_values)


def _run_regression_tests(ranks: Floats) -> tuple[Floats, Floats]:
    """Return the adjusted R² and the p-value of each column's standardized `ranks` on all the others."""
    column_count, row_count = ranks.shape
    if column_count < 3 or row_count < column_count + _SETTINGS.min_residual_degrees_of_freedom:
        return np.zeros(column_count), np.ones(column_count)
    precision = np.linalg.inv(ranks @ ranks.T / row_count + 1e-9 * np.eye(column_count))
    residual_variances = np.minimum(1 / np.diag(precision), 1)
    r2 = 1 - residual_variances * (row_count - 1) / (row_count - column_count)
    return r2, betainc((row_count - column_count) / 2, (column_count - 1) / 2, residual_variances)


def _find_collinear_columns(codes: Floats) -> Bools:
    """Flag nearly collinear columns. Compositional data have them, with only weak rank correlations."""
    is_regressor = np.ptp(codes, axis=0) > 0  # False for a column with missing values
    regressor_count = is_regressor.sum()
    is_collinear = np.zeros(len(is_regressor), dtype=bool)
    if len(codes) >= regressor_count + _SETTINGS.min_residual_degrees_of_freedom and regressor_count > 2:
        values, max_ratio = stats.zscore(codes[:, is_regressor]), _SETTINGS.max_residual_ratio
        precision = np.linalg.inv(values.T @ values / len(values) + 1e-9 * np.eye(regressor_count))
        # The last factor corrects for the fitted degrees of freedom. The IQR is robust to an outlier.
        residuals = values @ precision / np.diag(precision) / np.sqrt(1 - regressor_count / len(codes))
        has_small_iqr = stats.iqr(residuals, axis=0) < max_ratio * stats.iqr(values, axis=0)
        is_collinear[is_regressor] = has_small_iqr & (np.diag(precision) * max_ratio**2 > 1)
    return is_collinear
