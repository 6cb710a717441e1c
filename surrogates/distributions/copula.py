"""The dependence of the inputs, as a Gaussian mixture on their normal scores.

A mixture with one component is a Gaussian copula.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from .._utils.arrays import Bools, Floats, Ints
from .mixture import sample_latent_scores, sample_truncated_normal, select_gaussian_mixture
from .quantile_tables import SCORE_GRID

_COARSE_SCORE_GRID = SCORE_GRID[::16]
_GIBBS_SWEEP_COUNT = 2  # with several tied inputs; one sweep is exact for a single tied input


class _TieInterval(NamedTuple):
    """The shifts of one input's score that leave its value unchanged."""

    ranks: Ints  # the index of the input in each permutation
    min_shifts: Floats
    max_shifts: Floats


@dataclass(frozen=True)
class Copula:
    """A Gaussian mixture with k components in d dimensions.

    Attributes
    ----------
    weights : ndarray of shape (k,)
    means : ndarray of shape (k, d)
    covariances : ndarray of shape (k, d, d)
    """

    weights: Floats
    means: Floats
    covariances: Floats

    @classmethod
    def from_correlation(cls, correlation: Floats) -> Self:
        """Return the Gaussian copula with the matrix `correlation`."""
        return cls(np.ones(1), np.zeros((1, len(correlation))), correlation[None])

    @classmethod
    def from_data(cls, codes: Floats, is_dependent: Bools) -> Self:
        """Fit the columns of `codes` that `is_dependent` flags. The others stay exactly independent."""
        rng = np.random.default_rng(0)
        scores = sample_latent_scores(codes[:, is_dependent], rng)
        weights, block_means, block_covariances = select_gaussian_mixture(scores, rng)
        means = np.zeros((len(weights), len(is_dependent)))
        covariances = np.tile(np.eye(len(is_dependent)), (len(weights), 1, 1))
        means[:, is_dependent] = block_means
        covariances[:, np.outer(is_dependent, is_dependent)] = block_covariances.reshape(len(weights), -1)
        return cls(weights, means, covariances)

    def sample_conditional_chains(
        self,
        permutations: Ints,
        base_scores: Floats,
        resampling_scores: Floats,
        jump_scores_by_column: dict[int, Floats],
        rng: np.random.Generator,
    ) -> Floats:
        """Draw base points, and resample each one conditionally on every prefix of a permutation.

        Parameters
        ----------
        permutations : ndarray of shape (permutations, d)
            Permutations of the inputs.
        base_scores, resampling_scores : ndarray of shape (permutations, points, d + 1)
            Independent standard normal scores. The last one along the final axis selects a component.
        jump_scores_by_column : dict
            For each column with ties, the scores at which its value changes.
        rng : numpy.random.Generator
            Drives the Gibbs sampling of tied scores.

        Returns
        -------
        ndarray of shape (permutations, points, d + 1, d)
            Chains of normal scores. Element d of a chain is the base point. Element m keeps the base point's
            first m inputs, in the order of the permutation, and resamples the others.
        """
        input_count = permutations.shape[1]
        column_indices = permutations[:, None, :]
        means = self.means[:, column_indices]
        covariances = self.covariances[:, permutations[:, :, None], column_indices]
        factors = np.linalg.cholesky(covariances).swapaxes(-1, -2)
        component_draws = means + np.take_along_axis(base_scores, column_indices, axis=2) @ factors
        base_components = np.searchsorted(np.cumsum(self.weights)[:-1], ndtr(base_scores[..., -1]))
        base_points = np.take_along_axis(component_draws, base_components[None, ..., None], axis=0)[0]

        # In each component, the first m innovations are a sufficient statistic for the first m inputs.
        inverse_factors = np.linalg.inv(factors)
        innovations = (base_points - means) @ inverse_factors
        components = self._sample_components(innovations, factors, ndtr(resampling_scores[..., -1:]))

        is_conditioned = np.tri(input_count + 1, input_count, -1, dtype=bool)
        new_innovations = np.take_along_axis(resampling_scores, column_indices, axis=2)
        ranks = np.argsort(permutations, axis=1)[:, None, :]
        tie_intervals = [
            self._find_tie_interval(column_index, jump_scores, base_points, ranks)
            for column_index, jump_scores in jump_scores_by_column.items()
        ]
        chains = np.empty((*components.shape, input_count))
        for k, mean in enumerate(self.means):
            chain_innovations = np.where(
                is_conditioned, innovations[k][:, :, None], new_innovations[:, :, None]
            )
            _resample_tied_scores(chain_innovations, inverse_factors[k], tie_intervals, rng)
            factor = np.take_along_axis(factors[k], ranks, axis=2)
            centered = chain_innovations.reshape(len(permutations), -1, input_count) @ factor
            np.copyto(chains, centered.reshape(chains.shape) + mean, where=(components == k)[..., None])
        if len(self.weights) > 1:
            for column_index, table in enumerate(self._normal_score_tables):
                chains[..., column_index] = np.interp(chains[..., column_index], _COARSE_SCORE_GRID, table)
        return chains

    def _sample_components(self, innovations: Floats, factors: Floats, uniforms: Floats) -> Ints:
        """Draw a component for each chain element from its posterior, given the conditioned inputs."""
        log_stds = np.log(np.diagonal(factors, axis1=-2, axis2=-1))[:, :, None]
        negative_log_likelihoods = np.cumulative_sum(
            innovations**2 / 2 + log_stds, axis=-1, include_initial=True
        )
        posterior = softmax(np.log(self.weights)[:, None, None, None] - negative_log_likelihoods, axis=0)
        return np.sum(np.cumsum(posterior, axis=0)[:-1] < uniforms, axis=0)

    def _find_tie_interval(
        self, column_index: int, jump_scores: Floats, base_points: Floats, ranks: Ints
    ) -> _TieInterval:
        """Return the interval between the two `jump_scores` that enclose each base point's score."""
        if len(self.weights) > 1:
            jump_scores = np.interp(jump_scores, self._normal_score_tables[column_index], _COARSE_SCORE_GRID)
        edges = np.concatenate([[-np.inf], jump_scores, [np.inf]])
        scores = np.take_along_axis(base_points, ranks[..., [column_index]], 2)
        bin_indices = np.searchsorted(jump_scores, scores)
        return _TieInterval(
            ranks[:, 0, column_index], edges[bin_indices] - scores, edges[bin_indices + 1] - scores
        )

    @cached_property
    def _normal_score_tables(self) -> Floats:
        """For each column, the map from the mixture's marginal, which is not normal, to a normal score."""
        stds = np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))
        component_cdfs = ndtr((_COARSE_SCORE_GRID - self.means[..., None]) / stds[..., None])
        return ndtri(np.clip(np.tensordot(self.weights, component_cdfs, 1), 1e-15, 1 - 1e-15))


def _resample_tied_scores(
    innovations: Floats, inverse_factors: Floats, tie_intervals: list[_TieInterval], rng: np.random.Generator
) -> None:
    """Gibbs-sample the conditioned scores within `tie_intervals`, updating `innovations` in place.

    A tied value, such as zero fly ash, is less informative than its score. The other inputs must be
    conditioned on the value only.
    """
    permutation_count, _, chain_length, input_count = innovations.shape
    total_shifts = np.zeros((len(tie_intervals), *innovations.shape[:-1]))
    for _ in range(_GIBBS_SWEEP_COUNT if len(tie_intervals) > 1 else 1):
        for (ranks, min_shifts, max_shifts), total_shift in zip(tie_intervals, total_shifts, strict=True):
            factor_rows = inverse_factors[np.arange(permutation_count), ranks]
            derivatives = factor_rows[:, None] * np.tri(chain_length, input_count, -1)
            precision = np.maximum(np.sum(derivatives**2, axis=-1)[:, None], 1e-12)
            mean = -np.einsum("opld,old->opl", innovations, derivatives) / precision
            # The elements of a chain use common random numbers, so they differ only by their conditioning.
            uniforms = rng.random(max_shifts.shape)
            shifts = sample_truncated_normal(
                mean, precision**-0.5, min_shifts - total_shift, max_shifts - total_shift, uniforms
            )
            shifts *= (ranks[:, None] < np.arange(chain_length))[:, None]
            total_shift += shifts
            innovations += shifts[..., None] * derivatives[:, None]
