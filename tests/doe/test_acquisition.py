import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import surrogates as sg

UNIT_SQUARE = [(0, 1), (0, 1)]


def test_first_point_maximizes_expected_improvement():
    X = np.array([[0.0], [0.2], [0.45], [0.6], [0.8], [1.0]])
    y = np.sin(7 * X[:, 0]) + X[:, 0]
    model, grid = sg.Kriging(noise=0).fit(X, y), np.linspace(0.001, 0.999, 2000)[:, None]
    mean, std = model.predict(grid, return_std=True)
    # The British spelling of a goal is accepted too.
    for goal, improvement in [("minimise", y.min() - mean), ("maximize", mean - y.max())]:
        z = improvement / std
        expected_improvement = improvement * stats.norm.cdf(z) + std * stats.norm.pdf(z)
        maximizer = grid[expected_improvement.argmax(), 0]
        assert sg.suggest(model, 1, goal).x0[0] == pytest.approx(maximizer, abs=0.005)


@pytest.mark.parametrize("model", [sg.Kriging(), sg.PCE()])
def test_explore_selects_unsampled_region(model):
    X = sg.design([(0, 0.5), (0, 1)], 20)
    batch = sg.suggest(model.fit(X, np.sin(4 * X).sum(axis=1)), 3, bounds=UNIT_SQUARE).to_numpy()
    assert (batch[:, 0] > 0.6).all() and pdist(batch).min() > 0.2


@pytest.mark.parametrize("model", [sg.Kriging(), sg.PCE()])
@pytest.mark.parametrize("goal", ["explore", "minimize", "maximize", "threshold"])
def test_batch_points_are_separated_in_any_units(model, goal):
    unit_points, scale = sg.design(UNIT_SQUARE, 20), np.array([1e9, 1e-6])
    model.fit(unit_points * scale, 1e-8 * np.sum((unit_points - 0.4) ** 2, axis=1))
    batch = sg.suggest(model, 6, goal, threshold=1e-9 if goal == "threshold" else None).to_numpy() / scale
    assert pdist(batch).min() > 0.015 and cdist(batch, unit_points).min() > 1e-4
    assert ((batch > unit_points.min() - 1e-12) & (batch < unit_points.max() + 1e-12)).all()
    if goal == "threshold":
        np.testing.assert_allclose(np.sum((batch - 0.4) ** 2, axis=1), 0.1, atol=0.02)
    if goal == "minimize":
        np.testing.assert_allclose(batch[0], 0.4, atol=0.03)
