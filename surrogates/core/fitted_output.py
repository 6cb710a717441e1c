"""The fitted model of one output, as the analyses, plots and ensembles see it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from .._utils.arrays import Bools, Floats, Ints
from .._utils.chunking import evaluate_in_chunks
from .._utils.finite_differences import compute_central_differences
from .._utils.parallel import run_tasks
from .._utils.parameter_checks import is_auto
from ..data.domain import Domain
from ..data.encoding import FeatureEncoder
from ..data.log_scales import LogScales
from ..data.training_data import TrainingData
from .calibration import Calibration
from .error_model import ErrorModel, estimate_error_scale
from .intervals import IntervalModel
from .predictors import (
    BatchPredictor,
    DecomposablePredictor,
    DifferentiablePredictor,
    Predictor,
    ReduciblePredictor,
    StdPredictor,
)
lazy from ..distributions.estimation import InputDistribution
lazy from ..distributions.variance_decomposition import VarianceDecomposition

_CALIBRATION_FOLD_COUNT = 10
_CALIBRATION_ROW_COUNT = 500  # no further fold is refitted once this many rows were held out
_MAX_TEST_FOLD_SIZE = 4000
_RELEVANCE_ROW_COUNT = 1000
_MAX_LISTED_ROW_COUNT = 30
_MIN_CHUNK_SIZE = 16
_MAX_CHUNK_ELEMENTS = 400_000
_CHUNK_SECONDS = 0.05


class Estimator(Protocol):
    """An unfitted model: the settings with which an output is refitted on folds."""

    random_state: int | None
    n_jobs: int | None

    def fit_output(self, data: TrainingData) -> FittedOutput: ...


class FittedOutput:
    """A predictor with its training data, its settings, and the results derived from them on first use.

    Every method takes finite float features, as a predictor does.

    Attributes
    ----------
    predictor : Predictor
        The fitted mathematics.
    data : TrainingData
        The rows that it was fitted on.
    estimator : Estimator
        An unfitted copy of the model.
    discounted_data : TrainingData or None
        The rows that were excluded from `data` as outliers, if there are any.
    """

    log_scales: LogScales | None = None
    discounted_data: TrainingData | None = None

    def __init__(
        self,
        predictor: Predictor,
        data: TrainingData,
        estimator: Estimator,
        calibration: Calibration | None = None,
    ) -> None:
        self.predictor, self.data, self.estimator = predictor, data, estimator
        self._calibration = calibration

    @property
    def latent(self) -> FittedOutput:
        """The fit on the scale of the mathematics, which `log_scales` maps to the user's units."""
        return self

    @property
    def encoder(self) -> FeatureEncoder:
        return self.data.encoder

    @property
    def has_std(self) -> bool:
        return self._std_predictor is not None

    @property
    def is_calibrated(self) -> bool:
        return self._calibration is not None

    def transform_features(self, X: Floats) -> Floats:
        """Return the features that `latent` takes."""
        return X if self.log_scales is None else self.log_scales.transform_features(X)

    def predict_mean(self, X: Floats) -> Floats:
        return self.predictor.predict_mean(X)

    def predict_mean_std(self, X: Floats, with_noise: bool = False) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation. This requires `has_std`."""
        if self._std_predictor is None:
            raise ValueError(
                f"{type(self.estimator).__name__} has no standard deviation, so return_std=True is not "
                "possible. Use predict_interval, which every model has."
            )
        return self._std_predictor.predict_mean_std(X, with_noise)

    def predict_interval(self, X: Floats, level: float) -> Floats:
        """Return a row of (low, high) for each row of `X`, which may hold NaN for missing values."""
        imputation_std = None
        if (is_missing := np.isnan(X)).any():
            X = self.encoder.get_imputer(self.data.X).impute(X)
            imputation_std = self._estimate_imputation_std(X, is_missing)
        return self.interval_model.predict_interval(self.transform_features(X), level, imputation_std)

    def predict_gradient(self, X: Floats) -> Floats:
        if self._differentiable_predictor is None:
            return estimate_gradient(self.predict_mean, X, self.data)
        return self._differentiable_predictor.predict_gradient(X)

    def decompose_variance(self, distribution: InputDistribution) -> VarianceDecomposition | None:
        """Return the closed-form decomposition under `distribution`, or None if there is none."""
        # The indicators of a column with three or more categories exclude each other, so they are dependent.
        has_indicator_sets = len(self.encoder.column_index_by_feature) > len(self.encoder.column_names)
        if has_indicator_sets or not distribution.is_independent:
            return None
        if not isinstance(self.predictor, DecomposablePredictor):
            return None
        return self.predictor.decompose_variance(distribution.marginals)

    def evaluate_in_chunks(self, function: Callable[[Floats], Floats], X: Floats) -> Floats:
        """Apply `function` to `X` in the chunks and on the cores that `Surrogate.predict` would use."""
        return evaluate_outputs_in_chunks(
            [self], lambda rows: function(np.ascontiguousarray(X[rows])), len(X), self.estimator.n_jobs
        )

    def refit(self, data: TrainingData) -> FittedOutput:
        """Return a new fit to `data` with the same settings."""
        return self.estimator.fit_output(data)

    def format_discounted_rows(self) -> str:
        """Return the label, the output and the prediction of the discounted rows, or an empty string."""
        if (rows := self.discounted_data) is None:
            return ""
        listed = rows.take(np.arange(min(len(rows), _MAX_LISTED_ROW_COUNT)))
        entries = [
            f"row {label} has {observed:.4g} (predicted {predicted:.4g})"
            for label, observed, predicted in zip(
                listed.row_labels, listed.y, self.predict_mean(listed.X), strict=True
            )
        ]
        return ", ".join(entries + [f"and {len(rows) - len(listed):,} more"] * (len(rows) > len(listed)))

    @cached_property
    def domain(self) -> Domain:
        return Domain.from_data(self.data.X, self.data.duplicate_labels)

    @cached_property
    def error_model(self) -> ErrorModel:
        # A loaded model keeps the scale that its stored scores are relative to.
        if self._calibration is None:
            error_scale = estimate_error_scale(self.predictor, self.data, self.domain)
        else:
            error_scale = self._calibration.error_scale
        is_noise_estimated = self.data.noise_variance is None and is_auto(
            getattr(self.estimator, "noise", "auto")
        )
        return ErrorModel(
            self.predictor, self._std_predictor, self.data, self.domain, error_scale, is_noise_estimated
        )

    @property
    def calibration(self) -> Calibration:
        """The out-of-fold errors. The first access refits the model on folds."""
        if self._calibration is None:
            self._calibration = self._calibrate_intervals()
        return self._calibration

    @cached_property
    def interval_model(self) -> IntervalModel:
        """The intervals on the latent scale. The first access refits the model on folds."""
        return IntervalModel.from_calibration(self.latent.error_model, self.latent.calibration)

    @cached_property
    def relevance(self) -> Floats:
        """The permutation importance of each column for the predictions, normalized to a sum of 1."""
        predictor = self.predictor
        if isinstance(predictor, ReduciblePredictor):
            predictor = predictor.create_fast_approximation()
        X = self.data.subsample(_RELEVANCE_ROW_COUNT, 0).X
        X = np.tile(X, (_RELEVANCE_ROW_COUNT // len(X), 1))
        permutation, baseline = np.random.default_rng(0).permutation(len(X)), predictor.predict_mean(X)
        squared_changes = []
        for features in self.encoder.features_by_column:
            permuted = X.copy()
            permuted[:, features] = X[:, features][permutation]
            squared_changes.append(np.mean((predictor.predict_mean(permuted) - baseline) ** 2))
        return np.array(squared_changes) / (sum(squared_changes) or 1)

    # A check against a protocol takes as long as a prediction of one row, so these results are cached.
    @cached_property
    def _std_predictor(self) -> StdPredictor | None:
        return self.predictor if isinstance(self.predictor, StdPredictor) else None

    @cached_property
    def _differentiable_predictor(self) -> DifferentiablePredictor | None:
        return self.predictor if isinstance(self.predictor, DifferentiablePredictor) else None

    @cached_property
    def preferred_chunk_size(self) -> int | None:
        return self.predictor.chunk_size if isinstance(self.predictor, BatchPredictor) else None

    def _estimate_imputation_std(self, X: Floats, is_missing: Bools) -> Floats:
        """Return the variation of the latent mean under the uncertainty of the imputed values in `X`."""
        mean, variance = self.latent.predict_mean(self.transform_features(X)), np.zeros(len(X))
        for feature in np.flatnonzero(is_missing.any(axis=0)).tolist():
            rows = is_missing[:, feature]
            for perturbed in self.encoder.get_imputer(self.data.X).perturb_feature(X[rows], feature):
                variance[rows] += (
                    self.latent.predict_mean(self.transform_features(perturbed)) - mean[rows]
                ) ** 2 / 2
        return np.sqrt(variance)

    def _calibrate_intervals(self) -> Calibration:
        folds = self.data.create_limited_folds(
            _CALIBRATION_FOLD_COUNT, _CALIBRATION_ROW_COUNT, _MAX_TEST_FOLD_SIZE, self.estimator.random_state
        )
        tasks = [(self.estimator, self.data, *fold) for fold in folds]
        results = run_tasks(_validate_fold, tasks, self.estimator.n_jobs, "Calibrating")
        predictions, scales, fold_error_scales = np.concatenate(list(results), axis=1)
        row_indices = np.concatenate([test for _, test in folds])
        return Calibration.from_folds(
            self.data, row_indices, predictions, scales, fold_error_scales, self.error_model.error_scale
        )


def estimate_gradient(predict_mean: Callable[[Floats], Floats], X: Floats, data: TrainingData) -> Floats:
    """Return central differences of `predict_mean`, with steps relative to the ranges of `data`."""
    return compute_central_differences(predict_mean, X, 1e-5 * data.feature_ranges)


def evaluate_outputs_in_chunks(
    outputs: Sequence[FittedOutput],
    function: Callable[[slice], np.ndarray],
    row_count: int,
    n_jobs: int | None,
) -> np.ndarray:
    """Concatenate `function` over slices of `row_count` rows, sized for a prediction by all of `outputs`."""
    seconds_per_row = sum(output.predictor.seconds_per_row for output in outputs)
    chunk_size = max(output.preferred_chunk_size or 0 for output in outputs)
    chunk_size = chunk_size or max(int(_CHUNK_SECONDS / seconds_per_row), _MIN_CHUNK_SIZE)
    chunk_size = max(1, min(chunk_size, _MAX_CHUNK_ELEMENTS // outputs[0].data.X.shape[1]))
    return evaluate_in_chunks(function, row_count, chunk_size, seconds_per_row, n_jobs)


def _validate_fold(estimator: Estimator, data: TrainingData, train: Ints, test: Ints) -> Floats:
    error_model = estimator.fit_output(data.take(train)).error_model
    return np.array(
        [*error_model.predict_mean_scale(data.X[test]), np.full(len(test), error_model.error_scale)]
    )
