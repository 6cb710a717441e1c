"""`write_table`, which writes a file atomically and never converts text to a formula."""

import math
import os
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import chain
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError
lazy from xlsxwriter.worksheet import Worksheet

from .._utils.atomic_write import write_atomically
from .formulas import escape_formula

type Writer = Callable[[pd.DataFrame, Path], None]

# The limits of the xlsx format.
_MAX_SHEET_ROW_COUNT = 1_048_576
_MAX_SHEET_COLUMN_COUNT = 16_384
_MAX_CELL_LENGTH = 32_767


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table as a CSV, TSV, Excel or Parquet file.

    Text never becomes a formula. In CSV and TSV files, text that starts like a formula is prefixed with an
    apostrophe, which `read_table` removes.

    Parameters
    ----------
    frame : DataFrame
        The table. Its index is not written.
    path : str or path-like
        The file to write, whose suffix selects the format: ".csv", ".tsv", ".xlsx" or ".parquet". A failure
        or an interrupt leaves an existing file unchanged.

    Raises
    ------
    ValueError
        If the suffix is not supported, or the table exceeds the limits of an xlsx sheet.
    OSError
        If `path` cannot be written.

    Examples
    --------
    >>> import pandas as pd
    >>> from surrogates.tables import read_table, write_table
    >>> write_table(pd.DataFrame({"mix": ["=A1", "B"], "strength": [79.9, 44.3]}), "results.csv")
    >>> read_table("results.csv").to_dict("list")
    {'mix': ['=A1', 'B'], 'strength': [79.9, 44.3]}
    """
    writer = get_writer(Path(path))
    with write_atomically(path) as temporary_path:
        try:
            writer(frame.set_axis([str(name) for name in frame.columns], axis=1), temporary_path)
        except ValueError as error:
            raise ValueError(f"Cannot write {Path(path).name}: {error}") from error


def get_writer(path: Path) -> Writer:
    """Return the writer for the suffix of `path`, or raise if there is none."""
    if path.suffix.lower() not in _WRITERS:
        raise ValueError(f"Cannot write {path.name}: the name must end in one of {', '.join(_WRITERS)}.")
    return _WRITERS[path.suffix.lower()]


def write_csv(frame: pd.DataFrame, destination: Path | BinaryIO, separator: str = ",") -> None:
    """Write `frame` to `destination`, and escape the text that starts like a formula."""
    frame = frame.rename(columns=escape_formula)
    strings = list(frame.columns)
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biufmM":
            cells = [escape_formula(cell) for cell in column]
            frame.isetitem(index, pd.Series(cells, frame.index, dtype=object))
            strings += map(str, cells)
    # Excel needs a byte-order mark to detect UTF-8, but some programs mishandle one, so ASCII omits it.
    encoding = "ascii" if all(map(str.isascii, strings)) else "utf-8-sig"
    # With this line terminator, the csv module quotes cells that contain either of its characters.
    frame.to_csv(destination, sep=separator, index=False, encoding=encoding, lineterminator="\r\n")


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) >= _MAX_SHEET_ROW_COUNT or frame.shape[1] > _MAX_SHEET_COLUMN_COUNT:
        raise ValueError(
            f"a sheet is limited to {_MAX_SHEET_ROW_COUNT - 1:,} rows and "
            f"{_MAX_SHEET_COLUMN_COUNT:,} columns. Write .csv or .parquet."
        )
    # After a failure, XlsxWriter leaves its files open, and their finalizers would print the error again.
    # The archive is therefore built in memory, and the sheet's temporary files are closed here.
    archive = BytesIO()
    with TemporaryDirectory(prefix=".writing-", dir=path.parent) as directory:
        workbook = Workbook(archive, {"constant_memory": True, "tmpdir": directory})
        sheet = workbook.add_worksheet()
        try:
            _write_cells(frame, sheet)
            workbook.close()
        except FileCreateError as error:
            os_error = error.args[0]
            traceback.clear_frames(os_error.__traceback__)  # finalizes the ZIP writer before `archive`
            raise os_error from None
        finally:
            for file in sheet.fh, sheet.row_data_fh:
                with suppress(OSError):
                    file.close()
    path.write_bytes(archive.getbuffer())


def _write_cells(frame: pd.DataFrame, sheet: Worksheet) -> None:
    for row, cells in enumerate(chain([frame.columns], frame.itertuples(index=False, name=None))):
        for column, cell in enumerate(cells):
            if isinstance(cell, bool | np.bool_):
                sheet.write_boolean(row, column, cell)
            elif isinstance(cell, Real) and math.isfinite(cell):
                sheet.write_number(row, column, float(cell))
            elif pd.isna(cell) is True:
                continue
            elif len(text := str(cell)) > _MAX_CELL_LENGTH:
                raise ValueError(
                    f"the text in row {row + 1}, column {column + 1} exceeds "
                    f"the limit of {_MAX_CELL_LENGTH:,} characters in a cell. Write .csv or .parquet."
                )
            elif text.startswith("<r>"):  # write_string would treat this as rich-text XML.
                sheet.write_rich_string(row, column, text[0], text[1], text[2:])
            else:
                sheet.write_string(row, column, text)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    # A Parquet column has one type, so a mixture of numbers and strings is converted to strings.
    mixed_names = [
        name for name, column in frame.items() if infer_dtype(column) in ("mixed", "mixed-integer")
    ]
    frame.astype(dict.fromkeys(mixed_names, "string")).to_parquet(path, index=False)


_WRITERS: dict[str, Writer] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
