"""Bayesian compressive sensing with a Laplace prior (Babacan, Molina and Katsaggelos, 2010).

Each step adds, re-estimates or deletes the term that most increases the marginal likelihood. Prior variances
are stored relative to the noise variance. The posterior is then independent of the noise level, so one
warm-started run passes through all levels, and cross-validation selects one.
"""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..._utils.early_stopping import EarlyStopping
from ..._utils.jit import jit_fastmath, jit_strict
from ...data.splits import Split, count_test_rows
from ...data.weighted_rows import compute_scaled_means
from .least_squares import Selection, correct_loo_error
from .path import MAX_SELECTED_COUNT, compute_centered_norms


class _BCSSettings(NamedTuple):
    """The tuning constants of Bayesian compressive sensing, as a tuple that compiled loops can read.

    Attributes
    ----------
    noise_fractions : tuple of float
        The noise variances to try in turn, as fractions of the variance of the output.
    n_iter_no_change, stopping_ratio : int, float
        The search ends after this many noise levels without an error below this multiple of the best. The
        ratio exceeds 1 because the error plateaus while the noise is too high for the next terms to enter.
    min_gain : float
        The smallest increase of the log marginal likelihood for which a step is taken.
    steps_per_term, extra_step_count : int
        The slope and the intercept of the step limit at each noise level, as a function of the capacity.
    """

    noise_fractions: tuple[float, ...] = tuple(0.5 ** np.array([*range(8), *range(9, 44, 2)]))
    n_iter_no_change: int = 2
    stopping_ratio: float = 1.02
    min_gain: float = 1.0
    steps_per_term: int = 4
    extra_step_count: int = 20


_SETTINGS = _BCSSettings()


def select_terms(term_values: Floats, y: Floats, folds: list[Split] | None) -> Selection:
    """Return the posterior mean at the noise level that scores best on `folds`."""
    assert folds is not None
    fold_posteriors = [SparsePosterior(term_values.take(train, axis=1), y[train]) for train, _ in folds]
    stopping = EarlyStopping()
    for noise_fraction in _SETTINGS.noise_fractions:
        squared_error_sum = 0.0
        for posterior, (_, test) in zip(fold_posteriors, folds, strict=True):
            posterior.iterate_until_converged(noise_fraction)
            term_indices, coefficients = posterior.compute_coefficients()
            predictions = coefficients @ term_values[np.ix_(term_indices, test)]
            squared_error_sum += float(np.sum((y[test] - predictions) ** 2))
        stopping.add_score(squared_error_sum)
        if stopping.should_stop(_SETTINGS.n_iter_no_change, _SETTINGS.stopping_ratio):
            break
    del fold_posteriors
    posterior = SparsePosterior(term_values, y)
    for noise_fraction in _SETTINGS.noise_fractions[: stopping.best_index + 1]:
        posterior.iterate_until_converged(noise_fraction)
    score = stopping.best_score / count_test_rows(folds)
    return Selection(*posterior.compute_coefficients(), *posterior.compute_loo_errors(), score)


class SparsePosterior:
    """The posterior of the coefficients of centered terms with unit norm. The constant is not penalized."""

    def __init__(self, term_values: Floats, y: Floats) -> None:
        self.term_values, self.y, self.constant = term_values, y, term_values[0]
        self.term_means = compute_scaled_means(term_values, self.constant)
        self.y_mean = compute_scaled_means(y, self.constant)
        self.centered_y = y - self.y_mean * self.constant
        self.inverse_norms = 1 / compute_centered_norms(term_values)
        capacity = min(len(term_values), len(y) - 1, MAX_SELECTED_COUNT)
        self.active_count = 0
        self.active_indices = np.zeros(capacity, dtype=np.intp)
        self.gram = np.empty((capacity, len(term_values)))  # inner products of active terms with all terms
        self.covariance = np.zeros((capacity, capacity))
        self.mean = np.zeros(capacity)
        self.prior_variances = np.zeros(len(term_values))
        # Tipping and Faul's sparsity and quality factors: S = φᵀC⁻¹φ and Q = φᵀC⁻¹y.
        self.sparsity = (self.inverse_norms > 0).astype(float)
        self.quality = term_values @ self.centered_y * self.inverse_norms

    def iterate_until_converged(self, noise_fraction: float) -> None:
        """Maximize the marginal likelihood for a noise variance of `noise_fraction` times that of `y`."""
        noise_variance = max(noise_fraction * np.mean(self.centered_y**2), 1e-300)
        for _ in range(_SETTINGS.steps_per_term * len(self.active_indices) + _SETTINGS.extra_step_count):
            term_index, slot, variance = _find_best_step(
                self.sparsity,
                self.quality,
                self.prior_variances,
                self.active_indices[: self.active_count],
                self.covariance,
                self.mean,
                noise_variance,
            )
            if term_index < 0:
                return
            if slot == self.active_count:
                centered = self.term_values[term_index] - self.term_means[term_index] * self.constant
                normalized = centered * self.inverse_norms[term_index]
                self.gram[slot] = self.term_values @ normalized * self.inverse_norms
            self.active_count = _update_posterior(
                term_index, slot, variance, self.active_count, self.sparsity, self.quality,
                self.prior_variances, self.active_indices, self.gram, self.covariance, self.mean,
            )  # fmt: skip

    def compute_coefficients(self) -> tuple[Ints, Floats]:
        """Return the indices and the coefficients of the constant and the active terms, unnormalized."""
        active_indices = self.active_indices[: self.active_count]
        coefficients = self.mean[: self.active_count] * self.inverse_norms[active_indices]
        intercept = self.y_mean - coefficients @ self.term_means[active_indices]
        return np.append(0, active_indices), np.append(intercept, coefficients)

    def compute_loo_errors(self) -> tuple[float, float]:
        """Return the leave-one-out error and its corrected value, with the prior variances held fixed."""
        term_indices, coefficients = self.compute_coefficients()
        active_indices, row_count = term_indices[1:], len(self.y)
        covariance = self.covariance[: self.active_count, : self.active_count]
        centered = self.term_values[active_indices] - self.term_means[active_indices, None] * self.constant
        normalized = centered * self.inverse_norms[active_indices, None]
        weight_sum = self.constant @ self.constant
        leverages = self.constant**2 / weight_sum + np.sum(normalized * (covariance @ normalized), axis=0)
        residual = self.y - coefficients @ self.term_values[term_indices]
        loo_error = float(np.mean((residual / (1 - leverages)) ** 2))
        trace = 1 / weight_sum + np.diag(covariance) @ self.inverse_norms[active_indices] ** 2
        return loo_error, correct_loo_error(loo_error, row_count, len(term_indices), float(trace))


@jit_strict
def _find_best_step(
    sparsity: Floats,
    quality: Floats,
    prior_variances: Floats,
    active_indices: Ints,
    covariance: Floats,
    mean: Floats,
    noise_variance: float,
) -> tuple[int, int, float]:
    """Return the term to change (-1 for none), its slot in `active_indices`, and its new prior variance."""
    active_count, variance_sum = len(active_indices), 0.0
    for term_index in active_indices:
        variance_sum += prior_variances[term_index]
    laplace_rate = 2 * (active_count - 1) / variance_sum if active_count > 1 else 0.0
    best_gain, best_step = _SETTINGS.min_gain, (-1, 0, 0.0)
    for candidate in range(active_count + (len(sparsity) if active_count < len(mean) else 0)):
        if candidate < active_count:
            term_index, slot = active_indices[candidate], candidate
            old_variance = prior_variances[term_index]
            # These are s and q of the model without the term, in the form that avoids cancellation.
            s, q = 1 / covariance[slot, slot] - 1 / old_variance, mean[slot] / covariance[slot, slot]
        else:
            term_index, slot, old_variance = candidate - active_count, active_count, 0.0
            s, q = sparsity[term_index], quality[term_index]
            if prior_variances[term_index] > 0 or q * q <= noise_variance * s * (1 + 2 * best_gain):
                continue
        if not s > 1e-9:
            continue
        signal = q * q / noise_variance
        new_variance = max(2 * signal / (s + np.sqrt(s * s + 4 * laplace_rate * signal)) - 1, 0.0) / s
        new_factor, old_factor = 1 + new_variance * s, 1 + old_variance * s
        variance_change = new_variance - old_variance
        gain = (
            signal * variance_change / (new_factor * old_factor)
            - np.log(new_factor / old_factor)
            - laplace_rate * variance_change
        ) / 2
        if gain > best_gain:
            best_gain, best_step = gain, (term_index, slot, new_variance)
    return best_step


@jit_fastmath
def _update_posterior(
    term_index: int,
    slot: int,
    variance: float,
    active_count: int,
    sparsity: Floats,
    quality: Floats,
    prior_variances: Floats,
    active_indices: Ints,
    gram: Floats,
    covariance: Floats,
    mean: Floats,
) -> int:
    """Set a term's prior `variance` by a rank-one update, and return the new `active_count`.

    The formulas are in the appendix of Tipping and Faul (2003).
    """
    update_vector = np.zeros(active_count + 1)
    if slot == active_count:
        for k in range(active_count):
            inner_product = 0.0
            for m in range(active_count):
                inner_product += covariance[k, m] * gram[slot, active_indices[m]]
            update_vector[k] = -inner_product
            covariance[k, slot] = covariance[slot, k] = 0.0
        update_vector[slot], active_indices[slot] = 1.0, term_index
        covariance[slot, slot] = mean[slot] = 0.0
        active_count += 1
        weight, shift = 1 / (1 / variance + sparsity[term_index]), quality[term_index]
    else:
        for k in range(active_count):
            update_vector[k] = covariance[slot, k]
        old_variance = prior_variances[term_index]
        weight = -1 / (covariance[slot, slot] + variance * old_variance / (old_variance - variance))
        shift = mean[slot]
    prior_variances[term_index] = variance

    projections = np.zeros(len(sparsity))
    for k in range(active_count):
        entry = update_vector[k]
        mean[k] += weight * shift * entry
        for m in range(active_count):
            covariance[k, m] += weight * entry * update_vector[m]
        for j in range(len(projections)):
            projections[j] += entry * gram[k, j]
    for j in range(len(projections)):
        sparsity[j] -= weight * projections[j] ** 2
        quality[j] -= weight * shift * projections[j]

    if variance == 0:  # the last active term takes the slot of the deleted term
        active_count -= 1
        active_indices[slot], mean[slot] = active_indices[active_count], mean[active_count]
        for j in range(len(projections)):
            gram[slot, j] = gram[active_count, j]
        for k in range(active_count + 1):
            covariance[slot, k] = covariance[active_count, k]
        for k in range(active_count + 1):
            covariance[k, slot] = covariance[k, active_count]
    return active_count
