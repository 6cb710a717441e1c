import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogates as sg


def fit_linear_model(X, weights):
    return sg.PCE(solver="ols", degree=1).fit(X, X @ weights)


def compute_gaussian_linear_effects(weights, correlation):
    """Return the effects by definition: the mean increase in explained variance over all permutations."""
    input_count, output_covariances = len(weights), correlation @ weights

    def compute_explained_variance(subset):
        covariances = output_covariances[subset]
        return covariances @ np.linalg.solve(correlation[np.ix_(subset, subset)], covariances)

    effects = np.zeros(input_count)
    for permutation in map(list, itertools.permutations(range(input_count))):
        variances = [compute_explained_variance(permutation[: index + 1]) for index in range(input_count)]
        effects[permutation] += np.diff([0, *variances])
    return effects / effects.sum()


def test_effects_of_two_correlated_normals_match_closed_form():
    inputs = sg.Inputs([stats.norm(), stats.norm()], [[1, 0.5], [0.5, 1]])
    model = fit_linear_model(sg.design(inputs, 2000), [1, 2])
    np.testing.assert_allclose(sg.shapley(model, inputs).effect, [0.3393, 0.6607], atol=0.002)
    np.testing.assert_allclose(sg.shapley(model).effect, [0.3393, 0.6607], atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_effects_match_definition_for_random_correlation(seed):
    rng = np.random.default_rng(seed)
    weights, correlation = rng.normal(size=5), np.corrcoef(rng.normal(size=(5, 9)))
    model = fit_linear_model(rng.normal(size=(30, 5)), weights)
    table = sg.shapley(model, sg.Inputs([stats.norm()] * 5, correlation), n=2**14)
    expected = compute_gaussian_linear_effects(weights, correlation)
    assert (abs(table.effect - expected) < 5 * table.effect_error).all()
    assert table.effect_error.max() < 0.01 and table.effect.sum() == pytest.approx(1)


def test_effects_match_definition_for_twenty_inputs_in_correlated_pairs(rng):
    block, weights = np.array([[1, 0.7], [0.7, 1]]), np.linspace(2, 0, 20)
    model = fit_linear_model(rng.normal(size=(60, 20)), weights)
    contributions = np.concatenate(
        [compute_gaussian_linear_effects(w, block) * (w @ block @ w) for w in weights.reshape(10, 2)]
    )
    table = sg.shapley(model, sg.Inputs([stats.norm()] * 20, np.kron(np.eye(10), block)), n=2**14)
    np.testing.assert_allclose(table.effect, contributions / contributions.sum(), atol=0.012)


def test_sampled_effects_divide_interaction_equally():
    X = sg.design([(-1, 1)] * 3, 60)
    table = sg.shapley(sg.Kriging().fit(X, X[:, 0] + 3 * X[:, 0] * X[:, 1]), n=2**14)
    np.testing.assert_allclose(table.effect, [0.625, 0.375, 0], atol=0.01)


def test_effects_account_for_dependence_of_zero_inflated_column(rng):
    a, b = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000).T
    # The positive part of b explains this variance of a. Its effect on y = a is half of that.
    explained_variance = 0.8**2 * (0.5 + 1 / np.pi)
    effects = sg.shapley(fit_linear_model(np.column_stack([a, np.maximum(b, 0)]), [1, 0]), n=2**14).effect
    assert effects.iloc[1] == pytest.approx(explained_variance / 2, abs=0.02)


def test_uncorrelated_dependent_input_has_effect_and_independent_input_has_none(rng):
    a = rng.uniform(-1, 1, 1000)
    X = np.column_stack([a, a**2 + 0.05 * rng.normal(size=1000), rng.normal(size=1000)])
    effects = sg.shapley(fit_linear_model(X, [0, 1, 0]), n=2**13).effect
    assert effects.iloc[0] == pytest.approx(np.var(a**2) / X[:, 1].var() / 2, abs=0.05)
    assert effects.iloc[2] < 1e-12


def test_duplicate_columns_divide_effect_with_more_columns_than_rows(rng):
    X = np.repeat(rng.random((25, 2)), 15, axis=1)
    effects = sg.shapley(sg.PCE(degree=1).fit(X, X[:, 0]), n=1024).effect
    assert effects.sum() == pytest.approx(1) and effects[:15].sum() > 0.8


def test_shapley_supports_concrete_data_with_categories_and_missing_values():
    X, y = sg.datasets.load_concrete()
    X = X.assign(
        ash=np.where(X.fly_ash > 0, "with", "without"), lab="A", water=X.water.mask(X.index % 9 == 0)
    )
    model = sg.PCE(degree=2).fit(X, y)
    table = sg.shapley(model, n=2048)
    assert list(table.index) == list(X.columns) and ": dependent" in table.attrs["law"]
    assert table.effect.idxmax() == "cement" and table.effect["lab"] < 1e-12
    pd.testing.assert_frame_equal(table, sg.shapley(model.set_params(n_jobs=2), n=2048))


def test_effects_of_correlated_binary_inputs_match_closed_form():
    # A correlation ρ of the normal scores gives two Bernoulli(0.5) inputs the correlation 2 arcsin(ρ) / π.
    inputs = sg.Inputs([stats.bernoulli(0.5)] * 2, [[1, 0.8], [0.8, 1]])
    r = 2 * np.arcsin(0.8) / np.pi
    expected = compute_gaussian_linear_effects(np.array([1, 0]), np.array([[1, r], [r, 1]]))
    model = fit_linear_model(sg.design(inputs, 2000), [1, 0])
    np.testing.assert_allclose(sg.shapley(model, inputs).effect, expected, atol=0.01)
    np.testing.assert_allclose(sg.shapley(model).effect, expected, atol=0.03)
