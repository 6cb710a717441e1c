"""The cross-validated search for the span, the shrinkage and the feature weights of a local regression."""

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.parallel import run_tasks
from ..data.splits import count_test_rows
from ..data.training_data import TrainingData
from .loess import MIN_SHRINKAGE, LoessFit


@dataclass(frozen=True)
class _SearchSettings:
    """The tuning constants of the search.

    Attributes
    ----------
    fold_count, test_row_count : int
        The rows are split into this many folds, of which enough are scored to hold out about this many rows.
    shrinkages : tuple of float
        The candidates for `LoessFit.shrinkage`.
    min_shrinkage_gain : float
        With a specified span, shrinkage must divide the squared error of the classical fit by this factor.
    max_neighbor_count : int
        The size of the largest neighborhood that the search tries.
    extra_neighbor_count, max_smallest_neighbor_count : int
        The smallest neighborhood has this many more rows than features, up to the second value.
    span_ratio : float
        The approximate ratio between consecutive spans.
    max_round_count, improvement_ratio : int, float
        Each round after the first updates the feature weights, and is accepted unless its error exceeds this
        multiple of the best.
    min_relative_slope, weight_exponent : float
        A feature's weight is its root mean square slope relative to the largest, with this lower bound,
        raised to this power.
    """

    fold_count: int = 10
    test_row_count: int = 600
    shrinkages: tuple[float, ...] = (MIN_SHRINKAGE, 1e-3, 1e-2, 0.1, 1.0, 10.0)
    min_shrinkage_gain: float = 1.25
    max_neighbor_count: int = 3000
    extra_neighbor_count: int = 4
    max_smallest_neighbor_count: int = 30
    span_ratio: float = 1.6
    max_round_count: int = 3
    improvement_ratio: float = 0.95
    min_relative_slope: float = 0.01
    weight_exponent: float = 0.75


_SETTINGS = _SearchSettings()


def fit_loess(
    data: TrainingData, span: float | None, random_state: int | None, n_jobs: int | None
) -> LoessFit:
    """Select the shrinkage by cross-validation, and also the span and feature weights if `span` is None."""
    folds = data.create_limited_folds(
        _SETTINGS.fold_count, _SETTINGS.test_row_count, _SETTINGS.test_row_count, random_state
    )
    feature_count = data.X.shape[1]
    spans = _generate_spans(len(data), feature_count) if span is None else [span]
    feature_weights, best_error = np.ones(feature_count), np.inf
    for _ in range(_SETTINGS.max_round_count if span is None and feature_count > 1 else 1):
        tasks = [(data.X, data.y, data.sample_weight, *fold, feature_weights, spans) for fold in folds]
        fold_results = run_tasks(_score_fold, tasks, n_jobs, "LOESS", threads=True)
        errors, squared_slopes = (np.sum(sums, axis=0) for sums in zip(*fold_results, strict=True))
        errors += 1e-20 * count_test_rows(folds)
        if span is not None:
            errors[:, 1:] *= _SETTINGS.min_shrinkage_gain
        span_index, shrinkage_index = np.unravel_index(errors.argmin(), errors.shape)
        if errors[span_index, shrinkage_index] > _SETTINGS.improvement_ratio * best_error:
            break
        best_error = errors[span_index, shrinkage_index]
        best_hyperparameters = feature_weights, spans[span_index], _SETTINGS.shrinkages[shrinkage_index]
        # Neighbors should be close in the features on which the output depends most.
        slope_norms = np.sqrt(squared_slopes[span_index, shrinkage_index]) + 1e-100
        relative_slopes = np.maximum(slope_norms / slope_norms.max(), _SETTINGS.min_relative_slope)
        feature_weights = relative_slopes**_SETTINGS.weight_exponent
    return LoessFit.from_data(data.X, data.y, data.sample_weight, *best_hyperparameters)


def _generate_spans(row_count: int, feature_count: int) -> list[float]:
    """Return geometrically decreasing spans, down to one with slightly more rows than coefficients."""
    max_count = min(row_count, _SETTINGS.max_neighbor_count)
    min_count = min(
        row_count, feature_count + _SETTINGS.extra_neighbor_count, _SETTINGS.max_smallest_neighbor_count
    )
    span_count = 1 + round(np.log(max_count / min_count) / np.log(_SETTINGS.span_ratio))
    return list(np.geomspace(max_count, min_count, span_count) / row_count)


def _score_fold(
    X: Floats,
    y: Floats,
    sample_weight: Floats | None,
    train: Ints,
    test: Ints,
    feature_weights: Floats,
    spans: list[float],
) -> tuple[Floats, Floats]:
    """Return the weighted sums of squared errors and standardized slopes on `test`, by span and shrinkage."""
    y = (y - y.mean()) / (np.ptp(y) or 1)
    train_weights, test_weights = (
        (None, 1.0) if sample_weight is None else (sample_weight[train], sample_weight[test])
    )
    fit = LoessFit.from_data(X[train], y[train], train_weights, feature_weights)
    coefficients = fit.fit_local_models(X[test], spans, np.array(_SETTINGS.shrinkages))
    predictions, slopes = coefficients[..., 0], coefficients[..., 1:] * feature_weights
    squared_errors, squared_slopes = (predictions - y[test]) ** 2, slopes**2
    return np.sum(squared_errors * test_weights, axis=2), np.sum(
        squared_slopes * np.reshape(test_weights, (-1, 1)), axis=2
    )
