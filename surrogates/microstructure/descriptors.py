"""Geometric features of two-phase volumes that predict their stiffness."""

from collections.abc import Iterable, Iterator, Sized
from numbers import Real
from typing import Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_count
from . import geometry
from .volumes import iterate_two_phase_volumes

# Stored ensembles contain these names. The numeric suffixes are the window sizes in voxels.
_COLUMN_NAMES = (
    "fraction",
    "normal_along_squared",
    "normal_along_fourth",
    "normal_across_product",
    "log_length_along",
    "log_length_across_min",
    "log_length_across_max",
    "log_series_parallel_8",
    "log_series_parallel_32",
    "backbone_share",
    "log_backbone_series_parallel_32",
)


class Descriptors(TransformerMixin, BaseEstimator):
    """Geometric descriptors of periodic two-phase volumes, for predicting the stiffness along one axis.

    The transformer learns no parameters, so `transform` works without `fit`. Like the stiffness, the
    descriptors are invariant under translation, reflection and exchange of the two transverse axes.

    Parameters
    ----------
    axis : {0, 1, 2}, default=0
        The direction of the load: 0 for C11.
    contrast : float, default=50.0
        The ratio of the weight of phase 1 to the weight of phase 0 in the series-parallel averages.
    n_jobs : int or None, default=-1
        The number of threads over which the volumes are distributed.

    Attributes
    ----------
    volume_ndim_ : int or None
        The number of dimensions of the volumes passed to `fit`, or None if `X` was an iterator.

    Examples
    --------
    >>> from surrogates.microstructure import Descriptors, generate
    >>> volumes = [generate((10, 10, 10), widths=1, fraction=fraction) for fraction in (0.3, 0.6)]
    >>> table = Descriptors().set_output(transform="pandas").transform(volumes)
    >>> table["fraction"].tolist()
    [0.3, 0.6]
    """

    def __init__(self, axis: int = 0, contrast: float = 50.0, n_jobs: int | None = -1) -> None:
        self.axis = axis
        self.contrast = contrast
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        """Record whether `X` has 2D or 3D volumes, so that one 3D volume is not later read as 2D images.

        Parameters
        ----------
        X : array, list or iterator of volumes
            2D or 3D volumes in which the stiff phase is True or 1.
        y : object, optional
            Ignored. It is accepted for compatibility with pipelines.

        Returns
        -------
        Descriptors
            This transformer.

        Examples
        --------
        >>> from surrogates.microstructure import Descriptors, generate
        >>> Descriptors().fit([generate((8, 8, 8), widths=1, fraction=0.5)]).volume_ndim_
        3
        """
        self._check_parameters()
        # Reading from an iterator would consume its first volume.
        self.volume_ndim_ = None if isinstance(X, Iterator) else next(iterate_two_phase_volumes(X)).ndim
        return self

    def transform(self, X: Iterable[ArrayLike]) -> Floats:
        """Compute the descriptors of each volume in `X`.

        Parameters
        ----------
        X : array, list or iterator of volumes
            2D or 3D volumes in which the stiff phase is True or 1. Pass a single volume as `[volume]`.

        Returns
        -------
        ndarray of shape (n_volumes, 11)
            One row for each volume, with the columns in the order of `get_feature_names_out`.

        Examples
        --------
        >>> from surrogates.microstructure import Descriptors, generate
        >>> Descriptors().transform([generate((8, 8, 8), widths=1, fraction=0.5)]).shape
        (1, 11)
        """
        self._check_parameters()
        is_single_volume = isinstance(X, Sized) and len(X) == 1
        tasks = (delayed(_compute_descriptors)(volume, self.contrast) for volume in self._orient_volumes(X))
        return np.array(Parallel(1 if is_single_volume else self.n_jobs, prefer="threads")(tasks))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return the names of the columns that `transform` computes.

        Parameters
        ----------
        input_features : object, optional
            Ignored. It is accepted for compatibility with pipelines.

        Returns
        -------
        ndarray of shape (11,)
            The column names, as `str` objects.

        Examples
        --------
        >>> from surrogates.microstructure import Descriptors
        >>> Descriptors().get_feature_names_out()[:2].tolist()
        ['fraction', 'normal_along_squared']
        """
        return np.array(_COLUMN_NAMES, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_parameters(self) -> None:
        check_count("axis", self.axis, 0, 2)
        if not (isinstance(self.contrast, Real) and 1 < self.contrast <= 1e30):
            raise ValueError(f"contrast must be a number above 1 and at most 1e30, not {self.contrast!r}.")

    def _orient_volumes(self, X: Iterable[ArrayLike]) -> Iterator[np.ndarray]:
        """Yield each volume of `X` as a contiguous 3D array whose axis 0 is the direction of the load."""
        expected_ndim = getattr(self, "volume_ndim_", None)
        for volume in iterate_two_phase_volumes(X):
            expected_ndim = expected_ndim or volume.ndim
            if volume.ndim != expected_ndim:
                raise ValueError(
                    f"X must be a stack of {expected_ndim}D volumes, but contains a volume of shape "
                    f"{volume.shape}. Pass a single volume as [volume]."
                )
            yield np.ascontiguousarray(np.moveaxis(np.atleast_3d(volume), self.axis, 0))


def _compute_descriptors(volume: np.ndarray, contrast: float) -> Floats:
    """Return the descriptors of `volume`, in the order of `_COLUMN_NAMES`."""
    stiff_voxel_count = int(np.count_nonzero(volume))
    axial_length, *transverse_lengths = (geometry.compute_feature_length(volume, axis) for axis in range(3))
    backbone = geometry.extract_backbone(volume)
    return np.hstack(
        [
            stiff_voxel_count / volume.size,
            geometry.compute_orientation_moments(volume),
            np.log([axial_length, *sorted(transverse_lengths)]),
            np.log(geometry.compute_series_parallel_means(volume, contrast, window_sizes=(8, 32))),
            np.count_nonzero(backbone) / max(stiff_voxel_count, 1),
            np.log(geometry.compute_series_parallel_means(backbone, contrast, window_sizes=(32,))),
        ]
    )
