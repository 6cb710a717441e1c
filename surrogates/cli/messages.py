"""Printing of results to stdout and of messages to stderr, with options in place of Python arguments."""

import re
import sys
from collections.abc import Sequence

import click

from .._utils.errors import Argument, Message

MAX_LISTED_ITEM_COUNT = 12


def print_result(text: str) -> None:
    click.echo(_escape_unprintable(text))


def print_message(text: str) -> None:
    click.echo(_escape_unprintable(render_message(text)), err=True)


def render_message(text: str) -> str:
    """Return `text` with each `Argument` in it written as its command-line equivalent."""
    if not isinstance(text, Message):
        return text
    rendered_text = text.render(_format_argument)
    starts_with_argument = bool(text.parts) and isinstance(text.parts[0], Argument)
    return rendered_text[0].upper() + rendered_text[1:] if starts_with_argument else rendered_text


def format_items(items: Sequence[object]) -> str:
    """List the first `MAX_LISTED_ITEM_COUNT` of `items`, and count the remainder."""
    omitted_count = len(items) - MAX_LISTED_ITEM_COUNT
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(repr, items[:MAX_LISTED_ITEM_COUNT])) + suffix


def format_rows(row_numbers: Sequence[int]) -> str:
    if len(row_numbers) == 1:
        return f"row {row_numbers[0]}"
    return f"{len(row_numbers):,} rows ({format_items(row_numbers)})"


def _format_argument(argument: Argument) -> str:
    option = f"--{argument.name.replace('_', '-')}"
    match argument:
        case Argument("X"):
            return "the table"
        case Argument("dtype", "category"):
            return "--category when fitting"  # `predict` prints this too, and has no such option
        case Argument("blanks", list(markers)):
            return " ".join(f"--blank {marker!r}" for marker in markers)
        case Argument(value=value) if value is ... or value is True:
            return option
        case Argument(value=None):
            return f"{option} none"
        case Argument(value=list(values)):
            return f"{option} {','.join(map(str, values))}"
    return f"{option} {argument.value!r}"


def _escape_unprintable(text: str) -> str:
    """Escape the characters of `text` that a terminal would execute as commands or cannot encode."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
