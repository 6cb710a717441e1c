"""Kriging with a specified kernel, compared with libKriging, scikit-learn and egobox."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import surrogates as sg

from .functions import BOREHOLE, ISHIGAMI, OTL_CIRCUIT, PISTON, ROBOT_ARM, WING_WEIGHT, BenchmarkFunction
from .harness import Measurement, Observations, Section, run_trial, time_call
from .metrics import compute_geometric_mean, compute_normalized_rmse
from .peers import KRIGING_PEERS

FUNCTIONS = [BOREHOLE, ISHIGAMI, OTL_CIRCUIT, PISTON, ROBOT_ARM, WING_WEIGHT]
MAX_PEER_SLOWDOWN = 8  # A peer that is this many times slower than the fastest is skipped at larger sizes.

STARTUP_CODE_TEMPLATE = (
    "import numpy as np, surrogates as sg; X = np.random.rand(30, 2); "
    "sg.{model_name}().fit(X, X.prod(axis=1)).predict(X)"
)


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick`. `data_directory` is unused."""
    row_counts = [100, 200] if quick else [100, 200, 500, 1000, 2000]
    return [compare_with_peers(row_counts), measure_startup_and_memory(quick)]


def fit_surrogates(X: np.ndarray, y: np.ndarray, kernel: object) -> Callable:
    """Fit `sg.Kriging` with `kernel` to `X` and `y`, and return `predict(X_test) -> (mean, std)`."""
    return partial(sg.Kriging(kernel, "constant", noise=0, warp=False).fit(X, y).predict, return_std=True)


def measure_library(
    run_library: Callable, training_set: Observations, test_set: Observations, thread_counts: list[int | None]
) -> Measurement:
    """Return the best times of `run_library` over `thread_counts`, and its fastest fit's test error."""
    X_test, y_test = test_set
    trials = [run_library(training_set, X_test, thread_count=count) for count in thread_counts]
    fastest_trial = min(trials, key=lambda trial: trial.fit_seconds)
    return Measurement(
        fastest_trial.fit_seconds,
        min(trial.predict_seconds for trial in trials),
        compute_normalized_rmse(y_test, fastest_trial.mean),
    )


def measure_function(function: BenchmarkFunction, row_counts: list[int]) -> Iterator[dict]:
    """Yield the speedups and error ratios on `function` for each of the increasing `row_counts`."""
    peer_names, test_set = list(KRIGING_PEERS), function.make_test_set()
    for row_count in row_counts:
        training_set = function.make_training_set(row_count, 0)
        peers = {
            name: measure_library(KRIGING_PEERS[name], training_set, test_set, [1, os.cpu_count()])
            for name in peer_names
        }
        fastest_name = min(peers, key=lambda name: peers[name].fit_seconds)
        baseline = peers[fastest_name]
        radial, separable = (
            measure_library(partial(run_trial, fit_surrogates, kernel=kernel), training_set, test_set, [None])
            for kernel in ("matern52", sg.kernels.Matern52(separable=True))
        )
        yield {
            "row_count": row_count,
            "function": function.name,
            "fastest_peer": fastest_name,
            "Fit (s)": radial.fit_seconds,
            "Fit speedup": baseline.fit_seconds / radial.fit_seconds,
            "Predict speedup": min(peer.predict_seconds for peer in peers.values()) / radial.predict_seconds,
            "Error ratio": radial.error / baseline.error,
            "Separable: fit speedup": baseline.fit_seconds / separable.fit_seconds,
            "Separable: error ratio": separable.error / baseline.error,
        }
        max_fit_seconds = MAX_PEER_SLOWDOWN * baseline.fit_seconds
        peer_names = [name for name, peer in peers.items() if peer.fit_seconds < max_fit_seconds]


def compare_with_peers(row_counts: list[int]) -> Section:
    """Compare the times and errors with the peers', for each function and each of `row_counts`."""
    fit_surrogates(*BOREHOLE.make_training_set(30, 0), "matern52")(BOREHOLE.make_test_set()[0])  # warm-up
    cases = pd.DataFrame(
        record for function in FUNCTIONS for record in measure_function(function, row_counts)
    )
    metric_columns = list(cases.columns.drop(["row_count", "function", "fastest_peer"]))
    group_means = [
        cases.groupby(key, sort=False)[metric_columns].agg(compute_geometric_mean).rename(index=format_label)
        for key, format_label in (("row_count", "{:,} rows".format), ("function", str))
    ]
    overall_means = cases[metric_columns].agg(compute_geometric_mean)
    fastest_counts = ", ".join(
        f"{name} {count}" for name, count in cases["fastest_peer"].value_counts().items()
    )
    return Section(
        "Matérn 5/2 without noise",
        '`Kriging("matern52", "constant", noise=0, warp=False)` is fitted to Latin hypercubes, and all '
        "values are geometric means. The fit speedup and the error ratio are relative to the peer with the "
        "fastest fit, and the prediction speedup to the peer with the fastest prediction, each at its faster "
        "thread count. A prediction computes 2,000 means and standard deviations. The kernel "
        '`"matern52"` is radial, like that of scikit-learn. libKriging and egobox use a product over the '
        f"inputs, like `Matern52(separable=True)`. A peer that is {MAX_PEER_SLOWDOWN} times slower than the "
        "fastest is skipped at larger sizes.",
        pd.concat([*group_means, overall_means.to_frame("all").T]).reset_index(names="Cases"),
        f"The number of cases in which each peer had the fastest fit: {fastest_counts}.",
        {"Kriging: fit": overall_means["Fit speedup"], "Kriging: predict": overall_means["Predict speedup"]},
    )


def time_python_process(source_code: str, max_repeats: int = 3, **environment: str) -> float:
    """Return the minimum seconds of `max_repeats` processes that run `source_code` with `environment` set."""
    command = [sys.executable, "-c", source_code]
    run_process = partial(subprocess.run, command, check=True, env=os.environ | environment)
    return time_call(run_process, budget_seconds=20, max_repeats=max_repeats)[0]


def measure_peak_megabytes(model: sg.Surrogate, X_test: np.ndarray) -> float:
    """Return the peak memory that `model` allocates to predict at `X_test`."""
    tracemalloc.start()
    model.predict(X_test, return_std=model.has_std)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def measure_startup_and_memory(quick: bool) -> Section:
    """Measure a CMA-ES fit, startup and memory. `quick` predicts fewer rows and skips the empty cache."""
    X, y = sg.datasets.load_concrete()
    cmaes_model = sg.Kriging("matern52", "constant", warp=False, optimizer="cmaes")
    costs = {
        "CMA-ES fit to the 425 concrete mixes (s)": time_call(partial(cmaes_model.fit, X, y))[0],
        "Import of scikit-learn's GP (s)": time_python_process("import sklearn.gaussian_process"),
    }
    test_row_count = 100_000 if quick else 1_000_000
    X_test = np.random.default_rng(0).random((test_row_count, BOREHOLE.input_count))
    for name in ("Kriging", "PCE"):
        source_code = STARTUP_CODE_TEMPLATE.format(model_name=name)
        costs[f"{name}: import, fit and predict (s)"] = time_python_process(source_code)
        if not quick:
            with tempfile.TemporaryDirectory() as cache_directory:
                costs[f"{name}: import, fit and predict, empty cache (s)"] = time_python_process(
                    source_code, max_repeats=1, NUMBA_CACHE_DIR=cache_directory
                )
        model = getattr(sg, name)().fit(*BOREHOLE.make_training_set(300, 0))
        peak_megabytes = measure_peak_megabytes(model, X_test)
        costs[f"{name}: peak memory of {test_row_count:,} predictions (MB)"] = peak_megabytes
    return Section(
        "Startup, CMA-ES and memory",
        "Startup times are those of a whole Python process. The first run after installation has an empty "
        "cache, so it compiles the numba functions and stores them. Peak memory includes the returned "
        "arrays.",
        pd.DataFrame(costs.items(), columns=["Measurement", "Value"]),
    )
