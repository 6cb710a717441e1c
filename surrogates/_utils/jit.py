"""Decorators for hot loops, which numba compiles on first use and caches on disk.

A compiled function may use functions and constants from its own subpackage and from `_utils` only, because
the cache key covers no other source.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit


def jit[Function: Callable](fastmath: bool | set[str]) -> Callable[[Function], Function]:
    """Return a decorator that compiles a function with the given LLVM fast-math flags."""

    def compile_function(function: Any) -> Any:
        # numba invalidates a cache entry only if the function's own file changes, so it would run stale
        # callees from other files. It names its cache files after `__qualname__`.
        function.__qualname__ += f"_{_hash_sources(function.__module__.split('.')[1])}"
        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
        # numba raises this if no cache directory is writable. The loop is then compiled in each process.
        with suppress(RuntimeError):
            return njit(cache=True, **options)(function)
        return njit(**options)(function)

    return compile_function


jit_strict = jit(fastmath=False)
jit_fastmath = jit(fastmath={"reassoc", "contract", "nsz"})  # may reorder sums, so that they vectorize


@cache
def _hash_sources(subpackage: str) -> str:
    utils_directory = Path(__file__).parent
    paths = [*utils_directory.glob("*.py"), *utils_directory.with_name(subpackage).rglob("*.py")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(paths)))).hexdigest()[:8]
