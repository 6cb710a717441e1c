import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogates as sg


@pytest.fixture
def curing_table(rng):
    X = pd.DataFrame({"water": rng.random(45), "curing": ["air", "Steam", "wet burlap"] * 15})
    return X, X.water + np.tile([0.0, 5.0, 2.0], 15)


def test_categories_ignore_case_and_spaces(curing_table):
    X, y = curing_table
    X.loc[:2, "curing"] = [" AIR", "steam ", "Wet  Burlap"]
    model = sg.PCE().fit(X, y)
    assert model.encoder_.categories == [None, ["air", "Steam", "wet burlap"]]
    assert_allclose(model.predict(pd.DataFrame({"curing": ["STEAM"], "water": [0.5]})), 5.5)
    assert len(model.relevance_) == 2


def test_unseen_category_raises_in_predict_and_is_imputed_in_folds(curing_table):
    X, y = curing_table
    with pytest.raises(ValueError, match="'curing' is 'oven'"):
        sg.PCE().fit(X, y).predict(X.assign(curing="oven"))
    X.loc[0, "curing"] = "oven"
    assert sg.cross_validate(sg.PCE(), X, y).metrics["r2"] > 0.9


def test_cross_validate_accepts_a_column_with_one_string(curing_table):
    X, y = curing_table
    assert sg.cross_validate(sg.PCE(), X.assign(note=["cracked"] + [None] * 44), y).metrics["r2"] > 0.9


def test_categories_match_across_unicode_normalization_forms(curing_table):
    X, y = curing_table
    model = sg.PCE().fit(X.replace("air", "\u00e9tuve"), y)
    assert_allclose(model.predict(X.replace("air", "e\u0301tuve")), y)


def test_string_in_numeric_column_error_names_column_and_row(curing_table):
    X, y = curing_table
    X = X.astype(object)
    X.loc[7, "water"] = "approx. 3"
    with pytest.raises(ValueError, match=r"'water'.*row 7 is 'approx. 3'"):
        sg.PCE().fit(X, y)


def test_imputation_uses_other_inputs_and_not_the_output(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000)
    X[::5, 1] = np.nan
    first_model, second_model = (sg.PCE(degree=1).fit(X, rng.normal(size=3000)) for _ in range(2))
    assert_array_equal(first_model.training_data_.X, second_model.training_data_.X)
    assert_allclose(first_model.training_data_.X[::5, 1], 0.8 * X[::5, 0], atol=0.12)
    assert "x1 600" in first_model.summary()


def test_imputation_has_lower_error_than_column_means_on_concrete(rng):
    X, y = sg.datasets.load_concrete()
    incomplete, folds = X.mask(rng.random(X.shape) < 0.1), sg.cross_validate(sg.PCE(degree=1), X, y).folds
    splits = [(np.setdiff1d(np.arange(len(y)), test), test) for test in folds]
    conditional_rmse, column_mean_rmse = (
        sg.cross_validate(sg.PCE(degree=2), table, y, cv=splits).metrics["rmse"]
        for table in (incomplete, incomplete.fillna(incomplete.mean()))
    )
    assert conditional_rmse < column_mean_rmse
