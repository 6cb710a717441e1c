"""The hyperparameter vector, and the subspace of it that an optimizer varies.

The vector starts with three groups of d entries: the log inverse length scales, the input warps and the log
weights. It ends with log(noise variance / process variance), log(process variance) and the output warp.
"""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Ints
from .kernels import Kernel
from .normalized_data import NormalizedData

NUGGET_INDEX, VARIANCE_INDEX, OUTPUT_WARP_INDEX = -3, -2, -1

MIN_VARIANCE = 1e-26
# With a very large process variance, the jitter acts as noise. Its standard deviation is limited to this
# fraction of the output's range.
NOISE_TOLERANCE = 1e-4
_INACTIVE_LOG_INVERSE_LENGTH_SCALE = -700


# The lower bound, the upper bound, and the mean and standard deviation of the normal prior of one free value.
# The mean is also the default initial value.
type _Prior = tuple[float, float, float, float]


@dataclass(frozen=True)
class _PriorSettings:
    """The bounds and the priors of the hyperparameters, on the scales of the parameter vector.

    Attributes
    ----------
    input_warp, log_weight, log_variance, output_warp : _Prior
        The priors that do not depend on the data.
    min_log_inverse_length_scale, length_scale_std : float
        The lower bound and the prior standard deviation of a log inverse length scale.
    max_inverse_length_scale_per_site : float
        The upper bound of an inverse length scale, divided by the number of sites.
    typical_length_scale : float
        The prior's median length scale, divided by the square root of the number of active features.
    log_nugget_margin : float
        How far the log nugget may fall below the log jitter.
    max_log_nugget, initial_log_nugget : float
        The upper bound and the initial value of the log nugget.
    scarce_runs_per_feature : int
        The noise prior has its full weight with up to this many runs for each feature beyond the second.
    """

    input_warp: _Prior = (-8, 8, 0, 1.5)
    log_weight: _Prior = (-16, 0, -1, 3.0)
    log_variance: _Prior = (-30, 20, -2, np.inf)
    output_warp: _Prior = (-12, 12, 0, 2.0)
    min_log_inverse_length_scale: float = -16
    length_scale_std: float = 3.0
    max_inverse_length_scale_per_site: float = 20
    typical_length_scale: float = 0.5
    log_nugget_margin: float = 3
    max_log_nugget: float = 7
    initial_log_nugget: float = -7
    scarce_runs_per_feature: int = 7


_SETTINGS = _PriorSettings()


def allocate_parameters(feature_count: int) -> Floats:
    """Return a parameter vector of zeros for `feature_count` features."""
    return np.zeros(3 * feature_count + 3)


def get_feature_parameters(parameters: Floats) -> Floats:
    """Return a view of `parameters` with three rows: log inverse length scales, warps and log weights."""
    return parameters[:NUGGET_INDEX].reshape(3, -1)


def compute_jitter(site_count: int) -> float:
    """Return a bound on the rounding error of the smallest eigenvalue of a correlation matrix."""
    return (site_count + 20) * np.finfo(float).eps


def compute_nuggets(normalized: NormalizedData, parameters: Floats) -> Floats:
    """Return the noise's contribution to each diagonal entry of the correlation matrix."""
    if normalized.noise_variance is None:
        weights = normalized.run_counts if normalized.weights is None else normalized.weights
        return np.exp(parameters[NUGGET_INDEX]) / weights
    return normalized.noise_variance * np.exp(-parameters[VARIANCE_INDEX])


@dataclass(frozen=True)
class ModelSpec:
    """The structure of a model. `use_priors` adds weak priors, which regularize fits to few rows."""

    kernel: Kernel
    warp_inputs: bool = False
    warp_output: bool = False
    use_priors: bool = False


class ParameterSpace:
    """The free values of a `ModelSpec`: parameters = fixed_parameters + expansion_matrix @ free_values.

    Attributes
    ----------
    lower_bounds, upper_bounds, prior_mean, prior_precision : ndarray
        The bounds and the normal prior of each free value.
    noise_prior_weights : ndarray
        The weight of the penalty log(1 + exp(-value)) on each free value. Only the log nugget has one.
    length_scale_count : int
        The number of free length scales, which are the first free values.
    is_variance_profiled : bool
        Whether the process variance is estimated in closed form, and is therefore not a free value.
    """

    def __init__(self, spec: ModelSpec, normalized: NormalizedData) -> None:
        kernel, feature_count, site_count = spec.kernel, normalized.feature_count, len(normalized)
        self.fixed_parameters = allocate_parameters(feature_count)
        log_inverse_length_scales = get_feature_parameters(self.fixed_parameters)[0]
        log_inverse_length_scales[~normalized.is_active] = _INACTIVE_LOG_INVERSE_LENGTH_SCALE
        # Coordinate descent depends on the order of the values. Deriving that order from the data makes the
        # fit invariant to the order of the columns.
        order = np.argsort(np.exp(normalized.u) @ normalized.y, kind="stable")
        active_features = order[normalized.is_active[order]]

        # Each free value has its index or indices in the parameter vector, and a prior.
        entries: list[tuple[int | Ints, _Prior]] = []
        if kernel.length_scales is not None:
            length_scales = np.broadcast_to(np.asarray(kernel.length_scales, dtype=float), feature_count)
            ratios = normalized.x_scale[active_features] / length_scales[active_features]
            log_inverse_length_scales[active_features] = np.log(np.maximum(ratios, 1e-300))
        elif len(active_features):
            prior = _create_length_scale_prior(site_count, len(active_features))
            entries += [
                (index, prior) for index in ([active_features] if kernel.isotropic else active_features)
            ]
        self.length_scale_count = len(entries)
        if spec.warp_inputs:
            # A warp of a feature with two levels has no effect beyond that of its length scale.
            has_interior = np.count_nonzero((normalized.u > 0) & (normalized.u < 1), axis=1) > 0
            entries += [(feature_count + j, _SETTINGS.input_warp) for j in order[has_interior[order]]]
        if kernel.anova:
            entries += [(2 * feature_count + j, _SETTINGS.log_weight) for j in active_features]
        if normalized.noise_variance is None:
            entries.append((NUGGET_INDEX, _create_nugget_prior(normalized.run_weights)))
        has_known_positive_noise = normalized.noise_variance is not None and normalized.noise_variance.any()
        if kernel.variance is not None:
            self.fixed_parameters[VARIANCE_INDEX] = np.log(kernel.variance / normalized.y_scale**2)
        elif has_known_positive_noise:
            entries.append((VARIANCE_INDEX, _SETTINGS.log_variance))
        self.is_variance_profiled = kernel.variance is None and not has_known_positive_noise
        if spec.warp_output:
            entries.append((OUTPUT_WARP_INDEX, _SETTINGS.output_warp))

        self.expansion_matrix = np.zeros((len(self.fixed_parameters), len(entries)))
        for column, (indices, _) in enumerate(entries):
            self.expansion_matrix[indices, column] = 1
        self.lower_bounds, self.upper_bounds, self.prior_mean, prior_std = (
            np.array([prior for _, prior in entries]).reshape(-1, 4).T.copy()
        )
        self.prior_precision = 1 / prior_std**2 if spec.use_priors else np.zeros(len(entries))
        # With few rows for many features, the likelihood is flat toward zero noise. A prior density that
        # increases with the noise keeps the fit away from that boundary.
        scarce_run_count = _SETTINGS.scarce_runs_per_feature * max(len(active_features) - 2, 0)
        noise_prior_weight = min(1, scarce_run_count / normalized.run_counts.sum()) ** 2 / 2
        self.noise_prior_weights = noise_prior_weight * self.expansion_matrix[NUGGET_INDEX] * spec.use_priors

    def expand_free_values(self, free_values: Floats) -> Floats:
        """Return the parameter vector that has the given `free_values`."""
        return self.fixed_parameters + self.expansion_matrix @ free_values

    def extract_free_values(self, parameters: Floats) -> Floats:
        """Project the vector `parameters` onto the free values, within their bounds."""
        free_values = parameters @ self.expansion_matrix / self.expansion_matrix.sum(axis=0)
        return np.clip(free_values, self.lower_bounds, self.upper_bounds)

    def create_default_parameters(self) -> Floats:
        """Return the parameter vector at the prior mean."""
        return self.expand_free_values(self.prior_mean)


def _create_length_scale_prior(site_count: int, active_count: int) -> _Prior:
    return (
        _SETTINGS.min_log_inverse_length_scale,
        np.log(_SETTINGS.max_inverse_length_scale_per_site * site_count),
        -np.log(_SETTINGS.typical_length_scale * np.sqrt(active_count)),
        _SETTINGS.length_scale_std,
    )


def _create_nugget_prior(run_weights: Floats) -> _Prior:
    """Return bounds at which even the lightest run is noise-free, and even the heaviest is pure noise."""
    lower_bound = np.log(compute_jitter(len(run_weights)) * run_weights.min()) - _SETTINGS.log_nugget_margin
    upper_bound = _SETTINGS.max_log_nugget + np.log(run_weights.max())
    return (lower_bound, upper_bound, _SETTINGS.initial_log_nugget, np.inf)
