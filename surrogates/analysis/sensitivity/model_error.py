"""The error that the difference between a model and the true function adds to fractions of the variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.arrays import Floats
from ...core.fitted_output import FittedOutput
from ...data.training_data import TrainingData
from ...distributions.estimation import InputDistribution
from ...distributions.variance_decomposition import is_nonconstant
from ..errors import UnreliableResultError
from ..extrapolation import estimate_extrapolation_error
from ..held_out_error import estimate_held_out_error
from ..sampling import predict_finite_mean, sample_normal_scores


@dataclass(frozen=True)
class _ModelErrorSettings:
    """The tuning constants of the model error.

    Attributes
    ----------
    point_count : int
        The size of the sample on which the error is compared with the variance of the predictions.
    max_effective_row_count : int
        A model's bias does not average out, so more rows than this do not reduce the relative cross term.
    negligible_error : float
        Closed-form indices have no error columns if every error is below this.
    """

    point_count: int = 256
    max_effective_row_count: int = 30
    negligible_error: float = 5e-4


_SETTINGS = _ModelErrorSettings()


@dataclass(frozen=True)
class ModelError:
    """The size of a model's error under an input distribution.

    Attributes
    ----------
    unexplained_fraction : float
        The fraction of the true function's variance that the model may lack.
    error_fraction : float
        The same fraction, but including the known noise, which also perturbs the fit.
    row_count : float
        The effective number of training rows.
    """

    unexplained_fraction: float
    error_fraction: float
    row_count: float

    @classmethod
    def from_fitted_output(cls, fitted_output: FittedOutput, distribution: InputDistribution) -> Self:
        """Return the error, or raise if the model is no better than the mean on held-out rows."""
        data = fitted_output.data
        if not is_nonconstant(data.output_std**2, data.y.mean()):
            return cls(0.0, 0.0, 1)
        relative_error = estimate_held_out_error(fitted_output)
        if relative_error is None:
            return cls(1.0, 1.0, 1)
        if not relative_error < 1:
            raise UnreliableResultError(
                f"The model of {data.output_name} predicts held-out rows no better than their mean does "
                f"(cross-validated R² {1 - relative_error:.3g}), so its sensitivity indices would not "
                "describe the true function. Add training rows, or select a better model with compare."
            )
        group_count = int(data.group_labels.max()) + 1
        held_out_error = relative_error * data.output_std**2
        # The held-out error is an estimate, so the noise cannot be subtracted from it exactly.
        noise_variance = min(_estimate_noise_variance(data), held_out_error)
        noise_variance *= max(1 - 2 * np.sqrt(2 / group_count), 0)
        variance, pointwise_error = _estimate_variance_and_error(fitted_output, distribution)
        function_error = max(held_out_error - noise_variance, pointwise_error)
        total_error = max(held_out_error, pointwise_error)
        return cls(
            function_error / (function_error + variance or 1),
            total_error / (total_error + variance or 1),
            min(group_count, _SETTINGS.max_effective_row_count),
        )

    def compute_standard_errors(self, indices: Floats) -> Floats:
        """Return the error of each of `indices`. docs/methods/sensitivity.md derives both terms."""
        # Two errors cover any allocation of the unexplained variance to the inputs.
        allocation_errors = self.unexplained_fraction * np.maximum(indices, 1 - indices) / 2
        return np.hypot(
            allocation_errors, 2 * np.sqrt(indices * (1 - indices) * self.error_fraction / self.row_count)
        )

    def add_error_columns(self, columns: dict[str, Floats]) -> dict[str, Floats]:
        """Return `columns` of indices, with this error added to each sampling error `<name>_error`."""
        errors = {
            f"{name}_error": np.hypot(columns.get(f"{name}_error", 0), self.compute_standard_errors(indices))
            for name, indices in columns.items()
            if not name.endswith("_error")
        }
        is_negligible = all((values < _SETTINGS.negligible_error).all() for values in errors.values())
        return columns if is_negligible and errors.keys().isdisjoint(columns) else columns | errors


def _estimate_noise_variance(data: TrainingData) -> float:
    """Return the noise variance that is given or that replicates show. Other noise may be model error."""
    if data.noise_variance is not None:
        return float(data.noise_variance.mean())
    if data.duplicate_labels.max() + 1 == len(data):
        return 0.0
    labels = np.unique(data.X, axis=0, return_inverse=True)[1]
    means = np.bincount(labels, data.y) / np.bincount(labels)
    degrees_of_freedom = len(data) - len(means)
    # Two more degrees of freedom shrink an estimate from few replicates toward zero.
    return float(np.sum((data.y - means[labels]) ** 2) / (degrees_of_freedom + 2))


def _estimate_variance_and_error(
    fitted_output: FittedOutput, distribution: InputDistribution
) -> tuple[float, float]:
    """Return the variance of the predictions under `distribution`, and their own mean squared error there.

    Held-out rows do not show the error in regions of `distribution` that have few training rows.
    """
    if distribution.dependence:
        X = fitted_output.data.subsample(_SETTINGS.point_count, 0).X
    else:
        rng = np.random.default_rng(0)
        X = distribution.transform_scores(
            sample_normal_scores(_SETTINGS.point_count, len(distribution.marginals), rng)
        )
    mean = predict_finite_mean(fitted_output, X)
    errors = estimate_extrapolation_error(fitted_output, X, mean)
    if fitted_output.has_std:
        errors = np.maximum(errors, fitted_output.predict_mean_std(X, with_noise=False)[1])
    return float(mean.var()), float(np.mean(errors**2))
