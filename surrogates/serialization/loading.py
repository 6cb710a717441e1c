"""Decoding of a model file."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.schema import SCHEMA_BY_NAME, check_indices, check_invariant
from ..core.calibration import Calibration
from ..core.preparation import PreparedFit
from ..core.surrogate import Surrogate
from ..data.log_scales import LogScales
from ..data.training_data import TrainingData
from .archive import MAX_RANGE_LENGTH, read_archive
from .consistency import RecordChecker, matches_annotation
from .distributions import DistributionSpec, InputsSpec
from .migrations import UnsupportedFormatError
from .registry import get_model_class

# What building objects from a malformed description can raise. chaospy validates with assertions.
_MALFORMED_ERRORS = (ArithmeticError, AssertionError, AttributeError, LookupError, RecursionError, TypeError)


def load(path: str | os.PathLike[str]) -> Surrogate:
    """Read a model that `Surrogate.save` wrote, in this release or an earlier one.

    No code from the file is executed.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    Surrogate
        The fitted model, with its calibration.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, or has a later format version.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.PCE(degree=1).fit(*sg.datasets.load_concrete()).save("strength.surrogate")
    >>> sg.load("strength.surrogate")
    PCE(degree=1)
    """
    path = Path(path).expanduser()
    with path.open("rb") as file:
        try:
            objects, arrays = read_archive(file)
            return _ModelDecoder(arrays).decode_model(objects)
        except UnsupportedFormatError as error:
            raise ValueError(f"Cannot load {path.name}: {error}. Upgrade surrogates.") from None
        except (ValueError, *_MALFORMED_ERRORS) as error:
            cause = error if isinstance(error, ValueError) else "its description is malformed"
            raise ValueError(
                f"Cannot load {path.name}: it is damaged, or not a model file ({cause}). Check the name, or "
                "save the model again."
            ) from error


class _ModelDecoder:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        self._objects: dict[int, Any] = {}
        self._checker = RecordChecker()

    def decode_model(self, entries: list[dict]) -> Surrogate:
        # A model follows its records in the file, but importing it is what registers their types.
        model_classes = [get_model_class(entry["type"]) for entry in entries]
        for index, (entry, model_class) in enumerate(zip(entries, model_classes, strict=True)):
            fields = {key: self._decode_value(value) for key, value in entry["fields"].items()}
            if model_class is None:
                self._objects[index] = self._build_record(entry["type"], fields)
            else:
                self._objects[index] = _build_model(model_class, fields)
        model = self._objects[len(entries) - 1]
        check_invariant(
            isinstance(model, Surrogate) and model.__sklearn_is_fitted__(), "it holds no fitted model"
        )
        return model

    def _decode_value(self, value: Any) -> Any:
        match value:
            case list():
                return [self._decode_value(item) for item in value]
            case {"object": index}:
                return self._objects[index]
            case {"array": name}:
                check_invariant(name in self._arrays, "an array is missing")
                return self._arrays[name]
            case {"tuple": items}:
                return tuple(self._decode_value(items))
            case {"dict": pairs} if all(isinstance(key, str | int) for key, _ in pairs):
                return dict(self._decode_value(pairs))
            case {"range": bounds} if len(range(*bounds)) <= MAX_RANGE_LENGTH:
                return range(*bounds)
            case {"float": text}:
                return float(text)
            case dict():
                raise ValueError("it holds a value of an unknown type")
        return value

    def _build_record(self, name: str, fields: dict[str, Any]) -> Any:
        if name not in SCHEMA_BY_NAME:
            raise UnsupportedFormatError(f"it holds a {name!r:.40}, which this release does not know")
        schema = SCHEMA_BY_NAME[name]
        known_fields = schema.get_fields()
        if unknown := fields.keys() - known_fields.keys():
            raise UnsupportedFormatError(
                f"its {name} has a field {min(unknown)!r:.40}, which this release does not know"
            )
        record = schema.record_type(**{known_fields[key].attribute: value for key, value in fields.items()})
        self._checker.check_record(record)
        return record.build_object() if isinstance(record, DistributionSpec | InputsSpec) else record


def _build_model(model_class: type[Surrogate], fields: dict[str, Any]) -> Surrogate:
    model, name = model_class(**fields["settings"]), model_class.__name__
    if fields["columns"] is None:
        return model  # a setting of another model
    if estimators := fields["estimators"]:
        check_invariant(
            all(type(estimator) is model_class and "output_" in vars(estimator) for estimator in estimators),
            f"invalid {name}: estimators must be fitted models of the same class, with one output each",
        )
        return model.copy_with_estimators(list(estimators))
    data, state, calibration = fields["sample"], fields["state"], fields["calibration"]
    annotations = {
        "sample": TrainingData,
        "state": model_class.get_state_type(),
        "calibration": Calibration | None,
        "log_scales": LogScales | None,
        "discounted": TrainingData | None,
    }
    for key, annotation in annotations.items():
        check_invariant(
            matches_annotation(fields[key], annotation), f"invalid {name}: {key} has the wrong type"
        )
    if calibration is not None:
        check_indices("calibration", calibration.row_indices, len(data))
    return model.copy_with_prepared_fit(
        PreparedFit(state, data, fields["log_scales"], fields["discounted"]), calibration
    )
