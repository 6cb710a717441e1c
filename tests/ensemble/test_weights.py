from numpy.testing import assert_allclose

from surrogates.ensemble.weights import compute_ensemble_weights


def test_equal_models_get_equal_weights_and_a_poor_model_gets_none(rng):
    residuals = rng.normal(size=(3, 5000)) * [[1], [1], [10]]
    assert_allclose(compute_ensemble_weights(residuals), [0.5, 0.5, 0], atol=0.03)


def test_max_error_ratio_drops_a_model_that_stacking_would_keep(rng):
    residuals = rng.normal(size=(2, 5000)) * [[1], [1.3]]
    assert compute_ensemble_weights(residuals)[1] > 0.2
    assert_allclose(compute_ensemble_weights(residuals, max_error_ratio=1.2), [1, 0])
