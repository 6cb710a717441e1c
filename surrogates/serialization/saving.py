"""Encoding of a fitted model as JSON objects, each of which references only arrays and earlier objects."""

import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.atomic_write import check_output_path, write_atomically
from .._utils.schema import SCHEMA_BY_TYPE
from ..core.calibration import Calibration
from ..core.fitted_output import FittedOutput
from ..core.surrogate import Surrogate
from ..data.parsing import is_pandas
from ..distributions.joint import Inputs
from .archive import MAX_RANGE_LENGTH, pack_array, write_archive
from .consistency import RecordChecker
from .distributions import DistributionSpec, InputsSpec
from .registry import get_model_class


def save_model(model: Surrogate, path: str | os.PathLike[str]) -> None:
    check_output_path(Path(path).expanduser())  # before calibrating, which can take long
    encoder = _ModelEncoder(outputs_to_calibrate=model.get_outputs())
    encoder.encode_value(model, type(model).__name__)
    with write_atomically(path) as temporary_path:
        write_archive(temporary_path, encoder.objects, encoder.arrays)


class _ModelEncoder:
    def __init__(self, outputs_to_calibrate: list[FittedOutput]) -> None:
        self.objects: list[dict] = []
        self.arrays: dict[str, bytes] = {}
        self._outputs_to_calibrate = set(outputs_to_calibrate)
        # Each value is kept alive beside its reference, so that a later value cannot reuse its id.
        self._references: dict[int, tuple[Any, Any]] = {}
        self._checker = RecordChecker()

    def encode_value(self, value: Any, location: str) -> Any:
        """Return the JSON form of `value`. `location` names it in an error message."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.encode_value(item, location) for item in value]
        if isinstance(value, tuple | set):
            return {"tuple": self.encode_value(list(value), location)}
        if isinstance(value, dict) and all(isinstance(key, str | int | np.integer | tuple) for key in value):
            # A tuple is the label of a MultiIndex column, which a model knows by its string.
            value = {str(key) if isinstance(key, tuple) else key: item for key, item in value.items()}
            return {
                "dict": [
                    self.encode_value([key, item], f"{location}[{key!r}]") for key, item in value.items()
                ]
            }
        if isinstance(value, range) and len(value) <= MAX_RANGE_LENGTH:
            return {"range": [value.start, value.stop, value.step]}
        if id(value) not in self._references:
            self._references[id(value)] = value, self._create_reference(value, location)
        return self._references[id(value)][1]

    def _create_reference(self, value: Any, location: str) -> Any:
        if isinstance(value, np.ndarray | range) or is_pandas(value):
            array = np.asarray(value)
            if array.dtype.kind not in "biuf":
                return self.encode_value(array.tolist(), location)
            name, content = pack_array(array)
            self.arrays[name] = content
            return {"array": name}
        if get_model_class(type(value).__name__) is type(value):
            self.objects.append(self._encode_model(value, location))
        else:
            self.objects.append(self._encode_record(_convert_to_record(value, location), location))
        return {"object": len(self.objects) - 1}

    def _encode_model(self, model: Surrogate, location: str) -> dict:
        attributes = vars(model)
        output: FittedOutput | None = attributes.get("output_")
        fields = {
            "settings": model.get_params(deep=False),
            "columns": attributes.get("encoder_"),
            "sample": attributes.get("training_data_"),
            "state": attributes.get("state_"),
            "estimators": attributes.get("estimators_"),
            "log_scales": output and output.log_scales,
            "discounted": output and output.discounted_data,
        }
        encoded = {key: self.encode_value(value, f"{location}.{key}") for key, value in fields.items()}
        # Calibrating comes last, so that a model that cannot be saved fails before its refits.
        encoded["calibration"] = self.encode_value(self._get_calibration(output), location)
        return {"type": type(model).__name__, "fields": encoded}

    def _encode_record(self, record: Any, location: str) -> dict:
        schema, encoded = SCHEMA_BY_TYPE[type(record)], {}
        for key, (attribute, _, stored) in schema.get_fields().items():
            value = getattr(record, attribute)
            encoded[key] = self.encode_value(
                stored.convert(value) if stored.convert else value, f"{location}.{key}"
            )
        self._checker.check_record(record)
        return {"type": schema.name, "fields": encoded}

    def _get_calibration(self, output: FittedOutput | None) -> Calibration | None:
        if output is not None and (output.is_calibrated or output in self._outputs_to_calibrate):
            # Settings that need every row cannot be refitted on folds. Such a model has no intervals.
            with suppress(ValueError):
                return output.latent.calibration
        return None


def _convert_to_record(value: Any, location: str) -> Any:
    if type(value) in SCHEMA_BY_TYPE:
        return value
    if type(value) is Inputs:
        return InputsSpec.from_inputs(value)
    if spec := DistributionSpec.from_distribution(value):
        return spec
    type_name = getattr(value, "__name__", type(getattr(value, "dist", value)).__name__)
    raise ValueError(
        f"Cannot save this model: {location} is {type_name!r}, and a model file holds no code. It takes the "
        "built-in models, kernels and trends, and the named distributions of scipy.stats and chaospy. Use "
        "those, or store the model with joblib.dump."
    )
