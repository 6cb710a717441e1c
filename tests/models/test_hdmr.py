import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import surrogates as sg


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["a", "b", "c"])


@pytest.fixture(scope="module")
def fitted_model(X):
    return sg.HDMR(inputs=[stats.uniform(0, 1)] * 3).fit(X, X.a * X.b + X.c**2)


def test_components_match_closed_forms(fitted_model):
    t = np.linspace(0, 1, 5)
    assert fitted_model.coef_[0] == pytest.approx(1 / 4 + 1 / 3)
    assert_allclose(fitted_model.component("a")(t), (t - 0.5) / 2, atol=1e-10)
    assert_allclose(fitted_model.component([2])(t), t**2 - 1 / 3, atol=1e-10)
    assert_allclose(fitted_model.component(["a", "b"])(t[:, None], t), np.outer(t - 0.5, t - 0.5), atol=1e-10)
    assert_allclose(fitted_model.component(["a", "c"])(t, t), 0, atol=1e-10)
    assert fitted_model.components_["a", "b"] == pytest.approx(1 / 144)


def test_component_accepts_table_of_component_columns_or_all_columns(X, fitted_model):
    component, expected = fitted_model.component(["b", "a"]), (X.a - 0.5) * (X.b - 0.5)
    for table in (X, X.to_numpy(), X[["c", "a", "b"]], X[["a", "b"]], X[["b", "a"]].to_numpy()):
        assert_allclose(component(table), expected, atol=1e-10)


def test_components_with_categorical_column_sum_to_prediction(rng):
    X = pd.DataFrame({"x": rng.random(150), "kind": rng.choice(["p", "q", "r"], 150)})
    model = sg.HDMR().fit(X, np.sin(3 * X.x) * X.kind.map({"p": 1, "q": 2, "r": -1}))
    component_values = [model.component(names)(*(X[name] for name in names)) for names in model.components_]
    assert_allclose(model.coef_[0] + np.sum(component_values, axis=0), model.predict(X), atol=1e-10)
    assert np.mean(model.component("kind")(X.kind)) == pytest.approx(0, abs=1e-10)


def test_first_order_model_is_additive(X):
    model = sg.HDMR(order=1).fit(X, X.a * X.b)
    assert {len(names) for names in model.components_} == {1}
    with pytest.raises(ValueError, match="order=1"):
        model.component(["a", "b"])


def test_loo_error_equals_noise_fraction_of_variance(rng):
    X = rng.random((2000, 2))
    y = X[:, 0] + 0.1 * rng.normal(size=2000)
    assert sg.HDMR().fit(X, y).loo_error_ == pytest.approx(0.01 / y.var(), rel=0.1)


def test_summary_gives_variance_fractions_of_skewed_independent_inputs(rng):
    X = pd.DataFrame({"a": rng.lognormal(0, 0.7, 300), "b": rng.normal(size=300)})
    expected = X.a.var() / (X.a.var() + X.b.var())
    assert f"a {expected:.1%}" in sg.HDMR().fit(X, X.a + X.b).summary(validate=False)


@pytest.mark.parametrize("inputs", [None, sg.Inputs([stats.norm()] * 2, [[1, 0.8], [0.8, 1]])])
def test_summary_gives_no_variance_fractions_of_dependent_inputs(inputs, rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 100)
    lines = sg.HDMR(inputs=inputs).fit(X, X[:, 0] - X[:, 1]).summary(validate=False).splitlines()
    (line,) = [line for line in lines if "Largest components" in line]
    assert "dependent" in line and "%" not in line
