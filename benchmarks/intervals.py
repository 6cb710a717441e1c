"""Coverage and width of 95% prediction intervals."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri
from sklearn.preprocessing import StandardScaler

import surrogates as sg

from .conditional_coverage import measure_conditional_coverage
from .datasets import load_datasets
from .functions import HELD_OUT_FUNCTIONS
from .harness import Observations, Section
from .metrics import compute_geometric_mean
from .peers import KRIGING_PEERS, NoisyScikitLearnGP

MODEL_PARAMETERS = {
    "AutoSurrogate": {},
    "Kriging": {},
    "PCKriging": {},
    "PCE": {},
    "HDMR": {},
    "LRA": {},
    "ElasticNetPolynomial": {},
    "LOESS": {},
    "LocalGP": {"neighbors": 40},
    "VecchiaGP": {"neighbors": 40},
    "ClusterKriging": {"n_clusters": 2},
}
PEERS_BY_LABEL = {"scikit-learn GP": KRIGING_PEERS["scikit-learn"], "libKriging": KRIGING_PEERS["libKriging"]}
TRAINING_ROW_COUNT = 100
MIN_DATASET_ROW_COUNT = 400
MAX_DATASET_ROW_COUNT = 2000  # Larger datasets are subsampled.


class Problem(NamedTuple):
    """A training set and a test set, from a noise-free test function or from a real dataset."""

    category: Literal["functions", "datasets"]
    name: str
    training_set: Observations
    test_set: Observations


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick` and the data in `data_directory`."""
    seeds = range(1 if quick else 3)
    model_names = ["Kriging", "PCE"] if quick else list(MODEL_PARAMETERS)
    tasks = [
        delayed(measure_intervals)(label, problem)
        for problem in generate_problems(seeds, data_directory)
        for label in [*model_names, *PEERS_BY_LABEL]
        # The libKriging class in use has no noise term.
        if (label, problem.category) != ("libKriging", "datasets")
    ]
    measurements = pd.DataFrame(Parallel(-1)(tasks))
    by_problem = measurements.groupby(["Problems", "Model", "name"], sort=False).agg(
        {"coverage": "mean", "width": compute_geometric_mean}
    )
    by_model = by_problem.groupby(["Problems", "Model"], sort=False).agg(
        Coverage=("coverage", "mean"),
        Minimum=("coverage", "min"),
        Maximum=("coverage", "max"),
        Width=("width", compute_geometric_mean),
    )
    return [
        Section(
            f"Models fitted to {TRAINING_ROW_COUNT} rows",
            "Coverage is the percentage of new observations that lie within `predict_interval`. The minimum "
            "and maximum are the coverages of single problems, each averaged over "
            f"{len(seeds)} designs. The problems are four noise-free held-out functions, and random subsets "
            f"of the real datasets that have at least {MIN_DATASET_ROW_COUNT} rows and no groups. The width "
            "is divided by the output's standard deviation. The peers' intervals are their mean ± 1.96 "
            "standard deviations. The models for large datasets are limited to a small neighborhood or two "
            "clusters, because they would otherwise reduce to `Kriging` at this size.",
            by_model.reset_index(),
        ),
        measure_conditional_coverage(quick),
    ]


def generate_problems(seeds: range, data_directory: Path | None) -> Iterator[Problem]:
    """Yield a problem for each of `seeds` and each function and dataset, including `data_directory`'s."""
    datasets = [
        dataset
        for dataset in load_datasets(data_directory)
        if len(dataset.y) >= MIN_DATASET_ROW_COUNT and dataset.groups is None
    ]
    for seed in seeds:
        for function in HELD_OUT_FUNCTIONS[:2] + HELD_OUT_FUNCTIONS[3:5]:
            training_set = function.make_training_set(TRAINING_ROW_COUNT, seed)
            yield Problem("functions", function.name, training_set, function.make_test_set())
        for dataset in datasets:
            X, y = dataset.X.to_numpy(float), dataset.y.to_numpy(float)
            row_indices = np.random.default_rng(seed).permutation(len(y))[:MAX_DATASET_ROW_COUNT]
            training_set, test_set = (
                (X[indices], y[indices]) for indices in np.split(row_indices, [TRAINING_ROW_COUNT])
            )
            yield Problem("datasets", dataset.name, training_set, test_set)


def measure_intervals(label: str, problem: Problem) -> dict:
    """Return the coverage in percent and the normalized width for the model or peer `label` on `problem`."""
    X_test, y_test = problem.test_set
    if label in PEERS_BY_LABEL:
        mean, std = predict_with_peer(label, problem)
        lower, upper = mean - ndtri(0.975) * std, mean + ndtri(0.975) * std
    else:
        model = getattr(sg, label)(**MODEL_PARAMETERS[label]).fit(*problem.training_set)
        lower, upper = model.predict_interval(X_test)
    return {
        "Problems": problem.category,
        "Model": label,
        "name": problem.name,
        "coverage": 100 * np.mean((lower <= y_test) & (y_test <= upper)),
        "width": np.mean(upper - lower) / y_test.std(),
    }


def predict_with_peer(label: str, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation that the peer `label` predicts on the test set of `problem`."""
    (X, y), (X_test, _) = problem.training_set, problem.test_set
    if problem.category == "functions":
        trial = PEERS_BY_LABEL[label](problem.training_set, X_test, thread_count=1, budget_seconds=0)
        return trial.mean, trial.std
    scaler = StandardScaler().fit(X)
    return NoisyScikitLearnGP().fit(scaler.transform(X), y).predict(scaler.transform(X_test), return_std=True)
