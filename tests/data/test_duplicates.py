from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold

import surrogates as sg
from surrogates.data.duplicates import count_duplicate_rows, find_distinct_rows, label_duplicates


def label_within_tolerance(X, tolerance):
    """Return the connected components of rows that differ by at most `tolerance` in every column."""
    return connected_components(cdist(X, X, "chebyshev") <= tolerance + 1e-9)[1]


def compare_labels(labels):
    return labels[:, None] == labels


def test_exact_duplicates_share_a_label_regardless_of_signed_zero():
    X = np.array([[5.0, 0], [1, 2], [5, -0.0], [3, 3]])
    first_indices, labels = find_distinct_rows(X)
    assert_array_equal(first_indices, [0, 1, 3])
    assert_array_equal(labels, [0, 1, 0, 2])
    assert count_duplicate_rows(label_duplicates(X)) == 2


@pytest.mark.parametrize("age", [28, None])
def test_concrete_duplicates_are_the_mixes_that_differ_by_rounding(age):
    X = sg.datasets.load_concrete(age)[0].to_numpy()
    is_same_group = compare_labels(label_duplicates(X))
    assert is_same_group[compare_labels(label_within_tolerance(X, 0.5))].all()
    # Some mixes were truncated, not rounded: 185.7 kg of water is also listed as 185 and as 186.
    assert compare_labels(label_within_tolerance(X, 1.5))[is_same_group].all()


def test_labels_are_invariant_to_units_and_column_order():
    X = sg.datasets.load_concrete(None)[0].to_numpy()
    for transformed in (X[:, ::-1], -X * np.logspace(-9, 9, 8), (X - X.mean(axis=0)) / X.std(axis=0)):
        assert_array_equal(compare_labels(label_duplicates(transformed)), compare_labels(label_duplicates(X)))


def test_default_folds_match_explicit_groups_and_random_folds_are_optimistic():
    X, y = sg.datasets.load_concrete()
    explicit = label_within_tolerance(X, 0.5)
    assert (explicit.max() + 1, count_duplicate_rows(explicit)) == (318, 210)

    def compute_rmse(**options):
        return sg.cross_validate(ExtraTreesRegressor(15, random_state=0), X, y, **options).metrics["rmse"]

    default_rmse = np.mean([compute_rmse(random_state=seed) for seed in range(3)])
    assert default_rmse == pytest.approx(
        np.mean([compute_rmse(groups=explicit, random_state=s) for s in range(3)]), 0.05
    )
    assert compute_rmse(cv=KFold(10, shuffle=True, random_state=0)) < 0.9 * default_rmse


@pytest.mark.parametrize("input_count", [1, 2, 3, 5, 10])
@pytest.mark.parametrize("row_count", [12, 200, 3000])
def test_random_designs_have_no_duplicates(input_count, row_count):
    rng = np.random.default_rng(row_count)
    shape = row_count, input_count
    hypercube = qmc.LatinHypercube(input_count, rng=rng).random(row_count)
    for X in (rng.random(shape), rng.normal(size=shape), rng.lognormal(0, 2, shape), hypercube):
        assert count_duplicate_rows(label_duplicates(X)) == 0


@pytest.mark.parametrize("shape", [(1000,), (40, 40), (200, 5), (10, 10, 10), (4,) * 5, (2,) * 10])
def test_grids_have_no_duplicates(shape):
    grid = np.array(list(product(*(np.linspace(0, 1, count) for count in shape))))
    for X in (grid, 10 ** (4 * grid), np.cos(np.pi * grid)):
        assert count_duplicate_rows(label_duplicates(X)) == 0


@pytest.mark.parametrize(
    "levels", [(3, 7, 365), (1, 2, 3, 7, 28, 365), (20, 21, 100, 200), (200, 250, 315, 400, 16_000, 20_000)]
)
def test_rows_that_differ_in_a_factor_level_are_not_duplicates(levels):
    cases = np.random.default_rng(0).random((40, 5))
    X = np.array([[*case, level] for case in cases for level in levels])
    assert count_duplicate_rows(label_duplicates(X)) == 0


@pytest.mark.parametrize(
    ("input_count", "row_count", "copy_count"), [(3, 300, 100), (6, 30, 10), (6, 300, 3), (20, 200, 200)]
)
@pytest.mark.parametrize("decimals", [0, 2])
def test_rounded_copies_are_detected(input_count, row_count, copy_count, decimals):
    X = 100 * np.random.default_rng(1).random((row_count, input_count))
    labels = label_duplicates(np.vstack([X, X[:copy_count].round(decimals)]))
    assert np.mean(labels[:copy_count] == labels[row_count:]) >= 0.98
    assert len(set(labels[:row_count])) >= 0.99 * row_count


@pytest.mark.parametrize("replicate_count", [5, 40])
def test_nearly_equal_replicates_share_a_label(replicate_count):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(30), replicate_count)
    X = rng.random((30, 3))[site] + 1e-4 * rng.normal(size=(len(site), 3))
    assert_array_equal(compare_labels(label_duplicates(X)), compare_labels(site))


def test_duplicates_are_detected_above_the_screening_row_count():
    X = np.random.default_rng(0).random((25_000, 4))
    labels = label_duplicates(np.vstack([X, X[:500].round(4)]))
    assert_array_equal(labels[:500], labels[25_000:])
    assert len(set(labels)) > 24_900


@pytest.mark.parametrize("X", [np.ones((9, 2)), np.c_[np.arange(4.0), np.ones(4)], np.eye(5), np.eye(4, 30)])
def test_degenerate_tables_have_only_exact_duplicates(X):
    assert_array_equal(label_duplicates(X), find_distinct_rows(X)[1])
