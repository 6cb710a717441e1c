import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogates as sg


def evaluate_branin(X):
    a, b = X.T
    residual = b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6
    return residual**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def evaluate_four_branch(X):
    scaled_sum, difference = X.sum(axis=1) / np.sqrt(2), X[:, 0] - X[:, 1]
    return np.minimum(3 + 0.1 * difference**2 - np.abs(scaled_sum), 6 / np.sqrt(2) - np.abs(difference))


def test_minimize_finds_branin_minimum_within_30_runs():
    bounds, minima = [(-5, 10), (0, 15)], []
    for seed in range(3):
        X = sg.design(bounds, 10, random_state=seed)
        while len(X) < 30:
            model = sg.Kriging().fit(X, evaluate_branin(X))
            X = np.vstack([X, sg.suggest(model, 1, "minimize", bounds=bounds)])
        minima.append(evaluate_branin(X).min())
    assert np.median(minima) < 1.01 * 5 / (4 * np.pi)


def test_threshold_resolves_four_branch_failure_probability_within_100_runs():
    inputs = [stats.norm(), stats.norm()]
    X = sg.design(inputs, 12)
    while len(X) < 100:
        model = sg.Kriging().fit(X, evaluate_four_branch(X))
        X = np.vstack([X, sg.suggest(model, 8, "threshold", threshold=0, inputs=inputs)])
    expected = 1 - stats.norm.expect(lambda v: 1 - 2 * stats.norm.sf(3 + 0.2 * v**2), lb=-3, ub=3)
    result = sg.propagate(sg.Kriging().fit(X, evaluate_four_branch(X)), inputs)
    assert result.probability(below=0) == pytest.approx(expected, rel=0.05)


def test_selected_candidates_keep_index_and_all_columns(linear_model):
    candidates = pd.DataFrame(
        {"note": list("wxyz"), "c": 0.5, "b": 0.5, "a": [0.1, 2, 0.9, 0.5]}, [7, 7, 8, 9]
    )
    assert sg.suggest(linear_model, 1, "maximize", candidates=candidates).note.tolist() == ["x"]
    batch = sg.suggest(linear_model, 2, "maximize", candidates=candidates, bounds={"a": (0, 1)})
    pd.testing.assert_frame_equal(batch, candidates.loc[[8, 9]])
    with pytest.raises(ValueError, match="only 3 of the 4"):
        sg.suggest(linear_model, 4, candidates=candidates, like_tested=True)


def test_like_tested_excludes_extrapolated_concrete_mixes():
    X, y = sg.datasets.load_concrete()
    model = sg.PCE(degree=2).fit(X, y)
    assert model.outside(sg.suggest(model, 3, "maximize")).any()
    constraint = ({"water": 1, "cement": -0.6}, None, 0)
    batch = sg.suggest(
        model, 3, "maximize", bounds={"cement": (0, 300)}, constraints=constraint, like_tested=True
    )
    assert not model.outside(batch).any() and (model.predict(batch) > y.quantile(0.75)).all()
    assert (batch.cement <= 300).all() and (batch.water <= 0.6 * batch.cement + 1e-6).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": "best"}, "minimize"),
        ({"goal": "threshold"}, "needs threshold="),
        ({"threshold": 1}, "goal='threshold'"),
        ({"n": 0}, "n must"),
        ({"bounds": {"d": (0, 1)}}, "no input 'd'"),
        ({"bounds": [(0, 1), (0, 1)]}, "each of"),
        ({"bounds": {"a": (1, 0)}}, "bounds of 'a'"),
        ({"constraints": ({"a": 1}, 5, None)}, "No point satisfies"),
        ({"constraints": "a < 1"}, "A constraint is"),
        ({"constraints": ({"a": 1}, "x", 1)}, "A constraint is"),
        ({"bounds": {"a": (50, 60)}, "like_tested": True}, "No feasible point was found"),
        ({"bounds": {"a": 0, "b": 0, "c": {0, 1}}, "n": 3}, "only 2 distinct"),
    ],
)
def test_suggest_rejects_invalid_arguments(linear_model, arguments, message):
    with pytest.raises(ValueError, match=message):
        sg.suggest(linear_model, **arguments)
