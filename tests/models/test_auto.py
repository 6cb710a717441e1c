import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import surrogates as sg
from surrogates.models import auto


def evaluate_polynomial(X):
    return X[:, 0] ** 3 * X[:, 1] - 2 * X[:, 2] ** 2


def test_polynomial_is_recovered_exactly(rng):
    X, queries = rng.uniform(-1, 1, (60, 3)), rng.uniform(-0.9, 0.9, (50, 3))
    model = sg.AutoSurrogate().fit(X, evaluate_polynomial(X))
    assert_allclose(model.predict(queries), evaluate_polynomial(queries), atol=1e-9)
    assert "100% PCE" in model.summary(validate=False)


def test_extrapolation_is_continuous_and_matches_its_gradient(rng):
    X = rng.uniform(-1, 1, (60, 3))
    model = sg.AutoSurrogate().fit(X, evaluate_polynomial(X))
    line = np.linspace([0.5, 0.2, 0.3], [1.5, 0.2, 0.3], 200)
    assert_allclose(np.diff(model.predict(line)), np.diff(evaluate_polynomial(line)), atol=0.002)
    differences = [model.predict(line[-1:] + h) - model.predict(line[-1:] - h) for h in 1e-2 * np.eye(3)]
    assert_allclose(model.gradient(line[-1:]), np.transpose(differences) / 2e-2, atol=0.01)
    assert_allclose(model.predict(line, return_std=True)[0], model.predict(line))


def test_kriging_dominates_weights_for_nondifferentiable_function(rng):
    X = rng.random((80, 2))
    model = sg.AutoSurrogate().fit(X, np.exp(-8 * np.abs(X - 0.4).sum(axis=1)))
    assert model.weights_[[member.has_std for member in model.members_]].sum() > 0.9


def test_fit_uses_known_noise_variances(rng):
    X = rng.uniform(-1, 1, (60, 3))
    variances = np.where(np.arange(60) < 50, 0.0, 1.0)
    y = evaluate_polynomial(X) + rng.normal(size=60) * variances
    model = sg.AutoSurrogate().fit(X, y, noise_variance=variances)
    assert_allclose(model.predict(X[:50]), y[:50], atol=1e-3)
    assert_allclose(model.predict(X[50:]), evaluate_polynomial(X[50:]), atol=0.1)


def test_large_data_uses_vecchia_gp(rng):
    X, queries = rng.random((3000, 2)), rng.random((100, 2))
    model = sg.AutoSurrogate().fit(X, np.abs(X[:, 0] - X[:, 1]))
    assert isinstance(model.members_[0], sg.VecchiaGP)
    assert sg.metrics.rmse(np.abs(queries[:, 0] - queries[:, 1]), model.predict(queries)) < 0.003


@pytest.mark.parametrize(("time_budget", "expected_row_count"), [(2, 150), (1000, 250)])
def test_time_budget_limits_row_count(time_budget, expected_row_count, rng, monkeypatch):
    class FakeClock:
        perf_counter = itertools.count().__next__  # advances by one second for each call

    monkeypatch.setattr(auto, "time", FakeClock)
    X = rng.random((250, 3))
    model = sg.AutoSurrogate(time_budget=time_budget).fit(X, evaluate_polynomial(X))
    assert len(model.members_[0].training_data_) == expected_row_count
    assert ("time budget" in model.summary(validate=False)) == (expected_row_count < 250)


def test_fit_rejects_non_numeric_time_budget(rng):
    with pytest.raises(ValueError, match="time_budget"):
        sg.AutoSurrogate(time_budget="1 min").fit(rng.random((9, 2)), rng.random(9))
