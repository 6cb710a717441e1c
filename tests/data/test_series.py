import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import surrogates as sg
from surrogates.data.series import group_series
from surrogates.data.training_data import parse_training_data


def create_studies(rng, study_count):
    """Return rows whose last four inputs and whose output offset are constant within each study."""
    studies = np.repeat(np.arange(study_count), 8)
    X = np.column_stack([rng.random(len(studies)), rng.random((study_count, 4))[studies]])
    offsets = 0.5 * rng.normal(size=study_count)[studies]
    return X, 3 * X[:, 0] + X[:, 1] + offsets + 0.05 * rng.normal(size=len(X)), studies


def detect_groups(X, groups=None):
    return group_series(parse_training_data(X, X[:, 0], groups, None, None)[0][0]).groups


def test_series_are_detected_unless_groups_are_specified(rng):
    X, _, studies = create_studies(rng, 30)
    assert adjusted_rand_score(detect_groups(X), studies) == 1
    assert detect_groups(X, studies // 10).max() == 2


def test_designs_and_rounded_columns_have_no_series(rng):
    grid = np.indices((4, 4, 4, 4)).reshape(4, -1).T
    for X in grid, rng.random((200, 8)).round(1), np.repeat(rng.random((40, 6)), 4, axis=0):
        assert detect_groups(X) is None


@pytest.mark.parametrize("model_class", [sg.PCE, sg.HDMR, sg.ElasticNetPolynomial])
def test_error_on_new_studies_is_near_that_of_linear_fit(model_class, rng):
    (X, y, _), (X_test, y_test, _) = create_studies(rng, 30), create_studies(rng, 300)
    rmse, linear_rmse = (
        sg.metrics.rmse(y_test, model.fit(X, y).predict(X_test))
        for model in (model_class(), sg.PCE("ols", 1))
    )
    assert rmse < 1.2 * linear_rmse
