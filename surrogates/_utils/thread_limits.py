"""Temporary limits on the threads of BLAS and OpenMP, which several Python threads may request at once."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_limit_lock = threading.RLock()


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _is_blas_single_threaded() -> bool:
    return all(library.num_threads == 1 for library in _get_blas_controller().lib_controllers)


class _SingleBlasThread(threading.local):
    """A reentrant context that limits BLAS to one thread, which is faster on small matrices.

    OpenBLAS's limit is global to the process, and threadpoolctl lets only the thread that set it change it
    again. A thread therefore restores the limit only if its own request changed it.
    """

    def __init__(self) -> None:
        self._depth, self._limits = 0, ExitStack()

    def __enter__(self) -> None:
        if not self._depth:
            with _limit_lock:
                if not _is_blas_single_threaded():
                    self._limits.enter_context(_get_blas_controller().limit(limits=1))
                    if not _is_blas_single_threaded():  # one of the user's threads holds the limit
                        self._limits.close()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            with _limit_lock:
                self._limits.close()


single_blas_thread = _SingleBlasThread()


@contextmanager
def limit_native_threads() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, for library code that saves and restores these limits itself."""
    # The lock keeps another thread from lifting its limit meanwhile, which that code would then reinstate.
    with _limit_lock, single_blas_thread, ThreadpoolController().select(user_api="openmp").limit(limits=1):
        yield
