"""Validation of the arguments that users pass to models and functions."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

type Auto = Literal["auto"]
type SearchValues[Value] = Auto | Value | Iterable[Value]  # one value, several to search, or "auto"


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def is_number(value: object) -> bool:
    """Return whether `value` is a finite real number other than a bool."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def check_choice(name: str, value: object, choices: Collection[Any], alternatives: str = "") -> None:
    """Raise unless `value` is in `choices`. `alternatives` names other valid values in the message."""
    if not isinstance(value, str | Integral | np.bool_) or value not in choices:
        raise ValueError(
            f"{name}={value!r} is not known. Use one of {', '.join(map(repr, choices))}{alternatives}."
        )


def check_count(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return `value` as an int, or raise unless it is an integer from `low` to `high`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        valid_range = f"from {low} to {high:,}" if high < math.inf else f"of at least {low}"
        raise ValueError(f"{name} must be an integer {valid_range}, not {value!r}.")
    return int(value)


def check_fraction(name: str, value: Any, allow_one: bool = False) -> float:
    """Return `value` as a float, or raise unless it is in (0, 1), or in (0, 1] with `allow_one`."""
    if not is_number(value) or not (0 < value < 1 or (allow_one and value == 1)):
        upper_bound = "at most 1" if allow_one else "below 1"
        raise ValueError(f"{name} must be a number above 0 and {upper_bound}, not {value!r}.")
    return float(value)


def check_bounds(pair: Any, label: object, advice: str = "") -> tuple[float, float]:
    """Return `pair` as floats, or raise unless it is a finite `(low, high)` for the input `label`."""
    bounds = list(pair) if np.iterable(pair) else []
    if len(bounds) != 2 or not all(map(is_number, bounds)) or bounds[0] > bounds[1]:
        raise ValueError(
            f"The bounds of {label!r} must be two finite numbers (low, high), not {pair!r}.{advice}"
        )
    return float(bounds[0]), float(bounds[1])


def convert_to_list(name: str, value: Any) -> list:
    """Return the items of an iterable, or a list of the one scalar `value`."""
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not values:
        raise ValueError(f"{name} is empty. Pass at least one value.")
    return values


def parse_search_values(name: str, value: Any, low: int, high: int) -> list[int] | None:
    """Return the distinct integers in `value` in ascending order, or None for "auto"."""
    if is_auto(value):
        return None
    return sorted({check_count(name, item, low, high) for item in convert_to_list(name, value)})
