"""The base classes of the Gaussian processes for large data."""

import numpy as np
from sklearn.utils import check_random_state

from .._utils.arrays import Ints
from .._utils.parameter_checks import Auto, check_count, is_auto
from ..data.training_data import TrainingData
from ..gp.approximate.clusters import ClusterPosterior
from ..gp.approximate.estimation import GlobalEstimate, fit_pilot_estimate, select_rows
from ..gp.approximate.prediction import LocalPosterior
from ..gp.approximate.vecchia_search import refine_estimate
from ..gp.kernels import KernelLike, parse_kernel
from ..gp.posterior import Posterior
from ..gp.search import MAX_SITE_COUNT, KrigingOptions, WarpOption, fit_posterior
from ..gp.sites import Sites
from .gaussian_process import GaussianProcess

# Up to this many distinct rows, "auto" uses dense Kriging, which is then as fast and exact.
_MAX_DENSE_SET_COUNT = 600
_MAX_DENSE_SITE_COUNT = 2500  # the limit if near-duplicate rows are separate sites
_MAX_NEIGHBOR_COUNT = 2000


class LargeGP(GaussianProcess):
    """An approximation of Kriging. If its parameters include all rows, its state is a dense posterior."""

    kernel: KernelLike
    noise: Auto | float
    warp: WarpOption

    def _is_dense(self, site_count: int, is_small: bool) -> bool:
        """Validate the subclass's parameters, and return whether they include all `site_count` sites.

        "auto" includes them if the table `is_small`.
        """
        raise NotImplementedError

    def _fit_approximation(
        self, pilot: GlobalEstimate, estimate: GlobalEstimate, sites: Sites, order: Ints
    ) -> LocalPosterior | ClusterPosterior:
        """Return the state for `estimate`, which refines `pilot`. `order` is a random order of `sites`."""
        raise NotImplementedError

    def _describe_approximation(self) -> dict[str, str]:
        raise NotImplementedError

    def _fit(self, data: TrainingData) -> Posterior | LocalPosterior | ClusterPosterior:
        options = KrigingOptions(self.kernel, "auto", self.noise, self.warp, random_state=self.random_state)
        parse_kernel(self.kernel, data.X.shape[1])  # raises for an invalid kernel before any long computation
        options = options.resolve_near_duplicates(data, max_site_count=np.inf)
        sites = options.create_sites(data)
        # Perturbed runs fill a neighborhood with few distinct points, so their sets count once for the size.
        set_count = len(sites) if options.merge_near_duplicates else int(data.duplicate_labels.max()) + 1
        if self._is_dense(
            len(sites), set_count <= _MAX_DENSE_SET_COUNT and len(sites) <= _MAX_DENSE_SITE_COUNT
        ):
            return fit_posterior(data, options)[0]
        order = check_random_state(self.random_state).permutation(len(sites))
        pilot, sites = fit_pilot_estimate(data, sites, options, order)
        if not (is_informative := pilot.is_informative).all():
            # Such sites would only displace informative ones from the neighborhoods.
            return self._fit(select_rows(data, np.flatnonzero(is_informative[sites.site_index_by_row])))
        estimate = refine_estimate(pilot, order, is_auto(self.kernel), self.n_jobs)
        return self._fit_approximation(pilot, estimate, sites, order)

    def _describe(self) -> dict[str, str]:
        state = self.state_
        if isinstance(state, Posterior):
            fields = {"Approximation": f"none: dense Kriging on all {len(state.targets):,} distinct rows"}
        else:
            fields = self._describe_approximation()
        return fields | {"Kernel": state.kernel.name} | self._describe_noise() | self._describe_inputs()


class NeighborGP(LargeGP):
    """An approximation that predicts each query from its neighbors."""

    neighbors: Auto | int

    @property
    def neighbors_(self) -> int:
        """The number of distinct rows that each prediction uses."""
        state = self._state
        return state.neighbor_count if isinstance(state, LocalPosterior) else len(state.targets)

    def _is_dense(self, site_count: int, is_small: bool) -> bool:
        if is_auto(self.neighbors):
            return is_small
        if site_count <= min(check_count("neighbors", self.neighbors, 2), MAX_SITE_COUNT):
            return True
        check_count("neighbors", self.neighbors, 2, _MAX_NEIGHBOR_COUNT)
        return False
