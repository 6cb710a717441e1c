"""Output of a study's tables and figures to a directory."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd


def write_table(output_directory, name, table, title):
    """Print `table` under `title`, and save it as `name`.md with its index as the first column."""
    formatted = table.map(lambda value: value if isinstance(value, str) else format_number(value))
    header = [table.index.name or "", *formatted.columns]
    alignments = [":--"] + ["--:"] * formatted.shape[1]
    text = "".join(
        f"| {' | '.join(map(str, row))} |\n" for row in [header, alignments, *formatted.itertuples()]
    )
    (Path(output_directory) / f"{name}.md").write_text(text, encoding="utf-8")
    print(f"\n{title}\n{formatted.to_string(index_names=False)}", flush=True)


def format_number(value):
    """Format `value` with at least three significant digits, or as "-" if it is missing."""
    if pd.isna(value):
        return "-"
    if isinstance(value, int | np.integer) or 100 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def create_subplots(row_count, column_count, width=3.4, height=3.3, **options):
    """Return a figure with panels of `width` x `height` inches, and its axes in row-major order."""
    figure_size = (width * column_count, height * row_count)
    figure, axes = plt.subplots(
        row_count, column_count, figsize=figure_size, layout="constrained", squeeze=False, **options
    )
    return figure, axes.ravel()


def write_figure(output_directory, name, figure):
    """Save `figure` as `name`.png, and close it."""
    figure.savefig(Path(output_directory) / f"{name}.png", dpi=90, bbox_inches="tight")
    plt.close(figure)
