"""Refinement of the pilot's length scales, warps, noise and kernel by the Vecchia likelihood of all sites."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.parallel import show_progress
from ..._utils.thread_limits import single_blas_thread
from ..kernels import KERNELS_BY_SMOOTHNESS, Exponential, Kernel
from ..optimizers import minimize_newton
from ..parameters import OUTPUT_WARP_INDEX, get_feature_parameters
from .estimation import PILOT_SITE_COUNT, GlobalEstimate
from .ordering import compute_maximin_order, find_preceding_neighbors
from .vecchia import VecchiaLikelihood, VecchiaResult


@dataclass(frozen=True)
class _RefinementSettings:
    """The tuning constants of the refinement. Each error is a mean absolute error over the output's range.

    Attributes
    ----------
    head_size, neighbor_count : int
        The number of sites in maximin order, and the size of a conditioning set.
    min_tail_size, max_tail_size, tail_element_count : int
        The range of the number of sites at the end of the order whose factors are used, and the target of
        that number times the number of kernel parameters.
    tolerance, max_step_count : float, int
        The stopping criteria of `minimize_newton`.
    max_initial_log_ratio : float
        How far an initial log inverse length scale may be below the largest, and a log weight below 0.
    max_round_count : int
        The limit on the rounds of neighbor search and optimization.
    direction_tolerance : float
        The change in the direction of the inverse length scales below which no further round follows.
    validation_size, validation_neighbor_count : int
        The sites, and their neighbors, on which the pilot and the refined estimate are compared.
    exact_fit_error : float
        Below this error, the pilot counts as nearly exact.
    max_pilot_error_ratio, max_exact_pilot_error_ratio : float
        The pilot is kept below this ratio of its error to the refined estimate's. The second applies to a
        nearly exact pilot.
    noisy_fit_error : float
        Above this error, the exponential kernel is always tried.
    min_information, min_relevance_ratio : float
        A feature may be pruned if the Fisher information of its log length scale is below the first, and the
        largest inverse length scale exceeds its own by the second.
    """

    head_size: int = 600
    neighbor_count: int = 40
    min_tail_size: int = 1200
    max_tail_size: int = 3000
    tail_element_count: int = 16_000
    tolerance: float = 0.5
    max_step_count: int = 10
    max_initial_log_ratio: float = 4.0
    max_round_count: int = 3
    direction_tolerance: float = 0.1
    validation_size: int = 400
    validation_neighbor_count: int = 100
    exact_fit_error: float = 1e-5
    max_pilot_error_ratio: float = 0.8
    max_exact_pilot_error_ratio: float = 2.0
    noisy_fit_error: float = 5e-3
    min_information: float = 12.0
    min_relevance_ratio: float = 3


_SETTINGS = _RefinementSettings()


def refine_estimate(
    pilot: GlobalEstimate, order: Ints, select_kernel: bool, n_jobs: int | None
) -> GlobalEstimate:
    """Refit `pilot` to the sites in the random `order`. `select_kernel` also varies the smoothness."""
    if len(order) <= PILOT_SITE_COUNT or not np.ptp(pilot.normalized.y):
        return pilot
    with single_blas_thread, show_progress("Vecchia likelihood") as advance_progress:
        best = _clip_initial_length_scales(pilot)
        for round_index in range(_SETTINGS.max_round_count):
            advance_progress()
            previous_direction = _compute_relevance_direction(best)
            conditioning = _ConditioningSets.from_estimate(
                best, order, _SETTINGS.head_size, _compute_tail_size(best), _SETTINGS.neighbor_count, n_jobs
            )
            best, result = conditioning.maximize_likelihood(best)
            if not round_index and _is_pilot_better(pilot, best, order, n_jobs):
                return pilot
            if (pruned := conditioning.prune_features(best, result)) is not best:
                best, result = conditioning.maximize_likelihood(pruned)
            if select_kernel:
                best = conditioning.select_smoothness(best, result)
            change = np.linalg.norm(_compute_relevance_direction(best) - previous_direction)
            if change < _SETTINGS.direction_tolerance:
                break
        return best


def _compute_tail_size(estimate: GlobalEstimate) -> int:
    parameter_count = len(estimate.active_features) * (1 + estimate.spec.kernel.is_product)
    tail_size = _SETTINGS.tail_element_count // parameter_count
    return min(max(tail_size, _SETTINGS.min_tail_size), _SETTINGS.max_tail_size)


def _compute_relevance_direction(estimate: GlobalEstimate) -> Floats:
    # The square root increases the influence of weak features.
    relevances = np.sqrt(estimate.metric_transform.inverse_length_scales)
    return relevances / (np.linalg.norm(relevances) or 1)


def _is_pilot_better(pilot: GlobalEstimate, refined: GlobalEstimate, order: Ints, n_jobs: int | None) -> bool:
    """Compare `pilot` and `refined` on larger neighborhoods than those of the likelihood.

    For a very smooth function, small blocks favor length scales at which larger blocks are ill-conditioned.
    """

    def compute_error(estimate: GlobalEstimate) -> float:
        conditioning = _ConditioningSets.from_estimate(
            estimate, order, 1, _SETTINGS.validation_size, _SETTINGS.validation_neighbor_count, n_jobs
        )
        return conditioning.evaluate_estimate(estimate).mean_absolute_error

    pilot_error, refined_error = compute_error(pilot), compute_error(refined)
    is_exact = pilot_error < _SETTINGS.exact_fit_error
    max_ratio = _SETTINGS.max_exact_pilot_error_ratio if is_exact else _SETTINGS.max_pilot_error_ratio
    return pilot_error < refined_error * max_ratio


def _clip_initial_length_scales(estimate: GlobalEstimate) -> GlobalEstimate:
    """Bound the log inverse length scales and the log weights of `estimate` from below.

    A feature that the pilot's subsample found inactive may still matter, but the likelihood gradient vanishes
    for an inactive feature.
    """
    if estimate.spec.kernel.length_scales is not None:
        return estimate
    parameters, limit = estimate.parameters.copy(), _SETTINGS.max_initial_log_ratio
    log_inverse_length_scales, _, log_weights = get_feature_parameters(parameters)
    log_inverse_length_scales[:] = np.maximum(
        log_inverse_length_scales, log_inverse_length_scales.max() - limit
    )
    log_weights[:] = np.maximum(log_weights, -limit)
    return replace(estimate, parameters=parameters)


@dataclass(frozen=True)
class _ConditioningSets:
    """The sites whose factors enter the likelihood, and the neighbors of each."""

    targets: Ints
    neighbors: Ints
    n_jobs: int | None

    @classmethod
    def from_estimate(
        cls,
        estimate: GlobalEstimate,
        order: Ints,
        head_size: int,
        tail_size: int,
        neighbor_count: int,
        n_jobs: int | None,
    ) -> _ConditioningSets:
        """Use the first `head_size` and the last `tail_size` sites of `order`.

        The head, in maximin order, determines the large-scale shape. The tail's neighbors are as close as
        those of a new row.
        """
        points, head_size = (
            estimate.transform_sites(estimate.metric_transform, order),
            min(head_size, len(order)),
        )
        permutation = np.r_[compute_maximin_order(points[:head_size]), head_size : len(order)]
        points[:head_size], order = points[permutation[:head_size]], order[permutation]
        targets = np.r_[1:head_size, max(head_size, len(order) - tail_size) : len(order)]
        neighbors = find_preceding_neighbors(points, targets, neighbor_count, n_jobs)
        return cls(order[targets], np.where(neighbors >= 0, order[neighbors], -1), n_jobs)

    def evaluate_estimate(self, estimate: GlobalEstimate) -> VecchiaResult:
        likelihood = self._create_likelihood(estimate)
        return likelihood.evaluate_likelihood(likelihood.space.extract_free_values(estimate.parameters))

    def maximize_likelihood(self, initial: GlobalEstimate) -> tuple[GlobalEstimate, VecchiaResult]:
        """Optimize from `initial`, whose output warp stays fixed."""
        result, _ = minimize_newton(
            self._create_likelihood(initial),
            self.evaluate_estimate(initial),
            _SETTINGS.tolerance,
            _SETTINGS.max_step_count,
        )
        parameters = result.parameters.copy()
        parameters[OUTPUT_WARP_INDEX] = initial.parameters[OUTPUT_WARP_INDEX]
        return replace(initial, parameters=parameters), result

    def prune_features(self, estimate: GlobalEstimate, result: VecchiaResult) -> GlobalEstimate:
        """Deactivate the weakest features of `estimate`, at a cost of up to 1 in log likelihood each."""
        features, kernel = estimate.active_features, estimate.spec.kernel
        if len(features) < 2 or kernel.isotropic or kernel.length_scales is not None:
            return estimate
        relevances = estimate.metric_transform.inverse_length_scales[features]
        # Low information is not enough, because an important rare category may be absent from all factors.
        has_low_relevance = (result.information[features] < _SETTINGS.min_information) & (
            _SETTINGS.min_relevance_ratio * relevances < relevances.max()
        )
        candidates = features[has_low_relevance][np.argsort(relevances[has_low_relevance])]

        def deactivate_features(count: int) -> GlobalEstimate:
            is_active = estimate.normalized.is_active.copy()
            is_active[candidates[:count]] = False
            return replace(estimate, normalized=replace(estimate.normalized, is_active=is_active))

        def exceeds_cost(count: int) -> bool:
            pruned_result = self.evaluate_estimate(deactivate_features(count))
            return pruned_result.unpenalized_value > result.unpenalized_value + count

        pruned_count = bisect_left(range(1, len(candidates) + 1), True, key=exceeds_cost)
        return deactivate_features(pruned_count) if pruned_count else estimate

    def select_smoothness(self, origin: GlobalEstimate, result: VecchiaResult) -> GlobalEstimate:
        """Try rougher kernels than that of `origin` while the likelihood improves, or else smoother ones."""
        best, kernel = origin, origin.spec.kernel
        index = KERNELS_BY_SMOOTHNESS.index(type(kernel))
        untried_types = set(KERNELS_BY_SMOOTHNESS) - {type(kernel)}

        def try_kernel(kernel_type: type[Kernel]) -> bool:
            """Fit `kernel_type`, keep it if it improves the likelihood, and return whether it did."""
            nonlocal best, result
            untried_types.remove(kernel_type)
            spec = replace(best.spec, kernel=kernel_type(separable=kernel.separable, anova=kernel.anova))
            trial, trial_result = self.maximize_likelihood(replace(best, spec=spec))
            if is_better := trial_result.value < result.value:
                best, result = trial, trial_result
            return is_better

        for kernel_types in (KERNELS_BY_SMOOTHNESS[:index][::-1], KERNELS_BY_SMOOTHNESS[index + 1 :]):
            if list(takewhile(try_kernel, kernel_types)):
                break
        # Every kernel but the roughest can attribute fine detail to noise.
        if Exponential in untried_types and result.mean_absolute_error > _SETTINGS.noisy_fit_error:
            try_kernel(Exponential)
        return best

    def _create_likelihood(self, estimate: GlobalEstimate) -> VecchiaLikelihood:
        return VecchiaLikelihood(
            estimate.spec, estimate.normalized, self.targets, self.neighbors, self.n_jobs
        )
