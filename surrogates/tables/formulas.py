"""Escaping of text in a CSV file that a spreadsheet would evaluate as a formula."""

import re

_FORMULA_PATTERN = r"'*\s*[=+\-@]"
ESCAPED_FORMULA_PATTERN = f"^'({_FORMULA_PATTERN})"


def escape_formula(cell: object) -> object:
    """Prefix `cell` with an apostrophe if it is a string that starts like a formula."""
    return "'" + cell if isinstance(cell, str) and re.match(_FORMULA_PATTERN, cell) else cell


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` adds from `text`."""
    return re.sub(ESCAPED_FORMULA_PATTERN, r"\1", text)
