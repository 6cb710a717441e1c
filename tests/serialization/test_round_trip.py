import chaospy
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import surrogates as sg
from surrogates.serialization import saving

X = np.random.default_rng(0).uniform(0.1, 0.9, (30, 2))
Y = np.sin(4 * X[:, 0]) + X[:, 1] ** 2


def save_and_load(model, path):
    model.save(path)
    return sg.load(path)


def assert_same_results(model, loaded, queries):
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict(queries), model.predict(queries))
    assert_array_equal(loaded.gradient(queries), model.gradient(queries))
    assert_array_equal(loaded.outside(queries), model.outside(queries))
    # A factor of the correlation matrix is recomputed, not stored.
    assert_allclose(loaded.predict_interval(queries, 0.8), model.predict_interval(queries, 0.8), rtol=1e-6)
    assert loaded.summary() == model.summary()


@pytest.mark.parametrize("name", sg.MODEL_NAMES)
def test_round_trip_preserves_results_with_categories_missing_values_and_groups(name, path, monkeypatch):
    frame = pd.DataFrame(X, pd.date_range("2020-01-01", periods=30), ["a", "b"])
    frame = frame.assign(constant=1.0, kind=["u", "v", "w"] * 10)
    frame.iloc[3, 0] = np.nan
    model = getattr(sg, name)().fit(frame, Y, groups=np.arange(30) // 8)
    loaded = save_and_load(model, path)
    monkeypatch.setattr(type(model), "fit_copy", lambda *_: pytest.fail("A loaded model was refitted."))
    assert_same_results(model, loaded, frame.assign(b=frame.b[::-1].to_numpy() + 0.2))
    assert loaded.get_params() == model.get_params()
    assert list(loaded.feature_names_in_) == list(frame)
    first_content = path.read_bytes()
    assert_array_equal(save_and_load(loaded, path).predict(frame), model.predict(frame))
    assert len(path.read_bytes()) <= 1.1 * len(first_content)


def test_loaded_outputs_share_one_feature_array(path):
    model = sg.Kriging().fit(X, np.column_stack([Y, -Y, X[:, 0]]), noise_variance=np.full(30, 1e-3))
    loaded = save_and_load(model, path)
    assert_same_results(model, loaded, X[::-1] * 0.9)
    assert loaded.estimators_[0].training_data_.X is loaded.estimators_[2].training_data_.X
    assert_array_equal(loaded.estimators_[1].length_scales_, model.estimators_[1].length_scales_)


@pytest.mark.parametrize(
    "inputs",
    [
        [stats.uniform(0, 1), stats.beta(2, b=np.float64(3))],
        {"x1": stats.truncnorm(-2, np.inf, 0.5, 0.25), "x0": chaospy.Normal(1 / 3, 0.25)},
        chaospy.J(chaospy.Trunc(chaospy.Normal(), 0, 1), chaospy.Uniform() + 0.01),
        sg.Inputs([stats.uniform, stats.lognorm(0.5, scale=0.4)], [[1, 0.5], [0.5, 1]]),
    ],
)
def test_round_trip_preserves_specified_distributions(inputs, path):
    model = sg.PCE(degree=3, inputs=inputs).fit(X, Y)
    loaded = save_and_load(model, path)
    pd.testing.assert_frame_equal(sg.shapley(loaded, n=1024), sg.shapley(model, n=1024))
    assert_array_equal(clone(loaded).fit(X, Y).coef_, model.coef_)


@pytest.mark.parametrize("degree", [range(1, 4), (2, 3), np.array([2, 3]), np.int32(2)])
def test_round_trip_preserves_constructor_arguments(degree, path):
    assert_array_equal(save_and_load(sg.PCE(degree=degree).fit(X, Y), path).degree, degree)


def test_round_trip_preserves_row_labels_above_the_range_limit(path):
    features = np.random.default_rng(0).random((1200, 2))
    model = sg.PCE(degree=1).fit(features, features[:, 0] ** 2)
    loaded = save_and_load(model, path)
    assert_same_results(model, loaded, X)
    assert list(loaded.training_data_.row_labels) == list(range(1200))


class Cauchy(sg.Kernel):
    def correlation(self, h):
        return 1 / (1 + h**2)


class Matern32(sg.kernels.Matern32):
    pass


class PCE(sg.PCE):
    pass


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (sg.Kriging(Cauchy()), "kernel.* is 'Cauchy'"),
        (sg.Kriging(Matern32()), "kernel.* is 'Matern32'"),
        (sg.Kriging(trend=lambda X: X[:, :1]), "trend.* is '<lambda>'"),
        (sg.PCE(inputs=[stats.rv_histogram(([1, 2], [0, 0.5, 1]))()] * 2), "inputs.* is 'rv_histogram'"),
        (PCE(), "is 'PCE'"),
    ],
)
def test_save_rejects_user_code_and_keeps_the_existing_file(model, cause, path):
    path.write_text("old")
    with pytest.raises(ValueError, match=f"{cause}.*holds no code"):
        model.fit(X[:12], Y[:12]).save(path)
    assert path.read_text() == "old"


def test_interrupted_save_leaves_no_file(path, monkeypatch):
    def write_partial_file(temporary_path, *_):
        temporary_path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(saving, "write_archive", write_partial_file)
    with pytest.raises(KeyboardInterrupt):
        sg.PCE().fit(X, Y).save(path)
    assert not list(path.parent.iterdir())


def test_save_rejects_unfitted_model_and_missing_directory(path):
    with pytest.raises(NotFittedError):
        sg.PCE().save(path)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        sg.PCE().fit(X, Y).save(path / "inner")


def test_model_that_cannot_be_refitted_on_folds_is_saved_without_calibration(path):
    model = sg.PCE(solver="ols", degree=3, q=1).fit(X[:10], Y[:10])
    assert_array_equal(save_and_load(model, path).predict(X), model.predict(X))
