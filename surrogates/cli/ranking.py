"""The model ranking that the `fit` and `compare` commands compute and print."""

import json
from pathlib import Path
from typing import Any

import surrogates

from ..validation.compare import Comparison, compare
from .messages import print_message, print_result
from .reading import read_input_table
from .selection import select_data


def rank_models(
    table_path: Path,
    as_json: bool,
    column_options: dict[str, Any],
    ranking_options: dict[str, Any],
    read_options: dict[str, Any],
) -> tuple[Comparison, list[str]]:
    """Print the ranking for `table_path`, and return it with the notes on exclusions and assumptions."""
    frame, read_notes = read_input_table(table_path, read_options)
    selection = select_data(frame, column_options)
    for note in selection.notes:
        print_message(note)
    X, seed, notes = selection.X, ranking_options["seed"], read_notes + selection.notes
    print_message(f"Using {len(X):,} rows and the inputs {', '.join(map(repr, X))}.")
    if missing_counts := [f"{count:,} in {name!r}" for name, count in X.isna().sum().items() if count]:
        print_message(
            f"Missing values are imputed from the other inputs of their rows: {', '.join(missing_counts)}."
        )
    models = {name: getattr(surrogates, name)(random_state=seed) for name in ranking_options["model_names"]}
    comparison = compare(
        X, selection.y, models or None, ranking_options["folds"], selection.groups, random_state=seed
    )
    best_name = comparison.best_name  # If every model failed, this raises an error with the reasons.
    if not as_json:
        print_result(comparison.summary())
        return comparison, notes
    result = {
        "best": best_name,
        "baseline_won": comparison.baseline_won,
        "targets": comparison.results[best_name].output_names,
        "inputs": list(X),
        "groups": selection.group_names,
        "rows": len(X),
        "left_out": selection.exclusion_reasons,
        "notes": notes,
        "validation": comparison.description,
        "ranking": _convert_to_records(comparison),
    }
    print_result(json.dumps(result, indent=2, allow_nan=False))
    return comparison, notes


def _convert_to_records(comparison: Comparison) -> list[dict[str, Any]]:
    """Return the rows of `comparison.table`, with None for NaN and infinity, which JSON cannot represent."""
    text = json.dumps(comparison.table.reset_index().to_dict("records"))
    return json.loads(text, parse_constant=lambda name: None)
