"""Validation of voxel volumes and of stacks of volumes."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray


def check_volume(volume: ArrayLike, phase_count: int, name: str = "volume") -> NDArray[np.integer]:
    """Return the 2D or 3D `volume` as phase indices below `phase_count`, or raise an error about `name`."""
    try:
        phases = np.asarray(volume)
    except ValueError as error:
        raise ValueError(f"{name} must be a 2D or 3D array, but its rows differ in length.") from error
    if phases.ndim not in (2, 3) or phases.size == 0:
        raise ValueError(f"{name} must be a non-empty 2D or 3D array, but has shape {phases.shape}.")
    if phases.dtype == bool:
        phases = phases.astype(np.uint8)
    kind = phases.dtype.kind
    is_integral = kind in "iu" or (kind == "f" and np.all(phases == np.floor(phases)))
    if not is_integral:
        raise ValueError(
            f"{name} must contain booleans or integer phase indices. Threshold a grayscale image first."
        )
    if phases.min() < 0 or phases.max() >= phase_count:
        raise ValueError(
            f"{name} contains values from {phases.min()} to {phases.max()}, "
            f"but the phase indices range from 0 to {phase_count - 1}."
        )
    return phases.astype(np.min_scalar_type(phase_count), order="C", copy=False)


def iterate_two_phase_volumes(X: Iterable[ArrayLike]) -> Iterator[NDArray[np.integer]]:
    """Validate and yield the volumes of `X` lazily, so that an iterator is never materialized."""
    if not isinstance(X, Iterable):
        raise ValueError(f"X must be a stack of volumes, not {type(X).__name__}.")
    index = -1
    for index, volume in enumerate(X):
        yield check_volume(volume, 2, f"X[{index}]")
    if index < 0:
        raise ValueError("X contains no volumes.")
