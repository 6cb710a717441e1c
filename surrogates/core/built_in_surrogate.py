"""The base class of the built-in models: sample weights, an input distribution, logarithms and outliers."""

import math
from typing import Literal, Self

import numpy as np

from .._utils.arrays import Floats
from .._utils.interrupts import preserve_interrupts
from .._utils.parameter_checks import check_choice, is_auto
from ..data.log_scales import LogScales
from ..data.parsing import TableLike
from ..data.training_data import TrainingData
from ..distributions.joint import Inputs, InputsLike
from .preparation import PreparationOptions, PreparedFit, fit_with_preparation
from .surrogate import Surrogate

_MIN_INPUT_RATIO = 50  # of the largest to the smallest value, from which a logarithm is tried


class BuiltInSurrogate(Surrogate):
    """A model whose `_fit` uses `TrainingData.sample_weight`, and receives data without gross outliers.

    Attributes
    ----------
    discounted_rows_ : list
        The labels of the training rows that were discounted as outliers.
    log_columns_ : list of str
        The names of the columns whose logarithms were fitted.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 1, 30)[:, None]
    >>> y = np.exp(10 * X[:, 0] + np.random.default_rng(0).normal(0, 0.1, 30))
    >>> y[12] *= 1000
    >>> model = sg.PCE().fit(X, y)
    >>> model.discounted_rows_, model.log_columns_
    ([12], ['y'])
    """

    inputs: InputsLike | None = None
    warp: Literal["auto", False] = False
    robust: Literal["auto", False] = False
    _is_sparse_polynomial = False

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None = None,
        *,
        sample_weight: TableLike | None = None,
    ) -> Self:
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
        sample_weight : array-like of shape (n,), optional
            The relative precision of each row, to which its noise variance is inversely proportional. A row
            of weight 0 is ignored.

        Returns
        -------
        Surrogate
            This model, fitted.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 9, 3, 4]
        >>> sg.PCE(degree=1).fit(X, y, sample_weight=[1, 1, 0, 1, 1]).predict([[2]]).round(1)
        array([2.])
        """
        return self._fit_table(X, y, groups, sample_weight=sample_weight)

    @property
    def discounted_rows_(self) -> list:
        """The labels of the training rows that were discounted as outliers."""
        rows = self._get_single_model().output_.discounted_data
        labels = () if rows is None else rows.row_labels
        return labels.tolist() if isinstance(labels, np.ndarray) else list(labels)

    @property
    def log_columns_(self) -> list[str]:
        """The names of the inputs and of the output whose logarithms were fitted."""
        output = self._get_single_model().output_
        return [] if output.log_scales is None else output.log_scales.get_column_names(output.data)

    def fit_prepared_copy(self, data: TrainingData) -> Self:
        return self.copy_with_prepared_fit(self.prepare_and_fit(data))

    @preserve_interrupts()
    def prepare_and_fit(self, data: TrainingData) -> PreparedFit:
        check_choice("warp", self.warp, ["auto", False])
        check_choice("robust", self.robust, ["auto", False])
        if self.inputs is not None:
            Inputs.from_argument(self.inputs).matched(data.encoder)  # fails now, and not in an analysis
        return fit_with_preparation(self.fit_latent_copy, data, self._get_preparation_options(data))

    def fit_latent_copy(self, data: TrainingData, log_scales: LogScales | None) -> Self:
        latent_data = data if log_scales is None else log_scales.transform_data(data)
        return self._copy_latent_settings(log_scales).fit_copy(latent_data)

    def compute_held_out_errors(self) -> tuple[Floats, Floats] | None:
        # The outputs and the leave-one-out errors at them, if the model has a closed form for those.
        return None

    def _allows_logarithms(self) -> bool:
        return is_auto(self.warp) and is_auto(getattr(self, "degree", "auto"))

    def _get_preparation_options(self, data: TrainingData) -> PreparationOptions:
        """Return the choices that leave every setting of the user in effect."""
        is_flexible = is_auto(getattr(self, "degree", "auto"))
        allows_logs = self._allows_logarithms()
        return PreparationOptions(
            _MIN_INPUT_RATIO if allows_logs else math.inf,
            allows_logs,
            is_auto(self.robust),
            is_flexible,
            is_flexible and self._is_sparse_polynomial,
        )

    def _copy_latent_settings(self, log_scales: LogScales | None) -> Self:
        model = self._copy_settings()
        if log_scales is not None and len(log_scales.feature_indices):
            model.inputs = None  # it is in the user's units
        return model
