"""Parsing of the values in a user's table as numbers or as category labels."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from numbers import Number, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
lazy import narwhals.stable.v2 as nw
lazy import pandas as pd

from .._utils.arrays import Floats, Ints
from .._utils.errors import Argument, ArgumentTypeError, InputError, Message

# An array, a pandas, polars or pyarrow table, a dict of columns, or a list of rows (also dicts or Series).
type TableLike = ArrayLike | pd.DataFrame | Mapping[str, object] | Iterable[object]

CATEGORY_ADVICE = Message(t"If the column is categorical, declare it with {Argument('dtype', 'category')}.")

_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,2}([./-])\d{1,2}\1\d{4}\b.*")
_TEMPORAL_COLUMN_MESSAGE = "Column {!r} holds dates or durations. Convert it to a number, such as days."


@dataclass(frozen=True)
class Table:
    """A column-wise view of an array, a list of rows or a DataFrame."""

    values: Any  # a 2-D array or a DataFrame
    column_names: list[str] | None
    row_labels: Sequence

    @classmethod
    def from_data(cls, data: Any, argument: str = "X") -> Table:
        """Wrap `data`. `argument` is its name in error messages."""
        if issparse(data):
            raise TypeError(f"Sparse input is not supported. Pass {argument}.toarray().")
        if is_pandas(data := convert_named_rows(data, argument)):
            frame = data.to_frame() if data.ndim == 1 else data
            labels = frame.columns.tolist()
            has_default_labels = labels == list(range(len(labels)))
            column_names = None if has_default_labels else [str(label) for label in labels]
            # A label of a MultiIndex would print its integers as np.int64(1).
            return cls(frame, column_names, frame.index.to_flat_index())
        values = convert_to_array(data, argument)
        if values.ndim != 2:
            raise ValueError(
                f"{argument} must be a table of rows and columns, but has shape {values.shape}. Reshape your "
                f"data: np.reshape({argument}, (-1, 1)) for one input, or [{argument}] for one row."
            )
        names = [str(name) for name in data.columns] if hasattr(data, "columns") else None
        return cls(values, names, range(len(values)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def get_column(self, index: int) -> Any:
        return self.values.iloc[:, index] if is_pandas(self.values) else self.values[:, index]

    def slice_rows(self, rows: slice) -> Table:
        if rows == slice(None):
            return self
        values = self.values.iloc[rows] if is_pandas(self.values) else self.values[rows]
        return Table(values, self.column_names, self.row_labels[rows])


def is_pandas(data: object) -> bool:
    # A user who has a DataFrame has imported pandas, and other users are spared the import time.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series)


def is_named_row(row: object) -> bool:
    return isinstance(row, Mapping) or hasattr(row, "_fields") or is_pandas(row)


def convert_to_pandas(data: Any, argument: str) -> Any:
    """Convert a table or column of another data frame library to pandas, and return other `data` unchanged.

    NumPy would drop the column names and the categorical dtypes. `argument` is the name in error messages.
    """
    if isinstance(data, np.ndarray | Sequence | Mapping | Number | None) or is_pandas(data):
        return data
    if nw.dependencies.is_into_lazyframe(data):
        raise ArgumentTypeError(
            f"{argument} is a lazy frame, whose rows are not computed yet. Collect it first, as with "
            f"{argument}.collect() in polars."
        )
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    # narwhals has no wrapper for a record batch or an unchunked array, but reads their Arrow interfaces.
    if not isinstance(frame, nw.DataFrame | nw.Series):
        if hasattr(data, "__arrow_c_stream__"):
            frame = nw.from_arrow(data, backend="pyarrow")
        elif hasattr(data, "__arrow_c_array__"):
            frame = nw.new_series("", data, backend="pyarrow")
        else:
            return data
    if isinstance(frame, nw.Series):
        # Series.to_pandas would drop the dictionary encoding of an Arrow array.
        return convert_to_pandas(frame.to_frame(), argument).iloc[:, 0].rename(frame.name or None)
    # The conversion goes through Arrow, which has no 128-bit integers.
    wide_integers = [name for name, dtype in frame.schema.items() if dtype in (nw.Int128, nw.UInt128)]
    if wide_integers:
        frame = frame.with_columns(frame[name].cast(nw.Decimal(scale=0)) for name in wide_integers)
    return frame.to_pandas()


def convert_named_rows(data: Any, argument: str = "X") -> Any:
    """Convert rows or columns with names to a DataFrame, because an array would silently drop the names."""
    if isinstance(data, Mapping):
        if not any(map(np.ndim, data.values())):
            return pd.DataFrame([data])
        columns = {}
        for name, values in data.items():
            column = convert_to_pandas(values, argument)
            # A converted column has no row labels, so pandas must not align it with the other columns.
            columns[name] = values if column is values else column.array
        return pd.DataFrame(columns)
    if isinstance(data, list | tuple) and data and is_named_row(data[0]) and np.ndim(data[0]) < 2:
        return pd.DataFrame(list(data))
    return convert_to_pandas(data, argument)


def convert_to_array(data: Any, argument: str) -> np.ndarray:
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {argument} differ in length.") from error
    # NumPy converts every value of a list that mixes numbers and strings to a string.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def parse_numbers(column: Any, name: str, row_labels: Sequence, strings_are_missing: bool = False) -> Floats:
    """Return `column` as floats, with NaN for missing values."""
    numbers, strings = _split_numbers_and_strings(column, name)
    if strings and not strings_are_missing:
        row, string = next(iter(strings.items()))
        raise InputError(
            f"Column {name!r} is numeric, but row {row_labels[row]} is {string!r}. Correct that value or "
            "leave it empty.",
            CATEGORY_ADVICE,
        )
    if np.isinf(numbers).any():
        raise ValueError(
            f"Column {name!r} is infinite (inf) in row {row_labels[int(np.isinf(numbers).argmax())]}. "
            "Correct or drop that row."
        )
    return numbers


def is_categorical(column: Any, name: str) -> bool:
    """Return whether `column` has the category dtype or mostly non-numeric strings."""
    if column.dtype.name == "category":
        return True
    numbers, strings = _split_numbers_and_strings(column, name)
    numbers = numbers[~np.isnan(numbers)]
    # One string such as "unknown" may fill most of a numeric column, so distinct values are counted too.
    return len(strings) > len(numbers) and len(set(strings.values())) >= len(np.unique(numbers))


def parse_labels(column: Any) -> list[str]:
    """Return each value as a normalized string, with "" for missing values."""
    return [
        "" if _is_missing(value) else _normalize_label(value) for value in np.asarray(column, dtype=object)
    ]


def are_dates(labels: list[str]) -> bool:
    """Return whether over 90% of the first 1,000 labels are dates."""
    first_labels = labels[:1000]
    return sum(_DATE_PATTERN.fullmatch(label) is not None for label in first_labels) > 0.9 * len(first_labels)


def encode_labels(labels: list[str], categories: list[str]) -> Ints:
    """Return the case-insensitive index of each label in `categories`, or -1."""
    code_by_category = {category.casefold(): code for code, category in enumerate(categories)}
    return np.array([code_by_category.get(label.casefold(), -1) for label in labels], dtype=np.intp)


def _normalize_label(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return " ".join(unicodedata.normalize("NFKC", str(value)).split())


def _is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _split_numbers_and_strings(column: Any, name: str) -> tuple[Floats, dict[int, str]]:
    """Return the numeric values of `column`, and its non-numeric strings by row index."""
    kind = column.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}.")
    if kind in "mM":
        raise ValueError(_TEMPORAL_COLUMN_MESSAGE.format(name))
    if kind in "biuf":
        if is_pandas(column):
            return column.to_numpy(dtype=float, na_value=np.nan), {}
        return np.asarray(column, dtype=float), {}
    numbers, strings = np.full(len(column), np.nan), {}
    for row, value in enumerate(np.asarray(column, dtype=object)):
        if isinstance(value, Real) or not _is_missing(value):
            try:
                # float() reads "1_2" as 12, but such a value is a label.
                numbers[row] = float(value.replace("_", " ") if isinstance(value, str) else value)
            except ValueError:
                strings[row] = value
            except TypeError as error:
                if isinstance(value, date | time | timedelta):
                    raise ValueError(_TEMPORAL_COLUMN_MESSAGE.format(name)) from None
                raise TypeError(f"Column {name!r} holds {value!r}: {error}") from None
    return numbers, strings
