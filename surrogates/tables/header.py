"""Detection of the header, which is a row of non-numeric strings above numeric columns."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._utils.arrays import Floats
from .._utils.errors import Argument, InputError
from .number_formats import is_number, parse_simple_number
from .row_sample import RowSample


@dataclass(frozen=True)
class _NumericHeaderSettings:
    """The tuning constants of the test for a header that consists of numbers.

    Attributes
    ----------
    min_row_count, min_column_count : int
        The smallest table, including its first row, to which the test applies.
    min_even_column_count : int
        The number of columns from which even spacing alone indicates a header.
    spacing_tolerance : float
        The largest relative difference between the steps of an evenly spaced row.
    outlier_margin : float
        A value is an outlier if it is more than `1 + outlier_margin / row_count` ranges outside the range of
        the rows below it.
    """

    min_row_count: int = 4
    min_column_count: int = 2
    min_even_column_count: int = 4
    spacing_tolerance: float = 0.01
    outlier_margin: float = 20


_SETTINGS = _NumericHeaderSettings()


def find_header(sample: RowSample, notes: list[str]) -> tuple[int | None, int]:
    """Return the index of the header row in `sample`, or None, and that of the first possible data row."""
    first_data_row = next(filter(sample.is_data_row, sample.values_by_row), None)
    leading_rows = [row for row in sample.values_by_row if first_data_row is None or row < first_data_row]
    if first_data_row is not None and all(_is_title_row(sample, row) for row in leading_rows):
        if _may_be_header(sample, first_data_row):
            raise _create_ambiguity_error(sample, first_data_row)
        notes.append("Found no header, so the columns are named x1, x2, and so on.")
        return None, first_data_row
    header_row = max(leading_rows, key=partial(_score_header, sample))
    number_count, string_count = sample.count_numbers_and_strings(header_row)
    is_sparse = 2 * len(sample.values_by_row[header_row]) <= len(sample.used_columns)
    if number_count >= max(string_count, 1) or is_sparse:
        raise _create_ambiguity_error(sample, header_row)
    # The lowest candidate is reported, because no other one remains if it is selected.
    for row in reversed(leading_rows[leading_rows.index(header_row) + 1 :]):
        number_count, string_count = sample.count_numbers_and_strings(row)
        if string_count > max(number_count, len(sample.numeric_columns) > 1) and not sample.is_unit_row(row):
            extra_rows = [index + 1 for index in leading_rows if header_row < index <= row]
            raise InputError(
                t"rows {header_row + 1} and {row + 1} both look like column names. "
                t"Pass {Argument('header', row + 1)}, or {Argument('header', header_row + 1)} and "
                t"{Argument('skip_rows', extra_rows)}."
            )
    return header_row, header_row + 1


def _score_header(sample: RowSample, row: int) -> tuple[bool, int]:
    """Rank `row` by whether it has the table's width, and then by its number of distinct names."""
    distinct_names = {cell for j, cell in sample.values_by_row[row].items() if j in sample.used_columns}
    return _has_table_width(sample, row), len(distinct_names)


def _has_table_width(sample: RowSample, row: int) -> bool:
    last_column = min(max(sample.used_columns), sample.row_length - 1)
    return max(sample.values_by_row[row]) < sample.row_length and sample.grid.row_lengths[row] > last_column


def _is_title_row(sample: RowSample, row: int) -> bool:
    values = sample.values_by_row[row]
    first_value = values[min(values)]
    if len(values) == 1 and len(sample.used_columns) > 2:
        return not is_number(first_value)
    return first_value.startswith("# ") and not _has_table_width(sample, row)


def _may_be_header(sample: RowSample, row: int) -> bool:
    """Return whether the mostly numeric `row` could be a header, such as `mix, 7, 28` or `0, 1, 2`."""
    values = sample.values_by_row[row]
    other_items = {
        item for index, cells in sample.values_by_row.items() if index != row for item in cells.items()
    }
    has_unique_string = any(
        not is_number(cell) and (j, cell) not in other_items for j, cell in values.items()
    )
    has_default_labels = len(values) > 1 and [*values.values()] == [str(j) for j in range(len(values))]
    if has_unique_string or has_default_labels:
        return True
    numbers = [
        [parse_simple_number(cells.get(j, "")) for j in sorted(sample.numeric_columns)]
        for index, cells in sample.values_by_row.items()
        if index >= row
    ]
    return _starts_with_coordinates(np.array(numbers))


def _starts_with_coordinates(numbers: Floats) -> bool:
    """Return whether the first row of `numbers` is an axis, such as wavelengths, unlike the other rows."""
    numbers = numbers[:, np.isfinite(numbers[0]) & np.isfinite(numbers[1:]).any(axis=0)]
    row_count, column_count = numbers.shape
    if row_count < _SETTINGS.min_row_count or column_count < _SETTINGS.min_column_count:
        return False
    steps = np.diff(numbers, axis=1)
    has_equal_steps = np.isclose(steps, steps[:, :1], rtol=_SETTINGS.spacing_tolerance, atol=0).all(axis=1)
    is_evenly_spaced = has_equal_steps & (steps[:, 0] != 0)
    is_only_even_row = is_evenly_spaced[0] and not is_evenly_spaced[1:].any()
    if column_count >= _SETTINGS.min_even_column_count and is_only_even_row:
        return True
    minima, maxima = np.nanmin(numbers[1:], axis=0), np.nanmax(numbers[1:], axis=0)
    distances = np.maximum(minima - numbers[0], numbers[0] - maxima)
    is_outlier = distances > (maxima - minima) * (1 + _SETTINGS.outlier_margin / row_count)
    is_monotonic = (steps[0] > 0).all() or (steps[0] < 0).all()
    return bool(is_monotonic and 2 * is_outlier.sum() > column_count)


def _create_ambiguity_error(sample: RowSample, row: int) -> InputError:
    separator_hint = t" If the cells are split incorrectly, pass {Argument('separator')}."
    return InputError(
        t"cannot determine whether {sample.grid.describe_row(row)} is the header. "
        t"Pass {Argument('header', row + 1)} if it is, another row number if that row is the header, or "
        t"{Argument('header', None)} if there is no header.{separator_hint if sample.grid.separator else ''}"
    )
