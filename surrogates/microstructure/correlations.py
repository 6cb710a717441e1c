"""Two-point statistics by FFT."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._utils.arrays import Floats
from .volumes import check_volume


def two_point(volume: ArrayLike, periodic: bool = True) -> Floats:
    """Compute, for each lag, the probability that two voxels of `volume` at that lag are both in phase 1.

    Parameters
    ----------
    volume : array-like with 2 or 3 dimensions
        The phase of each voxel: 0 or 1, or a boolean.
    periodic : bool, default=True
        Whether pairs of voxels wrap around the boundary. If False, only pairs inside the volume are counted.

    Returns
    -------
    ndarray
        The autocorrelation, with lag 0 at index 0 and negative lags at negative indices. With `periodic` it
        has the shape of `volume`. Otherwise an axis of n voxels has 2n − 1 lags.

    References
    ----------
    Niezgoda, Fullwood and Kalidindi (2008). Delineation of the space of 2-point correlations in a composite
    material system. Acta Materialia 56, 5285-5292.

    Examples
    --------
    The value at lag 0 is the volume fraction:

    >>> from surrogates.microstructure import generate, two_point
    >>> volume = generate((10, 10), widths=1, fraction=0.4)
    >>> print(f"{two_point(volume)[0, 0]:.2f}")
    0.40
    >>> two_point(volume, periodic=False).shape
    (19, 19)
    """
    phases = check_volume(volume, 2).astype(float)
    if periodic:
        return fft.irfftn(compute_power_spectrum(phases), phases.shape) / phases.size
    lags = [np.r_[0:length, 1 - length : 0] for length in phases.shape]
    padded_shape = [fft.next_fast_len(len(axis_lags), real=True) for axis_lags in lags]
    power = compute_power_spectrum(phases, padded_shape)
    match_counts = np.rint(fft.irfftn(power, padded_shape))[np.ix_(*lags)]
    pair_counts = [length - abs(axis_lags) for length, axis_lags in zip(phases.shape, lags, strict=True)]
    return np.abs(match_counts) / reduce(np.multiply.outer, pair_counts)


def compute_power_spectrum(values: np.ndarray, shape: Sequence[int] | None = None) -> np.ndarray:
    """Return the squared modulus of the real FFT of `values`, zero-padded to `shape`, in their precision."""
    spectrum = fft.rfftn(values, shape)
    return spectrum.real**2 + spectrum.imag**2


def compute_frequency_multiplicities(length: int) -> Floats:
    """Return how often each frequency of a real FFT of `length` values occurs in the full spectrum."""
    return np.where(2 * np.arange(length // 2 + 1) % length == 0, 1.0, 2.0)
