"""Large datasets: local and Vecchia GPs from 10,000 to a million rows."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import surrogates as sg

from .functions import BOREHOLE, PISTON, ROBOT_ARM, BenchmarkFunction
from .harness import Measurement, Section
from .metrics import compute_geometric_mean, compute_normalized_rmse

type FitFunction = Callable[[np.ndarray, np.ndarray], Callable]  # (X, y) -> predict

# Recorded results of R's laGP, which this benchmark does not run: 100,000 rows, inputs scaled by a global
# fit, 50 neighbors selected by ALC, two cores.
LAGP_MILLISECONDS = 23
LAGP_ERRORS = {BOREHOLE: 0.00051, ROBOT_ARM: 0.050}

POWER_PLANT = "Power plant"


class Problem(NamedTuple):
    """A training set and a test set, and whether the training outputs are noisy."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    is_noisy: bool = False


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick` and the data in `data_directory`."""
    warm_up_models()
    if quick:
        return [
            compare_with_gpboost(row_count=170, test_row_count=100, data_directory=data_directory),
            compare_with_lagp(row_count=300, test_row_count=100),
            measure_inactive_inputs(row_count=210, test_row_count=20, input_counts=[12]),
            measure_row_scaling(row_counts=[300]),
            measure_parallel_speedup(row_count=170, test_row_count=200),
        ]
    return [
        compare_with_gpboost(row_count=20_000, test_row_count=5000, data_directory=data_directory),
        compare_with_lagp(row_count=100_000, test_row_count=5000),
        measure_inactive_inputs(row_count=8000, test_row_count=500, input_counts=[8, 20, 60]),
        measure_row_scaling(row_counts=[10_000, 100_000, 1_000_000]),
        measure_parallel_speedup(row_count=20_000, test_row_count=5000),
    ]


def warm_up_models() -> None:
    """Compile the numba functions of the approximate GPs, or load them from the cache."""
    X = np.random.default_rng(0).random((650, 2))
    y = np.sin(3 * X[:, 0]) + X[:, 1] + 0.01 * np.cos(1e4 * X[:, 0])
    for model in (sg.VecchiaGP(kernel="gaussian"), sg.LocalGP(10, kernel="gaussian")):
        model.fit(X, y).predict(X[:5])


def make_problem(function: BenchmarkFunction, row_count: int, test_row_count: int) -> Problem:
    """Return `row_count` training rows and `test_row_count` test rows of `function`, without noise."""
    return Problem(*function.make_training_set(row_count, 0), *function.make_test_set(test_row_count))


def measure_model(fit_model: FitFunction, problem: Problem) -> Measurement:
    """Time one call of `fit_model` and one prediction on `problem`, and compute the test error."""
    start_time = time.perf_counter()
    predict = fit_model(problem.X, problem.y)
    fit_end_time = time.perf_counter()
    y_predicted = predict(problem.X_test)
    predict_seconds = time.perf_counter() - fit_end_time
    error = compute_normalized_rmse(problem.y_test, y_predicted)
    return Measurement(fit_end_time - start_time, predict_seconds, error)


def measure_per_prediction(model: sg.Surrogate, problem: Problem) -> dict[str, float]:
    """Return the fit time, the time per predicted row and the error of `model` on `problem`, by column."""
    measurement = measure_model(make_fit_function(model), problem)
    return {
        "Fit (s)": measurement.fit_seconds,
        "Prediction (ms)": 1000 * measurement.predict_seconds / len(problem.X_test),
        "Error": measurement.error,
    }


def make_fit_function(model: sg.Surrogate) -> FitFunction:
    """Return a function that fits a clone of `model` and returns its `predict` method."""
    return lambda X, y: clone(model).fit(X, y).predict


def fit_gpboost(X: np.ndarray, y: np.ndarray) -> Callable:
    """Fit GPBoost's Vecchia approximation to rescaled `X` and `y`, and return `predict(X_test) -> mean`."""
    import gpboost

    X_min, X_range, y_mean, y_std = X.min(axis=0), np.ptp(X, axis=0), y.mean(), y.std()
    model = gpboost.GPModel(
        gp_coords=(X - X_min) / X_range, cov_function="matern_ard", cov_fct_shape=2.5, gp_approx="vecchia"
    )
    model.fit((y - y_mean) / y_std)
    return lambda X_test: y_mean + y_std * model.predict(gp_coords_pred=(X_test - X_min) / X_range)["mu"]


def generate_problems(
    row_count: int, test_row_count: int, data_directory: Path | None
) -> Iterator[tuple[str, Problem]]:
    """Yield named problems of at most `row_count` training rows and `test_row_count` test rows.

    The power plant dataset is included unless `data_directory` is None.
    """
    for function in (BOREHOLE, ROBOT_ARM):
        yield function.name, make_problem(function, row_count, test_row_count)
    piston = make_problem(PISTON, row_count, test_row_count)
    noise = 0.1 * piston.y.std() * np.random.default_rng(0).normal(size=row_count)
    yield "Piston, 10% noise", piston._replace(y=piston.y + noise, is_noisy=True)
    if data_directory is not None:
        table = np.random.default_rng(0).permutation(
            pd.read_csv(data_directory / "power_plant.csv").to_numpy()
        )
        split_index = len(table) // 5
        test, train = table[:split_index][:test_row_count], table[split_index:][:row_count]
        yield POWER_PLANT, Problem(train[:, :-1], train[:, -1], test[:, :-1], test[:, -1], is_noisy=True)


def compare_with_gpboost(row_count: int, test_row_count: int, data_directory: Path | None) -> Section:
    """Compare the models with GPBoost on `generate_problems(row_count, test_row_count, data_directory)`."""
    fit_functions = {
        "GPBoost": fit_gpboost,
        "VecchiaGP()": make_fit_function(sg.VecchiaGP()),
        "VecchiaGP(150)": make_fit_function(sg.VecchiaGP(150)),
        "LocalGP()": make_fit_function(sg.LocalGP()),
        "ClusterKriging()": make_fit_function(sg.ClusterKriging()),
        "LOESS()": make_fit_function(sg.LOESS()),
    }
    records, speedups, noise_free_ratios, noisy_ratios = [], {}, [], []
    for name, problem in generate_problems(row_count, test_row_count, data_directory):
        measurements = {label: measure_model(fit, problem) for label, fit in fit_functions.items()}
        records += [(name, len(problem.y), label, *values) for label, values in measurements.items()]
        baseline, vecchia = measurements["GPBoost"], measurements["VecchiaGP()"]
        speedups[name] = baseline.total_seconds / vecchia.total_seconds
        (noisy_ratios if problem.is_noisy else noise_free_ratios).append(vecchia.error / baseline.error)
    speedup_list = "; ".join(f"{speedup:.3g} ({name})" for name, speedup in speedups.items())
    noise_free_ratio, max_noisy_ratio = compute_geometric_mean(noise_free_ratios), max(noisy_ratios)
    # The plot's label states `row_count`, which the power plant dataset does not reach.
    mean_speedup = compute_geometric_mean([speedups[name] for name in speedups if name != POWER_PLANT])
    return Section(
        "Comparison with GPBoost",
        f"Each model is fitted once and predicts up to {test_row_count:,} rows, with all cores available. "
        "GPBoost's Vecchia approximation uses its default neighbor count and a Matérn 5/2 kernel with one "
        "length scale per input, on scaled inputs and outputs. `VecchiaGP(150)` is `VecchiaGP()` without the "
        "inducing-point model. The error is the test RMSE divided by the output's standard deviation. It is "
        "measured against the noise-free function for the piston, and on a held-out fifth of the rows for "
        "the power plant.",
        pd.DataFrame(records, columns=["Problem", "Rows", "Model", "Fit (s)", "Predict (s)", "Error"]),
        f"For fit and prediction together, the speedup of `VecchiaGP()` over GPBoost is {speedup_list}. Its "
        f"error is {noise_free_ratio:.2g} times GPBoost's without noise (geometric mean), and at most "
        f"{max_noisy_ratio:.2g} times GPBoost's with noise.",
        {f"Vecchia GP, {row_count:,} rows": mean_speedup},
    )


def compare_with_lagp(row_count: int, test_row_count: int) -> Section:
    """Compare `sg.LocalGP` on `row_count` training and `test_row_count` test rows with laGP's results."""
    records = []
    for function, lagp_error in LAGP_ERRORS.items():
        problem = make_problem(function, row_count, test_row_count)
        records += [
            {"Function": function.name, "Design": design}
            | measure_per_prediction(sg.LocalGP(50, design), problem)
            | {"laGP error": lagp_error}
            for design in ("alc", "nearest")
        ]
    table = pd.DataFrame(records)
    min_speedup = LAGP_MILLISECONDS / table["Prediction (ms)"].max()
    return Section(
        "Comparison with laGP",
        f"`LocalGP(neighbors=50)` is fitted to {row_count:,} rows. This benchmark does not run R's laGP. Its "
        "results were recorded separately, on two cores and 100,000 rows, with inputs scaled by a global "
        f"fit. It took at least {LAGP_MILLISECONDS} ms per prediction.",
        table,
        f"The slowest `LocalGP` prediction takes 1/{min_speedup:.0f} of that time.",
    )


def measure_inactive_inputs(row_count: int, test_row_count: int, input_counts: list[int]) -> Section:
    """Measure `sg.LocalGP` on `row_count` and `test_row_count` rows, padded to each of `input_counts`."""
    records, rng = [], np.random.default_rng(0)
    problem = make_problem(ROBOT_ARM, row_count, test_row_count)
    for input_count in input_counts:
        X_padded, X_test_padded = (
            np.hstack([X, rng.random((len(X), input_count - ROBOT_ARM.input_count))])
            for X in (problem.X, problem.X_test)
        )
        padded_problem = problem._replace(X=X_padded, X_test=X_test_padded)
        records.append({"Inputs": input_count} | measure_per_prediction(sg.LocalGP(200), padded_problem))
    return Section(
        "Inactive inputs",
        f"`LocalGP(neighbors=200)` is fitted to {row_count:,} rows of the robot arm function, with random "
        "columns appended to its 8 inputs.",
        pd.DataFrame(records),
    )


def measure_row_scaling(row_counts: list[int]) -> Section:
    """Measure the time, error and memory at each of `row_counts`, each in a new process."""
    records = []
    for model in (sg.VecchiaGP(), sg.LocalGP(50)):
        for row_count in row_counts:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
                result = executor.submit(measure_in_child_process, model, row_count).result()
            records.append({"Model": repr(model), "Rows": row_count} | result)
    return Section(
        "Scaling with the row count",
        "The problem is the robot arm function, which has 8 inputs. Each measurement runs in a new process, "
        "whose peak memory includes Python, the libraries and the dataset.",
        pd.DataFrame(records),
    )


def measure_in_child_process(model: sg.Surrogate, row_count: int) -> dict[str, float]:
    """Return the timings and error of `model` on `row_count` rows, and the peak memory of this process."""
    model.set_params(n_jobs=-1)  # By default, a child process does not use all cores.
    warm_up_models()
    record = measure_per_prediction(model, make_problem(ROBOT_ARM, row_count, test_row_count=1000))
    process_status = Path("/proc/self/status").read_text()  # getrusage would include the parent's memory.
    return record | {"Peak memory (MB)": int(process_status.split("VmHWM:")[1].split()[0]) / 1024}


def measure_parallel_speedup(row_count: int, test_row_count: int) -> Section:
    """Measure the speedup of two cores over one, on `row_count` training and `test_row_count` test rows."""
    problem = make_problem(ROBOT_ARM, row_count, test_row_count)
    records = []
    for model in (sg.VecchiaGP(), sg.LocalGP(50)):
        durations, predictions = [], []
        for n_jobs in (1, 2):
            start_time = time.perf_counter()
            model.set_params(n_jobs=n_jobs).fit(problem.X, problem.y)
            fit_end_time = time.perf_counter()
            predictions.append(model.predict(problem.X_test))
            end_time = time.perf_counter()
            durations.append([fit_end_time - start_time, end_time - fit_end_time, end_time - start_time])
        max_difference = np.abs(np.subtract(*predictions)).max()
        records.append((type(model).__name__, *np.divide(*durations), max_difference))
    return Section(
        "Parallel speedup on two cores",
        f"The speedup is the time with `n_jobs=1` divided by the time with `n_jobs=2`, for {row_count:,} "
        f"rows of the robot arm function and {test_row_count:,} predictions. The dense pilot fit runs on one "
        "core.",
        pd.DataFrame(records, columns=["Model", "Fit", "Predict", "Total", "Maximum prediction difference"]),
    )
