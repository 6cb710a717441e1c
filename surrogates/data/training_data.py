"""The validated training rows that a model's mathematics receives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from sklearn.utils import check_random_state

from .._utils.arrays import Floats, Ints
from .._utils.schema import Stored, check_indices, check_invariant, stored_as
from .duplicates import label_duplicates
from .encoding import FeatureEncoder
from .parsing import Table
from .splits import Split, count_test_rows, create_grouped_folds, renumber_labels
from .targets import (
    check_row_count,
    check_row_order,
    parse_groups,
    parse_noise_variance,
    parse_outputs,
    parse_sample_weight,
)

_INNER_FOLD_COUNT = 5
_INNER_TEST_GROUP_COUNT = 300
_MIN_RELATIVE_WEIGHT = 1e-14  # keeps the noise variances finite


def _simplify_labels(labels: Sequence) -> Sequence | Ints:
    """Return a range, integers or strings. Labels appear only in messages, so their type is not stored."""
    if isinstance(labels, range):
        return labels
    array = np.asarray(labels)
    return array if array.dtype.kind in "iu" and array.ndim == 1 else [str(label) for label in labels]


@stored_as("Sample")
@dataclass(frozen=True)
class TrainingData:
    """The training rows of one output. Every per-row field follows its row through `take` and all splits.

    `Surrogate.fit` builds this object and passes it to a model's `_fit`.

    Attributes
    ----------
    X : ndarray of shape (n, d)
        Finite features in the user's units, with missing values imputed and categories as indicators.
    y : ndarray of shape (n,)
        The output.
    encoder : FeatureEncoder
        The mapping between the user's columns and the features.
    row_labels : sequence of length n
        The user's row labels, for messages.
    output_name : str
        The name of the output.
    groups : ndarray of shape (n,) or None
        The user's groups, numbered from 0.
    noise_variance : ndarray of shape (n,) or None
        The known noise variance of each row.
    sample_weight : ndarray of shape (n,) or None
        The relative precision of each row. The weights are positive, with a mean of 1.

    Examples
    --------
    >>> import surrogates as sg
    >>> data = sg.PCE(degree=1).fit([[0], [1], [1], [2]], [0, 1, 1, 2]).training_data_
    >>> len(data), data.group_labels.tolist()
    (4, [0, 1, 1, 2])
    """

    X: Annotated[Floats, Stored("X", axes="nd")]
    y: Annotated[Floats, Stored("y", axes="n")]
    encoder: Annotated[FeatureEncoder, Stored("columns")]
    row_labels: Annotated[Sequence, Stored("row_labels", axes="n", convert=_simplify_labels)]
    output_name: Annotated[str, Stored("output_name")]
    groups: Annotated[Ints | None, Stored("groups", axes="n")] = None
    noise_variance: Annotated[Floats | None, Stored("noise_variance", axes="n")] = None
    sample_weight: Annotated[Floats | None, Stored("sample_weight", axes="n")] = None

    def __len__(self) -> int:
        return len(self.y)

    def check_invariants(self) -> None:
        check_invariant(self.X.size, "X is empty")
        feature_count = len(self.encoder.column_index_by_feature)
        check_invariant(
            self.X.shape[1] == feature_count, f"X has {self.X.shape[1]} features, expected {feature_count}"
        )
        if self.groups is not None:
            check_indices("groups", self.groups, len(self))
        if self.sample_weight is not None:
            check_invariant((self.sample_weight > 0).all(), "sample_weight has an entry that is not positive")

    @cached_property
    def output_std(self) -> float:
        """The standard deviation of the output."""
        return float(self.y.std())

    @cached_property
    def output_range(self) -> tuple[float, float]:
        """The smallest and the largest output."""
        return float(self.y.min()), float(self.y.max())

    @cached_property
    def feature_ranges(self) -> Floats:
        """The range of each feature, or 1 for a constant."""
        ranges = np.ptp(self.X, axis=0)
        return np.where(ranges > 0, ranges, 1.0)

    @cached_property
    def duplicate_labels(self) -> Ints:
        """A label for each row, which duplicate and near-duplicate rows share."""
        return label_duplicates(self.X)

    @property
    def group_labels(self) -> Ints:
        """Labels of the rows that a split must keep together: `groups`, or else `duplicate_labels`."""
        return self.duplicate_labels if self.groups is None else self.groups

    @property
    def has_independent_rows(self) -> bool:
        """Whether each row is its own group, so that leave-one-out does not leak."""
        return bool(self.group_labels.max() + 1 == len(self))

    def folds(self, count: int, random_state: int | None) -> list[Split]:
        """Split the rows into shuffled folds that keep near-duplicate rows and groups together.

        Parameters
        ----------
        count : int
            The number of folds. There is at most one fold for each group.
        random_state : int or None
            The seed of the shuffle.

        Returns
        -------
        list of (ndarray, ndarray)
            The training indices and the test indices of each fold.
        """
        if len(self) == 1:  # nested folds can reduce a tiny table to this
            return [(np.arange(1), np.arange(1))]
        # With a single group no row could be held out, so the group is split.
        labels = self.group_labels if self.group_labels.any() else np.arange(len(self))
        return create_grouped_folds(labels, count, random_state)

    def create_limited_folds(
        self, count: int, target_test_count: int, max_test_size: int, random_state: int | None
    ) -> list[Split]:
        # Folds are taken until `target_test_count` rows are held out, each thinned to `max_test_size` rows.
        folds: list[Split] = []
        for train, test in self.folds(count, random_state):
            if count_test_rows(folds) < target_test_count:
                folds.append((train, test[:: 1 + len(test) // max_test_size]))
        return folds

    def create_inner_folds(self, random_state: int | None) -> list[Split]:
        # A search scores its trials on as many of five folds as hold out 300 independent rows or groups.
        fold_count = math.ceil(_INNER_TEST_GROUP_COUNT * _INNER_FOLD_COUNT / (self.group_labels.max() + 1))
        return self.folds(_INNER_FOLD_COUNT, random_state)[:fold_count]

    def take(self, row_indices: Ints) -> TrainingData:
        """Select rows, with all their per-row fields.

        Parameters
        ----------
        row_indices : ndarray of int
            The rows to keep, such as the training indices of a fold.

        Returns
        -------
        TrainingData
            The selected rows.
        """
        # Unlike asarray, fromiter keeps each tuple of a MultiIndex as one label.
        return replace(
            self,
            X=self.X[row_indices],
            y=self.y[row_indices],
            row_labels=np.fromiter(self.row_labels, dtype=object)[row_indices].tolist(),
            groups=None if self.groups is None else renumber_labels(self.groups[row_indices]),
            noise_variance=None if self.noise_variance is None else self.noise_variance[row_indices],
            sample_weight=None
            if self.sample_weight is None
            else _normalize_weights(self.sample_weight[row_indices]),
        )

    def append_rows(self, other: TrainingData) -> TrainingData:
        # The rows of `other` form groups of their own, and have the mean weight.
        def concatenate(first: Any, second: Any) -> Any:
            return None if first is None else np.append(first, second)

        return replace(
            self,
            X=np.vstack([self.X, other.X]),
            y=np.append(self.y, other.y),
            row_labels=[*self.row_labels, *other.row_labels],
            groups=None
            if self.groups is None
            else np.append(self.groups, self.groups.max() + 1 + other.group_labels),
            noise_variance=concatenate(self.noise_variance, other.noise_variance),
            sample_weight=concatenate(self.sample_weight, np.ones(len(other))),
        )

    def subsample(self, max_row_count: int, random_state: int | None) -> TrainingData:
        if len(self) <= max_row_count:
            return self
        return self.take(np.sort(check_random_state(random_state).permutation(len(self))[:max_row_count]))


def parse_training_data(
    X: Any, y: Any, groups: Any, noise_variance: Any, sample_weight: Any
) -> tuple[list[TrainingData], bool]:
    """Validate the arguments of `fit`. Return the data of each output, and whether `y` is one-dimensional."""
    table = Table.from_data(X)
    row_count = table.shape[0]
    outputs, output_names = parse_outputs(y, row_count)
    check_row_count(row_count)
    check_row_order(X, y=y, groups=groups, noise_variance=noise_variance, sample_weight=sample_weight)
    encoder, features = FeatureEncoder.fit_transform(table)
    group_labels = None if groups is None else parse_groups(groups, row_count)
    variances = None if noise_variance is None else parse_noise_variance(noise_variance, outputs.shape)

    def copy_column(values: Floats, index: int) -> Floats:
        return values.reshape(row_count, -1)[:, index].copy()

    datasets = [
        TrainingData(
            features,
            copy_column(outputs, index),
            encoder,
            table.row_labels,
            name,
            group_labels,
            None if variances is None else copy_column(variances, index),
        )
        for index, name in enumerate(output_names)
    ]
    if sample_weight is not None:
        if noise_variance is not None:
            raise ValueError(
                "sample_weight and noise_variance both state each row's precision. Pass only one."
            )
        weights = parse_sample_weight(sample_weight, row_count)
        datasets = [replace(data, sample_weight=weights).take(np.flatnonzero(weights)) for data in datasets]
    return datasets, outputs.ndim == 1


def _normalize_weights(weights: Floats) -> Floats | None:
    """Return `weights` with a mean of 1, or None if they are all equal."""
    if not len(weights) or weights.min() == weights.max():
        return None
    weights = np.maximum(weights / weights.max(), _MIN_RELATIVE_WEIGHT)
    return weights / weights.mean()
