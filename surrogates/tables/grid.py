"""The uninterpreted cells of a text file or a sheet."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._utils.arrays import Bools, Floats, Ints
from .limits import check_size
from .masks import convert_to_mask

ROW_TYPE = pa.list_(pa.large_string())
MINUS_SIGNS = ("-", "–", "−")
MISSING_VALUE_MARKERS = (
    *(*MINUS_SIGNS, "--", "---", "—", "?", "."),
    *("n/a", "N/A", "N/a", "#N/A", "n.a.", "N.A.", "na", "NA", "<NA>", "nan", "NaN", "NAN", "null", "NULL"),
)

_MAX_EXCERPT_LENGTH = 50


class Grid:
    """Rows of varying length, stored as one flat array of trimmed strings.

    Attributes
    ----------
    cells : pyarrow.Array
        The text of all cells, in row-major order.
    row_lengths, row_offsets : ndarray of int
        For each row, the number of cells, and the index of its first cell in `cells`.
    has_value : ndarray of bool
        For each cell, whether it is neither empty nor a missing-value marker.
    value_counts : ndarray of int
        For each row, the number of cells that have a value.
    separator : str or None
        The separator of a text file, or None for a workbook.
    stored_numbers : ndarray or None
        For each cell of a workbook, the number that it stores, or NaN.
    load_percent_mask : callable
        Returns whether each cell of a workbook has a percent format, or None if the formats are unavailable.
    uncomputed_cells : dict
        For each row of a workbook that has a formula without a result, the index of the first such column.
    """

    def __init__(
        self,
        rows: pa.Array,
        *,
        separator: str | None = None,
        stored_numbers: Floats | None = None,
        load_percent_mask: Callable[[], Bools | None] = lambda: None,
        uncomputed_cells: dict[int, int] | None = None,
    ) -> None:
        self.row_lengths = pc.list_value_length(rows).to_numpy()
        check_size(columns=int(self.row_lengths.max(initial=0)))
        self.row_offsets = np.cumsum(self.row_lengths) - self.row_lengths
        self.cells = pc.utf8_trim_whitespace(rows.flatten())
        self.separator = separator
        self.stored_numbers, self.load_percent_mask = stored_numbers, load_percent_mask
        self.uncomputed_cells = uncomputed_cells or {}
        self.mark_missing_values(MISSING_VALUE_MARKERS)
        self._restore_minus_levels()

    def mark_missing_values(self, markers: Collection[str]) -> None:
        """Treat exactly the empty cells and those in `markers` as missing."""
        self._set_value_mask(~self._match_any(["", *markers]))

    def find_missing_markers(self) -> list[str]:
        """Return the distinct non-empty strings that denote a missing value in this grid."""
        return [marker for marker in self.cells.filter(~self.has_value).unique().to_pylist() if marker]

    def get_row(self, row: int) -> list[str]:
        return self.cells.slice(self.row_offsets[row], self.row_lengths[row]).to_pylist()

    def get_row_values(self, row: int) -> dict[int, str]:
        """Return the non-missing cells of `row`, by column index."""
        offset = self.row_offsets[row]
        return {j: cell for j, cell in enumerate(self.get_row(row)) if self.has_value[offset + j]}

    def get_first_cells(self, rows: Ints) -> pa.Array:
        return self.cells.take(self.row_offsets[rows])

    def locate_cells(self, rows: Ints, column_index: int) -> tuple[Ints, Bools]:
        """Return the index in `cells` of a column's cell in each of `rows`, and whether that cell exists."""
        exists = self.row_lengths[rows] > column_index
        return np.where(exists, self.row_offsets[rows] + column_index, 0), exists

    def describe_row(self, row: int) -> str:
        """Return the 1-based number of `row` and an excerpt of it, for a message."""
        text = (self.separator or ", ").join(self.get_row(row))
        excerpt = text[:_MAX_EXCERPT_LENGTH] + "..." * (len(text) > _MAX_EXCERPT_LENGTH)
        return f"row {row + 1} ({excerpt!r})"

    def check_formulas(self, ignored_rows: Collection[int]) -> None:
        """Raise if a row other than `ignored_rows` has a formula without a result."""
        if rows := self.uncomputed_cells.keys() - ignored_rows:
            raise ValueError(
                f"the formula in row {min(rows) + 1}, column {self.uncomputed_cells[min(rows)] + 1} was "
                "never computed, so the file does not store its result. Open the workbook in a spreadsheet "
                "program, recalculate all formulas, and save it."
            )

    def _restore_minus_levels(self) -> None:
        """Treat the minus sign as a value in each factor that is coded + and -, or +, 0 and -."""
        is_plus = self._match_any(["+", "'+"])
        if not is_plus.any():
            return
        column_indices = np.arange(len(self.cells)) - np.repeat(self.row_offsets, self.row_lengths)
        is_minus, has_value = self._match_any(MINUS_SIGNS), self.has_value.copy()
        is_other_value = self.has_value & ~is_plus & ~self._match_any(["0", "'-"])
        for column_index in np.unique(column_indices[is_plus]):
            is_in_column = column_indices == column_index
            sign_indices = np.flatnonzero(is_in_column & (is_plus | is_minus))
            start, stop = np.flatnonzero(is_in_column & is_plus)[0], sign_indices[-1]
            # A factor's column may also contain a few header and footnote cells, outside the run of signs.
            is_other_in_column = is_in_column & is_other_value
            if not is_other_in_column[start:stop].any() and is_other_in_column.sum() <= len(sign_indices):
                has_value[sign_indices] = True
        self._set_value_mask(has_value)

    def _match_any(self, strings: Collection[str]) -> Bools:
        return convert_to_mask(pc.is_in(self.cells, pa.array(strings, pa.large_string())))

    def _set_value_mask(self, has_value: Bools) -> None:
        self.has_value = has_value
        cumulative_counts = np.concatenate([[0], np.cumsum(has_value)])
        self.value_counts = (
            cumulative_counts[self.row_offsets + self.row_lengths] - cumulative_counts[self.row_offsets]
        )
