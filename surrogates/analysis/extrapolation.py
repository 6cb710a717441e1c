"""A model's error beyond its training rows, and the check that an input distribution stays near them."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats
from ..core.fitted_output import FittedOutput
from ..distributions.estimation import InputDistribution
from .sampling import predict_finite_mean, sample_normal_scores


@dataclass(frozen=True)
class _ExtrapolationSettings:
    """The tuning constants of the extrapolation error and its check.

    Attributes
    ----------
    saturation_error : float
        The in-domain error, relative to the output's standard deviation, from which a model is assumed to
        have no predictive power beyond its training rows.
    point_count : int
        The size of the sample with which a distribution is checked.
    range_margin : float
        A value is distant if it is beyond the training range by more than this fraction of the range.
    max_distant_probability : float
        The probability of distant values, in any one feature, up to which a distribution is always accepted.
    max_relative_error : float
        The largest accepted mean error at the distant values, relative to the output's standard deviation.
    """

    saturation_error: float = 0.03
    point_count: int = 1024
    range_margin: float = 0.25
    max_distant_probability: float = 0.25
    max_relative_error: float = 0.1


_SETTINGS = _ExtrapolationSettings()


def estimate_extrapolation_error(fitted_output: FittedOutput, X: Floats, mean: Floats) -> Floats:
    """Return the error that distance from the training rows adds to the predictions `mean` at `X`.

    It is the distance term of `predict_interval`, plus the change in the prediction beyond the training
    range. Both are scaled down for a nearly exact fit.
    """
    output_std, domain = fitted_output.data.output_std, fitted_output.domain
    saturation_error = _SETTINGS.saturation_error * (output_std or 1)
    weight = min(np.sqrt(fitted_output.error_model.error_scale / saturation_error), 1)
    errors = output_std * domain.compute_excess_distances(X)
    clipped = domain.clip_rows(X)
    is_clipped = (clipped != X).any(axis=1)
    if is_clipped.any():
        errors[is_clipped] += np.abs(
            mean[is_clipped] - predict_finite_mean(fitted_output, clipped[is_clipped])
        )
    return weight * errors


def check_extrapolation(fitted_output: FittedOutput, distribution: InputDistribution) -> None:
    """Raise if much of `distribution` is far from the training rows, and the model is uncertain there."""
    if distribution.inputs is None:
        return
    data = fitted_output.data
    scores = sample_normal_scores(
        _SETTINGS.point_count, len(distribution.marginals), np.random.default_rng(0)
    )
    X = distribution.apply_marginals(scores)
    low, high = data.X.min(axis=0), data.X.max(axis=0)
    is_distant = np.abs(X - X.clip(low, high)) > _SETTINGS.range_margin * (high - low) + 1e-9 * np.abs(high)
    feature_index = int(is_distant.mean(axis=0).argmax())
    distant_probability = is_distant[:, feature_index].mean()
    if distant_probability <= _SETTINGS.max_distant_probability:
        return
    distant_rows = X[is_distant[:, feature_index]]
    mean = predict_finite_mean(fitted_output, distant_rows)
    errors = estimate_extrapolation_error(fitted_output, distant_rows, mean)
    if fitted_output.has_std:
        errors += fitted_output.predict_mean_std(distant_rows, with_noise=False)[1]
    if errors.mean() <= _SETTINGS.max_relative_error * (data.output_std or np.inf):
        return
    low_quantile, high_quantile = np.quantile(X[:, feature_index], [0.01, 0.99])
    raise ValueError(
        f"The training rows have {data.encoder.feature_names[feature_index]!r} from {low[feature_index]:.3g} "
        f"to {high[feature_index]:.3g}, but its distribution extends from about {low_quantile:.3g} to "
        f"{high_quantile:.3g}, with {distant_probability:.0%} of its probability far outside that range, "
        "where the predictions are unreliable. Check inputs (scipy's uniform(loc, scale) extends from loc to "
        "loc + scale), or add training rows there."
    )
