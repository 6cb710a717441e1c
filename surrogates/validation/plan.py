"""The user's data, validated once and split into folds that all models share."""

import operator
from dataclasses import dataclass
from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from .._utils.arrays import Floats, Ints
from ..data.duplicates import count_duplicate_rows, label_duplicates
from ..data.encoding import FeatureEncoder, allow_unseen_values
from ..data.parsing import (
    Table,
    TableLike,
    convert_named_rows,
    convert_to_array,
    convert_to_pandas,
    is_pandas,
)
from ..data.targets import (
    check_row_count,
    check_row_order,
    parse_groups,
    parse_noise_variance,
    parse_outputs,
    parse_sample_weight,
)
from .folds import Fold, FoldsLike, Grouping, check_training_sizes, count_separated_rows, create_folds


@dataclass(frozen=True, eq=False)
class CrossValidationPlan:
    """The data, the fit arguments and the folds of a cross-validation.

    Attributes
    ----------
    X : object
        The inputs, in a container that supports indexing by row.
    y : ndarray, Series or DataFrame
        The outputs as floats, with the user's pandas labels if there were any.
    output_names : list of str
        The name of each output.
    feature_count : int
        The number of features that a surrogate would receive, or 0 if `X` is not a table.
    row_arguments : dict
        The fit arguments with one value for each row, including `groups`.
    constant_arguments : dict
        The fit arguments that are the same in every fold.
    folds : list of Fold
        The training and the test indices of each fold.
    duplicate_row_count : int
        The number of rows that the folds keep together with their near-duplicates, or 0 with `groups`.
    description : str
        A phrase that describes the folds.
    """

    X: Any
    y: Any
    output_names: list[str]
    feature_count: int
    row_arguments: dict[str, Any]
    constant_arguments: dict[str, Any]
    folds: list[Fold]
    duplicate_row_count: int
    description: str

    @classmethod
    def from_data(
        cls,
        X: Any,
        y: TableLike,
        cv: FoldsLike,
        groups: TableLike | None,
        fit_arguments: dict[str, Any],
        random_state: int | None,
        require_table: bool,
    ) -> CrossValidationPlan:
        """Validate the arguments of `cross_validate`. With `require_table`, `X` must suit a surrogate."""
        # The row order is checked before the conversion, which gives default labels to unlabeled rows.
        check_row_order(X, y=y, groups=groups, **fit_arguments)
        X, y = _convert_to_indexable(X, require_table), convert_to_pandas(y, "y")
        row_count = X.shape[0] if hasattr(X, "shape") else len(X)
        outputs, output_names = parse_outputs(y, row_count)
        check_row_count(row_count)
        features = _encode_features(X, require_table)
        row_arguments, constant_arguments = _partition_fit_arguments(fit_arguments, outputs.shape)
        if groups is not None:
            group_labels = row_arguments["groups"] = parse_groups(groups, row_count)
        elif features is not None:
            group_labels = label_duplicates(features)
        else:
            group_labels = _label_exact_duplicates(X, row_count)
        grouping: Grouping = "near-duplicates" if groups is None else "groups"
        folds = create_folds(cv, X, outputs, group_labels, grouping, random_state)
        if require_table:
            check_training_sizes(folds, row_count, grouping)

        separated_count = count_separated_rows(folds, group_labels)
        duplicate_row_count = count_duplicate_rows(group_labels) - separated_count if groups is None else 0
        description = f"{len(folds):,} fold{'s' * (len(folds) > 1)} of {row_count:,} rows"
        if separated_count:
            description += (
                f"; the splitter separates {separated_count:,} rows from their {grouping}, "
                "so the scores are optimistic"
            )
        elif groups is not None:
            description += f", {group_labels.max() + 1:,} groups kept together"
        elif duplicate_row_count:
            description += f", {duplicate_row_count:,} near-duplicate rows kept together"
        if (weights := row_arguments.get("sample_weight")) is not None:
            if not any(weights[test].any() for _, test in folds):
                raise ValueError(
                    "sample_weight is zero in every row that cv holds out, so there is no score."
                )
            description += "; the scores are weighted by sample_weight"
        return cls(
            X,
            _restore_pandas_labels(outputs, X, y),
            output_names,
            0 if features is None else features.shape[1],
            row_arguments,
            constant_arguments,
            folds,
            duplicate_row_count,
            description,
        )


def _convert_to_indexable(X: Any, require_table: bool) -> Any:
    """Return `X` in a container that supports indexing by row."""
    if require_table:
        Table.from_data(X := convert_named_rows(X))
    # A data frame stays in the user's library, on which a pipeline's steps may depend.
    if not nw.dependencies.is_into_dataframe(X):
        X = convert_to_pandas(X, "X")
    if issparse(X):
        return X.tocsr()
    if isinstance(X, np.ma.MaskedArray):
        return convert_to_array(X, "X")
    if hasattr(X, "shape") and len(X.shape):
        return X
    if not isinstance(X, list | tuple):
        raise ValueError(f"X must be a table, an array or a list of rows, not {type(X).__name__}.")
    # One-dimensional rows become an array. Strings, and volumes that may differ in shape, remain a list.
    return convert_to_array(X, "X") if len(X) and np.ndim(X[0]) == 1 else list(X)


def _encode_features(X: Any, require_table: bool) -> Floats | None:
    """Encode `X` for duplicate detection, or return None if it is not a table.

    No model receives these features, because each model imputes missing values within its training fold.
    """
    if require_table:
        return FeatureEncoder.fit_transform(Table.from_data(X))[1]
    if isinstance(X, list):
        return None
    try:
        with allow_unseen_values():
            return FeatureEncoder.fit_transform(Table.from_data(X))[1]
    except ValueError, TypeError:
        # A pipeline may accept inputs that a surrogate does not, such as volumes, dates or free text.
        return None


def _label_exact_duplicates(X: Any, row_count: int) -> Ints:
    """Return a label for each row of `X` that equal rows share. The rows may be of any type."""
    if is_pandas(frame := convert_to_pandas(X, "X")):
        X = frame.to_numpy()
    row_hashes = [joblib.hash(_safe_indexing(X, [row_index])) for row_index in range(row_count)]
    return pd.factorize(np.array(row_hashes))[0]


def _restore_pandas_labels(outputs: Floats, X: Any, y: Any) -> Any:
    """Return `outputs` with row labels and the names of `y`, if `y` is a Series or a DataFrame."""
    if not is_pandas(y):
        return outputs
    # With its own labels, `y` could fail the check of the row order in a fold after passing it on all rows.
    index = X.index if is_pandas(X) else y.index
    if y.ndim == 1:
        return pd.Series(outputs, index, name=y.name)
    return pd.DataFrame(outputs, index, y.columns)


def _partition_fit_arguments(
    fit_arguments: dict[str, Any], output_shape: tuple[int, ...]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split `fit_arguments` into those with one value for each row and the others. None is dropped."""
    row_arguments, constant_arguments, row_count = {}, {}, output_shape[0]
    for name, value in fit_arguments.items():
        if value is None:
            continue
        is_sequence = np.iterable(value) and not isinstance(value, str | dict)
        length = operator.length_hint(value) if is_sequence else None
        if name.endswith("noise_variance"):
            row_arguments[name] = parse_noise_variance(value, output_shape)
        elif name.endswith("sample_weight"):
            row_arguments[name] = parse_sample_weight(value, row_count)
        elif length == row_count:
            row_arguments[name] = np.asarray(value)
        else:
            constant_arguments[name] = value
    return row_arguments, constant_arguments
