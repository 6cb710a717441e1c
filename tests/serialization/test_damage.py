import copy
import io
import json
import pickle
import random
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surrogates as sg
from surrogates.serialization import archive

FIXTURES = Path(__file__).with_name("fixtures") / "version_1"
NAMES = sorted(item.stem for item in FIXTURES.glob("*.surrogate"))
ORIGINAL = (FIXTURES / "Kriging.surrogate").read_bytes()


def read_fixture(name):
    with (FIXTURES / f"{name}.surrogate").open("rb") as file:
        objects, arrays = archive.read_archive(file)
    return objects, arrays, dict(map(archive.pack_array, arrays.values()))


def iterate_elements(value):
    """Yield every (container, key) in a JSON value."""
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from iterate_elements(value[key])


def repack_fixture(path, change, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(io.BytesIO(ORIGINAL)) as source, zipfile.ZipFile(path, "w", method) as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps(print), ORIGINAL[:-30], ORIGINAL[:999]])
def test_load_rejects_other_and_truncated_files(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"model\.surrogate: it is damaged, or not a model file"):
        sg.load(path)


def test_corrupted_byte_is_rejected_or_has_no_effect(path):
    queries = pd.DataFrame(json.loads((FIXTURES / "Kriging.json").read_text())["X"])
    expected, rng, rejected_count = (
        sg.load(FIXTURES / "Kriging.surrogate").predict(queries),
        random.Random(0),
        0,
    )
    for _ in range(400):
        content = bytearray(ORIGINAL)
        content[rng.randrange(len(content))] ^= rng.randrange(1, 256)
        path.write_bytes(content)
        try:
            model = sg.load(path)
        except ValueError:
            rejected_count += 1
        else:
            assert np.array_equal(model.predict(queries), expected)
    assert rejected_count > 300


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda name, data: data.replace(b'"version": 1', b'"version": 7'), "version 7.*Upgrade"),
        (lambda name, data: data.replace(b"water", b"slag"), "checksum"),
        (lambda name, data: data[:-1] + b"?" if name.endswith(".npy") else data, "checksum"),
        (lambda name, data: b"[" * 100_000 if name == "model.json" else data, "malformed"),
    ],
)
def test_load_rejects_edited_members(change, cause, path):
    repack_fixture(path, change)
    with pytest.raises(ValueError, match=cause):
        sg.load(path)


def test_recompressed_archive_loads(path):
    repack_fixture(path, lambda name, data: data)
    assert isinstance(sg.load(path), sg.Kriging)


def test_small_file_cannot_allocate_large_arrays(path):
    objects, _, packed = read_fixture("Kriging")
    repack_fixture(path, lambda name, data: bytes(20_000_000) if name == "model.json" else data)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 9)}
    )
    packed[archive.compute_member_name(header.getvalue())] = header.getvalue()
    archive.write_archive(path.with_name("other"), objects, packed)
    tracemalloc.start()
    try:
        for file, cause in (
            (path, "over 20 times its size"),
            (path.with_name("other"), "size that it declares"),
        ):
            with pytest.raises(ValueError, match=cause):
                sg.load(file)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_load_rejects_an_oversized_range(path):
    objects, _, packed = read_fixture("PCE")
    objects[-1]["fields"]["estimators"] = {"range": [0, 10**15, 1]}
    archive.write_archive(path, objects, packed)
    with pytest.raises(ValueError, match="value of an unknown type"):
        sg.load(path)


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "builtins.print", "fields": {}},
        {
            "type": "Law",
            "fields": {"library": "scipy", "family": "describe", "arguments": [], "keywords": {"dict": []}},
        },
        {
            "type": "Law",
            "fields": {"library": "chaospy", "family": "load", "arguments": [], "keywords": {"dict": []}},
        },
    ],
)
def test_load_resolves_only_registered_names(entry, path):
    archive.write_archive(path, [entry], {})
    with pytest.raises(ValueError, match=r"does not know|not a distribution"):
        sg.load(path)


@pytest.mark.parametrize("name", NAMES)
def test_load_rejects_resized_arrays_and_out_of_bounds_indices(name, path):
    """The checksums are valid here. A record that fails needs `axes` or `check_invariants`."""
    objects, arrays, packed = read_fixture(name)
    accepted, checked_fields = [], set()
    for entry in objects:
        for field, value in entry["fields"].items():
            references = [container for container, key in iterate_elements(value) if key == "array"]
            is_unconstrained = field in ("settings", "length_scales") or (entry["type"], field) == (
                "Clusters",
                "targets",
            )
            if not references or is_unconstrained or (entry["type"], field) in checked_fields:
                continue
            checked_fields.add((entry["type"], field))
            reference = references[0]
            original = reference["array"]
            array = arrays[original]
            changed = [np.insert(array, 0, 0, axis) for axis in range(array.ndim)] + [array[None]]
            if array.dtype.kind == "i" and array.size and field != "row_labels":
                changed += [array + 9999, array - 9999, array.astype(float)]
            for item in changed:
                reference["array"], content = archive.pack_array(item)
                archive.write_archive(path, objects, packed | {reference["array"]: content})
                try:
                    sg.load(path)
                    accepted.append((entry["type"], field, item.shape))
                except ValueError:
                    pass
            reference["array"] = original
    assert not accepted


@pytest.mark.parametrize("name", NAMES)
def test_mutated_description_loads_or_raises_a_clear_error(name, path):
    original, _, packed = read_fixture(name)
    rng, rejected_count = random.Random(0), 0
    for _ in range(30):
        objects = copy.deepcopy(original)
        elements = list(iterate_elements(objects))
        (container, key), (source_container, source_key) = rng.sample(elements, 2)
        container[key] = rng.choice(
            [None, -1, 10**30, "x", [], {}, {"object": 0}, copy.deepcopy(source_container[source_key])]
        )
        archive.write_archive(path, objects, packed)
        try:
            assert isinstance(sg.load(path), sg.Surrogate)
        except ValueError as error:
            rejected_count += str(error).startswith("Cannot load model.surrogate: ")
    assert rejected_count > 10
