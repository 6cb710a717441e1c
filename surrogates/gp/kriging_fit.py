"""The fitted state of dense Kriging."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.schema import Stored, stored_as
from ..data.residual_weights import compute_weighted_mean, compute_weighted_variance
from ..data.training_data import TrainingData
from .posterior import Posterior
from .search import KrigingOptions, fit_posterior


@stored_as("KrigingFit")
@dataclass(frozen=True)
class KrigingFit:
    """A posterior, with its leave-one-out mean squared error as a fraction of the output's variance."""

    posterior: Annotated[Posterior, Stored("posterior")]
    loo_error: Annotated[float, Stored("loo_error")]
    site_count: Annotated[int, Stored("sites")]

    @classmethod
    def from_data(cls, data: TrainingData, options: KrigingOptions) -> KrigingFit:
        posterior, sites = fit_posterior(data, options)
        return cls.from_posterior(data, posterior, sites.site_index_by_row)

    @classmethod
    def from_posterior(cls, data: TrainingData, posterior: Posterior, site_index_by_row: Ints) -> KrigingFit:
        residuals = data.y - posterior.predict_held_out()[site_index_by_row]
        std = np.sqrt(compute_weighted_variance(data.y, data.sample_weight))
        loo_error = (
            compute_weighted_mean((residuals / std) ** 2, data.sample_weight) if np.ptp(data.y) else 0.0
        )
        return cls(posterior, loo_error, len(posterior.alpha))

    @property
    def seconds_per_row(self) -> float:
        return self.posterior.seconds_per_row

    def estimate_relative_error(self, data: TrainingData) -> float:
        return self.loo_error

    def predict_mean(self, X: Floats) -> Floats:
        return self.posterior.predict_mean(X)

    def predict_mean_std(self, X: Floats, with_noise: bool) -> tuple[Floats, Floats]:
        return self.posterior.predict_mean_std(X, with_noise)

    def predict_gradient(self, X: Floats) -> Floats:
        return self.posterior.predict_gradient(X)
