"""The first rows of a grid, and the table structure that they indicate."""

import re
from collections import Counter
from statistics import median, mode

from .._utils.arrays import Ints
from .grid import MINUS_SIGNS, Grid
from .number_formats import is_number

SAMPLE_ROW_COUNT = 200

UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|.*[%°²³µμ^].*|[-:=]+|\w{1,4} ?[/·*] ?\w{1,4}"
    r"|([kMGmcnu]?(m|g|s|N|Pa|J|W|V|A|Hz|l|L|mol)[23]?)|[KCFhdt]|dB|rpm|ppm|psi|ksi|m?bar|deg ?[CF]?|rad"
    r"|in|ft|lbs?|min|sec|hrs?|hours?|days?|years?|[Uu]nits?"
)


class RowSample:
    """The first `SAMPLE_ROW_COUNT` of `rows`, which are indices of non-empty rows of `grid`.

    Attributes
    ----------
    values_by_row : dict
        For each row index, the row's non-missing cells by column index.
    used_columns, numeric_columns : set of int
        The indices of the columns that have values, and of those whose values are at least half numbers.
    row_length : int
        The most frequent number of cells in a data row.
    median_value_count : float
        The median number of non-missing cells in a data row.
    """

    def __init__(self, grid: Grid, rows: Ints) -> None:
        self.grid = grid
        self.values_by_row = {int(row): grid.get_row_values(row) for row in rows[:SAMPLE_ROW_COUNT]}
        candidate_rows = [row for row, values in self.values_by_row.items() if len(values) > 1]
        candidate_rows = candidate_rows or list(self.values_by_row)
        # The second half of the sample is below any title rows.
        body_rows = candidate_rows[len(candidate_rows) // 2 :]
        type_counts = Counter(
            (j, is_number(cell)) for row in body_rows for j, cell in self.values_by_row[row].items()
        )
        self.used_columns = {j for j, _ in type_counts}
        # The center points of a factor coded +, 0 and - do not make it a numeric column.
        factor_columns = {
            j for values in self.values_by_row.values() for j, cell in values.items() if cell in MINUS_SIGNS
        }
        self.numeric_columns = {
            j for j in self.used_columns - factor_columns if type_counts[j, True] >= type_counts[j, False]
        }
        self.row_length = int(mode(grid.row_lengths[body_rows]))
        self.median_value_count = median(grid.value_counts[body_rows])

    def count_numbers_and_strings(self, row: int) -> tuple[int, int]:
        """Count the numbers and the non-numeric strings that `row` has in the numeric columns."""
        cells = self._get_numeric_column_values(row)
        number_count = sum(map(is_number, cells))
        return number_count, len(cells) - number_count

    def is_data_row(self, row: int) -> bool:
        number_count, string_count = self.count_numbers_and_strings(row)
        return number_count > string_count and 2 * self.grid.value_counts[row] > self.median_value_count

    def is_text_row(self, row: int) -> bool:
        """Return whether `row` has no more numbers than strings in the numeric columns, if any exist."""
        number_count, string_count = self.count_numbers_and_strings(row)
        return bool(self.numeric_columns) and string_count >= number_count

    def is_unit_row(self, row: int) -> bool:
        cells = self._get_numeric_column_values(row)
        unit_count = sum(UNIT_PATTERN.fullmatch(cell) is not None for cell in cells)
        has_number = any(is_number(cell) and cell != "1" for cell in cells)  # 1 is the unit of a ratio
        return not has_number and 2 * unit_count > len(cells)

    def _get_numeric_column_values(self, row: int) -> list[str]:
        return [cell for j, cell in self.grid.get_row_values(row).items() if j in self.numeric_columns]
