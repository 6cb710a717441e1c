"""Conversion of one column's cells to numbers, strings, or a mixture of both."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._utils.arrays import Bools, Floats, Ints
from .._utils.errors import Argument, InputError, Message
from .formulas import ESCAPED_FORMULA_PATTERN
from .grid import Grid
from .masks import convert_to_mask, match_pattern
from .number_formats import ANY_NUMBER_PATTERN, ASCII_TRANSLATION, NUMBER_PATTERNS, THOUSANDS_MARKS

type PercentMode = Literal["fraction", "number"]

PERCENT_NAME_PATTERN = re.compile("%|percent|pct", re.IGNORECASE)
MAX_EXACT_INTEGER = 2**53  # in a float64

_DECIMAL_HINT = Message(t"Pass {Argument('decimal', '.')} or {Argument('decimal', ',')}.")


@dataclass(frozen=True)
class _ParsingSettings:
    """The tuning constants of column parsing.

    Attributes
    ----------
    chunk_row_count : int
        The rows that are searched for a decimal mark at a time, so that the search can stop early.
    cast_sample_row_count : int
        The rows that are cast before the entire column, because Arrow is slow to fail on a column of strings.
    padding_sample_row_count : int
        The rows that are screened for leading zeros.
    max_code_length : int
        The largest number of digits in a zero-padded code.
    """

    chunk_row_count: int = 10_000
    cast_sample_row_count: int = 100
    padding_sample_row_count: int = 100
    max_code_length: int = 99


_SETTINGS = _ParsingSettings()


class Column:
    """The cells of `grid` in `rows` and the column `index`.

    Attributes
    ----------
    name : str
        The column's name.
    has_value : ndarray of bool
        For each row, whether its cell is not missing.
    is_numeric : bool
        Whether at least half of the non-missing cells are numbers.
    """

    def __init__(self, grid: Grid, rows: Ints, index: int, name: str) -> None:
        self.name, self._grid, self._rows, self._index = name, grid, rows, index
        cell_indices, exists = grid.locate_cells(rows, index)
        self.has_value = exists & grid.has_value[cell_indices]
        self._cells = grid.cells.take(pa.array(cell_indices, mask=~self.has_value))
        self._stored_numbers = None if grid.stored_numbers is None else grid.stored_numbers[cell_indices]
        self._normalized_cells = self._cells
        if self._stored_numbers is not None:
            # A workbook's numeric cells are no evidence of the number format of its text cells.
            self._normalized_cells = pc.if_else(np.isnan(self._stored_numbers), self._cells, "0")
        self._cast_numbers = _try_cast(self._normalized_cells, pa.float64())
        is_number = self.has_value
        if self._cast_numbers is None:
            self._normalized_cells = _translate_to_ascii(_strip_unit(self._normalized_cells, name))
            is_number = match_pattern(self._normalized_cells, ANY_NUMBER_PATTERN)
        self.is_numeric = 2 * is_number.sum() >= self.has_value.sum() and not self._is_coded_factor()

    @cached_property
    def unambiguous_marks(self) -> dict[str, int]:
        """For each decimal mark that some cell uses unambiguously, the index of the first such cell."""
        indices = {
            mark: self._find_decimal_mark(mark, is_ambiguous=False) for mark in ".," if self.is_numeric
        }
        return {mark: index for mark, index in indices.items() if index is not None}

    def infer_decimal_mark(self, table_marks: set[str], prefer_point: bool) -> str:
        """Return the column's unambiguous decimal mark, or else the only one in `table_marks`.

        With `prefer_point`, the point in 1.234 is a decimal point if the table has no unambiguous mark.
        """
        if len(self.unambiguous_marks) == 2:
            point_cell, comma_cell = map(self._describe_cell, self.unambiguous_marks.values())
            raise InputError(
                t"{point_cell} has a decimal point, but {comma_cell} has a decimal comma. {_DECIMAL_HINT}"
            )
        marks = set(self.unambiguous_marks) or table_marks
        if len(marks) == 1:
            (mark,) = marks
            # 1.250% among decimal commas is more likely pasted from elsewhere than over a thousand percent.
            index = self._find_decimal_mark(THOUSANDS_MARKS[mark], is_ambiguous=True)
            if index is None or not self._normalized_cells[index].as_py().endswith("%"):
                return mark
        for mark in "," if prefer_point and not marks else ",.":
            if self.is_numeric and (index := self._find_decimal_mark(mark, is_ambiguous=True)) is not None:
                raise InputError(
                    t"in {self._describe_cell(index)}, {mark!r} may mark decimals or thousands. "
                    t"{_DECIMAL_HINT}"
                )
        return "."

    def to_series(self, decimal: str, percent: PercentMode | None, notes: list[str]) -> pd.Series:
        """Parse the cells with the `decimal` mark and the `percent` mode, and add assumptions to `notes`."""
        if not self.is_numeric or self._is_zero_padded():
            return self._parse_strings()
        if self._cast_numbers is not None and decimal == ".":
            numbers = self._cast_numbers
        else:
            numbers = self._parse_numbers(decimal, percent, notes)
        if (stored_numbers := self._stored_numbers) is not None:
            scaled_numbers = self._scale_stored_percentages(stored_numbers, percent, notes)
            numbers = np.where(np.isnan(stored_numbers), numbers, scaled_numbers)
        is_string = self.has_value & np.isnan(numbers)
        if is_string.any():
            values = numbers.astype(object)
            values[is_string] = self._cells.filter(is_string).to_pylist()
            notes.append(f"Kept as text in a numeric column: {self._describe_cell(int(is_string.argmax()))}.")
            return pd.Series(values, dtype=object)
        if np.abs(numbers).max() >= MAX_EXACT_INTEGER:  # Floats would round long identifiers.
            integers = _try_cast(self._cells, pa.int64())
            return pd.Series(numbers if integers is None else integers)
        return create_numeric_series(numbers)

    @property
    def _default_percent_mode(self) -> PercentMode:
        # Under a name such as "Ash (%)", a cell's percent sign only repeats the unit.
        return "number" if PERCENT_NAME_PATTERN.search(self.name) else "fraction"

    def _is_coded_factor(self) -> bool:
        """Return whether all values are +, 0 or -, regardless of the proportion of center points."""
        if self._cast_numbers is not None:
            return False
        return bool(match_pattern(self._cells, "^('?[-+–−]|0)$")[self.has_value].all())

    def _is_zero_padded(self) -> bool:
        """Return whether the values are fixed-width codes, such as 007, whose zeros a number would drop."""
        if not match_pattern(self._cells[: _SETTINGS.padding_sample_row_count], "^0[0-9]").any():
            return False
        codes = self._cells.drop_null()
        code_length = min(len(codes[0].as_py()), _SETTINGS.max_code_length)
        return bool(match_pattern(codes, f"^[0-9]{{{code_length}}}$").all())

    def _find_decimal_mark(self, mark: str, *, is_ambiguous: bool) -> int | None:
        """Return the index of the first number with the decimal `mark`, or None.

        `is_ambiguous` selects the numbers that are, or are not, also valid with the other decimal mark.
        """
        for start in range(0, len(self._normalized_cells), _SETTINGS.chunk_row_count):
            chunk = self._normalized_cells[start : start + _SETTINGS.chunk_row_count]
            is_match = convert_to_mask(pc.match_substring(chunk, mark))
            if is_match.any():
                is_match &= match_pattern(chunk, NUMBER_PATTERNS[mark])
                is_match &= match_pattern(chunk, NUMBER_PATTERNS[THOUSANDS_MARKS[mark]]) == is_ambiguous
            if is_match.any():
                return start + int(is_match.argmax())
        return None

    def _parse_numbers(self, decimal: str, percent: PercentMode | None, notes: list[str]) -> Floats:
        is_number = match_pattern(self._normalized_cells, NUMBER_PATTERNS[decimal])
        cells = pc.if_else(is_number, self._normalized_cells, None)
        is_percentage = convert_to_mask(pc.ends_with(cells, "%"))
        if is_percentage.any() and percent is None:
            self._check_percent_signs(is_number, is_percentage)
            percent = self._default_percent_mode
            notes.append(f"Read 10% as {10 if percent == 'number' else 0.1} in column {self.name!r}.")
        replacements = {THOUSANDS_MARKS[decimal]: "", " ": "", "'": "", ",": "." if decimal == "," else ""}
        # An exponent, unlike a division, gives exactly the float that the fraction's digits would give.
        replacements["%"] = "" if percent == "number" else "e-2"
        for substring, replacement in replacements.items():
            cells = pc.replace_substring(cells, substring, replacement)
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _check_percent_signs(self, is_number: Bools, is_percentage: Bools) -> None:
        """Raise if a nonzero number has no percent sign, because its scale is then ambiguous."""
        lacks_sign = is_number & ~is_percentage & match_pattern(self._cells, "[1-9]")
        if lacks_sign.any():
            raise InputError(
                t"{self._describe_cell(int(is_percentage.argmax()))} has a percent sign, but "
                t"{self._describe_cell(int(lacks_sign.argmax()))} has none. "
                t"Pass {Argument('percent', 'fraction')} to read 10% as 0.1, "
                t"or {Argument('percent', 'number')} to read it as 10."
            )

    def _scale_stored_percentages(
        self, numbers: Floats, percent: PercentMode | None, notes: list[str]
    ) -> Floats:
        """Scale a workbook's `numbers`, in which 10% is 0.1, to agree with the parsing of the text "10%"."""
        if (percent or self._default_percent_mode) == "fraction" or np.isnan(numbers).all():
            return numbers
        percent_mask = self._grid.load_percent_mask()
        if percent_mask is None:
            if 0 < np.nanmax(np.abs(numbers)) <= 1:
                notes.append(
                    f"Read column {self.name!r} as stored, so a cell that shows 10% is 0.1. "
                    "Save the table as xlsx or CSV to read it as 10."
                )
            return numbers
        cell_indices, _ = self._grid.locate_cells(self._rows, self._index)
        is_percentage = percent_mask[cell_indices] & np.isfinite(numbers)
        if is_percentage.any():
            notes.append(f"Read 10% as 10 in column {self.name!r}.")
        scaled_numbers = numbers.copy()
        scaled_numbers[is_percentage] = [
            float(Decimal(repr(number)).scaleb(2)) for number in numbers[is_percentage].tolist()
        ]
        return scaled_numbers

    def _parse_strings(self) -> pd.Series:
        lowercase_cells = pc.utf8_lower(self._cells)
        if convert_to_mask(pc.is_in(lowercase_cells, pa.array(["true", "false"]))).all():
            return pd.Series(convert_to_mask(pc.equal(lowercase_cells, "true")))
        if self._stored_numbers is None and pc.starts_with(self._cells, "'").true_count:
            return pc.replace_substring_regex(self._cells, ESCAPED_FORMULA_PATTERN, r"\1").to_pandas()
        return self._cells.to_pandas()

    def _describe_cell(self, index: int) -> str:
        return f"{self._cells[index].as_py()!r} (row {self._rows[index] + 1}, column {self.name!r})"


def create_numeric_series(numbers: Floats) -> pd.Series:
    """Return `numbers` as a Series, of integers if all are integral.

    The values determine the dtype, not their text, because a workbook does not distinguish 28 from 28.0.
    """
    return pd.Series(
        numbers.astype(np.int64) if (numbers == np.round(numbers)).all() else numbers, copy=False
    )


def _try_cast(cells: pa.Array, data_type: pa.DataType) -> np.ndarray | None:
    try:
        cells[: _SETTINGS.cast_sample_row_count].cast(data_type)
        return cells.cast(data_type).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None


def _translate_to_ascii(cells: pa.Array) -> pa.Array:
    is_non_ascii = pc.invert(pc.string_is_ascii(cells)).fill_null(False)
    if not is_non_ascii.true_count:
        return cells
    translated_cells = [cell.translate(ASCII_TRANSLATION) for cell in cells.filter(is_non_ascii).to_pylist()]
    return pc.replace_with_mask(cells, is_non_ascii, pa.array(translated_cells, cells.type))


def _strip_unit(cells: pa.Array, column_name: str) -> pa.Array:
    """Remove the unit in `column_name` from `cells`, so that "120 mm" under "Slump (mm)" becomes "120"."""
    unit = re.search(r"[(\[]([^\W\d][\w/^²³]*|°[CF]?)[)\]]$", column_name)
    return pc.replace_substring_regex(cells, rf"(\d) ?\Q{unit[1]}\E$", r"\1") if unit else cells
