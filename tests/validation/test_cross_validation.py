import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR

import surrogates as sg

RNG = np.random.default_rng(0)
X = RNG.random((40, 3))
Y = X @ [1, 2, 3] + 0.1 * RNG.normal(size=40)
LINEAR_PCE = sg.PCE("ols", degree=1)


class ArgumentCheckingRegressor(RegressorMixin, BaseEstimator):
    """Predicts 1 if its fit arguments match the row indices in the first column of X, and otherwise 0."""

    def fit(self, X, y, groups=None, noise_variance=None, flag=None):
        self.arguments_match_ = (
            (X[:, 0] // 4 == groups).all() and (X[:, 0] == noise_variance).all() and flag == "on"
        )
        return self

    def predict(self, X):
        return np.full(len(X), float(self.arguments_match_))


def get_fold_by_row(result):
    fold_by_row = np.empty(len(result.y), dtype=int)
    for fold_index, row_indices in enumerate(result.folds):
        fold_by_row[row_indices] = fold_index
    return fold_by_row


def test_cross_validate_matches_scikit_learn_on_same_folds():
    cv = KFold(4, shuffle=True, random_state=0)
    result = sg.cross_validate(LINEAR_PCE, X, Y, cv)
    expected = cross_val_predict(LinearRegression(), X, Y, cv=cv)
    assert_allclose(result.predictions, expected)
    assert result.metrics["rmse"] == pytest.approx(np.sqrt(np.mean((expected - Y) ** 2)))
    fold_rmses = -cross_val_score(LinearRegression(), X, Y, cv=cv, scoring="neg_root_mean_squared_error")
    assert_allclose(result.fold_metrics["rmse"], fold_rmses)
    assert np.average(result.fold_metrics["r2"]) == pytest.approx(result.metrics["r2"])
    assert not hasattr(LINEAR_PCE, "state_")


def test_leave_one_out_mse_matches_reference_value():
    x = np.linspace(-1, 1, 5)
    result = sg.cross_validate(LINEAR_PCE, np.c_[x], x**2 + x, "loo")
    assert result.metrics["mse"] == pytest.approx(0.754145, 1e-6)


@pytest.mark.parametrize("cv", [5, "loo", GroupKFold(4)])
def test_near_duplicates_share_a_fold_and_are_counted(cv):
    result = sg.cross_validate(Ridge(), np.vstack([X, X[:10].round(3)]), np.r_[Y, Y[:10]], cv)
    fold_by_row = get_fold_by_row(result)
    assert_array_equal(fold_by_row[:10], fold_by_row[40:])
    assert result.twin_rows == 20
    assert "20 near-duplicate rows" in repr(result)


def test_splitter_that_separates_duplicates_is_used_and_reported():
    result = sg.cross_validate(Ridge(), np.vstack([X, X]), np.r_[Y, Y], KFold(2))
    assert_array_equal(result.folds[0], range(40))
    assert result.twin_rows == 0
    assert "separates 80 rows from their near-duplicates" in result.description


def test_groups_combine_multiple_columns():
    groups = pd.DataFrame({"source": ["Ada", " ada", "Bo", "Bo"] * 10, "year": [1] * 20 + [2] * 20})
    result = sg.cross_validate(Ridge(), X, Y, groups=groups)
    assert {frozenset(row_indices) for row_indices in result.folds} == {
        frozenset(row for row in range(40) if (row % 4 // 2, row // 20) == key) for key in np.ndindex(2, 2)
    }


@pytest.mark.parametrize("enable_routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        ArgumentCheckingRegressor(),
        make_pipeline(FunctionTransformer(), ArgumentCheckingRegressor()),
        TransformedTargetRegressor(ArgumentCheckingRegressor()),
    ],
)
def test_groups_and_fit_arguments_stay_aligned_with_training_rows(model, enable_routing):
    row_indices = np.random.default_rng(0).permutation(40)
    noise_variance = pd.Series(row_indices, index=row_indices)
    with config_context(enable_metadata_routing=enable_routing):
        result = sg.cross_validate(
            model, np.c_[row_indices], Y, 3, row_indices // 4, noise_variance=noise_variance, flag="on"
        )
    assert (result.predictions == 1).all()


def test_groups_are_passed_to_grid_search_with_group_splitter():
    search, groups = GridSearchCV(Ridge(), {"alpha": [1e-6, 1e3]}, cv=GroupKFold(2)), np.arange(40) // 4
    assert sg.cross_validate(search, X, Y, 2, groups).metrics["r2"] > 0.9


def test_fold_with_noise_variance_matches_direct_fit():
    noise_variance, model = np.linspace(0.001, 0.5, 40), sg.Kriging("matern52", "constant", warp=False)
    result = sg.cross_validate(model, X, Y, KFold(2), noise_variance=noise_variance)
    expected = model.fit(X[20:], Y[20:], noise_variance=noise_variance[20:]).predict(X[:20])
    assert_allclose(result.predictions[:20], expected)


def test_missing_values_are_imputed_from_training_rows_only():
    X_missing = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    result = sg.cross_validate(LINEAR_PCE, X_missing, Y, KFold(2))
    expected = sg.PCE("ols", degree=1).fit(X_missing[20:], Y[20:]).predict(X_missing[:20])
    assert_allclose(result.predictions[:20], expected)


def test_cross_validate_imputes_category_and_missing_value_absent_from_training_fold():
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=["rare"] + ["p", "q", "r"] * 13)
    table.loc[5, "a"] = np.nan
    assert sg.cross_validate(LINEAR_PCE, table, Y).metrics["r2"] > 0.9


def test_single_output_regressor_is_fitted_to_each_output():
    outputs = pd.DataFrame({"small": Y, "large": 100 * X[:, 0]})
    result = sg.cross_validate(SVR(), X, outputs, KFold(2))
    assert_allclose(result.predictions[:, 1], cross_val_predict(SVR(), X, outputs["large"], cv=KFold(2)))
    assert list(result.output_metrics.index) == ["small", "large"]
    assert result.metrics["r2"] == pytest.approx(result.output_metrics["r2"].mean())


def test_repeated_folds_score_each_prediction():
    cv = RepeatedKFold(n_splits=2, n_repeats=3, random_state=0)
    expected = -cross_val_score(Ridge(), X, Y, cv=cv, scoring="neg_mean_squared_error").mean()
    assert sg.cross_validate(Ridge(), X, Y, cv).metrics["mse"] == pytest.approx(expected)


def test_prediction_is_nan_for_rows_never_held_out():
    result = sg.cross_validate(Ridge(), X, Y, TimeSeriesSplit(3))
    assert_array_equal(np.isnan(result.predictions), np.arange(40) < 10)


@pytest.mark.parametrize("container_type", [list, np.array])
def test_cross_validate_accepts_volumes_for_descriptor_pipeline(container_type):
    fractions = np.linspace(0.3, 0.7, 12)[[*range(12), 0]]
    volumes = container_type(
        [sg.microstructure.generate((8, 8, 8), (1, 1, 1), fraction, seed=0) for fraction in fractions]
    )
    pipeline = make_pipeline(sg.microstructure.Descriptors(), sg.PCE(degree=1))
    result = sg.cross_validate(pipeline, volumes, fractions, 3)
    assert result.metrics["r2"] > 0.95
    assert result.twin_rows == 2


def test_cross_validate_accepts_lists_sparse_matrices_and_text():
    expected = sg.cross_validate(LinearRegression(), X, Y, 2).predictions
    assert_allclose(sg.cross_validate(LINEAR_PCE, X.tolist(), Y.tolist(), 2).predictions, expected)
    sparse_result = sg.cross_validate(LinearRegression(), sparse.coo_array(X), Y, 2)
    assert_allclose(sparse_result.predictions, expected, 1e-4)
    texts = ["up " * count + "end" for count in range(8)]
    pipeline = make_pipeline(CountVectorizer(), LinearRegression())
    assert sg.cross_validate(pipeline, texts, range(8)).metrics["r2"] > 0.99


def test_error_in_fold_reports_row_index_of_full_table():
    X_out_of_support = X.copy()
    X_out_of_support[33, 1] = 2.5
    with pytest.raises(ValueError, match="row 33"):
        sg.cross_validate(sg.PCE(inputs=[stats.uniform()] * 3), X_out_of_support, Y, KFold(2))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model": sg.PCE}, r"instance: PCE\(\)"),
        ({"model": "pce"}, "must be a regressor"),
        (
            {
                "model": TransformedTargetRegressor(
                    DummyRegressor(), func=np.abs, inverse_func=lambda y: y * np.nan, check_inverse=False
                )
            },
            "predicted NaN",
        ),
        ({"X": X[:, 0]}, "Reshape"),
        ({"X": X[:4], "y": Y[:4], "cv": 2}, "a fold trains on 2"),
        ({"X": np.ones((40, 2))}, "All rows of X are the same"),
        ({"y": Y[:-1]}, "lengths must agree"),
        ({"y": np.r_[np.nan, Y[1:]]}, r"missing \(NaN\) in row 0"),
        ({"cv": 1}, "from 2 to 40"),
        ({"cv": 41}, "from 2 to 40"),
        ({"cv": "ten"}, "'loo'"),
        ({"cv": [(range(30), range(29, 40))]}, "row 29 in the same fold"),
        ({"cv": [(range(30), [40])]}, "indices into the 40 rows"),
        ({"cv": []}, "no folds"),
        ({"groups": [1] * 40}, "only one group"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"noise_variance": np.ones(40)}, "'noise_variance' is not an argument"),
        ({"model": sg.Kriging(), "noise_variance": np.ones(36)}, "noise_variance has 36"),
        ({"model": Ridge(), "sample_weight": np.ones(36)}, "sample_weight has 36"),
    ],
)
def test_cross_validate_rejects_invalid_arguments(overrides, message):
    with pytest.raises(ValueError, match=message):
        sg.cross_validate(**{"model": LINEAR_PCE, "X": X, "y": Y} | overrides)
