"""Derivation of the validation groups from identifiers that repeat."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._utils.arrays import Ints
from ..data.duplicates import count_duplicate_rows, label_duplicates
from ..data.encoding import FeatureEncoder
from ..data.parsing import Table, parse_labels
from .messages import format_items


@dataclass(frozen=True)
class _GroupingSettings:
    """The tuning constants of automatic grouping.

    Attributes
    ----------
    min_repeated_fraction : float
        The smallest fraction of rows that share their label. Rarer repeats cannot bias a score much.
    min_group_count : int
        The smallest number of groups. With five, every fold has enough training rows for a model.
    max_group_fraction : float
        The largest fraction of the rows in one group, whose fold trains on the remainder only.
    """

    min_repeated_fraction: float = 0.1
    min_group_count: int = 5
    max_group_fraction: float = 0.75


_SETTINGS = _GroupingSettings()


def infer_groups(identifiers: pd.DataFrame, X: pd.DataFrame) -> tuple[list[str], Ints | None, list[str]]:
    """Return the columns of `identifiers` that group the rows of `X`, the group labels, and notes."""
    labels_by_name = {
        name: labels
        for name in identifiers
        if count_duplicate_rows(labels := _encode_identifier(identifiers[name]))
        >= _SETTINGS.min_repeated_fraction * len(X)
        and labels.any()
    }
    if not labels_by_name:
        return [], None, []
    # Groups replace the library's duplicate detection, so they must also keep the duplicates together.
    groups = label_duplicates(FeatureEncoder.fit_transform(Table.from_data(X))[1])
    names: list[str] = []
    # Finest first: nested identifiers then give the outermost groups, and crossed ones the most numerous.
    for name in sorted(labels_by_name, key=lambda name: -labels_by_name[name].max()):
        merged_groups = _merge_labels(groups, labels_by_name[name])
        sizes = np.bincount(merged_groups)
        if len(sizes) >= _SETTINGS.min_group_count and sizes.max() <= _SETTINGS.max_group_fraction * len(X):
            names, groups = [*names, name], merged_groups
    if not names:
        note = (
            f"Values of {format_items(list(labels_by_name))} repeat, but form too few independent groups to "
            "validate by. The error for a new value may exceed the scores (--group measures it)."
        )
        return [], None, [note]
    note = (
        f"Grouped the rows by {format_items(names)}: rows with the same value or the same inputs stay in one "
        f"fold, so the scores apply to a new value ({groups.max() + 1:,} groups; --group names another "
        "column, and --group none disables this)."
    )
    return names, groups, [note]


def _encode_identifier(column: pd.Series) -> Ints:
    """Return a label for each row, from 0 up. Each row with a missing value has its own label."""
    keys = [label.casefold() or row_index for row_index, label in enumerate(parse_labels(column))]
    return pd.factorize(np.array(keys, dtype=object))[0]


def _merge_labels(first_labels: Ints, second_labels: Ints) -> Ints:
    """Return the finest labels that two rows share whenever they share a first or a second label."""
    row_count = len(first_labels)
    edges = first_labels, row_count + second_labels
    graph = coo_array((np.ones(row_count), edges), shape=(2 * row_count,) * 2)
    return pd.factorize(connected_components(graph, directed=False)[1][first_labels])[0]
