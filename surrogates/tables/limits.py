"""The size limits of a table."""

MAX_COUNTS = {"bytes": 4_000_000_000, "rows": 20_000_000, "columns": 20_000, "cells": 500_000_000}


def check_size(**counts: int) -> None:
    """Raise if one of `counts` exceeds the entry of `MAX_COUNTS` with the same key."""
    for unit, count in counts.items():
        if count > MAX_COUNTS[unit]:
            raise ValueError(
                f"it has {count:,} {unit}, and the limit is {MAX_COUNTS[unit]:,}. Save a subset of the table."
            )
