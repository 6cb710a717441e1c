"""The textual formats of numbers, with a decimal point or a decimal comma."""

import math
import re

THOUSANDS_MARKS = {".": ",", ",": "."}  # by decimal mark
# Unicode's NFKC normalization is unsuitable, because it converts 10² to 102.
ASCII_TRANSLATION = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–’\u00a0\u2009\u202f", "--'   ", "\u200b\u200e\u200f\ufeff"
)


def _build_number_pattern(decimal_mark: str) -> str:
    group_separator = f"[{THOUSANDS_MARKS[decimal_mark]} ']"
    integer_part = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group_separator}[0-9]{{3}})+)"
    mantissa = rf"(?:{integer_part}(?:[{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"
    return rf"^[+-]?(?:{mantissa}(?:[eE][+-]?[0-9]+| ?%)?|(?i:inf|infinity))$"


NUMBER_PATTERNS = {decimal_mark: _build_number_pattern(decimal_mark) for decimal_mark in THOUSANDS_MARKS}
ANY_NUMBER_PATTERN = "|".join(NUMBER_PATTERNS.values())
_match_number = re.compile(ANY_NUMBER_PATTERN).match


def is_number(cell: str) -> bool:
    cell = cell.strip()
    return _match_number(cell if cell.isascii() else cell.translate(ASCII_TRANSLATION)) is not None


def parse_simple_number(cell: str) -> float:
    """Return the value of `cell` if it has only a sign, digits and either decimal mark, and otherwise NaN."""
    return float(cell.replace(",", ".")) if re.fullmatch(r"[+-]?[0-9]{1,30}([.,][0-9]*)?", cell) else math.nan
