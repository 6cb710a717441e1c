import json
from datetime import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import surrogates as sg
from surrogates.cli import main
from surrogates.cli.selection import select_data


def create_series(series_count=20, length=4):
    """Return the series index of each row, and a table with a random offset for each series."""
    rng = np.random.default_rng(0)
    indices = np.repeat(np.arange(series_count), length)
    cement, offsets = rng.random((2, series_count))[:, indices]
    age = np.tile(np.arange(length) + 0.5, series_count)
    return indices, pd.DataFrame({"cement": cement, "age": age, "y": cement + np.log(age) + offsets})


def select(frame, **column_options):
    defaults = dict.fromkeys(["inputs", "exclude", "keep", "category", "groups"], ())
    return select_data(frame, {"targets": ["y"], **defaults, **column_options})


def assert_same_partition(labels, expected):
    assert pd.factorize(labels)[0].tolist() == pd.factorize(expected)[0].tolist()


@pytest.mark.parametrize("options", [{}, {"inputs": ["cement,age"]}])
@pytest.mark.parametrize(
    ("name", "prefix", "series_count"),
    [
        ("Mix Name", "M", 20),
        ("batch_id", None, 6),
        ("Source", "A", 40),
        ("Mix", "M", 8),
        ("Specimen", None, 8),
        ("batch", None, 20),
    ],
)
def test_repeating_identifier_defines_groups(name, prefix, series_count, options):
    indices, frame = create_series(series_count)
    frame[name] = indices + 1 if prefix is None else [f"{prefix}{index}" for index in indices]
    selection = select(frame, **options)
    assert (selection.group_names, list(selection.X)) == ([name], ["cement", "age"])
    assert_same_partition(selection.groups, indices)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ID", np.r_[0, np.arange(79)]),
        ("Replicate", 1 + np.arange(80) % 8),
        ("Specimen", 1 + np.arange(80) % 7),
        ("Batch", list("abcde") * 16),
        ("Remarks", ["ok"] * 30 + [f"crack {index}" for index in range(50)]),
        ("cast", np.repeat(pd.date_range("2020-01-01", periods=20), 4)),
        ("Lab ID", 7),
    ],
)
def test_other_repeating_column_defines_no_groups(name, values):
    selection = select(create_series()[1].assign(**{name: values}))
    assert selection.groups is None and not any("group" in note for note in selection.notes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exclude": ["Mix ID"]}, ["Mix ID"]),
        ({"groups": ["age"]}, ["age"]),
        ({"groups": ["None"]}, []),
        ({"category": ["Mix ID"]}, []),
    ],
)
def test_options_override_inferred_groups(options, expected):
    indices, frame = create_series()
    selection = select(frame.assign(**{"Mix ID": indices}), **options)
    assert selection.group_names == expected and (selection.groups is None) == (not expected)


def test_excluded_column_is_not_parsed():
    assert select(create_series()[1].assign(ID=time(12)), exclude=["ID"]).groups is None


def test_missing_identifiers_are_separate_groups():
    indices, frame = create_series()
    selection = select(frame.assign(ID=np.where(indices < 2, np.nan, indices)))
    assert_same_partition(selection.groups, np.where(indices < 2, 100 + np.arange(80), indices))


def test_identifier_may_mix_numbers_and_strings():
    indices, frame = create_series()
    selection = select(frame.assign(ID=[index if index > 15 else f"A{index}" for index in indices]))
    assert_same_partition(selection.groups, indices)


def test_series_with_equal_inputs_share_group():
    indices, frame = create_series()
    frame.loc[indices == 1, "cement"] = frame.cement[0]
    assert_same_partition(select(frame.assign(ID=indices)).groups, np.maximum(indices, 1))


def test_outer_identifier_is_used_and_crossed_identifier_is_not():
    indices, frame = create_series()
    selection = select(frame.assign(operator_id=np.arange(80) % 6, batch_id=indices // 2, mix_id=indices))
    assert selection.group_names == ["mix_id", "batch_id"]
    assert_same_partition(selection.groups, indices // 2)


def run_fit(frame, directory, *options):
    frame.to_csv(directory / "t.csv", index=False)
    command = ["fit", str(directory / "t.csv"), "-t", "y", "-m", "pce", "-o", str(directory / "m"), "--json"]
    return CliRunner().invoke(main, [*command, *options], catch_exceptions=False)


def test_fit_validates_by_inferred_groups_and_reports_them(tmp_path):
    indices, frame = create_series()
    result = run_fit(frame.assign(ID=indices), tmp_path, "--folds", "3", "--report", str(tmp_path / "r.html"))
    output = json.loads(result.stdout)
    expected = sg.compare(frame[["cement", "age"]], frame.y, {"PCE": sg.PCE()}, 3, indices)
    assert output["groups"] == ["ID"]
    assert output["ranking"][0]["rmse"] == pytest.approx(expected.table.rmse["PCE"])
    for text in result.stderr, output["notes"][-1], (tmp_path / "r.html").read_text(encoding="utf-8"):
        assert "Grouped the rows by" in text


@pytest.mark.parametrize(
    ("sizes", "expected"), [([9, 2], []), ([4] * 4, []), ([20, 1, 1, 1, 1], []), ([2, 1, 1, 1, 1], ["ID"])]
)
def test_table_with_few_groups_is_fitted(sizes, expected, tmp_path):
    x = np.linspace(0.1, 0.9, sum(sizes))
    frame = pd.DataFrame({"ID": np.repeat(np.arange(len(sizes)), sizes), "x": x, "y": x**2})
    result = run_fit(frame, tmp_path, "--folds", "2")
    assert json.loads(result.stdout)["groups"] == expected
    assert ("too few independent groups" in result.stderr) == (not expected)
