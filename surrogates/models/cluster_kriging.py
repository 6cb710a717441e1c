"""Kriging on overlapping clusters of rows."""

import math
from typing import Literal

from sklearn.utils import check_random_state

from .._utils.arrays import Ints
from .._utils.parameter_checks import Auto, check_count, is_auto
from ..distributions.joint import InputsLike
from ..gp.approximate.clusters import ClusterPosterior
from ..gp.approximate.estimation import GlobalEstimate
from ..gp.kernels import KernelLike
from ..gp.search import WarpOption
from ..gp.sites import Sites
from .large_gp import LargeGP

_SITES_PER_CLUSTER = 250


class ClusterKriging(LargeGP):
    """Kriging models on overlapping clusters, weighted by the inverse of their predictive variances.

    Parameters
    ----------
    n_clusters : "auto" or int, default="auto"
        The number of clusters. "auto" is 1 for up to 600 distinct rows, and otherwise one for every 250. With
        one cluster, the model equals `Kriging`.
    kernel : str or Kernel, default="auto"
        The correlation function, as for `Kriging`. Its fixed values apply to all clusters.
    noise : "auto" or float, default="auto"
        The noise variance, as for `Kriging`. A number applies to all clusters.
    warp : "auto" or False, default="auto"
        Whether to estimate monotone warps, as for `Kriging`.
    random_state : int or None, default=0
        The seed of the global fit, the clustering and folds.
    n_jobs : int, optional
        The number of cores. By default, all cores are used when that is faster.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution, which is the default of the analyses and of `suggest`.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    n_clusters_ : int
        The number of clusters.
    length_scales_ : ndarray
        The global length scale of each feature, in its units. It is infinite for an inactive feature.
    noise_variance_ : float
        The variance of an observation about the function.

    References
    ----------
    B. van Stein, H. Wang, W. Kowalczyk, M. Emmerich and T. Bäck (2020). Cluster-based Kriging approximation
    algorithms for complexity reduction. Applied Intelligence 50.

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 3, 80)[:, None]
    >>> model = sg.ClusterKriging(n_clusters=2, kernel="matern52").fit(X, np.sin(X[:, 0]))
    >>> model.n_clusters_, model.predict([[1.0]]).round(2)
    (2, array([0.84]))
    """

    def __init__(
        self,
        n_clusters: Auto | int = "auto",
        kernel: KernelLike = "auto",
        noise: Auto | float = "auto",
        warp: WarpOption = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        inputs: InputsLike | None = None,
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.noise = noise
        self.warp = warp
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.robust = robust

    @property
    def n_clusters_(self) -> int:
        """The number of clusters of the fitted model."""
        state = self._state
        return len(state.members) if isinstance(state, ClusterPosterior) else 1

    def _resolve_cluster_count(self, site_count: int) -> int:
        if is_auto(self.n_clusters):
            return math.ceil(site_count / _SITES_PER_CLUSTER)
        return check_count("n_clusters", self.n_clusters, 1, site_count)

    def _is_dense(self, site_count: int, is_small: bool) -> bool:
        return is_small if is_auto(self.n_clusters) else self._resolve_cluster_count(site_count) == 1

    def _fit_approximation(
        self, pilot: GlobalEstimate, estimate: GlobalEstimate, sites: Sites, order: Ints
    ) -> ClusterPosterior:
        cluster_count, rng = self._resolve_cluster_count(len(sites)), check_random_state(self.random_state)
        return ClusterPosterior.from_estimate(estimate, sites, cluster_count, rng, self.n_jobs)

    def _describe_approximation(self) -> dict[str, str]:
        sizes = [len(member.targets) for member in self.state_.members]
        return {"Clusters": f"{len(sizes):,}, overlapping, of {min(sizes):,} to {max(sizes):,} distinct rows"}
