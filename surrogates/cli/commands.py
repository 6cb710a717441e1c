"""The four commands. Their docstrings are the text of --help."""

from pathlib import Path
from typing import Any

import click

from .._utils.atomic_write import check_output_path
from . import options
from .error_handling import ErrorReportingGroup
from .messages import print_message, print_result
from .options import INPUT_PATH, OUTPUT_PATH
from .parallelism import configure_parallelism
lazy from ..report import write_report
lazy from ..serialization.loading import load
lazy from .prediction import write_predictions
lazy from .ranking import rank_models


@click.group(cls=ErrorReportingGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="surrogates")
def main() -> None:
    """Fit and validate a model on a table, write a report, and predict.

    \b
      surrogates fit tests.xlsx --target strength --out strength.surrogate
      surrogates predict strength.surrogate new.xlsx --out predicted.xlsx

    A table is a CSV, TSV, plain text, xlsx, xls, ods or Parquet file.
    """


@main.command("fit")
@click.argument("table_path", metavar="TABLE", type=INPUT_PATH)
@options.add_column_options
@click.option(
    "model_path",
    "--out",
    "-o",
    metavar="MODEL",
    type=OUTPUT_PATH,
    required=True,
    help="The model file to write.",
)
@click.option(
    "report_path", "--report", metavar="FILE.html", type=OUTPUT_PATH, help="Also write a single-page report."
)
@options.add_json_option
@options.add_ranking_options
@options.add_parallel_options
@options.add_read_options
def fit_model(
    table_path: Path,
    model_path: Path,
    report_path: Path | None,
    parallel_options: dict[str, Any],
    **kwargs: Any,
) -> None:
    """Rank the models on TABLE, and save the best.

    Every column other than the targets is an input, except row numbers, identifiers, dates and constants.
    An input that restates a target is an error until --exclude or --keep names it.
    Options that name columns can be repeated, and accept a comma-separated list.

    \b
      surrogates fit tests.xlsx -t strength -o my.surrogate --report my.html
    """
    _check_output_paths([table_path], [model_path] if report_path is None else [model_path, report_path])
    with configure_parallelism(**parallel_options):
        comparison, notes = rank_models(table_path, **kwargs)
        comparison.best.save(model_path)
        print_message(f"Saved {comparison.best_name} to {model_path}.")
        if report_path is not None:
            write_report(comparison, report_path, source=table_path.name, notes=notes)
            print_message(f"Wrote the report to {report_path}.")


@main.command("compare")
@click.argument("table_path", metavar="TABLE", type=INPUT_PATH)
@options.add_column_options
@options.add_json_option
@options.add_ranking_options
@options.add_parallel_options
@options.add_read_options
def compare_models(table_path: Path, parallel_options: dict[str, Any], **kwargs: Any) -> None:
    """Rank the models on TABLE without saving one.

    The columns are selected as in the fit command.

    \b
      surrogates compare tests.xlsx --target strength --group batch --json
    """
    with configure_parallelism(**parallel_options):
        rank_models(table_path, **kwargs)


@main.command("predict")
@click.argument("model_path", metavar="MODEL", type=INPUT_PATH)
@click.argument("table_path", metavar="TABLE", type=INPUT_PATH)
@click.option(
    "output_path",
    "--out",
    "-o",
    type=OUTPUT_PATH,
    help="A .csv, .tsv, .xlsx or .parquet file. By default, CSV is printed.",
)
@click.option(
    "--level",
    metavar="FRACTION",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    help="The nominal coverage of the interval for a new measurement (0.95).",
)
@options.add_parallel_options
@options.add_read_options
def predict_table(
    model_path: Path,
    table_path: Path,
    output_path: Path | None,
    level: float,
    parallel_options: dict[str, Any],
    read_options: dict[str, Any],
) -> None:
    """Add MODEL's predictions to TABLE.

    The existing columns are kept. Each output adds NAME_predicted, and the interval bounds NAME_low and
    NAME_high. The column "outside" is True where a row is unlike the training rows, so that its prediction
    is an extrapolation.

    \b
      surrogates predict my.surrogate new.xlsx --out predicted.xlsx
    """
    _check_output_paths([model_path, table_path], [] if output_path is None else [output_path])
    with configure_parallelism(**parallel_options):
        write_predictions(model_path, table_path, output_path, level, read_options)


@main.command("show")
@click.argument("model_path", metavar="MODEL", type=INPUT_PATH)
def show_model(model_path: Path) -> None:
    """Print MODEL's structure and validation error."""
    print_result(load(model_path).summary())


def _check_output_paths(input_paths: list[Path], output_paths: list[Path]) -> None:
    """Raise unless `output_paths` are writable, distinct, and different from `input_paths`."""
    output_paths = [path.expanduser() for path in output_paths]
    for path in output_paths:
        if path.exists() and any(map(path.samefile, input_paths)):
            raise ValueError(
                f"{path} is an input of this command, and is never overwritten. Use another path."
            )
        check_output_path(path)
    if len({path.resolve() for path in output_paths}) < len(output_paths):
        raise ValueError("--out and --report name the same file. Use different paths.")
