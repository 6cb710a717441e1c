"""Plots of how the output depends on each input, in the data and in a model."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from .._utils.parameter_checks import convert_to_list
from ..core.surrogate import Surrogate, select_output_model
from ..data.encoding import FeatureEncoder, allow_unseen_values
from ..data.parsing import Table, TableLike, encode_labels, parse_labels, parse_numbers
from ..data.targets import OutputKey, find_output_index, parse_outputs
from .axes import (
    MAX_BAR_COUNT,
    PLAIN_TEXT,
    PanelsLike,
    compute_figure_height,
    get_or_create_axes,
    get_or_create_panels,
    get_scatter_style,
    set_axis_labels,
    set_row_labels,
    share_y_axis,
    wrap_label,
)

type ColumnSelection = str | int | Iterable[str | int] | None  # names or indices, or None for all inputs

_MAX_LABELED_CATEGORY_COUNT = 12
_SLICE_POINT_COUNT = 101


def inputs(
    X: TableLike,
    y: TableLike,
    columns: ColumnSelection = None,
    *,
    output: OutputKey = None,
    ax: PanelsLike | None = None,
) -> Axes | np.ndarray:
    """Plot the observed output against each input, with one panel for each input.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n, d)
        The inputs. Missing values are not drawn.
    y : array-like of shape (n,) or (n, k)
        The outputs.
    columns : str, int or list of them, optional
        The names or indices of the inputs to plot, at most 120. By default, all inputs are plotted.
    output : str or int, optional
        The name or index of the output, if there are several.
    ax : matplotlib.axes.Axes or array-like of Axes, optional
        One Axes for each panel, or a single Axes to subdivide. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes or ndarray of Axes
        The panels, which share their y limits. A single panel is returned without an array.

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> [panel.get_xlabel() for panel in sg.plots.inputs(X, y, ["cement", "water"])]
    ['cement', 'water']
    """
    table = Table.from_data(X)
    outputs, output_names = parse_outputs(y, table.shape[0])
    output_index = find_output_index(output_names, output)
    observed = outputs.reshape(len(outputs), -1)[:, output_index]
    with allow_unseen_values():
        encoder = FeatureEncoder.fit_transform(table)[0]
    column_indices = _get_column_indices(encoder, columns)
    panels = get_or_create_panels(ax, len(column_indices))
    for panel, column_index in zip(panels, column_indices, strict=True):
        name, categories = encoder.column_names[column_index], encoder.categories[column_index]
        column = table.get_column(column_index)
        if categories is None:
            values = parse_numbers(column, name, table.row_labels)
        else:
            codes = encode_labels(parse_labels(column), categories)
            jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
            values = np.where(codes < 0, np.nan, codes + jitter)
        style = get_scatter_style(len(values))
        panel.scatter(values, observed, color="C0", **style | {"s": style["s"] / 2})
        _label_input_axis(panel, name, categories)
    return share_y_axis(panels, output_names[output_index])


def relevance(model: Surrogate, *, output: OutputKey = None, ax: Axes | None = None) -> Axes:
    """Plot the `relevance_` of each input as bars, largest first.

    With more than 30 inputs, the least relevant ones are summed in the last bar.

    Parameters
    ----------
    model : Surrogate
        A fitted model.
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
    >>> model = sg.PCE(degree=1).fit(*sg.datasets.load_concrete())
    >>> sg.plots.relevance(model).get_yticklabels()[0].get_text()
    'cement'
    """
    model = select_output_model(model, output)
    order = np.argsort(-model.relevance_, kind="stable")
    names, fractions = [model.encoder_.column_names[index] for index in order], list(model.relevance_[order])
    if len(names) > MAX_BAR_COUNT:
        last_index = MAX_BAR_COUNT - 1
        names[last_index:] = [f"the other {len(names) - last_index}"]
        fractions[last_index:] = [sum(fractions[last_index:])]
    ax = get_or_create_axes(ax, 6.5, compute_figure_height(names))
    bars = ax.barh(range(len(names)), fractions, color="C0")
    bar_labels = [f"{fraction:.1%}" for fraction in fractions]
    ax.bar_label(bars, bar_labels, padding=2, fontsize="small", **PLAIN_TEXT)
    ax.set_xlim(0, 1.18 * max(fractions) or 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    set_row_labels(ax, names)
    set_axis_labels(ax, f"Relevance to {model.training_data_.output_name}")
    return ax


def slices(
    model: Surrogate,
    columns: ColumnSelection = None,
    *,
    at: Mapping[str, float | str] | pd.Series | None = None,
    output: OutputKey = None,
    level: float | None = 0.95,
    ax: PanelsLike | None = None,
) -> Axes | np.ndarray:
    """Plot the prediction and its interval along each input, with the other inputs fixed.

    The curve is dashed where the prediction is an extrapolation (see `Surrogate.outside`).

    Parameters
    ----------
    model : Surrogate
        A fitted model.
    columns : str, int or list of them, optional
        The names or indices of the inputs to vary, at most 120. By default, each input gets a panel.
    at : dict or Series, optional
        The values of the fixed inputs, by name. The default for an input is its median, or its most frequent
        category.
    output : str or int, optional
        The name or index of the output, if there are several.
    level : float or None, default=0.95
        The nominal coverage of the interval for a new observation, or None to omit the interval.
    ax : matplotlib.axes.Axes or array-like of Axes, optional
        One Axes for each panel, or a single Axes to subdivide. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes or ndarray of Axes
        The panels, which share their y limits. A single panel is returned without an array.

    Examples
    --------
    >>> import surrogates as sg
    >>> model = sg.PCE(degree=1).fit(*sg.datasets.load_concrete())
    >>> ax = sg.plots.slices(model, "water", at={"cement": 350})
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('water', 'strength')
    """
    model = select_output_model(model, output)
    encoder = model.encoder_
    column_indices = _get_column_indices(encoder, columns)
    training_columns = encoder.decode(model.training_data_.X)
    reference_point = {
        name: np.median(values) if categories is None else pd.Series(values).mode()[0]
        for (name, values), categories in zip(training_columns.items(), encoder.categories, strict=True)
    }
    if at is not None:
        if not isinstance(at, Mapping | pd.Series):
            raise ValueError(f"at must be a dict or Series of values by column, not {type(at).__name__}.")
        for column, value in at.items():
            reference_point[encoder.column_names[encoder.get_column_index(column)]] = value
    model.predict(pd.DataFrame([reference_point]))  # rejects an invalid `at` before a figure is created

    panels, log_scales = get_or_create_panels(ax, len(column_indices)), model.output_.log_scales
    for panel, column_index in zip(panels, column_indices, strict=True):
        name, categories = encoder.column_names[column_index], encoder.categories[column_index]
        training_values = training_columns[name]
        is_logarithmic = (
            log_scales is not None
            and log_scales.feature_floors[encoder.features_by_column[column_index]].any()
        )
        create_grid = np.geomspace if is_logarithmic else np.linspace
        values = categories or create_grid(training_values.min(), training_values.max(), _SLICE_POINT_COUNT)
        points = pd.DataFrame(reference_point | {name: values})
        mean = model.predict(points)
        bounds = None if level is None else model.predict_interval(points, level)
        if categories is None:
            panel.plot(values, mean, color="C0", linestyle="--", linewidth=1)
            panel.plot(values, np.where(model.outside(points), np.nan, mean), color="C0", linewidth=2)
            if bounds is not None:
                panel.fill_between(values, *bounds, color="C0", alpha=0.18, linewidth=0)
        else:
            panel.plot(mean, "o", color="C0")
            if bounds is not None:
                panel.vlines(range(len(categories)), *bounds, color="C0", alpha=0.3, linewidth=5)
        _label_input_axis(panel, name, categories)
        if is_logarithmic:
            panel.set_xscale("log")
    return share_y_axis(panels, model.training_data_.output_name)


def _get_column_indices(encoder: FeatureEncoder, columns: ColumnSelection) -> Sequence[int]:
    if columns is None:
        return range(len(encoder.column_names))
    if isinstance(columns, tuple) and str(columns) in encoder.column_names:  # one label of a MultiIndex
        columns = [str(columns)]
    return [encoder.get_column_index(column) for column in convert_to_list("columns", columns)]


def _label_input_axis(ax: Axes, name: str, categories: list[str] | None) -> None:
    """Label the x axis with `name`, and its ticks with `categories` if there are few enough."""
    if categories is None:
        ax.locator_params(axis="x", nbins=4)
    elif len(categories) > _MAX_LABELED_CATEGORY_COUNT:
        ax.set_xticks([])
        name = f"{name} ({len(categories)} categories)"
    else:
        tick_labels = [wrap_label(category, 18, max_lines=1) for category in categories]
        ax.set_xticks(range(len(categories)), tick_labels, fontsize="small", **PLAIN_TEXT)
        if len("".join(tick_labels)) > 18:
            for text in ax.get_xticklabels():
                text.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")
        ax.set_xlim(-0.5, len(categories) - 0.5)
    set_axis_labels(ax, name, width=28)
