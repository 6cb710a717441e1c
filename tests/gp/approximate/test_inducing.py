import numpy as np
from numpy.testing import assert_allclose

import surrogates as sg
from surrogates.gp.approximate.estimation import fit_pilot_estimate
from surrogates.gp.approximate.inducing import fit_inducing_model
from surrogates.gp.kernels import Gaussian
from surrogates.gp.search import KrigingOptions
from surrogates.gp.sites import Sites


def test_full_rank_model_matches_dense_predictions_and_leave_one_out(rng):
    X, queries = rng.random((300, 2)), rng.random((20, 2))
    y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=300)
    kernel = Gaussian(length_scales=0.5, variance=1.0)
    data, order = sg.Kriging(kernel, noise=0.01).fit(X, y).training_data_, np.arange(300)
    estimate, _ = fit_pilot_estimate(
        data, Sites.from_data(data, 0.01), KrigingOptions(kernel, noise=0.01), order
    )
    model, held_out_predictions = fit_inducing_model(estimate, order, 5, 1)
    targets, variance = estimate.normalized.y, estimate.variance

    def compute_covariance(A, B):
        return variance * (1 + np.exp(-2 * np.sum((A[:, None] - B) ** 2, axis=2)))

    def predict_dense(row_indices, points):
        matrix = compute_covariance(X[row_indices], X[row_indices]) + 0.01 * variance * np.eye(
            len(row_indices)
        )
        cross_covariance = compute_covariance(X[row_indices], points)
        weights = np.linalg.solve(matrix, cross_covariance)
        mean = targets.mean() + (targets[row_indices] - targets.mean()) @ weights
        return mean, 2 * variance - np.sum(weights * cross_covariance, axis=0)

    actual = model.predict_latent_mean(queries), model.predict_latent_variance(queries)
    assert_allclose(actual, predict_dense(order, queries), rtol=1e-5)
    for index, prediction in zip(range(295, 300), held_out_predictions.T, strict=True):
        expected = np.ravel(predict_dense(np.delete(order, index), X[index : index + 1]))
        assert_allclose(prediction, expected, rtol=1e-5)
