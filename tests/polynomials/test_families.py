import chaospy
import numpy as np
import pytest
from numpy.polynomial import legendre
from numpy.testing import assert_allclose
from scipy import special, stats

from surrogates.distributions.marginal import Marginal
from surrogates.polynomials.basis import Basis
from surrogates.polynomials.families import create_legendre_family, create_specified_family, estimate_family


def evaluate_family(family, x):
    return Basis([family]).evaluate_polynomials(np.array(x, dtype=float)[:, None])


def test_legendre_family_is_accurate_at_degree_95_far_from_origin():
    u = np.linspace(-1, 1, 65)
    expected = legendre.legvander(u, 95) * np.sqrt(2 * np.arange(96) + 1)
    family = create_legendre_family(1000, 1001, 95)
    assert_allclose(evaluate_family(family, 1000.5 + u / 2).T, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("distribution", "scipy_distribution"),
    [
        (stats.norm(3, 2), stats.norm(3, 2)),
        (stats.beta(2, 5), stats.beta(2, 5)),
        (stats.lognorm(0.2), stats.lognorm(0.2)),
        (chaospy.Gamma(3), stats.gamma(3)),
        (stats.binom(10, 0.3), stats.binom(10, 0.3)),
    ],
)
def test_specified_family_is_orthonormal_under_its_distribution(distribution, scipy_distribution):
    family = create_specified_family(Marginal(distribution), 4)

    def compute_inner_product(degrees):
        def evaluate_product(x):
            return np.prod(evaluate_family(family, np.ravel(x))[degrees], axis=0).reshape(np.shape(x))

        return scipy_distribution.expect(evaluate_product)

    inner_products = [compute_inner_product(degrees) for degrees in [[0, 1], [1, 1], [2, 4], [4, 4]]]
    assert_allclose(inner_products, [0, 1, 0, 1], atol=1e-5)


def assert_orthonormal(distribution, nodes, weights, degree, tolerance):
    table = evaluate_family(create_specified_family(Marginal(distribution), degree), nodes)
    assert_allclose(table * weights / np.sum(weights) @ table.T, np.eye(degree + 1), atol=tolerance)


@pytest.mark.parametrize(("a", "b"), [(0.5, 1.5), (1.7, 0.3), (1.2, 0.8), (0.5, 0.5), (2, 5)])
def test_chaospy_beta_family_is_orthonormal_under_gauss_jacobi_rule(a, b):
    nodes, weights = special.roots_jacobi(12, b - 1, a - 1)
    assert_orthonormal(chaospy.Beta(a, b, -1, 1), nodes, weights, 8, 1e-8)


def test_chaospy_lognormal_family_is_orthonormal_beyond_its_truncated_quantiles():
    scores, weights = special.roots_hermitenorm(150)
    assert_orthonormal(chaospy.LogNormal(0, 0.5), np.exp(scores / 2), weights, 6, 1e-8)


@pytest.mark.parametrize(
    ("distribution", "values", "pmf"),
    [
        (stats.randint(0, 1000), np.arange(1000), np.ones_like),
        (stats.randint(0, 300_000), np.arange(300_000), np.ones_like),
        (chaospy.DiscreteUniform(0, 999), np.arange(1000), np.ones_like),
        (chaospy.Binomial(10, 0.3), np.arange(11), stats.binom(10, 0.3).pmf),
        (stats.Binomial(n=10**6, p=0.3), np.arange(290_000, 310_000), stats.binom(10**6, 0.3).pmf),
        (stats.geom(1e-4), np.arange(10**6), stats.geom(1e-4).pmf),
        (stats.poisson(3, loc=0.1), np.arange(60) + 0.1, lambda x: stats.poisson(3).pmf(np.rint(x))),
    ],
)
def test_discrete_family_is_orthonormal_under_sum_over_all_values(distribution, values, pmf):
    assert_orthonormal(distribution, values, pmf(values), 6, 2e-5)


def test_mixture_family_is_orthonormal_across_gap_between_components():
    mixture = stats.Mixture([stats.Uniform(a=-1, b=1), stats.Uniform(a=9, b=11)], weights=[0.3, 0.7])
    nodes, weights = legendre.leggauss(8)
    assert_orthonormal(
        mixture, np.append(nodes, nodes + 10), np.append(0.3 * weights, 0.7 * weights), 4, 1e-4
    )


@pytest.mark.filterwarnings("ignore:Error in function boost")
@pytest.mark.parametrize("mu", [0.02, 0.145])
def test_family_ignores_failed_tail_quantiles(mu):
    family = create_specified_family(Marginal(stats.invgauss(mu)), 2)
    assert_allclose([family.center, family.scale**2], [mu, mu**3], rtol=1e-6)


@pytest.mark.parametrize("distinct_count", [1, 2, 3, 7])
def test_estimated_family_degree_is_below_distinct_value_count(distinct_count):
    assert estimate_family(np.repeat(np.arange(distinct_count) ** 2.0, 9), 20).degree == distinct_count - 1
