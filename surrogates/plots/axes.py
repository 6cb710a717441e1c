"""The creation, layout and labeling of Axes, shared by all plots."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
lazy import matplotlib.pyplot as plt

type PanelsLike = Axes | Sequence[Axes] | np.ndarray  # one Axes to subdivide, or one Axes for each panel

# Text properties for the user's names: "cost in $ per $" must not be parsed as a formula.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

MAX_BAR_COUNT = 30

_MAX_PANEL_COUNT = 120
_ROW_LABEL_WIDTH = 34  # in characters
_DENSE_POINT_COUNT = 2000


def get_or_create_axes(ax: Axes | None, width: float = 5.0, height: float = 4.0) -> Axes:
    """Return `ax`, or if it is None the Axes of a new figure of `width` by `height` inches."""
    if ax is None:
        return _create_figure(width, height).subplots()
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def get_or_create_panels(ax: PanelsLike | None, panel_count: int) -> list[Axes]:
    """Return `panel_count` Axes: those in `ax`, a grid that replaces a single `ax`, or a new figure's."""
    if not 1 <= panel_count <= _MAX_PANEL_COUNT:
        raise ValueError(
            f"A figure holds 1 to {_MAX_PANEL_COUNT} panels, not {panel_count}. Select inputs with columns=."
        )
    if ax is not None and (panel_count == 1 or not isinstance(ax, Axes)):
        panels = list(np.asarray(ax).ravel())
        if len(panels) < panel_count:
            raise ValueError(f"ax holds {len(panels)} Axes, but there are {panel_count} columns to draw.")
        return panels[:panel_count]
    row_count = math.ceil(panel_count / max(4, math.ceil(math.sqrt(panel_count))))
    column_count = math.ceil(panel_count / row_count)
    if ax is None:
        figure = _create_figure(0.8 + 2.5 * column_count, 0.3 + 2.5 * row_count)
        grid = figure.add_gridspec(row_count, column_count)
        return [figure.add_subplot(grid[index]) for index in range(panel_count)]
    ax.set_axis_off()
    if (subplot_spec := ax.get_subplotspec()) is None:
        origins = (
            (index % column_count / column_count, 1 - (index // column_count + 0.8) / row_count)
            for index in range(panel_count)
        )
        return [ax.inset_axes((*origin, 0.85 / column_count, 0.75 / row_count)) for origin in origins]
    subgrid = subplot_spec.subgridspec(row_count, column_count)
    return [ax.figure.add_subplot(subgrid[index]) for index in range(panel_count)]


def share_y_axis(panels: list[Axes], label: str) -> Axes | np.ndarray:
    """Give `panels` the same y limits and `label` the first column. Return an array, or the only panel."""
    low, high = min(ax.get_ylim()[0] for ax in panels), max(ax.get_ylim()[1] for ax in panels)
    for ax in panels:
        ax.set_ylim(low, high)
        subplot_spec = ax.get_subplotspec()
        if ax is panels[0] or (subplot_spec is not None and subplot_spec.is_first_col()):
            ax.set_ylabel(wrap_label(label, 20, max_lines=4), **PLAIN_TEXT)
        else:
            ax.tick_params(labelleft=False)
    return panels[0] if len(panels) == 1 else np.array(panels, dtype=object)


def set_axis_labels(ax: Axes, x_label: str, y_label: str | None = None, width: int = 44) -> None:
    """Set the labels of `ax` as plain text, wrapped at `width` characters."""
    ax.set_xlabel(wrap_label(x_label, width), **PLAIN_TEXT)
    if y_label is not None:
        ax.set_ylabel(wrap_label(y_label, width), **PLAIN_TEXT)


def set_row_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Put `labels` at y = 0, 1, 2 and so on, from the top of `ax` down."""
    wrapped_labels = [wrap_label(label, _ROW_LABEL_WIDTH, max_lines=2) for label in labels]
    ax.set_yticks(range(len(labels)), wrapped_labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def compute_figure_height(row_labels: Sequence[str]) -> float:
    """Return the height in inches that `set_row_labels` needs for `row_labels`."""
    return 1.2 + len(row_labels) * (0.38 if max(map(len, row_labels)) > _ROW_LABEL_WIDTH else 0.26)


def wrap_label(label: object, width: int, max_lines: int = 3) -> str:
    """Wrap `label` at `width` characters, on at most `max_lines` lines."""
    lines = textwrap.wrap(str(label), width)
    if len(lines) > max_lines:
        # The middle is elided, because similar names usually differ at the end.
        suffix = textwrap.wrap(str(label)[::-1], width - 1)[0][::-1]
        lines = [*lines[: max_lines - 1], f"…{suffix}"]
    return "\n".join(lines)


def get_scatter_style(point_count: int) -> dict[str, Any]:
    """Return arguments of `scatter` that keep `point_count` points legible and a vector file small."""
    return {
        "s": np.interp(np.log10(max(point_count, 1)), [1.5, 4], [22, 3]),
        "alpha": 0.7 if point_count < _DENSE_POINT_COUNT else 0.3,
        "linewidths": 0,
        "rasterized": point_count > _DENSE_POINT_COUNT,
    }


def _create_figure(width: float, height: float) -> Figure:
    return plt.figure(figsize=(width, height), layout="constrained")
