"""Parsing of the arguments that have one entry for each row: outputs, groups, noise and weights."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.errors import Argument, InputError
from .parsing import Table, convert_to_array, convert_to_pandas, is_pandas, parse_labels, parse_numbers

MIN_ROW_COUNT = 3

type OutputKey = str | int | None  # an output's name or index, or None for the only output


def check_row_count(row_count: int) -> None:
    if row_count < MIN_ROW_COUNT:
        raise InputError(
            t"Too few rows: {Argument('X')} has {row_count} sample(s), and a model needs at least "
            t"{MIN_ROW_COUNT} rows."
        )


def check_row_order(X: Any, **arguments: Any) -> None:
    """Raise if an argument has the pandas index of `X` in another order, as rows are paired by position."""
    for name, values in arguments.items():
        indices_differ = is_pandas(X) and is_pandas(values) and not X.index.equals(values.index)
        if (
            indices_differ
            and len(X) == len(values)
            and X.index.is_unique
            and X.index.to_flat_index().isin(values.index.to_flat_index()).all()
        ):
            raise ValueError(
                f"X and {name} have the same row labels in another order. Pass {name}.loc[X.index] to pair "
                f"them by label, or {name}.to_numpy() to pair them by position."
            )


def parse_outputs(y: Any, row_count: int) -> tuple[Floats, list[str]]:
    """Return the outputs, with the given shape `(n,)` or `(n, k)`, and their names."""
    if y is None:
        raise ValueError("A surrogate requires y to be passed, but the target y is None.")
    table, is_vector = _parse_row_aligned(y, "y", row_count)
    names = table.column_names or (["y"] if is_vector else [f"y{index}" for index in range(table.shape[1])])
    outputs = np.empty(table.shape)
    for index, name in enumerate(names):
        outputs[:, index] = parse_numbers(table.get_column(index), name, table.row_labels)
        missing_rows = np.flatnonzero(np.isnan(outputs[:, index]))
        if len(missing_rows):
            raise ValueError(
                f"The output {name!r} is missing (NaN) in row {table.row_labels[missing_rows[0]]} "
                f"({len(missing_rows)} in all). Drop the rows whose y is unknown."
            )
    return outputs[:, 0] if is_vector else outputs, names


def find_output_index(names: Sequence[str], output: OutputKey) -> int:
    """Return the index in `names` of the output that the user selected."""
    if output is None and len(names) == 1:
        return 0
    if isinstance(output, Integral) and 0 <= output < len(names):
        return int(output)
    if output is not None and str(output) in names:
        return names.index(str(output))
    problem = f"There are {len(names)} outputs" if output is None else f"There is no output {output!r}"
    raise ValueError(f"{problem}. Choose one of {list(names)} with output=.")


def parse_groups(groups: Any, row_count: int) -> Ints:
    """Return a number for each distinct combination of labels, ignoring letter case and extra spaces."""
    is_list = isinstance(groups, list | tuple)
    if is_list and len(groups) != row_count and all(np.ndim(column) == 1 for column in groups):
        groups = list(zip(*(convert_to_pandas(column, "groups") for column in groups), strict=True))
    table, _ = _parse_row_aligned(groups, "groups", row_count)
    codes = np.empty(table.shape, dtype=np.intp)
    for index in range(table.shape[1]):
        labels = np.asarray(table.get_column(index))
        if labels.dtype.kind not in "biu":
            labels = np.array([label.casefold() for label in parse_labels(labels)])
        codes[:, index] = np.unique(labels, return_inverse=True)[1]
        if labels.dtype.kind == "U" and table.shape[1] == 1 and (labels == "").any():
            row = table.row_labels[int((labels == "").argmax())]
            raise ValueError(f"groups is missing in row {row}. Give every row a group.")
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def parse_noise_variance(noise_variance: Any, output_shape: tuple[int, ...]) -> Floats:
    """Return one variance for each element of `y`, whose shape is `output_shape`."""
    row_count, noise_variance = output_shape[0], convert_to_pandas(noise_variance, "noise_variance")
    if np.ndim(noise_variance) == 0:
        noise_variance = np.full(row_count, noise_variance)
    table, _ = _parse_row_aligned(noise_variance, "noise_variance", row_count)
    output_count = output_shape[1] if len(output_shape) == 2 else 1
    if table.shape[1] not in (1, output_count):
        raise ValueError(f"noise_variance has {table.shape[1]} columns, but y has {output_count}.")
    variances = np.column_stack(
        [
            parse_numbers(table.get_column(j), "noise_variance", table.row_labels)
            for j in range(table.shape[1])
        ]
    )
    if not (variances >= 0).all():
        row = table.row_labels[np.argwhere(~(variances >= 0))[0, 0]]
        raise ValueError(f"noise_variance is missing or negative in row {row}.")
    return np.broadcast_to(variances, (row_count, output_count)).reshape(output_shape)


def parse_sample_weight(sample_weight: Any, row_count: int) -> Floats:
    """Return one non-negative weight for each row."""
    sample_weight = convert_to_pandas(sample_weight, "sample_weight")
    if isinstance(sample_weight, Real):
        sample_weight = np.full(row_count, sample_weight)
    table, _ = _parse_row_aligned(sample_weight, "sample_weight", row_count)
    if table.shape[1] != 1:
        raise ValueError(f"sample_weight must have one entry for each row of X, but has shape {table.shape}.")
    weights = parse_numbers(table.get_column(0), "sample_weight", table.row_labels)
    if not (weights >= 0).all():
        raise ValueError(
            f"sample_weight is missing or negative in row {table.row_labels[int(np.argmin(weights >= 0))]}."
        )
    if (positive_count := np.count_nonzero(weights)) < MIN_ROW_COUNT:
        raise ValueError(
            f"sample_weight is zero in all but {positive_count} rows, and a model needs at least "
            f"{MIN_ROW_COUNT} rows of positive weight."
        )
    return weights


def _parse_row_aligned(values: Any, argument: str, row_count: int) -> tuple[Table, bool]:
    """Return `values` as a table of `row_count` rows, and whether it was one-dimensional."""
    if isinstance(values, str):
        raise ValueError(f"{argument} must be the column itself, as in table[{values!r}], and not its name.")
    if not is_pandas(values := convert_to_pandas(values, argument)):
        values = convert_to_array(values, argument)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"{argument} must have one entry for each row of X, but has shape {values.shape}.")
    if len(values) != row_count:
        raise ValueError(
            f"X has {row_count} rows but {argument} has {len(values)}. Their lengths must agree."
        )
    is_vector = values.ndim == 1
    return Table.from_data(
        values[:, None] if is_vector and not is_pandas(values) else values, argument
    ), is_vector
