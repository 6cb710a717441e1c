import numpy as np
import pandas as pd
import pytest

from surrogates import metrics

# The errors are 1, 0, -1 and 2, and y has mean 3 and squared deviations that sum to 10.
Y, PREDICTED = [1, 2, 4, 5], [2, 2, 3, 7]
EXPECTED_SCORES = {
    "mbe": 0.5,
    "mae": 1.0,
    "mse": 1.5,
    "rmse": 1.5**0.5,
    "mape": 100 * (1 + 0 + 1 / 4 + 2 / 5) / 4,
    "r2": 1 - 6 / 10,
    "willmott": 1 - 6 / (3**2 + 2**2 + 1**2 + 6**2),
}


@pytest.mark.parametrize("name", EXPECTED_SCORES)
def test_score_equals_its_formula_for_lists_series_and_columns(name):
    score = getattr(metrics, name)
    assert type(score(Y, PREDICTED)) is float
    assert score(Y, PREDICTED) == pytest.approx(EXPECTED_SCORES[name])
    assert score(pd.Series(Y, index=[9, 3, 1, 0]), np.c_[PREDICTED]) == pytest.approx(EXPECTED_SCORES[name])


def test_several_outputs_are_averaged():
    perfect = dict.fromkeys(EXPECTED_SCORES, 0) | {"r2": 1, "willmott": 1}
    scores = metrics.all_metrics(np.c_[Y, Y], np.c_[PREDICTED, Y])
    assert scores == pytest.approx(
        {name: (EXPECTED_SCORES[name] + perfect[name]) / 2 for name in EXPECTED_SCORES}
    )


def test_exact_prediction_of_a_constant_scores_one():
    assert metrics.willmott([2, 2, 2], [2, 2, 2]) == metrics.r2([2, 2, 2], [2, 2, 2]) == 1


@pytest.mark.parametrize(
    ("y", "predicted", "message"),
    [([1, 2], [1, 2, 3], "shape"), ([], [], "empty"), ([1, 2], [1, np.nan], "predicted is missing.* row 1")],
)
@pytest.mark.parametrize("name", EXPECTED_SCORES)
def test_invalid_input_raises(name, y, predicted, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(y, predicted)


@pytest.mark.parametrize("zero", [0, np.sin(np.pi)])
def test_mape_is_nan_for_a_zero_observation(zero):
    assert np.isnan(metrics.mape([zero, 1, 2], [0.1, 1, 2]))


def test_mape_is_invariant_to_tiny_units():
    assert metrics.mape([1e-20, 2e-20], [1.1e-20, 2e-20]) == pytest.approx(5)
