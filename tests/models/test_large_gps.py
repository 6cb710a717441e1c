"""LocalGP, VecchiaGP and ClusterKriging on data above the limit of their dense fallback."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import surrogates as sg
from surrogates.gp.approximate import clusters
from surrogates.gp.kernels import Gaussian

MODELS = {
    "vecchia": sg.VecchiaGP(),
    "alc": sg.LocalGP(neighbors=40),
    "nearest": sg.LocalGP(neighbors=40, design="nearest"),
    "clusters": sg.ClusterKriging(),
}
for_each_variant = pytest.mark.parametrize("name", MODELS)
for_each_class = pytest.mark.parametrize("name", ["vecchia", "alc", "clusters"])

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((2000, 3)), RNG.random((400, 3))
NOISE = 0.1 * RNG.normal(size=2000)


def evaluate_function(X):
    return np.sin(6 * X[:, 0]) + 2 * X[:, 0] * X[:, 1] ** 2


def compute_rmse(model, queries=QUERIES):
    return np.sqrt(np.mean((model.predict(queries) - evaluate_function(queries)) ** 2))


@cache
def fit_noisy_data(name):
    return clone(MODELS[name]).fit(X, evaluate_function(X) + NOISE)


@pytest.mark.parametrize("model", [sg.VecchiaGP(80), sg.LocalGP(500), sg.ClusterKriging(1), sg.VecchiaGP()])
def test_model_that_includes_all_rows_matches_kriging(model):
    y = evaluate_function(X[:80]) + NOISE[:80]
    expected = sg.Kriging().fit(X[:80], y).predict(QUERIES, return_std=True)
    np.testing.assert_allclose(model.fit(X[:80], y).predict(QUERIES, return_std=True), expected, atol=1e-10)


@for_each_variant
def test_noise_is_estimated_and_smoothed(name):
    model = fit_noisy_data(name)
    mean, std = model.predict(QUERIES, return_std=True)
    assert model.noise_variance_ == pytest.approx(0.01, rel=0.2)
    assert compute_rmse(model) < 0.03
    assert np.mean(np.abs(mean - evaluate_function(QUERIES)) < 1.96 * std) > 0.85
    assert std.mean() < 2 * compute_rmse(model)
    assert model.predict([[5, 5, 0.5]], return_std=True)[1] > 5 * std.mean()


@for_each_class
def test_smooth_function_is_reproduced(name):
    model = clone(MODELS[name]).fit(X[:800], evaluate_function(X[:800]))
    mean, std = model.predict(QUERIES, return_std=True)
    assert compute_rmse(model) < 1e-4
    assert np.mean(np.abs(mean - evaluate_function(QUERIES)) < 1.96 * std) > 0.85
    # An ill-conditioned fit must still be smooth enough for a caller's finite differences.
    queries = QUERIES[:20]
    differences = [
        (model.predict(queries + step) - model.predict(queries - step)) / 2e-6 for step in 1e-6 * np.eye(3)
    ]
    assert np.quantile(np.abs(model.gradient(queries) - np.transpose(differences)), 0.8) < 1e-3


@for_each_variant
def test_predictions_do_not_depend_on_batch_size_or_n_jobs(name):
    model = fit_noisy_data(name)
    batched = np.array(model.predict(QUERIES, return_std=True))
    row_by_row = np.hstack([model.predict(QUERIES[i : i + 1], return_std=True) for i in range(0, 400, 40)])
    np.testing.assert_allclose(row_by_row, batched[:, ::40], atol=1e-11)
    np.testing.assert_array_equal(model.predict(QUERIES), batched[0])
    if name != "clusters":  # its parallel fit starts processes, which the Dask tests cover
        threaded = clone(model).set_params(n_jobs=3).fit(X, evaluate_function(X) + NOISE)
        np.testing.assert_array_equal(threaded.predict(QUERIES, return_std=True), batched)


@for_each_variant
def test_gradient_matches_finite_differences(name):
    model, queries = fit_noisy_data(name), QUERIES[:20]
    differences = [
        (model.predict(queries + step) - model.predict(queries - step)) / 2e-7 for step in 1e-7 * np.eye(3)
    ]
    # ALC's neighbors change so often that a step may span a discontinuity.
    is_mismatched = np.abs(model.gradient(queries) - np.transpose(differences)) > 2e-3
    assert is_mismatched.sum() <= (2 if name == "alc" else 0)


@for_each_class
def test_predictions_are_invariant_to_units(name):
    units = np.array([1e11, 1e-6, 3.0])
    model = clone(MODELS[name]).fit(X * units, 1e5 * (evaluate_function(X) + NOISE))
    actual = np.array(model.predict(QUERIES * units, return_std=True)) / 1e5
    np.testing.assert_allclose(actual, fit_noisy_data(name).predict(QUERIES, return_std=True), atol=1e-5)


@for_each_class
def test_relevance_and_length_scales_rank_inputs(name):
    model = fit_noisy_data(name)
    assert model.relevance_[0] > model.relevance_[1] > 20 * model.relevance_[2]
    assert model.length_scales_[2] > 5 * model.length_scales_[0]
    assert "2,000 distinct rows" in model.summary(validate=False) or model.n_clusters_ == 8


@for_each_class
def test_replicates_are_merged_and_estimate_noise(name):
    sites = np.repeat(X[:700], 10, axis=0)
    model = clone(MODELS[name]).fit(
        sites, evaluate_function(sites) + 0.2 * np.random.default_rng(1).normal(size=7000)
    )
    assert len(model.state_.targets) == 700
    assert model.noise_variance_ == pytest.approx(0.04, rel=0.1)
    assert compute_rmse(model) < 0.03


@for_each_class
def test_zero_noise_interpolates_rows(name):
    rows = np.vstack([X[:700], X[:5]])
    y = np.abs(rows[:, 0] - 0.5) + np.abs(rows[:, 1] - rows[:, 2])
    model = clone(MODELS[name]).set_params(noise=0).fit(rows, y)
    np.testing.assert_allclose(model.predict(rows[:50]), y[:50], atol=1e-4)
    y[-1] += 1
    with pytest.raises(ValueError, match="Rows 4 and 704"):
        model.fit(rows, y)


def test_inducing_model_does_not_smooth_noise_free_rows():
    y = np.abs(X[:700, 0] - 0.5) + np.abs(X[:700, 1] - X[:700, 2])
    model = sg.VecchiaGP().fit(X[:700], y)
    assert sg.metrics.rmse(y, model.predict(X[:700])) < 2 * model.noise_variance_**0.5 + 2e-4


@for_each_class
def test_rows_with_large_known_noise_get_low_weight(name):
    variances = np.where(np.arange(800) % 2, 25.0, 1e-4)
    y = evaluate_function(X[:800]) + np.sqrt(variances) * 10 * NOISE[:800]
    assert compute_rmse(clone(MODELS[name]).fit(X[:800], y, noise_variance=variances)) < 0.02


@for_each_class
def test_constant_output_with_constant_column_is_predicted_exactly(name):
    rows = np.column_stack([np.ones(700), X[:700]])
    mean, std = clone(MODELS[name]).fit(rows, np.full(700, 7.0)).predict(rows[:5] + 0.01, return_std=True)
    np.testing.assert_allclose([mean, std], [[7] * 5, [0] * 5], atol=1e-9)


@for_each_class
def test_loaded_model_reproduces_predictions(name, tmp_path):
    model = clone(MODELS[name]).set_params(kernel=Gaussian(length_scales=[0.3, 1, 30]), warp=False)
    model.fit(X[:620], evaluate_function(X[:620]) + NOISE[:620]).save(tmp_path / "model")
    loaded = sg.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(QUERIES, True), model.predict(QUERIES, True), atol=1e-10)
    low, high = loaded.predict_interval(X[700:1200])
    observed = evaluate_function(X[700:1200]) + NOISE[700:1200]
    assert 0.91 < np.mean((low < observed) & (observed < high)) < 0.99


def test_inactive_inputs_are_pruned_without_loss_of_accuracy():
    inactive_inputs = np.random.default_rng(1).random((2400, 22))
    model = clone(MODELS["alc"]).fit(np.hstack([X, inactive_inputs[:2000]]), evaluate_function(X) + NOISE)
    queries = np.hstack([QUERIES, inactive_inputs[2000:]])
    assert compute_rmse(model, queries) < 1.15 * compute_rmse(fit_noisy_data("alc"))
    assert np.isinf(model.length_scales_).sum() >= 18


def test_weak_linear_input_is_not_pruned():
    model = sg.VecchiaGP(50).fit(X, evaluate_function(X) + 0.2 * X[:, 2] + NOISE)
    assert model.gradient(QUERIES)[:, 2].mean() == pytest.approx(0.2, abs=0.1)


def test_rare_category_is_not_pruned():
    rng = np.random.default_rng(2)
    rows = np.column_stack([rng.random((20_000, 2)), np.arange(20_000) % 1000 == 7])
    model = sg.VecchiaGP(50).fit(
        rows, evaluate_function(rows) + 2 * rows[:, 2] + 0.05 * rng.normal(size=20_000)
    )
    rare_queries = np.column_stack([QUERIES[:, :2], np.ones(400)])
    assert np.mean(model.predict(rare_queries) - evaluate_function(rare_queries)) == pytest.approx(2, abs=0.3)


def test_inducing_model_reduces_error_on_noisy_data():
    local_only = sg.VecchiaGP(150).fit(X, evaluate_function(X) + NOISE)
    assert compute_rmse(fit_noisy_data("vecchia")) < 0.9 * compute_rmse(local_only)


def test_inducing_weight_vanishes_where_local_mean_differs():
    state = fit_noisy_data("vecchia").state_
    assert state.inducing_weight > 0.5
    # Add a step to the neighbors' targets, which the inducing-point model was not fitted to.
    shifted = replace(state, targets=state.targets + 0.5 * (X[:, 0] < 0.4))
    queries = QUERIES[QUERIES[:, 0] < 0.15]
    np.testing.assert_allclose(
        shifted.predict_mean(queries), replace(shifted, inducing_model=None).predict_mean(queries)
    )
    local_mean = replace(state, inducing_model=None).predict_mean(queries)
    assert np.abs(state.predict_mean(queries) - local_mean).max() > 1e-3


def test_threads_impute_category_missing_from_training_fold():
    table = pd.DataFrame({"x": X[:300, 0], "category": ["u", "v"] * 149 + ["w", "u"]})
    serial, threaded = (
        sg.cross_validate(sg.VecchiaGP(10, "gaussian", n_jobs=n_jobs), table, NOISE[:300], cv=2)
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(serial.predictions, threaded.predictions)


def test_prediction_is_continuous_across_clusters():
    line = np.linspace([0, 0.1, 0.2], [1, 0.9, 0.7], 4000)
    assert np.abs(np.diff(fit_noisy_data("clusters").predict(line), 2)).max() < 2e-4


def test_cluster_factor_cache_respects_size_limit(monkeypatch):
    monkeypatch.setattr(clusters, "_MAX_CACHED_ELEMENT_COUNT", 150_000)
    model = sg.ClusterKriging(5, kernel="matern52").fit(X[:600], evaluate_function(X[:600]) + NOISE[:600])
    assert compute_rmse(model) < 0.04
    cached_sizes = [
        vars(member).get("_whitening_matrix", np.empty(0)).size for member in model.state_.members
    ]
    assert 0 < sum(cached_sizes) <= 150_000
    assert not all(cached_sizes)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sg.LocalGP(neighbors=1), "neighbors must be"),
        (sg.VecchiaGP(neighbors=2.5), "neighbors must be"),
        (sg.VecchiaGP(neighbors=2001), "from 2 to 2,000"),
        (sg.LocalGP(design="random"), "design='random'"),
        (sg.VecchiaGP(kernel="rbf"), "kernel='rbf'"),
        (sg.LocalGP(noise=-1), "noise must be"),
        (sg.ClusterKriging(0), "n_clusters must be"),
        (sg.ClusterKriging(2401), "from 1 to 2,400"),
    ],
)
def test_fit_rejects_invalid_parameters(model, message):
    rows = np.vstack([X, QUERIES])
    with pytest.raises(ValueError, match=message):
        model.fit(rows, evaluate_function(rows))
