"""Polynomial regression with an elastic net penalty."""

from typing import Literal

from .._utils.parameter_checks import (
    Auto,
    SearchValues,
    check_count,
    check_fraction,
    convert_to_list,
    is_auto,
    is_number,
)
from ..data.series import group_series
from ..data.training_data import TrainingData
from ..data.weighted_rows import limit_weights
from ..distributions.joint import InputsLike
from ..polynomials.sparse.elastic_net import ElasticNetFit, fit_elastic_net
from ..polynomials.sparse.search import MAX_DEGREE
from .polynomial import PolynomialModel

_AUTO_L1_RATIOS = [1.0, 0.5]


class ElasticNetPolynomial(PolynomialModel):
    """Polynomial regression on all terms up to a total degree, with a mix of lasso and ridge penalties.

    Parameters
    ----------
    degree : int, default=2
        The total degree.
    alpha : "auto" or float, default="auto"
        The positive strength of the penalty, as in scikit-learn, for orthonormal terms and an output of
        variance 1. With "auto", the polynomials continue linearly where the rows do not determine them.
    l1_ratio : "auto", float or iterable of float, default="auto"
        The lasso fraction of the penalty in (0, 1], or the values to search. "auto" searches 1 and 0.5.
    random_state : int or None, default=0
        The seed of the inner folds, which select the parameters that are "auto".
    n_jobs : int, optional
        The number of workers for several outputs, calibration and large predictions. By default, parallel
        workers are used where they save time.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution, which is the default of the analyses and of `suggest`.
    warp : {"auto", False}, default="auto"
        Whether to fit the logarithm of an input or output that spans decades, if that lowers the error.
        It has no effect unless `alpha` is "auto".
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        The coefficients of the constant and the nonzero orthonormal terms, in the output's units.
    multi_indices_ : ndarray of shape (n_terms, d)
        The degree of each term in each feature. The constant comes first.
    alpha_ : float
        The selected strength of the penalty.
    l1_ratio_ : float
        The selected lasso fraction.

    References
    ----------
    Zou, H. and Hastie, T. (2005). Regularization and variable selection via the elastic net. Journal of the
    Royal Statistical Society: Series B, 67(2), 301-320.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.random.default_rng(0).random((60, 3))
    >>> model = sg.ElasticNetPolynomial(degree=2).fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    >>> model.predict([[0.5, 0.4, 0.1]]).round(2)
    array([0.3])
    """

    def __init__(
        self,
        degree: int = 2,
        alpha: Auto | float = "auto",
        l1_ratio: SearchValues[float] = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        inputs: InputsLike | None = None,
        warp: Literal["auto", False] = "auto",
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.warp = warp
        self.robust = robust

    @property
    def alpha_(self) -> float:
        """The selected strength of the penalty."""
        return self._state.alpha

    @property
    def l1_ratio_(self) -> float:
        """The selected lasso fraction of the penalty."""
        return self._state.l1_ratio

    def _allows_logarithms(self) -> bool:
        return is_auto(self.warp) and is_auto(self.alpha)

    def _fit(self, data: TrainingData) -> ElasticNetFit:
        degree = check_count("degree", self.degree, 1, MAX_DEGREE)
        if not is_auto(self.alpha) and not (is_number(self.alpha) and float(self.alpha) > 0):
            raise ValueError(f"alpha must be 'auto' or a number above 0, not {self.alpha!r}.")
        l1_ratios = _AUTO_L1_RATIOS if is_auto(self.l1_ratio) else convert_to_list("l1_ratio", self.l1_ratio)
        l1_ratios = [check_fraction("l1_ratio", l1_ratio, allow_one=True) for l1_ratio in l1_ratios]
        alpha = None if is_auto(self.alpha) else float(self.alpha)
        arguments = degree, alpha, l1_ratios, self.random_state
        if alpha is None:
            data = limit_weights(
                group_series(data),
                lambda rows: fit_elastic_net(rows, *arguments).predict_mean,
                self.random_state,
            )
        return fit_elastic_net(data, *arguments)

    def _describe(self) -> dict[str, str]:
        return {
            "Terms": f"{len(self.coef_)} of {self.state_.candidate_count:,} of degree up to {self.degree}",
            "Penalty": f"alpha = {self.alpha_:.3g}, l1_ratio = {self.l1_ratio_:g}",
            "Largest terms": self._format_largest_terms(),
        }
