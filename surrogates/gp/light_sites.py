"""The role of sites with very low sample weights in the estimation of the noise.

If some sites are far lighter than the others, the likelihood has two kinds of optimum: the light sites are
uninformative, or the heavy sites are nearly noise-free. The second is spurious if the weights overstate the
noise of the light sites, as a weight that means "distrust this row" does.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..data.residual_weights import compute_weighted_mean
from .candidates import Candidate
from .fitting import maximize_likelihood
from .parameters import NUGGET_INDEX
from .sites import Sites

_LIGHT_WEIGHT_RATIO = 1 / 30  # relative to the reference weight
# The noise is overstated if the squared errors are below this fraction of the stated variance on average.
_MAX_OVERSTATED_SCORE = 0.5


def resolve_light_sites(sites: Sites, fit_baseline: Callable[[Sites], Candidate]) -> Sites:
    """Return `sites` with the `reference_weight` and `min_informative_weight` that suit their errors."""
    if sites.weights is None or sites.noise_variance is not None:
        return sites
    run_weights, threshold = sites.weights / sites.run_counts, _LIGHT_WEIGHT_RATIO * sites.reference_weight
    if run_weights.min() >= threshold:
        return sites
    best = fit_baseline(sites)
    if (median_weight := float(np.quantile(run_weights, 0.5, method="lower"))) < threshold:
        best = min(best, fit_baseline(replace(sites, reference_weight=median_weight)))
    if _is_noise_overstated(best, sites.reference_weight):
        return replace(sites, min_informative_weight=threshold)
    return best.sites


def _is_noise_overstated(candidate: Candidate, reference_weight: float) -> bool:
    """Return whether a fit to the heavy sites alone is as accurate, and overestimates the other errors."""
    scale = candidate.sites.reference_weight / reference_weight
    weights = candidate.normalized.run_weights * scale
    is_light = weights < _LIGHT_WEIGHT_RATIO
    heavy = candidate.normalized.select_sites(np.flatnonzero(~is_light))
    term_count = heavy.trend_matrix.shape[1]
    if not is_light.any() or len(heavy) <= 2 * term_count + 2:
        return False
    if term_count and np.linalg.matrix_rank(heavy.trend_matrix) < term_count:
        return False
    heavy = replace(
        heavy,
        weights=weights[~is_light] * heavy.run_counts,
        replicate_squares=heavy.replicate_squares * scale,
    )
    alone = replace(candidate, optimum=maximize_likelihood(candidate.spec, heavy))
    noise_variance = alone.optimum.result.variance * np.exp(alone.parameters[NUGGET_INDEX])
    weighted_squares = candidate.errors**2 * weights * candidate.normalized.run_counts
    if weighted_squares[is_light].mean() >= _MAX_OVERSTATED_SCORE * noise_variance:
        return False
    joint_mse = compute_weighted_mean(candidate.errors[~is_light] ** 2, heavy.weights)
    relative_standard_error = np.sqrt(2 / len(heavy))
    return compute_weighted_mean(alone.errors**2, heavy.weights) < (1 + relative_standard_error) * joint_mse
