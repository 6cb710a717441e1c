"""The schema of a model file: the stored name of each record type, and the stored key of each field.

A record is a dataclass that declares both beside its definition::

    @stored_as("Plane")
    @dataclass(frozen=True)
    class Plane:
        intercept: Annotated[float, Stored("intercept")]
        coefficients: Annotated[Floats, Stored("slopes", axes="d")]

The strings are the file format and never change. Classes and attributes can be renamed or moved freely.
Compiled loops check no bounds, so a record also defines `check_invariants()` for any constraint that `axes`
cannot express. The loader calls it before the record is used.
"""

from collections.abc import Callable, Sized
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, get_args

import numpy as np

from .arrays import Ints


@dataclass(frozen=True)
class Stored:
    """How one field of a record is stored.

    Attributes
    ----------
    key : str
        The key in the file.
    axes : str
        One letter for each axis of an array or a list. Axes with the same letter have the same length within
        a record, and "d", the number of features, has the same length throughout a file.
    convert : callable, optional
        Converts the value to a storable type before it is written.
    """

    key: str
    axes: str = ""
    convert: Callable[[Any], Any] | None = None


class FieldSchema(NamedTuple):
    attribute: str
    annotation: Any
    stored: Stored


class RecordSchema(NamedTuple):
    name: str
    record_type: type

    def get_fields(self) -> dict[str, FieldSchema]:
        """Return the fields by their stored keys."""
        schemas = {}
        for field in fields(self.record_type):
            match get_args(field.type):
                case (annotation, Stored() as stored):
                    schemas[stored.key] = FieldSchema(field.name, annotation, stored)
                case _:
                    raise TypeError(f"{self.record_type.__name__}.{field.name} has no Stored annotation.")
        return schemas


# The record types of all the modules that have been imported.
SCHEMA_BY_NAME: dict[str, RecordSchema] = {}
SCHEMA_BY_TYPE: dict[type, RecordSchema] = {}


def stored_as[Record: type](name: str) -> Callable[[Record], Record]:
    """Return a class decorator that makes a dataclass, but not its subclasses, storable under `name`."""

    def register_record(record_type: Record) -> Record:
        SCHEMA_BY_NAME[name] = SCHEMA_BY_TYPE[record_type] = RecordSchema(name, record_type)
        return record_type

    return register_record


def check_invariant(is_satisfied: object, problem: str) -> None:
    if not is_satisfied:
        raise ValueError(problem)


def check_length(name: str, values: Sized, *expected: int) -> None:
    """Raise unless `values` has one of the `expected` lengths."""
    check_invariant(
        len(values) in expected,
        f"{name} has length {len(values)}, expected {' or '.join(map(str, expected))}",
    )


def check_not_empty(name: str, values: Sized) -> None:
    check_invariant(len(values), f"{name} is empty")


def check_indices(name: str, indices: np.ndarray, stop: int | Ints) -> None:
    check_invariant(((indices >= 0) & (indices < stop)).all(), f"{name} has an index outside [0, {stop})")
