"""Balanced folds that keep groups whole."""

import heapq

import numpy as np
from sklearn.utils import check_random_state

from .._utils.arrays import Ints

type Split = tuple[Ints, Ints]  # the indices of the training rows and of the test rows


def create_grouped_folds(groups: Ints, fold_count: int, random_state: int | None) -> list[Split]:
    """Return up to `fold_count` shuffled folds. `groups` has a label for each row, from 0 up with no gaps."""
    row_indices = np.arange(len(groups))
    return [
        (np.delete(row_indices, test), test) for test in create_test_folds(groups, fold_count, random_state)
    ]


def create_test_folds(groups: Ints, fold_count: int, random_state: int | None) -> list[Ints]:
    """Return the test indices of each fold of `create_grouped_folds`, in ascending order."""
    group_sizes = np.bincount(groups)
    fold_count = min(fold_count, len(group_sizes))
    order = check_random_state(random_state).permutation(len(group_sizes))
    # Only groups that could unbalance the folds go first, because sorting all by size would undo the shuffle.
    priorities = np.where(group_sizes[order] * fold_count * 10 > len(groups), group_sizes[order], 0)
    order = order[np.argsort(-priorities, kind="stable")]
    fold_by_group = np.empty(len(group_sizes), dtype=np.intp)
    fold_heap = [(0, fold) for fold in range(fold_count)]  # (row count, fold index), smallest fold first
    for group, group_size in zip(order.tolist(), group_sizes[order].tolist(), strict=True):
        fold_size, fold_by_group[group] = fold_heap[0]
        heapq.heapreplace(fold_heap, (fold_size + group_size, fold_heap[0][1]))
    fold_by_row = fold_by_group[groups]
    return np.split(np.argsort(fold_by_row, kind="stable"), np.cumsum(np.bincount(fold_by_row))[:-1])


def count_test_rows(folds: list[Split]) -> int:
    return sum(len(test) for _, test in folds)


def renumber_labels(labels: Ints) -> Ints:
    """Return labels from 0 up with no gaps, in the same order."""
    return np.unique(labels, return_inverse=True)[1]
