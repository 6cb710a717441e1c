"""Plain-text summaries of models and results."""

import html
import textwrap
from collections.abc import Iterable, Mapping

_LINE_WIDTH = 100


class Summary(str):
    """A string that displays without quotes or escapes at a prompt and in a notebook.

    Examples
    --------
    >>> Summary("Kriging of y")
    Kriging of y
    """

    def __repr__(self) -> str:
        return str(self)

    def to_html(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"

    _repr_html_ = to_html


def format_summary(title: str, fields: Mapping[str, str]) -> Summary:
    """Return `title`, followed by an aligned and wrapped line for each label and text in `fields`."""
    indent = max(map(len, fields), default=0) + 4
    lines = [
        textwrap.fill(
            text,
            _LINE_WIDTH,
            initial_indent=f"  {label}".ljust(indent),
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
        )
        for label, text in fields.items()
    ]
    return Summary("\n".join([title, *lines]))


def format_named_values(names: Iterable[str], values: Iterable[float], format_spec: str = ".3g") -> str:
    return ", ".join(f"{name} {value:{format_spec}}" for name, value in zip(names, values, strict=True))
