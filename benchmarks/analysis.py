"""Sensitivity analysis, failure probabilities and sequential design."""

import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc
from smt.applications import EGO
from smt.design_space import DesignSpace
from smt.surrogate_models import KRG

import surrogates as sg

from .functions import ISHIGAMI
from .harness import Section, time_call

BRANIN_BOUNDS = np.array([(-5.0, 10.0), (0.0, 15.0)])
BRANIN_MINIMUM = 5 / (4 * np.pi)
BRANIN_INITIAL_RUN_COUNT = 10
RARE_EVENT_PROBABILITY = 1e-5
RARE_EVENT_CASES = [(sg.PCE, 2), (sg.Kriging, 2), (sg.Kriging, 8), (sg.PCE, 20)]  # model class, input count
FOUR_BRANCH_DISTRIBUTIONS = [stats.norm(), stats.norm()]


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick`. `data_directory` is unused."""
    seeds = range(1 if quick else 10)
    return [
        measure_sobol_indices(seeds),
        measure_rare_event_estimates(seeds[:4], RARE_EVENT_CASES[: 2 if quick else None]),
        compare_optimizers(seeds[:5], step_count=4 if quick else 30),
        measure_reliability_estimates(seeds),
    ]


def compute_ishigami_indices() -> np.ndarray:
    """Return the exact first-order and total Sobol' indices of the Ishigami function, one row per input."""
    variance_1, variance_2 = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8
    variance_13 = np.pi**8 / 100 * (1 / 18 - 1 / 50)
    partial_variances = [[variance_1, variance_1 + variance_13], [variance_2, variance_2], [0, variance_13]]
    return np.array(partial_variances) / (variance_1 + variance_2 + variance_13)


def measure_sobol_indices(seeds: range) -> Section:
    """Measure the error and the time of `sg.sobol` on one design for each of `seeds`."""
    exact_indices = compute_ishigami_indices()
    records = []
    for model_class, row_count in [(sg.PCE, 200), (sg.Kriging, 300)]:
        errors, durations = [], []
        for seed in seeds:
            model = model_class().fit(*ISHIGAMI.make_training_set(row_count, seed))
            seconds, indices = time_call(partial(sg.sobol, model), max_repeats=1)
            errors.append(np.abs(indices[["first", "total"]].to_numpy() - exact_indices).max())
            durations.append(seconds)
        records.append(
            [model_class.__name__, row_count, np.median(errors), max(errors), np.median(durations)]
        )
    return Section(
        "Sobol' indices of the Ishigami function",
        "The error is the largest absolute difference between the six first-order and total indices and "
        f"their closed-form values. Its median and maximum are taken over {len(seeds)} Latin hypercubes. The "
        "input distribution is estimated from the training rows.",
        pd.DataFrame(records, columns=["Model", "Rows", "Median error", "Maximum error", "Time (s)"]),
    )


def measure_rare_event_estimates(seeds: range, cases: list[tuple[type, int]]) -> Section:
    """Measure the tail probability from `sg.propagate` for `cases`, on one design for each of `seeds`."""
    threshold = np.exp(0.3 * stats.norm.isf(RARE_EVENT_PROBABILITY))
    records = []
    for model_class, input_count in cases:
        distributions = [stats.norm()] * input_count
        ratios, durations, covered_count, rejected_count = [], [], 0, 0
        for seed in seeds:
            X = sg.design(distributions, 15 * input_count, random_state=seed)
            model = model_class().fit(X, np.exp(0.3 * X.sum(axis=1) / np.sqrt(input_count)))
            start_time = time.perf_counter()
            result = sg.propagate(model, distributions, random_state=seed)
            try:
                ratios.append(result.probability(above=threshold) / RARE_EVENT_PROBABILITY)
            except ValueError:
                rejected_count += 1
            durations.append(time.perf_counter() - start_time)
            bounds = result.bounds(above=threshold)
            covered_count += bounds.low <= RARE_EVENT_PROBABILITY <= bounds.high
        coverage = f"{covered_count} of {len(seeds)}"
        ratio = f"{np.median(ratios):.3g}" if ratios else "none"
        rejections = f"{rejected_count} of {len(seeds)}"
        records.append([model_class.__name__, input_count, ratio, rejections, coverage, np.median(durations)])
    return Section(
        "A failure probability of 1e-5",
        "The output is exp(0.3 Σxᵢ / √d) for d standard normal inputs, and each model is fitted to 15 d "
        "points from that distribution. No training row is near the failure region, so the model "
        "extrapolates, and its bounds must reflect that uncertainty. `probability` rejects an estimate "
        "whose bounds span orders of magnitude. Ratios and times are medians over the designs.",
        pd.DataFrame(
            records,
            columns=[
                "Model",
                "Inputs",
                "Estimate / true value",
                "Rejected",
                "Coverage of 95% bounds",
                "Time (s)",
            ],
        ),
    )


def evaluate_branin(X: np.ndarray) -> np.ndarray:
    """Return the Branin function at the rows of `X`."""
    x1, x2 = X.T
    return (
        (x2 - 5.1 / (4 * np.pi**2) * x1**2 + 5 / np.pi * x1 - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x1)
        + 10
    )


def minimize_with_surrogates(X: np.ndarray, step_count: int, seed: int) -> np.ndarray:
    """Return the design `X` extended by `step_count` points from `sg.suggest`, seeded with `seed`."""
    for _ in range(step_count):
        model = sg.Kriging().fit(X, evaluate_branin(X))
        X = np.vstack([X, sg.suggest(model, 1, "minimize", bounds=BRANIN_BOUNDS, random_state=seed)])
    return X


def minimize_with_smt(X: np.ndarray, step_count: int, seed: int) -> np.ndarray:
    """Return the design `X` extended by `step_count` points from SMT's EGO, seeded with `seed`."""
    model = KRG(design_space=DesignSpace(BRANIN_BOUNDS, seed=seed), print_global=False)
    y = evaluate_branin(X)[:, None]
    ego = EGO(n_iter=step_count, criterion="EI", xdoe=X, ydoe=y, surrogate=model, seed=seed)
    with warnings.catch_warnings(action="ignore"):
        return ego.optimize(fun=lambda points: evaluate_branin(points)[:, None])[3]


def compare_optimizers(seeds: range, step_count: int) -> Section:
    """Compare `step_count` steps of `sg.suggest` and of SMT's EGO, from one design for each of `seeds`."""
    initial_designs = [
        qmc.scale(qmc.LatinHypercube(2, rng=seed).random(BRANIN_INITIAL_RUN_COUNT), *BRANIN_BOUNDS.T)
        for seed in seeds
    ]
    records, step_seconds = [], {}
    for library, minimize in [("surrogates", minimize_with_surrogates), ("SMT EGO", minimize_with_smt)]:
        minimize(initial_designs[0], 1, 0)  # warm-up
        run_counts, final_gaps, durations = [], [], []
        for seed, initial_design in zip(seeds, initial_designs, strict=True):
            seconds, X = time_call(partial(minimize, initial_design, step_count, seed), max_repeats=1)
            percent_gaps = 100 * (evaluate_branin(X) / BRANIN_MINIMUM - 1)
            run_counts.append(1 + np.argmax(percent_gaps <= 1) if percent_gaps.min() <= 1 else np.inf)
            final_gaps.append(percent_gaps.min())
            durations.append(seconds / step_count)
        median_label, *count_labels = (
            f"{count:g}".replace("inf", f"over {len(X)}") for count in (np.median(run_counts), *run_counts)
        )
        step_seconds[library] = np.median(durations)
        records.append(
            [library, median_label, ", ".join(count_labels), np.median(final_gaps), step_seconds[library]]
        )
    speedup = step_seconds["SMT EGO"] / step_seconds["surrogates"]
    return Section(
        "Minimizing the Branin function to within 1%",
        f"Both libraries start from the same Latin hypercubes of {BRANIN_INITIAL_RUN_COUNT} runs, which the "
        f"run counts include. Each of {step_count} steps adds one run, chosen by expected improvement with "
        "the library's default Kriging model. The time per step includes the fit and the acquisition "
        "search. The gap is the relative difference between the best value and the global minimum.",
        pd.DataFrame(
            records, columns=["Library", "Median runs", "Runs", "Median final gap (%)", "Time per step (s)"]
        ),
        f"A step of SMT takes {speedup:.3g} times as long as a step of `surrogates`.",
        {"Next run, against SMT's EGO": speedup},
    )


def evaluate_four_branch(X: np.ndarray) -> np.ndarray:
    """Return the limit state of the four-branch series system at the rows of `X`. Failure is below 0."""
    u, difference = X.sum(axis=1) / np.sqrt(2), X[:, 0] - X[:, 1]
    return np.minimum(3 + 0.1 * difference**2 - np.abs(u), 6 / np.sqrt(2) - np.abs(difference))


def compute_four_branch_probability() -> float:
    """Return the failure probability of the four-branch series system, by quadrature.

    In the coordinates u and v, which are rotated by 45°, the safe region is |v| < 3 and |u| < 3 + 0.2 v².
    """
    return 1 - stats.norm.expect(lambda v: 1 - 2 * stats.norm.sf(3 + 0.2 * v**2), lb=-3, ub=3)


def measure_reliability_estimates(seeds: range) -> Section:
    """Measure the error of the failure probability during one active-learning loop for each of `seeds`."""
    true_probability, distributions = compute_four_branch_probability(), FOUR_BRANCH_DISTRIBUTIONS
    estimates = []
    for seed in seeds:
        X = sg.design(distributions, 12, random_state=seed)
        while len(X) <= 100:
            model = sg.Kriging().fit(X, evaluate_four_branch(X))
            if len(X) in (20, 40, 60, 100):
                bounds = sg.propagate(model, distributions, random_state=seed).bounds(below=0)
                estimates.append(
                    {
                        "run_count": len(X),
                        "error": 100 * abs(bounds.probability / true_probability - 1),
                        "is_covered": bounds.low <= true_probability <= bounds.high,
                    }
                )
            batch = sg.suggest(model, 4, "threshold", threshold=0, inputs=distributions, random_state=seed)
            X = np.vstack([X, batch])
    records = [
        [run_count, group.error.median(), group.error.max(), f"{group.is_covered.sum()} of {len(group)}"]
        for run_count, group in pd.DataFrame(estimates).groupby("run_count")
    ]
    return Section(
        "The four-branch series system",
        f"The true failure probability is {true_probability:.4g}, computed by quadrature. Each of "
        f"{len(seeds)} active-learning loops starts from 12 runs and adds batches of 4 with "
        '`goal="threshold"`.',
        pd.DataFrame(
            records, columns=["Runs", "Median error (%)", "Maximum error (%)", "Coverage of 95% bounds"]
        ),
    )
