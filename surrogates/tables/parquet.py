"""Reading of Parquet files, which store their column names and types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import infer_dtype

from .limits import check_size


def read_parquet(path: Path) -> pd.DataFrame:
    with _translate_errors():
        metadata = pq.read_metadata(path)
    row_count, column_count = metadata.num_rows, metadata.num_columns
    check_size(rows=row_count, columns=column_count, cells=row_count * column_count)
    with _translate_errors(), pq.ParquetFile(path) as file:
        frame = file.read().to_pandas(date_as_object=False)
    # A named index is one of the user's columns, unless it is a copy of one.
    if any(frame.index.names):
        for level, name in reversed(list(enumerate(frame.index.names))):
            values = frame.index.get_level_values(level)
            if name not in frame or not values.equals(pd.Index(frame[name])):
                name = f"level_{level}" if name is None else name
                frame.insert(0, f"{name} (index)" if name in frame else name, values)
    # pandas has no dtype for a time of day, so it becomes the duration since midnight.
    for index, (_, column) in enumerate(frame.items()):
        if infer_dtype(column) == "time":
            frame.isetitem(index, pd.to_timedelta(column.map(str, na_action="ignore")))
    return frame.reset_index(drop=True)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise ValueError(f"the Parquet file is corrupt ({error}). Export it again.") from error
