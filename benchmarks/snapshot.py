"""Record the library's results, or compare them with a recording, to verify that a refactoring changes none.

    python -m benchmarks.snapshot record before.npz
    python -m benchmarks.snapshot compare before.npz [PATTERN ...]

The cases use only the public interface, so one version can record what another compares. Rounding differs
between machines, so record and compare on the same one.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

import surrogates as sg

type Results = dict[str, Any]

DISTRIBUTIONS = {"a": stats.uniform(0, 1), "b": stats.beta(2, 3), "c": stats.uniform(0, 1)}
CORRELATION = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]


class LinearModel(sg.Surrogate):
    """A user's model, written with the documented hooks."""

    def _fit(self, sample: Any) -> Any:
        return np.linalg.lstsq(np.column_stack([np.ones(len(sample)), sample.X]), sample.y)[0]

    def _predict(self, X: Any) -> Any:
        return self.state_[0] + X @ self.state_[1:]


class CauchyKernel(sg.Kernel):
    """A user's kernel."""

    def correlation(self, h: Any) -> Any:
        return 1 / (1 + h**2)


def generate_table(row_count: int, noise_std: float, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((row_count, 3)), columns=list(DISTRIBUTIONS))
    return X, np.exp(np.sin(4 * X.a) + X.b * X.c) + noise_std * rng.normal(size=row_count)


def generate_mixed_table(row_count: int, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Return a table with a categorical column, missing values and duplicate rows."""
    X, y = generate_table(row_count, 0.05, seed)
    X["kind"] = np.resize(["cube", "core", "beam"], row_count)
    X.iloc[-6:] = X.iloc[:6].to_numpy()
    y.iloc[-6:] = y.iloc[:6].to_numpy() + 0.03
    X.loc[7::11, "c"] = np.nan
    return X, y + (X.kind == "cube")


def record_predictions(model: Any, queries: Any) -> Results:
    results = {
        "mean": model.predict(queries),
        "gradient": model.gradient(queries),
        "interval": model.predict_interval(queries, 0.9),
        "outside": model.outside(queries),
    }
    return results | ({"std": model.predict(queries, return_std=True)[1]} if model.has_std else {})


def record_analyses(model: Any, inputs: Any) -> Results:
    propagation = sg.propagate(model, inputs, n=1024)
    threshold = propagation.quantile(0.9)
    bounds = propagation.bounds(above=threshold)
    results = {
        "relevance": model.relevance_,
        "shapley": sg.shapley(model, inputs, n=256),
        "moments": [propagation.mean, propagation.variance, threshold],
        "bounds": [bounds.probability, bounds.low, bounds.high],
        "threshold": sg.suggest(model, 2, "threshold", threshold=threshold, inputs=inputs),
    }
    return results | {goal: sg.suggest(model, 2, goal) for goal in ("explore", "minimize")}


def record_model(model: Any, table: str) -> Results:
    model, groups = clone(model), np.arange(48) // 4
    queries = generate_table(20, 0, seed=1)[0] * 1.2 - 0.1
    match table:
        case "exact":
            model.fit(*generate_table(40, 0))
            results = record_predictions(model, queries) | record_analyses(model, DISTRIBUTIONS)
            return results | {"sobol": sg.sobol(model, n=256), "pairs": sg.sobol(model, pairs=True, n=256)}
        case "mixed":
            model.fit(*generate_mixed_table(60))
            return record_predictions(model, generate_mixed_table(20, 1)[0]) | record_analyses(model, None)
        case "grouped":
            X, y = generate_table(48, 0.3)
            return record_predictions(model.fit(X, np.column_stack([y, -(y**2)]), groups), queries)
    return record_predictions(model.fit(*generate_table(int(table), 0.1)), queries)


def record_known_noise(model: Any, row_count: int) -> Results:
    X, y = generate_table(row_count, 0.1)
    model = clone(model).fit(X, y, noise_variance=0.02 * X.a.to_numpy() + 0.001)
    return record_predictions(model, X[:10] + 0.01)


def record_saved_model(model: Any) -> Results:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.surrogate")
        clone(model).fit(*generate_mixed_table(40)).save(path)
        return record_predictions(sg.load(path), generate_mixed_table(20, 1)[0])


def record_concrete(model: Any) -> Results:
    X, y = sg.datasets.load_concrete()
    return {"mean": clone(model).fit(X[:300], y[:300]).predict(X[300:])}


def record_dependent_inputs() -> Results:
    X, y = sg.datasets.load_concrete()
    model = sg.PCE(degree=2).fit(X, y)
    constraints = ({"cement": 1, "slag": 1}, 300, 450)
    return record_analyses(model, None) | {
        "constrained": sg.suggest(model, 3, "maximize", constraints=constraints, like_tested=True),
        "candidates": sg.suggest(model, 3, "maximize", candidates=X[:50]),
    }


def record_copula() -> Results:
    inputs = sg.Inputs(DISTRIBUTIONS, CORRELATION)
    model = sg.PCE(degree=4).fit(*generate_table(80, 0))
    propagation = sg.propagate(model, inputs, n=4096)
    return record_analyses(model, inputs) | {
        "rare": [propagation.probability(above=5.5), propagation.quantile(1e-5)],
        "lhs": sg.design(inputs, 12),
        "sobol_points": sg.design(inputs, 12, method="sobol"),
    }


def record_validation() -> Results:
    X, y = generate_mixed_table(40)
    comparison = sg.compare(X, y, {"PCE": sg.PCE(degree=2), "LOESS": sg.LOESS()}, cv=4, baselines=True)
    return {
        "table": comparison.table.drop(columns=["baseline", "error"]),
        "loo": sg.cross_validate(LinearModel(), X, y, cv="loo").predictions,
    }


def record_microstructure() -> Results:
    tools = sg.microstructure
    volumes = [tools.generate((12, 12, 12), widths=(2, 1, 1), fraction=0.4, seed=seed) for seed in range(5)]
    return {
        "two_point": tools.two_point(volumes[0], periodic=False),
        "stiffness": tools.effective_stiffness(volumes[0], young=(2.4, 120), poisson=0.3),
        "descriptors": tools.Descriptors().fit_transform(volumes),
        "pca": tools.TwoPointPCA(3).fit_transform(volumes),
    }


def list_cases() -> Iterator[tuple[str, Callable[[], Results]]]:
    defaults = [
        "Kriging",
        "PCE",
        "PCKriging",
        "LRA",
        "HDMR",
        "ElasticNetPolynomial",
        "LOESS",
        "AutoSurrogate",
    ]
    models = {name: getattr(sg, name)() for name in defaults} | {
        "LocalGP": sg.LocalGP(neighbors=12),
        "VecchiaGP": sg.VecchiaGP(neighbors=12),
        "ClusterKriging": sg.ClusterKriging(n_clusters=2),
    }
    for name, model in (models | {"LinearModel": LinearModel()}).items():
        for table in ("exact", "mixed", "grouped"):
            yield f"{name}/{table}", partial(record_model, model, table)
    for name, model in models.items():
        yield f"{name}/saved", partial(record_saved_model, model)
        yield f"{name}/concrete", partial(record_concrete, model)
    variants = {
        "Kriging/lbfgs": (sg.Kriging("matern32", "quadratic", optimizer="lbfgs"), 40),
        "Kriging/cmaes": (sg.Kriging("linear", 1.0, warp=False), 12),
        "Kriging/user_kernel": (sg.Kriging(CauchyKernel(), lambda X: X[:, :1], warp=False), 15),
        "Kriging/large": (sg.Kriging(), 700),
        "PCKriging/sequential": (sg.PCKriging("sequential", degree=2), 40),
        "PCE/specified": (sg.PCE(inputs=DISTRIBUTIONS), 60),
        "PCE/large": (sg.PCE(), 6000),
        "LRA/fixed": (sg.LRA(2, 3), 80),
        "LocalGP/large": (sg.LocalGP(), 900),
        "VecchiaGP/large": (sg.VecchiaGP(), 2000),
        "ClusterKriging/large": (sg.ClusterKriging(), 900),
        "ClusterKriging/dense": (sg.ClusterKriging(), 40),
        "AutoSurrogate/large": (sg.AutoSurrogate(), 3000),
    } | {f"PCE/{solver}": (sg.PCE(solver), 60) for solver in ("omp", "bcs", "ols")}
    for name, (model, row_count) in variants.items():
        yield name, partial(record_model, model, str(row_count))
    for name, row_count in (("Kriging", 40), ("AutoSurrogate", 40), ("VecchiaGP", 700)):
        yield f"{name}/known_noise", partial(record_known_noise, models[name], row_count)
    yield "analysis/dependent", record_dependent_inputs
    yield "analysis/copula", record_copula
    yield "validation/compare", record_validation
    yield "microstructure/all", record_microstructure


def convert_to_floats(result: Any) -> np.ndarray:
    """Return `result` as a float array, with each category of a DataFrame replaced by its byte sum."""
    if isinstance(result, pd.DataFrame):
        result = result.map(lambda value: sum(value.encode()) if isinstance(value, str) else value)
    return np.asarray(result, dtype=float)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("path", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], help="case names, such as 'PCE/*' or '*/saved'")
    arguments = parser.parse_args()
    results = {
        f"{case_name}/{key}": convert_to_floats(result)
        for case_name, record_case in list_cases()
        if any(fnmatchcase(case_name, pattern) for pattern in arguments.patterns)
        for key, result in record_case().items()
    }
    if not results:
        parser.error(f"no case matches {arguments.patterns}")
    if arguments.action == "record":
        np.savez(arguments.path, allow_pickle=False, **results)
        return
    with np.load(arguments.path) as expected:
        changed = [key for key in results if not np.array_equal(results[key], expected[key], equal_nan=True)]
        for key in changed:
            difference = np.nanmax(np.abs(results[key] - expected[key])) / np.nanmax(np.abs(expected[key]))
            print(f"{key}: relative difference {difference:.1e}")
    print(f"{len(results) - len(changed)} of {len(results)} results are identical.")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
