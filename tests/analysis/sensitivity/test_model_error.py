import numpy as np
import pytest

import surrogates as sg

UNIT_CUBE = [(0, 1)] * 3


@pytest.mark.parametrize("analyze_model", [sg.sobol, sg.shapley])
@pytest.mark.parametrize("model", [sg.Kriging(), sg.PCE("ols", degree=2)], ids=["Kriging", "PCE"])
def test_model_of_pure_noise_is_rejected(analyze_model, model, rng):
    model.fit(rng.random((40, 3)), rng.normal(size=40))
    with pytest.raises(ValueError, match="no better than their mean"):
        analyze_model(model)


@pytest.mark.parametrize("seed", range(3))
def test_errors_cover_the_variance_that_the_model_lacks(seed):
    X = np.random.default_rng(seed).random((200, 3))
    # The linear model misses the second term, whose variance is 0.02, against 1/12 for the first.
    model = sg.PCE("ols", degree=1).fit(X, X[:, 0] + 0.2 * np.cos(8 * np.pi * X[:, 1]))
    expected = np.array([1 / 12, 0.02, 0]) / (1 / 12 + 0.02)
    table = sg.sobol(model, UNIT_CUBE).join(sg.shapley(model, UNIT_CUBE))
    for name in "first", "total", "effect":
        deviations, errors = abs(table[name] - expected), table[f"{name}_error"]
        assert deviations.max() > 0.15 and (deviations < 2.5 * errors).all() and errors.max() < 0.15
    assert sg.sobol(model, UNIT_CUBE, pairs=True).second_error.min() > 0.05


def test_noise_that_replicates_show_is_not_counted_as_model_error(rng):
    def compute_error(X):
        model = sg.PCE("ols", degree=1).fit(X, X[:, 0] + 0.2 * rng.normal(size=len(X)))
        return sg.sobol(model, UNIT_CUBE).total_error.iloc[2]

    assert compute_error(np.repeat(rng.random((200, 3)), 3, axis=0)) < compute_error(rng.random((600, 3))) / 2


@pytest.mark.parametrize("model", [sg.PCE(), sg.Kriging()], ids=["PCE", "Kriging"])
def test_accurate_model_has_small_errors_without_a_refit(model):
    X = sg.design(UNIT_CUBE, 40)
    table = sg.sobol(model.fit(X, X[:, 0] + 2 * X[:, 1] ** 2), UNIT_CUBE, n=4096)
    assert not model.output_.is_calibrated
    assert (table.filter(like="_error") < 0.01).all(axis=None)
    assert table.total.iloc[0] == pytest.approx(15 / 79, abs=0.005)


def test_interpolating_polynomial_gets_its_indices_with_the_largest_errors():
    X = sg.design([(-1, 1)] * 2, 6, method="sobol")
    table = sg.sobol(sg.PCE("ols", degree=2).fit(X, X[:, 0] + 3 * X.prod(axis=1)), [(-1, 1)] * 2)
    np.testing.assert_allclose(table[["first", "total"]], [[0.25, 1], [0, 0.75]], atol=1e-9)
    assert table.total_error.min() >= 0.49
