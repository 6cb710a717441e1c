"""Plots of predictions against observations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .. import metrics
from .._utils.arrays import Floats
from ..core.surrogate import Surrogate, select_output_model
from ..data.parsing import TableLike, convert_to_pandas
from ..data.targets import OutputKey, find_output_index, parse_outputs
from ..validation.compare import Comparison
from ..validation.cross_validation import CrossValidation
from ..validation.fitting import Regressor
from .axes import get_or_create_axes, get_scatter_style, set_axis_labels

type PredictionSource = Regressor | CrossValidation | Comparison | ArrayLike

_MAX_INTERVAL_COUNT = 500


@dataclass(frozen=True)
class _PredictionData:
    """The observed and the predicted values of one output."""

    output_name: str
    observed: Floats
    predicted: Floats
    is_out_of_fold: bool = False
    interval_bounds: tuple[Floats, Floats] | None = None

    @property
    def prediction_label(self) -> str:
        return f"Predicted {self.output_name}{', out of fold' if self.is_out_of_fold else ''}"


def parity(
    source: PredictionSource,
    X: TableLike | None = None,
    y: TableLike | None = None,
    *,
    output: OutputKey = None,
    level: float | None = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Plot predicted against observed outputs, with the RMSE and R².

    - `parity(model, X, y)` predicts the given rows. For a surrogate, it adds the prediction intervals.
    - `parity(model)` shows the out-of-fold predictions of a surrogate's training rows.
    - `parity(result)` shows the out-of-fold predictions of `cross_validate`, or of `compare`'s best model.
    - `parity(y, predicted)` shows the given values.

    Parameters
    ----------
    source : regressor, CrossValidation, Comparison or array-like
        A fitted model, a validation result, or the observed outputs.
    X : array-like or DataFrame, optional
        The rows to predict if `source` is a model, or the predictions if `source` is the observed outputs.
    y : array-like of shape (n,) or (n, k), optional
        The observed outputs of the rows `X`, if `source` is a model.
    output : str or int, optional
        The name or index of the output, if there are several.
    level : float or None, default=0.95
        The nominal coverage of the prediction intervals, or None to omit them.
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
    >>> sg.plots.parity(model).get_ylabel()
    'Predicted strength, out of fold'
    """
    data = _collect_predictions(source, X, y, output, level)
    observed, predicted = data.observed, data.predicted
    ax = get_or_create_axes(ax, 4.6, 4.4)
    ax.scatter(observed, predicted, color="C0", zorder=3, **get_scatter_style(len(observed)))
    notes = [f"RMSE {metrics.rmse(observed, predicted):.3g}"]
    if np.ptp(observed):
        notes.append(f"R² {metrics.r2(observed, predicted):.3f}")
    # Only the points set the limits, because one very wide interval would compress the plot.
    limits = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
    if data.interval_bounds is not None:
        low, high = data.interval_bounds
        step = 1 + (len(observed) - 1) // _MAX_INTERVAL_COUNT
        ax.vlines(observed[::step], low[::step], high[::step], color="C0", alpha=0.2, linewidth=0.8)
        coverage = np.mean((low <= observed) & (observed <= high))
        notes.append(f"{100 * (level or 0):g}% intervals cover {coverage:.0%}")
    ax.plot(limits, limits, color="0.35", linewidth=1)
    ax.set(xlim=limits, ylim=limits, box_aspect=1)
    box_style = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "alpha": 0.7, "pad": 1}
    ax.text(0.03, 0.97, "\n".join(notes), transform=ax.transAxes, va="top", fontsize="small", bbox=box_style)
    set_axis_labels(ax, f"Observed {data.output_name}", data.prediction_label)
    return ax


def residuals(
    source: PredictionSource,
    X: TableLike | None = None,
    y: TableLike | None = None,
    *,
    output: OutputKey = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the residuals (observed minus predicted) against the predictions.

    Parameters
    ----------
    source : regressor, CrossValidation, Comparison or array-like
        A fitted model, a validation result, or the observed outputs, as in `parity`.
    X : array-like or DataFrame, optional
        The rows to predict if `source` is a model, or the predictions if `source` is the observed outputs.
    y : array-like of shape (n,) or (n, k), optional
        The observed outputs of the rows `X`, if `source` is a model.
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
    >>> sg.plots.residuals([1, 2, 3], [1, 4, 2]).collections[0].get_offsets().tolist()
    [[1.0, 0.0], [4.0, -2.0], [2.0, 1.0]]
    """
    data = _collect_predictions(source, X, y, output, level=None)
    ax = get_or_create_axes(ax)
    errors = data.observed - data.predicted
    ax.scatter(data.predicted, errors, color="C0", zorder=3, **get_scatter_style(len(errors)))
    ax.axhline(0, color="0.35", linewidth=1)
    y_limit = np.abs(ax.get_ylim()).max()
    ax.set_ylim(-y_limit, y_limit)
    set_axis_labels(ax, data.prediction_label, "Observed − predicted")
    return ax


def _collect_predictions(
    source: Any, X: Any, y: Any, output: OutputKey, level: float | None
) -> _PredictionData:
    """Return the values of `output` for any combination of `source`, `X` and `y` that `parity` accepts."""
    if isinstance(source, Comparison):
        source = source.results[source.best_name]
    if isinstance(source, CrossValidation):
        output_index = find_output_index(source.output_names, output)
        row_indices = np.unique(np.concatenate(source.folds))
        observed, predicted = (
            _get_column(values, output_index)[row_indices] for values in (source.y, source.predictions)
        )
        return _PredictionData(source.output_names[output_index], observed, predicted, is_out_of_fold=True)
    if isinstance(source, Surrogate) and X is None and y is None:
        model = select_output_model(source, output)
        data, calibration = model.training_data_, model.calibration
        return _PredictionData(
            data.output_name, data.y[calibration.row_indices], calibration.predictions, is_out_of_fold=True
        )
    # A model receives `X` unconverted, because a pipeline may depend on the library that it was fitted with.
    source, y = convert_to_pandas(source, "source"), convert_to_pandas(y, "y")
    if hasattr(source, "predict") and X is not None and y is not None:
        predicted = np.asarray(source.predict(X), dtype=float)
    elif np.iterable(source) and X is not None and y is None:
        y, predicted = source, np.asarray(convert_to_pandas(X, "predicted"), dtype=float)
    else:
        raise ValueError(
            "Pass (model, X, y), (y, predicted), a fitted surrogate, "
            "or the result of cross_validate or compare."
        )
    if np.size(y) != predicted.size:
        raise ValueError(f"y has shape {np.shape(y)} but the predictions have shape {predicted.shape}.")
    if not np.isfinite(predicted).all():
        raise ValueError(f"predicted is NaN or infinite in row {np.argwhere(~np.isfinite(predicted))[0, 0]}.")
    observed, output_names = parse_outputs(y, len(predicted))
    observed_index = predicted_index = find_output_index(output_names, output)
    output_name, interval_bounds = output_names[observed_index], None
    if isinstance(source, Surrogate):
        # The columns of `y` may be in a different order than in training.
        models = source.get_output_models()
        training_names = [model.training_data_.output_name for model in models]
        if output_name in training_names:
            predicted_index = training_names.index(output_name)
        if level is not None:
            interval_bounds = models[predicted_index].predict_interval(X, level)
    return _PredictionData(
        output_name,
        _get_column(observed, observed_index),
        _get_column(predicted, predicted_index),
        interval_bounds=interval_bounds,
    )


def _get_column(values: Floats, index: int) -> Floats:
    return values.reshape(len(values), -1)[:, index]
