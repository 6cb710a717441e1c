from itertools import product

import numpy as np
import pytest

from surrogates.polynomials.indices import (
    TooManyTermsError,
    find_distinct_terms,
    generate_multi_indices,
    generate_neighbors,
)


def convert_to_set(multi_indices):
    return set(map(tuple, multi_indices.tolist()))


@pytest.mark.parametrize(
    ("feature_count", "degree", "q", "expected_count"),
    [(2, 4, 0.5, 10), (20, 4, 0.5, 271), (20, 3, 1, 1771), (100, 4, 0.5, 5351)],
)
def test_term_count_matches_known_bases(feature_count, degree, q, expected_count):
    multi_indices = generate_multi_indices(np.full(feature_count, degree), degree, q)
    assert len(multi_indices) == len(convert_to_set(multi_indices)) == expected_count
    assert not multi_indices[0].any()


@pytest.mark.parametrize("q", [0.4, 0.75, 1])
@pytest.mark.parametrize("max_interaction", [None, 1, 2])
def test_generated_terms_equal_filtered_tensor_grid(q, max_interaction):
    max_degrees = np.array([6, 1, 0, 4])
    expected = {
        term
        for term in product(*map(range, max_degrees + 1))
        if sum(k**q for k in term) <= 6**q + 1e-9 and np.count_nonzero(term) <= (max_interaction or 4)
    }
    assert convert_to_set(generate_multi_indices(max_degrees, 6, q, max_interaction)) == expected


def test_oversized_basis_raises_before_enumeration():
    with pytest.raises(TooManyTermsError, match="1,000 terms"):
        generate_multi_indices(np.full(200, 20), 20, limit=1000)


def test_neighbors_respect_max_degrees_and_max_interaction():
    neighbors = generate_neighbors(np.array([[2, 1, 0]], dtype=np.int16), np.array([3, 5, 5]), 2)
    assert convert_to_set(neighbors) == {(1, 1, 0), (3, 1, 0), (2, 0, 0), (2, 2, 0), (2, 3, 0)}


@pytest.mark.parametrize("feature_count", [3, 80])
def test_find_distinct_terms_returns_inverse_indices(feature_count):
    multi_indices = np.tile(
        np.random.default_rng(0).integers(0, 3, (40, feature_count), dtype=np.int16), (2, 1)
    )
    distinct_terms, inverse_indices = find_distinct_terms(multi_indices)
    assert len(distinct_terms) == len(convert_to_set(multi_indices))
    np.testing.assert_array_equal(distinct_terms[inverse_indices], multi_indices)
