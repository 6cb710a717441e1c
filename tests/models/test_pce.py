import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats import qmc

import surrogates as sg

SOLVERS = ["lar", "omp", "bcs", "ols"]


def sample_ishigami(row_count, seed):
    X = np.pi * (2 * qmc.LatinHypercube(3, rng=seed).random(row_count) - 1)
    return X, np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def compute_first_order_indices(model):
    term_variances, has_input = model.coef_[1:] ** 2, model.multi_indices_[1:] > 0
    return term_variances @ (has_input & (has_input.sum(axis=1) == 1)[:, None]) / term_variances.sum()


def compute_relative_rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()


def compile_formula(model):
    namespace = {}
    exec(model.formula(), namespace)
    return namespace["surrogate"]


def test_loo_errors_of_linear_fit_to_parabola_match_reference():
    x = np.linspace(-1, 1, 5)
    y = x**2 + x
    model = sg.PCE("ols", degree=1, inputs=[stats.uniform(-1, 2)]).fit(x[:, None], y)
    assert_allclose(
        np.array([model.loo_error_, model.corrected_loo_error_]) * y.var(), [0.754145, 1.675879], 1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_lar_path_does_not_stop_early_on_small_sample(seed):
    model = sg.PCE(degree=10, inputs=[stats.uniform(-np.pi, 2 * np.pi)] * 3).fit(*sample_ishigami(75, seed))
    assert_allclose(compute_first_order_indices(model), [0.3139, 0.4424, 0], atol=0.01)
    assert len(model.coef_) < 40


@pytest.mark.parametrize("seed", range(3))
def test_ishigami_sobol_indices_with_estimated_distribution(seed):
    indices = sg.sobol(sg.PCE().fit(*sample_ishigami(200, seed)))
    assert_allclose(
        indices[["first", "total"]].T, [[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]], atol=0.001
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_solver_recovers_exact_polynomial(solver):
    X = np.random.default_rng(0).uniform(2, 6, (300, 4))
    y = 1 + X[:, 0] ** 3 - 2 * X[:, 1] * X[:, 2]
    assert compute_relative_rmse(sg.PCE(solver).fit(X[:100], y[:100]), X, y) < 1e-6


@pytest.mark.parametrize("solver", SOLVERS)
def test_cross_validated_r2_on_pure_noise_is_not_optimistic(solver, rng):
    result = sg.cross_validate(sg.PCE(solver), rng.random((60, 10)), rng.normal(size=60), cv=5)
    assert -0.8 < result.metrics["r2"] < 0.1


def test_shrinkage_has_lower_error_than_selection_alone():
    X = np.random.default_rng(0).random((1100, 6))
    y = np.exp(X @ [1, 0.8, 0.5, 0.3, 0.1, 0]) / (1 + X[:, 1])
    shrinkage_error, selection_error = (
        compute_relative_rmse(sg.PCE(shrink=shrink).fit(X[:100], y[:100]), X, y) for shrink in ("auto", False)
    )
    assert shrinkage_error < min(0.7 * selection_error, 0.003)


@pytest.mark.parametrize("model", [sg.PCE(), sg.PCE(q=0.75), sg.HDMR()], ids=repr)
def test_predictions_do_not_diverge_beyond_sparse_tails(model):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(0, 0.8, (400, 3))
        y = np.log(X).sum(axis=1) + 0.1 * rng.normal(size=400)
        assert compute_relative_rmse(model.fit(X[:200], y[:200]), X[200:], y[200:]) < 1.5


def test_search_rejects_spurious_fit_to_five_rows():
    X = np.random.default_rng(0).random((5, 2))
    assert sg.cross_validate(sg.PCE(), X, X[:, 0] + X[:, 1] ** 2, cv="loo").metrics["rmse"] < 1.5


def test_group_effects_are_not_fitted_as_signal(rng):
    groups = np.repeat(np.arange(60), 8)
    X = np.column_stack([rng.random(480), rng.lognormal(0, 0.5, (60, 4))[groups]])
    y = 4 * X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=60)[groups] + 0.05 * rng.normal(size=480)
    model = sg.PCE().fit(X[:240], y[:240], groups=groups[:240])
    assert compute_relative_rmse(model, X[240:], y[240:]) * y[240:].std() < 0.8


def test_concrete_rmse_with_near_duplicates_grouped():
    assert sg.cross_validate(sg.PCE(), *sg.datasets.load_concrete(age=28), cv=5).metrics["rmse"] < 8


def test_final_fit_uses_rows_outside_search_subsample(rng):
    X = rng.random((100_000, 2))
    signal = np.sin(3 * X[:, 0]) * X[:, 1]
    model = sg.PCE().fit(X, signal + 0.05 * rng.normal(size=len(X)))
    # With about ten terms, a fit to 5,000 rows would have an RMSE of 0.05 √(10 / 5000) = 0.0022.
    assert compute_relative_rmse(model, X, signal) * signal.std() < 0.0012
    assert model.loo_error_ * model.training_data_.y.var() == pytest.approx(0.05**2, rel=0.1)


def test_specified_degree_q_and_max_interaction_are_used():
    model = sg.PCE(degree=5, q=0.75, max_interaction=1).fit(*sample_ishigami(80, 0))
    assert (model.degree_, model.q_) == (5, 0.75)
    assert model.multi_indices_.max() <= 5
    assert np.count_nonzero(model.multi_indices_, axis=1).max() == 1
    assert len(sg.PCE("ols", degree=3).fit(*sample_ishigami(80, 0)).coef_) == 20


def test_formula_uses_original_units():
    x = np.linspace(2, 6, 8)
    model = sg.PCE(inputs=[stats.uniform(2, 4)]).fit(x[:, None], 1 + 2 * x + 3 * x**2)
    assert_allclose(compile_formula(model)(np.array([0.0, 1.0, 10.0])), [1, 6, 321])


def test_formula_preserves_precision_at_high_degree():
    x = 1000 + np.random.default_rng(0).random(200)
    model = sg.PCE("ols", degree=20).fit(x[:, None], np.sin(15 * x))
    assert_allclose(compile_formula(model)(x), model.predict(x[:, None]), atol=1e-10)


def test_formula_escapes_column_names_and_categories(rng):
    X = pd.DataFrame(rng.random((60, 3)), columns=["lambda", "a b", "a-b): 1 / 0 #"])
    X["kind"] = rng.choice(["it's", "b\\", "c"], 60)
    model = sg.PCE().fit(X, X["lambda"] * (X["kind"] == "it's") + X["a b"] ** 2 + X.iloc[:, 2])
    assert_allclose(compile_formula(model)(*X.iloc[0]), model.predict(X[:1])[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sg.PCE(inputs=[stats.uniform(0, 1)] * 30), r"'x0' is 2.5 in row 3.*\[0, 1\]"),
        (sg.PCE(degree=12, q=1), "too large.*Lower degree"),
        (sg.PCE("ols", degree=3), "40 rows can determine"),
        (sg.PCE("lasso"), "solver='lasso'"),
        (sg.PCE(q=1.5), "q must be"),
        (sg.PCE(shrink=0.5), "shrink=0.5"),
    ],
)
def test_invalid_parameters_raise_descriptive_errors(model, message):
    X = np.random.default_rng(0).random((40, 30))
    X[3, 0] = 2.5
    with pytest.raises(ValueError, match=message):
        model.fit(X, X.sum(axis=1))


def test_selection_bias_correction_prevents_saturated_fit_to_noisy_rows():
    def compute_signal(X):
        return np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 4] + 0.3 * X.sum(axis=1)

    rng = np.random.default_rng(4)
    X = rng.uniform(size=(20, 5))
    model = sg.PCE().fit(X, compute_signal(X) + 0.1 * rng.normal(size=20))
    X_test = rng.uniform(size=(2000, 5))
    assert model.loo_error_ > 0.01
    assert sg.metrics.rmse(compute_signal(X_test), model.predict(X_test)) < 0.25
