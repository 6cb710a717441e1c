"""Geometric measures of a periodic two-phase 3D volume that affect its stiffness along axis 0."""

from functools import lru_cache

import numpy as np
from scipy import fft

from .._utils.arrays import Floats
from .._utils.jit import jit_strict
from .correlations import compute_frequency_multiplicities, compute_power_spectrum


def compute_feature_length(volume: np.ndarray, axis: int) -> float:
    """Return half the harmonic mean of the phases' mean chords along `axis`, capped at the axis length."""
    fraction = np.count_nonzero(volume) / volume.size
    interface_density = np.count_nonzero(volume != np.roll(volume, 1, axis)) / volume.size
    length = volume.shape[axis]
    return min(2 * fraction * (1 - fraction) / interface_density, length) if interface_density else length


def compute_orientation_moments(volume: np.ndarray) -> Floats:
    """Return the means of n₀², n₀⁴ and n₁²n₂² over the power spectrum of `volume`, for unit wave vectors n.

    At low contrast, such moments and the volume fraction determine the stiffness.
    """
    if volume.min() == volume.max():
        return np.array([1 / 3, 1 / 5, 1 / 15])  # the moments of an isotropic distribution
    power = compute_power_spectrum(volume.astype(np.float32)).ravel()
    sums = np.einsum("mk,k", _compute_moment_weights(volume.shape), power)  # BLAS would start more threads.
    return sums[1:] / sums[0]


@lru_cache(maxsize=1)
def _compute_moment_weights(shape: tuple[int, ...]) -> Floats:
    """Return 1, n₀², n₀⁴ and n₁²n₂² at each frequency of a real FFT of `shape`, times its multiplicity."""
    frequencies = (fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]))
    squares = np.square(np.meshgrid(*frequencies, indexing="ij"))
    squares[:, 0, 0, 0] = 1  # Frequency zero has no direction. Its weight is set to zero below.
    n0_squared, n1_squared, n2_squared = squares / squares.sum(axis=0)
    weights = np.array([np.ones_like(n0_squared), n0_squared, n0_squared**2, n1_squared * n2_squared])
    weights *= compute_frequency_multiplicities(shape[2])
    weights[:, 0, 0, 0] = 0
    return weights.reshape(4, -1)


def compute_series_parallel_means(
    volume: np.ndarray, contrast: float, window_sizes: tuple[int, ...]
) -> Floats:
    """Return an average for each of `window_sizes` of a weight that is 1 in phase 1, else 1 / `contrast`.

    Adjacent cubes are combined in series along axis 0 and then in parallel across it, which doubles their
    edge length, until that equals the window size. The cubes are then combined in series along entire lines,
    and the lines in parallel. A cube starts at every voxel, so the result is invariant under translation.
    """
    weights = np.float32(1 / contrast) + np.float32(1 - 1 / contrast) * volume.astype(np.float32)
    edge_length, means = 1, []
    for window_size in window_sizes:
        while edge_length < window_size:
            np.reciprocal(weights, out=weights)
            weights += np.roll(weights, edge_length, axis=0)
            # The harmonic mean of two cubes, divided by 4 because four such means are summed next.
            np.divide(2 / 4, weights, out=weights)
            weights += np.roll(weights, edge_length, axis=1)
            weights += np.roll(weights, edge_length, axis=2)
            edge_length *= 2
        means.append(np.mean(1 / np.mean(1 / weights, axis=0)))
    return np.array(means, dtype=float)


def extract_backbone(volume: np.ndarray) -> np.ndarray:
    """Return the mask of the directed percolation backbone of phase 1 of `volume` along axis 0.

    The backbone consists of the voxels on infinite periodic paths that advance along axis 0 and move at most
    one voxel per step on each transverse axis. Such paths carry load in tension, whereas isolated clusters,
    dangling ends and more tortuous paths add little stiffness.
    """
    backbone = np.array(volume, dtype=np.uint8, order="C")
    _remove_disconnected_voxels(backbone, 1)
    _remove_disconnected_voxels(backbone, -1)
    return backbone


@jit_strict
def _remove_disconnected_voxels(mask: np.ndarray, direction: int) -> None:
    """Clear the voxels of `mask` that have no neighbor in the previous section, until none changes.

    The sections normal to axis 0 are traversed cyclically in `direction`, which is 1 or -1.
    """
    section_count, row_count, column_count = mask.shape
    has_neighbor = np.empty(column_count + 2, np.uint8)  # padded periodically
    step, has_changed = 0, 1
    while step < section_count or has_changed:
        section = mask[step * direction % section_count]
        previous_section = mask[(step - 1) * direction % section_count]
        step, has_changed = step + 1, 0
        for j in range(row_count):
            upper_row, center_row = previous_section[j - 1], previous_section[j]
            lower_row, row = previous_section[(j + 1) % row_count], section[j]
            for k in range(column_count):
                has_neighbor[k + 1] = upper_row[k] | center_row[k] | lower_row[k]
            has_neighbor[0], has_neighbor[-1] = has_neighbor[-2], has_neighbor[1]
            for k in range(column_count):
                is_connected = row[k] & (has_neighbor[k] | has_neighbor[k + 1] | has_neighbor[k + 2])
                has_changed |= is_connected ^ row[k]
                row[k] = is_connected
