"""Conversion of exceptions to a one-line message and an exit status."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from .._utils.errors import InputError
from .._utils.interrupts import preserve_interrupts
from .messages import print_message, render_message

_INTERRUPT_EXIT_STATUS = 130  # the shell convention for SIGINT


class ErrorReportingGroup(click.Group):
    """A command group that reports user errors in one line, without a traceback or a usage text."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _report_errors():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _report_errors():
            return super().invoke(ctx)


@contextmanager
def _report_errors() -> Iterator[None]:
    try:
        with preserve_interrupts():
            yield
    except click.exceptions.NoArgsIsHelpError, BrokenPipeError:
        raise
    except click.UsageError as error:
        _exit_with_error(f"{error.format_message()} See --help.", error.exit_code)
    except OSError as error:
        _exit_with_error(f"{error.strerror}: {error.filename}" if error.filename else str(error))
    except InputError as error:
        _exit_with_error(render_message(error.message))
    except ValueError as error:
        _exit_with_error(str(error))
    except MemoryError:
        _exit_with_error("Out of memory. Use fewer rows, fewer inputs or --jobs 1.")
    except KeyboardInterrupt:
        _exit_with_error("Interrupted.", _INTERRUPT_EXIT_STATUS)


def _exit_with_error(message: str, exit_status: int = 1) -> NoReturn:
    print_message(f"Error: {' '.join(message.splitlines())}")
    raise click.exceptions.Exit(exit_status)
