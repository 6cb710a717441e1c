"""The predictor protocols and the hooks, as a new model would use them."""

import gc
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogates as sg
from surrogates.core import predictors

X = np.random.default_rng(0).random((30, 2))
Y = 3 * X[:, 0] - X[:, 1]
BOUNDS = [(0, 1), (0, 1)]


@dataclass(frozen=True)
class LinearPredictor:
    coefficients: np.ndarray
    seconds_per_row = 1e-7

    def predict_mean(self, X):
        return X @ self.coefficients


class LinearStdPredictor(LinearPredictor):
    def predict_mean_std(self, X, with_noise):
        return self.predict_mean(X), np.full(len(X), 0.5 + with_noise)


class LinearModel(sg.Surrogate):
    def __init__(self, predictor_type=LinearPredictor):
        self.predictor_type = predictor_type

    def _fit(self, data):
        return self.predictor_type(np.linalg.lstsq(data.X, data.y)[0])


class HookModel(sg.Surrogate):
    """A model with every documented hook."""

    _row_seconds = 1e-3

    def _fit(self, sample):
        self.fold_count_ = len(sample.folds(3, 0))
        return np.linalg.lstsq(sample.X, sample.y)[0]

    def _predict(self, X):
        return X @ self.state_

    def _predict_with_std(self, X, with_noise):
        return self._predict(X), np.full(len(X), 0.5 + with_noise)

    def _gradient(self, X):
        return np.full(X.shape, 7.0)

    def _describe(self):
        return {"Folds": str(self.fold_count_)}


def test_minimal_predictor_gets_default_gradient_intervals_and_analyses():
    model = LinearModel().fit(X, Y)
    assert not model.has_std
    assert_allclose(model.gradient(X[:1]), [[3, -1]])
    assert_allclose(model.predict_interval(X), [Y, Y], atol=1e-9)
    assert_allclose(sg.sobol(model, BOUNDS, n=4096)["first"], [0.9, 0.1], atol=0.01)


@pytest.mark.parametrize("model", [LinearModel(LinearStdPredictor), HookModel()], ids=["protocol", "hook"])
def test_std_comes_from_the_protocol_or_the_hook(model):
    assert model.fit(X, Y).has_std
    assert_allclose(model.predict(X, return_std=True), [Y, np.full(30, 0.5)])


def test_hooks_set_gradient_cost_and_summary():
    model = HookModel().fit(X, Y)
    assert_array_equal(model.gradient(X[:1]), [[7, 7]])
    assert model.output_.predictor.seconds_per_row == 1e-3
    assert ["Folds", "3"] in [line.split() for line in model.summary().splitlines()]


def test_overriding_predict_of_a_built_in_model_disables_its_closed_forms():
    class SquaredPCE(sg.PCE):
        def _predict(self, X):
            return super()._predict(X) ** 2

    model = SquaredPCE(degree=1).fit(X, X[:, 0])
    assert_allclose(model.gradient([[0.25, 0.5]]), [[0.5, 0]], atol=1e-8)
    assert sg.propagate(model, BOUNDS, n=4096).mean == pytest.approx(1 / 3, abs=1e-3)


def test_fit_rejects_a_state_that_is_no_predictor_without_a_predict_hook():
    with pytest.raises(TypeError, match="must define _predict"):
        LinearModel(np.asarray).fit(X, Y)


@pytest.mark.parametrize("model_type", [LinearModel, HookModel])
def test_fitted_state_is_freed_without_the_garbage_collector(model_type):
    gc.disable()
    try:
        state = weakref.ref(model_type().fit(X, Y).state_)
        assert state() is None
    finally:
        gc.enable()


def test_set_params_passes_n_jobs_to_every_fitted_output():
    model = sg.PCE(degree=1, n_jobs=2).fit(X, X).set_params(n_jobs=1)
    assert [output.estimator.n_jobs for output in model.get_outputs()] == [1, 1]


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("Kriging", predictors.DifferentiablePredictor),
        ("AutoSurrogate", predictors.DifferentiablePredictor),
        ("PCE", predictors.ErrorEstimatingPredictor),
        ("LRA", predictors.ErrorEstimatingPredictor),
        ("LRA", predictors.DecomposablePredictor),
        ("ElasticNetPolynomial", predictors.DecomposablePredictor),
    ],
)
def test_built_in_states_implement_their_optional_protocols(name, protocol):
    assert isinstance(getattr(sg, name)().fit(X, Y).state_, protocol)
