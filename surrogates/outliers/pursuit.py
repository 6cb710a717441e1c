"""Relevance pursuit (Ament et al., 2024): the rows that a small Gaussian process predicts worst."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtri

from .._utils.arrays import Bools, Floats, Ints
from .._utils.linalg import cholesky_with_jitter
from ..gp.covariance import compute_kernel_sums
from ..gp.fitting import maximize_likelihood
from ..gp.kernel_evaluation import select_implementation
from ..gp.kernels import Matern52
from ..gp.likelihood import build_correlation_triangle
from ..gp.normalized_data import NormalizedData
from ..gp.parameters import NUGGET_INDEX, OUTPUT_WARP_INDEX, ModelSpec, ParameterSpace, get_feature_parameters
from ..gp.sites import Sites
from ..gp.trends import parse_trend
from ..gp.warps import warp_with_derivatives
from .robust_statistics import estimate_output_spread


@dataclass(frozen=True)
class _PursuitSettings:
    """The tuning constants of the pursuit.

    Attributes
    ----------
    min_score, min_severity : float
        The absolute score of a suspect, and its product with the error, exceed these values.
    max_suspect_fraction : float
        The limit on the rows that are excluded from a block.
    max_round_count : int
        The limit on the alternations between the pursuit and the estimation of the hyperparameters.
    min_initial_error : float
        The error, in spreads, that counts as large in the first round.
    initial_fraction : float
        The fraction of the rows, with the lowest scores, on which they are first estimated.
    min_rows_per_feature_for_warps : int
        With fewer rows, counting two extra features, warps would overfit the rows that are not excluded.
    block_size : int
        The most rows that predict each other, or on which the hyperparameters are estimated.
    initial_nugget, min_nugget : float
        The noise variance over the process variance in the first round, and its lower bound afterwards, which
        keeps the rank-one updates stable.
    max_output : float
        The limit on the distance of an output from the median, in spreads. An absurd value would otherwise
        absorb the digits of the others.
    """

    min_score: float = 3.5
    min_severity: float = 0.35
    max_suspect_fraction: float = 0.2
    max_round_count: int = 3
    min_initial_error: float = 1.0
    initial_fraction: float = 0.88
    min_rows_per_feature_for_warps: int = 6
    block_size: int = 200
    initial_nugget: float = 0.02
    min_nugget: float = 1e-8
    max_output: float = 1e3


_SETTINGS = _PursuitSettings()
_KERNEL = Matern52()
_PROFILE, _RADIAL_WEIGHTS = _KERNEL.profile, np.empty(0)
_JITTER_MULTIPLES = np.array([0, 1e2, 1e4, 1e8])


@dataclass(frozen=True)
class Block:
    """Nearby rows, each predicted from the others that the pursuit did not exclude.

    Attributes
    ----------
    row_indices : ndarray of shape (m,)
        The rows of the block.
    points : ndarray of shape (m, d)
        Their warped inputs, divided by the length scales.
    predictions, errors : ndarray of shape (m,)
        The predictions and their errors, for the warped output divided by its spread.
    scores : ndarray of shape (m,)
        The errors over their predicted standard deviations, scaled to a robust standard deviation of 1.
    is_suspect : ndarray of shape (m,)
        Whether a row was excluded, and has an error that is large enough to matter.
    """

    row_indices: Ints
    points: Floats
    predictions: Floats
    errors: Floats
    scores: Floats
    is_suspect: Bools

    @property
    def severities(self) -> Floats:
        """The product of score and error. A small error ruins a fit whose other errors are far smaller."""
        return self.scores * self.errors


@dataclass(frozen=True)
class UnitProcess:
    """All rows on the scales of fixed hyperparameters, under a process of unit variance."""

    points: Floats
    targets: Floats
    nuggets: Floats

    @classmethod
    def from_parameters(cls, normalized: NormalizedData, parameters: Floats, weights: Floats) -> UnitProcess:
        log_inverse_length_scales, warps, _ = get_feature_parameters(parameters)
        targets = warp_with_derivatives(normalized.y[None], parameters[OUTPUT_WARP_INDEX:])[0, 0]
        return cls(
            warp_with_derivatives(normalized.u, warps)[0].T * np.exp(log_inverse_length_scales),
            (targets - np.median(targets)) / (estimate_output_spread(targets) or 1),
            np.maximum(math.exp(parameters[NUGGET_INDEX]) / weights, _SETTINGS.min_nugget),
        )

    def compute_precision(self, rows: Ints) -> Floats:
        # The added constant is the prior variance of the mean.
        covariance = 1 + build_correlation_triangle(_PROFILE, _RADIAL_WEIGHTS, self.points[rows].T.copy())
        diagonal = 2 + self.nuggets[rows]
        factor = cholesky_with_jitter(covariance, diagonal, _JITTER_MULTIPLES, _SETTINGS.min_nugget, True)
        triangle = lapack.dpotri(factor, lower=True)[0]
        return triangle + np.tril(triangle, -1).T

    def compute_residuals(self, rows: Ints) -> Floats:
        """Return the error at every row of the prediction from `rows`."""
        alpha, z = self.compute_precision(rows) @ self.targets[rows], self.points.T.copy()
        sums = select_implementation(compute_kernel_sums, _PROFILE)(
            _PROFILE, _RADIAL_WEIGHTS, z.take(rows, axis=1), z, alpha, np.empty((1, len(rows)))
        )
        return self.targets - sums - alpha.sum()


def find_suspects(X: Floats, y: Floats, weights: Floats, is_suspected: bool) -> Iterator[Block]:
    """Yield blocks of nearby rows with their suspects, those with the largest errors first.

    `y` must have a positive spread. Without `is_suspected`, nothing is yielded if the first round finds no
    large error.
    """
    y = np.clip((y - np.median(y)) / estimate_output_spread(y), -_SETTINGS.max_output, _SETTINGS.max_output)
    sites = Sites(X, y, np.ones(len(y)), np.zeros(len(y)), None, np.arange(len(y)))
    all_sites = NormalizedData.from_sites(sites, parse_trend("constant", X))
    sample = all_sites.subsample_sites(_SETTINGS.block_size)
    allows_warps = len(y) >= _SETTINGS.min_rows_per_feature_for_warps * (X.shape[1] + 2)
    spec = ModelSpec(_KERNEL, allows_warps, allows_warps, use_priors=True)
    # The first round uses the prior's hyperparameters, which no outlier can distort.
    parameters = ParameterSpace(spec, sample).create_default_parameters()
    parameters[NUGGET_INDEX] = math.log(_SETTINGS.initial_nugget)
    sample_weights, rows = weights[sample.site_indices], np.arange(len(sample))
    block = pursue_in_block(UnitProcess.from_parameters(sample, parameters, sample_weights), rows)
    if not is_suspected and not (np.abs(block.errors[block.is_suspect]) > _SETTINGS.min_initial_error).any():
        return
    is_regular = ~block.is_suspect & (
        np.abs(block.scores) <= np.quantile(np.abs(block.scores), _SETTINGS.initial_fraction)
    )
    for _ in range(_SETTINGS.max_round_count):
        regular_y = sample.y[is_regular]
        offset, scale = regular_y.min(), np.ptp(regular_y) or 1
        rescaled = replace(sample, y=(sample.y - offset) / scale)
        parameters = maximize_likelihood(
            spec, rescaled.select_sites(rows[is_regular]), parameters
        ).result.parameters
        block = pursue_in_block(UnitProcess.from_parameters(rescaled, parameters, sample_weights), rows)
        was_regular, is_regular = is_regular, ~block.is_suspect
        if is_regular.all() or (is_regular == was_regular).all():
            break
    if len(sample) == len(y):
        yield block
        return
    process = UnitProcess.from_parameters(
        replace(all_sites, y=(all_sites.y - offset) / scale), parameters, weights
    )
    errors = np.abs(process.compute_residuals(sample.site_indices[is_regular])) * np.sqrt(weights)
    for rows in sorted(_partition_rows(process.points), key=lambda rows: -errors[rows].max()):
        yield pursue_in_block(process, rows)


def _partition_rows(points: Floats) -> list[Ints]:
    """Split the rows at the median of their widest coordinate, until no block exceeds `block_size`."""
    blocks, pending = [], [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if len(rows) <= _SETTINGS.block_size:
            blocks.append(rows)
        else:
            coordinates = points[rows, points[rows].std(axis=0).argmax()]
            pending += np.array_split(rows[np.argpartition(coordinates, len(rows) // 2)], 2)
    return blocks


def pursue_in_block(process: UnitProcess, rows: Ints) -> Block:
    """Repeatedly exclude the row with the largest score, by a rank-one update of the precision matrix.

    Outliers mask each other, so the result is the last step whose score was significant (Rosner, 1983).
    """
    precision, y = process.compute_precision(rows), process.targets[rows]
    alpha, diagonal = precision @ y, precision.diagonal().copy()
    step_count = math.ceil(_SETTINGS.max_suspect_fraction * len(y))
    updates, all_scores, inverse_stds = np.zeros((3, step_count + 1, len(y)))
    order = np.zeros(step_count + 1, dtype=np.intp)
    for step in range(step_count + 1):
        inverse_stds[step] = np.sqrt(np.maximum(diagonal, 1e-100))
        all_scores[step] = alpha / inverse_stds[step]
        order[step] = worst = np.abs(all_scores[step]).argmax()
        updates[step] = (precision[worst] - updates[:step, worst] @ updates[:step]) / inverse_stds[
            step, worst
        ]
        alpha, diagonal = alpha - updates[step] * all_scores[step, worst], diagonal - updates[step] ** 2
        diagonal[worst] = np.inf
    # The excluded rows have scores of 0, and are taken to lie above the median.
    ordered, steps = np.sort(np.abs(all_scores), axis=1), np.arange(step_count + 1)
    stds = np.maximum(ordered[steps, steps + len(y) // 2] / ndtri(0.75), 1e-100)
    max_scores = ordered[:-1, -1] / stds[:-1]
    severities = max_scores * ordered[:-1, -1] / inverse_stds[steps, order][:-1]
    is_significant = (max_scores > _SETTINGS.min_score) & (severities > _SETTINGS.min_severity)
    count = np.flatnonzero(is_significant).max(initial=-1) + 1
    excluded, scores = order[:count], all_scores[count]
    errors, covariance = scores / inverse_stds[count], np.linalg.inv(precision[np.ix_(excluded, excluded)])
    errors[excluded] = covariance @ (precision[excluded] @ y)
    scores[excluded] = errors[excluded] / np.sqrt(np.abs(covariance.diagonal()))
    scores /= stds[count]
    is_suspect = np.isin(np.arange(len(y)), excluded) & (np.abs(scores) > _SETTINGS.min_score)
    is_suspect &= scores * errors > _SETTINGS.min_severity
    return Block(rows, process.points[rows], y - errors, errors, scores, is_suspect)
