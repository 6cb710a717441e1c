"""Upgrades of a file's JSON description from each earlier format version to the current one."""

from collections.abc import Callable

import numpy as np

# Changes the objects of the description, and the arrays by member name, in place.
type Migration = Callable[[list[dict], dict[str, np.ndarray]], None]


def _add_preparation(objects: list[dict], arrays: dict[str, np.ndarray]) -> None:
    """Mark each model of version 1 as fitted to all of its rows, on linear scales."""
    for entry in objects:
        if "settings" in entry["fields"]:
            entry["fields"] |= {"log_scales": None, "discounted": None}


# Entry i upgrades version i + 1 to version i + 2, so appending a migration raises the current version.
MIGRATIONS: list[Migration] = [_add_preparation]


class UnsupportedFormatError(ValueError):
    """A version, type or field that only a later release knows."""


def get_current_version() -> int:
    return len(MIGRATIONS) + 1


def check_version(version: object) -> int:
    if type(version) is not int or not 1 <= version <= get_current_version():
        raise UnsupportedFormatError(
            f"it has format version {version!r:.20}, and this release reads up to {get_current_version()}"
        )
    return version


def migrate_description(version: int, objects: list[dict], arrays: dict[str, np.ndarray]) -> None:
    for migrate in MIGRATIONS[version - 1 :]:
        migrate(objects, arrays)
