import numpy as np
import pytest
from scipy import stats

import surrogates as sg

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, (60, 2))
Y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.02 * RNG.normal(size=60)


def create_inputs(x0_upper_bound):
    return [stats.uniform(0, x0_upper_bound), stats.uniform()]


@pytest.mark.parametrize("analyze_model", [sg.propagate, sg.sobol, sg.shapley])
@pytest.mark.parametrize("upper_bound", [2, 3])
def test_distribution_far_outside_training_range_raises(analyze_model, upper_bound):
    with pytest.raises(
        ValueError, match=r"'x0' from 0.0\d+ to 0.99\d, but its distribution extends from about"
    ):
        analyze_model(sg.PCE().fit(X, Y), create_inputs(upper_bound))


def test_exact_model_accepts_distribution_far_outside_training_range():
    model = sg.PCE().fit(X, X[:, 0] ** 2 + X[:, 1])
    assert sg.propagate(model, create_inputs(3)).mean == pytest.approx(3.5)


@pytest.mark.parametrize("limit", [0.0, 0.5, 1.5])
def test_bounds_contain_true_probability_under_moderate_extrapolation(limit):
    expected = np.clip(np.sin(4 * np.linspace(0, 1.6, 10_001)) + 1 - limit, 0, 1).mean()
    bounds = sg.propagate(sg.PCE().fit(X, Y), create_inputs(1.6), n=2**14).bounds(above=limit)
    assert bounds.low < expected < bounds.high
