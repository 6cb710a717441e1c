from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import surrogates as sg

NORMALS = [stats.norm()] * 4
TAIL_LIMIT = np.exp(0.3 * stats.norm.isf(1e-5))


@pytest.fixture(scope="module")
def inaccurate_result():
    X = sg.design(NORMALS, 40)
    # The offset makes some outputs negative, so that no logarithm can linearize the function.
    model = sg.PCE("ols", degree=1).fit(X, np.exp(0.15 * X.sum(axis=1)) - 1)
    return sg.propagate(model, NORMALS, n=2**13)


def test_rare_event_with_wide_bounds_has_bounds_but_no_point_estimate(inaccurate_result):
    with pytest.raises(ValueError, match=r"bounds\(above=2.59\d*\).*threshold"):
        inaccurate_result.probability(above=TAIL_LIMIT - 1)
    with pytest.raises(ValueError, match=r"quantile for p=0.99999 .*bounds\(above="):
        inaccurate_result.quantile(1 - 1e-5)
    bounds = inaccurate_result.bounds(above=TAIL_LIMIT - 1)
    assert bounds.probability < 1e-7 and bounds.low < 1e-5 < bounds.high


def test_common_events_of_an_inaccurate_model_have_point_estimates(inaccurate_result):
    assert inaccurate_result.probability(above=0.3) == pytest.approx(
        stats.norm.sf(np.log(1.3) / 0.3), abs=0.04
    )
    assert inaccurate_result.quantile(0.95) == pytest.approx(np.expm1(0.3 * stats.norm.isf(0.05)), abs=0.1)


def test_plot_shows_only_the_bounds_of_an_unreliable_probability(inaccurate_result):
    ax = sg.plots.distribution(inaccurate_result, above=TAIL_LIMIT - 1, ax=Figure().subplots())
    assert ": uncertain (95% bounds 0 to " in ax.get_legend().get_texts()[1].get_text()


def test_accurate_model_has_extreme_quantiles_and_impossible_events():
    X = sg.design([(0, 1)] * 2, 30)
    result = sg.propagate(sg.Kriging().fit(X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2), [(0, 1)] * 2, n=4096)
    assert result.probability(below=-0.1) == result.probability(above=3) == 0
    assert result.quantile(1 - 1e-5) == pytest.approx(2, abs=0.02)


def fit_with_discounted_rows(X, discounted_X):
    model = sg.PCE(degree=1).fit(X, X.sum(axis=1))
    rows = model.output_.data.take(np.arange(len(discounted_X)))
    model.output_.discounted_data = replace(rows, X=discounted_X, y=np.full(len(discounted_X), 1e6))
    return model


@pytest.mark.parametrize(
    ("distribution", "position", "cell"), [(stats.uniform(), 0.6, (0.5, 0.7)), (stats.norm(), 7, (4, np.inf))]
)
def test_upper_bound_includes_the_region_nearest_to_a_discounted_row(distribution, position, cell):
    model = fit_with_discounted_rows(np.array([[0], [0.1], [0.2], [0.4], [0.8], [1]]), np.array([[position]]))
    result = sg.propagate(model, [distribution], n=2**14)
    bounds = result.bounds(below=-20)
    assert bounds.probability == 0
    assert bounds.surrogate[1] == pytest.approx(np.ptp(distribution.cdf(cell)), rel=0.3)
    with pytest.raises(ValueError, match="discounted rows"):
        result.probability(below=-20)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_estimated_distribution_includes_discounted_rows(correlation, rng):
    X = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 200)
    is_discounted = X[:, 0] > 1.3
    result = sg.propagate(fit_with_discounted_rows(X[~is_discounted], X[is_discounted]), n=2**14)
    assert result.law.row_count == 200
    assert result.mean == pytest.approx(X.sum(axis=1).mean(), abs=0.01)
    bounds = result.bounds(below=-1)
    assert bounds.surrogate[1] - bounds.probability == pytest.approx(is_discounted.mean(), abs=0.03)
