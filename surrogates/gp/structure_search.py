"""Selection of the structure of a Gaussian process: its kernel, its warps and its trend."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._utils.arrays import Floats, Ints
from .candidates import Candidate
from .fitting import maximize_likelihood
from .kernels import KERNELS_BY_SMOOTHNESS, Exponential, Matern92
from .normalized_data import NormalizedData
from .parameters import NUGGET_INDEX, OUTPUT_WARP_INDEX, ModelSpec, ParameterSpace, get_feature_parameters
from .sites import Sites
from .trends import Trend, build_clipped_linear_trend, find_exact_trend


@dataclass(frozen=True)
class _SearchSettings:
    """The tuning constants of the structure search. Each MSE is a fraction of the output's variance.

    Attributes
    ----------
    max_anova_feature_count : int
        The limit on the active features for which ANOVA kernels are tried.
    score_margin : float
        A candidate whose score exceeds the best by more than this is not varied further.
    smoothness_origin_count : int
        The number of best candidates whose kernel smoothness is varied.
    min_output_warp : float
        A best candidate with a larger absolute output warp is also fitted without it.
    poor_fit_mse : float
        Above this error, the first fit is restarted with shorter length scales, and the best is not restarted
        with less noise.
    rough_fit_mse : float
        Above this error, a rough kernel and a linear trend are tried.
    exact_fit_mse : float
        Below this error, an interpolating polynomial trend is tried.
    min_sites_per_trend_term : int
        The number of sites for each term that a linear trend requires.
    max_length_scale_shift : float
        The limit on the difference in log length scale that an ANOVA fit inherits half of from a radial fit.
    length_scale_restart_shifts : tuple of float
        The reductions of the default log length scales for the restarts.
    min_nugget_to_jitter_ratio : float
        A fit with a smaller nugget counts as noise-free.
    nugget_restart_shift : float
        The reduction of the log nugget for the restart with less noise.
    """

    max_anova_feature_count: int = 60
    score_margin: float = 0.25
    smoothness_origin_count: int = 2
    min_output_warp: float = 0.1
    poor_fit_mse: float = 0.2
    rough_fit_mse: float = 0.01
    exact_fit_mse: float = 1e-4
    min_sites_per_trend_term: int = 5
    max_length_scale_shift: float = 3
    length_scale_restart_shifts: tuple[float, ...] = (1.5, 3.0)
    min_nugget_to_jitter_ratio: float = 10
    nugget_restart_shift: float = 10


_SETTINGS = _SearchSettings()


class StructureSearch:
    """A greedy search within `largest_spec`, the largest structure that the user's arguments allow.

    Most fits are warm-started from an earlier one. `select_kernel` and `select_trend` say whether the kernel
    and the trend may change.
    """

    def __init__(
        self,
        largest_spec: ModelSpec,
        select_kernel: bool,
        select_trend: bool,
        advance_progress: Callable[[], object],
    ) -> None:
        self._largest_spec, self._advance_progress = largest_spec, advance_progress
        self._select_kernel, self._select_trend = select_kernel, select_trend
        self._unwarped_spec = replace(largest_spec, warp_inputs=False, warp_output=False)
        self._candidates: list[Candidate] = []

    def fit_baseline(
        self, normalized: NormalizedData, trend: Trend, sites: Sites, group_labels: Ints | None
    ) -> Candidate:
        """Fit the initial kernel without warps."""
        optimum = maximize_likelihood(self._unwarped_spec, normalized)
        return _restart_with_shorter_length_scales(Candidate(optimum, trend, sites, group_labels))

    def rank_candidates(
        self, normalized: NormalizedData, trend: Trend, sites: Sites, group_labels: Ints | None
    ) -> list[Candidate]:
        """Run the search on `normalized`, and return all the fitted candidates, best first."""
        baseline = self.fit_baseline(normalized, trend, sites, group_labels)
        self._candidates = [baseline]
        if not np.ptp(normalized.y):
            return self._candidates
        if self._largest_spec != self._unwarped_spec:
            self._add_candidate(baseline, self._largest_spec, baseline.parameters)
        if self._select_kernel:
            if 1 < normalized.is_active.sum() <= _SETTINGS.max_anova_feature_count:
                self._add_anova_candidate(self._candidates[-1], baseline)
            origins = sorted(self._candidates)[: _SETTINGS.smoothness_origin_count]
            for origin in origins:
                if origin.score < origins[0].score + _SETTINGS.score_margin:
                    self._vary_smoothness(origin)

        best = min(self._candidates)
        if abs(best.parameters[OUTPUT_WARP_INDEX]) > _SETTINGS.min_output_warp:
            unwarped = self._add_candidate(best, replace(best.spec, warp_output=False), best.parameters)
            if self._select_kernel and unwarped.score < best.score + _SETTINGS.score_margin / 2:
                self._vary_smoothness(unwarped)

        best, *others = sorted(self._candidates)
        is_nearly_exact = best.relative_mse < _SETTINGS.exact_fit_mse
        if self._select_trend and is_nearly_exact and (exact_trend := find_exact_trend(sites.X, sites.y)):
            return [baseline.refit_with_trend(exact_trend)]
        best = _restart_with_less_noise(best)
        self._candidates = [best, *others]
        if best.relative_mse > _SETTINGS.rough_fit_mse:
            self._add_robust_candidates(best)
        return sorted(self._candidates)

    def _add_candidate(
        self, origin: Candidate, spec: ModelSpec, initial_parameters: Floats | None, is_distant: bool = False
    ) -> Candidate:
        self._candidates.append(origin.refit_with_spec(spec, initial_parameters, is_distant))
        self._advance_progress()
        return self._candidates[-1]

    def _add_anova_candidate(self, warped: Candidate, baseline: Candidate) -> None:
        """Start near the prior mean, because a radial fit's parameters can lead to a poor local optimum."""
        spec = replace(self._largest_spec, kernel=Matern92(anova=True))
        parameters = ParameterSpace(spec, baseline.normalized).create_default_parameters()
        parameters[OUTPUT_WARP_INDEX] = warped.parameters[OUTPUT_WARP_INDEX]
        log_inverse_length_scales, limit = (
            get_feature_parameters(parameters)[0],
            _SETTINGS.max_length_scale_shift,
        )
        shifts = get_feature_parameters(baseline.parameters)[0] - log_inverse_length_scales
        log_inverse_length_scales += shifts.clip(-limit, limit) / 2
        self._add_candidate(baseline, spec, parameters, is_distant=True)

    def _add_robust_candidates(self, best: Candidate) -> None:
        """Try a rough kernel and a linear trend, for data that `best` fits only approximately."""
        normalized, finalists = best.normalized, [best]
        allows_anova = normalized.is_active.sum() <= _SETTINGS.max_anova_feature_count
        if self._select_kernel and normalized.noise_variance is None and allows_anova:
            # This kernel often suits laboratory data, and the greedy steps seldom reach it from a smooth one.
            kernel = Exponential(anova=True, isotropic=True)
            spec = replace(self._largest_spec, kernel=kernel, warp_output=False)
            finalists.append(self._add_candidate(best, spec, None))
        term_count = normalized.feature_count + 1
        if self._select_trend and len(normalized) > _SETTINGS.min_sites_per_trend_term * term_count:
            trend = build_clipped_linear_trend(best.sites.X)
            self._candidates += [
                finalist.refit_with_trend(trend)
                for finalist in finalists
                if finalist.score < best.score + _SETTINGS.score_margin
            ]

    def _vary_smoothness(self, origin: Candidate) -> None:
        """Try smoother kernels than that of `origin` while the score improves, or else rougher ones."""
        index, best = KERNELS_BY_SMOOTHNESS.index(type(origin.spec.kernel)), origin
        for kernel_types in (KERNELS_BY_SMOOTHNESS[index + 1 :], KERNELS_BY_SMOOTHNESS[:index][::-1]):
            for kernel_type in kernel_types:
                spec = replace(best.spec, kernel=kernel_type(anova=origin.spec.kernel.anova))
                trial = self._add_candidate(best, spec, best.parameters)
                if not trial < best:
                    break
                best = trial
            if best is not origin:
                return


def _restart_with_shorter_length_scales(candidate: Candidate) -> Candidate:
    """Restart a poor `candidate`, which may have attributed high-frequency structure to noise."""
    space, shifts = candidate.optimum.likelihood.space, _SETTINGS.length_scale_restart_shifts
    sites_per_axis = len(candidate.normalized) ** (1 / max(space.length_scale_count, 1))
    for shift in shifts:
        # In many dimensions, no design is dense enough to resolve such short length scales.
        is_resolvable = sites_per_axis > np.exp(shift - shifts[0])
        if space.length_scale_count and is_resolvable and candidate.relative_mse > _SETTINGS.poor_fit_mse:
            parameters = space.create_default_parameters()
            get_feature_parameters(parameters)[0] += shift
            candidate = candidate.restart_fit(parameters)
    return candidate


def _restart_with_less_noise(candidate: Candidate) -> Candidate:
    """Restart a good `candidate` with a smaller nugget, which may have absorbed a weak input's effect."""
    min_nugget = _SETTINGS.min_nugget_to_jitter_ratio * candidate.optimum.likelihood.jitter
    has_estimated_noise = (
        candidate.normalized.noise_variance is None
        and np.exp(candidate.parameters[NUGGET_INDEX]) > min_nugget
    )
    if not has_estimated_noise or candidate.relative_mse > _SETTINGS.poor_fit_mse:
        return candidate
    parameters = candidate.parameters.copy()
    parameters[NUGGET_INDEX] -= _SETTINGS.nugget_restart_shift
    return candidate.restart_fit(parameters, is_distant=True)
