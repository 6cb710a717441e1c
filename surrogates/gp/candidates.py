"""A fitted candidate of the structure search, and the score by which candidates are ranked."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils.arrays import Floats, Ints
from ..data.residual_weights import compute_residual_weights, compute_weighted_variance
from .fitting import Optimum, maximize_likelihood
from .kernels import Exponential
from .normalized_data import NormalizedData
from .parameters import NUGGET_INDEX, OUTPUT_WARP_INDEX, ModelSpec, compute_nuggets
from .posterior import Posterior
from .sites import Sites
from .trends import Trend


@dataclass(frozen=True)
class _ScoreSettings:
    """The tuning constants of a candidate's score.

    Attributes
    ----------
    parameter_penalty : float
        A leave-one-out error holds the hyperparameters fixed. Each adds an optimistic bias of about the size
        of its penalty in the corrected Akaike criterion, which this coefficient multiplies.
    output_warp_penalty : float
        The penalty on an output warp, times n. The warp amplifies extrapolation errors, which a leave-one-out
        error does not measure.
    standard_error : float
        The approximate standard error of the score, times √n. The exponential kernel gets it as a bonus,
        because it overshoots least between the rows. Its isotropic variant gets it twice, because that has no
        selection bias from many variants.
    min_heteroscedastic_warp, max_heteroscedastic_warp, min_heteroscedastic_nugget : float
        The range of the absolute output warp, and the minimum nugget, that indicate noise that grows with the
        output. Such a candidate gets twice the bonus, because the likelihood detects that noise reliably,
        whereas a few rows dominate the squared errors.
    max_std_factor : float
        The limit on the factor by which the complexity penalty increases the standard deviations.
    """

    parameter_penalty: float = 1.5
    output_warp_penalty: float = 3.0
    standard_error: float = 0.6
    min_heteroscedastic_warp: float = 2.5
    max_heteroscedastic_warp: float = 11
    min_heteroscedastic_nugget: float = 0.01
    max_std_factor: float = 3


_SETTINGS = _ScoreSettings()


@dataclass(frozen=True)
class Candidate:
    """One `ModelSpec` and trend, fitted to all or some of `sites`, which `group_labels` may group."""

    optimum: Optimum
    trend: Trend
    sites: Sites
    group_labels: Ints | None

    def __lt__(self, other: Candidate) -> bool:
        return self.score < other.score

    @property
    def spec(self) -> ModelSpec:
        return self.optimum.likelihood.spec

    @property
    def normalized(self) -> NormalizedData:
        return self.optimum.likelihood.normalized

    @property
    def parameters(self) -> Floats:
        return self.optimum.result.parameters

    @property
    def mean_noise_variance(self) -> float:
        """The fitted noise variance of the sites' outputs at weight 1, in the user's units and averaged."""
        derivatives = self.posterior.output_transform.compute_derivatives(self.posterior.targets)
        weights = self.normalized.run_weights * self.sites.reference_weight
        return float(np.mean(self._site_noise_variances * weights * derivatives**2))

    @cached_property
    def posterior(self) -> Posterior:
        optimum = self.optimum
        posterior = Posterior.from_likelihood(optimum.likelihood, optimum.result, self.trend, self.sites)
        if self.spec.kernel.variance is not None:
            return posterior
        # The standard deviations treat the hyperparameters as known, so they have the same optimistic bias.
        return posterior.scale_std(min(self.complexity_penalty, _SETTINGS.max_std_factor))

    @cached_property
    def errors(self) -> Floats:
        """The leave-one-out or leave-group-out errors, on the scale of `normalized`."""
        normalized = self.normalized
        group_labels = None if self.group_labels is None else self.group_labels[normalized.site_indices]
        predictions = self.posterior.predict_held_out(group_labels)
        return normalized.y - (predictions - normalized.y_offset) / normalized.y_scale

    @cached_property
    def residuals(self) -> Floats:
        """The weighted `errors`, divided by the output's standard deviation."""
        normalized, errors = self.normalized, self.errors
        weights = compute_residual_weights(errors, self._site_noise_variances)
        output_std = np.sqrt(compute_weighted_variance(normalized.y, normalized.weights))
        return errors * weights / max(output_std, 1e-13)

    @cached_property
    def relative_mse(self) -> float:
        """The held-out mean squared error, as a fraction of the output's variance."""
        return float(np.mean(self.residuals**2)) + 1e-26

    @cached_property
    def complexity_penalty(self) -> float:
        """The expected ratio of the RMSE at new rows to that of `residuals`."""
        # Any signal needs one length scale. Penalizing it would favor a pure-noise model on very few rows.
        parameter_count = max(self.optimum.effective_parameter_count - 1, 0)
        degrees_of_freedom = max(len(self.normalized) - parameter_count - 2, 1 + parameter_count / 2)
        return float(np.exp(_SETTINGS.parameter_penalty * parameter_count / degrees_of_freedom))

    @cached_property
    def score_adjustment(self) -> float:
        """The factor on the residuals for ranking: `complexity_penalty`, and a bonus for robust models."""
        site_count, kernel = len(self.normalized), self.spec.kernel
        standard_error = _SETTINGS.standard_error / site_count**0.5
        bonus = standard_error * isinstance(kernel, Exponential) * (1 + kernel.isotropic)
        if self._is_heteroscedastic:
            bonus += 2 * standard_error
        else:
            bonus -= _SETTINGS.output_warp_penalty * self.spec.warp_output / site_count
        return self.complexity_penalty * float(np.exp(-bonus))

    @cached_property
    def score(self) -> float:
        """The log of the expected RMSE in the user's units, up to a constant.

        The likelihood is no substitute. With an output warp, it is unbounded if many outputs lie at one end
        of the range, and it is a poor predictor of the squared error.
        """
        return np.log(self.relative_mse * self.score_adjustment**2) / 2

    def refit_with_spec(
        self, spec: ModelSpec, initial_parameters: Floats | None, is_distant: bool = False
    ) -> Candidate:
        """Fit `spec` to the same sites. The other arguments are those of `maximize_likelihood`."""
        return replace(
            self, optimum=maximize_likelihood(spec, self.normalized, initial_parameters, is_distant)
        )

    def refit_with_trend(self, trend: Trend) -> Candidate:
        """Fit the same spec with another `trend`."""
        return self._refit_subsample(trend, len(self.normalized))

    def refit_with_sites(self, site_count: int) -> Candidate:
        """Fit the same spec and trend to up to `site_count` sites."""
        return self._refit_subsample(self.trend, site_count)

    def restart_fit(self, initial_parameters: Floats, is_distant: bool = False) -> Candidate:
        """Return this candidate, or the fit from `initial_parameters` if its likelihood is higher."""
        restarted = self.refit_with_spec(self.spec, initial_parameters, is_distant)
        if self.optimum.result.uninformative_count != restarted.optimum.result.uninformative_count:
            return min(self, restarted)  # their likelihoods cover different runs
        return min(self, restarted, key=lambda candidate: candidate.optimum.result.value)

    @property
    def _site_noise_variances(self) -> Floats:
        return compute_nuggets(self.normalized, self.parameters) * self.optimum.result.variance

    @property
    def _is_heteroscedastic(self) -> bool:
        warp, log_nugget = abs(self.parameters[OUTPUT_WARP_INDEX]), self.parameters[NUGGET_INDEX]
        is_warped = _SETTINGS.min_heteroscedastic_warp < warp < _SETTINGS.max_heteroscedastic_warp
        return is_warped and log_nugget > np.log(_SETTINGS.min_heteroscedastic_nugget)

    def _refit_subsample(self, trend: Trend, site_count: int) -> Candidate:
        normalized = NormalizedData.from_sites(self.sites, trend).subsample_sites(site_count)
        return replace(self, optimum=maximize_likelihood(self.spec, normalized, self.parameters), trend=trend)
