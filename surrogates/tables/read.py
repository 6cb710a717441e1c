"""`read_table`, which selects a reader by the file's signature and parses the table in its result."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from .._utils.errors import Argument, InputError
from .limits import check_size
lazy from .fast_path import try_read_regular_csv
lazy from .frame import build_frame
lazy from .layout import Layout
lazy from .missing_codes import check_missing_codes, mask_missing_codes
lazy from .parquet import read_parquet
lazy from .text import read_text
lazy from .workbook import read_workbook

_PARQUET_SIGNATURE = b"PAR1"
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # Zip (xlsx, xlsb, ods) and OLE (xls)


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header: int | Literal["auto"] | None = "auto",
    skip_rows: Collection[int] = (),
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    percent: Literal["fraction", "number"] | None = None,
    blanks: Collection[str] | None = None,
    pad: bool = False,
    encoding: str | None = None,
    numbered: bool = False,
) -> pd.DataFrame:
    r"""Read a table from a CSV, TSV, whitespace-separated, Excel, OpenDocument or Parquet file.

    The format, header and number format are detected from the content. Row numbers start at 1, as in a
    spreadsheet.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    sheet : str or int, optional
        The name or 0-based index of a workbook's sheet. The default is the only sheet that contains a table.
    header : int, "auto" or None, default="auto"
        The number of the row that contains the column names, or None if there is no header.
    skip_rows : collection of int, default=()
        The numbers of the rows to skip.
    separator : str, optional
        The character between the cells of a text file. " " means any sequence of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark. The other character is then the thousands separator.
    percent : {"fraction", "number"}, optional
        Whether 10% is read as 0.1 ("fraction", as in a spreadsheet) or as 10 ("number"). The default is
        "number" if the column's name contains "%", "percent" or "pct", and otherwise "fraction".
    blanks : collection of str, optional
        The strings that denote a missing value. They replace the default markers, such as "-" and "n/a".
        A number matches in any notation. Without `blanks`, a common code such as -999 that is far from the
        other values of its column is an error.
    pad : bool, default=False
        Whether to pad rows that have too few cells with missing values.
    encoding : str, optional
        The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.
    numbered : bool, default=False
        Whether to index the rows by their numbers in the file, instead of by 0, 1, 2 and so on.

    Returns
    -------
    DataFrame
        The table. `attrs["notes"]` is a list of sentences that report skipped rows, renamed columns and
        assumptions. A numeric column with some non-numeric strings has the object dtype, with floats for the
        numbers.

    Raises
    ------
    ValueError
        If the file is corrupt, too large or ambiguous. For an ambiguity, the message names its location and
        the argument that resolves it.

    Examples
    --------
    >>> from pathlib import Path
    >>> import surrogates as sg
    >>> _ = Path("tests.csv").write_text("Tests of May\nwater;strength\n162,5;79,9\n228;n/a\n192;44,3\n")
    >>> table = sg.read_table("tests.csv")
    >>> table.to_dict("list")
    {'water': [162.5, 228.0, 192.0], 'strength': [79.9, nan, 44.3]}
    >>> table.attrs["notes"]
    ["Skipped row 1 ('Tests of May'): above the table."]
    """
    _check_options(header, separator, decimal, percent)
    path = Path(path).expanduser()
    with path.open("rb") as file:
        signature = file.read(4)
    notes: list[str] = []
    markers: list[str] = []
    if blanks is not None:
        blanks = [blanks] if isinstance(blanks, str) else [str(marker) for marker in blanks]
    options = (sheet, separator, decimal, percent, blanks, encoding)
    uses_defaults = header == "auto" and not len(skip_rows) and all(option is None for option in options)
    regular_frame = None
    try:
        check_size(bytes=path.stat().st_size)
        if sheet is not None and signature not in _WORKBOOK_SIGNATURES:
            raise InputError(t"it is not a workbook, so it has no sheets. Omit {Argument('sheet')}.")
        if signature == _PARQUET_SIGNATURE:
            frame = read_parquet(path)
            frame.index += 1
        elif uses_defaults and (regular_frame := try_read_regular_csv(path, numbered)) is not None:
            frame = regular_frame
        else:
            if signature in _WORKBOOK_SIGNATURES:
                grid = read_workbook(path, sheet, notes)
            else:
                grid = read_text(path.read_bytes(), encoding, separator, header, notes)
            if blanks is not None:
                grid.mark_missing_values(blanks)
            rows = np.flatnonzero(grid.value_counts)
            rows = rows[~np.isin(rows + 1, list(skip_rows))]
            if not len(rows):
                raise ValueError("it is empty.")
            layout = Layout(grid, rows, header, pad, notes)
            frame = build_frame(layout, decimal, percent, notes)
            # Formulas in titles and totals are irrelevant, but a row of nothing else looks empty.
            if grid.uncomputed_cells:
                grid.check_formulas({*np.setdiff1d(rows, layout.data_rows), *(row - 1 for row in skip_rows)})
            frame.index, markers = pd.Index(layout.data_rows + 1), grid.find_missing_markers()
        if blanks is not None:
            mask_missing_codes(frame, blanks)
        elif regular_frame is None:  # the fast path returns no frame that has a code
            check_missing_codes(frame, markers)
    except ValueError as error:
        problem, advice = (error.problem, error.advice) if isinstance(error, InputError) else (error, "")
        raise InputError(t"Cannot read {path.name}: {problem}", advice) from error.__cause__
    if not numbered:
        frame.index = pd.RangeIndex(len(frame))
    frame.attrs["notes"] = notes
    return frame


def _check_options(header: object, separator: str | None, decimal: object, percent: object) -> None:
    if header not in ("auto", None) and not (type(header) is int and header >= 1):
        raise InputError(t"{Argument('header')} must be a row number from 1, None or 'auto', not {header!r}.")
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(t"{Argument('separator')} must be one character, such as ';', not {separator!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(t"{Argument('decimal')} must be '.' or ',', not {decimal!r}.")
    if percent not in (None, "fraction", "number"):
        raise InputError(t"{Argument('percent')} must be 'fraction' or 'number', not {percent!r}.")
