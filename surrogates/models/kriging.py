"""Kriging: a Gaussian process around a trend."""

from typing import Literal

import numpy as np

from .._utils.arrays import Floats
from .._utils.parameter_checks import Auto
from ..data.training_data import TrainingData
from ..distributions.joint import InputsLike
from ..gp.kernels import KernelLike
from ..gp.kriging_fit import KrigingFit
from ..gp.posterior import Posterior
from ..gp.search import KrigingOptions, OptimizerName, WarpOption
from ..gp.trends import KnownMean, PolynomialTrend, TrendLike
from .gaussian_process import GaussianProcess

# The summary omits warps whose absolute parameter is below these values.
_MIN_REPORTED_INPUT_WARP, _MIN_REPORTED_OUTPUT_WARP = 0.1, 0.01


class Kriging(GaussianProcess):
    """Gaussian process regression with maximum-likelihood hyperparameters, for up to 10,000 distinct rows.

    Parameters
    ----------
    kernel : {"auto", "linear", "exponential", "matern32", "matern52", "matern92", "gaussian"} or Kernel
        The correlation function. The default, "auto", selects it by leave-one-out error. A named kernel is
        radial in the scaled distance, except "linear", which is a product over the inputs.
    trend : {"auto", "constant", "linear", "quadratic"}, float or callable, default="auto"
        A number is the known mean (simple Kriging), and "constant" estimates the mean (ordinary Kriging). The
        others give universal Kriging. A callable maps an `(n, d)` array in the user's units to an `(n, p)`
        basis.
    noise : "auto" or float, default="auto"
        The noise variance of every row. 0 interpolates. `fit` also accepts one variance for each row.
    warp : "auto" or False, default="auto"
        Whether to estimate monotone warps of the inputs and the output. The output is not warped if a noise
        variance, a known mean or a basis is given in its units.
    optimizer : {"auto", "lbfgs", "cmaes"}, default="auto"
        "auto" takes Newton steps with analytic gradients, and continues with CMA-ES for the linear kernel.
    random_state : int or None, default=0
        The seed of CMA-ES, subsamples and folds.
    n_jobs : int, optional
        The number of cores for several outputs, calibration and large predictions. By default, all cores are
        used when that is faster.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution, which is the default of the analyses and of `suggest`.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    length_scales_ : ndarray
        The length scale of each feature, in its units.
    variance_ : float
        The variance of the process around its trend.
    noise_variance_ : float
        The variance of an observation about the function.
    trend_coef_ : ndarray
        The coefficients of the trend.
    loo_error_ : float
        The leave-one-out mean squared error, as a fraction of the output's variance.

    References
    ----------
    C. E. Rasmussen and C. K. I. Williams (2006). Gaussian Processes for Machine Learning. MIT Press.

    O. Dubrule (1983). Cross validation of kriging in a unique neighborhood. Mathematical Geology 15(6).

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 3, 12)[:, None]
    >>> mean, std = sg.Kriging().fit(X, np.sin(X[:, 0])).predict([[1.0]], return_std=True)
    >>> mean.round(2), std.round(2)
    (array([0.84]), array([0.]))
    """

    def __init__(
        self,
        kernel: KernelLike = "auto",
        trend: TrendLike = "auto",
        noise: Auto | float = "auto",
        warp: WarpOption = "auto",
        optimizer: OptimizerName = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        inputs: InputsLike | None = None,
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.kernel = kernel
        self.trend = trend
        self.noise = noise
        self.warp = warp
        self.optimizer = optimizer
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.robust = robust

    @property
    def posterior_(self) -> Posterior:
        return self._state.posterior

    _posterior = posterior_

    @property
    def loo_error_(self) -> float:
        """The leave-one-out error over the variance of y. Fixed hyperparameters make it optimistic."""
        return self._state.loo_error

    @property
    def variance_(self) -> float:
        """The variance of the process around its trend. It refers to the output after any warp."""
        return self.posterior_.variance * self.posterior_.output_transform.scale**2

    @property
    def trend_coef_(self) -> Floats:
        """The coefficients of 1, x₁ … x_d, x₁², x₁x₂ …, or of the user-defined basis.

        They are in the user's units. With an output warp, they refer to the warped output (see `warp`).
        """
        trend = self.posterior_.trend
        if isinstance(trend, KnownMean):
            return np.array([trend.mean])
        coefficients = self.posterior_.rescale_trend_coefficients()
        return (
            trend.convert_to_monomials(coefficients) if isinstance(trend, PolynomialTrend) else coefficients
        )

    def _create_options(self, trend: TrendLike | PolynomialTrend) -> KrigingOptions:
        return KrigingOptions(self.kernel, trend, self.noise, self.warp, self.optimizer, self.random_state)

    def _fit(self, data: TrainingData) -> KrigingFit:
        return KrigingFit.from_data(data, self._create_options(self.trend))

    def _describe(self) -> dict[str, str]:
        posterior = self.posterior_
        input_warps = zip(self.encoder_.feature_names, posterior.input_transform.warps, strict=True)
        warped_names = [name for name, warp in input_warps if abs(warp) > _MIN_REPORTED_INPUT_WARP]
        fields = {
            "Kernel": posterior.kernel.name,
            "Trend": posterior.trend.name,
            **self._describe_noise(),
            "Warped inputs": ", ".join(warped_names) or "none",
            "Output warp": _format_output_warp(posterior.output_transform.warp),
            **self._describe_inputs(),
            "Leave-one-out": f"{self.loo_error_:.3g} of the variance (optimistic: fixed hyperparameters)",
        }
        if self.state_.site_count < len(self.training_data_):
            fields["Repeated rows"] = f"merged into {self.state_.site_count:,} distinct sites"
        return fields


def _format_output_warp(warp: float) -> str:
    if abs(warp) <= _MIN_REPORTED_OUTPUT_WARP:
        return "none"
    return f"logarithmic, {'high' if warp > 0 else 'low'} values compressed {np.exp(abs(warp)):.3g} times"
