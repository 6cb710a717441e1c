"""Files that a released version wrote load unchanged, whatever the classes and attributes are named now."""

import hashlib
import json
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surrogates as sg
from surrogates._utils import schema
from surrogates.serialization import archive, migrations

FIXTURES = Path(__file__).with_name("fixtures")
VERSION_1 = FIXTURES / "version_1"
MODEL_FILES = sorted(FIXTURES.glob("*/*.surrogate"))


def read_expected(model_file):
    """Return the queries of a fixture, and the results that the release which wrote it gave for them."""
    expected = {}
    for results_file in model_file.parent.glob(f"{model_file.stem}.*json"):
        expected |= json.loads(results_file.read_text())
    return pd.DataFrame(expected["X"]), expected


def read_description(model_file):
    return json.loads(zipfile.Path(model_file, "model.json").read_bytes(), parse_constant=pytest.fail)


def test_version_1_fixtures_match_their_pinned_checksums():
    manifest = (VERSION_1 / "SHA256SUMS").read_bytes()
    assert (
        hashlib.sha256(manifest).hexdigest()
        == "8acc4869ec469e5ef8b95dfb17c166e95338f04bd294b40a4bcf40c178976e1f"
    )
    expected = {name: checksum for checksum, name in map(str.split, manifest.decode().splitlines())}
    actual = {name: hashlib.sha256((VERSION_1 / name).read_bytes()).hexdigest() for name in expected}
    assert actual == expected


@pytest.mark.parametrize("model_file", MODEL_FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_fixture_gives_the_recorded_results(model_file):
    model, (queries, expected) = sg.load(model_file), read_expected(model_file)
    assert_allclose(model.predict(queries), expected["mean"], rtol=1e-8)
    if model_file.parent != VERSION_1:
        assert_allclose(model.predict_interval(queries), [expected["low"], expected["high"]], rtol=1e-5)
    assert_allclose(
        model.gradient(queries), np.array(expected["gradient"], dtype=float), rtol=1e-6, atol=1e-8
    )
    assert model.has_std == (expected["std"] is not None)
    if model.has_std:
        assert_allclose(model.predict(queries, return_std=True)[1], expected["std"], rtol=1e-5)


@pytest.mark.parametrize("model_file", sorted(VERSION_1.glob("*.surrogate")), ids=lambda file: file.stem)
def test_version_1_intervals_cover_the_stored_held_out_errors(model_file):
    for model in sg.load(model_file).get_output_models():
        data, calibration = model.training_data_, model.calibration
        rows = pd.DataFrame(data.encoder.decode(data.X[calibration.row_indices]))
        rows = rows if data.encoder.has_column_names else rows.to_numpy()
        (low, high), errors = (
            model.predict_interval(rows),
            data.y[calibration.row_indices] - calibration.predictions,
        )
        observations = np.clip(model.predict(rows) + errors, *data.output_range)
        assert np.mean((low <= observations) & (observations <= high)) >= 0.85
        assert np.median(high - low) < 5 * np.abs(errors).max()


@pytest.mark.parametrize("model_file", sorted(VERSION_1.glob("*.surrogate")), ids=lambda file: file.stem)
def test_saving_a_loaded_fixture_keeps_every_stored_type_and_key(model_file, path):
    def collect_keys(file):
        return {
            (entry["type"], key) for entry in read_description(file)["objects"] for key in entry["fields"]
        }

    sg.load(model_file).save(path)
    assert collect_keys(path) >= collect_keys(model_file)


def test_fixtures_cover_every_model_and_record_type():
    stored_types = {entry["type"] for file in MODEL_FILES for entry in read_description(file)["objects"]}
    assert {getattr(sg, name).__name__ for name in sg.MODEL_NAMES} <= stored_types
    assert {name for name in schema.SCHEMA_BY_NAME if not name.endswith("Kernel")} <= stored_types


def test_new_process_loads_a_file_before_any_model_is_imported():
    program = "import sys, surrogates; print(type(surrogates.load(sys.argv[1])).__name__)"
    command = [sys.executable, "-c", program, VERSION_1 / "AutoSurrogate.surrogate"]
    assert subprocess.check_output(command, text=True) == "AutoSurrogate\n"


def test_stored_keys_map_to_a_renamed_class_and_renamed_attributes(monkeypatch):
    @dataclass(frozen=True)
    class RenamedImputer:
        e: Annotated[np.ndarray, schema.Stored("high")]
        d: Annotated[np.ndarray, schema.Stored("low")]
        c: Annotated[np.ndarray, schema.Stored("precision")]
        b: Annotated[np.ndarray, schema.Stored("scale")]
        a: Annotated[np.ndarray, schema.Stored("mean")]

    original = sg.load(VERSION_1 / "PCE.surrogate").encoder_.imputer
    renamed_schema = schema.RecordSchema("Filler", RenamedImputer)
    monkeypatch.setitem(schema.SCHEMA_BY_NAME, "Filler", renamed_schema)
    monkeypatch.setitem(schema.SCHEMA_BY_TYPE, RenamedImputer, renamed_schema)
    monkeypatch.setattr("surrogates.serialization.consistency.matches_annotation", lambda *_: True)
    renamed = sg.load(VERSION_1 / "PCE.surrogate").encoder_.imputer
    assert_array_equal([renamed.a, renamed.e], [original.mean, original.upper_bounds])


def test_migrations_apply_in_order_and_only_to_older_files(monkeypatch, path):
    def create_migration(suffix):
        def append_suffix(objects, arrays):
            for entry in objects:
                if entry["type"] == "Sample":
                    entry["fields"]["output_name"] += suffix

        return append_suffix

    steps = [*migrations.MIGRATIONS, create_migration(" first"), create_migration(" second")]
    monkeypatch.setattr(migrations, "MIGRATIONS", steps)
    migrated = sg.load(VERSION_1 / "PCE.surrogate")
    assert migrated.training_data_.output_name == "y first second"
    migrated.save(path)
    assert read_description(path)["version"] == len(steps) + 1
    assert sg.load(path).training_data_.output_name == "y first second"
    monkeypatch.undo()
    with pytest.raises(ValueError, match=rf"format version {len(steps) + 1}.*Upgrade"):
        sg.load(path)


def test_unknown_field_asks_for_an_upgrade(path):
    with (VERSION_1 / "PCE.surrogate").open("rb") as file:
        objects, arrays = archive.read_archive(file)
    objects[0]["fields"]["future"] = 1
    archive.write_archive(path, objects, dict(map(archive.pack_array, arrays.values())))
    with pytest.raises(ValueError, match=r"field 'future'.*Upgrade"):
        sg.load(path)


def test_file_is_json_and_plain_arrays():
    description = read_description(VERSION_1 / "PCE.surrogate")
    with zipfile.ZipFile(VERSION_1 / "PCE.surrogate") as file:
        arrays = [np.load(file.open(name)) for name in file.namelist() if name.endswith(".npy")]
    assert (description["version"], description["objects"][-1]["type"]) == (1, "PCE")
    assert {array.dtype.kind for array in arrays} <= set("if")
