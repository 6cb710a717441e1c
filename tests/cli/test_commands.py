import io
import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import surrogates as sg
from surrogates.cli import main
from surrogates.serialization import saving
from surrogates.tables import write_table

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "No.": range(1, 41),
        "Water, kg": RNG.uniform(150, 200, 40).round(1),
        "Ash (%)": RNG.uniform(5, 30, 40).round(1),
        "batch": np.repeat(list("abcdefgh"), 5),
    }
)
TABLE["strength"] = 100 - 0.3 * TABLE["Water, kg"] + 0.01 * TABLE["Ash (%)"] ** 2 + RNG.normal(0, 0.2, 40)
TABLE["slump"] = TABLE["Water, kg"] / 10 + RNG.normal(0, 0.2, 40)
FAST_FIT_OPTIONS = ["-t", "strength", "-x", "slump", "--group", "batch", "-m", "elastic", "--folds", "3"]


def run_command(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(scope="module")
def model_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.surrogate"
    sg.PCE(degree=2).fit(TABLE[["Water, kg", "Ash (%)"]], TABLE.strength).save(path)
    return path.read_bytes()


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, model_bytes):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    Path("m.surrogate").write_bytes(model_bytes)


def test_fit_show_and_predict_from_workbook():
    write_table(TABLE.assign(strength=TABLE.strength.mask(TABLE.index == 4)), "t.xlsx")
    fit_result = run_command(
        "fit", "t.xlsx", *FAST_FIT_OPTIONS, "--out", "new.surrogate", "--report", "r.html"
    )
    assert fit_result.exit_code == 0
    assert "Best: ElasticNetPolynomial" in fit_result.stdout and "8 groups" in fit_result.stdout
    for message in "'No.': it is an identifier", "row 6: the target is missing", "'batch': it defines":
        assert message in fit_result.stderr
    assert "row 6: the target is missing" in Path("r.html").read_text(encoding="utf-8")
    model = sg.load("new.surrogate")
    assert model.encoder_.column_names == ["Water, kg", "Ash (%)"]
    assert run_command("show", "new.surrogate").stdout == f"{model.summary()}\n"

    new_frame = pd.DataFrame({"Ash (%)": [15, 15], "outside": ["=1+1", "b"], "Water, kg": [175.5, 900]})
    write_table(new_frame, "new.csv")
    predict_result = run_command("predict", "new.surrogate", "new.csv", "--out", "p.csv", "--level", "0.8")
    assert (predict_result.stdout, "row 3" in predict_result.stderr) == ("", True)
    output = sg.read_table("p.csv")
    assert output[list(new_frame)].to_dict("list") == new_frame.to_dict("list")
    assert ",'=1+1," in Path("p.csv").read_text()
    assert_allclose(output.strength_predicted, model.predict(new_frame))
    assert_allclose([output.strength_low, output.strength_high], model.predict_interval(new_frame, 0.8))
    assert output["outside (2)"].tolist() == [False, True]


def test_multiple_targets_match_python_api():
    options = ["-t", "Strength,slump", "--inputs", "Water, kg", "-m", "pce,elastic", "--cv", "3", "--json"]
    result = json.loads(
        run_command("fit", "t.csv", *options, "-o", "two.surrogate").stdout, parse_constant=pytest.fail
    )
    models = {"PCE": sg.PCE(), "ElasticNetPolynomial": sg.ElasticNetPolynomial()}
    expected = sg.compare(TABLE[["Water, kg"]], TABLE[["strength", "slump"]], models, 3)
    assert result["best"] == expected.best_name
    assert_allclose([row["r2"] for row in result["ranking"]], expected.table.r2)
    output = pd.read_csv(io.StringIO(run_command("predict", "two.surrogate", "t.csv").stdout))
    assert_allclose(output[["strength_predicted", "slump_predicted"]], expected.best.predict(TABLE))


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("fit t.csv -t strenght -o new", "Did you mean 'strength'?"),
        ("fit t.csv -t strength -x watr -o new", "Did you mean 'Water, kg'?"),
        ("fit t.csv -t batch -o new", "contains text"),
        ("fit t.csv -t strength --inputs strength -o new", "Both --target and --inputs"),
        ("fit t.csv -t strength -o ./t.csv", "never overwritten"),
        ("fit t.csv -t strength -o new --report link.csv", "never overwritten"),
        ("fit t.csv -t strength -o new --report new", "same file"),
        ("fit t.csv -t strength -o no/new", "does not exist"),
        ("fit t.csv -t strength -o new -m krigging", "Did you mean Kriging?"),
        ("fit t.csv -t strength -o new --folds 1", "--folds"),
        ("fit t.csv -t strength -o new --jobs 0", "--jobs"),
        ("fit t.csv -o new", "--target"),
        ("fit none.csv -t strength -o new", "none.csv"),
        ("fitt t.csv", "fitt"),
        ("compare t.csv -t strength --scheduler :8786", "tcp://HOST:8786"),
        ("compare t.csv -t strength --sheet 1", "Omit --sheet"),
        ("compare ambiguous.csv -t b", "Pass --decimal '.' or --decimal ','."),
        ("compare mixed.csv -t strength", "row 4 is 'broken'"),
        ("predict m.surrogate t.csv -o m.surrogate", "never overwritten"),
        ("predict m.surrogate t.csv -o new.doc", ".xlsx"),
        ("predict m.surrogate mixed.csv -o new.csv", "row 4 is 'broken'"),
        ("predict m.surrogate ambiguous.csv --decimal ,", "The table lacks the columns"),
        ("predict m.surrogate fractions.csv -o new.csv", "--percent"),
        ("show t.csv", "not a model file"),
    ],
)
def test_user_error_prints_one_line_and_writes_no_file(command, expected_message):
    Path("link.csv").hardlink_to("t.csv")
    Path("ambiguous.csv").write_text("a;b\n1,234;2")
    TABLE.astype(object).replace(TABLE.iloc[2, 1], "broken").to_csv("mixed.csv", index=False)
    TABLE.assign(**{"Ash (%)": TABLE["Ash (%)"] / 100}).to_csv("fractions.csv", index=False)
    original_contents = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_command(*command.split())
    error_lines = result.stderr[result.stderr.index("Error: ") :].splitlines()
    assert result.exit_code in (1, 2) and result.stdout == ""
    assert len(error_lines) == 1 and expected_message in error_lines[0]
    assert {path: path.read_bytes() for path in Path().iterdir()} == original_contents


def test_interrupt_preserves_existing_model_file(monkeypatch, model_bytes):
    def write_partial_file(temporary_path, *_):
        temporary_path.write_text("partial")
        raise KeyboardInterrupt

    monkeypatch.setattr(saving, "write_archive", write_partial_file)
    assert run_command("fit", "t.csv", *FAST_FIT_OPTIONS, "-o", "m.surrogate").exit_code == 130
    assert sorted(path.name for path in Path().iterdir()) == ["m.surrogate", "t.csv"]
    assert Path("m.surrogate").read_bytes() == model_bytes


def test_control_characters_are_escaped():
    sg.PCE(degree=1).fit(TABLE[["slump"]].add_prefix("\x1b]0;"), TABLE.strength).save("m.surrogate")
    assert "\\x1b]0;slump" in run_command("show", "m.surrogate").stdout


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "surrogates", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: surrogates fit" in result.stdout and "numpy" not in result.stderr


def test_dask_scheduler_result_equals_local_result():
    from distributed import LocalCluster

    local_result = json.loads(run_command("compare", "t.csv", *FAST_FIT_OPTIONS, "--json").stdout)
    with LocalCluster(
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        n_workers=1,
        threads_per_worker=2,
        processes=False,
    ) as cluster:
        result = run_command(
            "compare", "t.csv", *FAST_FIT_OPTIONS, "--json", "--scheduler", cluster.scheduler_address
        )
        assert cluster.scheduler.n_tasks > 0
    assert json.loads(result.stdout) == local_result


def test_unreachable_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr("surrogates.cli.parallelism._CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        result = run_command("compare", "t.csv", *FAST_FIT_OPTIONS, "--scheduler", address)
    assert result.exit_code == 1 and "Cannot connect to a Dask scheduler" in result.stderr


def test_advice_for_a_missing_value_code_is_a_working_option():
    TABLE.assign(slump=TABLE.slump.mask(TABLE.index % 9 == 0, -999)).to_csv("coded.csv", index=False)
    arguments = ["compare", "coded.csv", "-t", "strength", "-m", "elastic", "--folds", "3"]
    assert "--blank '-999'" in CliRunner().invoke(main, arguments).stderr
    assert CliRunner().invoke(main, [*arguments, "--blank", "-999"]).exit_code == 0
