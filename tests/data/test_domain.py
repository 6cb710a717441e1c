import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surrogates as sg
from surrogates.data.domain import Domain
from surrogates.data.duplicates import label_duplicates


def create_domain(X):
    return Domain.from_data(X, label_duplicates(X))


def sample_mixtures(rng, row_count, part_count=4):
    return rng.dirichlet(np.ones(part_count), row_count)


@pytest.mark.parametrize(
    "convert", [np.copy, lambda X: X.astype(np.float32).astype(float), lambda X: X.round(3)]
)
def test_rows_that_violate_a_constant_sum_are_outside(convert, rng):
    X = convert(sample_mixtures(rng, 32))
    domain, queries = create_domain(X), 0.8 * X + 0.05
    assert not domain.is_outside(X).any() and not domain.is_outside(queries.round(3)).any()
    assert domain.is_outside(0.98 * queries).all() and domain.is_outside(1.02 * queries).all()


def test_excess_distance_is_the_distance_to_the_plane_in_any_units(rng):
    X, units = sample_mixtures(rng, 32), np.array([1e-6, 1, 1e3, 1e7])
    queries = 1.1 * (0.5 * X + 0.125)
    excess = create_domain(X * units + 50 * units).compute_excess_distances((queries + 50) * units)
    assert_allclose(excess, 0.1 / np.linalg.norm(X.std(axis=0)), atol=0.006)


def test_interval_widens_with_the_violation(rng):
    X = sample_mixtures(rng, 32)
    y = X @ [1, 2, 3, 4]
    low, high = sg.PCE(degree=1).fit(X, y).predict_interval([[0.25] * 4, [0.3] * 4])
    assert high[0] - low[0] < 0.01 * y.std() and high[1] - low[1] > 0.8 * y.std()


def test_concrete_mixes_that_overfill_a_cubic_meter_are_outside():
    X = sg.datasets.load_concrete()[0].to_numpy()
    domain = create_domain(X)
    queries = X[(domain.clip_rows(1.12 * X) == 1.12 * X).all(axis=1)] * 1.12
    assert np.mean(domain.compute_distances(queries) < domain.distance_threshold) > 0.2
    assert domain.is_outside(queries).all() and not domain.is_outside(X).any()


def test_part_that_occurs_in_one_row_does_not_hide_the_relation(rng):
    X = np.vstack([np.column_stack([sample_mixtures(rng, 11), np.zeros(11)]), np.full(5, 0.2)])
    assert create_domain(X).relations.compute_violations(1.05 * X).all()


@pytest.mark.parametrize("row_count", [5, 8, 9, 12, 20, 100])
@pytest.mark.parametrize("kind", ["independent", "correlated", "mixture", "noisy mixture"])
def test_new_rows_seldom_violate_the_relations(kind, row_count, rng):
    rates = []
    for _ in range(20):
        X = rng.normal(size=(row_count + 200, 8))
        if kind == "correlated":
            X += 7 * rng.normal(size=(len(X), 1))
        elif kind != "independent":
            X = sample_mixtures(rng, len(X), 8) * (1 + 0.02 * X[:, :1] * (kind == "noisy mixture"))
        rates.append(np.mean(create_domain(X[:row_count]).relations.compute_violations(X[row_count:]) > 0))
    assert np.mean(rates) < 0.015


def test_indicators_of_an_imputed_category_violate_no_relation(rng):
    table = pd.DataFrame({"a": rng.random(40), "b": rng.random(40), "kind": rng.choice(list("wxyz"), 40)})
    output = sg.PCE(degree=1).fit(table, table.a).output_
    queries = output.data.X.copy()
    queries[:, 2:] *= 0.9
    assert not output.domain.is_outside(queries).any()
