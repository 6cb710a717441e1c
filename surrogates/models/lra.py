"""Canonical low-rank approximation."""

from typing import Literal

lazy from tensorly.cp_tensor import CPTensor

from .._utils.parameter_checks import SearchValues, parse_search_values
from .._utils.summary import format_named_values
from ..core.built_in_surrogate import BuiltInSurrogate
from ..data.training_data import TrainingData
from ..data.weighted_rows import limit_weights
from ..distributions.joint import InputsLike
from ..polynomials.basis import Basis
from ..polynomials.low_rank.als import MAX_RANK
from ..polynomials.low_rank.approximation import LowRankApproximation
from ..polynomials.low_rank.search import MAX_ROW_COUNT, fit_low_rank

_MAX_DEGREE = 50


class LRA(BuiltInSurrogate):
    """Low-rank approximation: a short sum of products of univariate polynomials.

    It is fitted by alternating least squares. A table of more than 50,000 rows is subsampled to 50,000.

    Parameters
    ----------
    rank : "auto", int or iterable of int, default="auto"
        The number of products, or the values to search. "auto" searches up to 20, and one of its products may
        be a constant.
    degree : "auto", int or iterable of int, default="auto"
        The maximum degree in each input, or the values to search. "auto" searches up to 20, and continues the
        polynomials linearly where the rows do not determine them.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution under which the polynomials are orthonormal. By default it is estimated from
        the training rows.
    random_state : int or None, default=0
        The seed of the inner folds and of the subsample of a large table.
    n_jobs : int, optional
        The number of workers for several outputs, calibration and large predictions. By default, parallel
        workers are used where they save time.
    warp : {"auto", False}, default="auto"
        Whether to fit the logarithm of an input or output that spans decades, if that lowers the error.
        It has no effect unless `degree` is "auto".
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    cp_tensor_ : tensorly.cp_tensor.CPTensor
        The weights of the products, and the coefficients of their factors.
    basis_ : Basis
        The orthonormal polynomials of each feature.
    rank_ : int
        The number of products.
    degree_ : int
        The maximum degree in any feature.

    References
    ----------
    Konakli, K. and Sudret, B. (2016). Polynomial meta-models with canonical low-rank approximations:
    numerical insights and comparison to sparse polynomial chaos expansions. Journal of Computational Physics,
    321, 1144-1169.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.random.default_rng(0).random((60, 3))
    >>> model = sg.LRA(rank=1, degree=2).fit(X, np.prod(1 + X**2, axis=1))
    >>> model.predict([[1, 1, 0.5]]).round(6)
    array([5.])
    """

    def __init__(
        self,
        rank: SearchValues[int] = "auto",
        degree: SearchValues[int] = "auto",
        inputs: InputsLike | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        warp: Literal["auto", False] = "auto",
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.rank = rank
        self.degree = degree
        self.inputs = inputs
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warp = warp
        self.robust = robust

    @property
    def basis_(self) -> Basis:
        """The orthonormal polynomials of each feature."""
        return self._state.basis

    @property
    def cp_tensor_(self) -> CPTensor:
        """A tensorly `CPTensor` of the coefficients of all products of the polynomials in `basis_`.

        It holds the weights in the output's units, and a matrix of shape (degree + 1, rank) for each feature.
        """
        return CPTensor((self._state.weights.copy(), [factor.copy() for factor in self._state.factors]))

    @property
    def rank_(self) -> int:
        """The number of products."""
        return len(self._state.weights)

    @property
    def degree_(self) -> int:
        """The maximum degree in any feature."""
        return int(self.basis_.degrees.max())

    def _fit(self, data: TrainingData) -> LowRankApproximation:
        ranks = parse_search_values("rank", self.rank, 1, MAX_RANK)
        degrees = parse_search_values("degree", self.degree, 1, _MAX_DEGREE)
        arguments = ranks, degrees, self.inputs, self.random_state
        data = limit_weights(
            data, lambda rows: fit_low_rank(rows, *arguments).predict_mean, self.random_state
        )
        return fit_low_rank(data, *arguments)

    def _describe(self) -> dict[str, str]:
        return {
            "Rank": str(self.rank_),
            "Degrees": format_named_values(self.encoder_.feature_names, self.basis_.degrees, "d"),
            "Rows used": f"{min(len(self.training_data_), MAX_ROW_COUNT):,}",
            "Weights": ", ".join(f"{weight:.3g}" for weight in self.state_.weights),
        }
