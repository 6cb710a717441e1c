"""Timing functions and result types that the benchmarks share.

Each benchmark module defines `run_benchmark(quick, data_directory) -> list[Section]`, and the first line of
its docstring is the title of its page. This module must stay valid Python 3.12, because the worker process
of `older_python` imports it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

type Observations = tuple[np.ndarray, np.ndarray]  # X and y


@dataclass(frozen=True)
class Section:
    """One section of a benchmark page.

    Attributes
    ----------
    title : str
        The heading.
    method : str
        How the results were measured, in a few sentences of Markdown.
    table : pandas.DataFrame
        The results. The index is not rendered.
    finding : str
        A summary that is computed from the results.
    speedups : dict of str to float
        The fastest peer's time divided by this library's, by label in the overview plot.
    """

    title: str
    method: str
    table: pd.DataFrame
    finding: str = ""
    speedups: dict[str, float] = field(default_factory=dict)


class Measurement(NamedTuple):
    """The timings and the normalized test RMSE of one model on one problem."""

    fit_seconds: float
    predict_seconds: float
    error: float

    @property
    def total_seconds(self) -> float:
        return self.fit_seconds + self.predict_seconds


class Trial(NamedTuple):
    """The timings and predictions of one Kriging implementation on one problem."""

    fit_seconds: float
    predict_seconds: float
    mean: np.ndarray
    std: np.ndarray


def time_call(
    function: Callable[[], Any], budget_seconds: float = 0.3, max_repeats: int = 5
) -> tuple[float, Any]:
    """Return the minimum duration of a call of `function` in seconds, and the last call's result.

    The call is repeated up to `max_repeats` times, or until the total duration exceeds `budget_seconds`.
    """
    durations: list[float] = []
    while len(durations) < max_repeats and sum(durations) <= budget_seconds:
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def run_trial(
    fit_model: Callable,
    training_set: Observations,
    X_test: np.ndarray,
    kernel: Any = "matern52",
    thread_count: int | None = None,
    budget_seconds: float = 0.3,
) -> Trial:
    """Time `fit_model(*training_set, kernel)` and the `predict(X_test) -> (mean, std)` that it returns.

    `thread_count` limits the native thread pools. The fit is repeated within `budget_seconds`, and the
    prediction within a third of that.
    """
    # Freeing a block this large raises glibc's mmap threshold, so that smaller blocks are reused. Otherwise
    # each is mapped again, which makes the peers' predictions two to three times slower.
    np.empty(30 * 2**20, np.uint8)
    with threadpool_limits(thread_count):
        fit_seconds, predict = time_call(partial(fit_model, *training_set, kernel), budget_seconds)
        predict_seconds, (mean, std) = time_call(partial(predict, X_test), budget_seconds / 3)
    return Trial(fit_seconds, predict_seconds, mean, std)
