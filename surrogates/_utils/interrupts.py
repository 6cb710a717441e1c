"""Reliable delivery of Ctrl-C.

A `KeyboardInterrupt` that is raised while numba calls back into Python becomes a `SystemError`, and one
that is raised in a finalizer or a ctypes callback is discarded. Either would let a computation continue and
save its result.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class _RecordingHandler:
    """A SIGINT handler that remembers whether the handler that it wraps raised `KeyboardInterrupt`."""

    def __init__(self, wrapped_handler: Callable) -> None:
        self.wrapped_handler, self.is_pending = wrapped_handler, False

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        try:
            self.wrapped_handler(signal_number, frame)
        except KeyboardInterrupt:
            self.is_pending = True
            raise


@contextmanager
def preserve_interrupts() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on exit if one was raised in this or an enclosing context, and then lost."""
    previous_handler = signal.getsignal(signal.SIGINT)
    # Python runs signal handlers in the main thread only.
    if threading.current_thread() is not threading.main_thread() or not callable(previous_handler):
        yield
        return
    handler = (
        previous_handler
        if isinstance(previous_handler, _RecordingHandler)
        else _RecordingHandler(previous_handler)
    )
    try:
        if handler is not previous_handler:
            signal.signal(signal.SIGINT, handler)
        yield
    except Exception:
        if not handler.is_pending:
            raise
    finally:
        if handler is not previous_handler:
            signal.signal(signal.SIGINT, previous_handler)
    if handler.is_pending:
        raise KeyboardInterrupt


def raise_if_interrupted(error: BaseException) -> None:
    """Raise any `KeyboardInterrupt` that caused `error`. This is for calls too short for a handler."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        cause = cause.__cause__
