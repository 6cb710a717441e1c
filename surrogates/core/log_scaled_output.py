"""The fitted model of one output, in the user's units, when its predictor was fitted to logarithms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils.arrays import Bools, Floats
from ..data.domain import Domain
from ..data.log_scales import LogScales
from ..data.relations import LinearRelations
from ..data.training_data import TrainingData
from .calibration import Calibration
from .error_model import ErrorModel
from .fitted_output import FittedOutput


@dataclass(frozen=True)
class LogScaledPredictor:
    """A `DifferentiablePredictor` in the user's units, around the fit `latent` on `log_scales`."""

    latent: FittedOutput
    log_scales: LogScales

    @property
    def seconds_per_row(self) -> float:
        return self.latent.predictor.seconds_per_row

    def predict_mean(self, X: Floats) -> Floats:
        return self.log_scales.restore_outputs(
            self.latent.predict_mean(self.log_scales.transform_features(X))
        )

    def predict_gradient(self, X: Floats) -> Floats:
        scales, latent_X = self.log_scales, self.log_scales.transform_features(X)
        gradient = self.latent.predict_gradient(latent_X) * scales.compute_feature_derivatives(X)
        if scales.has_log_output:
            gradient *= scales.compute_output_derivatives(self.latent.predict_mean(latent_X))[:, None]
        return gradient


class LogScaledStdPredictor(LogScaledPredictor):
    def predict_mean_std(self, X: Floats, with_noise: bool) -> tuple[Floats, Floats]:
        return self.log_scales.restore_mean_std(
            *self.latent.predict_mean_std(self.log_scales.transform_features(X), with_noise)
        )


@dataclass(frozen=True)
class _LogScaledErrorModel:
    latent: ErrorModel
    log_scales: LogScales
    error_scale: float

    def predict_mean_scale(self, X: Floats) -> tuple[Floats, Floats]:
        return self.log_scales.restore_mean_std(
            *self.latent.predict_mean_scale(self.log_scales.transform_features(X))
        )


@dataclass(frozen=True)
class _LogScaledDomain:
    latent: Domain
    log_scales: LogScales
    relations: LinearRelations  # in the user's units

    def compute_excess_distances(self, X: Floats) -> Floats:
        distances = self.latent.compute_excess_distances(self.log_scales.transform_features(X))
        return np.maximum(distances, self.relations.compute_violations(X))

    def clip_rows(self, X: Floats) -> Floats:
        latent_X = self.log_scales.transform_features(X)
        clipped = self.latent.clip_rows(latent_X)
        return np.where(clipped == latent_X, X, self.log_scales.restore_features(clipped))

    def is_outside(self, X: Floats) -> Bools:
        is_outside = self.latent.is_outside(self.log_scales.transform_features(X))
        return is_outside | (self.relations.compute_violations(X) > 0)


class LogScaledOutput(FittedOutput):
    """A `FittedOutput` whose distances and intervals are computed on the latent scale, and mapped back."""

    log_scales: LogScales

    def __init__(self, latent: FittedOutput, log_scales: LogScales, data: TrainingData) -> None:
        predictor = (LogScaledStdPredictor if latent.has_std else LogScaledPredictor)(latent, log_scales)
        super().__init__(predictor, data, latent.estimator)
        self.log_scales, self._latent = log_scales, latent
        self.preferred_chunk_size = latent.preferred_chunk_size

    @property
    def latent(self) -> FittedOutput:
        return self._latent

    @property
    def is_calibrated(self) -> bool:
        return self._latent.is_calibrated

    def refit(self, data: TrainingData) -> FittedOutput:
        return LogScaledOutput(
            self._latent.refit(self.log_scales.transform_data(data)), self.log_scales, data
        )

    def predict_interval(self, X: Floats, level: float) -> Floats:
        return np.sort(self.log_scales.restore_quantiles(super().predict_interval(X, level)), axis=1)

    @cached_property
    def domain(self) -> _LogScaledDomain:  # type: ignore[override]
        relations = LinearRelations.from_data(self.data.X, self._latent.data.duplicate_labels)
        return _LogScaledDomain(self._latent.domain, self.log_scales, relations)

    @cached_property
    def error_model(self) -> _LogScaledErrorModel:  # type: ignore[override]
        latent = self._latent.error_model
        derivatives = self.log_scales.compute_output_derivatives(latent.data.y)
        error_scale = latent.error_scale * float(np.sqrt(np.mean(derivatives**2)))
        return _LogScaledErrorModel(latent, self.log_scales, error_scale)

    @property
    def calibration(self) -> Calibration:
        latent = self._latent.calibration
        return replace(latent, predictions=self.log_scales.restore_outputs(latent.predictions))

    @cached_property
    def relevance(self) -> Floats:
        return super().relevance if self.log_scales.has_log_output else self._latent.relevance
