"""Detection of columns that identify a row instead of describing the experiment."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._utils.arrays import Floats
from ..data.encoding import MAX_CATEGORY_COUNT
from ..data.parsing import are_dates, is_categorical, parse_labels
from .name_matching import split_words

_ENTITY_WORDS = (
    "sample|specimen|mix|mixture|test|run|trial|row|case|batch|lot|experiment|exp|record|observation|obs|item"
    "|order|job|entry|serial|ref|reference|unnamed"
)
_COUNTER_WORDS = "no|nr|num|number|#|code|index|idx|key"
# "Reynolds number", "plasticity index", "No. of blows" and "tube ID (mm)" are measurements, and do not match.
_IDENTIFIER_NAME_PATTERN = re.compile(
    rf"(\w+ )*(id|uuid|identifier)|({_ENTITY_WORDS}) ?({_COUNTER_WORDS}|id|name|label)|unnamed \d+|s[lr]? no"
)
_POSSIBLE_IDENTIFIER_NAME_PATTERN = re.compile(f"{_ENTITY_WORDS}|{_COUNTER_WORDS}")
_UNIT_PATTERN = re.compile(r"[(\[].+[)\]]|[°%]")
_REPLICATE_NAME_PATTERN = re.compile(
    rf"(rep|replica|replicate|replication|repeat|repetition|duplicate)( ?({_COUNTER_WORDS}))?"
)
# Under these names only integers denote replicates, because strings may be categories.
_SPECIMEN_NAME_PATTERN = re.compile("specimen|sample|trial")
# A column with such a name is a category, a replicate number or an identifier, depending on its values.
_SERIES_NAME_PATTERN = re.compile(
    "sample|specimen|mix|mixture|test|run|trial|batch|lot|experiment|study|subject"
)
_COMMENT_NAME_PATTERN = re.compile(r"\b(note|comment|remark)s?\b")


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of identifier detection.

    Attributes
    ----------
    max_replicate_count : int
        The largest number of distinct values in a column that numbers replicates.
    min_series_count : int
        The smallest number of distinct values in a column that identifies series. Fewer are categories.
    min_text_fraction : float
        A text column with values in a smaller fraction of the rows contains comments.
    small_category_count : int
        Up to this many distinct strings are always categories.
    large_category_count, min_rows_per_category : int
        More than `large_category_count` distinct strings are categories only if they have
        `min_rows_per_category` rows on average.
    min_counter_length : int
        The smallest number of values in a row counter.
    long_counter_length : int
        The number of values from which a shuffled or late-starting counter is unlikely to be a coincidence.
    max_counter_start : int
        The largest minimum of a long counter, whose first rows may have been deleted.
    min_unit_step_fraction : float
        The smallest fraction of a counter's steps that equal 1. Deleted rows cause the other steps.
    """

    max_replicate_count: int = 12
    min_series_count: int = 5
    min_text_fraction: float = 0.25
    small_category_count: int = 3
    large_category_count: int = 30
    min_rows_per_category: int = 20
    min_counter_length: int = 3
    long_counter_length: int = 20
    max_counter_start: int = 3
    min_unit_step_fraction: float = 0.7


_SETTINGS = _DetectionSettings()


@dataclass(frozen=True)
class Identifier:
    """The classification of a column that is not an input.

    Attributes
    ----------
    reason : str
        The evidence, as a clause for the user.
    may_define_groups : bool
        Whether rows with equal values concern the same entity, which equal replicate numbers do not.
    """

    reason: str
    may_define_groups: bool = False


_ENTITY_IDENTIFIER = Identifier("it is an identifier", may_define_groups=True)


def find_identifiers(frame: pd.DataFrame) -> dict[str, Identifier]:
    """Return the classification of each identifier column of `frame`, by name."""
    identifiers = {name: identifier for name in frame if (identifier := _classify_column(name, frame))}
    integers_by_name = {name: _extract_integers(frame[name]) for name in frame if name not in identifiers}
    candidates = {name: values for name, values in integers_by_name.items() if not _UNIT_PATTERN.search(name)}
    counter_names = [name for name, values in candidates.items() if _is_row_counter(values)]
    shuffled_names = [
        name
        for name, values in candidates.items()
        if name not in counter_names
        and len(values) >= _SETTINGS.long_counter_length
        and _is_row_counter(np.sort(values))
    ]
    if len(shuffled_names) == 1:  # Several shuffled counters are a Latin hypercube.
        counter_names += shuffled_names
    if len(counter_names) < len(integers_by_name):  # Without another input, a counter is a parameter sweep.
        identifiers |= dict.fromkeys(counter_names, Identifier("it numbers the rows"))
    return identifiers


def _classify_column(name: str, frame: pd.DataFrame) -> Identifier | None:
    """Classify the column `name` of `frame`, or return None if it is an input or a row counter."""
    normalized_name, column = " ".join(split_words(name)), frame[name]
    values = column.dropna()
    if column.dtype.kind in "mM":
        return Identifier("it contains dates or durations")
    if _SERIES_NAME_PATTERN.fullmatch(normalized_name) and _identifies_series(name, frame):
        return _ENTITY_IDENTIFIER
    if _is_replicate_label(normalized_name, values):
        return Identifier("it numbers the replicates of a test")
    if is_categorical(column, name):
        if identifier := _classify_strings(normalized_name, values, len(column)):
            return identifier
    elif not len(_extract_integers(column)) and column.dtype.kind == "f":
        return None
    elif _POSSIBLE_IDENTIFIER_NAME_PATTERN.fullmatch(normalized_name) and 2 * values.nunique() > len(values):
        return _ENTITY_IDENTIFIER
    return _ENTITY_IDENTIFIER if _IDENTIFIER_NAME_PATTERN.fullmatch(normalized_name) else None


def _identifies_series(name: str, frame: pd.DataFrame) -> bool:
    """Return whether the column `name` has many labels, or labels that determine a numeric column."""
    column = frame[name]
    label_count = column.nunique()
    are_labels = is_categorical(column, name) or len(_extract_integers(column))
    if not are_labels or not _SETTINGS.min_series_count <= label_count < column.count():
        return False
    if label_count > _SETTINGS.max_replicate_count:
        return True
    numbers = frame.drop(columns=name).select_dtypes("number")
    is_constant_by_label = (numbers.groupby(column).nunique() == 1).all()
    return bool((is_constant_by_label & (numbers.nunique() > 1)).any())


def _classify_strings(normalized_name: str, values: pd.Series, row_count: int) -> Identifier | None:
    """Classify a text column by its non-missing `values`, or return None if they are categories."""
    labels = pd.Series(parse_labels(values)).str.casefold()
    distinct_count = labels.nunique()
    if are_dates(labels.tolist()):
        return Identifier("it contains dates")
    if len(values) < _SETTINGS.min_text_fraction * row_count:
        return Identifier(f"it has text in only {len(values):,} of {row_count:,} rows")
    has_many_rare_labels = (
        distinct_count > _SETTINGS.large_category_count
        and distinct_count * _SETTINGS.min_rows_per_category > len(labels)
    )
    max_distinct_count = min(MAX_CATEGORY_COUNT, max(len(labels) / 2, _SETTINGS.small_category_count))
    if has_many_rare_labels or distinct_count > max_distinct_count:
        return Identifier(
            f"its {distinct_count:,} distinct strings are names rather than categories",
            may_define_groups=not _COMMENT_NAME_PATTERN.search(normalized_name),
        )
    return None


def _is_replicate_label(normalized_name: str, values: pd.Series) -> bool:
    """Return whether `values` label replicates. As an input, they would prevent duplicate detection."""
    has_replicate_name = bool(_REPLICATE_NAME_PATTERN.fullmatch(normalized_name))
    if not (has_replicate_name or _SPECIMEN_NAME_PATTERN.fullmatch(normalized_name)):
        return False
    if values.nunique() > _SETTINGS.max_replicate_count:
        return False
    integers = np.unique(_extract_integers(values))
    if len(integers):
        return bool(integers[0] in (0, 1) and (np.diff(integers) == 1).all())
    return has_replicate_name and is_categorical(values, normalized_name)


def _extract_integers(column: pd.Series) -> Floats:
    """Return the non-missing values of `column` if all are integral, and otherwise an empty array."""
    numbers = pd.to_numeric(column.dropna(), errors="coerce").to_numpy(float)
    return numbers if (np.isfinite(numbers) & (numbers == np.round(numbers))).all() else numbers[:0]


def _is_row_counter(integers: Floats) -> bool:
    """Return whether `integers` count up from about 1, or down to it, with gaps for deleted rows."""
    if len(integers) < _SETTINGS.min_counter_length:
        return False
    steps = np.diff(integers) * np.sign(integers[-1] - integers[0])
    max_start = _SETTINGS.max_counter_start if len(integers) >= _SETTINGS.long_counter_length else 1
    return bool(
        0 <= integers.min() <= max_start
        and steps.min() >= 1
        and np.mean(steps == 1) >= _SETTINGS.min_unit_step_fraction
    )
