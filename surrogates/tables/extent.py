"""Location of a table between a preamble and a legend, from the cell types of its typical row."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from .grid import MISSING_VALUE_MARKERS
from .number_formats import is_number
from .row_sample import UNIT_PATTERN

_NUMBER, _STRING, _MISSING = "n", "s", " "


@dataclass(frozen=True)
class _SearchSettings:
    """The limits on the prefix of a file in which the table is located.

    Attributes
    ----------
    max_row_count : int
        The non-empty rows, which bound the length of a preamble.
    max_cell_count : int
        The cells, which bound the time for a wide table.
    """

    max_row_count: int = 2000
    max_cell_count: int = 100_000


_SETTINGS = _SearchSettings()


class TableExtent:
    """The position of the table in `rows`, which are pairs of a row index and the cells of a non-empty row.

    The typical row has the sequence of cell types that accounts for the most numbers. The first number of
    each row is not counted, and the others are weighted by the row's fraction of numbers, so that neither a
    list of settings nor a legend outweighs a short table.

    Attributes
    ----------
    cells_by_row : dict
        The rows that were examined.
    width : int
        The number of cells in the typical row, without trailing missing values.
    number_count : int
        The number of numeric cells in the typical row.
    name_rows : list of int
        The rows of names and units above the data, in ascending order. Any earlier row is preamble.
    data_start : int
        The index of the first row below all text that precedes the data.
    data_stop : int
        One more than the index of the last examined row with at least half the typical count of numbers.
    """

    def __init__(self, rows: Iterable[tuple[int, list[str]]]) -> None:
        self.cells_by_row: dict[int, list[str]] = {}
        cell_count = 0
        for row, cells in islice(rows, _SETTINGS.max_row_count):
            self.cells_by_row[row] = cells
            cell_count += len(cells)
            if cell_count > _SETTINGS.max_cell_count:
                break
        self._types = {row: "".join(map(_classify_cell, cells)) for row, cells in self.cells_by_row.items()}
        counts = Counter(reversed(self._types.values()))
        self._typical_types = max(
            counts,
            key=lambda types: (_NUMBER in types, counts[types] * _compute_weight(types), counts[types]),
            default="",
        )
        self.width = len(self._typical_types.rstrip())
        self.number_count = self._typical_types.count(_NUMBER)
        first_data_row = next(filter(self._is_typical, self._types), 0)
        leading_rows = [row for row in self._types if row < first_data_row]
        self.name_rows = self._find_name_rows(leading_rows)
        self.data_start = 1 + max(filter(self._is_text, leading_rows), default=-1)
        self.data_stop = 1 + max(
            (row for row, types in self._types.items() if 2 * types.count(_NUMBER) >= self.number_count),
            default=-1,
        )

    def is_outweighed_by(self, other: TableExtent) -> bool:
        """Return whether this table is in the preamble or the legend of `other`, which has more numbers."""
        is_disjoint = self.data_stop <= other.data_start or other.data_stop <= self.data_start
        return is_disjoint and self._count_numbers() < other._count_numbers()

    def _count_numbers(self) -> int:
        return sum(types.count(_NUMBER) for row, types in self._types.items() if row >= self.data_start)

    def _count_cells(self, row: int, cell_type: str, typical_type: str = _NUMBER) -> int:
        """Count the cells of `row` that have `cell_type` where the typical row has `typical_type`."""
        return list(zip(self._types[row], self._typical_types, strict=False)).count((cell_type, typical_type))

    def _is_typical(self, row: int) -> bool:
        has_extra_string = self._count_cells(row, _STRING) or self._count_cells(row, _STRING, _MISSING)
        return not has_extra_string and 2 * self._count_cells(row, _NUMBER) > self.number_count

    def _is_text(self, row: int) -> bool:
        if len(self._types[row]) != len(self._typical_types):
            return _STRING in self._types[row]
        return self._count_cells(row, _STRING) > 0 and 2 * self._count_cells(row, _NUMBER) < self.number_count

    def _has_names(self, row: int) -> bool:
        return 2 * self._count_cells(row, _STRING) > self.number_count

    def _find_name_rows(self, leading_rows: list[int]) -> list[int]:
        """Return the last of `leading_rows` that has names, and the adjoining rows that could replace it."""
        name_rows: list[int] = []
        for row in filter(self._has_names, reversed(leading_rows)):
            if name_rows:
                lower_row, types = name_rows[-1], self._types[row]
                max_width = max(len(self._typical_types), len(self._types[lower_row]))
                is_setting = re.search(r"[:=]\s*$", self.cells_by_row[row][0])
                if is_setting or len(types) < self.width or len(types.rstrip()) > max_width:
                    break
                # A row of failed runs, such as "error,error", is no header, and neither is a row of units.
                cells = list(filter(None, self.cells_by_row[lower_row]))
                if row < lower_row - 1 and len(set(cells)) == len(cells) and not is_unit_line(cells):
                    break
            name_rows.append(row)
        return name_rows[::-1]


def is_unit_line(cells: list[str]) -> bool:
    """Return whether most of the non-empty `cells` are units."""
    cells = [cell.strip() for cell in cells if cell.strip()]
    return 2 * sum(UNIT_PATTERN.fullmatch(cell) is not None for cell in cells) > len(cells)


def _compute_weight(types: str) -> float:
    number_count = types.count(_NUMBER)
    return (number_count - 1) * number_count / max(1, number_count + types.count(_STRING))


def _classify_cell(cell: str) -> str:
    if not cell.strip() or cell.strip() in MISSING_VALUE_MARKERS:
        return _MISSING
    return _NUMBER if is_number(cell) else _STRING
