import numpy as np
import pytest
from sklearn.base import clone

import surrogates as sg
from surrogates.gp.near_duplicates import NearDuplicateKind, classify_near_duplicates

QUERIES = np.random.default_rng(1).random((200, 4))


def evaluate_function(X):
    return np.sin(5 * X[:, 0]) + X[:, 1] ** 2 * X[:, 2] + np.exp(X[:, 3])


def compute_rmse(model):
    return np.sqrt(np.mean((model.predict(QUERIES) - evaluate_function(QUERIES)) ** 2))


def add_perturbations(points):
    return np.vstack([points, *(points + 1e-3 * np.eye(4)[:, None])])


def classify_rows(X, y):
    data = sg.PCE(degree=1).fit(X, y).training_data_
    assert not data.has_independent_rows
    return classify_near_duplicates(data)


@pytest.mark.parametrize(
    "model", [sg.Kriging(), sg.PCKriging(), sg.VecchiaGP(60), sg.LocalGP(60), sg.ClusterKriging(2)], ids=str
)
def test_finite_difference_runs_are_as_accurate_as_with_zero_noise(model, rng):
    X = add_perturbations(rng.random((20, 4)))
    y = evaluate_function(X)
    fitted = clone(model).fit(X, y)
    assert compute_rmse(fitted) < 1.05 * compute_rmse(clone(model).set_params(noise=0).fit(X, y))
    for train, test in fitted.training_data_.folds(5, 0):
        assert not set(train % 20) & set(test % 20)


def test_auto_surrogate_uses_finite_difference_runs(rng):
    X = add_perturbations(rng.random((20, 4)))
    y = evaluate_function(X)
    assert compute_rmse(sg.AutoSurrogate().fit(X, y)) < 0.3 * compute_rmse(sg.Kriging().fit(X[:20], y[:20]))


def test_noise_of_finite_difference_runs_is_estimated(rng):
    X = add_perturbations(rng.random((20, 4)))
    model = sg.Kriging().fit(X, evaluate_function(X) + 2e-4 * rng.normal(size=100))
    assert model.state_.site_count == 100
    assert model.noise_variance_**0.5 == pytest.approx(2e-4, rel=0.5)


def test_few_perturbed_points_are_found_in_a_long_table(rng):
    X = np.vstack([rng.random((1500, 4)), add_perturbations(rng.random((15, 4)))])
    assert classify_rows(X, evaluate_function(X)) is NearDuplicateKind.NOISE_FREE_RUNS


def test_replicate_of_low_weight_with_another_output_is_not_interpolated(rng):
    X = add_perturbations(rng.random((20, 4)))[[*range(100), 0]]
    y, weights = evaluate_function(X) + np.eye(101)[-1], np.append(np.ones(100), 1e-12)
    assert sg.Kriging().fit(X, y, sample_weight=weights).state_.site_count == 100


def test_copies_with_rounded_inputs_and_outputs_count_once(rng):
    X = rng.random((60, 4))
    y = evaluate_function(X) + 0.2 * rng.normal(size=60)
    X, y = np.vstack([X, X[:40].round(2)]), np.append(y, y[:40].round(1))
    assert classify_rows(X, y) is NearDuplicateKind.COPIES


def test_concrete_copies_count_once():
    assert classify_rows(*sg.datasets.load_concrete()) is NearDuplicateKind.COPIES


def test_approximation_is_dense_for_few_sets_of_separate_runs(rng):
    X = add_perturbations(rng.random((125, 4)))
    assert sg.VecchiaGP(kernel="matern52", warp=False).fit(X, evaluate_function(X)).neighbors_ == 625
