"""The template context of the report, and the rendering of its HTML file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from .._utils.atomic_write import write_atomically
from ..analysis.errors import UnreliableResultError
from ..analysis.sensitivity.shapley import shapley
from ..core.surrogate import Surrogate
from ..validation.compare import Comparison
from .assessment import assess_accuracy, format_number, list_limitations
from .coverage import TERCILE_NAMES, estimate_coverage
from .figures import render_parity, render_residuals, render_slices


@dataclass(frozen=True)
class _ReportSettings:
    """The limits on the contents of a report.

    Attributes
    ----------
    max_listed_input_count : int
        The number of most important inputs that get a bar and a slice.
    max_shapley_input_count : int
        With more inputs, `relevance_` replaces the Shapley effects, whose sampling would outlast the fit.
    max_error_scale_ratio : float
        The upper limit of the scale of the fold errors, relative to the median over the models of their
        largest fold error. It keeps one very inaccurate model from compressing the scale.
    """

    max_listed_input_count: int = 20
    max_shapley_input_count: int = 30
    max_error_scale_ratio: float = 4


_SETTINGS = _ReportSettings()


def write_report(
    comparison: Comparison, path: str | os.PathLike[str], *, source: str = "", notes: Sequence[str] = ()
) -> None:
    """Write the result of `compare` as one HTML page, which needs no other file and runs no script.

    The page assesses the accuracy of the best model. It shows the ranges of the columns, the ranking, parity
    and residual plots, the coverage of the intervals, the importance of each input, and slices.

    Parameters
    ----------
    comparison : Comparison
        The result of `compare`. Its best model must be a surrogate.
    path : str or path-like
        The file to write. A failure leaves an existing file unchanged.
    source : str, optional
        The name of the data, such as a file name.
    notes : sequence of str, optional
        Sentences on how the data were prepared.

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> comparison = sg.compare(X[["cement"]], y, {"PCE": sg.PCE(degree=1)}, cv=3)
    >>> sg.report.write_report(comparison, "strength.html", source="concrete.csv")
    """
    if not isinstance(comparison.best, Surrogate):
        raise ValueError(
            f"comparison.best must be a surrogate for a report, but {comparison.best_name} is not one."
        )
    models = comparison.best.get_output_models()
    page = _load_template().render(
        comparison=comparison,
        source=source,
        notes=notes,
        limitations=list_limitations(comparison, models[0]),
        row_count=len(models[0].training_data_) + len(models[0].output_.discounted_data or ()),
        columns=_describe_columns(models),
        ranking=_describe_ranking(comparison, has_several_outputs=len(models) > 1),
        outputs=[_describe_output(comparison, index, model) for index, model in enumerate(models)],
        tercile_names=TERCILE_NAMES,
        version=version("surrogates"),
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"format_number": format_number, "format_percent": "{:.0%}".format}
    return environment.get_template("report.html")


def _describe_columns(models: list[Surrogate]) -> list[dict[str, Any]]:
    """Return the template context of each output of `models`, and then of each input."""
    encoder = models[0].encoder_
    input_columns = encoder.decode(models[0].training_data_.X)
    outputs = [
        _describe_column(model.training_data_.output_name, model.training_data_.y, is_output=True)
        for model in models
    ]
    inputs = [
        _describe_column(name, values, categories, missing_count)
        for (name, values), categories, missing_count in zip(
            input_columns.items(), encoder.categories, encoder.missing_counts, strict=True
        )
    ]
    return outputs + inputs


def _describe_column(
    name: str,
    values: np.ndarray,
    categories: list[str] | None = None,
    missing_count: int = 0,
    is_output: bool = False,
) -> dict[str, Any]:
    return {
        "name": name,
        "is_output": is_output,
        "categories": categories,
        "missing_count": missing_count,
        "quantiles": None if categories else np.quantile(values, [0, 0.5, 1]),
    }


def _describe_ranking(comparison: Comparison, has_several_outputs: bool) -> list[dict[str, Any]]:
    """Return the scores of each model in `comparison`, and its fold errors on a common scale of 0 to 100."""
    # Outputs have different units, so the errors of several outputs are relative to their variances.
    fold_errors_by_model = {
        name: np.nan_to_num(
            np.sqrt(1 - result.fold_metrics.r2) if has_several_outputs else result.fold_metrics.rmse
        )
        for name, result in comparison.results.items()
    }
    max_errors = [fold_errors.max() for fold_errors in fold_errors_by_model.values()]
    scale_limit = min(max(max_errors), _SETTINGS.max_error_scale_ratio * np.median(max_errors)) or 1
    return [
        {
            "name": name,
            **comparison.table.loc[name],
            "scaled_fold_errors": np.unique(np.minimum(100 * fold_errors / scale_limit, 100).round(1)),
        }
        for name, fold_errors in fold_errors_by_model.items()
    ]


def _describe_output(comparison: Comparison, output_index: int, model: Surrogate) -> dict[str, Any]:
    """Return the template context of the output at `output_index`, whose fitted model is `model`."""
    coverages, column_names = estimate_coverage(model), model.encoder_.column_names
    uses_shapley = len(column_names) <= _SETTINGS.max_shapley_input_count
    table, rejection = None, ""
    try:
        table = shapley(model) if uses_shapley else None
    except UnreliableResultError as error:
        rejection = str(error)
    importances = pd.Series(model.relevance_, column_names) if table is None else table["effect"]
    importances = importances.sort_values(ascending=False, kind="stable")
    listed_importances = importances.iloc[: _SETTINGS.max_listed_input_count]
    return {
        "name": model.training_data_.output_name,
        "assessment": assess_accuracy(comparison, output_index, model, coverages[-1]),
        "parity_url": render_parity(comparison, output_index),
        "residuals_url": render_residuals(comparison, output_index),
        "coverages": coverages,
        "uses_shapley": uses_shapley,
        "importance_rejection": rejection,
        "importance_errors": None if table is None else table.get("effect_error"),
        "importances": listed_importances,
        "remaining_importances": importances.iloc[_SETTINGS.max_listed_input_count :],
        "slice_urls": render_slices(model, list(listed_importances.index)),
        "summary": model.summary(),
    }
