import pytest

from surrogates.distributions.dependence import find_dependence


@pytest.mark.parametrize("shape", [(4, 3), (12, 2), (40, 6)])
@pytest.mark.parametrize("is_sparse_binary", [False, True])
def test_false_positive_rate_matches_significance_level(shape, is_sparse_binary, rng):
    tables = rng.random((100, *shape))
    tables = (tables < 0.06).astype(float) if is_sparse_binary else tables
    results = [find_dependence(X, [False] * shape[1], list("abcdef")[: shape[1]], 0.02) for X in tables]
    assert sum(result is not None for result in results) <= 5
