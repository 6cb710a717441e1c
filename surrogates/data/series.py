"""The detection of series: rows that share many exact values, as the tests of one study or specimen do."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._utils.arrays import find_first_indices
from .training_data import TrainingData


@dataclass(frozen=True)
class _SeriesSettings:
    """The tuning constants of the detection.

    Attributes
    ----------
    coincidence_exponent : float
        Two of n rows are linked if independent columns would give their equal values with a probability below
        n to the power of minus this. It exceeds 2, because there are about n² pairs.
    min_size, min_row_fraction : int, float
        A table consists of series if this fraction of its rows is in a series of this many distinct rows.
    min_series_count, max_series_fraction : int, float
        Balanced folds need this many series, none of which has more than this fraction of the rows.
    max_row_count : int
        The largest table whose pairs of rows are compared.
    """

    coincidence_exponent: float = 2.25
    min_size: int = 3
    min_row_fraction: float = 2 / 3
    min_series_count: int = 15
    max_series_fraction: float = 0.2
    max_row_count: int = 3000


_SETTINGS = _SeriesSettings()


def group_series(data: TrainingData) -> TrainingData:
    """Return `data` with its series as the groups, if it has no groups and consists mostly of series.

    A search that splits a series across folds mistakes the offset of each series for a high-order effect.
    """
    row_count = len(data)
    if data.groups is not None or row_count > _SETTINGS.max_row_count:
        return data
    threshold = _SETTINGS.coincidence_exponent * np.log(row_count)
    # A category is a modeled effect, and holding it out would hide that effect from the search.
    columns = data.X.T[[category is None for category in data.encoder.feature_categories]]
    information = np.zeros(columns.shape, np.float32)  # minus the log frequency of each repeated value
    for column, column_information in zip(columns, information, strict=True):
        _, labels, counts = np.unique(column, return_inverse=True, return_counts=True)
        column_information[:] = (np.log(row_count / counts) * (counts > 1))[labels]
    if np.mean(information.sum(axis=0) > threshold) < _SETTINGS.min_row_fraction:
        return data

    shared_information = np.zeros((row_count, row_count), np.float32)
    for column, column_information in zip(columns, information, strict=True):
        shared_information += (column[:, None] == column) * column_information
    sites = data.duplicate_labels
    is_linked = (shared_information > threshold) | (sites[:, None] == sites)
    series_count, labels = connected_components(is_linked, directed=False)
    sizes = np.bincount(labels[find_first_indices(sites)])
    if (
        series_count >= _SETTINGS.min_series_count
        and np.mean(sizes[labels] >= _SETTINGS.min_size) >= _SETTINGS.min_row_fraction
        and np.bincount(labels).max() <= _SETTINGS.max_series_fraction * row_count
    ):
        return replace(data, groups=labels.astype(np.intp))
    return data
