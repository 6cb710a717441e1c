"""The test of whether near-duplicate rows are copies of one run, or separate runs of a simulator.

The output of a copy differs from the original's by nothing, by rounding or by noise, whatever the difference
of their inputs. The outputs of finite-difference perturbations follow the gradient. The test therefore
compares the differences within each set of near-duplicates with those that the other sets predict.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from .._utils.arrays import Bools, Floats, Ints, find_first_indices
from .._utils.thread_limits import single_blas_thread
from ..data.splits import create_grouped_folds, renumber_labels
from ..data.training_data import TrainingData
from .candidates import Candidate
from .fitting import find_feasible_start
from .kernels import Matern52
from .likelihood import Likelihood
from .normalized_data import NormalizedData
from .parameters import ModelSpec
from .posterior import Posterior
from .sites import Sites
from .structure_search import StructureSearch
from .trends import parse_trend


@dataclass(frozen=True)
class _ClassificationSettings:
    """The tuning constants of `classify_near_duplicates`.

    Attributes
    ----------
    max_site_count : int
        The size of the subsample, which consists of whole sets of near-duplicates.
    min_set_count : int
        The minimum number of sets in that subsample, which overrides its size.
    fold_count : int
        The number of folds on which the differences are predicted.
    min_z_score : float
        The agreement between the observed and the predicted differences from which the rows are separate.
    min_noise_log_likelihood : float
        Separate runs are noise-free unless a noise variance raises their log likelihood by this much.
    """

    max_site_count: int = 400
    min_set_count: int = 20
    fold_count: int = 10
    min_z_score: float = 2.5
    min_noise_log_likelihood: float = 2.0


_SETTINGS = _ClassificationSettings()


class NearDuplicateKind(Enum):
    COPIES = auto()
    NOISY_RUNS = auto()
    NOISE_FREE_RUNS = auto()


def classify_near_duplicates(data: TrainingData) -> NearDuplicateKind:
    """Return what the outputs of `data` show its near-duplicate rows to be. The default is copies."""
    if data.duplicate_labels.max() + 1 == len(data):
        return NearDuplicateKind.COPIES
    sites = Sites.from_data(data, "auto", merge_near_duplicates=False)
    labels = data.duplicate_labels[find_first_indices(sites.site_index_by_row)]
    has_several_outputs = np.bincount(labels, sites.y != sites.y[find_first_indices(labels)][labels]) > 0
    # Most sets of copies have one output, so their tables need no fit.
    if not labels.any() or 2 * has_several_outputs.sum() <= np.count_nonzero(np.bincount(labels) > 1):
        return NearDuplicateKind.COPIES
    site_indices = _subsample_sets(labels, has_several_outputs)
    labels = renumber_labels(labels[site_indices])
    with single_blas_thread:
        fits = [_fit_baseline(sites, site_indices)]
        if np.array_equal(sites.y[sites.site_index_by_row], data.y):
            # The estimate of the noise seldom passes the local optimum at which the differences are noise.
            fits.append(_fit_baseline(replace(sites, noise_variance=np.zeros(len(sites))), site_indices))
        z_score = max(_score_agreement(fit.normalized.y, _predict_folds(fit, labels), labels) for fit in fits)
    if z_score < _SETTINGS.min_z_score:
        return NearDuplicateKind.COPIES
    noise_gain = fits[-1].optimum.result.value - fits[0].optimum.result.value
    is_noise_free = len(fits) > 1 and noise_gain < _SETTINGS.min_noise_log_likelihood
    return NearDuplicateKind.NOISE_FREE_RUNS if is_noise_free else NearDuplicateKind.NOISY_RUNS


def _subsample_sets(labels: Ints, is_tested: Bools) -> Ints:
    """Return the sites of random sets of `labels`, with equally many from tested sets and from the others."""
    order = np.random.default_rng(0).permutation(len(is_tested))
    sizes, is_tested = np.bincount(labels)[order], is_tested[order]
    merged = np.argsort(
        np.where(is_tested, np.cumsum(sizes * is_tested), np.cumsum(sizes * ~is_tested)), kind="stable"
    )
    set_count = int(np.searchsorted(np.cumsum(sizes[merged]), _SETTINGS.max_site_count, side="right"))
    return np.flatnonzero(np.isin(labels, order[merged[: max(set_count, _SETTINGS.min_set_count)]]))


def _fit_baseline(sites: Sites, site_indices: Ints) -> Candidate:
    trend = parse_trend("constant", sites.X)
    normalized = NormalizedData.from_sites(sites, trend).select_sites(site_indices)
    search = StructureSearch(ModelSpec(Matern52(), use_priors=True), False, False, lambda: None)
    return search.fit_baseline(normalized, trend, sites, None)


def _predict_folds(fit: Candidate, labels: Ints) -> Floats:
    """Predict each site of `fit` without its set. The closed form is too ill-conditioned for near sites."""
    predictions, X = np.empty(len(labels)), fit.sites.X[fit.normalized.site_indices]
    for train, test in create_grouped_folds(labels, _SETTINGS.fold_count, 0):
        likelihood = Likelihood(fit.spec, fit.normalized.select_sites(train))
        result = find_feasible_start(likelihood, fit.parameters)
        predictions[test] = Posterior.from_likelihood(likelihood, result, fit.trend, fit.sites).predict_mean(
            X[test]
        )
    return predictions


def _score_agreement(y: Floats, predictions: Floats, labels: Ints) -> float:
    """Return the z-score of the correlations between `y` and `predictions` within the sets of `labels`.

    For k values that are unrelated to their predictions, the correlation has mean 0 and variance 1 / (k - 1).
    """
    sizes, first_indices = np.bincount(labels), find_first_indices(labels)

    def center_values(values: Floats) -> Floats:
        offsets = (values - values[first_indices][labels]) / (np.ptp(values) or 1)
        return offsets - (np.bincount(labels, offsets) / sizes)[labels]

    observed, predicted = center_values(y), center_values(predictions)
    norms = np.sqrt(np.bincount(labels, observed**2) * np.bincount(labels, predicted**2))
    is_tested = norms > 0
    correlations = np.bincount(labels, observed * predicted)[is_tested] / norms[is_tested]
    degrees_of_freedom = sizes[is_tested] - 1
    return float(degrees_of_freedom @ correlations / np.sqrt(max(int(degrees_of_freedom.sum()), 1)))
