"""LOESS: local linear regression."""

from typing import Literal

from .._utils.parameter_checks import Auto, check_fraction, is_auto
from .._utils.summary import format_named_values
from .._utils.thread_limits import single_blas_thread
from ..core.built_in_surrogate import BuiltInSurrogate
from ..data.training_data import TrainingData
from ..data.weighted_rows import limit_weights
from ..distributions.joint import InputsLike
from ..local_regression.loess import MIN_SHRINKAGE, LoessFit
from ..local_regression.search import fit_loess


class LOESS(BuiltInSurrogate):
    """Local regression: a linear model for each query, fitted to the nearest rows with tricube weights.

    Parameters
    ----------
    span : "auto" or float, default="auto"
        The fraction of the rows in each neighborhood, in (0, 1], with distances in standardized inputs.
        "auto" selects it by cross-validation, and also weights the inputs by their relevance if that lowers
        the validation error.
    random_state : int or None, default=0
        The seed of the inner folds.
    n_jobs : int, optional
        The number of workers. By default, parallel workers are used where they save time.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution, which is the default of the analyses and of `suggest`.
    warp : {"auto", False}, default="auto"
        Whether to fit the logarithm of an input or output that spans decades, if that lowers the error.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    span_ : float
        The selected span.

    References
    ----------
    Cleveland, W. S. and Devlin, S. J. (1988). Locally weighted regression: an approach to regression analysis
    by local fitting. Journal of the American Statistical Association, 83(403), 596-610.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> x = np.linspace(0, 3, 100)
    >>> sg.LOESS(span=0.1).fit(x[:, None], np.sin(x)).predict([[1.0]]).round(2)
    array([0.84])
    """

    def __init__(
        self,
        span: Auto | float = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        inputs: InputsLike | None = None,
        warp: Literal["auto", False] = "auto",
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.span = span
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.warp = warp
        self.robust = robust

    @property
    def span_(self) -> float:
        """The selected fraction of the rows in each neighborhood."""
        return float(self._state.span)

    def _fit(self, data: TrainingData) -> LoessFit:
        span = None if is_auto(self.span) else check_fraction("span", self.span, allow_one=True)
        arguments = span, self.random_state, self.n_jobs
        with single_blas_thread:
            if span is None:
                data = limit_weights(
                    data, lambda rows: fit_loess(rows, *arguments).predict_mean, self.random_state
                )
            return fit_loess(data, *arguments)

    def _describe(self) -> dict[str, str]:
        state = self.state_
        fields = {
            "Span": f"{state.span:.3g} of the rows",
            "Units of distance": format_named_values(self.encoder_.feature_names, state.scale),
        }
        if state.shrinkage > MIN_SHRINKAGE:
            fields["Local slopes"] = f"shrunk toward the global slopes, with penalty {state.shrinkage:g}"
        return fields
