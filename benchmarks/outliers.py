"""Error when some of the outputs are corrupted."""

from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import surrogates as sg

from .functions import HELD_OUT_FUNCTIONS, BenchmarkFunction
from .harness import Section
from .metrics import compute_geometric_mean, compute_normalized_rmse

MODELS = {
    "Kriging": sg.Kriging(),
    "PCE": sg.PCE(),
    "AutoSurrogate": sg.AutoSurrogate(),
    "Kriging(robust=False)": sg.Kriging(robust=False),
}
CORRUPTIONS = {
    "times 10": lambda values, y, rng: 10 * values,
    "a large constant": lambda values, y, rng: 1000 * np.abs(y).max(),
    "shifted by 3 to 6 sd": lambda values, y, rng: (
        values + y.std() * rng.uniform(3, 6, len(values)) * rng.choice([-1, 1], len(values))
    ),
    "wrong sign": lambda values, y, rng: -values,
}
FRACTIONS = (0.01, 0.05, 0.1)
NOISE_LEVELS = (0.0, 0.05)  # relative to the output's standard deviation
ROW_COUNT = 100
MIN_ERROR = 1e-4  # Exact fits would otherwise dominate the geometric mean.


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with one model and two functions if `quick`."""
    labels, functions = list(MODELS)[: 1 if quick else None], HELD_OUT_FUNCTIONS[: 2 if quick else None]
    tasks = [
        delayed(measure_corruptions)(label, function, noise_level)
        for label in labels
        for function in functions
        for noise_level in NOISE_LEVELS
    ]
    cases = pd.DataFrame([record for records in Parallel(-1)(tasks) for record in records])
    table = cases.pivot_table("ratio", ["Noise", "Corruption"], "Model", compute_geometric_mean, sort=False)
    by_model = cases.groupby("Model", sort=False).ratio
    return [
        Section(
            f"Models fitted to {ROW_COUNT} rows",
            "Each value is the test error after the corruption divided by the error of the same model on "
            f"the clean rows, as a geometric mean over {len(functions)} functions and over 1%, 5% and 10% "
            "of corrupted rows. The ratio includes the loss of those rows. The noise is relative to the "
            f"output's standard deviation, and errors count as at least {MIN_ERROR:g} of it. The functions "
            "are the held-out set of the defaults benchmark; other designs of them were used while the "
            "outlier search was developed.",
            table.reset_index(),
            "Over all cases, the geometric mean is "
            + ", ".join(f"{compute_geometric_mean(ratios):.3g} for `{label}`" for label, ratios in by_model)
            + ". The ratio exceeds 2 in "
            + ", ".join(f"{np.mean(ratios > 2):.0%}" for _, ratios in by_model)
            + " of the cases, respectively.",
        )
    ]


def measure_corruptions(label: str, function: BenchmarkFunction, noise_level: float) -> list[dict]:
    """Return the error ratio of the model `label` for each corruption and each fraction of the rows."""
    rng = np.random.default_rng(list(function.name.encode()))
    (X, y), (X_test, y_test) = function.make_training_set(ROW_COUNT, seed=7), function.make_test_set()
    y = y + noise_level * y.std() * rng.normal(size=ROW_COUNT)

    def measure_error(outputs: np.ndarray) -> float:
        return max(compute_normalized_rmse(y_test, MODELS[label].fit(X, outputs).predict(X_test)), MIN_ERROR)

    clean_error, records = measure_error(y), []
    for name, corrupt in CORRUPTIONS.items():
        for fraction in FRACTIONS:
            rows, corrupted = rng.choice(ROW_COUNT, round(fraction * ROW_COUNT), replace=False), y.copy()
            corrupted[rows] = corrupt(y[rows], y, rng)
            ratio = measure_error(corrupted) / clean_error
            records.append(
                {"Model": label, "Noise": f"{noise_level:.0%}", "Corruption": name, "ratio": ratio}
            )
    return records
