"""The local approximate Gaussian process."""

from typing import Literal

from .._utils.arrays import Ints
from .._utils.parameter_checks import Auto, check_choice, is_auto
from ..distributions.joint import InputsLike
from ..gp.approximate.estimation import GlobalEstimate
from ..gp.approximate.prediction import LocalPosterior
from ..gp.approximate.variance_calibration import calibrate_posterior
from ..gp.kernels import KernelLike
from ..gp.search import WarpOption
from ..gp.sites import Sites
from .large_gp import NeighborGP

_DEFAULT_NEIGHBOR_COUNT = 100
_EXTRA_CANDIDATE_COUNT = 500


class LocalGP(NeighborGP):
    """A small Gaussian process for each query, with length scales and noise refitted to its neighbors.

    Parameters
    ----------
    neighbors : "auto" or int, default="auto"
        The number of rows that each prediction uses. "auto" is 100, or all of up to 600 distinct rows. With
        all distinct rows, the model equals `Kriging`.
    design : {"alc", "nearest"}, default="alc"
        How the neighbors are selected. "alc" repeatedly adds the nearby row that most reduces the variance at
        the query. Distances are measured in the inputs divided by the length scales of a global fit.
    kernel : str or Kernel, default="auto"
        The correlation function, as for `Kriging`. Its fixed values are not refitted.
    noise : "auto" or float, default="auto"
        The noise variance, as for `Kriging`. A number is not refitted.
    warp : "auto" or False, default="auto"
        Whether to estimate monotone warps, as for `Kriging`.
    random_state : int or None, default=0
        The seed of the subsample for the global fit, and of folds.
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
    R. B. Gramacy and D. W. Apley (2015). Local Gaussian process approximation for large computer experiments.
    Journal of Computational and Graphical Statistics 24(2).

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 3, 80)[:, None]
    >>> model = sg.LocalGP(neighbors=10, kernel="matern52").fit(X, np.sin(X[:, 0]))
    >>> model.neighbors_, model.predict([[1.0]]).round(2)
    (10, array([0.84]))
    """

    def __init__(
        self,
        neighbors: Auto | int = "auto",
        design: Literal["alc", "nearest"] = "alc",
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
        self.design = design
        self.kernel = kernel
        self.noise = noise
        self.warp = warp
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.robust = robust

    def _is_dense(self, site_count: int, is_small: bool) -> bool:
        check_choice("design", self.design, ["alc", "nearest"])
        return super()._is_dense(site_count, is_small)

    def _fit_approximation(
        self, pilot: GlobalEstimate, estimate: GlobalEstimate, sites: Sites, order: Ints
    ) -> LocalPosterior:
        neighbor_count = _DEFAULT_NEIGHBOR_COUNT if is_auto(self.neighbors) else int(self.neighbors)
        candidate_count = neighbor_count + _EXTRA_CANDIDATE_COUNT * (self.design == "alc")
        posterior = LocalPosterior.from_estimate(
            estimate, sites, neighbor_count, candidate_count, refit_locally=True
        )
        return calibrate_posterior(posterior, sites, order, None, self.n_jobs)

    def _describe_approximation(self) -> dict[str, str]:
        criterion = "ALC" if self.design == "alc" else "distance"
        site_count = len(self.state_.targets)
        return {"Neighbors": f"{self.neighbors_} of {site_count:,} distinct rows, selected by {criterion}"}
