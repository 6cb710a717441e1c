import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrogates.polynomials.basis import Basis
from surrogates.polynomials.conversion import change_basis
from surrogates.polynomials.expansion import Expansion
from surrogates.polynomials.families import create_hermite_family, create_legendre_family
from surrogates.polynomials.indices import generate_multi_indices


@pytest.fixture
def expansion():
    basis = Basis(
        [create_legendre_family(1, 3, 4), create_hermite_family(2, 0.5, 3), create_legendre_family(0, 5, 0)]
    )
    multi_indices = generate_multi_indices(basis.degrees, 4)
    return Expansion(basis, multi_indices, np.random.default_rng(0).normal(size=len(multi_indices)))


def test_prediction_equals_weighted_sum_of_terms(expansion):
    X = np.random.default_rng(1).uniform(1, 3, (300, 3))
    factors = [
        Basis([family]).evaluate_polynomials(X[:, [j]])[expansion.indices[:, j]]
        for j, family in enumerate(expansion.basis.families)
    ]
    assert_allclose(expansion.predict_mean(X), expansion.coefficients @ np.prod(factors, axis=0), atol=1e-12)


def test_gradient_matches_central_differences(expansion):
    X = np.random.default_rng(1).uniform(1, 3, (20, 3))
    differences = [
        (expansion.predict_mean(X + step) - expansion.predict_mean(X - step)) / 2e-6
        for step in 1e-6 * np.eye(3)
    ]
    assert_allclose(expansion.predict_gradient(X), np.transpose(differences), atol=1e-6)


def test_change_basis_preserves_predictions(expansion):
    X = np.random.default_rng(1).uniform(1, 3, (20, 3))
    expected = expansion.predict_mean(X)
    targets = [
        create_hermite_family(0, 1, 4),
        create_legendre_family(-1, 4, 3),
        create_legendre_family(0, 1, 0),
    ]
    converted = Expansion(Basis(targets), *change_basis(expansion, targets))
    assert_allclose(converted.predict_mean(X), expected, atol=1e-9)
    exponents, coefficients = change_basis(expansion, [None] * 3)
    assert_allclose(np.prod(X[:, None] ** exponents, axis=2) @ coefficients, expected, atol=1e-9)
