"""Cross-validation of one model."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from .._utils.arrays import Floats, Ints
from .._utils.parallel import run_tasks
from .._utils.summary import Summary, format_summary
from ..core.surrogate import Surrogate
from ..data.encoding import allow_unseen_values
from ..data.parsing import TableLike, convert_to_pandas
from .fitting import Regressor, check_fit_arguments, check_regressor, fit_clone
from .folds import DEFAULT_FOLD_COUNT, Fold, FoldsLike
from .plan import CrossValidationPlan
from .scores import compute_scores


class FoldResult(NamedTuple):
    """The predictions of a fold's test rows, and the time to fit and predict."""

    predictions: Floats
    seconds: float


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The result of `cross_validate`.

    Attributes
    ----------
    name : str
        The name of the model.
    output_names : list of str
        The name of each output.
    y : ndarray of shape (n,) or (n, k)
        The observed outputs.
    folds : list of ndarray
        The indices of each fold's held-out rows.
    fold_predictions : list of ndarray
        The predictions of each fold's held-out rows.
    twin_rows : int
        The number of rows that were kept in one fold with their near-duplicates, or 0 if `groups` was given.
    description : str
        A phrase that describes the folds.
    seconds : float
        The time to fit and predict, summed over the folds.
    sample_weight : ndarray of shape (n,) or None
        The weight of each row in the scores.

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> result = sg.cross_validate(sg.PCE(degree=1), X, y, cv=3)
    >>> result.predictions.shape, len(result.folds)
    ((425,), 3)
    >>> list(result.fold_metrics)
    ['rows', 'rmse', 'mae', 'r2', 'mbe']
    """

    name: str
    output_names: list[str]
    y: Floats
    folds: list[Ints]
    fold_predictions: list[Floats]
    twin_rows: int
    description: str
    seconds: float
    sample_weight: Floats | None = None

    @cached_property
    def predictions(self) -> Floats:
        """The out-of-fold predictions, with the shape of `y`.

        A row that was held out several times has the mean of its predictions, and one that was never held out
        has NaN.
        """
        row_indices, totals = np.concatenate(self.folds), np.zeros(self.y.shape)
        np.add.at(totals, row_indices, np.concatenate(self.fold_predictions))
        counts = np.bincount(row_indices, minlength=len(self.y))
        return (totals.T / np.where(counts, counts, np.nan)).T

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Each score of `surrogates.metrics` over all held-out predictions, averaged over the outputs."""
        return compute_scores(*self._observed_and_predicted, self._held_out_weights)

    @cached_property
    def output_metrics(self) -> pd.DataFrame:
        """The scores of `metrics`, with one row for each output."""
        observed, predicted = self._observed_and_predicted
        scores = [
            compute_scores(*pair, self._held_out_weights)
            for pair in zip(observed.T, predicted.T, strict=True)
        ]
        return pd.DataFrame(scores, index=self.output_names)

    @cached_property
    def fold_metrics(self) -> pd.DataFrame:
        """The size and the scores of each fold.

        R² is relative to the variance of all held-out rows, so that it is defined for a fold of one row. A
        fold whose weights are all zero has NaN scores.
        """
        observed, weights, scores = self._observed_and_predicted[0], self._held_out_weights, []
        variance = np.average((observed - np.average(observed, 0, weights)) ** 2, 0, weights)
        for test, predicted in zip(self.folds, self.fold_predictions, strict=True):
            errors = (predicted - self.y[test]).reshape(len(test), -1)
            weights = None if self.sample_weight is None else self.sample_weight[test]
            if weights is not None and not weights.any():
                errors, weights = errors * np.nan, None
            mse, mae, mbe = (np.average(values, 0, weights) for values in (errors**2, np.abs(errors), errors))
            r2 = 1 - mse / np.where(variance > 0, variance, np.nan)
            scores.append((len(test), np.sqrt(mse).mean(), mae.mean(), r2.mean(), mbe.mean()))
        return pd.DataFrame(scores, columns=["rows", "rmse", "mae", "r2", "mbe"]).rename_axis("fold")

    def summary(self) -> Summary:
        """Describe the folds, the scores of each output, and the range of the scores over the folds.

        Returns
        -------
        str
            The text that `repr` shows.

        Examples
        --------
        >>> import surrogates as sg
        >>> result = sg.cross_validate(sg.PCE(degree=1), [[0], [1], [2], [3]], [1, 3, 4, 7], cv="loo")
        >>> result.summary().splitlines()[0]
        'PCE on 4 folds of 4 rows'
        """
        fields = {
            name: f"RMSE {scores.rmse:.4g}, MAE {scores.mae:.4g}, R² {scores.r2:.4f}"
            for name, scores in self.output_metrics.iterrows()
        }
        fold_scores = self.fold_metrics
        fields["Over the folds"] = (
            f"RMSE from {fold_scores.rmse.min():.3g} to {fold_scores.rmse.max():.3g}"
            if len(self.output_names) == 1
            else f"mean R² from {fold_scores.r2.min():.3f} to {fold_scores.r2.max():.3f}"
        )
        return format_summary(f"{self.name} on {self.description}", fields)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    @cached_property
    def _held_out_weights(self) -> Floats | None:
        return None if self.sample_weight is None else self.sample_weight[np.concatenate(self.folds)]

    @cached_property
    def _observed_and_predicted(self) -> tuple[Floats, Floats]:
        # Repeated predictions of a row stay separate. Their mean is an ensemble, whose score is optimistic.
        row_indices = np.concatenate(self.folds)
        shape = len(row_indices), -1
        return self.y[row_indices].reshape(shape), np.concatenate(self.fold_predictions).reshape(shape)


def cross_validate(
    model: Regressor,
    X: TableLike,
    y: TableLike,
    cv: FoldsLike = DEFAULT_FOLD_COUNT,
    groups: TableLike | None = None,
    *,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    **fit_arguments: Any,
) -> CrossValidation:
    """Fit a copy of `model` in each fold, and score its predictions of the held-out rows.

    Parameters
    ----------
    model : regressor
        A surrogate, or any scikit-learn regressor or pipeline. It is not modified.
    X : array-like or DataFrame of length n
        The inputs, in any form that `model.fit` accepts.
    y : array-like of shape (n,) or (n, k)
        The outputs.
    cv : int, "loo", splitter or iterable of (train, test) indices, default=10
        A number gives shuffled, balanced folds that keep each group together, with at most one fold for each
        group. "loo" holds out one group at a time. A scikit-learn splitter or a list of indices is used as
        given.
    groups : array-like of shape (n,) or (n, m), optional
        Labels of rows that belong together, which also apply to the model's inner validation. By default,
        duplicate and near-duplicate rows form the groups.
    random_state : int or None, default=0
        The seed of the shuffle.
    n_jobs : int, optional
        The number of folds that run in parallel. By default, all cores are used if the folds are slow enough
        to benefit.
    **fit_arguments
        Further arguments of `model.fit`. Those with one value for each row, such as `noise_variance`, are
        split with the rows. `sample_weight` also weights the scores.

    Returns
    -------
    CrossValidation
        The out-of-fold predictions and their scores.

    References
    ----------
    Stone, M. (1974). Cross-validatory choice and assessment of statistical predictions. Journal of the Royal
    Statistical Society, Series B, 36(2).

    Examples
    --------
    >>> import surrogates as sg
    >>> X, y = sg.datasets.load_concrete()
    >>> round(sg.cross_validate(sg.PCE(degree=1), X, y, cv=5).metrics["rmse"])
    7
    """
    check_regressor(model, "model")
    check_fit_arguments(fit_arguments, {type(model).__name__: model})
    plan = CrossValidationPlan.from_data(
        X, y, cv, groups, fit_arguments, random_state, require_table=isinstance(model, Surrogate)
    )
    tasks = [create_fold_task(model, plan, fold) for fold in plan.folds]
    fold_results = list(run_tasks(predict_fold, tasks, n_jobs, "Cross-validating"))
    return combine_fold_results(type(model).__name__, plan, fold_results)


def create_fold_task(model: Regressor, plan: CrossValidationPlan, fold: Fold) -> tuple:
    """Return the arguments of `predict_fold`. Tasks share the objects of `plan`, so each is sent once."""
    return model, plan.X, plan.y, plan.row_arguments, plan.constant_arguments, *fold


def predict_fold(
    model: Regressor,
    X: Any,
    y: Any,
    row_arguments: dict[str, Any],
    constant_arguments: dict[str, Any],
    train: Ints | None,
    test: Ints,
) -> FoldResult:
    """Fit a clone of `model` to the rows `train` (None for all but `test`), and predict the rows `test`."""
    start_time = time.perf_counter()
    if isinstance(model, Surrogate):
        X = convert_to_pandas(X, "X")  # before the split, so that an error gives the row's index in `X`
    train = np.delete(np.arange(len(y)), test) if train is None else train
    fit_arguments = constant_arguments | {name: values[train] for name, values in row_arguments.items()}

    def predict_test_rows(X_train: Any, X_test: Any) -> Any:
        with allow_unseen_values():
            return fit_clone(model, X_train, _safe_indexing(y, train), fit_arguments).predict(X_test)

    try:
        predicted = predict_test_rows(_safe_indexing(X, train), _safe_indexing(X, test))
    except ValueError:
        if not (isinstance(model, Surrogate) and isinstance(X, np.ndarray)):
            raise
        predicted = None
    if predicted is None:
        # The error gave an index within the fold. With labeled rows, it is raised with the index in `X`.
        predicted = predict_test_rows(pd.DataFrame(X[train], train), pd.DataFrame(X[test], test))

    predicted, expected_shape = np.asarray(predicted, dtype=float), (len(test), *y.shape[1:])
    if predicted.size != np.prod(expected_shape):
        raise ValueError(
            f"{type(model).__name__} predicted shape {predicted.shape}, expected {expected_shape}."
        )
    predicted = predicted.reshape(expected_shape)
    if not np.isfinite(predicted).all():
        row_index = test[np.argwhere(~np.isfinite(predicted))[0, 0]]
        raise ValueError(
            f"{type(model).__name__} predicted NaN or infinity for the row at index {row_index}."
        )
    return FoldResult(predicted, time.perf_counter() - start_time)


def combine_fold_results(
    name: str, plan: CrossValidationPlan, fold_results: list[FoldResult]
) -> CrossValidation:
    """Return the cross-validation of the model `name`, from its `fold_results` on the folds of `plan`."""
    return CrossValidation(
        name,
        plan.output_names,
        np.asarray(plan.y),
        [test for _, test in plan.folds],
        [result.predictions for result in fold_results],
        plan.duplicate_row_count,
        plan.description,
        sum(result.seconds for result in fold_results),
        plan.row_arguments.get("sample_weight"),
    )
