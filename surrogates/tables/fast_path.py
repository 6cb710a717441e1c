"""A fast path for large, regular CSV files, whose numbers Arrow parses without storing them as text."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from .column import MAX_EXACT_INTEGER, Column, create_numeric_series
from .frame import build_frame
from .grid import MISSING_VALUE_MARKERS, Grid
from .layout import SUBTOTAL_PATTERN, SUMMARY_PATTERN, Layout
from .limits import check_size
from .missing_codes import find_missing_codes
from .row_sample import SAMPLE_ROW_COUNT
from .text import read_text
from .totals import TOTAL_PATTERN

MIN_BYTE_COUNT = 1_000_000  # the general reader is fast enough for smaller files

# Quotes, the level "+" of a coded factor, and the labels of totals require the general reader.
_UNSUPPORTED_PATTERN = f'"|^ *[+] *$|{SUBTOTAL_PATTERN}|{TOTAL_PATTERN}'


def try_read_regular_csv(path: Path, numbered: bool) -> pd.DataFrame | None:
    """Return the same frame as the general reader, or None if the file at `path` requires that reader."""
    if path.stat().st_size < MIN_BYTE_COUNT:
        return None
    try:
        column_types = _infer_column_types(path)
        if column_types is None:
            return None
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=list(column_types), skip_rows=1),
            # Ignoring an empty line would shift the numbers of the subsequent rows.
            csv.ParseOptions(quote_char=False, ignore_empty_lines=not numbered),
            csv.ConvertOptions(column_types=column_types, null_values=["", *MISSING_VALUE_MARKERS]),
        )
    except ValueError:  # This includes ArrowInvalid. The general reader handles or reports the cause.
        return None
    check_size(rows=len(table), cells=len(table) * len(column_types))
    series_by_name, has_number = {}, np.zeros(len(table), bool)
    for name, cells in zip(column_types, table.columns, strict=True):
        if cells.type == pa.float64():
            numbers = np.require(cells.to_numpy(), requirements="W")
            is_missing = np.isnan(numbers)
            if is_missing.sum() != cells.null_count or (np.abs(numbers) >= MAX_EXACT_INTEGER).any():
                return None
            has_number |= ~is_missing
            series_by_name[name] = create_numeric_series(numbers)
        elif (strings := _try_parse_strings(cells.combine_chunks(), name)) is None:
            return None
        else:
            series_by_name[name] = strings
    frame = pd.DataFrame(series_by_name, copy=False)
    frame.index += 2 * numbered  # the header is row 1
    # The error for a missing-value code lists the file's other markers, which only the general reader knows.
    return frame if has_number.all() and not find_missing_codes(frame) else None


def _infer_column_types(path: Path) -> dict[str, pa.DataType] | None:
    """Return the types by column name, if the file starts with a header and comma-separated data rows."""
    notes: list[str] = []
    with path.open("rb") as file:
        prefix = b"".join(islice(file, SAMPLE_ROW_COUNT))
    grid = read_text(prefix, encoding=None, separator=None, header="auto", notes=notes)
    rows = np.flatnonzero(grid.value_counts)
    if grid.separator != "," or len(rows) < SAMPLE_ROW_COUNT:
        return None
    layout = Layout(grid, rows, header="auto", pad=False, notes=notes)
    frame = build_frame(layout, decimal=None, percent=None, notes=notes)
    if notes or frame.shape != (SAMPLE_ROW_COUNT - 1, grid.row_lengths[0]):
        return None
    return {
        name: pa.float64() if dtype.kind in "if" else pa.large_string()
        for name, dtype in frame.dtypes.items()
    }


def _try_parse_strings(cells: pa.Array, name: str) -> pd.Series | None:
    grid = Grid(pa.ListArray.from_arrays(np.arange(len(cells) + 1), cells))
    column = Column(grid, np.arange(len(cells)), 0, name)
    has_unsupported_cell = pc.match_substring_regex(cells, _UNSUPPORTED_PATTERN).true_count
    if has_unsupported_cell or column.is_numeric or SUMMARY_PATTERN.fullmatch(grid.cells[-1].as_py()):
        return None
    return column.to_series(decimal=".", percent=None, notes=[])
