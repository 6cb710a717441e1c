import numpy as np
import pytest
from numpy.testing import assert_array_equal

from surrogates.data.splits import create_grouped_folds, create_test_folds, renumber_labels


@pytest.mark.parametrize("seed", range(10))
def test_folds_partition_the_rows_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed)
    groups = renumber_labels(rng.geometric(0.05, 200))
    folds = create_grouped_folds(groups, int(rng.integers(2, 11)), seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(200))
    for train, test in folds:
        assert len(train) + len(test) == 200
        assert not set(groups[train]) & set(groups[test])
    assert np.ptp([len(test) for _, test in folds]) <= np.bincount(groups).max()


def test_folds_of_independent_rows_are_balanced_and_seeded():
    folds = create_test_folds(np.arange(103), 10, 0)
    assert sorted(map(len, folds)) == [10] * 7 + [11] * 3
    assert np.ptp(folds[0]) > 50
    assert_array_equal(folds[0], create_test_folds(np.arange(103), 10, 0)[0])
    assert set(folds[0]) != set(create_test_folds(np.arange(103), 10, 1)[0])


def test_large_group_gets_its_own_fold():
    groups = np.r_[np.arange(1, 51), np.zeros(50, dtype=int)]
    assert [len(test) for test in create_test_folds(groups, 2, 0)] == [50, 50]


def test_fold_count_is_at_most_the_group_count():
    assert len(create_grouped_folds(np.array([0, 0, 1, 2, 2]), 10, 0)) == 3
