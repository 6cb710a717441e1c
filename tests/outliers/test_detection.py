import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogates as sg
from surrogates.data.training_data import parse_training_data
from surrogates.outliers import clustering, pursuit
from surrogates.outliers.detection import find_outliers
from surrogates.report import write_report


def compute_truth(X):
    return 30 + 10 * np.sin(3 * X[:, 0]) + 8 * X[:, 1] ** 2 + 5 * X[:, 2]


def generate_table(seed, row_count=80):
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 3))
    return X, compute_truth(X) + 0.5 * rng.normal(size=row_count)


def find_outlier_indices(X, y):
    return np.flatnonzero(find_outliers(parse_training_data(X, y, None, None, None)[0][0])).tolist()


def test_mistyped_output_is_discounted_and_named(create_model, tmp_path):
    X, y = generate_table(0)
    corrupted = np.where(np.arange(80) == 17, 10 * y, y)
    model = create_model().fit(pd.DataFrame(X, index=np.arange(80) + 100), corrupted)
    without_row = create_model().fit(np.delete(X, 17, axis=0), np.delete(y, 17))
    assert model.discounted_rows_ == [117]
    assert_allclose(model.predict(X), without_row.predict(X), rtol=1e-6)
    assert f"row 117 has {corrupted[17]:.4g}" in model.summary(validate=False)


@pytest.mark.parametrize("name", ["Kriging", "PCE"])
@pytest.mark.parametrize("corruption", ["times 10", "constant", "zero"])
@pytest.mark.parametrize("seed", range(3))
def test_several_wrong_outputs_at_most_double_the_error(name, corruption, seed):
    (X, y), queries, rows = generate_table(seed), generate_table(99, 500)[0], [3, 20, 41, 66]
    corrupted = y.copy()
    corrupted[rows] = {"times 10": 10 * y[rows], "constant": 1e30, "zero": 0}[corruption]
    clean, robust = (getattr(sg, name)().fit(X, outputs) for outputs in (y, corrupted))
    assert (clean.discounted_rows_, robust.discounted_rows_) == ([], rows)
    errors = [np.std(model.predict(queries) - compute_truth(queries)) for model in (clean, robust)]
    assert errors[1] < 2 * errors[0]


@pytest.mark.parametrize("seed", range(3))
def test_outlier_of_a_sparse_function_of_many_inputs_is_found(seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (100, 20))
    y = np.sum(X[:, :10] * X[:, 1:11], axis=1)
    y[7] += 6 * y.std()
    assert sg.PCE().fit(X, y).discounted_rows_ == [7]


def test_diverged_runs_in_one_region_are_discounted():
    X, y = generate_table(0)
    rows = np.flatnonzero(X[:, 0] > 0.9)
    y[rows] = 9999
    assert sg.PCE().fit(X, y).discounted_rows_ == rows.tolist()


@pytest.mark.parametrize("codes", [(-999, 9999), (9999, 1e6), (1.7e308, 1.7e308)])
def test_several_failure_codes_are_discounted(codes):
    X, y = generate_table(0)
    rows = np.sort(np.argsort(X[:, 0])[-8:])
    y[rows] = np.resize(codes, 8)
    assert sg.Kriging().fit(X, y).discounted_rows_ == rows.tolist()


def test_row_with_an_imputed_input_is_kept():
    X, y = generate_table(0)
    y += 200 * X[:, 0]
    X[np.argsort(X[:, 0])[[0, 1, -1]], 0] = np.nan
    assert sg.Kriging().fit(X, y).discounted_rows_ == []


FEATURES = {
    "plateau at zero": lambda a, b: np.where(a < 0.2, 0, 100 + 10 * a + 5 * b),
    "high plateau": lambda a, b: np.where(a < 0.2, 500, 100 + 10 * a + 5 * b),
    "peak": lambda a, b: a + 5 * np.exp(-((a - 0.5) ** 2 + (b - 0.5) ** 2) / 0.02),
    "ridge": lambda a, b: b + 5 * np.exp(-((a - 0.5) ** 2) / 0.001),
    "resonance": lambda a, b: b + 1 / np.hypot(1 - 4 * a**2, 0.08 * a),
    "jump": lambda a, b: b + 5 * (a > 0.5),
    "rare regime": lambda a, b: b + 5 * (a > 0.9),
    "kink": lambda a, b: b + 30 * np.maximum(a - 0.85, 0),
    "floor": lambda a, b: np.maximum(a + b - 1.5, 0),
}


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("seed", range(3))
def test_true_peak_or_jump_is_kept(name, seed):
    X = np.random.default_rng(seed).random((100, 2))
    assert sg.Kriging().fit(X, FEATURES[name](*X.T)).discounted_rows_ == []


def test_small_clean_tables_rarely_lose_a_row():
    tables = [generate_table(seed, row_count) for seed in range(10) for row_count in (10, 14, 20, 30)]
    assert sum(bool(find_outlier_indices(X, y)) for X, y in tables) <= 1


def test_outliers_of_a_table_of_many_blocks_are_found():
    X, y = generate_table(0, 5000)
    y[::500] += 15
    assert find_outlier_indices(X, y) == list(range(0, 5000, 500))


def test_copy_does_not_confirm_an_outlier():
    X, y = generate_table(0)
    y[5] *= 10
    assert find_outlier_indices(np.vstack([X, X[5]]), np.append(y, y[5])) == [5, 80]


@pytest.mark.parametrize(
    "model", [sg.Kriging(robust=False), sg.Kriging(noise=0), sg.PCE(robust=False)], ids=repr
)
def test_user_settings_keep_every_row(model):
    X, y = generate_table(0)
    y[5] *= 10
    assert len(model.fit(X, y).training_data_) == 80


def test_saved_model_and_report_name_the_discounted_row(tmp_path):
    X, y = generate_table(0)
    y[5] = 400
    comparison = sg.compare(X, y, {"PCE": sg.PCE(degree=2)}, cv=3, baselines=False)
    comparison.best.save(tmp_path / "model.surrogate")
    assert sg.load(tmp_path / "model.surrogate").discounted_rows_ == [5]
    write_report(comparison, tmp_path / "report.html")
    assert "contradict: row 5 has 400" in (tmp_path / "report.html").read_text()


def test_pursuit_errors_equal_a_dense_prediction_from_the_remaining_rows(rng):
    points = rng.random((30, 2))
    y = points.sum(axis=1) + 0.01 * rng.normal(size=30) + 5 * np.isin(np.arange(30), [4, 9])
    block = pursuit.pursue_in_block(pursuit.UnitProcess(points, y, np.full(30, 1e-3)), np.arange(30))
    assert_array_equal(np.flatnonzero(block.is_suspect), [4, 9])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    covariance = 1 + sg.kernels.Matern52().correlation(distances) + 1e-3 * np.eye(30)
    for row in (0, 4, 9):
        others = np.setdiff1d(np.arange(30), [row, 4, 9])
        expected = covariance[row, others] @ np.linalg.solve(covariance[np.ix_(others, others)], y[others])
        assert block.predictions[row] == pytest.approx(expected)


def test_randomly_located_suspects_are_rarely_a_significant_cluster(rng):
    p_values = []
    for _ in range(100):
        points, is_suspect = rng.random((60, 3)), np.arange(60) < 4
        block = pursuit.Block(np.arange(60), points, points[:, 0], np.ones(60), np.ones(60), is_suspect)
        p_values.append(clustering.compute_cluster_p_values(block, points, is_suspect)[0])
    assert np.mean(np.array(p_values) < 0.05) <= 0.12
