"""Synthetic two-phase microstructures."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage

from .._utils.arrays import Bools


def generate(
    shape: Sequence[int], widths: ArrayLike, fraction: float, seed: int | np.random.Generator = 0
) -> Bools:
    """Generate a periodic random volume by thresholding Gaussian-filtered uniform noise.

    Parameters
    ----------
    shape : sequence of two or three ints
        The number of voxels along each axis.
    widths : float or array-like of shape (len(shape),)
        The standard deviation of the filter in voxels, for all axes or for each axis.
    fraction : float
        The volume fraction of True voxels, which is rounded to the nearest voxel count.
    seed : int or numpy.random.Generator, default=0
        The seed of the noise. Volumes with equal `seed` and `shape` have the same noise, regardless of
        `widths` and `fraction`.

    Returns
    -------
    ndarray of bool
        The volume, which is True in phase 1.

    Examples
    --------
    >>> from surrogates.microstructure import generate
    >>> volume = generate((10, 10, 10), widths=(3, 1, 1), fraction=0.4)
    >>> volume.shape, int(volume.sum())
    ((10, 10, 10), 400)
    """
    lengths = np.asarray(shape)
    if lengths.shape not in ((2,), (3,)) or lengths.dtype.kind not in "iu" or lengths.min() < 1:
        raise ValueError(f"shape must be two or three positive integers, not {shape!r}.")
    filter_std = np.asarray(widths)
    if filter_std.shape not in ((), lengths.shape) or filter_std.dtype.kind not in "iuf":
        raise ValueError(
            f"widths must be a number, or one number for each of the {len(lengths)} axes, not {widths!r}."
        )
    if not np.all(np.isfinite(filter_std) & (filter_std >= 0)):
        raise ValueError(f"widths must be finite and non-negative, not {widths!r}.")
    if not (isinstance(fraction, Real) and 0 <= fraction <= 1):
        raise ValueError(f"fraction must be a number from 0 to 1, not {fraction!r}.")
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ValueError(f"seed must be a non-negative integer or a Generator, not {seed!r}.") from error

    spectrum = fft.rfftn(rng.random(shape))
    spectrum.flat[0] = 0  # Added to the mean, the fluctuations after a wide filter would be lost to rounding.
    field = fft.irfftn(ndimage.fourier_gaussian(spectrum, filter_std.tolist(), n=shape[-1]), shape)

    # Thresholding by rank gives the exact voxel count even if values are tied.
    false_count = field.size - round(fraction * field.size)
    volume = np.ones(shape, dtype=bool)
    volume.ravel()[np.argpartition(field, false_count - 1, axis=None)[:false_count]] = False
    return volume
