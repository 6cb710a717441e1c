"""Matching of the names that a user types, ignoring letter case and extra whitespace."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NoReturn
from unicodedata import normalize

from .messages import format_items

_MIN_SUBSTRING_LENGTH = 3  # for suggesting a column whose name contains the unknown name
_MIN_WORD_SIMILARITY = 0.75  # for suggesting a column whose name has a similar word


def resolve_column_names(values: Sequence[str], column_names: list[str]) -> list[str]:
    """Return the distinct columns that an option's `values` name.

    Each value is one column's name, which may contain commas, or else a comma-separated list of names.
    """
    resolved_names = []
    for value in values:
        parts = [value] if _match_column(value, column_names) else value.split(",")
        if not any(_match_column(part, column_names) for part in parts):
            _raise_unknown_column(value, column_names)
        resolved_names += [
            _match_column(part, column_names) or _raise_unknown_column(part, column_names) for part in parts
        ]
    return list(dict.fromkeys(resolved_names))


def normalize_name(name: str) -> str:
    return " ".join(normalize("NFKC", name).split()).casefold()


def split_words(name: str) -> list[str]:
    """Return the lowercase words of `name`, which punctuation, underscores or camel case separate."""
    return re.findall(r"[^\W_]+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _match_column(text: str, column_names: list[str]) -> str | None:
    """Return the name that equals `text`, or else the only one that does after normalization."""
    if text in column_names:
        return text
    matches = [name for name in column_names if normalize_name(name) == normalize_name(text)]
    return matches[0] if len(matches) == 1 else None


def _raise_unknown_column(text: str, column_names: list[str]) -> NoReturn:
    query = normalize_name(text)
    names_by_key = {normalize_name(name): name for name in column_names}
    names_by_word = {word: name for key, name in names_by_key.items() for word in re.findall(r"\w+", key)}
    similar_words = get_close_matches(query, names_by_word, n=1, cutoff=_MIN_WORD_SIMILARITY)
    suggestions = [
        *(names_by_key[key] for key in get_close_matches(query, names_by_key, n=1)),
        *(name for key, name in names_by_key.items() if len(text) >= _MIN_SUBSTRING_LENGTH and query in key),
        *(names_by_word[word] for word in similar_words),
    ]
    hint = (
        f"Did you mean {suggestions[0]!r}?"
        if suggestions
        else f"The columns are {format_items(column_names)}."
    )
    raise ValueError(f"The table has no column {text!r}. {hint}")
