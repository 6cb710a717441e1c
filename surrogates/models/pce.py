"""Sparse polynomial chaos expansion."""

from typing import Literal

from .._utils.parameter_checks import SearchValues
from ..data.training_data import TrainingData
from ..distributions.joint import InputsLike
from ..polynomials.sparse.search import SparseFit, fit_expansion
from .polynomial import PolynomialModel


class PCE(PolynomialModel):
    """Polynomial chaos expansion: a sparse sum of orthonormal polynomials.

    Parameters
    ----------
    solver : {"lar", "omp", "bcs", "ols"}, default="lar"
        Least angle regression, orthogonal matching pursuit, Bayesian compressive sensing, or ordinary least
        squares on all terms.
    degree : "auto", int or iterable of int, default="auto"
        The maximum degree, or the values to search. A search stops after two consecutive degrees without
        improvement. "auto" continues the polynomials linearly where the rows do not determine them. A
        specified degree gives the plain polynomial.
    q : "auto", float or iterable of float, default="auto"
        The q-norm of the truncation in (0, 1], or the values to search. 1 truncates by total degree, and
        lower values exclude high-order interactions.
    max_interaction : int, optional
        The maximum number of inputs in one term.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution under which the polynomials are orthonormal. By default it is estimated from
        the training rows.
    shrink : {"auto", False}, default="auto"
        With `solver`, `degree` and `q` at their defaults, a prior on the coefficients is learned. "auto" uses
        the posterior mean unless the LAR fit has a clearly lower validation error. False keeps the LAR fit.
    random_state : int or None, default=0
        The seed of the inner folds.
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
    coef_ : ndarray of shape (n_terms,)
        The coefficients of the orthonormal terms, in the output's units.
    multi_indices_ : ndarray of shape (n_terms, d)
        The degree of each term in each feature. The constant comes first.
    degree_ : int
        The selected degree.
    q_ : float
        The selected q-norm.
    loo_error_ : float
        The mean squared leave-one-out error over the variance of `y`.
    corrected_loo_error_ : float
        The same error with a correction for overfitting.

    References
    ----------
    Blatman, G. and Sudret, B. (2011). Adaptive sparse polynomial chaos expansion based on least angle
    regression. Journal of Computational Physics, 230, 2345-2367.

    Efron, B., Hastie, T., Johnstone, I. and Tibshirani, R. (2004). Least angle regression. The Annals of
    Statistics, 32(2), 407-499.

    Babacan, S. D., Molina, R. and Katsaggelos, A. K. (2010). Bayesian compressive sensing using Laplace
    priors. IEEE Transactions on Image Processing, 19(1), 53-63.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> model = sg.PCE().fit(X, X[:, 0] ** 2 + X[:, 0] * X[:, 1])
    >>> model.degree_
    2
    >>> model.predict([[0.5, 0.2]]).round(6)
    array([0.35])
    """

    def __init__(
        self,
        solver: Literal["lar", "omp", "bcs", "ols"] = "lar",
        degree: SearchValues[int] = "auto",
        q: SearchValues[float] = "auto",
        max_interaction: int | None = None,
        inputs: InputsLike | None = None,
        shrink: Literal["auto", False] = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        warp: Literal["auto", False] = "auto",
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.solver = solver
        self.degree = degree
        self.q = q
        self.max_interaction = max_interaction
        self.inputs = inputs
        self.shrink = shrink
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warp = warp
        self.robust = robust

    @property
    def loo_error_(self) -> float:
        """The leave-one-out error over the variance of `y`. It holds the terms fixed, so it is optimistic."""
        return self._state.loo_error

    @property
    def corrected_loo_error_(self) -> float:
        """`loo_error_` times n / (n - P) · (1 + tr (AᵀA)⁻¹), for the design matrix A of shape (n, P)."""
        return self._state.corrected_loo_error

    @property
    def degree_(self) -> int:
        """The selected degree."""
        return self._state.degree

    @property
    def q_(self) -> float:
        """The selected q-norm."""
        return self._state.q

    def _fit(self, data: TrainingData) -> SparseFit:
        return fit_expansion(
            data,
            self.solver,
            self.degree,
            self.q,
            self.max_interaction,
            self.inputs,
            self.random_state,
            self.shrink,
        )

    def _describe(self) -> dict[str, str]:
        method = "shrunk by a learned prior" if self.state_.is_shrunk else f"by {self.solver.upper()}"
        origin = "estimated" if getattr(self.output_.estimator, "inputs", None) is None else "specified"
        return {
            "Basis": f"degree {self.degree_}, q = {self.q_:g}, for the {origin} input distribution",
            "Terms": f"{len(self.coef_)} of {self.state_.candidate_count:,} candidates, {method}",
            "Largest terms": self._format_largest_terms(),
            "Leave-one-out": f"{self.loo_error_:.3g} of the variance (optimistic: the terms are held fixed)",
        }
