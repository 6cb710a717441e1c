"""Ranking of several models by cross-validation on the same folds."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.arrays import Floats
from .._utils.interrupts import preserve_interrupts
from .._utils.parallel import run_tasks
from .._utils.summary import Summary
from ..core.surrogate import Surrogate
from ..data.parsing import TableLike
from .baselines import create_baselines
from .candidates import create_default_models
from .cross_validation import (
    CrossValidation,
    FoldResult,
    combine_fold_results,
    create_fold_task,
    predict_fold,
)
from .fitting import Regressor, check_fit_arguments, check_regressor, fit_clone
from .folds import DEFAULT_FOLD_COUNT, FoldsLike
from .plan import CrossValidationPlan

_SCORE_COLUMNS = ["rmse", "rmse_std", "mae", "r2", "mape", "mbe", "mse", "willmott"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    table : DataFrame
        One row for each model, best first. The columns are the scores, `rmse_std` (the standard deviation of
        the RMSE over the folds), `baseline`, and `error` (the message of a failure, or an empty string).
    results : dict of str to CrossValidation
        The result of each model that did not fail, best first.
    twin_rows : int
        The number of rows that were kept in one fold with their near-duplicates, or 0 if `groups` was given.
    description : str
        A phrase that describes the folds.

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> comparison = sg.compare(X, y, {"linear": sg.PCE(degree=1), "invalid": sg.PCE("unknown")}, cv=3)
    >>> comparison.verdict, list(comparison.failures)
    ('Best: linear.', ['invalid'])
    """

    table: pd.DataFrame
    results: dict[str, CrossValidation]
    twin_rows: int
    description: str
    _best_name_and_model: tuple[str, Regressor] | None

    @property
    def best(self) -> Any:
        """The best model that is not a baseline, refitted on all rows."""
        return self._get_best_name_and_model()[1]

    @property
    def best_name(self) -> str:
        """The name of `best`."""
        return self._get_best_name_and_model()[0]

    @property
    def predictions(self) -> Floats:
        """The out-of-fold predictions of the best model."""
        return self.results[self.best_name].predictions

    @property
    def metrics(self) -> dict[str, float]:
        """The scores of the best model."""
        return self.results[self.best_name].metrics

    @property
    def baseline_won(self) -> bool:
        """Whether a baseline ranks first."""
        return bool(self.results) and bool(self.table["baseline"].iloc[0])

    @property
    def failures(self) -> dict[str, str]:
        """The error message of each model that failed."""
        return {name: message for name, message in self.table["error"].items() if message}

    @property
    def verdict(self) -> str:
        """The outcome of the comparison, as text."""
        if self._best_name_and_model is None:
            return "Every model failed" + (", except the baselines." if self.results else ".")
        text = f"Best: {self.best_name}."
        if self.baseline_won:
            text = f"A baseline won: {self.table.index[0]}. The best surrogate is {self.best_name}."
        if self.metrics["r2"] <= 0:
            text += " It predicts no better than the mean of the output."
        return text

    def summary(self) -> Summary:
        """Describe the folds, the main scores of each model, the outcome and any failures.

        Returns
        -------
        str
            The text that `repr` shows.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = sg.datasets.load_concrete()
        >>> sg.compare(X, y, {"linear": sg.PCE(degree=1)}, cv=3).summary().splitlines()[-1]
        'Best: linear.'
        """
        scores = [self._format_scores().to_string()] if self.results else []
        return Summary("\n".join([f"{self.description}.", *scores, *self._format_notes()]))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        header, *notes = (
            f"<p>{html.escape(text)}</p>" for text in [f"{self.description}.", *self._format_notes()]
        )
        return "".join([header, self._format_scores().to_html(escape=True) if self.results else "", *notes])

    def _get_best_name_and_model(self) -> tuple[str, Regressor]:
        if self._best_name_and_model is None:
            raise ValueError(" ".join(self._format_notes()))
        return self._best_name_and_model

    def _format_notes(self) -> list[str]:
        return [self.verdict, *(f"{name} failed. {message}" for name, message in self.failures.items())]

    def _format_scores(self) -> pd.DataFrame:
        """Return the main scores as strings, with one row for each model that did not fail."""
        fields_by_label = {}
        for name, result in self.results.items():
            scores = self.table.loc[name]
            if len(result.output_names) == 1:
                fields = {
                    "RMSE": f"{scores.rmse:#.4g}",
                    "± over folds": f"{scores.rmse_std:#.2g}",
                    "MAE": f"{scores.mae:#.4g}",
                    "R²": f"{scores.r2:.4f}",
                }
            else:
                fields = {"mean R²": f"{scores.r2:.4f}"}
                for output_name, rmse in result.output_metrics.rmse.items():
                    fields[f"RMSE {output_name}"] = f"{rmse:#.4g}"
            fields["seconds"] = f"{result.seconds:.1f}"
            fields_by_label[f"{name} (baseline)" if scores.baseline else name] = fields
        return pd.DataFrame.from_dict(fields_by_label, orient="index")


@preserve_interrupts()
def compare(
    X: TableLike,
    y: TableLike,
    models: Mapping[str, Regressor] | None = None,
    cv: FoldsLike = DEFAULT_FOLD_COUNT,
    groups: TableLike | None = None,
    *,
    baselines: bool | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    **fit_arguments: Any,
) -> Comparison:
    """Cross-validate several models on the same folds, rank them, and refit the best on all rows.

    Models are ranked by RMSE, or by mean R² for several outputs. If a model fails, its error message is
    recorded and the comparison continues.

    Parameters
    ----------
    X : array-like or DataFrame of length n
        The inputs, in any form that the models accept.
    y : array-like of shape (n,) or (n, k)
        The outputs.
    models : dict of str to regressor, optional
        Surrogates, or any scikit-learn regressors or pipelines, by name. By default, the surrogates are
        selected by the size of the table.
    cv : int, "loo", splitter or iterable of (train, test) indices, default=10
        The folds, as in `cross_validate`.
    groups : array-like of shape (n,) or (n, m), optional
        Labels of rows that belong together, as in `cross_validate`.
    baselines : bool, optional
        Whether to add a linear model, a random forest and gradient boosting, which are never selected as
        `best`. By default they are added only if `models` is None.
    random_state : int or None, default=0
        The seed of the shuffle, the default models and the baselines.
    n_jobs : int, optional
        The number of fits that run in parallel. By default, all cores are used if the fits are slow enough to
        benefit.
    **fit_arguments
        Further arguments of `fit`. Each is passed to the models that accept it. Every model must accept
        `sample_weight`, which also weights the scores.

    Returns
    -------
    Comparison
        The ranking, the result of each model, and the refitted best model.

    References
    ----------
    Cawley, G. C. and Talbot, N. L. C. (2010). On over-fitting in model selection and subsequent selection
    bias in performance evaluation. Journal of Machine Learning Research, 11, 2079-2107.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(-1, 1, 20)[:, None]
    >>> models = {"linear": sg.PCE(degree=1), "quadratic": sg.PCE(degree=2)}
    >>> comparison = sg.compare(X, X[:, 0] ** 2, models, cv=4)
    >>> comparison.best_name, comparison.best.predict([[0.5]]).round(3)
    ('quadratic', array([0.25]))
    """
    if models is not None:
        _check_models(models)
    baselines = models is None if baselines is None else baselines
    require_table = models is None or all(isinstance(model, Surrogate) for model in models.values())
    plan = CrossValidationPlan.from_data(X, y, cv, groups, fit_arguments, random_state, require_table)
    table_shape = len(plan.y), plan.feature_count
    candidates: dict[str, Regressor] = dict(
        create_default_models(*table_shape, random_state) if models is None else models
    )
    check_fit_arguments(fit_arguments, candidates)
    baseline_models = create_baselines(*table_shape, random_state) if baselines else {}
    all_models = candidates | {
        name: model for name, model in baseline_models.items() if name not in candidates
    }
    results, failures = _cross_validate_models(all_models, plan, n_jobs)

    best, refit_arguments = None, plan.constant_arguments | plan.row_arguments
    for name in [name for name in results if name in candidates]:
        try:
            best = name, fit_clone(candidates[name], plan.X, plan.y, refit_arguments)
            break
        except Exception as error:
            failures[name] = f"On all rows: {_format_error(error)}"
            del results[name]

    scores = [result.metrics | {"rmse_std": result.fold_metrics["rmse"].std()} for result in results.values()]
    table = pd.DataFrame(scores, list(results), _SCORE_COLUMNS, dtype=float).reindex([*results, *failures])
    table["baseline"] = [name not in candidates for name in table.index]
    table["error"] = [failures.get(name, "") for name in table.index]
    return Comparison(table.rename_axis("model"), results, plan.duplicate_row_count, plan.description, best)


def _check_models(models: object) -> None:
    if not isinstance(models, Mapping) or not models:
        raise ValueError("models must be a dict from names to regressors, such as {'PCE': PCE()}, or None.")
    for name, model in models.items():
        check_regressor(model, f"models[{name!r}]")


def _cross_validate_models(
    models: dict[str, Regressor], plan: CrossValidationPlan, n_jobs: int | None
) -> tuple[dict[str, CrossValidation], dict[str, str]]:
    """Return the results of `models` on `plan`, best first, and the error message of each failed model."""
    # Tasks are ordered by fold, so that fast and slow models alternate and the time estimate is accurate.
    tasks = [create_fold_task(model, plan, fold) for fold in plan.folds for model in models.values()]
    outcomes: list[Any] = list(run_tasks(_try_predict_fold, tasks, n_jobs, "Comparing"))
    results, failures = [], {}
    for model_index, name in enumerate(models):
        model_outcomes = outcomes[model_index :: len(models)]
        if messages := [outcome for outcome in model_outcomes if isinstance(outcome, str)]:
            failures[name] = messages[0]
        else:
            results.append(combine_fold_results(name, plan, model_outcomes))
    # R² rounds to 1 for very accurate models, so RMSE breaks ties.
    results.sort(
        key=lambda result: (-np.nan_to_num(result.metrics["r2"], nan=-np.inf), result.metrics["rmse"])
    )
    return {result.name: result for result in results}, failures


def _try_predict_fold(*task: Any) -> FoldResult | str:
    """Return the result of `predict_fold(*task)`, or the message of the exception that it raises."""
    try:
        return predict_fold(*task)
    except Exception as error:
        return _format_error(error)


def _format_error(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"
