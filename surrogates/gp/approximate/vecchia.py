"""The Vecchia likelihood: a product of the densities of single sites, each given a few preceding neighbors.

Each factor is the density of an ordinary Kriging error e = wᵀy with variance σ² v, v = wᵀ R w, so no mean is
estimated. The weights are optimal, so ∂v = wᵀ ∂R w and ∂e = -αᵀ ∂R w, where α = R⁻¹ (y - β) on the
neighbors. The Hessian is approximated by the Fisher information of independent normal errors.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.parallel import run_in_threads
from ..kernel_evaluation import select_implementation
from ..normalized_data import NormalizedData
from ..parameters import (
    MIN_VARIANCE,
    NOISE_TOLERANCE,
    NUGGET_INDEX,
    VARIANCE_INDEX,
    ModelSpec,
    ParameterSpace,
    compute_jitter,
    compute_nuggets,
    get_feature_parameters,
)
from ..warps import warp_with_derivatives
from .conditionals import compute_conditionals

# The jitter of 1,000 sites makes the hyperparameters suit matrices that are much larger than these blocks.
_JITTER = compute_jitter(1000)
_MAX_VARIANCE = NOISE_TOLERANCE**2 / _JITTER
_TASK_COUNT = 8


@dataclass(frozen=True)
class VecchiaResult:
    """The Vecchia likelihood at one point of the parameter space.

    Attributes
    ----------
    value, unpenalized_value : float
        The negative log likelihood, with and without the negative log prior.
    mean_absolute_error : float
        The mean of |e| over the blocks.
    information : ndarray
        The Fisher information of each entry of `parameters`, whether it is free or not.
    gradient, hessian : ndarray
        The derivatives of `value` with respect to `free_values`.
    """

    free_values: Floats
    parameters: Floats
    value: float
    unpenalized_value: float
    mean_absolute_error: float
    information: Floats
    gradient: Floats
    hessian: Floats


class VecchiaLikelihood:
    """The factors of the sites `targets`, given their `neighbors` from `find_preceding_neighbors`."""

    def __init__(
        self, spec: ModelSpec, normalized: NormalizedData, targets: Ints, neighbors: Ints, n_jobs: int | None
    ) -> None:
        self.space = ParameterSpace(spec, normalized)
        self._spec, self._n_jobs = spec, n_jobs
        blocks = np.column_stack([neighbors[:, ::-1], targets])[neighbors[:, 0] >= 0]
        self._chunks = []
        for chunk in np.array_split(blocks, min(_TASK_COUNT, len(blocks))):
            site_indices = np.unique(chunk[chunk >= 0])
            local_blocks = np.where(chunk >= 0, np.searchsorted(site_indices, chunk), -1)
            self._chunks.append((normalized.select_sites(site_indices), local_blocks))
        self._replicate_count = float(np.sum(normalized.run_counts[targets] - 1))
        self._replicate_squares = float(normalized.replicate_squares[targets].sum())
        self._run_count = len(blocks) + self._replicate_count

    def evaluate_likelihood(self, free_values: Floats) -> VecchiaResult:
        """Return the value and the derivatives at `free_values`."""
        space = self.space
        parameters = space.expand_free_values(free_values)
        tasks = [(parameters, *chunk) for chunk in self._chunks]
        results = run_in_threads(self._compute_factors, tasks, self._n_jobs)
        e, v, e_jacobian, v_jacobian = map(np.concatenate, zip(*results, strict=True))

        replicate_squares = self._replicate_squares * math.exp(-parameters[NUGGET_INDEX])
        squares = np.sum(e**2 / v) + replicate_squares
        optimal_variance = squares / self._run_count
        if space.is_variance_profiled:
            parameters[VARIANCE_INDEX] = math.log(np.clip(optimal_variance, MIN_VARIANCE, _MAX_VARIANCE))
        variance = math.exp(parameters[VARIANCE_INDEX])
        deviance = np.log(v).sum() + squares / variance + self._run_count * parameters[VARIANCE_INDEX]
        unpenalized_value = (deviance + self._replicate_count * parameters[NUGGET_INDEX]) / 2
        value = unpenalized_value + space.prior_precision @ (free_values - space.prior_mean) ** 2 / 2

        std = np.sqrt(variance * v)
        scores, score_jacobian = e / std, e_jacobian / std[:, None]
        log_variance_jacobian = v_jacobian / v[:, None]
        log_variance_jacobian[:, VARIANCE_INDEX] += 1
        gradient = scores @ score_jacobian + (1 - scores**2) @ log_variance_jacobian / 2
        hessian = score_jacobian.T @ score_jacobian + log_variance_jacobian.T @ log_variance_jacobian / 2
        noise_indices = np.array([NUGGET_INDEX, VARIANCE_INDEX])
        gradient[noise_indices] += (self._replicate_count - replicate_squares / variance) / 2
        hessian[np.ix_(noise_indices, noise_indices)] += self._replicate_count / 2
        if space.is_variance_profiled and MIN_VARIANCE < optimal_variance < _MAX_VARIANCE:
            variance_row = hessian[VARIANCE_INDEX]
            hessian -= np.outer(variance_row, variance_row) / variance_row[VARIANCE_INDEX]
        expansion = space.expansion_matrix
        return VecchiaResult(
            free_values,
            parameters,
            value,
            unpenalized_value,
            np.abs(e).mean(),
            hessian.diagonal(),
            gradient @ expansion + space.prior_precision * (free_values - space.prior_mean),
            expansion.T @ hessian @ expansion + np.diag(space.prior_precision),
        )

    def compute_derivatives(self, result: VecchiaResult) -> tuple[Floats, Floats]:
        return result.gradient, result.hessian

    def _compute_factors(
        self, parameters: Floats, normalized: NormalizedData, blocks: Ints
    ) -> tuple[Floats, ...]:
        """Return e and v for each of `blocks`, and their Jacobians with respect to all `parameters`."""
        kernel, warp_inputs = self._spec.kernel, self._spec.warp_inputs
        is_active = normalized.is_active | ~normalized.is_active.any()
        log_inverse_length_scales, warps, log_weights = get_feature_parameters(parameters)[:, is_active]
        if warp_inputs:
            warped = warp_with_derivatives(normalized.u[is_active], warps.copy())[::2]
        else:
            warped = normalized.u[None, is_active]
        scaled = warped * np.exp(log_inverse_length_scales)[:, None]
        input_jacobians = scaled.reshape(-1, len(normalized)).T.copy()
        weights = np.exp(log_weights) if kernel.is_product else np.empty(0)
        results = select_implementation(compute_conditionals, kernel.profile)(
            kernel.profile, weights, kernel.anova, len(warps), input_jacobians,
            compute_nuggets(normalized, parameters), _JITTER, normalized.y, blocks,
        )  # fmt: skip
        parameter_indices = np.flatnonzero(np.outer([True, warp_inputs, kernel.anova], is_active))
        jacobians = np.zeros((2, len(blocks), len(parameters)))
        jacobians[..., parameter_indices] = results[..., 2:]
        if normalized.noise_variance is None:
            jacobians[..., NUGGET_INDEX] = results[..., 1]
        else:
            jacobians[..., VARIANCE_INDEX] = -results[..., 1]
        return *results[..., 0], *jacobians
