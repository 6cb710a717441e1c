import numpy as np
import pytest
from numpy.testing import assert_allclose

import surrogates as sg
from surrogates.core.scale_function import ScaleRegression


def fit_and_predict(model, simulate, row_count, seed):
    """Return new inputs, their outputs, and the predictions and interval bounds of a fitted `model`."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count + 2000, 2))
    y = simulate(*X.T, rng.normal(size=len(X)))
    model.fit(X[:row_count], y[:row_count])
    return X[row_count:], y[row_count:], model.predict(X[row_count:]), *model.predict_interval(X[row_count:])


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
@pytest.mark.parametrize("slope", [6, 1.5])
def test_intervals_of_a_skewed_output_are_positive_and_cover_every_decile(name, slope):
    coverages, asymmetries = [], []
    for seed in range(3):
        _, y, mean, low, high = fit_and_predict(
            getattr(sg, name)(), lambda a, b, e: np.exp(slope * (a + b / 2) + 0.3 * e), 120, seed
        )
        assert (low[mean > 0] > 0).all()
        coverages.append(((low <= y) & (y <= high))[np.argsort(mean)].reshape(10, -1).mean(axis=1))
        asymmetries.append(np.median(high - mean) / np.median(mean - low))
    assert np.mean(coverages, axis=0).min() > 0.88
    assert np.mean(asymmetries) > 1.1


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
def test_width_follows_noise_that_varies(name):
    coverages, width_ratios = [], []
    for seed in range(2):
        X, y, _, low, high = fit_and_predict(
            getattr(sg, name)(), lambda a, b, e: np.sin(6 * a) + b + (0.02 + 0.5 * a**2) * e, 300, seed
        )
        coverages.append(((low <= y) & (y <= high))[X[:, 0] > 0.8].mean())
        width_ratios.append(np.mean(((high - low) / (3.92 * (0.02 + 0.5 * X[:, 0] ** 2)))[X[:, 0] < 0.2]))
    assert np.mean(coverages) > 0.9
    assert np.mean(width_ratios) < 2


def test_output_with_zeros_has_no_negative_bound_where_its_prediction_is_positive():
    _, _, mean, low, _ = fit_and_predict(
        sg.PCE(), lambda a, b, e: np.maximum(2 * a + b / 5 + 0.3 * e, 0), 200, 0
    )
    assert low[mean > 0].min() == 0


def test_interval_may_cross_zero_if_the_rows_are_positive_by_chance(rng):
    X = rng.uniform(0.3, 1, (60, 1))
    model = sg.PCE(degree=1).fit(X, X[:, 0] + 0.05 * rng.normal(size=60))
    assert model.predict_interval([[0.02]])[0] < 0


def test_rows_of_low_weight_do_not_widen_the_intervals(rng):
    X, stds = rng.random((200, 1)), np.resize([0.1, 0.1, 0.1, 10], 200)
    model = sg.PCE(degree=1).fit(X, X[:, 0] + stds * rng.normal(size=200), sample_weight=stds**-2)
    assert np.diff(model.predict_interval([[0.5]]), axis=0).item() == pytest.approx(3.92 * 0.115, rel=0.3)


def test_scale_regression_recovers_a_known_function_and_ignores_other_covariates(rng):
    covariates = rng.random((4000, 5))
    stds = np.exp(2 * covariates[:, 3])
    regression = ScaleRegression(covariates, np.full(5, 10), 1.0)
    function, _ = regression.fit_magnitudes(np.abs(stds * rng.normal(size=4000)))
    assert [index for index, *_ in function.terms] == [3]
    assert_allclose(function.compute_scales(covariates), stds * np.sqrt(2 / np.pi), rtol=0.08)
