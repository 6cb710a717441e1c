"""Conversion of a grid and its layout to a DataFrame."""

from collections import Counter

import pandas as pd

from .._utils.errors import Argument, Message
from .column import Column, PercentMode
from .formulas import unescape_formula
from .layout import Layout
from .limits import check_size
from .totals import TOTAL_PATTERN, find_totals


def build_frame(
    layout: Layout, decimal: str | None, percent: PercentMode | None, notes: list[str]
) -> pd.DataFrame:
    """Parse the data rows of `layout`. Totals among them, which only parsing reveals, are removed from it."""
    column_notes: list[str] = []
    frame = _parse_columns(layout, decimal, percent, column_notes)
    total_indices, unverified_indices = find_totals(frame, layout.find_row_labels(TOTAL_PATTERN))
    for row in layout.data_rows[unverified_indices].tolist():
        notes.append(
            Message(
                t"Kept {layout.grid.describe_row(row)}, because it is not the sum of the rows above. "
                t"If it is not data, pass {Argument('skip_rows', [row + 1])}."
            )
        )
    if not total_indices:
        notes += column_notes
        return frame
    layout.remove_data_rows(total_indices, "a total or a mean of the rows above")
    return _parse_columns(layout, decimal, percent, notes)


def _parse_columns(
    layout: Layout, decimal: str | None, percent: PercentMode | None, notes: list[str]
) -> pd.DataFrame:
    columns = _create_columns(layout, notes)
    table_marks = set() if decimal else {mark for column in columns for mark in column.unambiguous_marks}
    # Programs that write decimal commas separate cells with semicolons or tabs.
    prefer_point = layout.grid.separator in (",", " ") or (
        len(columns) == 1 and layout.sample.row_length == 1
    )
    series_by_name = {
        column.name: column.to_series(
            decimal or column.infer_decimal_mark(table_marks, prefer_point), percent, notes
        )
        for column in columns
    }
    return pd.DataFrame(series_by_name)


def _create_columns(layout: Layout, notes: list[str]) -> list[Column]:
    """Return the columns of `layout` that have a name or a value, with unique names."""
    check_size(cells=len(layout.data_rows) * len(layout.column_names))
    names = [unescape_formula(name) if layout.grid.separator else name for name in layout.column_names]
    columns: list[Column] = []
    header_names, assigned_names, collision_counts = set(names), set(), Counter[str]()
    for index, name in enumerate(names):
        column = Column(layout.grid, layout.data_rows, index, name or f"x{len(columns) + 1}")
        if not name and not column.has_value.any():
            continue
        base_name = column.name
        while column.name in assigned_names or (column.name != name and column.name in header_names):
            collision_counts[base_name] += 1
            column.name = f"{base_name} ({collision_counts[base_name] + 1})"
        if column.name != name and layout.header_row is not None:
            notes.append(f"Named column {index + 1} {column.name!r}: its name is missing or duplicated.")
        assigned_names.add(column.name)
        columns.append(column)
    return columns
