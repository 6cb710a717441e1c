"""The folds that the `cv` argument specifies, and their checks."""

from collections.abc import Iterable
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from .._utils.arrays import Floats, Ints
from .._utils.parameter_checks import check_count
from ..data.splits import create_test_folds
from ..data.targets import MIN_ROW_COUNT
from .fitting import uses_groups

DEFAULT_FOLD_COUNT = 10


class Splitter(Protocol):
    """A cross-validation splitter with scikit-learn's interface."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


type FoldsLike = int | Literal["loo"] | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]

# The training and the test indices. None means all other rows, so leave-one-out does not need n² memory.
type Fold = tuple[Ints | None, Ints]

# The origin of the group labels, as messages name it: the user's `groups`, or duplicate detection.
type Grouping = Literal["groups", "near-duplicates"]


def create_folds(
    cv: FoldsLike, X: Any, y: Floats, group_labels: Ints, grouping: Grouping, random_state: int | None
) -> list[Fold]:
    """Return the folds that `cv` specifies. A fold count or "loo" keeps equal `group_labels` together."""
    if isinstance(cv, str) and cv != "loo":
        raise ValueError(f"cv must be a number of folds, 'loo' or a scikit-learn splitter, not {cv!r}.")
    if not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)):
        splitter = check_cv(cv)
        groups = group_labels if uses_groups(splitter, default=grouping == "groups") else None
        folds = [_parse_fold(train, test, len(y)) for train, test in splitter.split(X, y, groups)]
        if not folds:
            raise ValueError("cv yields no folds. If it is a generator, it may be exhausted.")
        return folds
    fold_count = len(y) if cv == "loo" else check_count("cv", cv, 2, max(len(y), DEFAULT_FOLD_COUNT))
    if not group_labels.any():
        cause = "groups has only one group" if grouping == "groups" else "All rows of X are the same"
        raise ValueError(f"{cause}, so no row can be held out. Validation needs at least two that differ.")
    return [(None, test) for test in create_test_folds(group_labels, fold_count, random_state)]


def check_training_sizes(folds: list[Fold], row_count: int, grouping: Grouping) -> None:
    """Raise if one of `folds` has too few training rows to fit a surrogate."""
    min_training_size = min(row_count - len(test) if train is None else len(train) for train, test in folds)
    if min_training_size < MIN_ROW_COUNT:
        raise ValueError(
            f"Too few rows: with {grouping} kept together, a fold trains on {min_training_size} of the "
            f"{row_count} rows, and a model needs at least {MIN_ROW_COUNT}. Use more folds or more rows."
        )


def count_separated_rows(folds: list[Fold], group_labels: Ints) -> int:
    """Count the rows whose label in `group_labels` is in both the training and the test set of some fold."""
    is_separated = np.zeros(len(group_labels), dtype=bool)
    for train, test in folds:
        if train is not None:
            is_separated |= np.isin(group_labels, np.intersect1d(group_labels[train], group_labels[test]))
    return int(is_separated.sum())


def _parse_fold(train: Any, test: Any, row_count: int) -> Fold:
    """Convert `train` and `test`, which may be masks or have negative indices, to disjoint row indices."""
    if not len(train) or not len(test):
        raise ValueError("cv yields a fold with no training rows or no test rows.")
    try:
        train, test = (np.arange(row_count)[np.asarray(indices)] for indices in (train, test))
    except IndexError as error:
        raise ValueError(f"cv must yield indices into the {row_count} rows of X: {error}.") from None
    if len(overlap := np.intersect1d(train, test)):
        raise ValueError(
            f"cv trains and tests on row {overlap[0]} in the same fold. The two index sets must be disjoint."
        )
    return train, test
