"""The columns that a model was fitted on, and the encoding of any table with those columns as features."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.errors import Argument, InputError
from .._utils.schema import Stored, check_invariant, stored_as
from .._utils.summary import format_named_values
from .imputation import GaussianImputer
from .parsing import (
    CATEGORY_ADVICE,
    Table,
    are_dates,
    convert_to_array,
    convert_to_pandas,
    encode_labels,
    is_categorical,
    is_named_row,
    is_pandas,
    parse_labels,
    parse_numbers,
)

MAX_CATEGORY_COUNT = 500

_MAX_UNIQUE_LABEL_COUNT = 20  # a column with more labels than this, and no repeat, is an identifier
_X = Argument("X")

_unseen_values_allowed = ContextVar("unseen_values_allowed", default=False)
are_unseen_values_allowed = _unseen_values_allowed.get


def allow_unseen_values(is_allowed: bool = True) -> AbstractContextManager:
    """Return a context for test folds, in which unseen categories and missing values are imputed."""
    return _unseen_values_allowed.set(is_allowed)


@stored_as("Columns")
@dataclass(frozen=True)
class FeatureEncoder:
    """The mapping from the user's columns to float features.

    A numeric column is one feature. A categorical column has one indicator for each category, or a single
    indicator if it has two categories.

    Attributes
    ----------
    column_names : list of str
        The user's names, or x0, x1 and so on.
    has_column_names : bool
        Whether the user named the columns, in which case new tables are matched by name.
    categories : list
        For each column, its categories, or None if it is numeric.
    missing_counts : list of int
        For each column, the number of missing values in training.
    imputer : GaussianImputer or None
        None if the training table had no missing value.
    """

    column_names: Annotated[list[str], Stored("names", axes="c")]
    has_column_names: Annotated[bool, Stored("named")]
    categories: Annotated[list[list[str] | None], Stored("categories", axes="c")]
    missing_counts: Annotated[list[int], Stored("blanks", axes="c")]
    imputer: Annotated[GaussianImputer | None, Stored("filler")] = None

    @classmethod
    def fit_transform(cls, table: Table) -> tuple[FeatureEncoder, Floats]:
        """Return the encoder of a training table, and its features with missing values imputed."""
        if not table.shape[1]:
            raise ValueError(f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
        names = table.column_names or [f"x{index}" for index in range(table.shape[1])]
        _check_unique_names(names, names)
        categories = [_find_categories(table.get_column(index), name) for index, name in enumerate(names)]
        encoder = cls(names, table.column_names is not None, categories, [0] * len(names))
        X = encoder._parse_features(table, range(len(names)))
        is_missing = np.isnan(X)
        if not is_missing.any():
            return encoder, X
        is_empty = is_missing.all(axis=0)
        if is_empty.any() and not are_unseen_values_allowed():
            name = names[encoder.column_index_by_feature[is_empty.argmax()]]
            raise ValueError(f"Column {name!r} is missing in every row. Drop it.")
        X[:, is_empty] = 0
        missing_counts = [int(is_missing[:, features[0]].sum()) for features in encoder.features_by_column]
        imputer = GaussianImputer.from_data(X)
        return replace(encoder, missing_counts=missing_counts, imputer=imputer), imputer.impute(X)

    def check_invariants(self) -> None:
        check_invariant([] not in self.categories, "a categorical column has no categories")

    @cached_property
    def column_index_by_feature(self) -> Ints:
        feature_counts = [len(_get_indicator_labels(categories)) for categories in self.categories]
        return np.repeat(np.arange(len(self.column_names)), feature_counts)

    @cached_property
    def features_by_column(self) -> list[Ints]:
        """For each column, the indices of its features."""
        columns = self.column_index_by_feature
        return np.split(np.arange(len(columns)), np.flatnonzero(np.diff(columns)) + 1)

    @cached_property
    def feature_categories(self) -> list[str | None]:
        """For each feature, the category that it indicates, or None if it is numeric."""
        return [label for categories in self.categories for label in _get_indicator_labels(categories)]

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            self.column_names[column] + ("" if category is None else f"={category}")
            for column, category in zip(self.column_index_by_feature, self.feature_categories, strict=True)
        ]

    @cached_property
    def is_numeric(self) -> bool:
        return all(categories is None for categories in self.categories)

    def get_column_index(self, column: str | int) -> int:
        """Return the index of a column that is given by name or by index."""
        if isinstance(column, int | np.integer) and 0 <= column < len(self.column_names):
            return int(column)
        if str(column) not in self.column_names:
            raise ValueError(f"There is no input {column!r}. The inputs are {self.column_names}.")
        return self.column_names.index(str(column))

    def try_fast_encode(self, X: Any, max_row_count: int) -> Floats | None:
        """Return `X` as floats if it is finite, numeric and in the training order, and otherwise None."""
        if not self.is_numeric:
            return None
        if type(X) is not np.ndarray:
            if type(X) is list and 0 < len(X) <= max_row_count and not is_named_row(X[0]):
                X = convert_to_array(X, "X")
            elif (
                is_pandas(X)
                and X.ndim == 2
                and len(X) <= max_row_count
                and X.columns.tolist() == self._frame_labels
            ):
                X = X.to_numpy()
            else:
                return None
        if (
            X.shape[1:] != (len(self.column_names),)
            or not 0 < len(X) <= max_row_count
            or X.dtype.kind not in "biuf"
        ):
            return None
        if X.dtype != np.float64 or not X.flags.carray:
            X = np.array(X, dtype=float, order="C")
        return X if math.isfinite(X.sum()) else None

    def parse_table(self, X: Any) -> Table:
        """Wrap new rows. A Series is a row if it has the columns' count or names, and otherwise a column."""
        X, column_count = convert_to_pandas(X, "X"), len(self.column_names)
        may_be_row = is_pandas(X) and X.ndim == 1 and column_count > 1
        if may_be_row and (
            len(X) == column_count or not set(self.column_names).isdisjoint(map(str, X.index))
        ):
            return Table.from_data([X])
        return Table.from_data(X)

    def match_columns(self, table: Table, model_name: str) -> Sequence[int]:
        """Return the index in `table` of each training column. Additional named columns are ignored."""
        names, column_count = self.column_names, len(self.column_names)
        # pandas' default labels 0, 1, 2 … count as names only if a table has them in another order.
        default_names = [str(index) for index in range(column_count)]
        expected = names if self.has_column_names else default_names
        actual = table.column_names or default_names
        has_default_labels = table.shape[1] == column_count and set(expected) == set(actual) == set(
            default_names
        )
        if is_pandas(table.values) and has_default_labels:
            return [actual.index(name) for name in expected]
        if not self.has_column_names or table.column_names is None:
            if table.shape[1] != column_count:
                raise InputError(
                    t"{_X} has {table.shape[1]} features, but {model_name} is expecting {column_count} "
                    t"features as input: {', '.join(names)}."
                )
            return range(column_count)
        index_by_name = {name: index for index, name in enumerate(table.column_names)}
        if missing := [name for name in names if name not in index_by_name]:
            unused = [name for name in table.column_names if name not in names]
            matches = get_close_matches(missing[0], unused, n=1) or unused[:1]
            hint = f" Should {matches[0]!r} be named {missing[0]!r}?" if matches else ""
            raise InputError(t"{_X} lacks the columns {missing}, which the model was fitted on.{hint}")
        _check_unique_names(table.column_names, names)
        return [index_by_name[name] for name in names]

    def encode(
        self, table: Table, column_indices: Sequence[int], training_features: Floats, impute: bool = True
    ) -> Floats:
        """Return the features of new rows. Missing values are imputed, or left as NaN without `impute`."""
        is_in_order = list(column_indices) == list(range(table.shape[1]))
        if is_in_order and (X := self.try_fast_encode(table.values, table.shape[0])) is not None:
            return X
        # A test fold may hold the only strings of a column that is otherwise missing.
        X = self._parse_features(table, column_indices, strings_are_missing=are_unseen_values_allowed())
        is_unexpected = np.isnan(X) & (np.array(self.missing_counts)[self.column_index_by_feature] == 0)
        if is_unexpected.any() and not are_unseen_values_allowed():
            row, feature = np.argwhere(is_unexpected)[0]
            raise ValueError(
                f"Column {self.column_names[self.column_index_by_feature[feature]]!r} is missing (NaN) in "
                f"row {table.row_labels[row]}, but had no missing values in training. Supply the value or "
                "drop the row."
            )
        return self.get_imputer(training_features).impute(X) if impute and np.isnan(X).any() else X

    def get_imputer(self, training_features: Floats) -> GaussianImputer:
        """Return the imputer, or fit one if only a test fold has missing values."""
        return self.imputer or GaussianImputer.from_data(training_features)

    def decode(self, X: Floats) -> dict[str, np.ndarray]:
        """Return the user's columns, by name, for the features `X`."""
        decoded = {}
        for name, categories, features in zip(
            self.column_names, self.categories, self.features_by_column, strict=True
        ):
            block = X[:, features]
            if categories is None:
                decoded[name] = block[:, 0]
            else:
                codes = block[:, 0] > 0.5 if len(categories) == 2 else block.argmax(axis=1)
                decoded[name] = np.array(categories, dtype=object)[codes.astype(int)]
        return decoded

    def get_summary_fields(self) -> dict[str, str]:
        fields = {"Inputs": ", ".join(self.column_names)}
        for name, categories in zip(self.column_names, self.categories, strict=True):
            if categories:
                fields[f"Categories of {name}"] = ", ".join(categories)
        pairs = zip(self.column_names, self.missing_counts, strict=True)
        if counts := {name: count for name, count in pairs if count}:
            fields["Imputed values"] = (
                f"{format_named_values(counts, counts.values(), 'd')}; each from its row's other inputs"
            )
        return fields

    @cached_property
    def _frame_labels(self) -> list:
        return self.column_names if self.has_column_names else list(range(len(self.column_names)))

    def _parse_features(
        self, table: Table, column_indices: Sequence[int], strings_are_missing: bool = False
    ) -> Floats:
        """Return the features, with NaN for missing values."""
        dtypes = table.values.dtypes if hasattr(table.values, "dtypes") else [table.values.dtype]
        if self.is_numeric and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            X = np.take(np.asarray(table.values, dtype=float), column_indices, axis=1)
            if not np.isinf(X).any():
                return np.ascontiguousarray(X)
        X = np.empty((table.shape[0], len(self.column_index_by_feature)))
        for name, categories, index, features in zip(
            self.column_names, self.categories, column_indices, self.features_by_column, strict=True
        ):
            column = table.get_column(index)
            if categories is None:
                X[:, features[0]] = parse_numbers(column, name, table.row_labels, strings_are_missing)
            else:
                X[:, features] = _encode_indicators(parse_labels(column), categories, name, table.row_labels)
        return X


def _check_unique_names(names: list[str], required_names: list[str]) -> None:
    counts = Counter(names)
    if repeated := [name for name in required_names if counts[name] > 1]:
        raise InputError(t"{_X} has several columns named {repeated[0]!r}. Give each its own name.")


def _find_categories(column: Any, name: str) -> list[str] | None:
    """Return the sorted categories of `column`, each in its most frequent spelling, or None if numeric."""
    if not is_categorical(column, name):
        return None
    spellings: dict[str, str] = {}
    labels = list(filter(None, parse_labels(column)))
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(label.casefold(), label)
    if column.dtype.name != "category" and not are_unseen_values_allowed():
        if are_dates(labels):
            raise InputError(
                f"Column {name!r} holds dates. Convert it to a number, such as days.", CATEGORY_ADVICE
            )
        if len(labels) == len(spellings) > _MAX_UNIQUE_LABEL_COUNT:
            raise InputError(
                f"Column {name!r} has a different string in each row, such as {labels[0]!r}, so it cannot "
                "predict a new row. Drop it.",
                CATEGORY_ADVICE,
            )
    if len(spellings) > MAX_CATEGORY_COUNT:
        raise ValueError(
            f"Column {name!r} has {len(spellings):,} distinct strings, such as {next(iter(spellings))!r}; "
            f"the limit for categories is {MAX_CATEGORY_COUNT}. If it is an identifier, drop it or pass it "
            "as groups."
        )
    return [spellings[key] for key in sorted(spellings)] or None


def _get_indicator_labels(categories: list[str] | None) -> Sequence[str | None]:
    """Return the category of each of a column's features, or [None] for a numeric column."""
    if categories is None:
        return [None]
    return categories[1:] if len(categories) == 2 else categories


def _encode_indicators(labels: list[str], categories: list[str], name: str, row_labels: Sequence) -> Floats:
    codes = encode_labels(labels, categories)
    for row in np.flatnonzero(codes < 0).tolist():
        if labels[row] and not are_unseen_values_allowed():
            raise ValueError(
                f"Column {name!r} is {labels[row]!r} in row {row_labels[row]}, a category that the training "
                f"rows did not have. They had {categories}."
            )
    indicators = np.eye(len(categories))[codes, -len(_get_indicator_labels(categories)) :]
    indicators[codes < 0] = np.nan
    return indicators
