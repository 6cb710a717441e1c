"""Selection of the rows and columns to fit, with a reason for each exclusion."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, combinations
from numbers import Real

import numpy as np
import pandas as pd

from .._utils.arrays import Floats, Ints
from .._utils.errors import InputError
from ..data.parsing import is_categorical, parse_labels, parse_numbers
from ..data.targets import MIN_ROW_COUNT
from .grouping import infer_groups
from .identifiers import find_identifiers
from .messages import MAX_LISTED_ITEM_COUNT, format_items, format_rows
from .name_matching import normalize_name, resolve_column_names
from .restatements import find_restatements, is_scatter_name

# A category that occurs once is reported if it is this similar to a category with this many rows.
_MIN_MISSPELLING_SIMILARITY = 0.8
_MIN_FREQUENT_CATEGORY_ROW_COUNT = 3


@dataclass(frozen=True)
class Selection:
    """The part of a table that is fitted.

    Attributes
    ----------
    X, y, groups : DataFrame, Series, ndarray or None
        The arguments of `compare`.
    group_names : list of str
        The columns that define `groups`.
    exclusion_reasons : dict
        The reason for excluding each column that is neither an input nor a target, by name.
    notes : list of str
        Messages on excluded columns, excluded rows, possibly misspelled categories and inferred groups.
    """

    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.DataFrame | Ints | None
    group_names: list[str]
    exclusion_reasons: dict[str, str]
    notes: list[str]


def select_data(frame: pd.DataFrame, column_options: Mapping[str, Sequence[str]]) -> Selection:
    """Select from `frame` by the `column_options` targets, inputs, exclude, keep, category and groups."""
    is_grouping_disabled = list(map(normalize_name, column_options["groups"])) == ["none"]
    if is_grouping_disabled and "none" not in map(normalize_name, frame):
        column_options = {**column_options, "groups": []}
    names_by_role = {
        role: resolve_column_names(values, list(frame)) for role, values in column_options.items()
    }
    _check_role_conflicts(names_by_role)
    target_names, group_names = names_by_role["targets"], names_by_role["groups"]
    frame = frame.astype(dict.fromkeys(names_by_role["category"], "category"))
    names_by_role["keep"] += [name for name in names_by_role["category"] if name not in group_names]
    y = pd.DataFrame({name: _parse_target(frame[name], name) for name in target_names}, frame.index)
    has_targets = y.notna().all(axis=1)

    candidates = frame.drop(columns=target_names)
    exclusion_reasons = _find_excluded_columns(candidates, has_targets, names_by_role)
    input_names = (
        names_by_role["inputs"] + names_by_role["keep"] if names_by_role["inputs"] else list(candidates)
    )
    X = frame[[name for name in dict.fromkeys(input_names) if name not in exclusion_reasons]]
    notes = [f"Excluded column {name!r}: {reason}." for name, reason in exclusion_reasons.items()]
    if not X.shape[1]:
        raise ValueError(" ".join(["No input column remains.", *notes[:MAX_LISTED_ITEM_COUNT]]))

    is_used = has_targets & X.notna().any(axis=1)
    for is_excluded, reason in (
        (~has_targets, "the target is missing"),
        (has_targets & ~is_used, "all inputs are missing"),
    ):
        if is_excluded.any():
            notes.append(f"Excluded {format_rows(frame.index[is_excluded].tolist())}: {reason}.")
    if is_used.sum() < MIN_ROW_COUNT:
        raise ValueError(
            f"Only {is_used.sum()} rows have inputs and a target. A model needs at least {MIN_ROW_COUNT}."
        )
    notes += [note for name in X for note in _describe_misspelled_categories(X[name][is_used], name)]
    X, y = X[is_used], y[is_used]
    if not names_by_role["inputs"]:
        _check_restatements(frame[is_used], y, list(X), names_by_role["keep"])
    y = y if len(target_names) > 1 else y[target_names[0]]
    groups = frame[group_names][is_used] if group_names else None
    if not (group_names or is_grouping_disabled):
        identifiers = frame[_find_group_candidates(candidates, list(X))]
        group_names, groups, group_notes = infer_groups(identifiers[is_used], X)
        notes += group_notes
    return Selection(X, y, groups, group_names, exclusion_reasons, notes)


def _check_restatements(
    frame: pd.DataFrame, y: pd.DataFrame, input_names: list[str], kept_names: list[str]
) -> None:
    """Raise if one of `input_names` restates a column of `y` and is not in `kept_names`."""
    names_by_evidence = defaultdict(list)
    for target_name in y:
        for name, reason in find_restatements(frame, y[target_name], input_names).items():
            if name not in kept_names:
                names_by_evidence[target_name, reason].append(name)
    if not names_by_evidence:
        return
    findings = " ".join(
        f"The target {target_name!r} is restated by {format_items(names)} ({reason})."
        for (target_name, reason), names in names_by_evidence.items()
    )
    names = list(dict.fromkeys(chain.from_iterable(names_by_evidence.values())))
    options = " ".join(f"--exclude {shlex.quote(name)}" for name in names)
    raise ValueError(
        f"{findings} Such an input makes the scores meaningless. Pass {options}, or name a column in --keep "
        "if it is known before the target is."
    )


def _find_group_candidates(candidates: pd.DataFrame, input_names: list[str]) -> list[str]:
    """Return the identifiers in `candidates` that may define groups, even if an option excludes them."""
    # An excluded column may hold objects that cannot be parsed, such as times of day.
    objects = candidates.loc[:, candidates.dtypes == "object"]
    unparsable_names = [
        name for name in objects if not all(isinstance(value, str | Real) for value in objects[name].dropna())
    ]
    identifiers = find_identifiers(candidates.drop(columns=unparsable_names))
    return [
        name
        for name, identifier in identifiers.items()
        if identifier.may_define_groups and name not in input_names
    ]


def _parse_target(column: pd.Series, name: str) -> Floats:
    if column.dtype.name != "category" and is_categorical(column, name):
        raise ValueError(
            f"The target {name!r} contains text, such as {column.dropna().iloc[0]!r}, not numbers."
        )
    try:
        numbers = parse_numbers(column, name, column.index)
    except InputError as error:  # The advice is to declare the column categorical, which a target cannot be.
        raise InputError(error.problem) from None
    if np.isnan(numbers).all():
        raise ValueError(f"The target {name!r} is missing in every row.")
    return numbers


def _describe_misspelled_categories(column: pd.Series, name: str) -> list[str]:
    """Return a note for each category of `column` that occurs once and resembles a frequent category."""
    if not is_categorical(column, name):
        return []
    labels = pd.Series(parse_labels(column), column.index).str.casefold()
    counts = labels[labels != ""].value_counts()
    frequent_labels = {
        normalize_name(label): label for label in counts.index[counts >= _MIN_FREQUENT_CATEGORY_ROW_COUNT]
    }
    return [
        f"Only row {row} has {name!r} as {column[row]!r}, a separate category from {frequent_labels[key]!r}."
        for row, label in labels[labels.isin(counts.index[counts == 1])][:MAX_LISTED_ITEM_COUNT].items()
        for key in get_close_matches(
            normalize_name(label), frequent_labels, n=1, cutoff=_MIN_MISSPELLING_SIMILARITY
        )
    ]


def _find_excluded_columns(
    candidates: pd.DataFrame, has_targets: pd.Series, names_by_role: dict[str, list[str]]
) -> dict[str, str]:
    """Return the reason for excluding each column of `candidates` that is not an input, by name."""
    reasons = {}
    requested_names = names_by_role["inputs"] + names_by_role["keep"]
    for name in candidates:
        distinct_count = candidates[name][has_targets].nunique()
        if name in names_by_role["exclude"]:
            reasons[name] = "--exclude names it"
        elif name in requested_names:
            continue
        elif name in names_by_role["groups"]:
            reasons[name] = "it defines the groups"
        elif names_by_role["inputs"]:
            reasons[name] = "--inputs does not name it"
        elif distinct_count < 2:
            reasons[name] = "it is constant" if distinct_count else "it has no values"
        elif any(is_scatter_name(name, target_name) for target_name in names_by_role["targets"]):
            reasons[name] = "it is the scatter of a target (--keep uses it as an input)"
    for name, identifier in find_identifiers(candidates.drop(columns=list(reasons))).items():
        if name not in requested_names:
            option = "--keep" if candidates[name].dtype.kind in "biuf" else "--category"
            reasons[name] = f"{identifier.reason} ({option} uses it as an input)"
    return reasons


def _check_role_conflicts(names_by_role: dict[str, list[str]]) -> None:
    """Raise if a target has a second role, or an excluded column has another role than defining groups."""
    options_by_role = {"targets": "--target", "groups": "--group"}
    for roles in combinations(names_by_role, 2):
        are_exclusive = "targets" in roles or ("exclude" in roles and "groups" not in roles)
        common_names = [name for name in names_by_role[roles[0]] if name in names_by_role[roles[1]]]
        if are_exclusive and common_names:
            first_option, second_option = (options_by_role.get(role, f"--{role}") for role in roles)
            raise ValueError(
                f"Both {first_option} and {second_option} name {common_names[0]!r}. Remove it from one."
            )
