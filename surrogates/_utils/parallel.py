"""Parallel execution and progress bars. Work follows joblib's settings, so a backend such as Dask applies."""

import math
import multiprocessing
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

import joblib
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
lazy import cloudpickle
lazy import dask
lazy from tqdm import tqdm

from .interrupts import preserve_interrupts
from .thread_limits import single_blas_thread

# Serial work below these durations takes less time than starting the workers.
_MIN_SECONDS_FOR_PROCESSES = 4.0
_MIN_SECONDS_FOR_THREADS = 0.03
_BATCHES_PER_WORKER = 4

_inside_task = ContextVar("inside_task", default=False)


@contextmanager
def show_progress(label: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Yield a callback for each finished step. Long work shows a bar on a terminal or in a notebook."""
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_interactive or _is_nested():
        yield lambda: None
        return
    with tqdm(desc=label, total=total, delay=1.5, leave=False) as bar:
        yield bar.update


def run_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple],
    n_jobs: int | None,
    label: str,
    threads: bool = False,
) -> Iterator[Result]:
    """Yield `function(*task)` for each task, in order.

    With `n_jobs=None` the tasks start serially, and move to all cores once their measured duration exceeds
    the start-up cost of workers. `threads` is for functions that release the GIL. A backend set by
    `joblib.parallel_config` takes precedence.
    """
    configured_jobs = _get_configuration()[1]
    if _is_nested() and n_jobs is None:
        n_jobs = 1
    elif n_jobs is None and not (has_default_backend() and configured_jobs is None):
        n_jobs = configured_jobs or -1
    min_parallel_seconds = _MIN_SECONDS_FOR_THREADS if threads else _MIN_SECONDS_FOR_PROCESSES

    with show_progress(label, len(tasks)) as advance:
        finished_count, start_time = 0, time.perf_counter()
        while finished_count < len(tasks) and (n_jobs in (None, 1) or len(tasks) == 1):
            remaining_count = len(tasks) - finished_count
            seconds_per_task = (time.perf_counter() - start_time) / max(finished_count, 1)
            if (
                n_jobs is None
                and remaining_count > 1
                and seconds_per_task * remaining_count > min_parallel_seconds
            ):
                break
            yield _run_task(function, tasks[finished_count])
            finished_count += 1
            advance()
        for result in _run_in_parallel(function, tasks[finished_count:], n_jobs or -1, threads):
            yield result
            advance()


def run_in_threads[Result](
    function: Callable[..., Result], tasks: Sequence[tuple], n_jobs: int | None
) -> Iterator[Result]:
    """Run tasks of a few milliseconds like `run_tasks`, but on local threads whatever the backend.

    joblib polls for results every 10 ms and a cluster has a higher latency still, which cancels the speed-up.
    """
    if n_jobs is None:
        n_jobs = 1 if _is_nested() else _get_configuration()[1] or -1
    thread_count = min(ThreadingBackend().effective_n_jobs(n_jobs), len(tasks))
    if thread_count <= 1:
        yield from (_run_task(function, task) for task in tasks)
        return
    with single_blas_thread, ThreadPoolExecutor(thread_count) as pool:
        yield from pool.map(partial(_run_task, function), tasks)


def has_default_backend() -> bool:
    return isinstance(_get_configuration()[0], LokyBackend)


def _get_configuration() -> tuple[Any, int | None]:
    """Return the backend and `n_jobs` of `joblib.parallel_config`, whose hints would reset `n_jobs` to 1."""
    return get_active_backend(prefer=None, require=None)


def _run_in_parallel[Result](
    function: Callable[..., Result], tasks: Sequence[tuple], n_jobs: int, threads: bool
) -> Iterable:
    if not tasks:
        return
    options: dict[str, Any] = {"prefer": "threads"} if threads else {}  # otherwise the user's hint applies
    backend = get_active_backend(**options)[0]
    options["return_as"] = "generator" if backend.supports_return_generator else "list"
    worker_count, shares_memory = (
        backend.effective_n_jobs(n_jobs),
        getattr(backend, "supports_sharedmem", False),
    )
    # With one worker, joblib runs the tasks in this process whatever the backend.
    if worker_count > 1 and type(backend).__name__ == "DaskDistributedBackend":
        yield from _run_on_cluster(joblib.Parallel(n_jobs, **options), backend, function, tasks)
        return
    if worker_count > 1 and threads and not shares_memory:
        # These tasks are closures over a model and a table. The multiprocessing backend cannot pickle a
        # closure, and every batch of tasks gets its own copy.
        function = joblib.wrap_non_picklable_objects(function, keep_wrapper=False)
        options["batch_size"] = math.ceil(len(tasks) / (_BATCHES_PER_WORKER * worker_count))
    # Holding the limit here keeps it in place until the last worker thread has finished.
    with single_blas_thread if shares_memory else nullcontext():
        yield from joblib.Parallel(n_jobs, **options)(
            joblib.delayed(_run_task)(function, task) for task in tasks
        )


def _run_on_cluster(
    pool: joblib.Parallel, backend: Any, function: Callable, tasks: Sequence[tuple]
) -> Iterator:
    """Send `function`, and the arguments that several tasks share, to each Dask worker once.

    joblib scatters large arrays but not the objects that hold them, and scattered data is lost with its
    worker. As the result of a task, the payload is replicated and the scheduler can recompute it.
    """
    client = backend.client
    use_counts = Counter(id(argument) for task in tasks for argument in task)
    shared = {id(argument): argument for task in tasks for argument in task if use_counts[id(argument)] > 1}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        shared_payload = client.submit(cloudpickle.loads, cloudpickle.dumps((function, shared)), pure=False)
    # Dask schedules tasks near their inputs, so workers without the payload might stay idle.
    replicate_payload = partial(client.submit, len, shared_payload, allow_other_workers=True, pure=False)
    with backend.retrieval_context():  # on a worker, this frees the thread while it waits
        client.gather([replicate_payload(workers=[worker]) for worker in client.nthreads()])
    # A partial hides a task's own arguments from Dask, which would search them for nested tasks.
    jobs = (
        partial(_run_with_payload, [(id(value), None if id(value) in shared else value) for value in task])
        for task in tasks
    )
    yield from pool(joblib.delayed(job)(shared_payload) for job in jobs)


def _run_with_payload[Result](
    arguments: list[tuple[int, Any]], shared_payload: tuple[Callable[..., Result], dict]
) -> Result:
    function, shared = shared_payload
    return _run_task(function, tuple(shared.get(key, value) for key, value in arguments))


def _run_task[Result](function: Callable[..., Result], task: tuple[Any, ...]) -> Result:
    with preserve_interrupts(), _inside_task.set(True), single_blas_thread:
        return function(*task)


def _is_nested() -> bool:
    """Return whether this code already runs inside a parallel task, the library's or the caller's."""
    return (
        _inside_task.get()
        or bool(get_active_backend()[0].nesting_level)
        or multiprocessing.parent_process() is not None
    )
