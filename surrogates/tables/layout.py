"""The data rows of a grid, and the names of its columns."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from .._utils.arrays import Ints
from .._utils.errors import Argument, InputError
from .extent import TableExtent
from .grid import Grid
from .header import find_header
from .leading_lines import remove_comment_mark
from .masks import convert_to_mask, match_pattern
from .number_formats import is_number
from .row_sample import SAMPLE_ROW_COUNT, RowSample

SUMMARY_PATTERN = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|mean|average|avg|median|std|min|max)[.:]?", re.IGNORECASE
)
SUBTOTAL_PATTERN = r"(?i)^\s*sub-?total\b"

_LEGEND_PATTERN = re.compile(r"(legend|key|notes?|source|where|units?)\b|.*:$", re.IGNORECASE)
_REMARK_NAME_PATTERN = re.compile("(comment|remark|note)s?", re.IGNORECASE)
_MAX_LISTED_ROW_COUNT = 10


class Layout:
    """The structure of the table in `rows`, which are the indices of the non-empty rows of `grid`.

    `header` and `pad` are the arguments of `read_table`. Skipped rows are reported in `notes`.

    Attributes
    ----------
    header_row : int or None
        The index of the header in the grid.
    data_rows : ndarray of int
        The indices of the data rows in the grid.
    column_names : list of str
        The name of each column, or "" if it has none.
    """

    def __init__(
        self, grid: Grid, rows: Ints, header: int | Literal["auto"] | None, pad: bool, notes: list[str]
    ) -> None:
        self.grid, self._notes = grid, notes
        first_row = header - 1 if isinstance(header, int) else 0
        if isinstance(header, int) and first_row not in rows:
            raise ValueError(f"row {header} is empty, so it cannot be the header. Row numbers start at 1.")
        extent = TableExtent((int(row), grid.get_row(row)) for row in rows[rows >= first_row])
        if header == "auto":
            first_row = min(extent.name_rows, default=0)
        elif header is None:
            first_row = extent.data_start
        self.sample = RowSample(grid, rows[(rows >= first_row) & (rows < extent.data_stop)])
        if header == "auto":
            self.header_row, data_start = find_header(self.sample, notes)
        else:
            self.header_row, data_start = (None, first_row) if header is None else (first_row, first_row + 1)
        title_rows = rows[rows < (data_start if self.header_row is None else self.header_row)]
        self._report_skipped_rows(title_rows, "above the table")
        self.data_rows = self._select_data_rows(rows[rows >= data_start], title_rows)
        if not len(self.data_rows):
            raise ValueError("it has no rows of data.")
        self.column_names = self._build_column_names(title_rows)
        self._check_row_lengths(pad)

    def find_row_labels(self, pattern: str) -> dict[int, str]:
        """Return each data row's first value that matches `pattern`, by index into `data_rows`."""
        value_indices = np.flatnonzero(self.grid.has_value)
        first_indices = value_indices[np.searchsorted(value_indices, self.grid.row_offsets[self.data_rows])]
        labels = self.grid.cells.take(first_indices)
        match_indices = np.flatnonzero(match_pattern(labels, pattern))
        return dict(zip(match_indices.tolist(), labels.take(match_indices).to_pylist(), strict=True))

    def remove_data_rows(self, indices: list[int], reason: str) -> None:
        """Remove the entries at `indices` from `data_rows`, and report them with `reason`."""
        self._report_skipped_rows(self.data_rows[indices], reason)
        self.data_rows = np.delete(self.data_rows, indices)

    def _select_data_rows(self, rows: Ints, leading_rows: Ints) -> Ints:
        """Return `rows` without units, comments, subtotals, copies of `leading_rows`, totals and legends."""
        grid = self.grid
        if self.header_row is not None and len(rows) and self.sample.is_unit_row(rows[0]):
            self._report_skipped_rows(rows[:1], "units")
            leading_rows, rows = np.append(leading_rows, rows[0]), rows[1:]
        comment_rows = [
            row
            for row in rows[match_pattern(grid.get_first_cells(rows), "^[#%]")]
            if self._is_comment_row(row)
        ]
        self._report_skipped_rows(comment_rows, "a comment")
        rows = rows[~np.isin(rows, comment_rows)]
        is_subtotal = match_pattern(grid.get_first_cells(rows), SUBTOTAL_PATTERN)
        self._report_skipped_rows(rows[is_subtotal], "a subtotal")
        rows = self._remove_footer(rows[~is_subtotal])
        return (
            rows
            if self.header_row is None
            else self._remove_repeated_headers(rows, self.header_row, leading_rows)
        )

    def _is_comment_row(self, row: int) -> bool:
        """Return whether `row`, which starts with a comment mark, is not data with a label such as "#3"."""
        is_irregular = (
            self.grid.value_counts[row] == 1 or self.grid.row_lengths[row] != self.sample.row_length
        )
        if self.grid.row_lengths[row] == 1 < self.sample.row_length:
            return True
        is_separate_mark = re.match(r"[#%]+( |$)", self.grid.get_row(row)[0]) is not None
        return is_separate_mark and bool(is_irregular or self.sample.is_text_row(row))

    def _remove_repeated_headers(self, rows: Ints, header_row: int, leading_rows: Ints) -> Ints:
        """Return `rows` without the header, titles and units of each appended table."""
        grid, names = self.grid, self.grid.get_row_values(header_row)
        named_columns = sorted(self.sample.numeric_columns & names.keys())
        if not named_columns:
            return rows
        # Screening one column in Arrow leaves few rows to compare in Python.
        cell_indices, exists = grid.locate_cells(rows, named_columns[0])
        cells = grid.cells.take(cell_indices)
        is_string = exists & grid.has_value[cell_indices] & ~match_pattern(cells, "^[-+.,0-9eE]+$")
        is_candidate = is_string | convert_to_mask(pc.equal(cells, names[named_columns[0]]))
        header_words, leading_words = self._get_words(header_row), set(map(self._get_words, leading_rows))
        is_repeated = np.zeros(len(rows), bool)
        for index in np.flatnonzero(is_candidate):
            row, words = rows[index], self._get_words(rows[index])
            if words[-len(header_words) :] == header_words and (
                words == header_words or self.sample.is_text_row(row)
            ):
                start = index
                while (
                    start > 0
                    and not is_repeated[start - 1]
                    and self._is_title_copy(rows[start - 1], leading_words)
                ):
                    start -= 1
                is_repeated[start : index + 1] = True
            elif words in leading_words and index > 0 and is_repeated[index - 1]:
                is_repeated[index] = True
        self._report_skipped_rows(rows[is_repeated], "a repetition of the header, or its title or units")
        other_rows = [
            row for row in rows[is_candidate & ~is_repeated].tolist() if self._is_other_header(row, names)
        ]
        if other_rows:
            raise InputError(
                t"{grid.describe_row(other_rows[0])} looks like the header of a second table. Save each "
                t"table in its own file, or pass {Argument('skip_rows', [row + 1 for row in other_rows])} "
                t"if they have the same columns in the same order."
            )
        return rows[~is_repeated]

    def _get_words(self, row: int) -> tuple[str, ...]:
        """Return the words of `row`, regardless of letter case, comment marks and the splitting of names."""
        return tuple(re.findall(r"\w+", " ".join(self.grid.get_row(row)).casefold()))

    def _is_title_copy(self, row: int, leading_words: set[tuple[str, ...]]) -> bool:
        return self._get_words(row) in leading_words or self._is_footer_row(row, 0)

    def _is_other_header(self, row: int, names: dict[int, str]) -> bool:
        """Return whether `row` starts a table whose columns differ from `names`."""
        values = self.grid.get_row_values(row)
        has_only_names = self.sample.count_numbers_and_strings(row) == (0, len(self.sample.numeric_columns))
        is_separate = not self.grid.value_counts[row - 1] or set(values.values()) & set(names.values())
        return has_only_names and bool(is_separate) and len(set(values.values())) == len(values) > 1

    def _remove_footer(self, rows: Ints) -> Ints:
        """Return `rows` without the trailing totals, footnotes and legend."""
        stop = len(rows)
        for index in range(len(rows) - 1, max(0, len(rows) - SAMPLE_ROW_COUNT - 1), -1):
            row = rows[index]
            if self._is_footer_row(row, rows[0]):
                stop = index
            elif not self.sample.is_text_row(row):
                break
            elif self._starts_legend(row, follows_gap=row - rows[index - 1] > rows[1] - rows[0]):
                stop = index
        labels = (min(self.grid.get_row_values(row).items())[1] for row in rows[stop:])
        if all(label.lower() in ("min", "max") for label in labels):
            return rows  # Without an accompanying total or mean, these labels are as likely to name cases.
        self._report_skipped_rows(rows[stop:], "a total, a footnote or a legend below the table")
        return rows[:stop]

    def _starts_legend(self, row: int, follows_gap: bool) -> bool:
        """Return whether the trailing text in `row` is set apart from the table, unlike a failed last run."""
        values = self.grid.get_row_values(row)
        label = values[min(values)]
        descriptions = {cell for j, cell in values.items() if j in self.sample.numeric_columns}
        if len(descriptions) > 1 and not any(map(is_number, values.values())):
            return True
        names = [] if self.header_row is None else self.grid.get_row(self.header_row)
        has_heading = _LEGEND_PATTERN.match(label)
        return bool(follows_gap or label in names or has_heading)

    def _is_footer_row(self, row: int, first_data_row: int) -> bool:
        sample, values = self.sample, self.grid.get_row_values(row)
        column_index, label = min(values.items())
        if len(sample.used_columns) < 2 or not sample.numeric_columns or is_number(label):
            return False
        if SUMMARY_PATTERN.fullmatch(label):
            # Labels such as "min" and "max" are data if the preceding rows use them too.
            preceding_labels = [
                cells.get(column_index, "")
                for index, cells in sample.values_by_row.items()
                if first_data_row <= index < row
            ]
            return label not in preceding_labels and not SUMMARY_PATTERN.fullmatch(
                "".join(preceding_labels[:1])
            )
        is_short = self.grid.row_lengths[row] < sample.row_length
        return len(values) == 1 and (len(sample.used_columns) > 2 or is_short)

    def _build_column_names(self, title_rows: Ints) -> list[str]:
        """Return the header's names. Group titles replace missing names and disambiguate duplicates."""
        row_length = self.sample.row_length
        if self.header_row is None:
            return [""] * row_length
        names = [" ".join(cell.split()) for cell in self.grid.get_row(self.header_row)]
        while len(names) > row_length and not names[-1]:
            names.pop()
        if len(title_rows) and self.grid.get_row(title_rows[-1])[0].startswith("#"):
            names[0] = remove_comment_mark(names[0])  # The comments are not the first lines of the file.
        has_adjacent_title = len(title_rows) and title_rows[-1] == self.header_row - 1
        titles = self.grid.get_row_values(title_rows[-1]) if has_adjacent_title else {}
        if len(titles) < 2 or self.grid.row_lengths[title_rows[-1]] < row_length:
            titles = {}
        name_counts, group_title = Counter(names), ""
        for j, name in enumerate(names):
            group_title = " ".join(titles.get(j, group_title).split())
            if not name and j in titles:
                names[j] = group_title
            elif name and group_title and name_counts[name] > 1:
                names[j] = f"{name} ({group_title})"
        return names

    def _check_row_lengths(self, pad: bool) -> None:
        """Reject a row with too many or too few cells, because its values may be in the wrong columns."""
        invalid_rows = self._find_overflowing_rows()
        remedy = (
            t"Quote the cells that contain the separator, name every column, "
            t"or pass another {Argument('separator')}."
        )
        if not len(invalid_rows) and not pad:
            names = self.column_names
            if _REMARK_NAME_PATTERN.fullmatch(names[-1]):  # Loggers end a row early if it has no remark.
                names = names[:-1]
            min_length = max(
                (j + 1 for j, name in enumerate(names) if name), default=max(self.sample.used_columns) + 1
            )
            invalid_rows = self.data_rows[self.grid.row_lengths[self.data_rows] < min_length]
            remedy = t"Mark each missing value, and quote the names that contain the separator."
            # If a space-separated header is longer than every row, padding would misalign the names.
            if self.grid.separator != " " or len(invalid_rows) < len(self.data_rows):
                remedy = (
                    t"Mark each missing value, quote the names that contain the separator, "
                    t"or pass {Argument('pad', True)} if the missing cells are the last ones."
                )
        if len(invalid_rows):
            row = int(invalid_rows[0])
            alternative = t"To skip the row, pass {Argument('skip_rows', [row + 1])}."
            if self.header_row is not None and len(invalid_rows) == len(self.data_rows):
                alternative = t"To read the rows without names, pass {Argument('header', None)}."
            raise InputError(
                t"{self.grid.describe_row(row)} has {self.grid.row_lengths[row]} cells, but the "
                t"{'table' if self.header_row is None else 'header'} has {len(self.column_names)}. {remedy} "
                t"{alternative}"
            )

    def _find_overflowing_rows(self) -> Ints:
        """Return the data rows that have a value beyond the last column."""
        grid, column_count = self.grid, len(self.column_names)
        long_rows = self.data_rows[grid.row_lengths[self.data_rows] > column_count]
        if not len(long_rows):
            return long_rows
        cumulative_counts = np.concatenate([[0], np.cumsum(grid.has_value)])
        offsets = grid.row_offsets[long_rows]
        return long_rows[
            cumulative_counts[offsets + grid.row_lengths[long_rows]]
            > cumulative_counts[offsets + column_count]
        ]

    def _report_skipped_rows(self, rows: Ints | list[int], reason: str) -> None:
        self._notes += [
            f"Skipped {self.grid.describe_row(row)}: {reason}." for row in rows[:_MAX_LISTED_ROW_COUNT]
        ]
        if len(rows) > _MAX_LISTED_ROW_COUNT:
            self._notes.append(f"Skipped {len(rows) - _MAX_LISTED_ROW_COUNT} more rows: {reason}.")
