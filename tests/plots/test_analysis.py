import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import surrogates as sg
from surrogates.plots.analysis import distribution, sensitivities

INPUT_DISTRIBUTIONS = {"cost in $ per $\\invalid": stats.norm(), "b": stats.norm(0, 2)}


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture(scope="module")
def model():
    X = sg.design(INPUT_DISTRIBUTIONS, 20)
    return sg.PCE(degree=1, inputs=INPUT_DISTRIBUTIONS).fit(X, X.sum(axis=1).rename("$\\invalid$"))


def test_sensitivities_draws_shapley_effects_in_descending_order(model, ax):
    assert sensitivities(model, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.8, 0.2])
    assert [text.get_text() for text in ax.get_yticklabels()] == list(INPUT_DISTRIBUTIONS)[::-1]
    ax.figure.draw_without_rendering()


def test_sensitivities_draws_first_order_and_total_indices_of_30_largest(ax):
    totals = np.linspace(0, 0.04, 50)
    sensitivities(pd.DataFrame({"first": totals / 2, "total": totals, "total_error": 0.01}), ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([*totals[:19:-1], *totals[:19:-1] / 2])
    assert "30 of 50" in ax.get_xlabel() and ax.get_xlim()[1] > 0.06


def test_sensitivities_labels_pairs_with_both_names(model, ax):
    sensitivities(sg.sobol(model, pairs=True), ax=ax)
    assert ax.get_yticklabels()[0].get_text().endswith("× b")


def test_sensitivities_rejects_table_without_indices(ax):
    with pytest.raises(ValueError, match="sobol or shapley"):
        sensitivities(pd.DataFrame({"a": [1]}), ax=ax)


def test_distribution_draws_density_and_labels_event(model, ax):
    result = sg.propagate(model, n=2**16)
    distribution(result, above=5**0.5, ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    np.testing.assert_allclose(heights, stats.norm(0, 5**0.5).pdf((edges[1:] + edges[:-1]) / 2), atol=0.01)
    bounds = result.bounds(above=5**0.5)
    expected = f"Probability above 2.23607: 0.159 (95% bounds {bounds.low:.3g} to {bounds.high:.3g})"
    assert ax.get_legend().get_texts()[1].get_text() == expected
    ax.figure.draw_without_rendering()


def test_distribution_omits_probability_of_model_that_cannot_be_refitted(ax):
    X = sg.design([(0, 1)] * 2, 6)
    model = sg.PCE("ols", degree=2, inputs=[(0, 1)] * 2).fit(X, X[:, 0])
    distribution(sg.propagate(model, n=4096), above=0.5, ax=ax)
    assert "not shown" in ax.get_legend().get_texts()[1].get_text()


def test_sensitivities_draws_the_error_of_an_inaccurate_model(ax, rng):
    X = rng.random((60, 2))
    model = sg.PCE("ols", degree=1).fit(X, X[:, 0] + 0.2 * rng.normal(size=60))
    table = sg.shapley(model)
    sensitivities(model, ax=ax)
    (low, _), (high, _) = ax.collections[0].get_segments()[0]
    assert (low, high) == pytest.approx((table.effect.max() - 2 * table.effect_error.iloc[0], 1))
    assert high - low > 0.2


def test_sensitivities_shows_the_reason_for_a_model_of_noise(ax, rng):
    sensitivities(sg.PCE("ols", degree=2).fit(rng.random((30, 3)), rng.normal(size=30)), ax=ax)
    assert not ax.patches and "cross-validated" in ax.texts[0].get_text()


@pytest.mark.parametrize("plot", [sensitivities, distribution])
def test_plot_shows_the_reason_for_rows_of_a_search(plot, ax, rng):
    X = np.vstack([sg.design([(0, 1)] * 2, 20), rng.uniform(0.95, 1, (20, 2))])
    plot(sg.PCE(degree=1).fit(X, X.sum(axis=1)), ax=ax)
    assert not ax.patches and "inputs=" in ax.texts[0].get_text()
