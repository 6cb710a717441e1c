"""The scaled Vecchia approximation of a Gaussian process."""

from typing import Literal

from .._utils.arrays import Ints
from .._utils.parameter_checks import Auto, is_auto
from ..distributions.joint import InputsLike
from ..gp.approximate.estimation import GlobalEstimate
from ..gp.approximate.prediction import LocalPosterior
from ..gp.approximate.variance_calibration import calibrate_posterior
from ..gp.kernels import KernelLike
from ..gp.search import WarpOption
from ..gp.sites import Sites
from .large_gp import NeighborGP

_DEFAULT_NEIGHBOR_COUNT = 150


class VecchiaGP(NeighborGP):
    """A Gaussian process for up to millions of rows, in which each row is conditioned on its neighbors only.

    Parameters
    ----------
    neighbors : "auto" or int, default="auto"
        The number of rows that each prediction uses, which are the nearest in the inputs divided by their
        length scales. With all distinct rows, the model equals `Kriging`. "auto" uses all of up to 600
        distinct rows. With more it uses 150, and averages with an inducing-point model of all rows if that
        lowers the leave-one-out error.
    kernel : str or Kernel, default="auto"
        The correlation function, as for `Kriging`.
    noise : "auto" or float, default="auto"
        The noise variance, as for `Kriging`.
    warp : "auto" or False, default="auto"
        Whether to estimate monotone warps, as for `Kriging`.
    random_state : int or None, default=0
        The seed of the subsample to which the hyperparameters are fitted, and of folds.
    n_jobs : int, optional
        The number of cores. By default, all cores are used when that is faster.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution, which is the default of the analyses and of `suggest`.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    neighbors_ : int
        The number of distinct rows that each prediction uses.
    length_scales_ : ndarray
        The global length scale of each feature, in its units. It is infinite for an inactive feature.
    noise_variance_ : float
        The variance of an observation about the function.

    References
    ----------
    A. V. Vecchia (1988). Estimation and model identification for continuous spatial processes. Journal of the
    Royal Statistical Society, Series B 50(2).

    M. Katzfuss, J. Guinness and E. Lawrence (2022). Scaled Vecchia approximation for fast computer-model
    emulation. SIAM/ASA Journal on Uncertainty Quantification 10(2).

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 3, 80)[:, None]
    >>> model = sg.VecchiaGP(neighbors=10, kernel="matern52").fit(X, np.sin(X[:, 0]))
    >>> model.neighbors_, model.predict([[1.0]]).round(2)
    (10, array([0.84]))
    """

    def __init__(
        self,
        neighbors: Auto | int = "auto",
        kernel: KernelLike = "auto",
        noise: Auto | float = "auto",
        warp: WarpOption = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        inputs: InputsLike | None = None,
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.neighbors = neighbors
        self.kernel = kernel
        self.noise = noise
        self.warp = warp
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.robust = robust

    def _fit_approximation(
        self, pilot: GlobalEstimate, estimate: GlobalEstimate, sites: Sites, order: Ints
    ) -> LocalPosterior:
        neighbor_count = _DEFAULT_NEIGHBOR_COUNT if is_auto(self.neighbors) else int(self.neighbors)
        posterior = LocalPosterior.from_estimate(
            estimate, sites, neighbor_count, neighbor_count, refit_locally=False
        )
        inducing_estimate = pilot if is_auto(self.neighbors) else None
        return calibrate_posterior(posterior, sites, order, inducing_estimate, self.n_jobs)

    def _describe_approximation(self) -> dict[str, str]:
        state = self.state_
        fields = {"Neighbors": f"the {state.neighbor_count} nearest of {len(state.targets):,} distinct rows"}
        if state.inducing_model:
            fields["Inducing points"] = (
                f"{len(state.inducing_model.alpha)}, with weight {state.inducing_weight:.2f}"
            )
        return fields
