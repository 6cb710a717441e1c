"""The scale of a predictor's error at each point, before calibration."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats
from ..data.domain import Domain
from ..data.training_data import TrainingData
from .predictors import ErrorEstimatingPredictor, Predictor, StdPredictor

_MIN_SCALE = 1e-100


def estimate_error_scale(predictor: Predictor, data: TrainingData, domain: Domain) -> float:
    """Return the predictor's own estimate of its typical error.

    Scores are relative to it. Otherwise the fits on folds, which have fewer rows, would set the width.
    """
    if isinstance(predictor, StdPredictor):
        std = predictor.predict_mean_std(domain.generate_typical_queries(), True)[1]
        return max(float(np.median(std)), _MIN_SCALE)
    relative_error = 1.0
    if isinstance(predictor, ErrorEstimatingPredictor):
        relative_error = np.clip(np.nan_to_num(predictor.estimate_relative_error(data), nan=1), 1e-26, 1)
    return float((data.output_std or _MIN_SCALE) * np.sqrt(relative_error))


@dataclass(frozen=True)
class ErrorModel:
    """The uncalibrated error scale s(x) of one output. docs/intervals.md gives the formulas."""

    predictor: Predictor
    std_predictor: StdPredictor | None  # the same object, if it has a standard deviation
    data: TrainingData
    domain: Domain
    error_scale: float
    is_noise_estimated: bool

    def predict_mean_scale(self, X: Floats) -> tuple[Floats, Floats]:
        """Return the mean, and a positive scale to which its error is assumed to be proportional."""
        if self.std_predictor is None:
            relative_distances = self.domain.compute_distances(X) / self.domain.distance_threshold
            return self.predictor.predict_mean(X), self.error_scale * np.hypot(1, relative_distances)
        mean, std = self.std_predictor.predict_mean_std(X, True)
        # Without replicates, large errors cannot be separated into noise and model error, hence this floor.
        floor_ratio = min(1, 2 * self.error_scale / (self.data.output_std or 1))
        std_floor = self.is_noise_estimated * self.error_scale * floor_ratio
        # The standard deviation varies more than the true error does, so the geometric mean shrinks it.
        return mean, np.sqrt(np.hypot(std, std_floor + _MIN_SCALE) * self.error_scale)
