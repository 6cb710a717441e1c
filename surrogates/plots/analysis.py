"""Plots of sensitivity indices and of the distribution of the output."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..analysis.errors import UnreliableResultError
from ..analysis.propagation.event import Event
from ..analysis.propagation.propagate import Propagation, propagate
from ..analysis.sensitivity.shapley import shapley
from ..core.surrogate import Surrogate, select_output_model
from ..data.targets import OutputKey
from .axes import (
    MAX_BAR_COUNT,
    PLAIN_TEXT,
    compute_figure_height,
    get_or_create_axes,
    set_axis_labels,
    set_row_labels,
)

_MAX_BIN_COUNT = 80
# The histogram omits this probability in each tail, because a few outliers would compress it into one bin.
_TAIL_PROBABILITY = 2e-4
_BOUNDS_LEVEL = 0.95
# The legend label and the color of each column of a sensitivity table. Later columns are drawn on top.
_STYLE_BY_COLUMN = {
    "total": ("Total (with interactions)", "#aec7e8"),
    "first": ("First order", "C0"),
    "second": ("Second order", "C0"),
    "effect": ("Shapley effect", "C0"),
}


def sensitivities(
    result: pd.DataFrame | Surrogate, *, output: OutputKey = None, ax: Axes | None = None
) -> Axes:
    """Plot the 30 largest sensitivity indices as bars, largest first.

    The error bars extend two standard errors to each side, which include the model's own error. If `shapley`
    rejects a model as unreliable, the plot shows the reason in place of the bars.

    Parameters
    ----------
    result : DataFrame or Surrogate
        A table from `sobol` or `shapley`, or a fitted model, whose Shapley effects are then computed.
    output : str or int, optional
        The name or index of the output, if there are several.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes of the plot.

    Examples
    --------
    >>> import surrogates as sg
    >>> X = sg.design({"load": (0, 3), "span": (0, 1)}, 10)
    >>> model = sg.PCE(degree=1).fit(X, X["load"] + X["span"])
    >>> ax = sg.plots.sensitivities(model)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['load', 'span']
    """
    try:
        table = result if isinstance(result, pd.DataFrame) else shapley(select_output_model(result, output))
    except UnreliableResultError as error:
        return _draw_message(ax, str(error))
    columns = [column for column in _STYLE_BY_COLUMN if column in table]
    if not columns or table.empty:
        raise ValueError(
            "result has no sensitivity indices. Pass the result of sobol or shapley, or a model."
        )
    largest = table.sort_values(columns[0], ascending=False, kind="stable").head(MAX_BAR_COUNT)
    names = [
        " × ".join(map(_truncate_name, name)) if isinstance(name, tuple) else str(name)
        for name in largest.index
    ]
    has_legend = len(columns) > 1
    ax = get_or_create_axes(ax, 6.5, compute_figure_height(names) + 0.3 * has_legend)
    bar_ends = np.zeros(len(names))
    for column in columns:
        label, color = _STYLE_BY_COLUMN[column]
        indices, errors = largest[column].to_numpy(), None
        if f"{column}_error" in largest:
            # An index lies between 0 and 1, so its error bar does too.
            errors = np.clip([indices, 1 - indices], 0, 2 * largest[f"{column}_error"].to_numpy())
        ax.barh(range(len(names)), indices, xerr=errors, color=color, ecolor="0.3", label=label)
        bar_ends = np.maximum(bar_ends, indices + (0 if errors is None else errors[1]))
    for row_index, fractions in enumerate(largest[columns[::-1]].to_numpy()):
        text = " " + " / ".join(f"{fraction:.1%}" for fraction in fractions)
        ax.text(bar_ends[row_index], row_index, text, va="center", fontsize="small", **PLAIN_TEXT)
    ax.set_xlim(0, (1 + 0.22 * len(columns)) * bar_ends.max() or 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.locator_params(axis="x", nbins=5)
    set_row_labels(ax, names)
    x_label = "Fraction of the variance"
    if has_legend:
        ax.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=2, reverse=True, frameon=False, fontsize="small"
        )
    else:
        x_label += f": {_STYLE_BY_COLUMN[columns[0]][0]}"
    if len(largest) < len(table):
        x_label += f" (largest {len(largest)} of {len(table):,})"
    set_axis_labels(ax, x_label)
    return ax


def distribution(
    result: Propagation | Surrogate,
    *,
    below: float | None = None,
    above: float | None = None,
    output: OutputKey = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a histogram of the output, and optionally shade an event.

    Parameters
    ----------
    result : Propagation or Surrogate
        The result of `propagate`, or a fitted model, whose default input distribution is then propagated.
        If `propagate` rejects that distribution as unreliable, the plot shows the reason.
    below, above : float, optional
        The thresholds of an event, as in `Propagation.probability`. The legend gives its probability with
        the 95% bounds of `Propagation.bounds`, whose first call refits the model on folds.
    output : str or int, optional
        The name or index of the output, if there are several.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes of the plot.

    Examples
    --------
    >>> import surrogates as sg
    >>> inputs = {"load": (0, 1)}
    >>> X = sg.design(inputs, 10)
    >>> model = sg.PCE(degree=1, inputs=inputs).fit(X, 2 * X["load"])
    >>> ax = sg.plots.distribution(sg.propagate(model, n=4096), above=1.5)
    >>> ax.get_ylabel()
    'Probability density'
    """
    if not isinstance(result, Propagation):
        try:
            result = propagate(select_output_model(result, output))
        except UnreliableResultError as error:
            return _draw_message(ax, str(error))
    thresholds = [threshold for threshold in (below, above) if threshold is not None]
    # This call can raise, so it precedes the creation of the figure.
    probability_text = _format_probability(result, below, above) if thresholds else ""
    samples = result.samples
    low, high = np.quantile(samples, [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY], method="nearest")
    if high - low <= 1e-12 * abs(high):
        low, high = low - (abs(low) or 1) / 100, high + (abs(high) or 1) / 100
    counts, edges = np.histogram(samples, min(int(np.sqrt(len(samples))) + 1, _MAX_BIN_COUNT), (low, high))
    ax = get_or_create_axes(ax, 6.0, 3.8)
    ax.stairs(counts / len(samples) / np.diff(edges), edges, fill=True, color="C0", alpha=0.6)
    ax.axvline(result.mean, color="0.2", label=f"Mean {result.mean:.4g}, standard deviation {result.std:.3g}")
    if thresholds:
        event = Event.from_limits(below, above)
        _shade_event(ax, event, thresholds, f"Probability {event}: {probability_text}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize="small")
    set_axis_labels(ax, result.output_name, "Probability density")
    return ax


def _format_probability(result: Propagation, below: float | None, above: float | None) -> str:
    """Return the probability of the event with its bounds. Without bounds, it is not displayed."""
    try:
        estimate_text = f"{result.probability(below, above):.3g}"
    except UnreliableResultError:
        estimate_text = "uncertain"
    try:
        bounds = result.bounds(below, above, _BOUNDS_LEVEL)
    except ValueError:  # settings that need every row cannot be refitted on folds
        return "not shown, because its bounds cannot be computed"
    return f"{estimate_text} ({_BOUNDS_LEVEL:.0%} bounds {bounds.low:.3g} to {bounds.high:.3g})"


def _draw_message(ax: Axes | None, message: str) -> Axes:
    """Return Axes that show only `message`."""
    ax = get_or_create_axes(ax, 6.5, 2.0)
    ax.text(
        0.5, 0.5, textwrap.fill(message, 70), ha="center", va="center", transform=ax.transAxes, **PLAIN_TEXT
    )
    ax.set_axis_off()
    return ax


def _shade_event(ax: Axes, event: Event, thresholds: list[float], label: str) -> None:
    """Mark `thresholds`, and shade the intervals in which `event` occurs, with one legend entry `label`."""
    for threshold in thresholds:
        ax.axvline(threshold, color="C3", linestyle="--")
    x_min, x_max = ax.get_xlim()
    edges = np.unique([x_min, *thresholds, x_max])
    interval_indices = np.flatnonzero(event.compute_margins((edges[1:] + edges[:-1]) / 2) < 0)
    for index in interval_indices:
        span_label = label if index == interval_indices[0] else None
        ax.axvspan(*edges[index : index + 2], color="C3", alpha=0.15, linewidth=0, label=span_label)
    ax.set_xlim(x_min, x_max)


def _truncate_name(name: str) -> str:
    """Shorten `name` so that each name of a pair fits on one line of a row label."""
    return name if len(name) <= 31 else f"{name[:22]}…{name[-8:]}"
