import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import surrogates as sg
from surrogates.distributions.estimation import InputDistribution

MODEL_CLASSES = [sg.PCE, sg.HDMR, sg.LRA, sg.ElasticNetPolynomial]
LOGNORMAL_INPUTS = [stats.lognorm(0.37, scale=4.5), stats.lognorm(0.37)]
FAR_ROWS = np.array([[2, 0.5, 0.5], [10, 0.5, 0.5], [-4, 3, 0.2], [0.5, -7, 30], [-1e3, 1e4, -50]])


def evaluate_wave(X):
    return np.sin(5 * X[:, 0]) + X[:, 0] ** 2 + X[:, 0] * X[:, 1] + X[:, 2] / 2


def fit_wave(model):
    rng = np.random.default_rng(0)
    X = rng.random((60, 3))
    return model.fit(X, evaluate_wave(X) + 0.02 * rng.normal(size=60))


def decompose_variance(model, inputs):
    return model.output_.decompose_variance(InputDistribution.from_data(model.training_data_, inputs))


@pytest.fixture(scope="module", params=MODEL_CLASSES)
def wave_model(request):
    return fit_wave(request.param())


def test_prediction_far_from_rows_is_within_growing_extrapolation_error(wave_model):
    X = FAR_ROWS[:2]
    errors = np.abs(wave_model.predict(X) - evaluate_wave(X))
    estimates = wave_model.state_.estimate_extrapolation_error(X)
    assert (errors < [6, 120]).all()
    assert (errors < estimates + 1).all()
    assert (estimates < [10, 500]).all()
    assert not wave_model.state_.estimate_extrapolation_error(wave_model.training_data_.X).any()


def test_gradient_matches_differences_beyond_bounds(wave_model):
    X, steps = FAR_ROWS[:4], 1e-5 * np.eye(3)
    expected = [(wave_model.predict(X + step) - wave_model.predict(X - step)) / 2e-5 for step in steps]
    assert_allclose(wave_model.gradient(X), np.transpose(expected), rtol=1e-5, atol=1e-6)


def test_saved_model_keeps_continuation(tmp_path):
    model = fit_wave(sg.ElasticNetPolynomial(n_jobs=1))
    model.save(tmp_path / "wave.surrogate")
    assert_array_equal(sg.load(tmp_path / "wave.surrogate").predict(FAR_ROWS), model.predict(FAR_ROWS))


@pytest.mark.parametrize("model_class", [sg.PCE, sg.ElasticNetPolynomial])
def test_formula_equals_prediction_beyond_bounds(model_class):
    model, namespace = fit_wave(model_class()), {}
    exec(model.formula(), namespace)
    expected = model.predict(FAR_ROWS)
    assert_allclose(namespace["surrogate"](*FAR_ROWS.T), expected, rtol=1e-10)
    assert_allclose([namespace["surrogate"](*row) for row in FAR_ROWS.tolist()], expected, rtol=1e-10)


def test_decomposition_equals_quadrature_of_prediction(wave_model):
    # The midpoint rule is exact for the two discrete inputs, whose outer values lie beyond the bounds.
    levels = np.arange(-2, 4)
    inputs = [stats.uniform(-1, 3), stats.randint(-2, 4), stats.randint(-2, 4)]
    grid = np.meshgrid(-1 + 3 * (np.arange(3000) + 0.5) / 3000, levels, levels, indexing="ij")
    values = wave_model.predict(np.reshape(grid, (3, -1)).T).reshape(grid[0].shape)
    decomposition = decompose_variance(wave_model, inputs)
    assert_allclose([decomposition.mean, decomposition.variance], [values.mean(), values.var()], rtol=1e-4)
    total_order = [values.var(axis=axis).mean() / values.var() for axis in range(3)]
    assert_allclose(decomposition.compute_total_order(), total_order, rtol=1e-4)


@pytest.mark.parametrize("seed", [0, 1, 3])
@pytest.mark.parametrize("inputs", [None, LOGNORMAL_INPUTS], ids=["estimated", "specified"])
@pytest.mark.parametrize("model_class", [sg.PCE, sg.LRA])
def test_moments_under_lognormal_tails_are_accurate(model_class, inputs, seed):
    X = np.exp(0.37 * np.random.default_rng(seed).normal(size=(100, 2))) * [4.5, 1]
    model = model_class(inputs=inputs, warp=False).fit(X, np.sqrt(X[:, 0]) / X[:, 1])
    decomposition = decompose_variance(model, LOGNORMAL_INPUTS)
    actual = [decomposition.mean, np.sqrt(decomposition.variance), *decomposition.compute_total_order()]
    assert_allclose(actual, [2.311, 0.998, 0.214, 0.813], rtol=0.15)


@pytest.mark.parametrize("model_class", [sg.PCE, sg.LRA])
@pytest.mark.parametrize(("noise_std", "distance", "tolerance"), [(0, 30, 1e-6), (1e-4, 2, 0.02)])
def test_accurate_polynomial_still_extrapolates(model_class, noise_std, distance, tolerance, rng):
    X = rng.random((80, 2))
    model = model_class().fit(X, (1 + X[:, 0] ** 3) * (1 + X[:, 1]) + noise_std * rng.normal(size=80))
    assert_allclose(model.predict([[distance, 0.5]]), 1.5 * (1 + distance**3), rtol=tolerance)


def test_specified_degree_gives_plain_polynomial_whose_error_covers_divergence(rng):
    x = rng.random(60)
    y = np.sin(5 * x) + 0.02 * rng.normal(size=60)
    model, far_x = sg.PCE("ols", degree=6).fit(x[:, None], y), np.array([2.0, 10.0])
    predictions = model.predict(far_x[:, None])
    assert_allclose(predictions, np.polynomial.Polynomial.fit(x, y, 6)(far_x), rtol=1e-8)
    ratios = model.state_.estimate_extrapolation_error(far_x[:, None]) / abs(predictions - np.sin(5 * far_x))
    assert ((ratios > 0.99) & (ratios < 2)).all()
    assert not model.state_.estimate_extrapolation_error(x[:, None]).any()


def test_pc_kriging_trend_does_not_diverge():
    model = fit_wave(sg.PCKriging("sequential"))
    assert model.multi_indices_[:, 0].max() > 3
    assert abs(model.predict(FAR_ROWS[1:2])[0]) < 100
