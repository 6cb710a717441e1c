"""The base class, tested through a minimal user-defined model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtr
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surrogates as sg


class LinearModel(sg.Surrogate):
    def _fit(self, data):
        return np.linalg.lstsq(np.column_stack([np.ones(len(data)), data.X]), data.y)[0]

    def _predict(self, X):
        return self.state_[0] + X @ self.state_[1:]


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.random((50, 3)), columns=["water", "cement", "sand"], index=range(100, 150))
    return X, (X @ [1.0, 2.0, 0.0] + 0.1 * rng.normal(size=50)).rename("strength")


def test_subclass_with_two_hooks_inherits_gradient_relevance_and_summary(table):
    X, y = table
    model, reference = LinearModel().fit(X, y), LinearRegression().fit(X, y)
    assert_allclose(model.predict(X), reference.predict(X))
    assert_allclose(model.gradient(X[:2]), [reference.coef_] * 2, atol=1e-8)
    variances = reference.coef_**2 * X.var()
    assert_allclose(model.relevance_, variances / variances.sum(), atol=0.03)
    assert "LinearModel of strength" in model.summary()


def test_predict_matches_columns_by_name_and_accepts_any_container(table):
    X, y = table
    model = LinearModel().fit(X, y)
    expected = model.predict(X)
    for equivalent in (
        X[X.columns[::-1]].assign(note="a"),
        X.to_numpy(),
        X.to_numpy().tolist(),
        X.astype(object),
    ):
        assert_allclose(model.predict(equivalent), expected)
    assert_allclose(model.predict(np.tile(X, (400, 1))), np.tile(expected, 400))
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize("named", [True, False])
def test_predict_accepts_one_row_in_any_container(table, named):
    X, y = table
    model = LinearModel().fit(X if named else X.to_numpy(), y)
    row = pd.DataFrame([[3, 0, 1]], columns=X.columns if named else None)
    expected = LinearRegression().fit(X.to_numpy(), y).predict([[3, 0, 1]])
    arrays = [row.to_numpy(dtype) for dtype in (int, np.float32, object, ">f8")]
    mixed = row.astype(dict(zip(row, ["Float64", "int8", bool], strict=True)))
    for equivalent in (row, row.iloc[:, ::-1], mixed, [[3, 0, 1]], [("3", 0, True)], *arrays):
        assert_allclose(model.predict(equivalent), expected)
    invalid_by_message = {"2 features": [[3, 0]], "differ": [[3, 0, 1], [3]], "infinite": [[3, 0, np.inf]]}
    for message, invalid in invalid_by_message.items():
        with pytest.raises(ValueError, match=message):
            model.predict(invalid)


def test_named_rows_are_matched_by_name(table):
    X, y = table
    model, reordered = LinearModel().fit(X, y), X[["sand", "water", "cement"]]
    expected, records = model.predict(X), reordered.to_dict("records")
    for count in (3, 50):
        subset = reordered[:count]
        for rows in (records[:count], [row for _, row in subset.iterrows()], list(subset.itertuples())):
            assert_allclose(model.predict(rows), expected[:count])
        assert_allclose(model.predict(subset.to_dict("list")), expected[:count])
    for row in (records[0], reordered.iloc[0]):
        assert_allclose(model.predict(row), expected[:1])
    assert_allclose(LinearModel().fit(records, y).predict(X), expected)
    assert_allclose(*(sg.cross_validate(LinearModel(), queries, y).predictions for queries in (records, X)))


@pytest.mark.parametrize("row_count", [17, 2667, 8334, 400_001])
def test_chunks_cover_each_row_once_and_are_bounded(row_count, rng):
    chunk_sizes = []

    class ChunkRecordingModel(LinearModel):
        def _predict(self, X):
            chunk_sizes.append(len(X))
            return X[:, 0]

    queries = rng.random((row_count, 2))
    assert_array_equal(ChunkRecordingModel().fit(queries[:9], queries[:9, 0]).predict(queries), queries[:, 0])
    assert sum(chunk_sizes) == row_count
    assert max(chunk_sizes) < 10_000


def test_each_output_has_its_own_model(table):
    X, y = table
    model = LinearModel().fit(X, np.column_stack([y, 1e6 * y]))
    low, high = model.predict_interval(X)
    assert_allclose(high[:, 1] - low[:, 1], 1e6 * (high[:, 0] - low[:, 0]))
    assert_allclose(model.estimators_[0].predict(X), LinearModel().fit(X, y).predict(X))
    with pytest.raises(AttributeError, match="estimators_"):
        _ = model.relevance_


def test_model_works_in_pipeline_and_grid_search(table):
    X, _ = table
    search = GridSearchCV(make_pipeline(StandardScaler(), sg.PCE()), {"pce__degree": [1, 3]}, cv=3)
    assert search.fit(X, X.water**3).best_params_ == {"pce__degree": 3}


def test_failed_fit_keeps_previous_state_and_refit_replaces_it(table):
    X, y = table
    model = LinearModel().fit(X, y)
    before = model.predict_interval(X)
    with pytest.raises(ValueError, match="'strength' is missing"):
        model.fit(X, y.where(y < 2))
    assert_array_equal(model.predict_interval(X), before)
    assert_allclose(model.fit(X, 10 * y).predict_interval(X), 10 * np.array(before))


def test_fit_copies_the_training_arrays(rng):
    X, y = rng.random((30, 2)), rng.random(30)
    queries, expected = X[:5].copy(), LinearModel().fit(X, y).predict_interval(X[:5])
    model = LinearModel().fit(X, y)
    X[:], y[:] = 0, 0
    assert_array_equal(model.predict_interval(queries), expected)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda X, y: (X, y[:-1]), "50 rows but y has 49"),
        (lambda X, y: (X, y.mask(y.index == 103)), "missing.*row 103"),
        (lambda X, y: (X, y.mask(y.index == 103, np.inf)), "infinite.*row 103"),
        (lambda X, y: (X.assign(sand=np.inf), y), "'sand' is infinite"),
        (lambda X, y: (X.assign(sand=np.nan), y), "'sand' is missing in every row"),
        (lambda X, y: (X.assign(sand=pd.Timestamp("2020-01-01")), y), "'sand' holds dates"),
        (lambda X, y: (X.set_axis(["a", "b", "a"], axis=1), y), "several columns named 'a'"),
        (lambda X, y: (X.assign(sand=["03.01.2020", "04.01.2020"] * 25), y), "'sand' holds dates"),
        (
            lambda X, y: (X.assign(sand=[f"S{row}" for row in X.index]), y),
            "'sand' has a different string in each",
        ),
        (lambda X, y: (X, "strength"), "the column itself"),
        (lambda X, y: (X[:2], y[:2]), "Too few rows"),
        (lambda X, y: (X.water.to_numpy(), y), "reshape"),
        (lambda X, y: (X, y.sample(frac=1, random_state=0)), "same row labels in another order"),
    ],
)
def test_fit_rejects_invalid_data(corrupt, message, table):
    with pytest.raises(ValueError, match=message):
        LinearModel().fit(*corrupt(*table))


def test_predict_rejects_invalid_queries(table):
    X, y = table
    with pytest.raises(NotFittedError):
        LinearModel().predict(X)
    model = LinearModel().fit(X, y)
    with pytest.raises(ValueError, match="Should 'Cement' be named 'cement'"):
        model.predict(X.rename(columns={"cement": "Cement"}))
    with pytest.raises(ValueError, match="2 features"):
        model.predict(np.ones((1, 2)))
    with pytest.raises(ValueError, match=r"'water' is missing.*row 100"):
        model.predict(X.assign(water=np.nan))
    with pytest.raises(ValueError, match="level"):
        model.predict_interval(X, level=95)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_coverage_is_nominal_under_heavy_tailed_noise(level):
    coverages = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.random((400, 2))
        y = X[:, 0] + rng.standard_t(3, 400)
        low, high = LinearModel().fit(X[:100], y[:100]).predict_interval(X[100:], level)
        coverages.append(np.mean((low <= y[100:]) & (y[100:] <= high)))
    assert np.mean(coverages) == pytest.approx(level, abs=0.03)


def test_few_groups_give_conservative_intervals_noted_in_summary():
    coverages = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, groups = rng.random((400, 1)), np.arange(400) // 10
        y = rng.normal(size=40)[groups] + 0.1 * rng.normal(size=400)
        model = LinearModel().fit(X[:60], y[:60], groups=groups[:60])
        low, high = model.predict_interval(X[60:])
        coverages.append(np.mean((low <= y[60:]) & (y[60:] <= high)))
    assert np.mean(coverages) > 0.94
    assert "conservative" in " ".join(model.summary().split())


def test_coverage_holds_for_rows_with_a_missing_input(rng):
    X = rng.random((700, 3))
    y = 10 * X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=700)
    X[:6, 0] = X[200:, 0] = np.nan
    low, high = LinearModel().fit(X[:200], y[:200]).predict_interval(X[200:])
    assert np.mean((low <= y[200:]) & (y[200:] <= high)) > 0.93


def test_summary_names_an_outlier_row(table):
    X, y = table
    assert "Possible outlier" not in LinearModel().fit(X, y).summary()
    assert "row 107 has" in LinearModel().fit(X, y.mask(y.index == 107, 30)).summary()


def test_integer_column_labels_are_matched_by_label(table):
    X, y = pd.DataFrame(table[0].to_numpy()), table[1].to_numpy()
    expected = LinearModel().fit(X, y).predict(X)
    assert_allclose(LinearModel().fit(X, y).predict(X[[2, 0, 1]]), expected)
    assert_allclose(LinearModel().fit(X[[2, 0, 1]], y).predict(X), expected)


def test_single_column_y_keeps_fitted_attributes(table):
    X, y = table
    assert_allclose(LinearModel().fit(X, y.to_frame()).relevance_, LinearModel().fit(X, y).relevance_)
    assert_allclose(sg.PCE().fit(X, y.to_frame()).coef_, sg.PCE().fit(X, y).coef_)


def test_cross_validate_rejects_permuted_index(table):
    with pytest.raises(ValueError, match="another order"):
        sg.cross_validate(LinearModel(), table[0], table[1][::-1])


def test_outside_flags_gaps_and_out_of_range_rows(rng):
    angle = rng.uniform(0, 2 * np.pi, 600)
    ring = np.column_stack([np.cos(angle), np.sin(angle)]) * rng.uniform(0.8, 1, (600, 1))
    model = LinearModel().fit(ring[:300], angle[:300])
    assert model.outside([[0, 0], [1.2, 0]]).all()
    assert not model.outside(ring[:300]).any()
    assert model.outside(ring[300:]).mean() < 0.05


def test_notebook_display_escapes_column_names(table):
    X, y = table
    html_text = LinearModel().fit(X.rename(columns={"sand": "<script>"}), y)._repr_mimebundle_()["text/html"]
    assert "&lt;script&gt;" in html_text
    assert "<script>" not in html_text


@pytest.mark.parametrize(("offset", "max_width_ratio"), [(0.0, 1.35), (1.0, 1.7), (5.0, 1.8)])
def test_nine_groups_give_nominal_coverage_with_bounded_width(offset, max_width_ratio):
    groups, half_widths = np.arange(90) // 10, []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y = offset * rng.normal(size=9)[groups] + rng.normal(size=90)
        low, high = LinearModel().fit(rng.random((90, 1)), y, groups=groups).predict_interval([[0.5]])
        half_widths.append((high - low)[0] / 2 / np.hypot(1, offset))
    assert np.mean(2 * ndtr(half_widths) - 1) > 0.95
    assert np.median(half_widths) < max_width_ratio * 1.96


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
def test_coverage_from_20_rows_is_nominal_on_average(name):
    coverages = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, noise = rng.random((20, 5)), rng.normal(size=20)
        X, noise = np.vstack([X, rng.random((500, 5))]), np.append(noise, rng.normal(size=500))
        y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 4] + 0.3 * X.sum(axis=1) + 0.1 * noise
        low, high = getattr(sg, name)().fit(X[:20], y[:20]).predict_interval(X[20:])
        coverages.append(np.mean((low <= y[20:]) & (y[20:] <= high)))
    # An exact conformal interval from 20 scores has Beta(20, 1) coverage: its mean is 0.95, and its 5%
    # quantile is 0.86. One fit can fall far below that, so the mean is what has a tight bound.
    assert np.mean(coverages) > 0.92
    # On these seeds the final fit underestimates its own error, which must not shrink the intervals.
    assert min(coverages[seed] for seed in (4, 5, 7)) > 0.86
