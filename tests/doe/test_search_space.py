import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint
from scipy.spatial.distance import cdist

import surrogates as sg


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        (({"a": 1, "b": 1, "c": 1}, None, 1.5), [1, 0.5, 0]),
        ([({"a": 1, "b": 1, "c": 1}, 1, 1), ({"a": 1, "c": -0.5}, None, 0.2)], [0.2, 0.8, 0]),
        (LinearConstraint([[1, 1, 1]], 0.499, 0.5), [0.5, 0, 0]),
    ],
)
def test_suggest_finds_optimum_under_linear_constraints(linear_model, constraints, expected):
    batch = sg.suggest(linear_model, 1, "maximize", bounds=[(0, 1)] * 3, constraints=constraints)
    np.testing.assert_allclose(batch.iloc[0], expected, atol=0.02)


def test_equality_constraint_holds_with_fixed_and_discrete_columns(linear_model):
    bounds = {"a": 0.25, "b": {0.1, 0.2, 0.6}, "c": (0, 1)}
    batch = sg.suggest(linear_model, 3, bounds=bounds, constraints=({"a": 1, "b": 1, "c": 1}, 1, 1))
    np.testing.assert_allclose(batch.sort_values("b"), [[0.25, b, 0.75 - b] for b in (0.1, 0.2, 0.6)])


def test_suggest_preserves_categorical_binary_integer_and_constant_columns(rng):
    X = pd.DataFrame({"x": rng.random(60), "category": rng.choice(list("pqr"), 60), "fixed": 2.5})
    X = X.assign(binary=rng.integers(2, size=60), layers=rng.integers(1, 6, 60))
    model = sg.PCE(degree=1).fit(X, X.x + 2 * (X.category == "q") + X.binary - X.layers)
    optimum = sg.suggest(model, 1, "maximize").iloc[0]
    assert optimum.tolist() == [pytest.approx(X.x.max()), "q", 2.5, 1, 1]
    batch = sg.suggest(model, 8, bounds={"category": ["P", "r"], "binary": (0, 1)})
    assert set(batch.category) == {"p", "r"} and set(batch.binary) == {0, 1} and not (batch.layers % 1).any()


def test_full_factorial_integer_levels_are_treated_as_continuous():
    X = np.array(list(itertools.product([0.0, 1, 2], repeat=2)))
    assert cdist(sg.suggest(sg.PCE().fit(X, X.sum(axis=1)), 4), X).min() > 0.6
