"""Subset simulation (Au and Beck, 2001) for small probabilities, on independent standard normal scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Floats

MIN_PROBABILITY = 1e-12


@dataclass(frozen=True)
class _SimulationSettings:
    """The tuning constants of subset simulation.

    Attributes
    ----------
    chain_length : int
        The steps of each Markov chain. Its reciprocal is the conditional probability of each level.
    initial_step_size : float
        The first proposal's standard deviation, relative to that of the chains' starting points.
    target_acceptance_rate : float
        The rate to which the step size adapts.
    autocorrelation_time : int
        The number of states of a well-mixing chain that are equivalent to one independent point.
    """

    chain_length: int = 8
    initial_step_size: float = 0.6
    target_acceptance_rate: float = 0.44
    autocorrelation_time: int = 3


_SETTINGS = _SimulationSettings()


@dataclass(frozen=True)
class SubsetLevel:
    """A sample conditional on a subset of the input space.

    Attributes
    ----------
    scores : ndarray of shape (n, d)
        The points, as normal scores.
    margins : ndarray of shape (n,)
        The limit-state function at each point.
    subset_probability : float
        The probability of the subset.
    """

    scores: Floats
    margins: Floats
    subset_probability: float

    def estimate_probability(self) -> float:
        """Return the unconditional probability of a negative margin."""
        return self.subset_probability * float(np.mean(self.margins < 0))

    def estimate_nominal_error(self) -> float:
        """Return the standard error for well-mixing chains. For a zero estimate, it is one point's weight."""
        probability, point_count = self.estimate_probability(), len(self.margins)
        if not probability:
            return self.subset_probability / point_count
        level_count = -math.log(probability, _SETTINGS.chain_length)
        return probability * math.sqrt(
            level_count * (_SETTINGS.chain_length - 1) * _SETTINGS.autocorrelation_time / point_count
        )


def run_subset_simulation(
    compute_margins: Callable[[Floats], Floats],
    scores: Floats,
    rng: np.random.Generator,
    target_margin: float = 0.0,
    target_probability: float = 0.0,
) -> SubsetLevel:
    """Condition the sample `scores` on successively lower margins, and return the last level.

    The simulation ends when margins below `target_margin`, or in the lower tail of probability
    `target_probability`, are frequent. It ends earlier if the margin stops decreasing, or if the subset's
    probability falls below `MIN_PROBABILITY`.
    """
    chain_length, step_size = _SETTINGS.chain_length, _SETTINGS.initial_step_size
    level = SubsetLevel(scores, compute_margins(scores), 1.0)
    while level.subset_probability > max(MIN_PROBABILITY, chain_length * target_probability):
        threshold = float(np.quantile(level.margins, 1 / chain_length, method="higher"))
        if threshold < target_margin:
            break
        if not (level.margins < threshold).any():
            # The lowest margins are tied. All of them are kept, so that no region below them is excluded.
            threshold = math.nextafter(threshold, math.inf)
        threshold = max(threshold, target_margin)
        is_in_subset = level.margins < threshold
        if is_in_subset.all():
            break
        seed_indices = np.resize(rng.permutation(np.flatnonzero(is_in_subset)), len(scores) // chain_length)
        scores, margins, step_size = _run_markov_chains(
            compute_margins,
            level.scores[seed_indices],
            level.margins[seed_indices],
            threshold,
            step_size,
            rng,
        )
        level = SubsetLevel(scores, margins, level.subset_probability * float(is_in_subset.mean()))
    return level


def _run_markov_chains(
    compute_margins: Callable[[Floats], Floats],
    scores: Floats,
    margins: Floats,
    threshold: float,
    step_size: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, float]:
    """Return the states and margins of chains that start at `scores`, and the adapted `step_size`.

    The proposal leaves the standard normal distribution invariant, so only `threshold` causes rejections.
    """
    seed_stds = np.maximum(scores.std(axis=0), 1e-6)
    score_history, margin_history = [], []
    for _ in range(_SETTINGS.chain_length):
        proposal_stds = np.minimum(step_size * seed_stds, 1)
        proposals = np.sqrt(1 - proposal_stds**2) * scores + proposal_stds * rng.standard_normal(scores.shape)
        proposal_margins = compute_margins(proposals)
        is_accepted = proposal_margins < threshold
        scores = np.where(is_accepted[:, None], proposals, scores)
        margins = np.where(is_accepted, proposal_margins, margins)
        step_size *= np.exp(is_accepted.mean() - _SETTINGS.target_acceptance_rate)
        score_history.append(scores)
        margin_history.append(margins)
    return np.concatenate(score_history), np.concatenate(margin_history), step_size
