"""The public docstrings are complete, and every docstring example runs."""

import doctest
import importlib
import inspect
import re
import typing
from annotationlib import Format, get_annotations
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpydoc import validate

import surrogates as sg

ROOT = Path(__file__).parents[1]
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "surrogates").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
# Missing docstring, malformed or misordered sections, undocumented parameters or result, and no example.
ENFORCED_CHECKS = {"GL06", "GL07", "GL08", "PR01", "PR02", "PR03", "PR04", "PR07", "RT01", "RT03", "EX01"}


def get_public_objects():
    """Return the classes and functions that docs/reference.md lists, by name."""
    objects = {}
    for name in re.findall(r"^::: (\S+)", (ROOT / "docs" / "reference.md").read_text(), re.MULTILINE):
        module_name, _, attribute = name.rpartition(".")
        value = getattr(importlib.import_module(module_name), attribute)
        members = (
            {f"{name}.{key}": getattr(value, key) for key in value.__all__} if inspect.ismodule(value) else {}
        )
        objects |= members or {name: value}
    return {
        name: value for name, value in objects.items() if inspect.isclass(value) or inspect.isfunction(value)
    }


PUBLIC_OBJECTS = get_public_objects()


@pytest.mark.parametrize("module_name", MODULES_WITH_EXAMPLES)
def test_docstring_examples_run(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    result = doctest.testmod(importlib.import_module(module_name), optionflags=doctest.NORMALIZE_WHITESPACE)
    plt.close("all")
    assert result.attempted and not result.failed


def test_reference_lists_every_exported_name():
    listed_names = {name.split(".")[1] for name in PUBLIC_OBJECTS}
    assert set(sg.__all__) <= listed_names


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_docstring_follows_numpydoc(name):
    value = PUBLIC_OBJECTS[name]
    checks = ENFORCED_CHECKS
    if inspect.isclass(value) and "Parameters\n" not in (value.__doc__ or ""):
        # A result type, which users do not construct, documents its attributes instead.
        assert "Attributes\n" in (value.__doc__ or "")
        checks = checks - {"PR01"}
    errors = validate.validate(f"{value.__module__}.{value.__name__}")["errors"]
    assert [error for error in errors if error[0] in checks] == []


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_signature_has_no_bare_any(name):
    value = PUBLIC_OBJECTS[name]
    function = value.__init__ if inspect.isclass(value) else value
    annotations = get_annotations(function, format=Format.FORWARDREF)
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    keyword_collectors = {
        key for key, parameter in parameters.items() if parameter.kind is parameter.VAR_KEYWORD
    }
    assert {key for key, annotation in annotations.items() if annotation is typing.Any} <= keyword_collectors


@pytest.mark.parametrize("name", sg.MODEL_NAMES)
def test_model_docstring_has_attributes_and_references(name):
    assert {"Attributes", "References"} <= set(inspect.getdoc(getattr(sg, name)).splitlines())
