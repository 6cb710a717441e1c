"""The options that several commands have in common."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from pathlib import Path
from typing import Any

import click

from .. import MODEL_NAMES

type Decorator = Callable[[Callable], Callable]

INPUT_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, path_type=Path)

_MAX_JOB_COUNT = 1024
_SEPARATORS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}


def _group_options(parameter_name: str, options: dict[str, Decorator]) -> Decorator:
    """Return a decorator that adds `options` and passes their values as one dict, `parameter_name`."""

    def decorate_command(command: Callable) -> Callable:
        @wraps(command)
        def call_command(**values: Any) -> Any:
            group_values = {key: values.pop(key) for key in options}
            return command(**values, **{parameter_name: group_values})

        decorated_command: Callable = call_command
        for add_option in reversed(options.values()):
            decorated_command = add_option(decorated_command)
        return decorated_command

    return decorate_command


def _create_integer_parser(minimum: int, keywords: dict[str, Any]) -> Callable:
    """Return a callback that accepts an integer of at least `minimum`, or a key of `keywords`."""

    def parse_integer(ctx: click.Context, parameter: click.Parameter, text: str) -> Any:
        if text.lower() in keywords:
            return keywords[text.lower()]
        if text.isdecimal() and int(text) >= minimum:
            return int(text)
        raise click.BadParameter(f"expected an integer of at least {minimum}, or {' or '.join(keywords)}.")

    return parse_integer


def _parse_model_names(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [_resolve_model_name(text) for value in values for text in value.split(",")]


def _resolve_model_name(text: str) -> str:
    """Return the model whose name, or a unique prefix of it, is `text`, ignoring case and punctuation."""
    names_by_key = {name.lower(): name for name in MODEL_NAMES}
    key = "".join(filter(str.isalnum, text.lower()))
    if key in names_by_key:
        return names_by_key[key]
    prefix_matches = [name for name in MODEL_NAMES if key and name.lower().startswith(key)]
    if len(prefix_matches) == 1:
        return prefix_matches[0]
    close_keys = get_close_matches(key, names_by_key, n=1)
    hint = f" Did you mean {names_by_key[close_keys[0]]}?" if close_keys else ""
    raise click.BadParameter(f"{text!r} is not one of {', '.join(MODEL_NAMES)}.{hint}")


def _parse_row_numbers(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[int]:
    return [click.IntRange(1)(text, parameter, ctx) for value in values for text in value.split(",")]


def _check_job_count(ctx: click.Context, parameter: click.Parameter, job_count: int | None) -> int | None:
    if job_count is not None and job_count != -1 and not 1 <= job_count <= _MAX_JOB_COUNT:
        raise click.BadParameter(f"expected 1 to {_MAX_JOB_COUNT}, or -1 for all cores.")
    return job_count


def _check_seed(ctx: click.Context, parameter: click.Parameter, seed: int) -> int:
    return click.IntRange(0, 2**32 - 1)(seed, parameter, ctx)


def _create_column_option(*declarations: str, help: str, required: bool = False) -> Decorator:
    return click.option(*declarations, metavar="COLUMN", multiple=True, required=required, help=help)


add_column_options = _group_options(
    "column_options",
    {
        "targets": _create_column_option(
            "targets", "--target", "-t", required=True,
            help="The column to predict. Repeat it for several outputs.",
        ),
        "inputs": _create_column_option("inputs", "--inputs", "--input", help="Use only these inputs."),
        "exclude": _create_column_option("--exclude", "-x", help="Do not use this column as an input."),
        "keep": _create_column_option(
            "--keep", help="Use this column although it looks like an identifier or restates a target."
        ),
        "category": _create_column_option("--category", help="Treat this column as categorical."),
        "groups": _create_column_option(
            "groups", "--group", "--groups",
            help="Keep each group, such as a batch or a study, in one fold. By default, an identifier that "
            "repeats defines the groups. Pass none to disable that.",
        ),
    },
)  # fmt: skip

add_ranking_options = _group_options(
    "ranking_options",
    {
        "model_names": click.option(
            "model_names", "--model", "-m", metavar="NAME", multiple=True, callback=_parse_model_names,
            help=f"Evaluate only this model: {', '.join(MODEL_NAMES)}. Repeat it for several.",
        ),
        "folds": click.option(
            "folds", "--folds", "--cv", metavar="N", default="10",
            callback=_create_integer_parser(2, {"loo": "loo"}),
            help="The number of cross-validation folds (10), or loo to leave out one row or group at a time.",
        ),
        "seed": click.option(
            "--seed", metavar="N", type=int, default=0, callback=_check_seed,
            help="The random seed of the folds and the models.",
        ),
    },
)  # fmt: skip

add_parallel_options = _group_options(
    "parallel_options",
    {
        "job_count": click.option(
            "job_count", "--jobs", "-j", metavar="N", type=int, callback=_check_job_count,
            help="The number of cores. By default, all are used where that is faster.",
        ),
        "scheduler_address": click.option(
            "scheduler_address", "--scheduler", metavar="ADDRESS",
            help="Run on the Dask cluster at tcp://HOST:PORT.",
        ),
    },
)  # fmt: skip

add_read_options = _group_options(
    "read_options",
    {
        "sheet": click.option("--sheet", metavar="NAME", help="The name or 0-based index of the sheet."),
        "header": click.option(
            "--header", metavar="ROW", default="auto",
            callback=_create_integer_parser(1, {"auto": "auto", "none": None}),
            help="The 1-based row number of the column names, or none.",
        ),
        "skip_rows": click.option(
            "--skip-rows", metavar="ROW", multiple=True, callback=_parse_row_numbers,
            help="The numbers of the rows to skip, such as 2,40.",
        ),
        "separator": click.option(
            "--separator", metavar="CHARACTER",
            callback=lambda ctx, parameter, text: _SEPARATORS_BY_NAME.get(text, text),
            help="The character between cells, such as ';' or tab.",
        ),
        "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        "percent": click.option(
            "--percent", type=click.Choice(["fraction", "number"]), help="Whether 10% is 0.1 or 10."
        ),
        "blanks": click.option(
            "blanks", "--blank", metavar="TEXT", multiple=True,
            callback=lambda ctx, parameter, markers: markers or None,
            help="A missing-value marker, which replaces defaults such as - and n/a. Repeat it for several.",
        ),
        "pad": click.option("--pad", is_flag=True, help="Pad short rows with missing values."),
        "encoding": click.option(
            "--encoding", metavar="NAME", help="The encoding of a text file, such as cp1251."
        ),
    },
)  # fmt: skip

add_json_option = click.option("as_json", "--json", is_flag=True, help="Print the ranking as JSON.")
