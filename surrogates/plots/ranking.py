"""The parallel-coordinates plot of the scores of several models."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._utils.parameter_checks import convert_to_list
from ..validation.compare import Comparison
from .axes import PLAIN_TEXT, get_or_create_axes, wrap_label

_DEFAULT_SCORES = ["mbe", "mape", "mae", "r2", "willmott", "rmse"]
_HIGHER_IS_BETTER = {"r2", "willmott"}
_LABEL_BY_SCORE = {"mbe": "|MBE|", "mape": "MAPE, %", "r2": "R²", "willmott": "Willmott"}
_LABEL_BY_SCORE |= {name: name.upper() for name in ("mae", "mse", "rmse", "loo")}


def metrics(
    result: Comparison | pd.DataFrame, columns: str | Iterable[str] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the scores of several models in parallel coordinates, with the best value of each at the top.

    Each model is one line, and the lines of baselines are dashed.

    Parameters
    ----------
    result : Comparison or DataFrame
        The result of `compare`, or a table with one row for each model and one column for each score.
    columns : str or list of str, optional
        The scores to plot. Lower is better, except for "r2" and "willmott". The default is those of "mbe",
        "mape", "mae", "r2", "willmott" and "rmse" that the table has, or else all numeric columns.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes of the plot.

    Examples
    --------
    >>> import pandas as pd
    >>> import surrogates as sg
    >>> scores = pd.DataFrame({"rmse": [5.1, 7.3], "r2": [0.88, 0.75]}, index=["Kriging", "PCE"])
    >>> [line.get_ydata().tolist() for line in sg.plots.metrics(scores).lines]
    [[1.0, 1.0], [0.0, 0.0]]
    """
    table = result.table if isinstance(result, Comparison) else result
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"result must be the result of compare or a DataFrame, not {type(result).__name__}.")
    score_names = _select_score_names(table, columns)
    table = table[np.isfinite(table[score_names]).any(axis=1)]
    if table.empty:
        raise ValueError(f"No model in result has a finite value for any of the scores {score_names}.")
    scores = table[score_names].where(np.isfinite(table[score_names])).astype(float)
    if "mbe" in score_names:
        scores["mbe"] = scores["mbe"].abs()
    is_higher_better = scores.columns.isin(_HIGHER_IS_BETTER)
    best = np.where(is_higher_better, scores.max(), scores.min())
    worst = np.where(is_higher_better, scores.min(), scores.max())
    normalized_scores = 1 - (scores.to_numpy() - best) / np.where(best == worst, 1, worst - best)

    ax = get_or_create_axes(ax, 3.2 + 0.9 * len(score_names), max(4.0, 1 + 0.3 * len(table)))
    baseline_flags = table["baseline"] if "baseline" in table else [False] * len(table)
    lines = []
    for index, (model_scores, is_baseline) in enumerate(zip(normalized_scores, baseline_flags, strict=True)):
        # The marker changes each time that the cycle of ten colors repeats.
        style = ("--" if is_baseline else "-") + "osD^"[index // 10 % 4]
        lines += ax.plot(model_scores, style, color=f"C{index}", markersize=4, linewidth=1.4)
    ax.vlines(range(len(score_names)), 0, 1, color="0.75", linewidth=1, zorder=0)
    for index, (best_value, worst_value) in enumerate(zip(best, worst, strict=True)):
        ax.text(index, 1.03, f"{best_value:.3g}", ha="center", va="bottom", fontsize="small")
        ax.text(index, -0.03, f"{worst_value:.3g}", ha="center", va="top", fontsize="small")
    tick_labels = [_LABEL_BY_SCORE.get(name, wrap_label(name, 12)) for name in score_names]
    ax.set_xticks(range(len(score_names)), tick_labels, **PLAIN_TEXT)
    ax.set_yticks([0, 1], ["worst", "best"])
    ax.set(xlim=(-0.4, len(score_names) - 0.6), ylim=(-0.1, 1.1))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    # The names replace placeholders, because a legend may skip a label that starts with an underscore.
    legend = ax.legend(
        lines, ["model"] * len(lines), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    for text, name in zip(legend.get_texts(), table.index, strict=True):
        text.set(text=wrap_label(name, 26, max_lines=2), fontsize="small", **PLAIN_TEXT)
    return ax


def _select_score_names(table: pd.DataFrame, columns: str | Iterable[str] | None) -> list[str]:
    """Return `columns` as a list of numeric columns of `table`, or the default scores if it is None."""
    numeric_names = list(table.select_dtypes("number"))
    if columns is None:
        default_names = [
            name for name in _DEFAULT_SCORES if name in numeric_names and table[name].notna().any()
        ]
        return default_names or numeric_names
    names = convert_to_list("columns", columns)
    if unknown_names := [name for name in names if name not in numeric_names]:
        raise ValueError(f"There is no score {unknown_names[0]!r}. The scores are {numeric_names}.")
    return names
