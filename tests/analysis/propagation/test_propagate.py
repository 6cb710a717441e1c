import numpy as np
import pandas as pd
import pytest
from scipy import stats

import surrogates as sg

INDEPENDENT_NORMALS = [stats.norm(), stats.norm()]
CORRELATED_NORMALS = sg.Inputs(INDEPENDENT_NORMALS, [[1, 0.5], [0.5, 1]])


def fit_polynomial(function, inputs, row_count=40, degree=2):
    X = sg.design(inputs, row_count, method="sobol")
    return sg.PCE(solver="ols", degree=degree).fit(X, function(X))


def test_moments_are_exact_for_skewed_distributions():
    inputs = [stats.lognorm(0.4), stats.gamma(3)]
    result = sg.propagate(fit_polynomial(lambda X: X.prod(axis=1), inputs), inputs)
    mean = inputs[0].mean() * inputs[1].mean()
    assert result.exact and "specified" in repr(result)
    assert (result.mean, result.variance) == pytest.approx((mean, inputs[0].moment(2) * 12 - mean**2))


def test_propagate_accounts_for_specified_and_estimated_dependence():
    model = fit_polynomial(lambda X: X @ [1, 2], CORRELATED_NORMALS, 512)
    result = sg.propagate(model, CORRELATED_NORMALS, n=2**16)
    assert not result.exact and result.variance == pytest.approx(7, rel=2e-3)
    np.testing.assert_allclose(result.quantile([0.1, 0.9]), 7**0.5 * stats.norm.ppf([0.1, 0.9]), rtol=5e-3)
    assert sg.propagate(model).variance == pytest.approx(7, rel=0.03)


@pytest.fixture(scope="module")
def standard_normal_result():
    model = fit_polynomial(lambda X: X[:, 0], INDEPENDENT_NORMALS)
    return sg.propagate(model, INDEPENDENT_NORMALS, n=2**16)


def test_two_limits_define_an_interval_or_both_tails(standard_normal_result):
    result = standard_normal_result
    assert type(result.probability(below=1)) is float
    assert result.probability(above=-1, below=2) == pytest.approx(np.ptp(stats.norm.cdf([-1, 2])), abs=1e-3)
    assert result.probability(below=-1, above=2) == pytest.approx(stats.norm.sf([1, 2]).sum(), abs=1e-3)


@pytest.mark.parametrize(
    ("method", "arguments"), [("probability", {}), ("probability", {"below": np.nan}), ("quantile", {"p": 1})]
)
def test_invalid_limit_or_probability_raises(standard_normal_result, method, arguments):
    with pytest.raises(ValueError, match=r"below|p must"):
        getattr(standard_normal_result, method)(**arguments)


@pytest.mark.parametrize(
    ("function", "input_count", "event", "expected"),
    [
        (lambda X: X.sum(axis=1) / 10**0.5, 10, {"above": stats.norm.isf(1e-5)}, 1e-5),
        (lambda X: X[:, 0] ** 2, 2, {"above": stats.chi2(1).isf(1e-7)}, 1e-7),
        (lambda X: np.sum(X**2, axis=1), 3, {"below": stats.chi2(3).ppf(1e-5)}, 1e-5),
    ],
    ids=["half-space", "two failure modes", "small ball"],
)
def test_rare_event_probability_bounds_and_quantile_match_closed_form(function, input_count, event, expected):
    inputs = [stats.norm()] * input_count
    result = sg.propagate(fit_polynomial(function, inputs, 128), inputs, n=2**16)
    bounds = result.bounds(**event, level=0.99)
    assert bounds.probability == result.probability(**event) == pytest.approx(expected, rel=0.2)
    assert expected / 2 < bounds.low <= bounds.sampling[0] < expected
    assert expected < bounds.sampling[1] <= bounds.high < 2 * expected
    ((side, limit),) = event.items()
    assert result.quantile(expected if side == "below" else 1 - expected) == pytest.approx(limit, rel=0.1)


def test_probability_of_impossible_certain_and_discrete_events():
    inputs = [stats.uniform(), stats.poisson(2)]
    result = sg.propagate(fit_polynomial(lambda X: X.sum(axis=1), inputs, degree=1), inputs, n=2**15)
    assert result.probability(below=-1) == 0 and result.probability(above=-1) == 1
    assert result.bounds(below=-1).high < 1e-9
    assert result.probability(above=11) == pytest.approx(stats.poisson(2).sf(10), rel=0.3)


@pytest.mark.parametrize("model", [sg.PCE(), sg.Kriging()])
def test_surrogate_error_widens_bounds_of_extrapolated_event(model):
    X = sg.design(INDEPENDENT_NORMALS, 40, method="sobol", random_state=5)
    model.fit(X, np.arctan(X @ [0.3, 0.4]))
    limit = np.arctan(0.5 * stats.norm.isf(1e-4))
    bounds = sg.propagate(model, INDEPENDENT_NORMALS, n=2**13).bounds(above=limit)
    assert bounds.surrogate[0] <= 1e-4 <= bounds.surrogate[1]
    assert np.ptp(bounds.surrogate) > np.ptp(bounds.sampling)


@pytest.mark.parametrize("inputs", [INDEPENDENT_NORMALS, CORRELATED_NORMALS])
def test_estimated_distribution_rejects_extreme_tails_and_has_binomial_bounds(inputs):
    result = sg.propagate(fit_polynomial(lambda X: X[:, 0], inputs, 200), n=2**14)
    for query_tail in (
        lambda: result.probability(above=3),
        lambda: result.probability(below=3),
        lambda: result.quantile(1e-4),
    ):
        with pytest.raises(ValueError, match=r"estimated from 200 rows.*inputs="):
            query_tail()
    bounds = result.bounds(above=1)
    expected = stats.binomtest(round(200 * bounds.probability), 200).proportion_ci()
    assert bounds.sampling == pytest.approx(expected, abs=0.005)


def test_result_is_unchanged_by_refitting_the_model():
    model = fit_polynomial(lambda X: X[:, 0], INDEPENDENT_NORMALS)
    result = sg.propagate(model, INDEPENDENT_NORMALS, n=4096)
    model.fit(model.training_data_.X, model.training_data_.y + 100)
    assert result.quantile(0.5) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("categories", [["bare", "zinc"], ["bare", "zinc", "tin"]])
def test_inputs_accept_categories_bounds_and_fixed_values(categories, rng):
    X = pd.DataFrame({"a": rng.uniform(-4, 4, 60), "b": rng.random(60), "c": rng.random(60)})
    X["coating"] = np.resize(categories, 60)
    model = sg.PCE(degree=1).fit(X, X.a + 2 * X.b + X.c + 3 * (X.coating == "zinc"))
    inputs = {"a": stats.norm(), "b": 0.25, "c": (0, 1), "coating": {"Zinc": 1, "bare": 3}}
    result = sg.propagate(model, inputs, n=2**14)
    assert (result.mean, result.variance) == pytest.approx((1.75, 1 + 1 / 12 + 27 / 16), rel=2e-3)
    expected_indices = np.array([1, 0, 1 / 12, 27 / 16]) / result.variance
    assert sg.sobol(model, inputs, n=2**13)["total"].to_numpy() == pytest.approx(expected_indices, abs=0.01)
    fixed_inputs = inputs | {"c": 0, "coating": "zinc"}
    probability = sg.propagate(model, fixed_inputs, n=2**15).probability(above=7)
    assert probability == pytest.approx(stats.norm.sf(3.5), rel=0.2)
    batch = sg.suggest(model, 2, "threshold", threshold=5.0, inputs=fixed_inputs)
    assert batch[["b", "c", "coating"]].to_numpy().tolist() == [[0.25, 0, "zinc"]] * 2
    for invalid_inputs in (
        inputs | {"coating": "gold"},
        inputs | {"coating": stats.norm()},
        [stats.norm()] * 4,
    ):
        with pytest.raises(ValueError, match="'coating' is categorical"):
            sg.propagate(model, invalid_inputs)
