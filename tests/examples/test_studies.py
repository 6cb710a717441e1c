import importlib
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surrogates as sg

ROOT = Path(__file__).parents[2]


@pytest.fixture
def import_example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


def read_table(path):
    header, _, *rows = (line.strip("| ").split(" | ") for line in path.read_text("utf-8").splitlines())
    return pd.DataFrame(rows, columns=header).set_index(header[0])


def test_concrete_study_writes_tables_and_figures(import_example, tmp_path):
    concrete = import_example("concrete")
    X, y = (table[::6] for table in sg.datasets.load_concrete())
    paper_models = concrete.create_paper_models()
    models = {"PCE (OMP)": paper_models["PCE (OMP)"].set_params(degree=2), "LRA": sg.LRA(1, 2)}
    open_figures = plt.get_fignums()
    concrete.run_study(X, y, tmp_path, models, cv=2, proxy_count=1)

    errors = read_table(tmp_path / "rmse.md").loc["PCE (OMP)"]
    model = models["PCE (OMP)"]
    assert errors["Paper"] == "3.39"
    assert float(errors["Ours, training rows"]) == pytest.approx(
        sg.metrics.rmse(y, model.fit(X, y).predict(X)), 5e-3
    )
    assert float(errors["Unseen mixes"]) == pytest.approx(
        sg.cross_validate(model, X, y, 2).metrics["rmse"], 5e-3
    )
    assert read_table(tmp_path / "imputation.md").index.name.startswith("Proxy dataset")
    assert {"inputs", "pce", "kriging", "lra", "metrics"} <= {path.stem for path in tmp_path.glob("*.png")}
    assert plt.get_fignums() == open_figures


def test_impute_from_output_leaks_target(import_example):
    y = pd.Series(np.arange(8.0))
    X = pd.DataFrame({"a": 1 + y**2})
    assert_allclose(import_example("concrete").impute_from_output(X.mask(X > 30), y), X)


@pytest.mark.parametrize("fraction", [0.2, 1.0])
def test_composite_splits_test_each_row_once(import_example, fraction):
    composite = import_example("composite")
    splits = composite.create_paper_splits(500, fraction, composite.FULL_SETTINGS)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(500))
    assert len(np.unique(np.concatenate([train for train, _ in splits]))) == 500 * fraction
    for train, test in splits:
        assert len(train) == 450 * fraction
        assert not set(train) & set(test)


def test_composite_study_regenerates_ensemble_and_marks_skipped_configurations(
    import_example, tmp_path, monkeypatch
):
    composite = import_example("composite")
    settings = composite.StudySettings(
        training_fractions=(0.3, 1.0),
        component_counts=(2, 5),
        held_out_component_counts=(3,),
        test_row_count=None,
        max_global_gp_rows=50,
        max_design_matrix_size=2000,
        fold_count=2,
    )
    monkeypatch.setattr(composite, "FULL_SETTINGS", settings)
    regenerate_small_ensemble = partial(
        composite.regenerate_ensemble, n_fields=3, edge_length=7, n_components=6
    )
    monkeypatch.setattr(composite, "regenerate_ensemble", regenerate_small_ensemble)
    composite.main(["--regenerate", "--full", "--jobs", "1", "--output", str(tmp_path)])

    errors = read_table(tmp_path / "mae.md")
    assert errors.loc["1, 2", "Global GP"] == "too slow: 96 rows"
    assert errors.loc["1, 5", "Elastic net"] == "too slow: 126 terms"
    assert errors["Local GP"].astype(float).between(0, 25).all()
    assert (read_table(tmp_path / "held_out_fields.md")["Training volumes"] == "128").all()
    assert len(list(tmp_path.glob("*.png"))) == 6


def test_descriptors_of_200_volumes_predict_held_out_fields_within_1_gpa():
    ensemble = sg.datasets.load_composite()
    is_held_out = ensemble.field >= 112
    train = ensemble.c11[~is_held_out].sample(200, random_state=0).index
    model = sg.Kriging().fit(ensemble.descriptors.loc[train], ensemble.c11[train])
    predictions = model.predict(ensemble.descriptors[is_held_out])
    assert sg.metrics.mae(ensemble.c11[is_held_out], predictions) < 1
