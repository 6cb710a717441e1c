import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from surrogates._utils.linalg import cholesky_with_jitter

JITTERS = np.array([0, 0.05, 0.2, 1])


def factorize_lower(matrix):
    return cholesky_with_jitter(matrix, np.ones(len(matrix)), JITTERS, 1.0, True)


@pytest.mark.parametrize("factorize", [factorize_lower, njit(factorize_lower)], ids=["python", "compiled"])
def test_smallest_sufficient_jitter_is_used(factorize):
    # The eigenvalues are 1 + jitter ± correlation.
    for correlation, jitter in ((0.5, 0), (1.1, 0.2)):
        factor = factorize(np.full((2, 2), correlation))
        assert_allclose(factor @ factor.T, [[1 + jitter, correlation], [correlation, 1 + jitter]])
    assert factorize(np.full((2, 2), 3.0)) is None
