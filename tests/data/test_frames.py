"""Tables of polars and pyarrow give the results of the same data in pandas."""

import subprocess
import sys
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import surrogates as sg

ROW_COUNT = 36
INPUT_NAMES = ["water", "grade", "sealed", "dose"]
CONSTRUCTOR_BY_LIBRARY = {
    "polars": pl.DataFrame,
    "polars-enum": lambda columns: pl.DataFrame(columns).cast({"grade": pl.Enum(["30", "10", "99", "20"])}),
    "pyarrow-table": pa.table,
    "pyarrow-batch": pa.record_batch,
}


@pytest.fixture
def columns(rng):
    water, grade_indices = rng.random(ROW_COUNT), np.arange(ROW_COUNT) % 3
    strength = 2 * water + np.array([0, 5, 1])[grade_indices] + rng.normal(0, 0.05, ROW_COUNT)
    return {
        "water": water.tolist(),
        "grade": [None, *np.array(["10", "20", "30"])[grade_indices[1:]].tolist()],
        "sealed": [*(rng.random(ROW_COUNT - 1) < 0.5).tolist(), None],
        "dose": [Decimal(int(value)) / 100 for value in rng.integers(1, 99, ROW_COUNT)],
        "day": [date(2020, 1, 1 + index // 4) for index in range(ROW_COUNT)],
        "variance": rng.uniform(0.01, 0.02, ROW_COUNT).tolist(),
        "strength": strength.tolist(),
    }


@pytest.fixture
def pandas_table(columns):
    dtypes = {"grade": "category", "sealed": "boolean", "dose": float, "day": "datetime64[s]"}
    return pd.DataFrame(columns).astype(dtypes)


@pytest.fixture(params=CONSTRUCTOR_BY_LIBRARY)
def table(request, columns):
    arrays = {name: pa.array(values) for name, values in columns.items()}
    return CONSTRUCTOR_BY_LIBRARY[request.param](arrays | {"grade": arrays["grade"].dictionary_encode()})


@pytest.fixture
def model(pandas_table):
    return sg.PCE(degree=1).fit(pandas_table[INPUT_NAMES], pandas_table["strength"])


def select_columns(table, names=INPUT_NAMES):
    return table[names] if isinstance(table, pd.DataFrame) else table.select(names)


def test_fit_matches_pandas(table, pandas_table):
    actual, expected = (
        sg.Kriging().fit(select_columns(data), data["strength"], data["day"], noise_variance=data["variance"])
        for data in (table, pandas_table)
    )
    assert actual.encoder_.categories == [None, ["10", "20", "30"], None, None]
    assert actual.encoder_.missing_counts == [0, 1, 1, 0]
    assert_array_equal(actual.training_data_.groups, np.arange(ROW_COUNT) // 4)
    assert_array_equal(actual.training_data_.noise_variance, pandas_table["variance"])
    assert_array_equal(
        actual.predict(table, return_std=True), expected.predict(pandas_table, return_std=True)
    )


def test_outputs_keep_their_names(table):
    X = select_columns(table)
    model = sg.PCE(degree=1).fit(X, table.select(["strength", "variance"]))
    assert [member.training_data_.output_name for member in model.estimators_] == ["strength", "variance"]
    expected_name = getattr(table["strength"], "name", "y")  # a pyarrow array has no name
    assert sg.cross_validate(sg.PCE(degree=1), X, table["strength"], cv=2).output_names == [expected_name]


@pytest.mark.parametrize("method", ["predict", "predict_interval", "gradient", "outside"])
@pytest.mark.parametrize("row_count", [0, 1, ROW_COUNT])
def test_prediction_matches_columns_by_name(table, pandas_table, model, method, row_count):
    reordered = table.select(["day", *INPUT_NAMES[::-1]])[:row_count]
    assert_array_equal(getattr(model, method)(reordered), getattr(model, method)(pandas_table[:row_count]))


def test_single_column_and_dict_of_columns_keep_categories(table, pandas_table):
    labeled_water = pandas_table["water"].set_axis(range(ROW_COUNT)[::-1])
    for X, names in [
        (table["grade"], ["grade"]),
        ({"grade": table["grade"], "water": labeled_water}, ["grade", "water"]),
    ]:
        expected = sg.PCE(degree=1).fit(pandas_table[names], pandas_table["strength"])
        assert_array_equal(
            sg.PCE(degree=1).fit(X, table["strength"]).predict(X), expected.predict(pandas_table)
        )


def test_series_with_the_column_count_is_one_row(rng):
    X = rng.random((10, 2))
    assert_allclose(sg.PCE(degree=1).fit(X, X @ [1, 2]).predict(pl.Series([0.5, 0.25])), [1])


def test_128_bit_integers_are_exact():
    batch = pl.Series([2**100 + index // 2 for index in range(6)], dtype=pl.Int128)
    model = sg.PCE(degree=1).fit(pl.DataFrame({"a": range(6)}).cast(pl.Int128), range(6), groups=batch)
    assert model.training_data_.groups.tolist() == [0, 0, 1, 1, 2, 2]
    assert_allclose(model.predict([[2.5]]), 2.5)


def test_compare_matches_pandas(table, pandas_table):
    models = {"PCE": sg.PCE(degree=1), "pipeline": make_pipeline(FunctionTransformer(), sg.PCE(degree=1))}
    actual, expected = (
        sg.compare(
            select_columns(data), data["strength"], models, 2, [data["day"], data["grade"]], baselines=True
        )
        for data in (table, pandas_table)
    )
    assert not actual.failures
    pd.testing.assert_frame_equal(actual.table, expected.table)


@pytest.mark.parametrize("create_table", [pl.DataFrame, pa.table])
def test_pipeline_receives_the_table_of_the_users_library(create_table, columns, pandas_table):
    table = create_table(columns)
    pipeline = make_pipeline(
        FunctionTransformer(lambda rows: np.c_[rows.select(["water"])["water"]]), Ridge()
    )
    comparison = sg.compare(table, table["strength"], {"pipeline": pipeline}, cv=KFold(3))
    expected = cross_val_predict(Ridge(), pandas_table[["water"]], pandas_table["strength"], cv=KFold(3))
    assert_allclose(comparison.predictions, expected)


def test_unlabeled_rows_are_paired_by_position(table, pandas_table):
    # The fold that holds out rows 0 and 1 trains on equal sets of labels in different orders.
    y = pandas_table["strength"].set_axis([0, 1, *range(ROW_COUNT - 1, 1, -1)])
    folds = [(np.arange(2, ROW_COUNT), [0, 1])]
    expected = sg.cross_validate(sg.PCE(degree=1), pandas_table[INPUT_NAMES], y.to_numpy(), folds)
    labeled_X = pandas_table[INPUT_NAMES].set_axis(y.index)
    for arguments in [(select_columns(table), y), (labeled_X, table["strength"])]:
        sg.PCE(degree=1).fit(*arguments)
        assert (
            sg.cross_validate(sg.PCE(degree=1), *arguments, folds).metrics["rmse"] == expected.metrics["rmse"]
        )


def test_suggest_returns_candidates_with_all_columns(table, pandas_table, model):
    actual, expected = (sg.suggest(model, 3, "maximize", candidates=data) for data in (table, pandas_table))
    assert list(actual) == list(pandas_table)
    assert actual["grade"].dtype == "category"
    pd.testing.assert_series_equal(actual["water"], expected["water"])


def test_hdmr_component_matches_pandas(table, pandas_table):
    component = (
        sg.HDMR().fit(pandas_table[["water", "grade"]][1:], pandas_table["strength"][1:]).component("grade")
    )
    expected = component(pandas_table[1:])
    assert np.ptp(expected) > 4
    assert_array_equal(component(select_columns(table)[1:]), expected)
    assert_array_equal(component(table["grade"][1:]), expected)


def test_plots_match_pandas(table, pandas_table, model):
    def collect_points(data):
        X, y, axes = select_columns(data), select_columns(data, ["strength"]), Figure().subplots(4)
        sg.plots.inputs(X, y, "grade", ax=axes[0])
        sg.plots.parity(model, X, y, ax=axes[1])
        sg.plots.residuals(model, X, y, ax=axes[2])
        sg.plots.parity(y, data["water"], ax=axes[3])
        return [ax.collections[0].get_offsets() for ax in axes], [ax.get_xlabel() for ax in axes]

    np.testing.assert_equal(collect_points(table), collect_points(pandas_table))


@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("value", [date(2020, 1, 1), time(12), timedelta(days=1)])
def test_temporal_column_error_names_the_column(create_table, value):
    with pytest.raises(ValueError, match="Column 'cast' holds dates or durations"):
        sg.PCE().fit(create_table({"water": [1, 2, 3], "cast": [value] * 3}), [1, 2, 3])


def test_null_errors_name_the_row(table):
    X = table.select(["water"])
    with pytest.raises(ValueError, match=rf"is missing \(NaN\) in row {ROW_COUNT - 1}"):
        sg.PCE().fit(X, table["sealed"])
    with pytest.raises(ValueError, match="groups is missing in row 0"):
        sg.PCE().fit(X, table["strength"], groups=table["grade"])


def test_lazy_frame_error_names_the_argument(pandas_table, model):
    X, y, lazy_frame = (
        pandas_table[INPUT_NAMES],
        pandas_table["strength"],
        pl.LazyFrame({"a": range(ROW_COUNT)}),
    )
    for argument, call in [
        ("X", lambda: sg.PCE().fit(lazy_frame, y)),
        ("y", lambda: sg.PCE().fit(X, lazy_frame)),
        ("groups", lambda: sg.PCE().fit(X, y, lazy_frame)),
        ("noise_variance", lambda: sg.Kriging().fit(X, y, noise_variance=lazy_frame)),
        ("noise_variance", lambda: sg.cross_validate(sg.Kriging(), X, y, noise_variance=lazy_frame)),
        ("X", lambda: model.predict(lazy_frame)),
        ("X", lambda: sg.cross_validate(Ridge(), lazy_frame, y)),
        ("candidates", lambda: sg.suggest(model, candidates=lazy_frame)),
        ("y", lambda: sg.plots.parity(model, X, lazy_frame)),
    ]:
        with pytest.raises(ValueError, match=rf"{argument} is a lazy frame.* {argument}\.collect\(\)"):
            call()


def test_arrays_import_no_data_frame_library():
    program = """
import sys
import surrogates as sg
sg.PCE(degree=1).fit([[0], [1], [2]], [0, 1, 2], groups=range(3)).predict([[1]] * 20)
assert not {"pandas", "polars", "pyarrow", "narwhals.plugins"} & (set(sys.modules) - loaded_modules)
"""
    setup = "import sys, sklearn.base; loaded_modules = set(sys.modules)"
    subprocess.run([sys.executable, "-c", setup + program], check=True)
