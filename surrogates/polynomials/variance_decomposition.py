"""The variance decomposition of a polynomial model under independent inputs, from its coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Bools, Floats, multiply_others
from ..distributions.quantile_tables import QuantileTable
from ..distributions.variance_decomposition import VarianceDecomposition
from .basis import Basis
from .conversion import build_conversion_matrix, convert_terms, orthonormalize_family
from .expansion import Expansion
from .families import PolynomialFamily, create_marginal_family, create_quadrature_rule


@dataclass
class ExpansionDecomposition(VarianceDecomposition):
    """The decomposition of a sum of orthonormal terms.

    Each term adds its squared coefficient to the partial variance of its set of inputs. `has_input` has a row
    for each nonconstant term and a column for each input.
    """

    mean: float
    input_count: int
    has_input: Bools
    term_variances: Floats

    def sum_partial_variances(self, t: float) -> Floats:
        return (self.term_variances * t ** (self.has_input.sum(axis=1) - 1.0)) @ self.has_input

    def compute_pair_variances(self) -> Floats:
        return (self.has_input.T * self.term_variances * (self.has_input.sum(axis=1) == 2)) @ self.has_input


@dataclass
class LowRankDecomposition(VarianceDecomposition):
    """The decomposition of a sum of products of univariate factors.

    The last axis of each array runs over the pairs of products. For each input, `mean_products` holds the
    product of the means of the pair's two factors, and `covariances` holds their covariance.
    """

    mean: float
    input_count: int
    weight_products: Floats
    mean_products: Floats
    covariances: Floats

    def sum_partial_variances(self, t: float) -> Floats:
        return self._contract_moments(self.mean_products + t * self.covariances)

    def compute_pair_variances(self) -> Floats:
        rows = []
        for input_index in range(self.input_count):
            moments = self.mean_products.copy()
            moments[input_index] = self.covariances[input_index]
            rows.append(self._contract_moments(moments))
        return np.array(rows)

    def _contract_moments(self, moments: Floats) -> Floats:
        """Return, for each input, the weighted sum of its covariances times the other inputs' `moments`."""
        return (self.covariances * multiply_others(moments)) @ self.weight_products


def decompose_expansion(expansion: Expansion, marginals: Sequence[QuantileTable]) -> ExpansionDecomposition:
    """Return the variance decomposition of `expansion` for independent features with `marginals`."""
    families = expansion.basis.truncate_to_terms(expansion.indices).families
    matrices = map(_build_orthonormal_conversion, families, marginals, strict=True)
    multi_indices, coefficients = convert_terms(expansion, matrices, is_orthonormal=True)
    is_nonconstant = multi_indices.any(axis=1)
    mean = float(coefficients[~is_nonconstant].sum())
    return ExpansionDecomposition(
        mean, len(families), multi_indices[is_nonconstant] > 0, coefficients[is_nonconstant] ** 2
    )


def decompose_low_rank(
    basis: Basis, weights: Floats, factors: Sequence[Floats], marginals: Sequence[QuantileTable]
) -> LowRankDecomposition:
    """Return the variance decomposition of the tensor (`weights`, `factors`) under `marginals`."""
    means, covariances = [], []
    for family, factor, marginal in zip(basis.families, factors, marginals, strict=True):
        converted_factor = _build_orthonormal_conversion(family, marginal).T @ factor
        means.append(converted_factor[0])
        covariances.append((converted_factor[1:].T @ converted_factor[1:]).ravel())
    return LowRankDecomposition(
        float(weights @ np.prod(means, axis=0)),
        len(means),
        np.outer(weights, weights).ravel(),
        np.array([np.outer(mean, mean).ravel() for mean in means]),
        np.array(covariances),
    )


def _build_orthonormal_conversion(family: PolynomialFamily, marginal: QuantileTable) -> Floats:
    """Return the conversion matrix from `family` to functions that are orthonormal under `marginal`."""
    if continuation := family.continuation:
        nodes, weights = create_quadrature_rule(marginal)
        if nodes.min() < continuation.low or nodes.max() > continuation.high:
            return orthonormalize_family(family, nodes, weights)
    return build_conversion_matrix(family, create_marginal_family(marginal, family.degree))
