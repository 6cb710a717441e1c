import itertools

import chaospy
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import qmc

import surrogates as sg

V1, V2, V13 = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, np.pi**8 / 100 * (1 / 18 - 1 / 50)
ISHIGAMI_INDICES = np.array([[V1, V1 + V13], [V2, V2], [0, V13]]) / (V1 + V2 + V13)


def fit_ishigami(model, row_count, seed=0):
    X = np.pi * (2 * qmc.LatinHypercube(3, rng=seed).random(row_count) - 1)
    return model.fit(X, np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_ishigami_indices_from_coefficients_match_closed_form(seed):
    model = fit_ishigami(sg.PCE(), 200, seed)
    np.testing.assert_allclose(sg.sobol(model), ISHIGAMI_INDICES, atol=1e-3)
    inputs = [stats.uniform(-np.pi, 2 * np.pi)] * 3
    np.testing.assert_allclose(sg.sobol(model, inputs), ISHIGAMI_INDICES, atol=1e-4)


def test_sampled_ishigami_indices_match_closed_form():
    model = fit_ishigami(sg.Kriging(), 300)
    table = sg.sobol(model, n=2**14)
    np.testing.assert_allclose(table[["first", "total"]], ISHIGAMI_INDICES, atol=0.02)
    assert table.first_error.between(1e-6, 0.01).all()
    pairs = sg.sobol(model, pairs=True, n=2**14)
    assert list(pairs.index) == [("x0", "x1"), ("x0", "x2"), ("x1", "x2")]
    np.testing.assert_allclose(pairs.second, [0, ISHIGAMI_INDICES[2, 1], 0], atol=0.02)


def test_distributions_are_matched_by_name_and_default_to_model_inputs():
    inputs = {"b": chaospy.Normal(0, 2), "a": chaospy.DiscreteUniform(1, 4)}
    X = sg.design(inputs, 40)[["a", "b"]]
    for model, argument in (sg.PCE(degree=1, inputs=inputs), None), (sg.Kriging(), inputs):
        table = sg.sobol(model.fit(X, X.a + X.b), argument, n=4096)
        assert table["first"].to_dict() == pytest.approx({"a": 1.25 / 5.25, "b": 4 / 5.25}, abs=0.01)


def test_sobol_rejects_dependent_inputs_unless_independence_is_specified():
    X, y = sg.datasets.load_concrete()
    model = sg.PCE(degree=1).fit(X, y)
    with pytest.raises(ValueError, match=r"rank correlation.*shapley"):
        sg.sobol(model)
    inputs = [stats.uniform(low, span) for low, span in zip(X.min(), np.ptp(X, axis=0), strict=True)]
    assert sg.sobol(model, inputs)["first"].sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="shapley"):
        sg.sobol(model, sg.Inputs(inputs, 0.9 * np.eye(7) + 0.1))


def test_categorical_column_is_one_input():
    X = pd.DataFrame(itertools.product("pqr", [0.0, 1, 2, 3], [5.0]), columns=["category", "dose", "fixed"])
    offsets = X.category.map({"p": 0, "q": 3, "r": 1})
    table = sg.sobol(sg.PCE(solver="ols", degree=1).fit(X, offsets + X.dose))
    expected = np.array([offsets.var(), X.dose.var(), 0]) / (offsets + X.dose).var()
    np.testing.assert_allclose(table.total, expected, atol=0.005)
