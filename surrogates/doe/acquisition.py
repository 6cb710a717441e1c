"""The logarithmic acquisition function of each goal, with local penalization for batches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr, ndtr

from .._utils.arrays import Floats, find_first_indices
from ..core.fitted_output import FittedOutput
from ..data.codes import convert_to_codes
from ..data.encoding import FeatureEncoder
from .search_space import SearchSpace

type Goal = Literal["explore", "minimize", "maximize", "threshold"]


@dataclass(frozen=True)
class _AcquisitionSettings:
    """The tuning constants of the acquisition functions.

    The spacing is the median distance from a training site to its nearest neighbor.

    Attributes
    ----------
    duplicate_distance : float
        Points that are closer than this scaled distance are duplicates.
    duplicate_value : float
        The acquisition value of a duplicate of a training row.
    min_relevance : float
        The lower bound on an input's relevance, relative to the largest, in the scaling of distances.
    spacing_row_count : int
        The most sites from which the spacing is estimated.
    min_penalty_radius : float
        The smallest radius of a batch point's penalty, as a fraction of the spacing.
    exclusion_radius : float
        The fraction of the penalty radius within which points are excluded.
    threshold_std_factor : float
        Inflates the standard deviation for the goal "threshold". A model of few rows is overconfident, and
        could miss an entire failure mode.
    min_std, min_threshold_std : float
        The lower bounds on the standard deviation at one spacing from a training row, relative to the
        output's. The second is larger, or an exact model's band around the threshold is too thin to find.
    min_rmse : float
        The same bound on the cross-validated RMSE, for a model without a standard deviation.
    feasibility_tolerance : float
        The fraction of a column's range by which a rounded training row may violate the user's limits.
    max_incumbent_count : int
        The best feasible training rows at which the best prediction is sought.
    seed_incumbent_count : int
        The best feasible training rows around which the search concentrates.
    infeasible_margin : float
        Without a feasible training row, the incumbent is this many standard deviations worse than the worst
        observation, so that any feasible point is an improvement.
    """

    duplicate_distance: float = 1e-7
    duplicate_value: float = -1e12
    min_relevance: float = 0.01
    spacing_row_count: int = 500
    min_penalty_radius: float = 0.2
    exclusion_radius: float = 0.5
    threshold_std_factor: float = 2.0
    min_std: float = 1e-9
    min_threshold_std: float = 1e-4
    min_rmse: float = 1e-3
    feasibility_tolerance: float = 1e-3
    max_incumbent_count: int = 500
    seed_incumbent_count: int = 5
    infeasible_margin: float = 3.0


_SETTINGS = _AcquisitionSettings()


class AcquisitionFunction:
    """The log acquisition value of new points, given the training rows and the batch points so far.

    Points are rows of features. Distances are relative to each feature's range, and are shorter along inputs
    of low relevance. Distances, predictions and `threshold` are on the latent scale of the model.
    """

    def __init__(
        self, fitted_output: FittedOutput, goal: Goal, threshold: float, search_space: SearchSpace
    ) -> None:
        self.fitted_output, self.goal, self.threshold = fitted_output, goal, threshold
        self._search_space, self._latent, data = search_space, fitted_output.latent, fitted_output.latent.data
        self._scales = _compute_distance_scales(
            self._latent,
            goal,
            self.fitted_output.transform_features(_get_feature_bounds(data.encoder, search_space)),
        )
        self._training_tree = KDTree(np.unique(data.X, axis=0) / self._scales)
        self._spacing = _estimate_spacing(data.X[find_first_indices(data.duplicate_labels)] / self._scales)
        self._output_std = data.output_std or 1.0
        self._sign = -1 if goal == "maximize" else 1
        self._batch_points, self._penalty_radii = np.empty((0, len(self._scales))), np.empty(0)
        if (log_scales := fitted_output.log_scales) and log_scales.has_log_output:
            output_sign = int(np.sign(log_scales.output_factor))
            self._sign *= output_sign
            # A threshold at or across zero is approached through the smallest magnitudes.
            is_reachable = output_sign * threshold > 0
            self.threshold = (
                np.log(threshold / log_scales.output_factor)
                if is_reachable
                else data.y.min() - self._output_std
            )
        # The model knows nothing of a discounted run, and would otherwise suggest it again.
        if fitted_output.discounted_data is not None:
            for point in fitted_output.discounted_data.X[: _SETTINGS.max_incumbent_count]:
                self.add_batch_point(point)

    def __call__(self, X: Floats) -> Floats:
        return self.evaluate_unpenalized(X) + self.compute_local_penalty(X)

    def evaluate_unpenalized(self, X: Floats) -> Floats:
        """Return the value of each row of `X` as the only new run. It is lowest at a training row."""
        X = self.fitted_output.transform_features(X)
        distances = self._compute_training_distances(X)
        mean, std = self.predict_mean_std(X, distances)
        if self.goal == "explore":
            values = np.log(std)
        elif self.goal == "threshold":
            z = -np.abs(mean - self.threshold) / (_SETTINGS.threshold_std_factor * std)
            values = log_ndtr(z) + np.log(np.maximum(distances, _SETTINGS.duplicate_distance))
        else:
            z = (self._incumbent_value - self._sign * mean) / std
            values = np.log(std) + _compute_log_expected_improvement(z)
        is_duplicate, duplicate_value = distances < _SETTINGS.duplicate_distance, _SETTINGS.duplicate_value
        return np.where(is_duplicate, duplicate_value, np.maximum(values, duplicate_value / 10))

    def compute_local_penalty(self, X: Floats, start_index: int = 0) -> Floats:
        """Return the log penalty of each row of `X` for the batch points from `start_index` on."""
        distances = (
            cdist(self.fitted_output.transform_features(X) / self._scales, self._batch_points[start_index:])
            / self._penalty_radii[start_index:]
        )
        # The acquisition function can be steeper than any smooth penalty, so the nearest points are excluded.
        radius = _SETTINGS.exclusion_radius
        violations = (distances < radius).any(axis=1) * (1 + radius - distances.min(axis=1, initial=radius))
        smooth_penalties = np.log(np.maximum(-np.expm1(-(distances**2)), 1e-300)).sum(axis=1)
        return violations * _SETTINGS.duplicate_value / 2 + smooth_penalties

    def add_batch_point(self, point: Floats) -> None:
        """Penalize the neighborhood of `point`, with the distance to the nearest other run as the radius."""
        point = self.fitted_output.transform_features(point[None])[0] / self._scales
        training_distance = self._training_tree.query(point)[0]
        nearest_distance = np.linalg.norm(self._batch_points - point, axis=1).min(initial=training_distance)
        radius = max(nearest_distance, _SETTINGS.min_penalty_radius * self._spacing)
        self._penalty_radii = np.append(self._penalty_radii, radius)
        self._batch_points = np.vstack([self._batch_points, point])

    def predict_mean_std(self, X: Floats, distances: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation at the latent features `X`.

        If the model has no standard deviation, it is proportional to the `distances` from the training rows.
        """
        fitted_output = self._latent
        if distances is None:
            distances = self._compute_training_distances(X)
        relative_distances = np.maximum(distances, _SETTINGS.duplicate_distance) / self._spacing
        if fitted_output.has_std:
            mean, std = fitted_output.evaluate_in_chunks(
                lambda rows: np.column_stack(fitted_output.predict_mean_std(rows, with_noise=False)), X
            ).T
            min_std = _SETTINGS.min_threshold_std if self.goal == "threshold" else _SETTINGS.min_std
            return mean, np.hypot(std, min_std * self._output_std * relative_distances)
        error_scale = self._output_std
        if self.goal != "explore":
            calibration = fitted_output.calibration
            residuals = fitted_output.data.y[calibration.row_indices] - calibration.predictions
            error_scale = max(np.sqrt(np.mean(residuals**2)), _SETTINGS.min_rmse * self._output_std)
        return fitted_output.evaluate_in_chunks(
            fitted_output.predict_mean, X
        ), error_scale * relative_distances

    def sample_seed_rows(self, row_count: int, rng: np.random.Generator) -> Floats:
        """Return random training rows to search around. For an optimization, half are among the best."""
        X = self.fitted_output.data.X
        rows = X[rng.integers(len(X), size=row_count)]
        if self.goal in ("minimize", "maximize") and len(self._incumbent_rows):
            rows[::2] = rng.choice(self._incumbent_rows[: _SETTINGS.seed_incumbent_count], len(rows[::2]))
        return rows

    def _compute_training_distances(self, X: Floats) -> Floats:
        """Return the scaled distance from each row of `X` to the nearest training row."""
        return self._training_tree.query(X / self._scales)[0]

    @cached_property
    def _incumbent_rows(self) -> Floats:
        """The best training rows that satisfy the user's limits up to rounding, best first."""
        data = self.fitted_output.data
        X = data.X[np.argsort(self._sign * self._latent.data.y)]
        is_feasible = self._search_space.is_feasible(
            convert_to_codes(data.encoder, X),
            user_limits_only=True,
            tolerance=_SETTINGS.feasibility_tolerance,
        )
        return X[is_feasible][: _SETTINGS.max_incumbent_count]

    @cached_property
    def _incumbent_value(self) -> float:
        """The best signed prediction at those rows. The best noisy observation has a selection bias."""
        if not len(self._incumbent_rows):
            worst_value = np.max(self._sign * self._latent.data.y)
            return float(worst_value + _SETTINGS.infeasible_margin * self._output_std)
        return float(
            np.min(
                self._sign
                * self._latent.predict_mean(self.fitted_output.transform_features(self._incumbent_rows))
            )
        )


def _get_feature_bounds(encoder: FeatureEncoder, search_space: SearchSpace) -> Floats:
    return np.array([search_space.lower_bounds, search_space.upper_bounds])[
        :, encoder.column_index_by_feature
    ]


def _compute_distance_scales(fitted_output: FittedOutput, goal: Goal, feature_bounds: Floats) -> Floats:
    """Return each feature's range in `feature_bounds` or the training rows, enlarged for low relevance."""
    encoder = fitted_output.encoder
    ranges = np.maximum(np.ptp(feature_bounds, axis=0), np.ptp(fitted_output.data.X, axis=0))
    is_numeric = [category is None for category in encoder.feature_categories]
    ranges = np.where((ranges > 0) & is_numeric, ranges, 1)
    if goal == "explore" and not fitted_output.has_std:
        return ranges
    # Without this scaling, the points of a batch could differ only in an inactive input.
    relevance = fitted_output.relevance[encoder.column_index_by_feature] + 1e-300
    return ranges / np.sqrt(np.maximum(relevance / relevance.max(), _SETTINGS.min_relevance))


def _estimate_spacing(sites: Floats) -> float:
    """Return the median distance from one of `sites` to its nearest neighbor."""
    distances = KDTree(sites).query(sites[:: 1 + len(sites) // _SETTINGS.spacing_row_count], [2])[0]
    return float(np.median(distances)) if len(sites) > 1 else 1.0


def _compute_log_expected_improvement(z: Floats) -> Floats:
    """Return log(φ(z) + z Φ(z)), which stays finite where the expected improvement underflows."""
    positive, negative = np.maximum(z, 0), np.clip(-z, 0, 1e5)
    upper_branch = np.log(np.exp(-(positive**2) / 2) / np.sqrt(2 * np.pi) + positive * ndtr(positive))
    log_density_ratio = np.log1p(-negative * np.sqrt(np.pi / 2) * erfcx(negative / np.sqrt(2)))
    return np.where(z > 0, upper_branch, log_density_ratio - z**2 / 2 - np.log(2 * np.pi) / 2)
