import numpy as np
import pytest
from numpy.testing import assert_allclose

import surrogates as sg


def compute_relative_rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()


@pytest.fixture(scope="module")
def two_product_fit():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    y = 5 + np.prod(1 + 0.5 * X, axis=1) + X[:, 0] ** 2 * X[:, 1] * (2 - X[:, 2])
    return X, y, sg.LRA().fit(X[:150], y[:150])


@pytest.mark.parametrize("model", [sg.LRA(), sg.LRA(rank=1, degree=2)], ids=repr)
@pytest.mark.parametrize(
    "evaluate_factors",
    [
        lambda u: (3 * u**2 + 1) / 2,
        lambda u: 2 * u,
        lambda u: 1 + np.linspace(-0.8, 0.8, 20) * u * (1 - 2 * u),
    ],
)
def test_rank_one_function_of_20_inputs_is_recovered_to_rounding_error(model, evaluate_factors):
    X = np.random.default_rng(0).random((1500, 20))
    y = evaluate_factors(X).prod(axis=1)
    assert compute_relative_rmse(model.fit(X[:1000], y[:1000]), X[1000:], y[1000:]) < 1e-10
    assert model.rank_ == 1


def test_search_recovers_two_products_and_intercept(two_product_fit):
    X, y, model = two_product_fit
    assert compute_relative_rmse(model, X, y) < 1e-8
    assert model.rank_ <= 4


def test_cp_tensor_reproduces_predictions(two_product_fit):
    X, _, model = two_product_fit
    table = model.basis_.evaluate_polynomials(X)
    polynomial_values = [table[model.basis_.get_table_rows(j)] for j in range(3)]
    contraction = np.einsum("abc,an,bn,cn->n", model.cp_tensor_.to_tensor(), *polynomial_values)
    assert_allclose(contraction, model.predict(X))


def test_gradient_matches_central_differences(two_product_fit):
    X, _, model = two_product_fit
    differences = [(model.predict(X + step) - model.predict(X - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert_allclose(model.gradient(X), np.transpose(differences), atol=1e-6)


def test_specified_rank_and_degree_are_used(two_product_fit):
    X, y, _ = two_product_fit
    assert [factor.shape for factor in sg.LRA(rank=3, degree=4).fit(X, y).cp_tensor_.factors] == [(5, 3)] * 3


@pytest.mark.parametrize(
    "model", [sg.LRA(), sg.LRA(range(1, 21), range(6, 21))], ids=["default", "high degree"]
)
def test_concrete_rmse_with_near_duplicates_grouped(model):
    assert sg.cross_validate(model, *sg.datasets.load_concrete(age=28)).metrics["rmse"] < 8
