"""Coverage of 95% prediction intervals within slices of the test rows, on skewed and heteroscedastic data."""

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from hetgpy import hetGP
from joblib import Parallel, delayed
from scipy.special import ndtri
from sklearn.preprocessing import StandardScaler

import surrogates as sg

from .harness import Section
from .peers import NoisyScikitLearnGP

MODEL_NAMES = ["Kriging", "AutoSurrogate", "PCE", "LOESS"]
PEER_NAMES = ["hetGP", "scikit-learn GP"]
TEST_ROW_COUNT = 2000


class NoisyProblem(NamedTuple):
    """An output as a function of the columns of the unit cube and of standard normal noise `e`."""

    row_count: int
    input_count: int
    simulate: Callable[..., np.ndarray]


PROBLEMS = {
    "exp(6a + 3b + 0.2e)": NoisyProblem(120, 2, lambda e, a, b: np.exp(6 * a + 3 * b + 0.2 * e)),
    "exp(1.5a + b + 0.3e)": NoisyProblem(150, 3, lambda e, a, b, c: np.exp(1.5 * a + b + 0.3 * e)),
    "sin 6a + b + (0.02 + 0.5a²)e": NoisyProblem(
        300, 2, lambda e, a, b: np.sin(6 * a) + b + (0.02 + 0.5 * a**2) * e
    ),
    # The following problems were not used for tuning.
    "(1 + 9ab)(1 + 0.15e) + c": NoisyProblem(
        150, 4, lambda e, a, b, c, d: (1 + 9 * a * b) * (1 + 0.15 * e) + c
    ),
    "a + 2b² + 0.05 exp(2.5c)e": NoisyProblem(
        200, 3, lambda e, a, b, c: a + 2 * b**2 + 0.05 * np.exp(2.5 * c) * e
    ),
    "cos 4b + (0.1 + a) exp(0.6e)": NoisyProblem(
        250, 2, lambda e, a, b: np.cos(4 * b) + (0.1 + a) * np.exp(0.6 * e)
    ),
}


def measure_conditional_coverage(quick: bool) -> Section:
    """Return the section on all `PROBLEMS`, or on the first two if `quick`."""
    seeds, labels = range(2 if quick else 10), [*MODEL_NAMES[: 1 if quick else None], *PEER_NAMES]
    records = []
    for name in list(PROBLEMS)[: 2 if quick else None]:
        for label in labels:
            results = Parallel(-1)(delayed(measure_slices)(label, name, seed) for seed in seeds)
            deciles, fifths, width = (np.mean(values, axis=0) for values in zip(*results, strict=True))
            records.append(
                (name, PROBLEMS[name].row_count, label, deciles.mean(), deciles.min(), fifths.min(), width)
            )
    table = pd.DataFrame(
        records, columns=["Output", "Rows", "Model", "Coverage", "Worst decile", "Worst fifth", "Width"]
    )
    worst = table.groupby("Model", sort=False)[["Worst decile", "Worst fifth"]].min().min(axis=1)
    return Section(
        "Conditional coverage",
        "The inputs a, b, c and d are uniform on the unit interval, and e is standard normal. The "
        f"percentage of {TEST_ROW_COUNT:,} new observations within their intervals is averaged over "
        f"{len(seeds)} designs, in each decile of the prediction and in each fifth of each input. The width "
        "is divided by the output's standard deviation. hetGP is `hetgpy` with a Matérn 5/2 kernel, and "
        "the peers' intervals are their mean ± 1.96 standard deviations. The last three problems were not "
        "used for tuning.",
        table,
        "The lowest coverage of any slice is "
        + ", ".join(f"{value:.1f}% for {label}" for label, value in worst.items())
        + ".",
    )


def measure_slices(label: str, problem_name: str, seed: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the coverage in percent by decile and by fifth of each input, and the normalized width."""
    (row_count, input_count, simulate), rng = PROBLEMS[problem_name], np.random.default_rng(100 + seed)
    X = rng.random((row_count + TEST_ROW_COUNT, input_count))
    y = simulate(rng.normal(size=len(X)), *X.T)
    X_test, y_test = X[row_count:], y[row_count:]
    mean, low, high = predict_interval(label, X[:row_count], y[:row_count], X_test)
    is_covered = (low <= y_test) & (y_test <= high)

    def compute_coverages(values: np.ndarray, slice_count: int) -> list[float]:
        return [100 * is_covered[rows].mean() for rows in np.array_split(np.argsort(values), slice_count)]

    fifths = np.ravel([compute_coverages(column, 5) for column in X_test.T])
    return np.array(compute_coverages(mean, 10)), fifths, np.mean(high - low) / y_test.std()


def predict_interval(label: str, X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the mean and the bounds that the model or peer `label` predicts at `X_test`."""
    if label in MODEL_NAMES:
        model = getattr(sg, label)(n_jobs=1).fit(X, y)
        return model.predict(X_test), *model.predict_interval(X_test)
    if label == "hetGP":
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            peer = hetGP()
            peer.mleHetGP(X, (y - y.mean()) / y.std(), covtype="Matern5_2")
            result = peer.predict(X_test)
        mean, std = y.mean() + y.std() * result["mean"], y.std() * np.sqrt(result["sd2"] + result["nugs"])
    else:
        scaler = StandardScaler().fit(X)
        mean, std = NoisyScikitLearnGP().fit(scaler.transform(X), y).predict(scaler.transform(X_test), True)
    return mean, mean - ndtri(0.975) * std, mean + ndtri(0.975) * std
