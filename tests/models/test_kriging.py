import multiprocessing
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import surrogates as sg
from surrogates.gp.kernels import KERNEL_BY_NAME, Matern52

LENGTH_SCALES = np.array([0.9, 14.0])


@pytest.fixture
def dataset(rng):
    X = rng.random((40, 2)) * [2, 30] + [5, -10]
    y = np.sin(2 * X[:, 0]) + (X[:, 1] / 10) ** 2 + 0.1 * rng.normal(size=40)
    return X, y, rng.random((15, 2)) * [3, 40] + [4.5, -15]


def solve_kriging_system(compute_correlation, evaluate_basis, noise_variance, X, y, queries):
    """Return the mean and std of universal Kriging from its bordered system, for a process variance of 2."""
    F, f, k = evaluate_basis(X), evaluate_basis(queries), 2 * compute_correlation(queries, X)
    system = np.block(
        [[2 * compute_correlation(X, X) + np.diag(noise_variance), F], [F.T, np.zeros((F.shape[1],) * 2)]]
    )
    right_hand_side = np.hstack([k, f])
    weights = np.linalg.solve(system, right_hand_side.T).T
    return weights[:, : len(y)] @ y, np.sqrt(2 - np.sum(weights * right_hand_side, axis=1))


def evaluate_quadratic_basis(X):
    a, b = X.T
    return np.column_stack([a**0, a, b, a * a, a * b, b * b])


def evaluate_user_basis(X):
    return np.column_stack([np.sin(X[:, 0]), X[:, 1]])


@pytest.mark.parametrize("name", KERNEL_BY_NAME)
@pytest.mark.parametrize(
    ("trend", "evaluate_basis"),
    [
        (0.0, lambda X: X[:, :0]),
        ("constant", lambda X: evaluate_quadratic_basis(X)[:, :1]),
        ("linear", lambda X: evaluate_quadratic_basis(X)[:, :3]),
        ("quadratic", evaluate_quadratic_basis),
        (evaluate_user_basis, evaluate_user_basis),
    ],
)
def test_fit_matches_universal_kriging_equations(name, trend, evaluate_basis, dataset, rng):
    X, y, queries = dataset
    kernel = KERNEL_BY_NAME[name](length_scales=LENGTH_SCALES, variance=2.0)
    noise_variance = 0.01 + 0.05 * rng.random(len(y))

    def compute_correlation(A, B):
        if name == "linear":
            return np.maximum(0, 1 - np.abs(A[:, None] - B) / LENGTH_SCALES).prod(axis=2)
        return kernel.correlation(cdist(A / LENGTH_SCALES, B / LENGTH_SCALES))

    model = sg.Kriging(kernel, trend).fit(X, y, noise_variance=noise_variance)
    expected = solve_kriging_system(compute_correlation, evaluate_basis, noise_variance, X, y, queries)
    assert_allclose(model.predict(queries, return_std=True), expected, atol=1e-7)

    loo_predictions = [
        solve_kriging_system(
            compute_correlation, evaluate_basis, noise_variance[mask], X[mask], y[mask], X[~mask]
        )[0][0]
        for mask in ~np.eye(len(y), dtype=bool)
    ]
    assert model.loo_error_ == pytest.approx(np.mean((y - loo_predictions) ** 2) / y.var())
    if trend != 0.0:
        F = evaluate_basis(X)
        weighted = np.linalg.solve(2 * compute_correlation(X, X) + np.diag(noise_variance), F)
        assert_allclose(model.trend_coef_, np.linalg.solve(weighted.T @ F, weighted.T @ y), rtol=1e-5)


def test_leave_group_out_formula_matches_refits(dataset):
    X, y, _ = dataset
    model = sg.Kriging(Matern52(length_scales=LENGTH_SCALES, variance=2.0), "linear", noise=0.02)
    groups, expected = np.arange(len(y)) % 6, np.empty(len(y))
    for is_held_out in groups == np.arange(6)[:, None]:
        expected[is_held_out] = model.fit(X[~is_held_out], y[~is_held_out]).predict(X[is_held_out])
    assert_allclose(model.fit(X, y).posterior_.predict_held_out(groups), expected, atol=1e-8)


@pytest.mark.parametrize("optimizer", ["auto", "lbfgs", "cmaes"])
def test_optimizer_reaches_scikit_learn_likelihood(optimizer, dataset, tmp_path, monkeypatch):
    X, y, queries = dataset
    monkeypatch.chdir(tmp_path)
    kernel = kernels.ConstantKernel() * kernels.Matern(LENGTH_SCALES, nu=2.5) + kernels.WhiteKernel(0.01)
    reference = GaussianProcessRegressor(kernel).fit(X, y)
    model = sg.Kriging("matern52", 0.0, warp=False, optimizer=optimizer).fit(X, y)
    theta = np.log([model.variance_, *model.length_scales_, model.noise_variance_])
    assert reference.log_marginal_likelihood(theta) > reference.log_marginal_likelihood_value_ - 0.2
    assert_allclose(model.predict(queries), reference.predict(queries), atol=0.1)
    assert not list(tmp_path.iterdir())


def test_zero_noise_interpolates_and_ignores_duplicate_rows():
    x, queries = np.array([[0.0], [1], [1], [2], [3]]), np.linspace(0, 3, 13)[:, None]
    y = x[:, 0] ** 2
    model = sg.Kriging(noise=0).fit(x, y)
    deduplicated = sg.Kriging(noise=0).fit(x[[0, 1, 3, 4]], y[[0, 1, 3, 4]])
    assert_allclose(model.predict(x), y, atol=1e-4)
    assert_allclose(model.predict(queries, return_std=True), deduplicated.predict(queries, return_std=True))
    with pytest.raises(ValueError, match="Rows 1 and 2"):
        sg.Kriging(noise=0).fit(x, [0, 1, 1.2, 4, 9])


@pytest.mark.parametrize(("noise", "tolerance"), [(0.25, 1e-6), ("auto", 0.01)])
def test_fit_to_replicates_matches_fit_to_their_means(noise, tolerance, rng):
    sites = rng.random((100, 2))
    runs = (np.sin(4 * sites[:, 0]) + sites[:, 1])[:, None] + 0.5 * rng.normal(size=(100, 500))
    model = sg.Kriging(noise=noise).fit(np.repeat(sites, 500, axis=0), runs.ravel())
    averaged = sg.Kriging(noise=0.25 / 500).fit(sites, runs.mean(axis=1))
    assert len(model.posterior_.alpha) == 100
    assert model.noise_variance_ == pytest.approx(0.25, rel=0.02)
    assert_allclose(model.predict(sites, True), averaged.predict(sites, True), atol=tolerance)


def test_ill_conditioned_matrix_gives_accurate_mean_and_valid_std():
    x, queries = np.linspace(0, 1, 12)[:, None], np.linspace(0, 1, 101)[:, None]
    mean, std = sg.Kriging("gaussian", noise=0).fit(x, 2 * x[:, 0]).predict(queries, return_std=True)
    assert_allclose(mean, 2 * queries[:, 0], atol=1e-5)
    assert (std >= 0).all()


def test_near_duplicate_rows_do_not_bias_noise_estimate(rng):
    X = rng.random((150, 4)) * 300
    y = X[:, 0] / 100 + np.sin(X[:, 1] / 80) + 0.3 * rng.normal(size=150)
    model = sg.Kriging().fit(np.vstack([X, X[:70].round()]), np.append(y, y[:70]))
    assert model.noise_variance_**0.5 == pytest.approx(0.3, rel=0.25)


def test_defaults_learn_log_warps_and_extrapolate_finitely(rng):
    def evaluate_power_law(X):
        return X[:, 0] ** 2 / np.sqrt(X[:, 1]) * X[:, 2]

    X, queries = 1 + 9 * qmc.LatinHypercube(3, rng=0).random(40), 1 + 9 * rng.random((300, 3))
    default, unwarped = sg.Kriging(), sg.Kriging("matern52", "constant", warp=False)
    errors = [
        sg.metrics.rmse(evaluate_power_law(queries), model.fit(X, evaluate_power_law(X)).predict(queries))
        for model in (default, unwarped)
    ]
    assert errors[0] < errors[1] / 10
    assert "logarithmic" in default.summary(validate=False)
    distant_queries = rng.normal(size=(200, 3)) * 10.0 ** rng.integers(1, 9, (200, 1))
    assert np.isfinite(default.predict(distant_queries, return_std=True)).all()


def test_nearly_exact_fit_is_smooth_enough_for_finite_differences(rng):
    X, queries = rng.random((100, 3)), rng.random((30, 3))
    model = sg.Kriging().fit(X, np.exp(X[:, 0]) * (2 + X[:, 1]) + np.sin(2 * X[:, 2]))
    differences = [model.predict(queries + h) - model.predict(queries - h) for h in 1e-5 * np.eye(3)]
    assert_allclose(model.gradient(queries), np.transpose(differences) / 2e-5, atol=1e-3)


def test_lognormal_output_predicts_mean_rather_than_median(rng):
    x = rng.random((500, 1))
    model = sg.Kriging().fit(x, np.exp(3 * x[:, 0] + 0.5 * rng.normal(size=500)))
    assert np.mean(model.predict(x) / np.exp(3 * x[:, 0] + 0.125)) == pytest.approx(1, abs=0.06)


def test_intervals_cover_repeated_observations_near_nominal_level():
    coverages = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.random((40, 6))
        observations = np.sin(5 * X[:, 0]) + X[:, 1] + 0.5 * rng.normal(size=(51, 40))
        low, high = sg.Kriging(n_jobs=1).fit(X, observations[0]).predict_interval(X, level=0.95)
        coverages.append(np.mean((low <= observations[1:]) & (observations[1:] <= high)))
    # The mean coverage is 0.922 on these seeds and 0.926 ± 0.005 on 200, which is below the nominal 0.95.
    assert 0.91 < np.mean(coverages) < 0.97


def test_noise_is_detected_with_few_rows():
    def evaluate_function(X):
        return np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 4] + 0.3 * X.sum(axis=1)

    coverages, noise_stds = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, queries = rng.random((20, 5)), rng.random((300, 5))
        model = sg.Kriging().fit(X, evaluate_function(X) + 0.1 * rng.normal(size=20))
        mean, std = model.predict(queries, return_std=True)
        coverages.append(np.mean(np.abs(mean - evaluate_function(queries)) < 1.96 * std))
        noise_stds.append(model.noise_variance_**0.5)
    assert np.mean(coverages) > 0.88
    assert np.median(noise_stds) == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_multiplicative_noise_selects_output_warp(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((200, 2))
    model = sg.Kriging().fit(X, np.exp(X @ [2, 1] + 0.8 * rng.normal(size=200)) - 5)
    assert model.posterior_.output_transform.warp > 3
    assert sg.metrics.r2(np.exp(X @ [2, 1] + 0.32) - 5, model.predict(X)) > 0.6


@pytest.mark.parametrize("row_count", range(3, 9))
def test_few_noise_free_rows_are_not_fitted_as_noise(row_count):
    x = np.linspace(0, 1, row_count)[:, None]
    for y in (x[:, 0] ** 2, np.sin(5 * x[:, 0])):
        assert sg.metrics.r2(y, sg.Kriging().fit(x, y).predict(x)) > 0.99


def test_exact_polynomial_is_selected_as_trend(rng):
    X = rng.random((20, 2))
    model = sg.Kriging().fit(X, 1 + 2 * X[:, 0] - 3 * X[:, 0] * X[:, 1])
    assert_allclose(model.trend_coef_, [1, 2, 0, 0, -3, 0], atol=1e-9)
    assert_allclose(model.predict([[5, 2]]), -19)


def test_high_frequency_signal_is_not_fitted_as_noise():
    x, queries = np.linspace(0, 1, 120)[:, None], np.linspace(0.01, 0.99, 77)[:, None]
    assert_allclose(
        sg.Kriging().fit(x, np.sin(90 * x[:, 0])).predict(queries), np.sin(90 * queries[:, 0]), atol=0.01
    )


def test_automatic_linear_trend_is_bounded_outside_training_range(rng):
    X = rng.random((120, 6))
    y = X.sum(axis=1) + 0.3 * rng.normal(size=120)
    assert abs(sg.Kriging().fit(X, y).predict([[1e4, 0, 0, 0, 0, 0]])[0]) < 10 * np.ptp(y)


def test_search_on_subsample_ends_with_fit_to_all_rows(rng):
    X, queries = rng.random((800, 3)), rng.random((50, 3))
    model = sg.Kriging("matern52").fit(X, np.sin(4 * X).prod(axis=1))
    assert len(model.posterior_.alpha) == 800
    assert sg.metrics.r2(np.sin(4 * queries).prod(axis=1), model.predict(queries)) > 0.999


def test_prediction_memory_is_bounded_for_many_queries(rng):
    X = rng.random((200, 2))
    model, queries = sg.Kriging("matern52", n_jobs=1).fit(X, X.prod(axis=1)), rng.random((200_000, 2))
    tracemalloc.start()
    model.predict(queries, return_std=True)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6  # the full cross-correlation matrix would take 320 MB


def fit_and_predict(seed):
    X = np.random.default_rng(seed).random((300, 3))
    return sg.Kriging("matern52").fit(X, np.sin(X.sum(axis=1))).predict(np.tile(X, (100, 1)) / 2, True)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_match_serial_result():
    expected = fit_and_predict(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for result in pool.map_async(fit_and_predict, [0, 0]).get(timeout=120):
            assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kernel": "rbf"}, "kernel='rbf'.*'gaussian'"),
        ({"trend": "cubic"}, "trend='cubic'"),
        ({"trend": lambda X: X[:2]}, "a row for each"),
        ({"noise": -1}, "noise must be"),
        ({"warp": "log"}, "warp='log'"),
        ({"optimizer": "adam"}, "optimizer='adam'"),
        ({"kernel": Matern52(length_scales=[1, 2, 3])}, "length_scales"),
    ],
)
def test_fit_rejects_invalid_parameters(arguments, message, dataset):
    with pytest.raises(ValueError, match=message):
        sg.Kriging(**arguments).fit(*dataset[:2])


def test_row_limit_error_names_alternative_models(rng):
    with pytest.raises(ValueError, match="VecchiaGP, LocalGP or ClusterKriging"):
        sg.Kriging().fit(rng.random((10_001, 2)), rng.random(10_001))


@pytest.mark.parametrize("model_class", [sg.Kriging, sg.PCKriging, sg.AutoSurrogate])
@pytest.mark.parametrize("seed", range(4))
def test_rows_with_large_known_noise_do_not_degrade_fit(model_class, seed):
    rng = np.random.default_rng(seed)
    X, variances = rng.random((380, 2)), np.tile([1e-4, 1.0], 40)
    true_values = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    y = true_values[:80] + np.sqrt(variances) * rng.normal(size=80)
    model = model_class().fit(X[:80], y, noise_variance=variances)
    low_noise_model = sg.Kriging().fit(X[:80:2], y[::2])
    error, low_noise_error = (
        sg.metrics.rmse(true_values[80:], fitted.predict(X[80:])) for fitted in (model, low_noise_model)
    )
    assert error < 2 * low_noise_error


@pytest.mark.parametrize(("model_class", "batch_count"), [(sg.Kriging, 80), (sg.VecchiaGP, 700)])
def test_replicates_with_correlated_batch_noise_are_not_overfitted(model_class, batch_count, rng):
    X = rng.random((batch_count, 2))
    true_values = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    runs = (
        true_values[:, None]
        + 0.2 * rng.normal(size=(batch_count, 1))
        + 0.05 * rng.normal(size=(batch_count, 3))
    )
    model = model_class().fit(np.repeat(X, 3, axis=0), runs.ravel())
    averaged = model_class().fit(X, runs.mean(axis=1))
    averaged_error = sg.metrics.rmse(true_values, averaged.predict(X))
    assert sg.metrics.rmse(true_values, model.predict(X)) < 1.1 * averaged_error
    assert model.noise_variance_ == pytest.approx(averaged.noise_variance_ + 0.05**2 * 2 / 3, rel=0.02)
