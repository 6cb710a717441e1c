import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

import surrogates as sg
from surrogates.polynomials.indices import generate_multi_indices


@pytest.mark.parametrize("row_count", [60, 400], ids=["underdetermined", "overdetermined"])
def test_specified_penalty_matches_scikit_learn(row_count, rng):
    X = rng.random((row_count, 6))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] + 0.1 * rng.normal(size=row_count)
    model = sg.ElasticNetPolynomial(4, alpha=0.03, l1_ratio=0.6).fit(X, y)
    basis = model.expansion_.basis
    design = basis.evaluate_terms(
        basis.evaluate_polynomials(X), generate_multi_indices(basis.degrees, 4)[1:]
    ).T
    reference = ElasticNet(0.03, l1_ratio=0.6, tol=1e-10, max_iter=100_000).fit(design, y / y.std())
    assert_allclose(model.predict(X) / y.std(), reference.predict(design), atol=0.01)


def test_selected_alpha_adapts_to_noise_level(rng):
    X = rng.random((400, 5))
    y = X[:, 0] * X[:, 1] * X[:, 2] * X[:, 3] + X[:, 4] ** 2
    assert_allclose(sg.ElasticNetPolynomial(4).fit(X[:200], y[:200]).predict(X), y, atol=1e-3)
    assert len(sg.ElasticNetPolynomial(4).fit(X, rng.normal(size=400)).coef_) < 15


def test_basis_exceeding_memory_limit_raises(rng):
    X = rng.random((2000, 60))
    with pytest.raises(ValueError, match=r"degree=4 in 60 inputs.*Lower degree"):
        sg.ElasticNetPolynomial(4).fit(X, X[:, 0])
