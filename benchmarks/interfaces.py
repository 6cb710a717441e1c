"""Run time of every model and function, through arrays, DataFrames and the command line."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import surrogates as sg

from .harness import Observations, Section, time_call

TYPICAL_ROW_COUNTS = dict.fromkeys(
    ["PCE", "HDMR", "LRA", "ElasticNetPolynomial", "Kriging", "PCKriging", "AutoSurrogate", "LOESS"], 500
) | dict.fromkeys(["VecchiaGP", "LocalGP", "ClusterKriging"], 10_000)
INPUT_NAMES = list("abcdef")


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick`. `data_directory` is unused."""
    model_names = ["PCE", "Kriging"] if quick else list(TYPICAL_ROW_COUNTS)
    size_factors, row_counts = ([0.1, 1], [50]) if quick else ([0.1, 1, 10], [50, 500, 5000])
    with tempfile.TemporaryDirectory() as directory_name:
        directory, model_records = Path(directory_name), []
        for name in model_names:
            warm_up_model(name)
            model_records += [
                time_model(name, int(factor * TYPICAL_ROW_COUNTS[name]), directory) for factor in size_factors
            ]
        time_other_functions(10, directory)  # Trigger the lazy imports before the timing.
        function_records = [time_other_functions(row_count, directory) for row_count in row_counts]
        command_records = [time_commands(row_count, directory) for row_count in row_counts]
    fit_table, prediction_table, analysis_table = map(pd.DataFrame, zip(*model_records, strict=True))
    return [
        Section(
            "Fitting, saving and loading",
            "Times are in seconds, with default arguments, on a function of 6 inputs with 1% noise. Each "
            "model is fitted at 0.1, 1 and 10 times its typical row count. The first call of "
            "`predict_interval` refits the model on cross-validation folds.",
            fit_table,
        ),
        Section(
            "Prediction",
            "Times are in microseconds per row. A large batch has a million rows, or as many as the model "
            "predicts in about 1 s.",
            prediction_table,
        ),
        Section("Analyses", "Times are in seconds, with default arguments.", analysis_table),
        Section(
            "Other functions",
            "Times are in seconds, for a dataset or a design with the given row count. The CSV and xlsx "
            "files have 20 times as many rows.",
            pd.DataFrame(function_records),
        ),
        Section(
            "The command line",
            "Times are in seconds for the whole process, on a CSV file. `fit` runs `compare`, which fits "
            "about ten models on each of ten folds.",
            pd.DataFrame(command_records),
        ),
    ]


def make_observations(row_count: int, seed: int = 0) -> Observations:
    """Draw `row_count` rows with `seed` from a function with 1% noise that no other benchmark uses."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, len(INPUT_NAMES)))
    a, b, c, d, e, _ = X.T
    y = np.log1p(4 * a * b) / (0.5 + c) + np.arctan(5 * d - 2) * np.exp(-e)
    return X, y + 0.01 * rng.normal(size=row_count)


def make_data_frame(row_count: int) -> pd.DataFrame:
    """Return `row_count` observations as one DataFrame, with the output in column "y"."""
    X, y = make_observations(row_count)
    return pd.DataFrame(X, columns=INPUT_NAMES).assign(y=y)


def measure_seconds(function: Callable, *args: object) -> float:
    """Return the minimum duration of `function(*args)`, with enough repeats for calls of microseconds."""
    return time_call(partial(function, *args), budget_seconds=0.1, max_repeats=200)[0]


def warm_up_model(model_name: str) -> None:
    """Compile the numba functions of the model class `model_name`, or load them from the cache."""
    X, y = make_observations(TYPICAL_ROW_COUNTS[model_name] // 10)
    getattr(sg, model_name)().fit(X, y).gradient(X[:2])


def time_model(model_name: str, row_count: int, directory: Path) -> list[dict]:
    """Return the fit, prediction and analysis records of `model_name` on `row_count` rows.

    The model file is written to `directory`.
    """
    X, y = make_observations(row_count)
    fit_model = partial(getattr(sg, model_name)().fit, pd.DataFrame(X, columns=INPUT_NAMES), y)
    fit_seconds, model = time_call(fit_model)
    model_path, X_test = directory / f"{model_name}.surrogate", make_observations(1_000_000, 1)[0]
    fit_timings = {
        "Fit": fit_seconds,
        "First interval": time_call(partial(model.predict_interval, X[:1]), max_repeats=1)[0],
        "Save": measure_seconds(model.save, model_path),
        "Load": measure_seconds(sg.load, model_path),
    }
    timings = [fit_timings, time_predictions(model, X_test), time_analyses(model)]
    return [{"Model": model_name, "Rows": row_count} | timing for timing in timings]


def time_predictions(model: sg.Surrogate, X_test: np.ndarray) -> dict[str, float]:
    """Return the microseconds per row of each prediction method of `model`, on rows of `X_test`."""
    rows_per_second = int(500 / measure_seconds(model.predict, X_test[:500]))
    X_large = X_test[: rows_per_second + 100]
    X_medium, X_single = X_large[: len(X_large) // 5], X_test[:1]

    def measure_microseconds(method: Callable, X: np.ndarray | pd.DataFrame) -> float:
        return 1e6 * (measure_seconds(method, X) / len(X))

    return {
        "One array row": measure_microseconds(model.predict, X_single),
        "One DataFrame row": measure_microseconds(model.predict, pd.DataFrame(X_single, columns=INPUT_NAMES)),
        "One gradient": measure_microseconds(model.gradient, X_single),
        "Large array": measure_microseconds(model.predict, X_large),
        "Large DataFrame": measure_microseconds(model.predict, pd.DataFrame(X_large, columns=INPUT_NAMES)),
        "Intervals": measure_microseconds(model.predict_interval, X_medium),
        "Gradients": measure_microseconds(model.gradient, X_medium),
    }


def time_analyses(model: sg.Surrogate) -> dict[str, float]:
    """Return the seconds of each analysis of `model`."""
    return {
        "`sobol`": measure_seconds(sg.sobol, model),
        "`shapley`": measure_seconds(sg.shapley, model),
        "`propagate`": measure_seconds(sg.propagate, model),
        "`suggest`, 5 runs": measure_seconds(sg.suggest, model, 5),
    }


def time_other_functions(row_count: int, directory: Path) -> dict:
    """Time validation, design and file reading for `row_count`, with the files in `directory`."""
    table, distributions = make_data_frame(20 * row_count), [stats.uniform()] * len(INPUT_NAMES)
    csv_path, xlsx_path = directory / "table.csv", directory / "table.xlsx"
    table.to_csv(csv_path, index=False)
    table.to_excel(xlsx_path, index=False)
    return {
        "Rows": row_count,
        "`cross_validate`, PCE": measure_seconds(sg.cross_validate, sg.PCE(), *make_observations(row_count)),
        "`design`": measure_seconds(sg.design, distributions, row_count),
        "`read_table`, CSV": measure_seconds(sg.read_table, csv_path),
        "`read_table`, xlsx": measure_seconds(sg.read_table, xlsx_path),
    }


def time_commands(row_count: int, directory: Path) -> dict:
    """Time each subcommand on a CSV file of `row_count` rows, with `directory` as the working directory."""

    def time_command(arguments: str) -> float:
        command = [sys.executable, "-m", "surrogates", *arguments.split()]
        run_command = partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)
        return time_call(run_command, max_repeats=1)[0]

    make_data_frame(row_count).to_csv(directory / "tests.csv", index=False)
    return {
        "Rows": row_count,
        "`fit`, with a report": time_command("fit tests.csv --target y --out y.surrogate --report y.html"),
        "`predict`": time_command("predict y.surrogate tests.csv --out predicted.csv"),
        "`show`": time_command("show y.surrogate"),
    }
