"""Reading and writing of delimited text files, workbooks and Parquet files."""

from .read import read_table
from .write import write_table

__all__ = ["read_table", "write_table"]
