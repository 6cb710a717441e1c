"""Reading of a sheet in an Excel or OpenDocument workbook as a grid."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from .._utils.arrays import Bools, Ints
from .._utils.errors import Argument, InputError
from .grid import Grid
from .limits import check_size
from .number_formats import is_number
from .ods import CellRange, read_merged_ranges
from .xlsx import find_uncomputed_formulas, load_percent_mask

_SHEET_SAMPLE_ROW_COUNT = 100  # the rows that determine whether a sheet contains a table


def read_workbook(path: Path, sheet: str | int | None, notes: list[str]) -> Grid:
    """Read `sheet`, which is a name, an index, or None for the only sheet with a table."""
    try:
        # Given a file object, Calamine detects the format from the content, so the suffix is irrelevant.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            worksheet = _find_data_sheet(workbook) if sheet is None else _load_sheet(workbook, sheet)
            if len(workbook.sheet_names) > 1:
                notes.append(f"Read sheet {worksheet.name!r}.")
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise ValueError(
                f"a sheet is too large ({error}). Clear any cells far from the table, or save it as CSV."
            ) from error
        raise ValueError(
            f"the workbook is corrupt or password-protected ({error}). Save it again without a password."
        ) from error
    check_size(cells=(worksheet.total_height + 1) * (worksheet.total_width + 1))
    rows: list[list] = worksheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    shape = len(rows), max(map(len, rows), default=0)
    uncomputed_cells = dict(reversed(find_uncomputed_formulas(path, worksheet.name, rows)))
    source_indices = _map_merged_cells(rows, shape, _get_merged_ranges(path, worksheet))
    cells = [cell for row in rows for cell in row]
    stored_numbers = np.fromiter((cell if type(cell) in (int, float) else np.nan for cell in cells), float)
    texts = pa.array(map(_format_cell, cells), pa.large_string()).take(source_indices)

    @cache
    def load_merged_percent_mask() -> Bools | None:
        mask = load_percent_mask(path, worksheet.name, shape)
        return None if mask is None else mask.ravel()[source_indices]

    return Grid(
        pa.ListArray.from_arrays(np.arange(shape[0] + 1) * shape[1], texts),
        stored_numbers=stored_numbers[source_indices],
        load_percent_mask=load_merged_percent_mask,
        uncomputed_cells=uncomputed_cells,
    )


def _get_merged_ranges(path: Path, worksheet: CalamineSheet) -> list[CellRange]:
    try:
        return worksheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return read_merged_ranges(path, worksheet.name)


def _map_merged_cells(rows: list[list], shape: tuple[int, int], merged_ranges: list[CellRange]) -> Ints:
    """Return, for each cell in row-major order, the index of the cell that stores its value."""
    indices = np.arange(shape[0] * shape[1]).reshape(shape)
    has_number = cache(lambda row: any(is_number(_format_cell(cell)) for cell in rows[row]))
    for (top, left), (bottom, right) in merged_ranges:
        # Copies of a title or a name would look like a header, so only ranges in rows of data are filled,
        # and only a number is copied to other columns.
        if top < shape[0] and left < shape[1] and any(map(has_number, range(shape[0])[top : bottom + 1])):
            stop = right + 1 if is_number(_format_cell(rows[top][left])) else left + 1
            indices[top : bottom + 1, left:stop] = indices[top, left]
    return indices.ravel()


def _format_cell(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else str(cell)


def _load_sheet(workbook: CalamineWorkbook, sheet: str | int) -> CalamineSheet:
    names = workbook.sheet_names
    if sheet not in names and str(sheet).isdecimal():
        sheet = int(sheet)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        sheet = names[sheet]
    if sheet not in names:
        raise InputError(t"it has no sheet {sheet!r}. Pass one of {names} as {Argument('sheet')}.")
    try:
        return workbook.get_sheet_by_name(str(sheet), load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(str(sheet), load_merged_cells=False)


def _find_data_sheet(workbook: CalamineWorkbook) -> CalamineSheet:
    """Return the only visible sheet of `workbook` that contains a table."""
    sheets = [
        _load_sheet(workbook, metadata.name)
        for metadata in workbook.sheets_metadata
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in sheets if sheet.height]
    # Cover sheets and descriptions contain few numbers.
    sheets = [sheet for sheet in sheets if _has_numeric_column(sheet)] or sheets
    if not sheets:
        raise ValueError("its visible sheets are empty.")
    if len(sheets) > 1:
        names = [sheet.name for sheet in sheets]
        raise InputError(
            t"the sheets {names} each contain a table. Select one, as in {Argument('sheet', names[0])}."
        )
    return sheets[0]


def _has_numeric_column(sheet: CalamineSheet) -> bool:
    """Return whether at least half of the cells in some column of `sheet` are numbers."""
    rows = sheet.to_python(nrows=_SHEET_SAMPLE_ROW_COUNT)
    return any(
        sum(is_number(str(cell)) for cell in column) >= max(2, len(rows) / 2)
        for column in zip(*rows, strict=True)
    )
