from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import lars_path, orthogonal_mp

from surrogates.data.splits import create_grouped_folds
from surrogates.polynomials.sparse import bcs, lar, ols, omp
from surrogates.polynomials.sparse.least_squares import IncrementalQR
from surrogates.polynomials.sparse.ridge import RidgeFit, accumulate_normal_equations


def generate_problem(row_count, term_count, noise_std=0.1):
    rng = np.random.default_rng(0)
    term_values = np.vstack([np.ones(row_count), rng.normal(size=(term_count - 1, row_count))])
    signal = 2 + 3 * term_values[4] - 2 * term_values[7] + term_values[2]
    return term_values, signal + noise_std * rng.normal(size=row_count)


def normalize_terms(term_values):
    centered = term_values[1:] - term_values[1:].mean(axis=1, keepdims=True)
    return (centered / np.linalg.norm(centered, axis=1, keepdims=True)).T


def list_first_terms(add_terms, term_values, y, term_count):
    fit = IncrementalQR(term_values, y, term_count + 1)
    list(islice(add_terms(fit), term_count))
    return [term_index - 1 for term_index in fit.term_indices[1:]]


def compute_loo_error_by_refitting(term_values, y, ridge=0):
    residuals = []
    for row_index in range(len(y)):
        train_values, train_y = np.delete(term_values, row_index, axis=1), np.delete(y, row_index)
        coefficients = np.linalg.solve(train_values @ train_values.T + ridge, train_values @ train_y)
        residuals.append(y[row_index] - coefficients @ term_values[:, row_index])
    return np.mean(np.square(residuals))


def test_lar_term_order_matches_scikit_learn():
    term_values, y = generate_problem(60, 30, noise_std=1)
    expected = lars_path(normalize_terms(term_values), y - y.mean())[1][:12]
    assert list_first_terms(lar.add_terms, term_values, y, 12) == expected


def test_omp_selected_terms_match_scikit_learn():
    term_values, y = generate_problem(60, 90, noise_std=1)
    expected = orthogonal_mp(normalize_terms(term_values), y - y.mean(), n_nonzero_coefs=12)
    assert sorted(list_first_terms(omp.add_terms, term_values, y, 12)) == np.flatnonzero(expected).tolist()


def test_prefix_coefficients_and_errors_match_refits():
    term_values, y = generate_problem(25, 8)
    fit = IncrementalQR(term_values, y, 8)
    for term_index in range(1, 8):
        fit.add_term(term_index)
    for term_count in (1, 4, 8):
        selection, prefix = fit.select_prefix(term_count), term_values[:term_count]
        assert_allclose(selection.coefficients, np.linalg.lstsq(prefix.T, y)[0])
        assert_allclose(selection.loo_error, compute_loo_error_by_refitting(prefix, y))
        correction = 25 / (25 - term_count) * (1 + np.trace(np.linalg.inv(prefix @ prefix.T)))
        assert_allclose(selection.corrected_loo_error, selection.loo_error * correction)


def test_blockwise_least_squares_omits_linearly_dependent_term():
    term_values, y = generate_problem(50, 9)
    term_values[5] = term_values[1] - term_values[3]
    blocks = [(term_values[:, start : start + 7], y[start : start + 7]) for start in range(0, 50, 7)]
    selection = ols.fit_blocks(lambda: iter(blocks))
    assert selection.term_indices.tolist() == [0, 1, 2, 3, 4, 6, 7, 8]
    selected_values = term_values[selection.term_indices]
    assert_allclose(selection.coefficients, np.linalg.lstsq(selected_values.T, y)[0])
    assert_allclose(selection.loo_error, compute_loo_error_by_refitting(selected_values, y))


@pytest.mark.parametrize("solver", [lar, omp, bcs])
def test_solver_recovers_sparse_coefficients_with_more_terms_than_rows(solver):
    term_values, y = generate_problem(60, 300, noise_std=0)
    folds = None if solver is lar else create_grouped_folds(np.arange(60), 5, 0)
    selection = solver.select_terms(term_values, y, folds)
    actual, expected = np.zeros((2, 300))
    actual[selection.term_indices], expected[[0, 2, 4, 7]] = selection.coefficients, [2, 1, 3, -2]
    assert_allclose(actual, expected, atol=1e-6)


def test_bcs_rank_one_updates_match_direct_posterior():
    term_values, y = generate_problem(40, 60, noise_std=0.5)
    posterior = bcs.SparsePosterior(term_values, y)
    for noise_fraction in (0.5, 0.05, 0.005):
        posterior.iterate_until_converged(noise_fraction)
    active_indices = posterior.active_indices[: posterior.active_count]
    design = normalize_terms(term_values)[:, active_indices - 1]
    prior_precision = np.diag(1 / posterior.prior_variances[active_indices])
    expected = np.linalg.solve(design.T @ design + prior_precision, design.T @ y)
    assert_allclose(posterior.mean[: posterior.active_count], expected, rtol=1e-7)


@pytest.mark.parametrize("form", ["primal", "dual"])
def test_ridge_fit_matches_direct_formulas(form):
    term_values, y = generate_problem(20, 30)
    variances = np.random.default_rng(1).uniform(0.1, 2, 30)
    normal_equations = accumulate_normal_equations([(term_values, y)]) if form == "primal" else None
    fit = RidgeFit(term_values, y, variances, 0.3, normal_equations)
    ridge = np.diag(0.3 / variances)
    estimator = np.linalg.solve(term_values @ term_values.T + ridge, term_values)
    effective_dofs = np.diag(estimator @ term_values.T)
    assert_allclose(fit.coefficients, estimator @ y)
    assert_allclose(fit.effective_dofs, effective_dofs)
    assert_allclose(fit.loo_error, compute_loo_error_by_refitting(term_values, y, ridge))
    correction = 20 / (20 - effective_dofs.sum()) * (1 + np.sum(estimator**2))
    assert_allclose(fit.compute_corrected_loo_error(20), fit.loo_error * correction)
