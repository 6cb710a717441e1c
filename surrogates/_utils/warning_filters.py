"""Temporary warning filters that several threads can use."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_filter_lock = threading.RLock()


@contextmanager
def ignore_warnings(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Ignore the matching warnings, and undo any filter that the enclosed code adds. Keep that code short."""
    # `catch_warnings` saves and restores a global list, so overlapping uses would leave a filter in place.
    with _filter_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield
