import numpy as np
import pytest
from scipy import stats

import surrogates as sg
from surrogates.analysis.selection.embedded_design import find_design_rows

UNIT_SQUARE = [(0, 1), (0, 1)]


def fit_sum(X, **parameters):
    return sg.PCE(degree=1, **parameters).fit(X, X.sum(axis=1))


def append_suggestions(X, count, goal, **arguments):
    return np.vstack([X, sg.suggest(fit_sum(X), count, goal, **arguments)])


@pytest.mark.parametrize("method", ["lhs", "sobol", "random"])
@pytest.mark.parametrize("goal", ["maximize", "minimize", "threshold"])
def test_analyses_reject_shuffled_rows_of_a_search_unless_inputs_are_given(method, goal, rng):
    X = rng.random((20, 2)) if method == "random" else sg.design(UNIT_SQUARE, 20, method=method)
    X = rng.permutation(append_suggestions(X, 20, goal, threshold=1.5 if goal == "threshold" else None))
    model = fit_sum(X)
    for analyze_model in sg.propagate, sg.sobol, sg.shapley:
        with pytest.raises(ValueError, match=r"search.*inputs="):
            analyze_model(model)
    result = sg.propagate(fit_sum(X, inputs=UNIT_SQUARE), n=4096)
    assert (result.mean, result.probability(above=1.5)) == pytest.approx((1, 0.125), abs=0.005)
    assert sg.propagate(model, "rows", n=4096).mean == pytest.approx(X.sum(axis=1).mean(), abs=0.15)


def test_few_suggested_rows_are_detected_next_to_a_latin_hypercube(rng):
    inputs = [stats.lognorm(0.2), stats.norm(), stats.gumbel_r()]
    X = append_suggestions(sg.design(inputs, 60), 5, "threshold", threshold=9, inputs=inputs)
    with pytest.raises(ValueError, match="Latin hypercube"):
        sg.propagate(fit_sum(rng.permutation(X)))


def test_summary_of_hdmr_accepts_rows_of_a_search():
    X = append_suggestions(sg.design(UNIT_SQUARE, 20), 20, "maximize")
    assert "Components" in sg.HDMR().fit(X, X.sum(axis=1)).summary(validate=False)


def test_design_rows_are_identified_among_random_rows_but_not_in_rounded_data(rng):
    X = np.vstack([sg.design([(2, 5), stats.lognorm(1)], 21), rng.uniform(2, 5, (10, 2))])
    order = rng.permutation(len(X))
    np.testing.assert_array_equal(find_design_rows(X[order]), order < 21)
    for decimals in 1, 2, 3, 15:
        assert find_design_rows(rng.random((60, 2)).round(decimals)) is None


SAMPLERS = {
    "skewed": lambda rng, n: rng.lognormal(0, 1, (n, 2)),
    "log-uniform": lambda rng, n: 10 ** rng.uniform(-4, 0, (n, 2)),
    "discrete": lambda rng, n: np.column_stack([rng.poisson(1, n), rng.random(n) < 0.2, rng.random(n)]),
    "zero-inflated": lambda rng, n: np.maximum(rng.normal(0.5, 1, (n, 3)), 0),
    "correlated": lambda rng, n: rng.normal(size=(n, 1)) + 0.3 * rng.normal(size=(n, 3)),
    "design and random": lambda rng, n: np.vstack([sg.design(UNIT_SQUARE, 20), rng.random((n, 2))]),
}


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("row_count", [30, 300])
def test_distribution_is_estimated_from_random_samples(name, row_count, rng):
    X = SAMPLERS[name](rng, row_count)
    outputs = X.sum(axis=1)
    assert sg.propagate(fit_sum(X), n=1024).mean == pytest.approx(outputs.mean(), abs=0.25 * outputs.std())
