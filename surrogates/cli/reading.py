"""Reading of the table that a command receives."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..tables import read_table
from .messages import print_message, render_message


def read_input_table(path: Path, read_options: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """Read the table at `path`, print its notes, and return both. The notes name command-line options."""
    # With the file's row numbers as the index, the library's messages use those numbers too.
    frame = read_table(path, numbered=True, **read_options)
    notes = [render_message(note) for note in frame.attrs["notes"]]
    for note in notes:
        print_message(note)
    return frame.rename(columns=str), notes
