import numpy as np
import pandas as pd
import pytest

from surrogates.cli.selection import select_data

RNG = np.random.default_rng(0)
INDICES = np.arange(60)
RANDOM_INTEGERS = RNG.choice(10**6, 60, replace=False)


def select_with_columns(columns, **column_options):
    frame = pd.DataFrame({"x": np.sin(INDICES), "y": np.cos(INDICES)} | columns)
    defaults = dict.fromkeys(["inputs", "exclude", "keep", "category", "groups"], ())
    return select_data(frame, {"targets": ["y"], **defaults, **column_options})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x1", INDICES),
        ("Prüfung", INDICES[::-1] + 1),
        ("Run", INDICES + 1001),
        ("n", INDICES + INDICES // 8),
        ("Unnamed: 0", RANDOM_INTEGERS),
        ("shuffled", RNG.permutation(60) + 1),
        ("Mix No.", INDICES // 3),
        ("sampleID", RANDOM_INTEGERS),
        ("Specimen", RANDOM_INTEGERS),
        ("#", RANDOM_INTEGERS),
        ("label", [f"S-{row}" for row in INDICES]),
        ("batch_id", ["a", "b"] * 30),
        ("cast", ["2020-01-01", "2020-02-01"] * 30),
        ("Replicate", 1 + INDICES % 2),
        ("Rep #", ["a", "b", "c"] * 20),
        ("specimen", 1 + INDICES % 3),
        ("Notes", ["cracked", "late", "cracked"] + [None] * 57),
        ("constant", 3.5),
        ("empty", np.nan),
    ],
)
def test_identifier_or_constant_is_excluded_unless_kept(name, values):
    selection = select_with_columns({name: values})
    assert (list(selection.X), list(selection.exclusion_reasons)) == (["x"], [name])
    assert list(select_with_columns({name: values}, keep=[name]).X) == ["x", name]


@pytest.mark.parametrize(
    "columns",
    [
        {
            "Reynolds number": RANDOM_INTEGERS,
            "Plasticity index": RANDOM_INTEGERS // 7,
            "No. of blows": INDICES % 9,
        },
        {"Tube ID (mm)": RANDOM_INTEGERS, "fluid": INDICES % 3, "ID": RNG.random(60)},
        {"temperature": 300 + 5 * INDICES, "year": 1990 + INDICES // 3},
        {"a": RNG.permutation(60), "b": RNG.permutation(60)},
        {"Specimen": ["cube", "core"] * 30, "Repetition": 10 ** (INDICES % 4)},
        {"cement": ["I", "II", "III"] * 20, "cured": INDICES % 2 == 0},
    ],
)
def test_measurement_that_resembles_identifier_is_input(columns):
    assert not select_with_columns(columns).exclusion_reasons


def test_row_counter_is_excluded_beside_latin_hypercube():
    selection = select_with_columns({"n": INDICES + 1, "a": RNG.permutation(60), "b": RNG.permutation(60)})
    assert list(selection.exclusion_reasons) == ["n"]


def test_counter_is_input_without_other_inputs():
    assert list(select_with_columns({"x": INDICES}).X) == ["x"]


def test_rows_without_target_or_inputs_are_reported():
    selection = select_with_columns(
        {"x": np.where(INDICES == 5, np.nan, INDICES / 7), "y": np.where(INDICES < 2, np.nan, INDICES)}
    )
    assert len(selection.X) == len(selection.y) == 57
    assert selection.notes == [
        "Excluded 2 rows (0, 1): the target is missing.",
        "Excluded row 5: all inputs are missing.",
    ]


def test_possibly_misspelled_category_is_reported():
    [note] = select_with_columns({"kind": ["Cube.", "beam"] + ["cube", "Core"] * 29}).notes
    assert "row 0 has 'kind' as 'Cube.'" in note


def test_date_column_is_excluded_and_keep_raises():
    dates = {"cast": pd.date_range("2020-01-01", periods=60)}
    assert list(select_with_columns(dates).X) == ["x"]
    with pytest.raises(ValueError, match="Convert it to a number"):
        select_with_columns(dates, keep=["cast"])


@pytest.mark.parametrize(("name", "start"), [("Temp (°C)", 20), ("Temp", 20), ("Age [days]", 1)])
def test_parameter_sweep_is_input(name, start):
    assert list(select_with_columns({name: INDICES + start}).X) == ["x", name]
