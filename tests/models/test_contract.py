"""The behavior that every model guarantees, whatever its mathematics."""

import pickle
import random
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

import surrogates as sg
from surrogates.core.predictors import BatchPredictor, ReduciblePredictor


def generate_noisy_table(seed, row_count=60):
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 3))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + X[:, 0] * X[:, 2] + 0.02 * rng.normal(size=row_count)
    return X, y, 0.05 + 0.9 * rng.random((25, 3))


def test_model_passes_scikit_learn_checks(create_model):
    expected_failures = {
        "check_sample_weight_equivalence_on_dense_data": "A weight is a precision, not a count."
    }
    check_estimator(create_model(), on_skip=None, expected_failed_checks=expected_failures)


@pytest.mark.parametrize("seed", range(2))
def test_predictions_are_invariant_to_units(create_model, seed):
    X, y, queries = generate_noisy_table(seed)
    scale, shift = np.array([1e11, 1e-6, 7.0]), np.array([0.0, 0.0, -273.15])
    original, scaled = create_model().fit(X, y), create_model().fit(X * scale + shift, 1e-5 * y + 3e-4)
    assert_allclose(
        (scaled.predict(queries * scale + shift) - 3e-4) / 1e-5, original.predict(queries), atol=1e-5
    )
    if original.has_std:
        std = scaled.predict(queries * scale + shift, return_std=True)[1] / 1e-5
        assert_allclose(std, original.predict(queries, return_std=True)[1], atol=1e-5)


@pytest.mark.parametrize("seed", range(2))
def test_predictions_are_invariant_to_column_order(create_model, seed):
    X, y, queries = generate_noisy_table(seed)
    order, model = [2, 0, 1], create_model()
    reordered = create_model().fit(X[:, order], y).predict(queries[:, order])
    # scikit-learn's coordinate descent visits the columns in turn, and stops at its tolerance.
    tolerance = 1e-3 if isinstance(model, sg.ElasticNetPolynomial) else 1e-5
    if getattr(model, "n_clusters", "auto") != "auto":
        tolerance = 0.01  # half the noise: k-means starts from the rows in lexicographic order
    assert_allclose(reordered, model.fit(X, y).predict(queries), atol=tolerance)


def test_predictions_agree_across_batching_refits_pickling_and_gradients(create_model):
    X, y, queries = generate_noisy_table(2)
    model = create_model().fit(X, y)
    mean = model.predict(queries)
    assert_allclose([model.predict(row[None])[0] for row in queries], mean, atol=1e-9)
    assert_array_equal(create_model().fit(X, y).predict(queries), mean)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(queries), mean)
    # A neighbor model jumps where its neighborhood changes, so either one-sided difference must agree.
    forward, backward = (
        np.transpose([model.predict(queries + offset) - mean for offset in step * np.eye(3)]) / step
        for step in (1e-5, -1e-5)
    )
    gradient = model.gradient(queries)
    assert np.minimum(np.abs(gradient - forward), np.abs(gradient - backward)).max() < 2e-3
    assert model.has_std == create_model().has_std
    if model.has_std:
        joint_mean, std = model.predict(np.vstack([queries, X]), return_std=True)
        assert_allclose(joint_mean[: len(mean)], mean, atol=1e-9)
        assert (std >= 0).all()
    else:
        with pytest.raises(ValueError, match="predict_interval"):
            model.predict(queries, return_std=True)


def test_intervals_cover_new_rows_and_widen_outside_the_domain(create_model):
    X, y, _ = generate_noisy_table(3, row_count=600)
    model = create_model().fit(X[:100], y[:100])
    low, high = model.predict_interval(X[100:])
    assert 0.88 < np.mean((low <= y[100:]) & (y[100:] <= high)) < 0.999
    distant_row = np.array([[3.0, 3.0, 3.0]])
    distant_low, distant_high = model.predict_interval(distant_row)
    assert distant_high - distant_low > 5 * np.median(high - low)
    assert model.outside(distant_row).all()
    assert "Cross-validation" in model.summary()


def test_cross_validated_r2_of_pure_noise_is_not_positive(create_model):
    rng = np.random.default_rng(4)
    result = sg.cross_validate(create_model(), rng.random((60, 10)), rng.normal(size=60), cv=5, n_jobs=1)
    assert result.metrics["r2"] < 0.05


def test_fit_accepts_constant_columns_and_outputs(create_model):
    X, y, queries = generate_noisy_table(5, row_count=30)
    padded = np.column_stack([X, np.full(30, 4.0)])
    assert sg.metrics.r2(y, create_model().fit(padded, y).predict(padded)) > 0.8
    assert_allclose(create_model().fit(X, np.full(30, 2.5)).predict(queries), 2.5)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_fit_accepts_binary_inputs(create_model):
    X = np.random.default_rng(0).integers(0, 2, (30, 4))
    assert sg.metrics.r2(X[:, 0] * X[:, 1], create_model().fit(X, X[:, 0] * X[:, 1]).predict(X)) > 0.6


def test_fit_accepts_duplicate_rows(create_model):
    x = np.array([[0.0], [1], [1], [2], [3]])
    for y in ([0, 1, 1, 4, 9], [0, 1, 1.2, 4, 9]):
        assert sg.metrics.r2(y, create_model().fit(x, y).predict(x)) > 0.7


def test_fit_accepts_missing_values_categories_and_several_outputs(create_model):
    X, y, _ = generate_noisy_table(6)
    curing = np.where(np.arange(60) % 2, "Wet", "dry")
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(curing=curing)
    table.loc[::9, "c"] = np.nan
    outputs = pd.DataFrame({"p": y + 3 * (curing == "Wet"), "q": 1000 * X[:, 0]})
    model = create_model().fit(table, outputs)
    assert sg.metrics.r2(outputs, model.predict(table[table.columns[::-1]])) > 0.9
    assert model.gradient(table).shape == (60, 2, 4)


def test_fit_and_predict_leave_global_state_unchanged(create_model, tmp_path, monkeypatch):
    X, y, queries = generate_noisy_table(7, row_count=20)
    create_model().fit(X, y)  # the libraries that this imports may add their own warning filters
    monkeypatch.chdir(tmp_path)

    def get_global_state():
        rng_states = np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002
        return rng_states, list(warnings.filters), np.geterr(), threadpool_info()

    state_before = get_global_state()
    create_model().fit(X, y).predict(queries)
    assert get_global_state() == state_before
    assert not list(tmp_path.iterdir())


def test_approximate_settings_do_not_fall_back_to_dense_kriging(create_approximate_model):
    X, y, _ = generate_noisy_table(7, row_count=20)
    assert isinstance(create_approximate_model().fit(X, y).state_, BatchPredictor | ReduciblePredictor)
