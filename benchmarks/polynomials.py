"""Polynomial models."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import chaospy
import numpy as np
import openturns as ot
import pandas as pd
from scipy import stats
from sklearn.linear_model import LassoLarsCV

import surrogates as sg

from .functions import (
    BOREHOLE,
    HELD_OUT_FUNCTIONS,
    ISHIGAMI,
    OTL_CIRCUIT,
    PISTON,
    TUNING_FUNCTIONS,
    WING_WEIGHT,
    BenchmarkFunction,
)
from .harness import Measurement, Section, time_call
from .metrics import compute_geometric_mean, compute_normalized_rmse


class Case(NamedTuple):
    """A test function, the size of its training set and the total degree of the candidate basis."""

    function: BenchmarkFunction
    row_count: int
    degree: int


CASES = [
    Case(OTL_CIRCUIT, 100, 4),
    Case(ISHIGAMI, 200, 14),
    Case(BOREHOLE, 300, 4),
    Case(PISTON, 500, 5),
    Case(WING_WEIGHT, 1000, 3),
    Case(OTL_CIRCUIT, 2000, 5),
]
SOLVERS = ("lar", "omp", "bcs")
TEST_ROW_COUNT = 100_000
STANDARD_UNIFORM = stats.uniform(0, 1)


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick`. `data_directory` is unused."""
    cases = CASES[:2] if quick else CASES
    for solver in SOLVERS:  # Compile the numba functions, or load them from the cache.
        fit_surrogates(*ISHIGAMI.make_training_set(50, 0), 3, solver)(ISHIGAMI.make_test_set()[0])
    return [
        compare_with_peers(cases),
        compare_solvers(cases),
        measure_high_dimensional_fits(),
        compare_default_models(quick),
        measure_low_rank_fits(fold_count=3 if quick else 10),
    ]


def fit_surrogates(X: np.ndarray, y: np.ndarray, degree: int, solver: str = "lar") -> Callable:
    """Fit `sg.PCE` of total `degree` to `X` and `y` with `solver`, and return `predict(X_test)`."""
    return sg.PCE(solver, degree, q=1, inputs=[STANDARD_UNIFORM] * X.shape[1]).fit(X, y).predict


def fit_openturns(X: np.ndarray, y: np.ndarray, degree: int) -> Callable:
    """Fit OpenTURNS's sparse expansion of total `degree` to `X` and `y`, and return `predict(X_test)`."""
    input_count = X.shape[1]
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * input_count)
    term_count = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    distribution = ot.JointDistribution([ot.Uniform(0, 1)] * input_count)
    algorithm = ot.FunctionalChaosAlgorithm(
        X, y[:, None], distribution, ot.FixedStrategy(basis, term_count), ot.LeastSquaresStrategy(selection)
    )
    algorithm.run()
    model = algorithm.getResult().getMetaModel()
    return lambda X_test: np.ravel(model(ot.Sample(X_test)))


def fit_chaospy(X: np.ndarray, y: np.ndarray, degree: int) -> Callable:
    """Fit chaospy's sparse expansion of total `degree` to `X` and `y`, and return `predict(X_test)`."""
    # chaospy expands the basis into monomials, which are better conditioned on [-1, 1] than on [0, 1].
    with warnings.catch_warnings(action="ignore"):
        basis = chaospy.generate_expansion(
            degree, chaospy.Iid(chaospy.Uniform(-1, 1), X.shape[1]), normed=True
        )
        model = chaospy.fit_regression(basis, 2 * X.T - 1, y, model=LassoLarsCV(fit_intercept=False))
    return lambda X_test: model(*(2 * X_test.T - 1))


FIT_FUNCTIONS = {"surrogates": fit_surrogates, "OpenTURNS": fit_openturns, "chaospy": fit_chaospy}


def compare_with_peers(cases: list[Case]) -> Section:
    """Compare the times and errors of `sg.PCE` with those of OpenTURNS and chaospy on `cases`."""
    records, fit_speedups, predict_speedups, error_ratios = [], [], [], []
    for function, row_count, degree in cases:
        X, y = function.make_training_set(row_count, 0)
        X_test, y_test = function.make_test_set(TEST_ROW_COUNT)
        measurements = {}
        for library, fit_model in FIT_FUNCTIONS.items():
            fit_seconds, predict = time_call(partial(fit_model, X, y, degree))
            predict_seconds, y_predicted = time_call(partial(predict, X_test))
            error = compute_normalized_rmse(y_test, y_predicted)
            measurements[library] = Measurement(fit_seconds, predict_seconds, error)
            records.append([function.name, row_count, degree, library, *measurements[library]])
        pce, *peers = measurements.values()
        baseline = min(peers, key=lambda peer: peer.fit_seconds)
        fit_speedups.append(baseline.fit_seconds / pce.fit_seconds)
        predict_speedups.append(min(peer.predict_seconds for peer in peers) / pce.predict_seconds)
        error_ratios.append(pce.error / baseline.error)
    fit_speedup, predict_speedup, error_ratio = map(
        compute_geometric_mean, (fit_speedups, predict_speedups, error_ratios)
    )
    return Section(
        "Sparse PCE compared with OpenTURNS and chaospy",
        "All libraries use the same Latin hypercube and all Legendre terms up to the same total degree. "
        "OpenTURNS runs LARS with the corrected leave-one-out error, and chaospy runs scikit-learn's "
        f"`LassoLarsCV`. The error is the RMSE at {TEST_ROW_COUNT:,} random points, divided by the output's "
        "standard deviation.",
        pd.DataFrame(
            records, columns=["Function", "Rows", "Degree", "Library", "Fit (s)", "Predict (s)", "Error"]
        ),
        f"Compared with the faster peer, fitting is {fit_speedup:.0f} times faster and prediction is "
        f"{predict_speedup:.0f} times faster. The error is {error_ratio:.2f} times that of the peer with the "
        "faster fit. All three ratios are geometric means.",
        {"PCE fit": fit_speedup, "PCE predict": predict_speedup},
    )


def compare_solvers(cases: list[Case]) -> Section:
    """Compare the fit times and errors of the sparse solvers on `cases`."""
    records = []
    for function, row_count, degree in cases:
        (X, y), (X_test, y_test) = function.make_training_set(row_count, 0), function.make_test_set()
        record = {"Function": function.name, "Rows": row_count, "Degree": degree}
        for solver in SOLVERS:
            seconds, predict = time_call(partial(fit_surrogates, X, y, degree, solver))
            record[f"{solver.upper()} (s)"] = seconds
            record[f"{solver.upper()} error"] = compute_normalized_rmse(y_test, predict(X_test))
        records.append(record)
    table = pd.DataFrame(records)
    omp_time_ratio, bcs_time_ratio = (
        compute_geometric_mean(table[column] / table["LAR (s)"]) for column in ("OMP (s)", "BCS (s)")
    )
    return Section(
        "Solvers on the same basis",
        "The cases are those of the previous section. OMP and BCS repeat their term selection on "
        "cross-validation folds, which LAR does not need to do.",
        table,
        f"OMP takes {omp_time_ratio:.1f} times and BCS {bcs_time_ratio:.1f} times as long as LAR (geometric "
        "means).",
    )


def measure_high_dimensional_fits() -> Section:
    """Measure each solver and the default `sg.PCE` on a function of 100 inputs."""
    X = np.random.default_rng(0).random((3000, 100))
    y = np.sin(3 * X) @ (1 / np.arange(1, 101)) + 4 * X[:, 0] * X[:, 50] + 2 * X[:, 1] * X[:, 99]
    records = []
    for model in (*(sg.PCE(solver, degree=4, q=0.5) for solver in SOLVERS), sg.PCE()):
        seconds, _ = time_call(partial(model.fit, X[:1000], y[:1000]))
        error = compute_normalized_rmse(y[1000:], model.predict(X[1000:]))
        records.append([repr(model), seconds, len(model.coef_), error])
    return Section(
        "100 inputs",
        "The models are fitted to 1,000 rows of Σ sin(3xⱼ) / j + 4 x₁x₅₁ + 2 x₂x₁₀₀. Degree 4 with q = 0.5 "
        "gives 5,351 candidate terms.",
        pd.DataFrame(records, columns=["Model", "Fit (s)", "Terms", "Error"]),
    )


def compare_default_models(quick: bool) -> Section:
    """Compare the errors of the default models on all test functions, or on two small cases if `quick`."""
    models = {
        "PCKriging": sg.PCKriging(),
        "PCE": sg.PCE(),
        "PCE without shrinkage": sg.PCE(shrink=False),
        "Matérn Kriging": sg.Kriging("matern52", "constant", warp=False),
        "LRA": sg.LRA(),
    }
    records = []
    for function in [ISHIGAMI, OTL_CIRCUIT] if quick else TUNING_FUNCTIONS + HELD_OUT_FUNCTIONS:
        X_test, y_test = function.make_test_set()
        training_sets = [
            function.make_training_set(min(rows_per_input * function.input_count, 300), seed=rows_per_input)
            for rows_per_input in ([10] if quick else [10, 20, 30])
        ]
        record = {"Function": function.name, "Used for tuning": function in TUNING_FUNCTIONS}
        for name, model in models.items():
            errors = [
                compute_normalized_rmse(y_test, model.fit(X, y).predict(X_test)) for X, y in training_sets
            ]
            record[name] = compute_geometric_mean(np.maximum(errors, 1e-6))
        records.append(record)
    table = pd.DataFrame(records)
    overall_means, held_out_means = (
        ", ".join(f"{name} {compute_geometric_mean(subset[name]):.2g}" for name in models)
        for subset in (table, table[~table["Used for tuning"]])
    )
    return Section(
        "Errors with default parameters",
        "Values are geometric means over Latin hypercubes of 10, 20 and 30 rows per input (at most 300 "
        "rows). Errors are clipped below at 1e-6, so that no exact fit dominates the mean.",
        table,
        f"The geometric means over all functions are: {overall_means}. Over the held-out functions, they "
        f"are: {held_out_means}.",
    )


def measure_low_rank_fits(fold_count: int) -> Section:
    """Measure `sg.LRA` on a rank-one function, and on the concrete dataset with `fold_count` folds."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 20))
    linear_coefficients, quadratic_coefficients = rng.uniform(-0.5, 0.5, (2, 20))
    y = np.prod(1 + linear_coefficients * X + quadratic_coefficients * X**2, axis=1)
    seconds, model = time_call(partial(sg.LRA().fit, X[:1000], y[:1000]))
    error = compute_normalized_rmse(y[1000:], model.predict(X[1000:]))
    records = [["product, normalized RMSE", error, model.rank_, model.degree_, seconds]]

    X, y = sg.datasets.load_concrete(age=28)
    seconds, model = time_call(partial(sg.LRA().fit, X, y))
    rmse = sg.cross_validate(sg.LRA(), X, y, cv=fold_count).metrics["rmse"]
    records.append(["concrete, cross-validated RMSE (MPa)", rmse, model.rank_, model.degree_, seconds])
    return Section(
        "Low-rank approximation",
        "`LRA()` is fitted to 1,000 rows of a product of quadratics in 20 inputs, and to the 425 concrete "
        "mixes tested at 28 days, with near-duplicate rows kept in the same fold.",
        pd.DataFrame(records, columns=["Case", "Error", "Rank", "Degree", "Fit (s)"]),
    )
