"""Weighted least squares as ordinary least squares on scaled rows, and a limit on concentrated weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from .._utils.arrays import Floats, Ints
from .training_data import TrainingData

_MIN_EFFECTIVE_FRACTION = 0.5  # of the rows, below which the weights count as concentrated
_MIN_SCORED_ROW_COUNT = 10  # the rows of the largest weights count equally in a score


def compute_row_scales(data: TrainingData) -> Floats:
    """Return the square root of each row's weight, or ones without weights."""
    return np.ones(len(data)) if data.sample_weight is None else np.sqrt(data.sample_weight)


def compute_output_moments(data: TrainingData) -> tuple[float, float]:
    """Return the weighted mean and standard deviation of the output."""
    mean = np.average(data.y, weights=data.sample_weight)
    return mean, np.sqrt(np.average((data.y - mean) ** 2, weights=data.sample_weight))


def compute_scaled_means(values: Floats, row_scales: Floats) -> Floats:
    """Return the weighted means along the last axis of `values`, which are multiplied by `row_scales`."""
    if (row_scales == 1).all():
        return values.mean(axis=-1)
    return values @ row_scales / (row_scales @ row_scales)


def limit_weights(
    data: TrainingData,
    fit_model: Callable[[TrainingData], Callable[[Floats], Floats]],
    random_state: int | None,
) -> TrainingData:
    """Return `data`, with its largest weights capped if they are concentrated and that lowers the error.

    No row is more precise than the model's own misfit. If a few rows hold nearly all of the weight, a search
    would otherwise select its model on those rows alone. `fit_model` returns a function that predicts.
    """
    weights, min_effective_count = data.sample_weight, _MIN_EFFECTIVE_FRACTION * len(data)
    if weights is None or _count_effective_rows(weights) >= min_effective_count * (1 - 1e-6):
        return data
    log_cap = brentq(
        lambda log_cap: _count_effective_rows(weights.clip(max=np.exp(log_cap))) - min_effective_count,
        np.log(weights.min()),
        np.log(weights.max()),
    )
    capped_weights = weights.clip(max=np.exp(log_cap))
    score_weights = weights.clip(max=np.sort(weights)[-min(_MIN_SCORED_ROW_COUNT, len(data))])
    folds = data.create_inner_folds(random_state)

    def score_fold(candidate: TrainingData, train: Ints, test: Ints) -> float:
        residuals = data.y[test] - fit_model(candidate.take(train))(data.X[test])
        return float(np.nan_to_num(score_weights[test] @ residuals**2, nan=np.inf))

    candidates = data, replace(data, sample_weight=capped_weights / capped_weights.mean())
    return min(candidates, key=lambda candidate: sum(score_fold(candidate, *fold) for fold in folds))


def _count_effective_rows(weights: Floats) -> float:
    """Return the number of equally weighted rows whose mean has the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))
