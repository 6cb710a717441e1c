"""The sites, normalized to the unit scale on which hyperparameters are optimized."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils.arrays import Bools, Floats, Ints
from ..polynomials.sparse.ols import find_independent_columns
from .sites import Sites
from .trends import KnownMean, Trend

_GRID_RESOLUTION = 2.0**40
_MIN_RELATIVE_RANGE = 1e-14  # a feature with a smaller range, relative to its magnitude, is constant


@dataclass(frozen=True)
class NormalizedData:
    """All sites, or a subset of them, on the unit scale.

    Attributes
    ----------
    u : ndarray of shape (d, n)
        The inputs, in [0, 1].
    y : ndarray of shape (n,)
        The outputs, in [0, 1], or relative to the known mean.
    run_counts, replicate_squares, noise_variance : ndarray of shape (n,)
        The fields of `Sites`, on the scale of `y`.
    trend_matrix : ndarray of shape (n, p)
        The linearly independent columns of the trend's basis.
    trend_columns : ndarray of shape (p,)
        The indices of those columns.
    is_active : ndarray of shape (d,)
        Whether each feature enters the kernel. A constant feature does not.
    x_offset, x_scale : ndarray of shape (d,)
        The normalization of the inputs.
    y_offset, y_scale : float
        The normalization of the output.
    site_indices : ndarray of shape (n,)
        The index of each site among all sites.
    weights : ndarray of shape (n,) or None
        The weights of `Sites`, divided by its reference weight, as `replicate_squares` is.
    min_informative_weight : float
        The field of `Sites`, on the scale of `weights`.
    """

    u: Floats
    y: Floats
    run_counts: Floats
    replicate_squares: Floats
    noise_variance: Floats | None
    trend_matrix: Floats
    trend_columns: Ints
    is_active: Bools
    x_offset: Floats
    x_scale: Floats
    y_offset: float
    y_scale: float
    site_indices: Ints
    weights: Floats | None = None
    min_informative_weight: float = 0.0

    @classmethod
    def from_sites(cls, sites: Sites, trend: Trend) -> NormalizedData:
        x_offset, x_scale = sites.X.min(axis=0), np.ptp(sites.X, axis=0)
        is_active = x_scale > _MIN_RELATIVE_RANGE * np.abs(x_offset)
        x_scale = np.where(is_active, x_scale, np.inf)
        y_offset = trend.mean if isinstance(trend, KnownMean) else float(sites.y.min())
        basis = trend.evaluate_basis(sites.X)
        columns = np.flatnonzero(np.abs(basis).max(axis=0) > 0)
        if len(columns) > 1:
            columns = columns[find_independent_columns(basis[:, columns])]
        if len(columns) >= max(len(basis), 2):
            raise ValueError(f"Too few rows: the trend has as many terms as the {len(basis)} distinct rows.")
        # A basis without a constant term cannot absorb a shift of the output.
        if not isinstance(trend, KnownMean) and not (basis[:, :1] == 1).all():
            y_offset = 0.0
        y_scale = (
            float(np.abs(sites.y - y_offset).max()) or float(np.sqrt(sites.replicate_squares.max())) or 1.0
        )
        return cls(
            _round_to_grid((sites.X - x_offset) / x_scale).T.copy(),
            _round_to_grid((sites.y - y_offset) / y_scale),
            sites.run_counts,
            sites.replicate_squares / (y_scale**2 * sites.reference_weight),
            None if sites.noise_variance is None else sites.noise_variance / y_scale**2,
            basis[:, columns],
            columns,
            is_active,
            x_offset,
            x_scale,
            y_offset,
            y_scale,
            np.arange(len(sites)),
            None if sites.weights is None else sites.weights / sites.reference_weight,
            sites.min_informative_weight / sites.reference_weight,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def feature_count(self) -> int:
        return len(self.u)

    @property
    def run_weights(self) -> Floats:
        """The mean weight of each site's runs, relative to the reference weight."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.run_counts

    def select_sites(self, indices: Ints) -> NormalizedData:
        """Return the sites at `indices`, with the same normalization."""
        return replace(
            self,
            u=self.u.take(indices, axis=1),
            y=self.y[indices],
            run_counts=self.run_counts[indices],
            replicate_squares=self.replicate_squares[indices],
            noise_variance=None if self.noise_variance is None else self.noise_variance[indices],
            trend_matrix=self.trend_matrix[indices],
            site_indices=self.site_indices[indices],
            weights=None if self.weights is None else self.weights[indices],
        )

    def subsample_sites(self, site_count: int) -> NormalizedData:
        """Return `site_count` random sites, plus any that are needed to keep the trend at full rank."""
        if site_count >= len(self):
            return self
        order = np.random.default_rng(0).permutation(len(self))
        required_indices = order[:0]
        if self.trend_matrix.shape[1] > 1:
            required_indices = order[find_independent_columns(self.trend_matrix[order].T)]
        return self.select_sites(np.union1d(order[:site_count], required_indices))


def _round_to_grid(values: Floats) -> Floats:
    """Remove the last digits of `values`, which depend on the units and which an optimizer amplifies."""
    return np.rint(values * _GRID_RESOLUTION) / _GRID_RESOLUTION
