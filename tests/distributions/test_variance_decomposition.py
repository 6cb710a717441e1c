import itertools

import numpy as np
import pytest
from scipy import stats

import surrogates as sg


@pytest.mark.parametrize("model", [sg.PCE(degree=3), sg.HDMR(), sg.LRA(3, 3), sg.ElasticNetPolynomial()])
def test_closed_forms_match_enumeration_for_distribution_different_from_basis(model, rng):
    X = rng.uniform(-1, 2, (80, 3))
    model.fit(X, X[:, 0] * X[:, 1] + X[:, 2] ** 3 + X.prod(axis=1))
    values = model.predict(np.array(list(itertools.product([0.0, 1, 2], repeat=3)))).reshape(3, 3, 3)
    inputs, variance = [stats.randint(0, 3)] * 3, values.var()
    first = np.array([values.mean(axis=tuple({0, 1, 2} - {j})).var() for j in range(3)]) / variance
    total = np.array([values.var(axis=j).mean() for j in range(3)]) / variance
    second = [1 - total[3 - i - j] - first[i] - first[j] for i, j in itertools.combinations(range(3), 2)]
    np.testing.assert_allclose(
        sg.sobol(model, inputs)[["first", "total"]], np.column_stack([first, total]), atol=1e-9
    )
    np.testing.assert_allclose(sg.sobol(model, inputs, pairs=True).second, second, atol=1e-9)
    third = 1 - first.sum() - sum(second)
    effects = first + (total - first - third) / 2 + third / 3
    np.testing.assert_allclose(sg.shapley(model, inputs).effect, effects, atol=1e-9)
    result = sg.propagate(model, inputs)
    assert result.exact and (result.mean, result.variance) == pytest.approx((values.mean(), variance))


@pytest.mark.parametrize("model", [sg.PCE(), sg.Kriging()])
def test_constant_output_has_zero_indices_and_effects(model, rng):
    model.fit(rng.random((12, 2)), np.full(12, 0.1))
    assert not sg.sobol(model, n=256).to_numpy().any()
    assert not sg.shapley(model, n=256).to_numpy().any()
