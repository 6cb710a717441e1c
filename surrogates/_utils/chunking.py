"""Evaluation of many rows in chunks, which bounds the memory and uses several cores."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .interrupts import preserve_interrupts, raise_if_interrupted
from .parallel import has_default_backend, run_in_threads, run_tasks
from .thread_limits import single_blas_thread

_MIN_SECONDS_PER_THREAD = 0.008  # less work than this costs more in thread overhead than it saves
_MAX_SHORT_CHUNK_COUNT = 4
_PROGRESS_BAR_SECONDS = 2.0


def evaluate_in_chunks(
    function: Callable[[slice], np.ndarray],
    row_count: int,
    max_chunk_size: int,
    seconds_per_row: float,
    n_jobs: int | None,
) -> np.ndarray:
    """Concatenate the results of `function` on slices of at most `max_chunk_size` rows.

    The slices depend on the estimate `seconds_per_row` and not on a clock, so results are reproducible.
    """
    seconds = row_count * seconds_per_row
    chunk_count = max(
        math.ceil(row_count / max_chunk_size),
        min(int(seconds / _MIN_SECONDS_PER_THREAD), _MAX_SHORT_CHUNK_COUNT),
    )
    if chunk_count <= 1 or row_count <= 1:
        try:
            return function(slice(None))
        except SystemError as error:
            raise_if_interrupted(error)
            raise
    return _evaluate_chunks(function, row_count, chunk_count, seconds, n_jobs)


@preserve_interrupts()
def _evaluate_chunks(
    function: Callable[[slice], np.ndarray],
    row_count: int,
    chunk_count: int,
    seconds: float,
    n_jobs: int | None,
) -> np.ndarray:
    # Evaluating one row first fills the model's caches, which every thread would otherwise compute.
    with single_blas_thread:
        first_result = function(slice(1))
    edges = np.unique(np.linspace(1, row_count, chunk_count + chunk_count % 2 + 1, dtype=int)).tolist()
    tasks = [(slice(start, stop),) for start, stop in pairwise(edges)]
    if seconds < _PROGRESS_BAR_SECONDS and has_default_backend():
        return np.concatenate([first_result, *run_in_threads(function, tasks, n_jobs)])
    return np.concatenate([first_result, *run_tasks(function, tasks, n_jobs, "Predicting", threads=True)])
