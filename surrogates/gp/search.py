"""The dense fit: from the arguments of `Kriging` and the training data to a posterior."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.utils import check_random_state

from .._utils.arrays import Ints, find_first_indices
from .._utils.parallel import show_progress
from .._utils.parameter_checks import Auto, check_choice, is_auto, is_number
from .._utils.thread_limits import single_blas_thread
from ..data.duplicates import find_distinct_rows
from ..data.training_data import TrainingData
from .candidates import Candidate
from .kernels import Kernel, KernelLike, Matern52, parse_kernel
from .light_sites import resolve_light_sites
from .near_duplicates import NearDuplicateKind, classify_near_duplicates
from .normalized_data import NormalizedData
from .optimizers import minimize_cmaes, minimize_lbfgs
from .parameters import ModelSpec
from .posterior import Posterior
from .sites import Sites
from .structure_search import StructureSearch
from .trends import PolynomialTrend, Trend, TrendLike, parse_trend

type OptimizerName = Literal["auto", "lbfgs", "cmaes"]
type WarpOption = Literal["auto", False]

MAX_SITE_COUNT = 10_000


@dataclass(frozen=True)
class _DenseFitSettings:
    """The tuning constants of the dense fit.

    Attributes
    ----------
    search_site_count : int
        The limit on the sites for the structure search.
    min_sites_per_trend_term : int
        The minimum size of the search's subsample for each trend term, which overrides that limit.
    finalist_count, finalist_site_count : int
        The number of best candidates that are compared again, and the limit on the sites for that.
    min_threaded_site_count : int
        From this many sites on, LAPACK benefits from several threads.
    max_warped_feature_count : int
        The limit on the features for which input warps are tried.
    max_mean_run_count : float
        The output is warped only below this mean number of runs for each site, because the warp of a mean is
        not the mean of the warped replicates.
    min_warped_level_count : int
        The number of distinct outputs that an output warp requires.
    min_correlated_noise_ratio : float
        Replicates count as correlated if the fitted variance of their means exceeds the variance of means of
        independent runs by this factor.
    """

    search_site_count: int = 600
    min_sites_per_trend_term: int = 4
    finalist_count: int = 3
    finalist_site_count: int = 2000
    min_threaded_site_count: int = 1500
    max_warped_feature_count: int = 60
    max_mean_run_count: float = 2
    min_warped_level_count: int = 4
    min_correlated_noise_ratio: float = 1.5


_SETTINGS = _DenseFitSettings()


@dataclass(frozen=True)
class KrigingOptions:
    """The arguments of `Kriging` that affect the fit, and whether near-duplicate rows are one site."""

    kernel: KernelLike = "auto"
    trend: TrendLike | PolynomialTrend = "auto"
    noise: Auto | float = "auto"
    warp: WarpOption = "auto"
    optimizer: OptimizerName = "auto"
    random_state: int | None = 0
    merge_near_duplicates: Auto | bool = "auto"

    def __post_init__(self) -> None:
        if not is_auto(self.noise) and not (is_number(self.noise) and float(self.noise) >= 0):
            raise ValueError(f"noise must be 'auto' or a variance of 0 or more, not {self.noise!r}.")
        check_choice("warp", self.warp, ["auto", False])
        check_choice("optimizer", self.optimizer, ["auto", "cmaes", "lbfgs"])

    def resolve_near_duplicates(
        self, data: TrainingData, max_site_count: float = MAX_SITE_COUNT
    ) -> KrigingOptions:
        """Decide `merge_near_duplicates` from `data`, and set `noise` to 0 if those rows are noise-free.

        They are merged whatever their outputs if there would otherwise be more than `max_site_count` sites.
        """
        if not is_auto(self.merge_near_duplicates):
            return self
        kind = NearDuplicateKind.COPIES
        is_noise_estimated = is_auto(self.noise) and data.noise_variance is None
        if is_noise_estimated and (
            len(data) <= max_site_count or len(find_distinct_rows(data.X)[0]) <= max_site_count
        ):
            kind = classify_near_duplicates(data)
        noise = 0.0 if kind is NearDuplicateKind.NOISE_FREE_RUNS else self.noise
        return replace(self, noise=noise, merge_near_duplicates=kind is NearDuplicateKind.COPIES)

    def create_sites(self, data: TrainingData) -> Sites:
        options = self.resolve_near_duplicates(data)
        return Sites.from_data(data, options.noise, bool(options.merge_near_duplicates))


def fit_posterior(data: TrainingData, options: KrigingOptions) -> tuple[Posterior, Sites]:
    """Return the best posterior for `data`, and its sites, whose replicates may have been collapsed."""
    best = fit_candidates(data, options, 1)[0]
    likelihood, result = best.optimum.likelihood, best.optimum.result
    optimizer = (
        "cmaes" if is_auto(options.optimizer) and not best.spec.kernel.is_smooth else options.optimizer
    )
    if is_auto(optimizer) or not len(result.free_values):
        return best.posterior, best.sites
    with single_blas_thread:
        if optimizer == "lbfgs":
            result = minimize_lbfgs(likelihood, result)
        else:
            result = minimize_cmaes(likelihood, result, check_random_state(options.random_state))
        return Posterior.from_likelihood(likelihood, result, best.trend, best.sites), best.sites


def fit_candidates(data: TrainingData, options: KrigingOptions, max_count: int) -> list[Candidate]:
    """Return up to `max_count` candidates of different structures, fitted to all sites, best first."""
    kernel = parse_kernel(options.kernel, data.X.shape[1])
    sites = options.create_sites(data)
    if len(sites) > MAX_SITE_COUNT:
        raise ValueError(
            f"X has {len(sites):,} distinct rows, and Kriging takes up to {MAX_SITE_COUNT:,} because its "
            "memory grows quadratically. Use VecchiaGP, LocalGP or ClusterKriging."
        )
    trend = parse_trend(options.trend, sites.X)
    group_labels = None if data.groups is None else data.groups[find_first_indices(sites.site_index_by_row)]
    largest_spec = _create_largest_spec(kernel, trend, sites, options)
    stages = [
        (_SETTINGS.finalist_site_count, max(max_count, _SETTINGS.finalist_count)),
        (MAX_SITE_COUNT, max_count),
    ]
    with show_progress("Kriging") as advance_progress:
        with single_blas_thread:
            search = StructureSearch(largest_spec, kernel is None, is_auto(options.trend), advance_progress)
            sites = resolve_light_sites(
                sites,
                lambda trial: search.fit_baseline(
                    _subsample_for_search(trial, trend), trend, trial, group_labels
                ),
            )
            candidates = search.rank_candidates(
                _subsample_for_search(sites, trend), trend, sites, group_labels
            )
            candidates = _fit_correlated_replicates(search, trend, sites, group_labels) or candidates
        for max_site_count, candidate_count in stages:
            site_count = min(max_site_count, len(sites))
            if len(candidates[0].normalized) < site_count:
                with single_blas_thread if site_count < _SETTINGS.min_threaded_site_count else nullcontext():
                    candidates = sorted(
                        candidate.refit_with_sites(site_count) for candidate in candidates[:candidate_count]
                    )
                advance_progress()
    return candidates[:max_count]


def _fit_correlated_replicates(
    search: StructureSearch, trend: Trend, sites: Sites, group_labels: Ints | None
) -> list[Candidate]:
    """Return fits to the means of the replicates if their noise is correlated, or else an empty list.

    A fit that assumes independent replicates would reproduce the shared noise with very short length scales.
    """
    if not sites.variance_of_means:
        return []
    means = sites.collapse_replicates()
    min_variance = _SETTINGS.min_correlated_noise_ratio * sites.variance_of_means
    arguments = _subsample_for_search(means, trend), trend, means, group_labels
    if search.fit_baseline(*arguments).mean_noise_variance <= min_variance:
        return []
    candidates = search.rank_candidates(*arguments)
    return [candidate for candidate in candidates if candidate.mean_noise_variance > min_variance]


def _subsample_for_search(sites: Sites, trend: Trend) -> NormalizedData:
    normalized = NormalizedData.from_sites(sites, trend)
    if len(sites) <= _SETTINGS.search_site_count:
        return normalized
    min_site_count = _SETTINGS.min_sites_per_trend_term * normalized.trend_matrix.shape[1]
    return normalized.subsample_sites(max(min(_SETTINGS.search_site_count, len(sites) // 2), min_site_count))


def _create_largest_spec(
    kernel: Kernel | None, trend: Trend, sites: Sites, options: KrigingOptions
) -> ModelSpec:
    """Return the spec with every warp that does not change the units of a value that the user specified."""
    allows_warps, initial_kernel = is_auto(options.warp), kernel or Matern52()
    warp_output = (
        isinstance(trend, PolynomialTrend)
        and initial_kernel.variance is None
        and not sites.has_known_positive_noise
        and float(sites.run_counts.mean()) < _SETTINGS.max_mean_run_count
        and len(np.unique(sites.y)) >= _SETTINGS.min_warped_level_count
    )
    warp_inputs = (
        initial_kernel.length_scales is None
        and not initial_kernel.isotropic
        and sites.X.shape[1] <= _SETTINGS.max_warped_feature_count
    )
    return ModelSpec(
        initial_kernel,
        allows_warps and warp_inputs,
        allows_warps and warp_output,
        use_priors=allows_warps or kernel is None,
    )
