import runpy
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from surrogates.datasets.composite import BUNDLED_ENSEMBLE_PATH, load_composite
from surrogates.microstructure import Descriptors, TwoPointPCA, effective_stiffness, generate

SMALL_ENSEMBLE_OPTIONS = {"n_fields": 2, "edge_length": 7, "n_components": 3}


@pytest.fixture(scope="module")
def composite():
    return load_composite()


@pytest.fixture(scope="module")
def regenerate_ensemble():
    script_path = Path(__file__).parents[2] / "examples" / "composite_ensemble.py"
    return runpy.run_path(str(script_path))["regenerate_ensemble"]


def reconstruct_volume(ensemble, row_index):
    fraction = ensemble.descriptors["fraction"][row_index]
    return generate(ensemble.shape, ensemble.widths.loc[row_index], fraction, seed=ensemble.field[row_index])


def test_bundled_ensemble_is_complete(composite):
    assert BUNDLED_ENSEMBLE_PATH.stat().st_size < 4e6
    assert composite.table.notna().all(axis=None)
    assert len(composite.table.groupby(["field", "filter"])) == len(composite.table) == 140 * 64
    assert composite.descriptors["fraction"].between(0.2499, 0.7501).all()
    assert composite.basis_slices.shape == (15, 3, 51, 51)
    assert_allclose(composite.scores.corr(), np.eye(60), atol=1e-3)


@pytest.mark.parametrize("row_index", [0, 4321, 8959])
def test_stored_row_matches_recomputed_values(composite, row_index):
    volume = reconstruct_volume(composite, row_index)
    c11 = effective_stiffness(volume, composite.young, composite.poisson, (0, 0), tolerance=1e-7)
    assert composite.c11[row_index] == pytest.approx(c11, rel=1e-4)
    descriptors = Descriptors().set_output(transform="pandas").transform([volume])
    assert list(descriptors) == list(composite.descriptors)
    assert_allclose(descriptors.iloc[0], composite.descriptors.loc[row_index], rtol=1e-4, atol=1e-6)


def test_descriptors_predict_held_out_fields(composite):
    is_training_row = composite.field < 100
    model = make_pipeline(StandardScaler(), PolynomialFeatures(2), LinearRegression())
    model.fit(composite.descriptors[is_training_row], np.log(composite.c11[is_training_row]))
    predictions = np.exp(model.predict(composite.descriptors[~is_training_row]))
    assert np.abs(predictions - composite.c11[~is_training_row]).mean() < 0.6


def test_regenerated_scores_and_basis_slices_match_direct_pca(regenerate_ensemble, tmp_path):
    path = regenerate_ensemble(tmp_path / "ensemble.npz", **SMALL_ENSEMBLE_OPTIONS, n_jobs=1)
    ensemble = load_composite(path)
    pca = TwoPointPCA(3)
    expected_scores = pca.fit_transform(reconstruct_volume(ensemble, row_index) for row_index in range(128))
    expected_slices = np.fft.fftshift(pca.components_[:, :, 0], (1, 2))
    assert_allclose(ensemble.scores, expected_scores, atol=1e-5)
    assert_allclose(ensemble.basis_slices[:, 1], expected_slices, atol=1e-6)


def test_regeneration_resumes_from_checkpoints_on_dask_cluster(regenerate_ensemble, tmp_path):
    distributed = pytest.importorskip("dask.distributed")
    path = tmp_path / "ensemble.npz"
    expected_table = load_composite(regenerate_ensemble(path, **SMALL_ENSEMBLE_OPTIONS, n_jobs=1)).table
    complete_checkpoint, interrupted_checkpoint = sorted(tmp_path.glob("*.parts/*"))
    modification_time = complete_checkpoint.stat().st_mtime_ns
    interrupted_checkpoint.rename(f"{interrupted_checkpoint}.unfinished").write_bytes(b"truncated")
    path.unlink()
    loopback_options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    client = distributed.Client(processes=False, n_workers=1, threads_per_worker=2, **loopback_options)
    with client, joblib.parallel_config(backend="dask"):
        regenerate_ensemble(path, **SMALL_ENSEMBLE_OPTIONS)
    assert complete_checkpoint.stat().st_mtime_ns == modification_time
    assert_frame_equal(load_composite(path).table, expected_table, atol=1e-5)
