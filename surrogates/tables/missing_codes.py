"""Numbers that stand for missing values, such as -999."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype

from .._utils.arrays import Floats
from .._utils.errors import Argument, InputError

# Runs of nines (-999, 99.9, -999.25), survey codes (-1, -77, -888), the code of gas sensors (-200), the
# limits of 16-bit and 32-bit integers, and the fill values of SCPI instruments and NetCDF.
_CODE_PATTERN = re.compile(
    r"-?9{2,}(\.9+|\.25)?|-(1|9(\.9+)?|7{2,}|8{2,}|200|3276[78]|2\.147484e\+09)|32767|65535"
    r"|-?9\.91?e\+37|9\.96921e\+36"
)


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of the test for a code that is far from the other values of its column.

    Attributes
    ----------
    min_gap : float
        The distance from the other values that a code must exceed, so that -1 is a level beside 0 or 1.
    range_factor, few_levels_range_factor : float
        The same distance as a multiple of the range of the other values, with at least `min_level_count`
        distinct values and with fewer.
    step_factor : float
        The same distance as a multiple of the median step between distinct values. It suffices for a negative
        code among at least `min_level_count` distinct non-negative values.
    min_level_count : int
        The distinct values that establish the range of a column.
    plausible_magnitude : float
        A code of at most this magnitude is also a plausible setting, so it needs `min_plausible_level_count`
        other distinct values.
    min_plausible_level_count : int
        See `plausible_magnitude`.
    outlier_magnitude : float
        A code below this magnitude is also a plausible outlier, so it must occur twice.
    """

    min_gap: float = 2
    range_factor: float = 1.5
    few_levels_range_factor: float = 10
    step_factor: float = 10
    min_level_count: int = 10
    plausible_magnitude: float = 200
    min_plausible_level_count: int = 5
    outlier_magnitude: float = 100


_SETTINGS = _DetectionSettings()


def find_missing_codes(frame: pd.DataFrame) -> dict[str, tuple[str, int]]:
    """Return the probable missing-value codes of `frame`, each with a column name and a row index."""
    locations: dict[str, tuple[str, int]] = {}
    for name, column in frame.items():
        numbers = _extract_numbers(column)
        for code in _find_isolated_codes(numbers[np.isfinite(numbers)]):
            locations.setdefault(repr(code).removesuffix(".0"), (name, int(np.argmax(numbers == code))))
    return locations


def check_missing_codes(frame: pd.DataFrame, markers: list[str]) -> None:
    """Raise if `frame`, whose index is the row numbers, has a probable code besides the text `markers`."""
    if locations := find_missing_codes(frame):
        code, (name, index) = next(iter(locations.items()))
        raise InputError(
            t"{code} (row {frame.index[index]}, column {name!r}) is far from the other values, and is a "
            t"common code for a missing value. Pass {Argument('blanks', [*locations, *markers])} to read it "
            t"as missing, or {Argument('blanks', markers or [''])} to keep it as a number."
        )


def mask_missing_codes(frame: pd.DataFrame, markers: Collection[str]) -> None:
    """Replace the numbers among `markers` with NaN in `frame`, in any notation, such as -9.99e2 for -999."""
    codes = [pd.to_numeric(marker, errors="coerce") for marker in markers]
    for index, (_, column) in enumerate(frame.items()):
        if (is_code := np.isin(_extract_numbers(column), codes)).any():
            frame.isetitem(index, column.mask(is_code))


def _extract_numbers(column: pd.Series) -> Floats:
    if is_object_dtype(column):
        return np.array([value if type(value) is float else np.nan for value in column])
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else np.empty(0)


def _is_code(number: float) -> bool:
    # Seven digits are those that single precision preserves, but would round a longer run of nines.
    return any(_CODE_PATTERN.fullmatch(f"{number:.{digit_count}g}") for digit_count in (7, 15))


def _find_isolated_codes(numbers: Floats) -> list[float]:
    """Return the codes at either end of the finite `numbers` that are far from all other values."""
    if not len(numbers) or not (_is_code(numbers.min()) or _is_code(numbers.max())):
        return []
    levels, counts = np.unique(numbers, return_counts=True)
    start, stop = 0, len(levels)
    while start < stop and _is_code(levels[start]):
        start += 1
    while start < stop and _is_code(levels[stop - 1]):
        stop -= 1
    return [
        float(levels[index])
        for index in (*range(start), *range(stop, len(levels)))
        if _is_isolated(levels[index], counts[index], levels[start:stop])
    ]


def _is_isolated(code: float, count: int, levels: Floats) -> bool:
    """Return whether `code`, which occurs `count` times, is far from the other sorted, distinct `levels`."""
    is_plausible = abs(code) <= _SETTINGS.plausible_magnitude
    if len(levels) < (_SETTINGS.min_plausible_level_count if is_plausible else 2):
        return False
    if count == 1 and abs(code) < _SETTINGS.outlier_magnitude:
        return False
    has_many_levels = len(levels) >= _SETTINGS.min_level_count
    max_gap = np.ptp(levels) * (
        _SETTINGS.range_factor if has_many_levels else _SETTINGS.few_levels_range_factor
    )
    if has_many_levels and code < 0 <= levels[0]:
        max_gap = min(max_gap, _SETTINGS.step_factor * np.median(np.diff(levels)))
    return bool(max(levels[0] - code, code - levels[-1]) > max(max_gap, _SETTINGS.min_gap))
