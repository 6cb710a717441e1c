import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from surrogates._utils.errors import Argument, Message
from surrogates.cli import main
from surrogates.cli.messages import render_message

FIT_COMMAND = ["fit", "table.csv", "-t", "y", "-m", "pce", "--folds", "3", "-o", "model.surrogate"]
OPTION_LIKE_NAMES = ["header=3", "it's pad=True", "X has", "X lacks", "give separator.", "dtype='category'"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_fit(content, *options):
    Path("table.csv").write_bytes(content.encode("cp1252"))
    return CliRunner().invoke(main, [*FIT_COMMAND, *options], catch_exceptions=False)


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (Argument("skip_rows", [4]), "--skip-rows 4"),
        (Argument("skip_rows", [2, 40]), "--skip-rows 2,40"),
        (Argument("header", 1), "--header 1"),
        (Argument("header", None), "--header none"),
        (Argument("pad", True), "--pad"),
        (Argument("separator"), "--separator"),
        (Argument("sheet", "May 2024"), "--sheet 'May 2024'"),
        (Argument("dtype", "category"), "--category when fitting"),
        (Argument("X"), "the table"),
    ],
)
def test_argument_is_rendered_as_option(argument, expected):
    assert render_message(Message(t"See {argument}.")) == f"See {expected}."


def test_leading_argument_is_capitalized():
    assert render_message(Message(t"{Argument('X')} is empty.")) == "The table is empty."


@pytest.mark.parametrize(
    ("content", "expected_texts"),
    [
        ("A,1\nB,2", ["--header 1 if", "--header none if", "pass --separator."]),
        ("a,y\n1,2\n3\n6,7", ["pass --pad if", "pass --skip-rows 3."]),
        ("a,y\n10%,2\n20,4", ["--percent 'fraction'", "--percent 'number'"]),
    ],
)
def test_read_error_names_options(content, expected_texts):
    message = run_fit(content).stderr
    assert message.startswith("Error: Cannot read table.csv: ")
    assert all(text in message for text in expected_texts)


def test_notes_name_options_in_stderr_json_and_report():
    body = "".join(f"{'total' if row == 2 else f'S-{row}'},{row / 7},{row * row + 1}\n" for row in range(12))
    result = run_fit(f"label,Größe,y\n{body}", "--json", "--report", "report.html")
    json_notes = " ".join(json.loads(result.stdout)["notes"])
    for text in result.stderr, json_notes, Path("report.html").read_text(encoding="utf-8"):
        assert "pass --encoding." in text and "pass --skip-rows 4." in text


def test_category_advice_applies_to_inputs_but_not_targets():
    body = "1.5,2\n2.5,4\nbroken,3\n4.5,7\n0.5,1\n"
    assert "declare it with --category" in run_fit(f"x,y\n{body}").stderr
    assert run_fit(f"y,x\n{body}").stderr.endswith("is 'broken'. Correct that value or leave it empty.\n")


@pytest.mark.parametrize("name", OPTION_LIKE_NAMES)
def test_column_name_that_resembles_option_is_not_rewritten(name):
    message = run_fit(f"{name};y\n1,234;2\n3;4").stderr
    assert f"column {name!r}" in message and "Pass --decimal '.'" in message


def test_target_error_keeps_value_that_resembles_advice():
    value = "x If the column is categorical"
    assert f"is {value!r}. Correct" in run_fit(f"x,y\n1.5,2\n2.5,4\n3.5,{value}\n4.5,7\n").stderr
