"""`Surrogate`: the scikit-learn interface of every model, over one `FittedOutput` for each output."""

import copy
import os
from collections.abc import Callable
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._utils.arrays import Bools, Floats
from .._utils.errors import ArgumentTypeError
from .._utils.interrupts import preserve_interrupts, raise_if_interrupted
from .._utils.parallel import run_tasks
from .._utils.parameter_checks import check_fraction
from .._utils.summary import Summary, format_summary
from ..data.encoding import FeatureEncoder, allow_unseen_values, are_unseen_values_allowed
from ..data.log_scales import LogScales
from ..data.parsing import TableLike
from ..data.targets import OutputKey, find_output_index
from ..data.training_data import TrainingData, parse_training_data
from .calibration import Calibration
from .fitted_output import FittedOutput, estimate_gradient, evaluate_outputs_in_chunks
from .hook_predictors import HookPredictor, HookStdPredictor
from .log_scaled_output import LogScaledOutput
from .predictors import DifferentiablePredictor, Predictor, StdPredictor
from .preparation import PreparedFit
lazy from ..serialization.saving import save_model

_MAX_FAST_PATH_ROW_COUNT = 16
_MAX_SUMMARY_VALIDATION_ROW_COUNT = 1000
_DEFAULT_SECONDS_PER_ROW = 6e-6
_PREDICTION_HOOKS = ("_predict", "_predict_with_std", "_gradient", "_row_seconds")


class Surrogate(RegressorMixin, BaseEstimator):
    """The base class of all models: a scikit-learn regressor with calibrated intervals and gradients.

    It accepts tables with names, categories, missing values and several outputs. A subclass implements
    `_fit`, which receives the `TrainingData` of one output and returns the fitted state. Either that state
    is a `Predictor`, or the subclass implements `_predict` and optionally `_predict_with_std`, `_gradient`
    and `_row_seconds`. `_describe` adds lines to `summary`.

    Attributes
    ----------
    estimators_ : list of Surrogate
        One fitted model for each column of a two-dimensional `y`.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        The names of the input columns, if the training table had names.
    state_ : object
        The result of `_fit`, for a one-dimensional `y`.
    training_data_ : TrainingData
        The argument of `_fit`, for a one-dimensional `y`.

    Examples
    --------
    >>> import surrogates as sg
    >>> class Mean(sg.Surrogate):
    ...     def _fit(self, data):
    ...         return data.y.mean()
    ...
    ...     def _predict(self, X):
    ...         return self.state_ + 0 * X[:, 0]
    >>> Mean().fit([[0], [1], [2]], [1, 2, 6]).predict([[5]])
    array([3.])
    """

    random_state: int | None = 0
    n_jobs: int | None = None

    encoder_: FeatureEncoder
    estimators_: list[Self]
    training_data_: TrainingData
    state_: Any
    output_: FittedOutput

    def _fit(self, data: TrainingData) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _fit(data).")

    def _describe(self) -> dict[str, str]:
        """Return the fit's choices, as labeled lines for `summary`."""
        return {}

    # The prediction hooks delegate to a state that is a predictor, so that an override can call super().
    def _predict(self, X: Floats) -> Floats:
        return self.state_.predict_mean(X)

    def _predict_with_std(self, X: Floats, with_noise: bool) -> tuple[Floats, Floats]:
        return self.state_.predict_mean_std(X, with_noise)

    def _gradient(self, X: Floats) -> Floats:
        if isinstance(self.state_, DifferentiablePredictor) and not self._overrides_hook("_predict"):
            return self.state_.predict_gradient(X)
        return estimate_gradient(self._predict, X, self.training_data_)

    @property
    def _row_seconds(self) -> float:
        return self.state_.seconds_per_row if isinstance(self.state_, Predictor) else _DEFAULT_SECONDS_PER_ROW

    def fit(self, X: TableLike, y: TableLike, groups: TableLike | None = None) -> Self:
        """Fit the model. If the fit fails, the model keeps its previous state.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
            The inputs in their own units, with at least 3 rows. Columns may be categorical or have missing
            values.
        y : array-like of shape (n,) or (n, k)
            The outputs. Each of several outputs gets its own model, in `estimators_`.
        groups : array-like of shape (n,) or (n, m), optional
            Labels of rows that belong together, such as a batch. Inner validation keeps each group in one
            fold. By default it keeps near-duplicate rows together.

        Returns
        -------
        Surrogate
            This model, fitted.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = sg.datasets.load_concrete()
        >>> sg.PCE(degree=2).fit(X, y).n_features_in_
        7
        """
        return self._fit_table(X, y, groups)

    @overload
    def predict(self, X: TableLike, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: TableLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: TableLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict the mean, and optionally its standard deviation.

        Parameters
        ----------
        X : array-like, DataFrame or dict
            The rows to predict. Named columns are matched by name, and other columns by position.
        return_std : bool, default=False
            Whether to return the standard deviation too. This requires `has_std`.

        Returns
        -------
        mean : ndarray of shape (n,) or (n, k)
            The predictions.
        std : ndarray of shape (n,) or (n, k)
            With `return_std`, the standard deviation of the function, which excludes measurement noise.

        Examples
        --------
        >>> import surrogates as sg
        >>> sg.PCE(degree=1).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).predict([[1.5]]).round(6)
        array([4.])
        """
        if not return_std:
            return self._evaluate_rows(X, FittedOutput.predict_mean)
        moments = self._evaluate_rows(X, lambda output, rows: np.column_stack(output.predict_mean_std(rows)))
        return moments[..., 0], moments[..., 1]

    def predict_interval(self, X: TableLike, level: float = 0.95) -> tuple[Floats, Floats]:
        """Predict an interval for a new observation. The first call calibrates it by refitting on folds.

        Parameters
        ----------
        X : array-like, DataFrame or dict
            The rows to predict.
        level : float, default=0.95
            The nominal coverage, between 0 and 1.

        Returns
        -------
        low, high : ndarray of shape (n,) or (n, k)
            The bounds of the intervals.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = sg.datasets.load_concrete()
        >>> low, high = sg.PCE(degree=1).fit(X, y).predict_interval(X, level=0.9)
        >>> round(float(((low <= y) & (y <= high)).mean()), 1)
        0.9
        """
        level = check_fraction("level", level)
        # Calibrating first keeps the refits out of the parallel chunks.
        for output in self.get_outputs():
            output.interval_model  # noqa: B018
        bounds = self._evaluate_rows(
            X, lambda output, rows: output.predict_interval(rows, level), impute=False
        )
        return bounds[..., 0], bounds[..., 1]

    def gradient(self, X: TableLike) -> Floats:
        """Compute the derivatives of the mean with respect to the inputs.

        Parameters
        ----------
        X : array-like, DataFrame or dict
            The rows at which to differentiate.

        Returns
        -------
        ndarray of shape (n, d) or (n, k, d)
            The derivatives in the user's units. They are NaN for a categorical column.

        Examples
        --------
        >>> import surrogates as sg
        >>> sg.PCE(degree=1).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).gradient([[1.5]]).round(6)
        array([[2.]])
        """
        gradient, encoder = self._evaluate_rows(X, FittedOutput.predict_gradient), self.encoder_
        if not encoder.is_numeric:
            gradient = gradient[..., [features[0] for features in encoder.features_by_column]]
            gradient[..., [categories is not None for categories in encoder.categories]] = np.nan
        return gradient

    def outside(self, X: TableLike) -> Bools:
        """Flag the rows at which a prediction is an extrapolation.

        Parameters
        ----------
        X : array-like, DataFrame or dict
            The rows to check.

        Returns
        -------
        ndarray of bool, of shape (n,)
            True for a row beyond the range of the training rows, far from all of them, or in violation of a
            linear relation among them.

        Examples
        --------
        >>> import surrogates as sg
        >>> sg.PCE(degree=1).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).outside([[1.5], [10]])
        array([False,  True])
        """
        # The outputs share one domain, unless their scales or their rows differ.
        models = {
            model if model.output_.log_scales or model.output_.discounted_data else None: model
            for model in self.get_output_models()
        }
        flags = [
            Surrogate._evaluate_rows(model, X, lambda output, rows: output.domain.is_outside(rows))
            for model in models.values()
        ]
        return np.any(flags, axis=0)

    def summary(self, validate: bool | None = None) -> Summary:
        """Describe what the fit chose, and its cross-validated error.

        Parameters
        ----------
        validate : bool, optional
            Whether to refit the model on folds, if that has not happened yet. By default this is done for up
            to 1,000 rows.

        Returns
        -------
        str
            One paragraph for each output.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = sg.datasets.load_concrete()
        >>> sg.PCE(degree=1).fit(X, y).summary(validate=False).splitlines()[0]
        'PCE of strength, fitted to 425 rows'
        """
        return Summary(
            "\n\n".join(Surrogate._format_summary(model, validate) for model in self.get_output_models())
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, its training rows and its calibration to one file that `load` reads.

        The intervals are calibrated first. A failure leaves an existing file unchanged.

        Parameters
        ----------
        path : str or path-like
            The file to write, conventionally with the suffix ".surrogate".

        Raises
        ------
        ValueError
            If the model holds the user's own code, such as a custom kernel.

        Examples
        --------
        >>> import surrogates as sg
        >>> sg.PCE(degree=1).fit(*sg.datasets.load_concrete()).save("strength.surrogate")
        """
        save_model(self, path)

    @property
    def has_std(self) -> bool:
        """Whether `predict` supports `return_std=True`."""
        state = vars(self.get_output_models()[0]).get("state_") if self.__sklearn_is_fitted__() else None
        return self._overrides_hook("_predict_with_std") or isinstance(state, StdPredictor)

    @property
    def relevance_(self) -> Floats:
        """The permutation importance of each input column for the predictions, normalized to a sum of 1."""
        return self._get_single_model().output_.relevance

    @property
    def calibration(self) -> Calibration:
        """The out-of-fold errors that calibrate the intervals. The first access refits the model on folds."""
        return self._get_single_model().output_.calibration

    def set_params(self, **params: Any) -> Self:
        super().set_params(**params)
        # `n_jobs` affects no result, so a fitted model adopts it without a refit.
        if "n_jobs" in params and self.__sklearn_is_fitted__():
            for model in self.get_output_models():
                model.n_jobs = model.output_.estimator.n_jobs = self.n_jobs
        return self

    # The methods from here to the scikit-learn protocol serve the package's other layers.
    def get_output_models(self) -> list[Self]:
        if "encoder_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        return vars(self).get("estimators_") or [self]

    def get_outputs(self) -> list[FittedOutput]:
        return [model.output_ for model in self.get_output_models()]

    def fit_output(self, data: TrainingData) -> FittedOutput:
        return self.fit_copy(data).output_

    @preserve_interrupts()
    def fit_copy(self, data: TrainingData) -> Self:
        model: Self = self._copy_settings(data.encoder)
        model._set_state(data, model._fit(data), None)
        return model

    def fit_prepared_copy(self, data: TrainingData) -> Self:
        # Unlike `fit_copy`, this may choose the scales and the rows.
        return self.fit_copy(data)

    def copy_with_prepared_fit(self, prepared: PreparedFit, calibration: Calibration | None = None) -> Self:
        data, log_scales = prepared.data, prepared.log_scales
        model: Self = self._copy_settings(data.encoder)
        if log_scales is None:
            model._set_state(data, prepared.state, calibration)
        else:
            latent_settings = self._copy_latent_settings(log_scales)
            latent = latent_settings.copy_with_state(
                log_scales.transform_data(data), prepared.state, calibration
            )
            model.training_data_, model.state_ = data, prepared.state
            model.output_ = LogScaledOutput(latent.output_, log_scales, data)
        model.output_.discounted_data = prepared.discounted_data
        return model

    def copy_with_state(self, data: TrainingData, state: Any, calibration: Calibration | None = None) -> Self:
        model: Self = self._copy_settings(data.encoder)
        model._set_state(data, state, calibration)
        return model

    def copy_with_estimators(self, estimators: list[Self]) -> Self:
        model = self._copy_settings(estimators[0].encoder_)
        model.estimators_ = estimators
        return model

    @classmethod
    def get_state_type(cls) -> Any:
        return cls._fit.__annotations__["return"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "encoder_" in vars(self)

    def _repr_html_inner(self) -> str:
        return self.summary().to_html() if self.__sklearn_is_fitted__() else super()._repr_html_inner()

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**kwargs)
        return {"text/plain": str(self.summary()), "text/html": self._repr_html_inner()}

    def _get_single_model(self) -> Self:
        if len(models := self.get_output_models()) > 1:
            raise AttributeError(
                "This model has several outputs. Each has its own model, with its attributes, in estimators_."
            )
        return models[0]

    @property
    def _state(self) -> Any:
        """The state behind a fitted attribute, which a model with several outputs does not have."""
        return self._get_single_model().state_

    def _fit_table(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None,
        noise_variance: ArrayLike | None = None,
        sample_weight: TableLike | None = None,
    ) -> Self:
        datasets, is_vector = parse_training_data(X, y, groups, noise_variance, sample_weight)
        if is_vector:
            fitted = self.fit_prepared_copy(datasets[0])
        else:
            tasks = [(data,) for data in datasets]
            fitted = self.copy_with_estimators(
                list(run_tasks(self._copy_settings().fit_prepared_copy, tasks, self.n_jobs, "Outputs"))
            )
        # One assignment replaces the previous fit, so a failure above leaves no partial state.
        self.__dict__ = fitted.__dict__
        return self

    def _copy_settings(self, encoder: FeatureEncoder | None = None) -> Self:
        """Return a copy without fitted attributes, except those that describe the columns of `encoder`."""
        model = copy.copy(self)
        model.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        if encoder is not None:
            model.encoder_, model.n_features_in_ = encoder, len(encoder.column_names)
            if encoder.has_column_names:
                model.feature_names_in_ = np.array(encoder.column_names, dtype=object)
        return model

    def _copy_latent_settings(self, log_scales: LogScales | None) -> Self:
        """Return an unfitted copy whose settings apply on `log_scales`."""
        return self._copy_settings()

    def _set_state(self, data: TrainingData, state: Any, calibration: Calibration | None) -> None:
        self.training_data_, self.state_ = data, state
        self.output_ = FittedOutput(self._create_predictor(), data, self._copy_settings(), calibration)

    def _create_predictor(self) -> Predictor:
        if not any(map(self._overrides_hook, _PREDICTION_HOOKS)):
            if not isinstance(self.state_, Predictor):
                raise TypeError(
                    f"{type(self).__name__} must define _predict(X), or return a Predictor from _fit."
                )
            return self.state_
        # The hooks are bound to a copy, which a later fit does not change and which forms no reference cycle.
        model: Self = copy.copy(self)
        hooks = model._predict, model._gradient, model._row_seconds
        return HookStdPredictor(*hooks, model._predict_with_std) if self.has_std else HookPredictor(*hooks)

    def _overrides_hook(self, name: str) -> bool:
        return getattr(type(self), name) is not getattr(Surrogate, name)

    def _evaluate_rows(
        self, X: Any, method: Callable[[FittedOutput, Floats], np.ndarray], impute: bool = True
    ) -> Any:
        """Apply `method` to each output and each chunk of the user's rows."""
        outputs, encoder, is_vector = self.get_outputs(), self.encoder_, "output_" in vars(self)

        def evaluate_features(features: Floats) -> np.ndarray:
            if is_vector:
                return method(outputs[0], features)
            return np.stack([method(output, features) for output in outputs], axis=1)

        # Optimizers and samplers call with one row at a time, so small numeric tables skip the general path.
        if (features := encoder.try_fast_encode(X, _MAX_FAST_PATH_ROW_COUNT)) is not None:
            try:
                return evaluate_features(features)
            except SystemError as error:
                raise_if_interrupted(error)
                raise

        table = encoder.parse_table(X)
        column_indices, training_features = (
            encoder.match_columns(table, type(self).__name__),
            outputs[0].data.X,
        )
        if not table.shape[0]:
            return evaluate_features(training_features[:1])[:0]

        is_test_fold = are_unseen_values_allowed()  # a context variable does not reach other workers

        def evaluate_chunk(rows: slice) -> np.ndarray:
            with allow_unseen_values(is_test_fold):
                return evaluate_features(
                    encoder.encode(table.slice_rows(rows), column_indices, training_features, impute)
                )

        return evaluate_outputs_in_chunks(outputs, evaluate_chunk, table.shape[0], self.n_jobs)

    def _format_summary(self, validate: bool | None) -> Summary:
        output, data = self.output_, self.training_data_
        fields = data.encoder.get_summary_fields() | _describe_preparation(output) | self._describe()
        if (
            validate
            or output.is_calibrated
            or (validate is None and len(data) <= _MAX_SUMMARY_VALIDATION_ROW_COUNT)
        ):
            fields |= output.calibration.get_summary_fields(data)
        return format_summary(
            f"{type(self).__name__} of {data.output_name}, fitted to {len(data):,} rows", fields
        )


def _describe_preparation(output: FittedOutput) -> dict[str, str]:
    fields = {}
    if output.discounted_data is not None:
        fields["Discounted rows"] = (
            f"{output.format_discounted_rows()}. The other rows contradict these outputs. To keep them, pass "
            "robust=False"
        )
    if output.log_scales is not None:
        names = output.log_scales.get_column_names(output.data)
        fields["Logarithms"] = f"of {', '.join(names)}, to which coefficients and length scales refer"
    return fields


def select_output_model(model: object, output: OutputKey) -> Surrogate:
    """Return the fitted model of the output that the user selected for an analysis or a plot."""
    if not isinstance(model, Surrogate):
        raise ArgumentTypeError(f"model must be a fitted surrogate, not a {type(model).__name__}.")
    models = model.get_output_models()
    return models[find_output_index([member.training_data_.output_name for member in models], output)]
