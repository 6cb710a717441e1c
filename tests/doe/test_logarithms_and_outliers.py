import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogates as sg
from surrogates.doe.discounted_runs import restore_decisive_runs

INPUTS = {"k": stats.loguniform(1e-6, 1), "t": (0, 1)}


@pytest.mark.parametrize("search_arguments", [{"inputs": INPUTS}, {"bounds": {"k": (0, 1), "t": (0, 1)}}, {}])
@pytest.mark.parametrize("seed", range(2))
def test_minimum_is_found_along_an_input_of_six_decades(search_arguments, seed):
    def simulate(X):
        return (np.log10(X.k.clip(1e-9)) + 4.5) ** 2 + 4 * (X.t - 0.3) ** 2

    X = sg.design(INPUTS, 10, random_state=seed)
    for _ in range(8):
        X = pd.concat([X, sg.suggest(sg.Kriging().fit(X, simulate(X)), 1, "minimize", **search_arguments)])
    assert simulate(X).min() < 1e-3


@pytest.mark.parametrize("sign", [1, -1])
def test_goals_keep_their_direction_for_a_logarithmic_output(sign):
    X = sg.design({"a": (0, 1)}, 20)
    model = sg.Kriging().fit(X, sign * np.exp(12 * X.a.to_numpy()))
    assert model.log_columns_ == ["y"]
    assert sg.suggest(model, 1, "maximize", bounds=[(0, 1)]).a[0] == pytest.approx(max(sign, 0), abs=0.01)
    assert sg.suggest(model, 1, "threshold", threshold=sign * np.exp(6)).a[0] == pytest.approx(0.5, abs=0.01)


def generate_runs(value, row_count=1):
    X = sg.design({"a": (0, 1), "b": (0, 1)}, 40)
    y = (2 + X.a + X.b).to_numpy(copy=True)
    rows = np.argsort(np.hypot(X.a - 0.7, X.b - 0.6))[:row_count]
    y[rows] = value
    return X, y, X.to_numpy()[rows[0]]


def test_search_follows_a_discounted_best_run():
    X, y, location = generate_runs(-10)
    model = sg.Kriging().fit(X, y)
    assert len(model.discounted_rows_) == 1
    assert np.linalg.norm(sg.suggest(model, 1, "minimize").to_numpy() - location) < 0.2


@pytest.mark.parametrize(
    ("goal", "threshold", "expected_count"), [("threshold", 0, 40), ("threshold", 3, 39), ("maximize", 0, 39)]
)
def test_discounted_run_is_restored_only_if_it_decides_the_goal(goal, threshold, expected_count):
    output = sg.Kriging().fit(*generate_runs(-10)[:2]).output_
    assert len(restore_decisive_runs(output, goal, threshold).data) == expected_count


def test_diverged_runs_are_neither_believed_nor_repeated():
    X, y, _ = generate_runs(1e30, row_count=3)
    model = sg.Kriging().fit(X, y)
    assert sg.suggest(model, 1, "maximize", bounds=[(0, 1)] * 2).to_numpy() == pytest.approx(1, abs=0.02)
    assert not set(sg.suggest(model, 5, candidates=pd.concat([X, X + 0.02], ignore_index=True)).index) & set(
        model.discounted_rows_
    )
