"""The implementation of the `predict` command."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.surrogate import Surrogate
from ..serialization.loading import load
from ..tables.column import PERCENT_NAME_PATTERN
from ..tables.write import get_writer, write_csv, write_table
from .messages import format_rows, print_message
from .reading import read_input_table

_PERCENT_RANGE_FACTOR = 2  # plausible percentages are within this factor of the training range


def write_predictions(
    model_path: Path, table_path: Path, output_path: Path | None, level: float, read_options: dict[str, Any]
) -> None:
    """Write the table with predictions and intervals at `level` to `output_path`, or to stdout if None."""
    if output_path is not None:
        get_writer(output_path)  # rejects an unsupported suffix before the computation
    # The stored n_jobs applied to the machine that fitted the model.
    model = load(model_path).set_params(n_jobs=None)
    frame, _ = read_input_table(table_path, read_options)
    if read_options["percent"] is None:
        _check_percent_scales(model, frame)
    output_names = [output_model.training_data_.output_name for output_model in model.get_output_models()]
    shape = len(frame), len(output_names)
    means = model.predict(frame).reshape(shape)
    lower_bounds, upper_bounds = (bounds.reshape(shape) for bounds in model.predict_interval(frame, level))
    is_outside = model.outside(frame)
    new_columns = [
        (f"{output_name}_{suffix}", values[:, k])
        for k, output_name in enumerate(output_names)
        for suffix, values in (("predicted", means), ("low", lower_bounds), ("high", upper_bounds))
    ]
    for name, values in [*new_columns, ("outside", is_outside)]:
        frame = pd.concat(
            [frame, pd.Series(values, frame.index, name=_make_unique_name(name, frame))], axis=1
        )
    if output_path is None:
        write_csv(frame, sys.stdout.buffer)
    else:
        write_table(frame, output_path)
        print_message(f"Wrote {len(frame):,} rows to {output_path}, with {100 * level:g}% intervals.")
    if is_outside.any():
        outside_rows = format_rows(frame.index[is_outside].tolist())
        print_message(f"Outside the training data, so the prediction is unreliable: {outside_rows}.")


def _make_unique_name(name: str, frame: pd.DataFrame) -> str:
    """Return `name`, with a numeric suffix if `frame` already has such a column."""
    candidates = [name, *(f"{name} ({count})" for count in range(2, frame.shape[1] + 2))]
    return next(candidate for candidate in candidates if candidate not in frame)


def _check_percent_scales(model: Surrogate, frame: pd.DataFrame) -> None:
    """Raise if a percentage in `frame` differs by a factor of 100 from the training data of `model`."""
    encoder, training_features = model.encoder_, model.get_output_models()[0].training_data_.X
    for name, categories, features in zip(
        encoder.column_names, encoder.categories, encoder.features_by_column, strict=True
    ):
        if categories or name not in frame or not PERCENT_NAME_PATTERN.search(name):
            continue
        training_values = np.abs(training_features[:, features[0]])
        new_values = pd.to_numeric(frame[name], errors="coerce").abs()
        training_values, new_values = training_values[training_values > 0], new_values[new_values > 0]
        if not (len(training_values) and len(new_values)):
            continue
        bounds = training_values.min() / _PERCENT_RANGE_FACTOR, training_values.max() * _PERCENT_RANGE_FACTOR
        if not new_values.between(*bounds).any() and any(
            (new_values * factor).between(*bounds).all() for factor in (100, 0.01)
        ):
            raise ValueError(
                f"Column {name!r} is about {new_values.median():.3g} here but was about "
                f"{np.median(training_values):.3g} in training, which suggests different percent scales. "
                "Correct the values, or pass --percent fraction (10% is 0.1) or --percent number (10% is 10)."
            )
