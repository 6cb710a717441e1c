import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge

import surrogates as sg
from surrogates.validation.baselines import create_baselines
from surrogates.validation.candidates import create_default_models

RNG = np.random.default_rng(0)
X = RNG.random((40, 2))
Y = X[:, 0] + 4 * (X[:, 1] - 0.5) ** 2 + 0.01 * RNG.normal(size=40)
BASELINE_NAMES = {"Linear model", "Random forest", "Gradient boosting"}


class RowLimitedRegressor(LinearRegression):
    """Raises for more than 36 rows, so that it succeeds in all ten folds but fails in the final refit."""

    def fit(self, X, y):
        if len(X) > 36:
            raise MemoryError("too <b>many</b>\nrows")
        return super().fit(X, y)


def test_compare_matches_cross_validate_and_refits_best_model():
    models = {"mean": DummyRegressor(), "quadratic": sg.PCE("ols", 2, 1), "linear": LinearRegression()}
    comparison = sg.compare(X, Y, models, cv=4)
    assert list(comparison.table.index) == list(comparison.results) == ["quadratic", "linear", "mean"]
    for name, model in models.items():
        expected = sg.cross_validate(model, X, Y, cv=4)
        assert comparison.table.loc[name, list(expected.metrics)].to_dict() == pytest.approx(expected.metrics)
        assert comparison.table.loc[name, "rmse_std"] == pytest.approx(expected.fold_metrics["rmse"].std())
    assert_allclose(comparison.best.predict(X), sg.PCE("ols", 2, 1).fit(X, Y).predict(X))
    assert_allclose(comparison.predictions, comparison.results["quadratic"].predictions)
    assert comparison.metrics["rmse"] == comparison.table["rmse"].iloc[0]
    assert not comparison.baseline_won
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert_frame_equal(sg.compare(X, Y, models, cv=4).table, comparison.table)


def test_default_models_accept_missing_values_categories_and_multiple_outputs():
    table = pd.DataFrame(X, columns=["a", "b"]).assign(kind=["rare"] + ["P", " p", "q"] * 13)
    table.loc[7, "a"] = np.nan
    outputs = pd.DataFrame({"first": Y, "second": 1e3 * (X[:, 0] + (table["kind"] == "q"))})
    comparison = sg.compare(table, outputs, cv=2)
    assert not comparison.failures
    assert set(comparison.table.query("baseline").index) == BASELINE_NAMES
    assert {"PCE", "Kriging"} < set(comparison.table.index)
    assert comparison.table["r2"].is_monotonic_decreasing
    assert comparison.table.query("baseline")["r2"].min() > 0.3
    assert isinstance(comparison.best, sg.Surrogate)
    assert "RMSE second" in repr(comparison)


def test_compare_ranks_multiple_outputs_by_mean_r2_instead_of_rmse():
    outputs = np.c_[X[:, 0], 1e6 * np.random.default_rng(1).normal(size=40)]
    comparison = sg.compare(X, outputs, {"mean": DummyRegressor(), "linear": LinearRegression()})
    assert comparison.best_name == "linear"
    assert comparison.table["rmse"].idxmin() == "mean"


@pytest.mark.filterwarnings("error")
def test_compare_preserves_shape_and_name_of_single_column_output():
    comparison = sg.compare(X, pd.DataFrame({"t": Y}), {"pce": sg.PCE("ols", 2)}, cv=2, baselines=True)
    assert not comparison.failures
    assert comparison.results["Random forest"].predictions.shape == (40, 1)
    assert comparison.best.predict(X).shape == (40, 1)
    assert comparison.results["pce"].output_names == ["t"]


def test_top_ranked_baseline_is_reported_but_not_selected():
    comparison = sg.compare(X, Y, {"mean": DummyRegressor()}, cv=2, baselines=True)
    assert comparison.baseline_won
    assert isinstance(comparison.best, DummyRegressor)
    assert f"A baseline won: {comparison.table.index[0]}" in repr(comparison)
    assert "no better than the mean" in comparison.verdict


def test_compare_records_failures_and_selects_next_model():
    models = {"<i>": sg.PCE("unknown"), "limited": RowLimitedRegressor(), "mean": DummyRegressor()}
    comparison = sg.compare(X, Y, models)
    assert list(comparison.table.index) == ["mean", "<i>", "limited"]
    assert comparison.table["rmse"].isna().tolist() == [False, True, True]
    assert "solver='unknown'" in comparison.table.loc["<i>", "error"]
    assert comparison.failures["limited"] == "On all rows: MemoryError: too <b>many</b> rows"
    assert comparison.best_name == "mean"
    assert "&lt;i&gt; failed" in comparison._repr_html_()
    assert "<b>" not in comparison._repr_html_()


def test_best_raises_with_error_messages_if_all_models_fail():
    comparison = sg.compare(X, Y, {"invalid": sg.PCE("unknown")})
    assert "Every model failed" in repr(comparison)
    with pytest.raises(ValueError, match="solver='unknown'"):
        _ = comparison.best


def test_compare_passes_fit_argument_only_to_models_that_accept_it():
    class OffsetRegressor(LinearRegression):
        def fit(self, X, y, offset=0.0):
            return super().fit(X, y + offset)

    results = sg.compare(X, Y, {"pce": sg.PCE("ols", 1), "offset": OffsetRegressor()}, offset=5.0).results
    assert results["offset"].metrics["mbe"] == pytest.approx(5, abs=0.1)
    assert results["pce"].metrics == sg.cross_validate(sg.PCE("ols", 1), X, Y).metrics


@pytest.mark.parametrize("name", sorted(BASELINE_NAMES))
def test_baselines_are_invariant_to_units(name):
    model = create_baselines(40, 2, 0)[name]
    expected_r2 = sg.cross_validate(model, X, Y, 2).metrics["r2"]
    rescaled_r2 = sg.cross_validate(model, X * [1e-9, 1] + [0, 1e9], 1e-12 * Y, 2).metrics["r2"]
    assert rescaled_r2 == pytest.approx(expected_r2, abs=0.05)


def test_large_tables_select_scalable_models_and_baselines():
    assert "Kriging" in create_default_models(500, 8, 0)
    model_names = set(create_default_models(100_000, 8, 0))
    assert {"VecchiaGP", "PCE"} <= model_names
    assert not {"Kriging", "PCKriging"} & model_names
    inputs, holdout = np.random.default_rng(0).random((300, 2)), [(range(250), range(250, 300))]
    for model in create_baselines(100_000, 8, 0).values():
        assert sg.cross_validate(model, inputs, inputs.sum(axis=1), holdout).metrics["r2"] > 0.5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"models": {}}, "must be a dict"),
        ({"models": [Ridge()]}, "must be a dict"),
        ({"models": {"r": Ridge}}, r"models\['r'\] is a class"),
        ({"X": pd.DataFrame({"a": [*X[:-1, 0], "typo"]})}, "row 39 is 'typo'"),
        ({"group": range(40)}, "'group' is not an argument"),
    ],
)
def test_compare_raises_on_invalid_arguments_instead_of_recording_failures(overrides, message):
    with pytest.raises(ValueError, match=message):
        sg.compare(**{"X": X, "y": Y} | overrides)
