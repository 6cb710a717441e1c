"""The `surrogates` command. Numerical libraries are imported only when a command runs, so --help is fast."""

from .commands import main

__all__ = ["main"]
