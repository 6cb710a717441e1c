import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import surrogates as sg

RNG = np.random.default_rng(0)
X = RNG.random((40, 2))
Y = 1 + X[:, 0] + X[:, 1] ** 2 + 0.01 * RNG.normal(size=40)
WEIGHTS = np.arange(40) % 4


def test_scores_equal_those_of_repeated_rows():
    outputs = np.column_stack([Y, Y**2])
    result = sg.cross_validate(Ridge(), X, outputs, cv=4, sample_weight=WEIGHTS)
    observed, predicted = (np.repeat(values, WEIGHTS, axis=0) for values in (outputs, result.predictions))
    assert result.metrics == pytest.approx(sg.metrics.all_metrics(observed, predicted))
    assert_allclose(result.output_metrics.rmse, np.sqrt(np.mean((observed - predicted) ** 2, axis=0)))
    rows = np.repeat(result.folds[0], WEIGHTS[result.folds[0]])
    assert_allclose(result.fold_metrics.rmse[0], sg.metrics.rmse(outputs[rows], result.predictions[rows]))
    assert "weighted by sample_weight" in result.summary()


def test_fold_of_zero_weight_has_no_score():
    result = sg.cross_validate(Ridge(), X, Y, cv="loo", sample_weight=WEIGHTS)
    assert result.fold_metrics.rmse.isna().sum() == 10


def test_every_model_and_baseline_ignores_rows_of_zero_weight_at_any_scale():
    y, models = np.where(WEIGHTS > 0, Y, 50), {"pce": sg.PCE("ols", 2)}
    table = sg.compare(X, y, models, cv=3, baselines=True, sample_weight=1e-15 * WEIGHTS).table
    assert len(table) == 4
    assert (table.r2 > 0.5).all()


def test_model_without_sample_weight_is_named_in_error():
    with pytest.raises(ValueError, match=r"fit method of 'neighbors'\."):
        sg.compare(X, Y, {"ridge": Ridge(), "neighbors": KNeighborsRegressor()}, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match="fit method of 'KNeighborsRegressor'"):
        sg.cross_validate(KNeighborsRegressor(), X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy"])
def test_invalid_weight_is_reported_with_its_row(weight):
    with pytest.raises(ValueError, match=r"sample_weight.* row 37"):
        sg.compare(X, Y, {"ridge": Ridge()}, sample_weight=[*[1] * 37, weight, 1, 1])
