"""The conversion of an expansion to another basis."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._utils.arrays import Floats
from .basis import Basis
from .expansion import Expansion
from .families import PolynomialFamily
from .indices import MultiIndices, find_distinct_terms


def change_basis(
    expansion: Expansion, targets: Sequence[PolynomialFamily | None]
) -> tuple[MultiIndices, Floats]:
    """Return the multi-indices and the coefficients of `expansion` in the families `targets`.

    A target of None stands for the monomials of that feature. A target that ends below the required degree
    belongs to a distribution on few values, at which the result is exact.
    """
    families = expansion.basis.truncate_to_terms(expansion.indices).families
    matrices = map(build_conversion_matrix, families, targets, strict=True)
    return convert_terms(expansion, matrices, is_orthonormal=all(targets))


def convert_terms(
    expansion: Expansion, matrices: Iterable[Floats], is_orthonormal: bool
) -> tuple[MultiIndices, Floats]:
    """Return the terms of `expansion` in a new basis, given each feature's conversion matrix."""
    multi_indices, coefficients = expansion.indices, expansion.coefficients
    for j, matrix in enumerate(matrices):
        weights = matrix[multi_indices[:, j]]
        # Orthonormal terms have comparable magnitudes, so weights at the rounding level can be dropped.
        threshold = 1e-14 * np.abs(weights).max(axis=1, keepdims=True) if is_orthonormal else 0
        term_indices, target_degrees = np.nonzero(np.abs(weights) > threshold)
        expanded_terms = multi_indices[term_indices]
        expanded_terms[:, j] = target_degrees
        multi_indices, labels = find_distinct_terms(expanded_terms)
        contributions = coefficients[term_indices] * weights[term_indices, target_degrees]
        coefficients = np.bincount(labels, contributions).astype(float)
    return multi_indices, coefficients


def orthonormalize_family(family: PolynomialFamily, nodes: Floats, weights: Floats) -> Floats:
    """Return the conversion matrix from `family` to functions that are orthonormal under a quadrature rule.

    Unlike a recurrence, this applies to continued polynomials too. The first new function is the constant 1.
    """
    values = Basis([family]).evaluate_polynomials(nodes[:, None].copy()) * np.sqrt(weights)
    matrix = np.asarray(np.linalg.qr(values.T, mode="r")).T
    return matrix * np.where(matrix.diagonal() < 0, -1, 1)


def build_conversion_matrix(family: PolynomialFamily, target: PolynomialFamily | None) -> Floats:
    """Return the matrix whose row k holds the coefficients in `target` of the polynomial k of `family`."""
    degree = family.degree
    # `multiplication` represents the multiplication by x - family.center in the target basis.
    if target is None:
        multiplication = np.eye(degree + 1, k=-1) - family.center * np.eye(degree + 1)
    else:
        target_degree = min(degree, target.degree)
        diagonal = np.append(target.a, target.last_a)[: target_degree + 1]
        off_diagonal = target.b[:target_degree]
        jacobi = np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
        multiplication = target.scale * jacobi + (target.center - family.center) * np.eye(target_degree + 1)
    matrix = np.zeros((degree + 1, len(multiplication)))
    matrix[0, 0] = 1
    for k in range(degree):
        leading_term = multiplication @ matrix[k] / family.scale - family.a[k] * matrix[k]
        previous_term = family.b[k - 1] * matrix[k - 1] if k else 0
        matrix[k + 1] = (leading_term - previous_term) / family.b[k]
    return matrix
