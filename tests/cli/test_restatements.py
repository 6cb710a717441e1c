import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from surrogates.cli import main
from surrogates.cli.restatements import find_restatements
from surrogates.cli.selection import select_data

RNG = np.random.default_rng(0)
A, B, C = RNG.random((3, 80))
INPUTS = {"a": A, "b": B, "c": C}
Y = 20 + 20 * A + 30 * B**2 + 10 * C
NOISE = RNG.normal(size=(3, 80))
REPLICATES = dict(zip(["left", "center", "right"], Y + 6 * NOISE, strict=True))


def find_names(columns, target_name="y"):
    frame = pd.DataFrame(columns)
    return list(find_restatements(frame, frame[target_name], list(frame.columns.drop(target_name))))


def select(columns, **column_options):
    defaults = dict.fromkeys(["inputs", "exclude", "keep", "category", "groups"], ())
    return select_data(pd.DataFrame(columns), {"targets": ["y"], **defaults, **column_options})


@pytest.mark.parametrize(
    "values",
    [Y, 145 * Y + 32, np.log(Y), 1 / Y, Y.round(-1), np.where(A < 0.5, np.nan, Y), np.r_[10 * Y[0], Y[1:]]],
    ids=["copy", "unit", "logarithm", "reciprocal", "rounded", "incomplete", "mistyped"],
)
def test_monotone_transform_is_found(values):
    assert find_names({"q": values, "y": Y} | INPUTS) == ["q"]


def test_transform_of_nonlinear_target_is_found():
    y = np.cos(6 * (A - 0.5)) + np.abs(B - 0.5)
    assert find_names(INPUTS | {"q": np.exp(y), "y": y}) == ["q"]


def test_transform_is_distinguished_from_dominant_input():
    y = A + 0.04 * B
    assert find_names(INPUTS | {"q": 145 * y, "y": y}) == ["q"]


@pytest.mark.parametrize(("inputs", "y"), [(INPUTS, NOISE[0]), ({"a": A}, A**2)])
def test_transform_that_follows_target_is_found(inputs, y):
    assert find_names(inputs | {"y": y, "q": 3 * y}) == ["q"]


@pytest.mark.parametrize(
    ("name", "target_name", "expected"),
    [
        ("Strength2 (psi)", "Strength (Mean)", True),
        ("strength_psi", "strength_MPa", True),
        ("log_y", "y", True),
        ("T (°F)", "T (K)", True),
        ("Strength (7 d)", "Strength (28 d)", False),
        ("Temperature (in)", "Temperature (out)", False),
        ("E_m", "E_c", False),
        ("x1", "x2", False),
    ],
)
def test_correlated_column_is_judged_by_name(name, target_name, expected):
    columns = INPUTS | {name: Y + 3 * NOISE[0], target_name: Y}
    assert find_names(columns, target_name) == [name] * expected


@pytest.mark.parametrize("average", ["mean", "median"])
def test_replicates_are_found_among_other_results(average):
    replicates = pd.DataFrame(REPLICATES).assign(right=lambda frame: frame.right.mask(A < 0.3))
    columns = INPUTS | {"early": 0.9 * Y + 4 * NOISE[0, ::-1]} | dict(replicates)
    assert find_names(columns | {"y": replicates.agg(average, axis=1).round()}) == list(REPLICATES)


@pytest.mark.parametrize(
    "columns",
    [
        INPUTS | {"y": 2 * A + 1},
        {"y": np.exp(3 * B)} | INPUTS,
        INPUTS | {"y": (A + B + C) / 3},
        INPUTS | {"y": A + 0.02 * B},
        INPUTS | {"area": A**2, "y": A**3},
        {"a": A, "b": (1 - A) * B, "c": (1 - A) * (1 - B), "y": A + 0.05 * (1 - A) * B},
        {"level": np.arange(80) % 4, "b": np.arange(80) // 4, "y": np.arange(80) % 4 + B / 2},
        {name: np.tile(values[:16], 5) for name, values in (INPUTS | {"y": 2 * A}).items()},
        {"y": Y, "log_y": np.log(Y)},
        {"a": A / 4, "b": A / 4 + B / 20, "y": (C > 0.9).astype(float)},
    ],
    ids=[
        "linear",
        "monotone",
        "mean",
        "dominant",
        "derived",
        "mixture",
        "factorial",
        "repeated",
        "one",
        "count",
    ],
)
def test_true_inputs_are_accepted(columns):
    assert find_names(columns) == []


def test_generic_names_are_no_evidence():
    assert find_names({"Column 1": A, "Column 2": B, "Column 3": 2 * A}, "Column 3") == []


def test_each_replicate_must_be_kept_or_excluded():
    columns = INPUTS | REPLICATES | {"y": sum(REPLICATES.values()) / 3}
    with pytest.raises(ValueError, match="Pass --exclude right, or"):
        select(columns, exclude=["left"], keep=["center"])
    assert list(select(columns, exclude=["left,right"], keep=["center"]).X) == [*INPUTS, "center"]
    assert list(select(columns, inputs=["a,left"]).X) == ["a", "left"]


def test_every_target_is_checked():
    with pytest.raises(ValueError, match="'y' is restated by 'q'"):
        select(INPUTS | {"z": NOISE[0], "y": Y, "q": 2 * Y}, targets=["z,y"])


def test_scatter_of_target_is_excluded_unless_kept():
    columns = INPUTS | {"y": Y, "y (Std)": np.abs(NOISE[0]), "a (Std)": np.abs(NOISE[1])}
    assert list(select(columns).exclusion_reasons) == ["y (Std)"]
    assert not select(columns, keep=["y (Std)"]).exclusion_reasons


def test_fit_stops_and_advice_resolves_error(tmp_path):
    pd.DataFrame(INPUTS | {"y": Y, "Result, psi": 145 * Y}).to_csv(tmp_path / "t.csv", index=False)
    command = ["fit", str(tmp_path / "t.csv"), "-t", "y", "-m", "pce", "--cv", "3", "-o", str(tmp_path / "m")]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 1 and not (tmp_path / "m").exists()
    options = shlex.split(result.stderr.partition("Pass ")[2].partition(", or name")[0])
    assert json.loads(CliRunner().invoke(main, [*command, *options, "--json"]).stdout)["inputs"] == [*INPUTS]
