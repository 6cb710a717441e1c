import numpy as np
import pytest

import surrogates as sg

RNG = np.random.default_rng(0)
X, QUERIES = RNG.random((600, 4)), RNG.random((200, 4))
NOISE = RNG.normal(size=600)


def predict_reference_loess(X, y, query, span):
    distances = np.linalg.norm((X - query) / X.std(axis=0), axis=1)
    radius = np.sort(distances)[int(span * len(X)) - 1]
    sqrt_weights = np.clip(1 - (distances / radius) ** 3, 0, None) ** 1.5
    design = np.column_stack([np.ones(len(X)), X - query])
    return np.linalg.lstsq(design * sqrt_weights[:, None], y * sqrt_weights)[0][0]


@pytest.mark.parametrize(
    ("feature_count", "span", "replicate_count"), [(1, 0.1, 1), (2, 0.3, 1), (3, 1.0, 1), (2, 0.3, 3)]
)
def test_specified_span_matches_reference_implementation(feature_count, span, replicate_count):
    scales = [1e6, 1e-3, 1][:feature_count]
    X_train = np.tile(X[: 600 // replicate_count, :feature_count], (replicate_count, 1)) * scales
    y, queries = np.sin(5e-6 * X_train[:, 0]) + 0.1 * NOISE, QUERIES[:20, :feature_count] * scales
    expected = [predict_reference_loess(X_train, y, query, span) for query in queries]
    np.testing.assert_allclose(sg.LOESS(span).fit(X_train, y).predict(queries), expected, atol=1e-6)


@pytest.mark.parametrize("span", ["auto", 0.001, 0.5])
def test_linear_function_is_reproduced_in_extrapolation(span):
    slopes = np.array([1.0, -2.0, 0.0, 30.0])
    model = sg.LOESS(span).fit(X, 5 + X @ slopes)
    np.testing.assert_allclose(model.predict(10 * QUERIES), 5 + 10 * QUERIES @ slopes, atol=1e-5)
    np.testing.assert_allclose(model.gradient(QUERIES[:3]), [slopes] * 3, atol=1e-5)


def test_selected_span_increases_with_noise():
    low_noise_span, high_noise_span = (
        sg.LOESS().fit(X[:, :1], np.sin(8 * X[:, 0]) + noise_std * NOISE).span_ for noise_std in (0.01, 1)
    )
    assert high_noise_span > 3 * low_noise_span


def test_auto_span_downweights_irrelevant_inputs():
    y, expected = np.sin(8 * X[:, 0]) + 0.05 * NOISE, np.sin(8 * QUERIES[:, 0])
    auto_rmse = sg.metrics.rmse(expected, sg.LOESS().fit(X, y).predict(QUERIES))
    unweighted_rmse = min(
        sg.metrics.rmse(expected, sg.LOESS(span).fit(X, y).predict(QUERIES)) for span in (0.02, 0.05, 0.1)
    )
    assert auto_rmse < unweighted_rmse / 3


def test_predictions_are_stable_with_few_neighbors_in_many_inputs():
    points = np.random.default_rng(1).random((300, 20))
    model = sg.LOESS(0.11).fit(points[:200], points[:200, 0] + 0.3 * NOISE[:200])
    assert sg.metrics.rmse(points[200:, 0], model.predict(points[200:])) < 0.2


def test_equidistant_neighbors_get_equal_weights():
    vertices = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    model = sg.LOESS(1.0).fit(vertices, vertices[:, 0] * vertices[:, 1])
    assert model.predict([[0.5, 0.5]]) == pytest.approx(0.25)


def test_predictions_are_independent_of_batch_size():
    model = sg.LOESS().fit(X, np.sin(4 * X[:, 0]) * X[:, 1] + 0.1 * NOISE)
    single_row_predictions = [model.predict(query[None])[0] for query in QUERIES]
    np.testing.assert_allclose(single_row_predictions, model.predict(QUERIES), atol=1e-12)


@pytest.mark.parametrize("span", [0, 1.5, "wide", None])
def test_invalid_span_raises(span):
    with pytest.raises(ValueError, match="span must be"):
        sg.LOESS(span).fit(X, NOISE)
