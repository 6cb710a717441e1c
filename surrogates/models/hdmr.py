"""High-dimensional model representation: a sum of functions of one input, of two inputs, and so on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_count
from .._utils.summary import format_named_values
from ..data.encoding import FeatureEncoder
from ..data.log_scales import LogScales
from ..data.parsing import Table, convert_to_pandas
from ..data.training_data import TrainingData
from ..distributions.estimation import InputDistribution
from ..distributions.joint import InputsLike
from ..polynomials.basis import Basis
from ..polynomials.expansion import Expansion
from ..polynomials.sparse.search import SparseFit, fit_expansion
from ..polynomials.variance_decomposition import ExpansionDecomposition
from .polynomial import PolynomialModel

_SUMMARY_COMPONENT_COUNT = 10


class HDMR(PolynomialModel):
    """High-dimensional model representation: f₀ + Σ fᵢ(xᵢ) + Σ fᵢⱼ(xᵢ, xⱼ) + ….

    Each component is a sparse polynomial with mean zero. If the output is among `log_columns_`, the sum is
    its logarithm.

    Parameters
    ----------
    order : int, default=2
        The maximum number of inputs in one component. 1 gives an additive model.
    inputs : Inputs, or list or dict of distributions, optional
        The marginal distributions under which the components have mean zero. By default they are estimated
        from the training rows.
    random_state : int or None, default=0
        The seed of the inner folds.
    n_jobs : int, optional
        The number of workers for several outputs, calibration and large predictions. By default, parallel
        workers are used where they save time.
    warp : {"auto", False}, default="auto"
        Whether to fit the logarithm of an input or output that spans decades, if that lowers the error.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    components_ : dict
        The variance of each nonzero component, keyed by the tuple of its column names, in descending order.
        With dependent inputs, these do not sum to the variance of the output.
    coef_ : ndarray of shape (n_terms,)
        The coefficients of the orthonormal terms, in the output's units. The first is f₀.
    multi_indices_ : ndarray of shape (n_terms, d)
        The degree of each term in each feature. The constant comes first.
    loo_error_ : float
        The mean squared leave-one-out error over the variance of `y`.

    References
    ----------
    Rabitz, H. and Aliş, Ö. F. (1999). General foundations of high-dimensional model representations. Journal
    of Mathematical Chemistry, 25, 197-233.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.random.default_rng(0).random((40, 3))
    >>> model = sg.HDMR(inputs=[(0, 1)] * 3).fit(X, 6 * X[:, 0] + 12 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5))
    >>> round(model.components_["x0",], 6), round(model.components_["x1", "x2"], 6)
    (3.0, 1.0)
    """

    def __init__(
        self,
        order: int = 2,
        inputs: InputsLike | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        warp: Literal["auto", False] = "auto",
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.order = order
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warp = warp
        self.robust = robust

    @property
    def loo_error_(self) -> float:
        """The leave-one-out error over the variance of `y`. It holds the terms fixed, so it is optimistic."""
        return self._state.loo_error

    @property
    def components_(self) -> dict[tuple[str, ...], float]:
        """The variance of each nonzero component, keyed by its column names, in descending order."""
        return self._sum_by_component(self._list_term_columns()[1:], self.coef_[1:] ** 2)

    def component(self, columns: str | int | Iterable[str | int]) -> Component:
        """Return the component function of exactly the given columns. The constant f₀ is `coef_[0]`.

        Parameters
        ----------
        columns : str, int or iterable of those
            The names or the indices of 1 to `order` distinct columns.

        Returns
        -------
        Component
            A callable of those columns, in the given order. It is zero if the model has no such terms.

        Examples
        --------
        >>> import numpy as np
        >>> import surrogates as sg
        >>> X = np.random.default_rng(0).random((40, 2))
        >>> model = sg.HDMR(inputs=[(0, 1)] * 2).fit(X, 2 * X[:, 0] + X[:, 1] ** 2)
        >>> model.component("x0")([0, 1]).round(6)
        array([-1.,  1.])
        """
        expansion, encoder = self.expansion_, self.encoder_
        keys: Any = columns if np.iterable(columns) and not isinstance(columns, str) else [columns]
        column_indices = [encoder.get_column_index(key) for key in keys]
        if not 0 < len(set(column_indices)) == len(column_indices) <= self.order:
            raise ValueError(
                f"With order={self.order}, columns must name 1 to {self.order} distinct columns, not "
                f"{columns!r}."
            )
        is_in_component = [term_columns == set(column_indices) for term_columns in self._list_term_columns()]
        feature_indices = np.concatenate([encoder.features_by_column[index] for index in column_indices])
        component_expansion = Expansion(
            Basis([expansion.basis.families[index] for index in feature_indices]),
            expansion.indices[is_in_component][:, feature_indices],
            expansion.coefficients[is_in_component],
        )
        log_scales = self._get_single_model().output_.log_scales
        component_scales = log_scales and LogScales(log_scales.feature_floors[feature_indices])
        return Component(component_expansion, encoder, column_indices, component_scales)

    def _list_term_columns(self) -> list[set[int]]:
        """Return, for each term, the indices of the columns on which it depends."""
        return [
            set(self.encoder_.column_index_by_feature[multi_index > 0].tolist())
            for multi_index in self.expansion_.indices
        ]

    def _sum_by_component(
        self, term_columns: Iterable[Iterable[int]], term_variances: Floats
    ) -> dict[tuple[str, ...], float]:
        """Return the sum of `term_variances` for each set of columns, in descending order."""
        variances: dict[tuple[str, ...], float] = {}
        for column_indices, variance in zip(term_columns, term_variances, strict=True):
            names = tuple(self.encoder_.column_names[index] for index in sorted(column_indices))
            variances[names] = variances.get(names, 0.0) + float(variance)
        return dict(sorted(variances.items(), key=lambda item: -item[1]))

    def _fit(self, data: TrainingData) -> SparseFit:
        order = check_count("order", self.order, 1)
        return fit_expansion(data, "lar", "auto", "auto", order, self.inputs, self.random_state)

    def _describe(self) -> dict[str, str]:
        component_count = len(self.components_)
        return {
            "Components": f"{component_count} of order up to {self.order}, with {len(self.coef_)} terms",
            "Largest components": self._format_variance_ratios() if component_count else "none",
        }

    def _format_variance_ratios(self) -> str:
        """Return the largest Sobol' indices of the components, or the reason that there are none."""
        # An estimated basis is only approximately orthonormal under the distribution of the rows, so the
        # ratios of `components_` are not fractions of the output's variance.
        distribution = InputDistribution.from_data(self.training_data_, self.inputs)
        if not distribution.is_independent:
            return "not ranked, because the inputs are dependent; use sg.shapley"
        decomposition = self.output_.decompose_variance(distribution)
        if not isinstance(decomposition, ExpansionDecomposition):
            return "not ranked, because the variance has no closed-form decomposition; use sg.sobol"
        variances = self._sum_by_component(
            map(np.flatnonzero, decomposition.has_input), decomposition.term_variances
        )
        largest, total_variance = list(variances)[:_SUMMARY_COMPONENT_COUNT], sum(variances.values())
        ratios = [variances[names] / total_variance for names in largest]
        return format_named_values(map(" x ".join, largest), ratios, ".1%") or "none"


@dataclass(frozen=True)
class Component:
    """One component function of a fitted `HDMR`, as `HDMR.component` returns it.

    Call it with one array for each of its columns, or with one table.

    Attributes
    ----------
    expansion : Expansion
        The terms of the component, in the features of its columns.
    encoder : FeatureEncoder
        The mapping from all of the model's columns to its features.
    column_indices : list of int
        The indices of the component's columns among the model's columns, in the order of the arguments.
    log_scales : LogScales or None
        The logarithms that are taken of those features, if any.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.random.default_rng(0).random((40, 3))
    >>> component = sg.HDMR(inputs=[(0, 1)] * 3).fit(X, X[:, 0] * X[:, 1]).component([0, 1])
    >>> grid = np.array([0.0, 1.0])
    >>> component(grid[:, None], grid).round(6)
    array([[ 0.25, -0.25],
           [-0.25,  0.25]])
    >>> component(X).shape
    (40,)
    """

    expansion: Expansion
    encoder: FeatureEncoder
    column_indices: list[int]
    log_scales: LogScales | None = None

    def __call__(self, *values: ArrayLike) -> Floats:
        """Evaluate the component.

        Parameters
        ----------
        *values : array-like or DataFrame
            One array for each of the component's columns, with shapes that broadcast. Alternatively, one
            table with the component's columns or with all of the model's. Categories are given by label.

        Returns
        -------
        ndarray
            The values, with the broadcast shape of the arrays, or with one entry for each row of the table.
        """
        names = [self.encoder.column_names[index] for index in self.column_indices]
        categories = [self.encoder.categories[index] for index in self.column_indices]
        component_encoder = FeatureEncoder(names, self.encoder.has_column_names, categories, [0] * len(names))
        values = tuple(convert_to_pandas(value, "values") for value in values)
        table_indices: Sequence[int]
        if len(values) == 1 and np.ndim(values[0]) == 2:
            table = Table.from_data(values[0])
            shape = table.shape[:1]
            if table.shape[1] == len(self.encoder.column_names) > len(names):
                all_table_indices = self.encoder.match_columns(table, "HDMR")
                table_indices = [all_table_indices[index] for index in self.column_indices]
            else:
                table_indices = component_encoder.match_columns(table, "this component")
        elif len(values) == len(names):
            dtypes = [float if column_categories is None else object for column_categories in categories]
            arrays = np.broadcast_arrays(*map(np.asarray, values, dtypes, strict=True))
            table, shape = Table.from_data(np.stack(arrays, axis=-1).reshape(-1, len(names))), arrays[0].shape
            table_indices = range(len(names))
        else:
            raise ValueError(
                f"This component takes one array for each of {names}, or one table, but got {len(values)} "
                "argument(s)."
            )
        no_training_features = np.empty((0, len(component_encoder.column_index_by_feature)))
        X = component_encoder.encode(table, table_indices, no_training_features)
        X = self.log_scales.transform_features(X) if self.log_scales else X
        return self.expansion.predict_mean(X).reshape(shape)
