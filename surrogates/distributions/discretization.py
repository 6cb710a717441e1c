"""Quadrature rules of bounded size for a distribution on the integers and for a quantile function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .._utils.arrays import Floats

_MAX_EXACT_INTEGER = 2.0**53


@dataclass(frozen=True)
class _DiscretizationSettings:
    """The tuning constants of the quadrature rules.

    Attributes
    ----------
    min_probability : float
        A tail of a discrete distribution ends where its values become less probable than this.
    probe_count : int
        The points on each side of the center at which the end of a tail is sought.
    max_complete_count : int
        The most integers that are enumerated.
    uniform_node_count, geometric_node_count : int
        The evenly spaced nodes of a wider range, and those that approach each end and each side of the
        center geometrically.
    max_mass_error : float
        The most by which the weights of the nodes may differ from a sum of 1.
    min_jump_ratio : float
        A quantile function jumps where its increment exceeds the mean of the adjacent ones by this factor.
    min_jump_effect : float
        A jump is resolved if its size times the probability of its interval exceeds this fraction of the
        interquartile range.
    jump_subdivision_count : int
        The parts into which an interval with a jump, and each adjacent one, is divided.
    """

    min_probability: float = 1e-40
    probe_count: int = 512
    max_complete_count: int = 2**15
    uniform_node_count: int = 2**14
    geometric_node_count: int = 2**12
    max_mass_error: float = 1e-3
    min_jump_ratio: float = 1.2
    min_jump_effect: float = 1e-6
    jump_subdivision_count: int = 512


_SETTINGS = _DiscretizationSettings()


class DiscreteMeasure(NamedTuple):
    """Ascending `values` with their `weights`.

    Unless `is_complete`, the values are a subset of a lattice with unit spacing, and each one carries the
    probability of the lattice points that are nearest to it.
    """

    values: Floats
    weights: Floats
    is_complete: bool

    def interpolate_quantiles(self, scores: Floats) -> Floats:
        """Return the lattice points that have the cumulative probabilities of the normal `scores`."""
        offsets = np.rint(self.values - self.values[0])
        edges = (offsets[1:] + offsets[:-1]) / 2
        quantiles = np.interp(scores, compute_jump_scores(self.weights), edges, 0, offsets[-1])
        return self.values[0] + np.rint(quantiles)


def compute_jump_scores(weights: Floats) -> Floats:
    """Return the normal scores that separate consecutive values with the positive `weights`."""
    below, above = np.cumsum(weights)[:-1] / weights.sum(), np.cumsum(weights[::-1])[-2::-1] / weights.sum()
    # Probabilities near 1 lose precision, so each score comes from the smaller tail.
    return np.where(below <= above, ndtri(below), -ndtri(above))


def discretize_integers(
    pmf: Callable[[Floats], Floats], low: float, high: float, center: float
) -> DiscreteMeasure:
    """Return the measure of `pmf` on the integers from `low` to `high`, whose bulk is near `center`.

    A wide range gets the trapezoid rule, on nodes that are consecutive integers near the ends and the center.
    """
    center = np.rint(center) if np.isfinite(center) else np.clip(0, low, high)
    if high - low >= _SETTINGS.max_complete_count:
        probes = _create_geometric_nodes([center], _MAX_EXACT_INTEGER, _SETTINGS.probe_count)
        probes = np.unique(probes.clip(low, high))
        with np.errstate(all="ignore"):
            is_probable = (pmf(probes) > _SETTINGS.min_probability) | (probes == center)
        first_index, last_index = np.flatnonzero(is_probable)[[0, -1]]
        low, high = probes[max(first_index - 1, 0)], probes[min(last_index + 1, len(probes) - 1)]
    if is_complete := bool(high - low < _SETTINGS.max_complete_count):
        values = np.arange(low, high + 1)
    else:
        uniform_nodes = np.rint(np.linspace(low, high, _SETTINGS.uniform_node_count))
        nodes = _create_geometric_nodes([low, center, high], high - low, _SETTINGS.geometric_node_count)
        values = np.union1d(uniform_nodes, nodes.clip(low, high))
    with np.errstate(all="ignore"):
        probabilities = pmf(values)
    is_probable = probabilities > _SETTINGS.min_probability
    weights = (probabilities * np.gradient(np.concatenate([[low - 1], values, [high + 1]]))[1:-1])[
        is_probable
    ]
    if not abs(weights.sum() - 1) < _SETTINGS.max_mass_error:
        raise ValueError(
            f"The probabilities of a discrete distribution in inputs sum to {weights.sum():.4g} between "
            f"{low:g} and {high:g}, not to 1. Use a continuous distribution, or list the values with "
            "scipy.stats.rv_discrete(values=...)."
        )
    return DiscreteMeasure(values[is_probable], weights, is_complete)


def refine_quantiles(
    transform_scores: Callable[[Floats], Floats], scores: Floats, values: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return normal scores, their quantiles, and their unnormalized weights in the trapezoid rule.

    The evenly spaced `scores` are refined where their quantiles `values` jump, as between the components of
    a mixture.
    """
    indices, increments = np.arange(len(scores), dtype=float), np.diff(values)
    effects = increments * np.diff(scores) * np.exp(-(scores[1:] ** 2) / 2) / np.sqrt(2 * np.pi)
    interquartile_range = np.ptp(np.interp(ndtri([0.25, 0.75]), scores, values))
    is_jump = (increments[1:-1] > _SETTINGS.min_jump_ratio * (increments[:-2] + increments[2:]) / 2) & (
        effects[1:-1] > _SETTINGS.min_jump_effect * interquartile_range
    )
    if is_jump.any():
        part_count = _SETTINGS.jump_subdivision_count
        interval_indices = np.unique(np.add.outer(np.flatnonzero(is_jump), [0, 1, 2]))
        new_indices = np.add.outer(interval_indices, np.arange(1, part_count) / part_count).ravel()
        new_scores = np.interp(new_indices, indices, scores)
        indices, order = np.unique(np.append(indices, new_indices), return_index=True)
        scores = np.append(scores, new_scores)[order]
        values = np.append(values, transform_scores(new_scores))[order]
    return scores, values, np.exp(-(scores**2) / 2) * np.gradient(indices)


def _create_geometric_nodes(anchors: list[float], max_distance: float, count: int) -> Floats:
    """Return the `anchors`, and `count` integers on each side of each, at geometrically growing distances."""
    distances = np.rint(np.geomspace(1, max_distance, count))
    return np.add.outer(anchors, np.concatenate([-distances, [0], distances])).ravel()
