"""Global hyperparameters for many sites, and their pilot estimate by dense Kriging on a subsample."""

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Bools, Floats, Ints
from ...data.training_data import TrainingData
from ..normalized_data import NormalizedData
from ..parameters import (
    NUGGET_INDEX,
    OUTPUT_WARP_INDEX,
    VARIANCE_INDEX,
    ModelSpec,
    allocate_parameters,
    compute_nuggets,
    get_feature_parameters,
)
from ..search import KrigingOptions, fit_posterior
from ..sites import Sites
from ..trends import parse_trend
from ..warps import InputTransform, OutputTransform, warp_with_derivatives

PILOT_SITE_COUNT = 500


@dataclass(frozen=True)
class GlobalEstimate:
    """Hyperparameters for all sites. The output warp in `parameters` is already applied in `normalized`."""

    spec: ModelSpec
    normalized: NormalizedData
    parameters: Floats

    @property
    def active_features(self) -> Ints:
        """The indices of the active features. There is at least one, so that points have a coordinate."""
        indices = np.flatnonzero(self.normalized.is_active)
        return indices if len(indices) else np.zeros(1, dtype=np.intp)

    @property
    def input_transform(self) -> InputTransform:
        log_inverse_length_scales, warps, _ = get_feature_parameters(self.parameters)
        scale = np.where(self.normalized.is_active, self.normalized.x_scale, np.inf)
        return InputTransform(
            self.normalized.x_offset, scale, warps.copy(), np.exp(log_inverse_length_scales)
        )

    @property
    def metric_transform(self) -> InputTransform:
        """The transform that includes the weights, so that Euclidean distance approximates correlation."""
        transform, log_weights = self.input_transform, get_feature_parameters(self.parameters)[2]
        return replace(
            transform, inverse_length_scales=transform.inverse_length_scales * np.exp(log_weights / 2)
        )

    @property
    def output_transform(self) -> OutputTransform:
        warp = float(self.parameters[OUTPUT_WARP_INDEX])
        return OutputTransform(self.normalized.y_offset, self.normalized.y_scale, warp)

    @property
    def weights(self) -> Floats:
        """The weights of the active features, as in `covariance`."""
        if not self.spec.kernel.is_product:
            return np.empty(0)
        return np.exp(get_feature_parameters(self.parameters)[2, self.active_features])

    @property
    def variance(self) -> float:
        return float(np.exp(self.parameters[VARIANCE_INDEX]))

    @property
    def nugget(self) -> Floats:
        return compute_nuggets(self.normalized, self.parameters)

    @property
    def is_informative(self) -> Bools:
        """Whether each site's runs are informative, as `likelihood` defines it."""
        normalized = self.normalized
        is_within_range = self.variance * self.nugget * normalized.run_counts <= 1
        weights = normalized.run_weights
        return (weights >= 1) | (is_within_range & (weights >= normalized.min_informative_weight))

    def compute_noise_variance(self, sites: Sites) -> float:
        """Return the variance of one new observation about the function, on the latent scale."""
        estimated_variance = self.variance * float(np.exp(self.parameters[NUGGET_INDEX]))
        return sites.compute_observation_variance(estimated_variance, self.normalized.y_scale)

    def transform_sites(self, transform: InputTransform, indices: Ints | slice = slice(None)) -> Floats:
        """Return the active features of the sites `indices` under `transform`, with one row for each site."""
        features = self.active_features
        unit_transform = InputTransform(
            np.zeros(len(features)),
            np.ones(len(features)),
            transform.warps[features],
            transform.inverse_length_scales[features],
        )
        return unit_transform.transform_points(self.normalized.u[:, indices][features].T.copy()).T.copy()


def select_rows(data: TrainingData, row_indices: Ints) -> TrainingData:
    """Return `data.take(row_indices)` with the weights of `data`, so that weight 1 keeps its meaning."""
    weights = None if data.sample_weight is None else data.sample_weight[row_indices]
    return replace(data.take(row_indices), sample_weight=weights)


def fit_pilot_estimate(
    data: TrainingData, sites: Sites, options: KrigingOptions, order: Ints
) -> tuple[GlobalEstimate, Sites]:
    """Fit dense Kriging to the first sites of the random `order`.

    Return its hyperparameters, and `sites` with that fit's treatment of weights and of replicates.
    """
    trend = parse_trend("constant", sites.X)
    normalized = NormalizedData.from_sites(sites, trend)
    # Including each column's extremes gives the subsample the same normalization as all sites.
    u, y = normalized.u, normalized.y
    extremes = [*u.argmin(axis=1), *u.argmax(axis=1), y.argmin(), y.argmax()]
    row_indices = np.flatnonzero(
        np.isin(sites.site_index_by_row, np.union1d(order[:PILOT_SITE_COUNT], extremes))
    )
    pilot, pilot_sites = fit_posterior(select_rows(data, row_indices), replace(options, trend="constant"))
    if pilot_sites.averaged_noise_variance:
        sites = sites.collapse_replicates()
    sites = replace(
        sites,
        reference_weight=pilot_sites.reference_weight,
        min_informative_weight=pilot_sites.min_informative_weight,
    )
    normalized = NormalizedData.from_sites(sites, trend)

    parameters, pilot_scale = allocate_parameters(normalized.feature_count), pilot.output_transform.scale
    log_inverse_length_scales, warps, log_weights = get_feature_parameters(parameters)
    log_inverse_length_scales[:] = np.log(pilot.input_transform.inverse_length_scales)
    warps[:] = pilot.input_transform.warps
    if pilot.kernel.anova:
        log_weights[:] = np.log(pilot.weights)
    noise_variance = pilot.noise_variance - pilot_sites.averaged_noise_variance / pilot_scale**2
    parameters[NUGGET_INDEX] = np.log(max(noise_variance / (pilot.variance * sites.reference_weight), 1e-30))
    parameters[VARIANCE_INDEX] = np.log(pilot.variance) + 2 * np.log(pilot_scale / normalized.y_scale)
    parameters[OUTPUT_WARP_INDEX] = pilot.output_transform.warp
    warped_y, derivatives, _ = warp_with_derivatives(y[None], parameters[OUTPUT_WARP_INDEX:])[:, 0]
    normalized = replace(
        normalized, y=warped_y.copy(), replicate_squares=normalized.replicate_squares * derivatives**2
    )
    spec = ModelSpec(pilot.kernel, warp_inputs=bool(warps.any()), use_priors=True)
    return GlobalEstimate(spec, normalized, parameters), sites
