"""Validation of a file's records against their schemas, before a compiled loop reads them unchecked."""

from collections.abc import Sequence
from numbers import Integral, Real
from types import UnionType
from typing import Any, TypeAliasType, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._utils.schema import SCHEMA_BY_TYPE, RecordSchema, check_invariant

_FEATURE_AXIS = "d"
_ACCEPTED_TYPES: dict[type, Any] = {float: Real, int: Integral, bool: (int, np.bool_)}


class RecordChecker:
    """Checks the records of one file, each after the records that it references."""

    def __init__(self) -> None:
        self._file_axis_lengths: dict[str, int] = {}

    def check_record(self, record: Any) -> None:
        schema = SCHEMA_BY_TYPE[type(record)]
        try:
            self._check_fields(record, schema)
            if hasattr(record, "check_invariants"):
                record.check_invariants()
        except ValueError as error:
            raise ValueError(f"invalid {schema.name}: {error}") from None

    def _check_fields(self, record: Any, schema: RecordSchema) -> None:
        axis_lengths = dict(self._file_axis_lengths)
        for key, (attribute, annotation, stored) in schema.get_fields().items():
            value = getattr(record, attribute)
            check_invariant(matches_annotation(value, annotation), f"{key} has the wrong type")
            if stored.axes and value is not None:
                shape = value.shape if isinstance(value, np.ndarray) else (len(value),)
                check_invariant(
                    len(shape) == len(stored.axes),
                    f"{key} has {len(shape)} axes, expected {len(stored.axes)}",
                )
                expected = tuple(map(axis_lengths.setdefault, stored.axes, shape, strict=True))
                check_invariant(shape == expected, f"{key} has shape {shape}, expected {expected}")
        if _FEATURE_AXIS in axis_lengths:
            self._file_axis_lengths[_FEATURE_AXIS] = axis_lengths[_FEATURE_AXIS]


def matches_annotation(value: Any, annotation: Any) -> bool:
    if annotation is ArrayLike:
        return True  # a setting as the user gave it, which is checked where it is used
    if isinstance(annotation, TypeAliasType):
        return matches_annotation(value, annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType:
        return any(matches_annotation(value, member) for member in arguments)
    if origin is NDArray:
        scalar_type = np.integer if issubclass(arguments[0], np.integer) else arguments[0]
        return isinstance(value, np.ndarray) and np.issubdtype(value.dtype, scalar_type)
    if origin in (list, Sequence):
        return isinstance(value, list | tuple) and all(
            matches_annotation(item, arguments[0]) for item in value
        )
    if annotation is Sequence:
        return True  # row labels, which appear only in messages
    if annotation is float and isinstance(value, int):
        return abs(value) < 2**63  # NumPy would hold a larger integer as an object
    # isinstance raises on any other generic annotation, so no field is silently left unchecked.
    return isinstance(value, _ACCEPTED_TYPES.get(annotation, annotation))
