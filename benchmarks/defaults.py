"""Accuracy of the default models compared with the best peer."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import surrogates as sg

from .datasets import load_datasets
from .functions import HELD_OUT_FUNCTIONS, TUNING_FUNCTIONS, BenchmarkFunction
from .harness import Section, time_call
from .metrics import compute_geometric_mean, compute_normalized_rmse
from .peers import KRIGING_PEERS, NoisyScikitLearnGP

MODEL_NAMES = ["Kriging", "AutoSurrogate"]
ROWS_PER_INPUT = (10, 20, 40)  # indexed by seed
MAX_ROW_COUNT = 400
MIN_ERROR_RATIO = 0.01  # Exact fits of polynomials would otherwise dominate the geometric mean.
TIMING_BUDGET_SECONDS = 0.03


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page. `quick` uses small workloads and skips `data_directory`."""
    sg.AutoSurrogate().fit(*TUNING_FUNCTIONS[0].make_training_set(40, 0))  # warm-up
    function_sets = {
        "tuning": TUNING_FUNCTIONS[: 3 if quick else None],
        "held out": HELD_OUT_FUNCTIONS[: 2 if quick else None],
    }
    seeds = range(1 if quick else 3)
    cases = pd.DataFrame(
        {"Set": set_name, "Function": function.name, "Inputs": function.input_count}
        | measure_case(function, seed)
        for set_name, functions in function_sets.items()
        for function in functions
        for seed in seeds
    )
    sections = [*summarize_cases(cases), compare_on_concrete(seeds)]
    if not quick:
        sections.append(compare_on_datasets(data_directory))
    return sections


def measure_case(function: BenchmarkFunction, seed: int) -> dict[str, float]:
    """Return the best peer's error, and the error and time ratios, on the design of `function` for `seed`."""
    row_count = min(ROWS_PER_INPUT[seed] * function.input_count, MAX_ROW_COUNT)
    training_set = function.make_training_set(row_count, seed)
    X_test, y_test = function.make_test_set()
    peer_errors, fit_seconds = [], {}
    for name, run_peer in KRIGING_PEERS.items():
        for kernel in ("matern52", "gaussian"):
            try:
                # Every peer is faster on one thread at these sizes.
                trial = run_peer(
                    training_set, X_test, kernel, thread_count=1, budget_seconds=TIMING_BUDGET_SECONDS
                )
            except RuntimeError, ValueError:
                continue  # A peer whose fit fails cannot be the baseline.
            fit_seconds[name, kernel] = trial.fit_seconds
            peer_errors.append(compute_normalized_rmse(y_test, trial.mean))
    baseline_error = np.nanmin(peer_errors)
    record = {"Baseline error": baseline_error}
    for name in MODEL_NAMES:
        fit_model = partial(getattr(sg, name)().fit, *training_set)
        fit_seconds[name], model = time_call(fit_model, TIMING_BUDGET_SECONDS)
        error = compute_normalized_rmse(y_test, model.predict(X_test))
        record[name] = max(error / baseline_error, MIN_ERROR_RATIO)
    record["Kriging time ratio"] = fit_seconds["Kriging"] / fit_seconds["scikit-learn", "matern52"]
    record["AutoSurrogate time ratio"] = fit_seconds["AutoSurrogate"] / fit_seconds["Kriging"]
    return record


def summarize_cases(cases: pd.DataFrame) -> list[Section]:
    """Summarize `cases`, which has one row per function and design, by function set and by function."""
    function_groups = cases.groupby(["Set", "Function", "Inputs"], sort=False)
    by_function = function_groups[["Baseline error", *MODEL_NAMES]].median()
    ratio_columns = [*MODEL_NAMES, "Kriging time ratio", "AutoSurrogate time ratio"]
    by_set = cases.groupby("Set", sort=False)[ratio_columns].agg(compute_geometric_mean)
    by_set.insert(0, "Functions", by_function.groupby("Set").size())
    by_set.insert(3, "Kriging maximum", by_function.groupby("Set")["Kriging"].max())
    return [
        Section(
            "Test functions",
            "The `Kriging` and `AutoSurrogate` columns are geometric means of the model's test error divided "
            f"by the baseline's, with each ratio clipped below at {MIN_ERROR_RATIO}. The baseline is the "
            "best of scikit-learn, libKriging and egobox, each with Matérn 5/2 and Gaussian kernels, "
            "selected by test error. Each function of `uqtestfuns` is sampled with three Latin hypercubes, "
            f"of 10, 20 and 40 rows per input (at most {MAX_ROW_COUNT} rows). The held-out functions were "
            "not used for tuning. The maximum is the largest median ratio of any function. The time ratios "
            "compare a `Kriging` fit with one scikit-learn fit, and an `AutoSurrogate` fit with a `Kriging` "
            "fit.",
            by_set.reset_index(),
        ),
        Section(
            "Results by function",
            "Values are medians over the three designs. The baseline error is the RMSE divided by the "
            "output's standard deviation, and the last two columns are error ratios to the baseline.",
            by_function.reset_index(),
        ),
    ]


def add_preprocessing(model: BaseEstimator) -> Pipeline:
    """Return a pipeline that imputes, standardizes and one-hot encodes the inputs of `model`."""
    numeric_transformer = (
        make_pipeline(SimpleImputer(), StandardScaler()),
        make_column_selector(dtype_include="number"),
    )
    categorical_transformer = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_exclude="number"),
    )
    return make_pipeline(make_column_transformer(numeric_transformer, categorical_transformer), model)


def make_gradient_boosting() -> GradientBoostingRegressor:
    """Return the unfitted gradient boosting peer."""
    return GradientBoostingRegressor(
        n_estimators=500, max_depth=4, learning_rate=0.05, subsample=0.6, random_state=0
    )


def compare_on_concrete(seeds: range) -> Section:
    """Compare cross-validated errors on the concrete dataset, with one split for each of `seeds`."""
    X, y = sg.datasets.load_concrete()
    models = {
        "Kriging": sg.Kriging(),
        "AutoSurrogate": sg.AutoSurrogate(),
        "gradient boosting": make_gradient_boosting(),
    }
    records = []
    for name, model in models.items():
        errors = [sg.cross_validate(model, X, y, random_state=seed).metrics["rmse"] for seed in seeds]
        records.append((name, np.mean(errors)))
    return Section(
        "Concrete at 28 days",
        f"The RMSE is the mean over {len(seeds)} repetitions of 10-fold cross-validation, with "
        "near-duplicate rows kept in the same fold. This dataset was used for tuning.",
        pd.DataFrame(records, columns=["Model", "RMSE (MPa)"]),
    )


def compare_on_datasets(data_directory: Path | None) -> Section:
    """Compare cross-validated errors on the concrete datasets and on those in `data_directory`."""
    peers = {
        "scikit-learn GP": NoisyScikitLearnGP(),
        "Random forest": RandomForestRegressor(200, random_state=0),
        "Extra trees": ExtraTreesRegressor(200, random_state=0),
        "Gradient boosting": make_gradient_boosting(),
    }
    records = []
    for dataset in load_datasets(data_directory):
        cross_validate = partial(sg.cross_validate, X=dataset.X, y=dataset.y, cv=5, groups=dataset.groups)
        peer_errors = {
            name: cross_validate(add_preprocessing(model)).metrics["rmse"] for name, model in peers.items()
        }
        error = cross_validate(sg.AutoSurrogate()).metrics["rmse"]
        records.append(
            {"Dataset": dataset.name, "Rows": len(dataset.y)}
            | peer_errors
            | {"AutoSurrogate": error, "Ratio": error / min(peer_errors.values())}
        )
    table = pd.DataFrame(records)
    mean_ratio, max_ratio = compute_geometric_mean(table["Ratio"]), table["Ratio"].max()
    return Section(
        "Real datasets",
        "Values are the RMSE on the same 5 folds, with near-duplicate rows or the rows of one study kept in "
        "the same fold. The ratio is the RMSE of `AutoSurrogate` divided by that of the best peer. "
        "scikit-learn's GP (Matérn 5/2 with noise) is fitted to at most "
        f"{NoisyScikitLearnGP.MAX_ROW_COUNT:,} random rows of each training set, because its time is cubic "
        "in the row count. These datasets were used for tuning.",
        table,
        f"The geometric mean of the ratios is {mean_ratio:.2f}, and the largest is {max_ratio:.2f}.",
    )
