"""The cell properties of an xlsx sheet that Calamine does not expose: percent formats and formulas."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
lazy from openpyxl import load_workbook

from .._utils.arrays import Bools
from .._utils.warning_filters import ignore_warnings

_FORMAT_SAMPLE_ROW_COUNT = 200  # the search for percent formats stops if these rows have none
_SCAN_BYTE_COUNT = 2**24
# A percent sign is a literal if it is quoted, bracketed or escaped, or is padding (_%) or fill (*%).
_FORMAT_LITERAL_PATTERN = re.compile(r'".*?"|\[.*?\]|[\\_*].')
# Libraries that do not evaluate formulas store no result, or store 0 and request a calculation on loading.
_FORMULA_END = rb"(?:</f>|<f [^>]*/>)\s*"
_NO_RESULT_PATTERN = re.compile(_FORMULA_END + rb"(?:</c>|<v ?/>|<v></v>)")
_ZERO_RESULT_PATTERN = re.compile(_FORMULA_END + rb"<v>0</v>")
_CALCULATION_REQUEST_PATTERN = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


def load_percent_mask(path: Path, sheet_name: str, shape: tuple[int, int]) -> Bools | None:
    """Return whether each cell has a percent format, or None if the formats cannot be read."""
    is_percentage = np.zeros(shape, bool)
    try:
        with _open_rows(path, sheet_name, shape) as cell_rows:
            for index, row in enumerate(cell_rows):
                is_percentage[index] = [
                    "%" in _FORMAT_LITERAL_PATTERN.sub("", cell.number_format or "") for cell in row
                ]
                if index == _FORMAT_SAMPLE_ROW_COUNT and not is_percentage.any():
                    break
    except Exception:  # openpyxl has no dedicated exception class for unreadable files.
        return None
    return is_percentage


def find_uncomputed_formulas(path: Path, sheet_name: str, rows: list[list]) -> list[tuple[int, int]]:
    """Return the row and column indices of the formulas that have no result in `rows`, the stored values."""
    if not is_zipfile(path):
        return []
    # openpyxl is slow, so the XML is screened first.
    with ZipFile(path) as archive:
        is_stale = _search_archive(archive, "xl/workbook.xml", _CALCULATION_REQUEST_PATTERN)
        patterns = [_NO_RESULT_PATTERN, _ZERO_RESULT_PATTERN] if is_stale else [_NO_RESULT_PATTERN]
        if not any(_search_archive(archive, r"xl/worksheets/[^/]*\.xml", pattern) for pattern in patterns):
            return []
    try:
        with _open_rows(path, sheet_name) as cell_rows:
            results = {
                (i, j): rows[i][j] if i < len(rows) and j < len(rows[i]) else None
                for i, row in enumerate(cell_rows)
                for j, cell in enumerate(row)
                if cell.data_type == "f"
            }
    except Exception as error:  # as in `load_percent_mask`
        raise ValueError(f"its formulas cannot be verified ({error}). Save it again, or as CSV.") from error
    # One nonzero result in a column shows that the library was given that column's results.
    computed_columns = {j for (_, j), result in results.items() if result}
    return [
        (i, j)
        for (i, j), result in results.items()
        if result is None or (is_stale and result == 0 and j not in computed_columns)
    ]


@contextmanager
def _open_rows(
    path: Path, sheet_name: str, shape: tuple[int, int] | None = None
) -> Iterator[Iterator[tuple]]:
    with path.open("rb") as file, ignore_warnings(UserWarning):
        worksheet = load_workbook(file, read_only=True, keep_links=False)[sheet_name]
        worksheet.reset_dimensions()  # Some programs store incorrect dimensions.
        yield worksheet.iter_rows(1, shape[0], 1, shape[1]) if shape else worksheet.iter_rows()


def _search_archive(archive: ZipFile, name_pattern: str, pattern: re.Pattern[bytes]) -> bool:
    for name in archive.namelist():
        if re.fullmatch(name_pattern, name):
            with archive.open(name) as file:
                previous_chunk = b""
                while chunk := file.read(_SCAN_BYTE_COUNT):
                    if pattern.search(previous_chunk + chunk):
                        return True
                    previous_chunk = chunk[chunk.rfind(b"<c ") :]  # the last cell may be incomplete
    return False
