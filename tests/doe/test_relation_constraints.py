import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import surrogates as sg

PARTS = list("abcd")
SUM_CONSTRAINT = (dict.fromkeys(PARTS, 1), 1, 1)


@pytest.fixture
def mixtures(rng):
    return pd.DataFrame(rng.dirichlet(np.ones(4), 32), columns=PARTS)


def fit_model(X):
    return sg.Kriging().fit(X, (X[PARTS] @ [1, 2, 3, 4] + 5 * X.a * X.b).fillna(2.5))


@pytest.mark.parametrize(
    "arguments",
    [
        {"goal": "explore"},
        {"goal": "maximize"},
        {"goal": "threshold", "threshold": 2.5, "inputs": [stats.uniform(0, 0.6)] * 4},
        {"goal": "minimize", "constraints": SUM_CONSTRAINT},
        {"goal": "minimize", "constraints": ({"a": 1, "b": -1}, 0, 0)},
        {"goal": "maximize", "bounds": {"a": 0.2, "b": {0.1, 0.3}}},
    ],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_suggested_mixtures_sum_to_one(arguments, dtype, mixtures):
    model = fit_model(mixtures.astype(dtype))
    batch = sg.suggest(model, 4, like_tested=True, **arguments)
    assert_allclose(batch.sum(axis=1), 1, atol=1e-6)
    assert not model.outside(batch).any()


def test_restating_the_relation_leaves_the_optimum_reachable(mixtures):
    model = sg.PCE(degree=2).fit(mixtures, ((mixtures - [0.1, 0.2, 0.3, 0.4]) ** 2).sum(axis=1))
    batch = sg.suggest(model, 1, "minimize", constraints=SUM_CONSTRAINT, like_tested=True)
    assert_allclose(batch, [[0.1, 0.2, 0.3, 0.4]], atol=0.05)


def test_relations_hold_beside_categories_counts_and_missing_values(mixtures, rng):
    X = mixtures.assign(kind=rng.choice(list("xyz"), 32), count=rng.integers(1, 5, 32), t=rng.random(32))
    X["fahrenheit"] = 32 + 1.8 * X.t
    X.loc[[3, 7], "a"] = np.nan
    batch = sg.suggest(fit_model(X), 4, "maximize", like_tested=True)
    assert_allclose(batch[PARTS].sum(axis=1), 1, atol=1e-9)
    assert_allclose(batch.fahrenheit, 32 + 1.8 * batch.t, atol=1e-9)
    assert set(batch["count"]) <= {1, 2, 3, 4}


def test_whole_percentages_stay_whole(rng):
    X = pd.DataFrame(rng.multinomial(100, [0.25] * 4, 60), columns=PARTS)
    batch = sg.suggest(fit_model(X), 4, "maximize", like_tested=True)
    assert (batch.sum(axis=1) == 100).all() and not (batch % 1).any(axis=None)


def test_rounded_mixtures_give_sums_within_their_rounding(mixtures):
    batch = sg.suggest(fit_model(mixtures.round(3)), 4, "maximize", like_tested=True)
    assert_allclose(batch.sum(axis=1), 1, atol=0.002)


def test_candidates_that_violate_the_relation_are_excluded(mixtures):
    valid = (0.8 * mixtures + 0.05).round(3)
    candidates = pd.concat([valid, 1.05 * valid], ignore_index=True)
    batch = sg.suggest(fit_model(mixtures), 4, "maximize", candidates=candidates, like_tested=True)
    assert (batch.index < 32).all()


def test_bounds_that_contradict_the_relation_name_like_tested(mixtures):
    with pytest.raises(ValueError, match="like_tested"):
        sg.suggest(fit_model(mixtures), bounds={"a": (0.6, 0.7), "b": (0.6, 0.7)}, like_tested=True)


def test_wide_table_is_not_confined_to_the_span_of_its_rows(rng):
    X = rng.random((6, 10))
    batch = sg.suggest(sg.Kriging().fit(X, X[:, 0]), 2, like_tested=True)
    assert np.linalg.matrix_rank(np.vstack([X[1:], batch]) - X[0], tol=1e-3) == 7


def test_suggested_concrete_mixes_fill_a_cubic_meter():
    X, y = sg.datasets.load_concrete()
    batch = sg.suggest(sg.PCE(degree=2).fit(X, y), 5, "maximize", like_tested=True)
    densities = np.array([3150, 2900, 2300, 1000, 1200, 2650, 2650])
    assert_allclose(batch @ (1 / densities), 0.985, atol=0.055)


def test_search_on_a_wide_table_of_low_rank_solves_no_linear_program(rng, monkeypatch):
    monkeypatch.delattr("surrogates.doe.polytope.linprog")
    factors, loadings = rng.random((40, 3)), rng.normal(size=(3, 50))
    batch = sg.suggest(sg.PCE(degree=1).fit(factors @ loadings, factors[:, 0]), 2, like_tested=True)
    assert_allclose(batch.to_numpy() @ np.linalg.pinv(loadings) @ loadings, batch, atol=1e-9)
