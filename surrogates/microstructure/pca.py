"""Principal components of two-point statistics, computed in one pass over the volumes."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy import fft, linalg
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.extmath import svd_flip
from sklearn.utils.validation import check_is_fitted

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_count
from .correlations import compute_frequency_multiplicities, compute_power_spectrum
from .volumes import iterate_two_phase_volumes

# Directions retained beyond `n_components`, so that the truncation after each batch preserves the components.
_OVERSAMPLING_RANK = 160


class TwoPointPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis of the periodic autocorrelations of two-phase volumes.

    Memory use is independent of the number of volumes. The result is exact for up to `batch_size` volumes,
    and an incremental approximation for more.

    Parameters
    ----------
    n_components : int, default=15
        The number of components to keep.
    batch_size : int, default=256
        The number of volumes that are in memory at the same time.
    n_jobs : int or None, default=-1
        The number of threads for the FFTs.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, *shape_)
        The orthonormal basis maps, with lag 0 at index 0.
    mean_ : ndarray of shape `shape_`
        The mean autocorrelation.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of the scores of each component, as in scikit-learn's `PCA`.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The fraction of the total variance that each component explains.
    shape_ : tuple of int
        The shape of the volumes.

    References
    ----------
    Ross, Lim, Lin and Yang (2008). Incremental learning for robust visual tracking. International Journal of
    Computer Vision 77, 125-141.

    Examples
    --------
    >>> from surrogates.microstructure import TwoPointPCA, generate
    >>> volumes = [generate((10, 10), widths=1, fraction=fraction) for fraction in (0.2, 0.4, 0.6, 0.8)]
    >>> pca = TwoPointPCA(n_components=2).fit(volumes)
    >>> print(f"{pca.explained_variance_ratio_[0]:.2f}")
    0.99
    """

    def __init__(self, n_components: int = 15, batch_size: int = 256, n_jobs: int | None = -1) -> None:
        self.n_components = n_components
        self.batch_size = batch_size
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        """Compute the components of the volumes in `X` by the incremental SVD of Ross et al. (2008).

        Parameters
        ----------
        X : array, list or iterator of volumes
            Two-phase volumes of equal shape. Each is read once.
        y : object, optional
            Ignored. It is accepted for compatibility with pipelines.

        Returns
        -------
        TwoPointPCA
            This transformer.

        Examples
        --------
        >>> from surrogates.microstructure import TwoPointPCA, generate
        >>> volumes = (generate((8, 8), widths=1, fraction=0.5, seed=seed) for seed in range(5))
        >>> TwoPointPCA(2).fit(volumes).components_.shape
        (2, 8, 8)
        """
        sketch_rank = check_count("n_components", self.n_components, 1) + _OVERSAMPLING_RANK
        check_count("batch_size", self.batch_size, 1)
        volumes = iterate_two_phase_volumes(X)
        first_volume = next(volumes)
        mean = np.zeros_like(_compute_spectral_features(first_volume))
        sketch = np.empty((0, len(mean)))
        volume_count, total_sum_of_squares = 0, 0.0
        for batch in self._iterate_feature_batches(chain([first_volume], volumes), first_volume.shape):
            batch_mean, batch_weight = batch.mean(axis=0), len(batch) / (volume_count + len(batch))
            batch -= batch_mean
            mean_correction = np.sqrt(volume_count * batch_weight) * (batch_mean - mean)
            total_sum_of_squares += np.vdot(batch, batch) + mean_correction @ mean_correction
            sketch = _compute_sketch(np.vstack([sketch, batch, mean_correction]), sketch_rank)
            mean += batch_weight * (batch_mean - mean)
            volume_count += len(batch)
        max_components = min(volume_count, len(mean))
        if self.n_components > max_components:
            raise ValueError(
                f"n_components={self.n_components} exceeds the maximum of {max_components} "
                f"for {volume_count} volumes of shape {first_volume.shape}."
            )

        _, singular_values, directions = linalg.svd(sketch[: self.n_components], full_matrices=False)
        self._directions = svd_flip(None, directions, u_based_decision=False)[1]
        self._spectral_mean = mean
        self._n_features_out = self.n_components
        self.shape_ = first_volume.shape
        self.explained_variance_ = singular_values**2 / max(volume_count - 1, 1)
        self.explained_variance_ratio_ = singular_values**2 / (total_sum_of_squares or 1.0)
        return self

    def transform(self, X: Iterable[ArrayLike]) -> Floats:
        """Compute the principal component scores of each volume in `X`.

        Parameters
        ----------
        X : array, list or iterator of volumes
            Two-phase volumes of shape `shape_`.

        Returns
        -------
        ndarray of shape (n_volumes, n_components)
            One row of scores for each volume.

        Examples
        --------
        >>> from surrogates.microstructure import TwoPointPCA, generate
        >>> volumes = [generate((8, 8), widths=1, fraction=0.5, seed=seed) for seed in range(5)]
        >>> TwoPointPCA(2).fit(volumes[:4]).transform(volumes[4:]).shape
        (1, 2)
        """
        check_is_fitted(self)
        batches = self._iterate_feature_batches(iterate_two_phase_volumes(X), self.shape_)
        return np.vstack([(batch - self._spectral_mean) @ self._directions.T for batch in batches])

    def fit_transform(self, X: Iterable[ArrayLike], y: object = None) -> Floats:
        """Compute the components of the volumes in `X`, and then their scores.

        Parameters
        ----------
        X : array, list or iterator of volumes
            Two-phase volumes of equal shape. They are read twice, so an iterator is copied to a list.
        y : object, optional
            Ignored. It is accepted for compatibility with pipelines.

        Returns
        -------
        ndarray of shape (n_volumes, n_components)
            One row of scores for each volume.

        Examples
        --------
        >>> from surrogates.microstructure import TwoPointPCA, generate
        >>> volumes = [generate((8, 8), widths=1, fraction=0.5, seed=seed) for seed in range(5)]
        >>> TwoPointPCA(2).fit_transform(volumes).shape
        (5, 2)
        """
        volumes = list(X) if isinstance(X, Iterator) else X
        return self.fit(volumes).transform(volumes)

    @property
    def components_(self) -> Floats:
        check_is_fitted(self)
        return np.array([_convert_to_lag_map(direction, self.shape_) for direction in self._directions])

    @property
    def mean_(self) -> Floats:
        check_is_fitted(self)
        return _convert_to_lag_map(self._spectral_mean, self.shape_)

    def _iterate_feature_batches(
        self, volumes: Iterator[np.ndarray], shape: tuple[int, ...]
    ) -> Iterator[Floats]:
        """Yield the spectral features of `batch_size` of the `volumes` at a time. Each must have `shape`."""
        while batch := list(islice(volumes, self.batch_size)):
            if invalid_shapes := {volume.shape for volume in batch} - {shape}:
                raise ValueError(f"Every volume of X must have shape {shape}, not {invalid_shapes.pop()}.")
            parallel = Parallel(self.n_jobs if len(batch) > 1 else 1, require="sharedmem")
            yield np.array(parallel(delayed(_compute_spectral_features)(volume) for volume in batch))


def _compute_parseval_weights(shape: tuple[int, ...]) -> Floats:
    """Return the weights that give half a power spectrum the inner products of the autocorrelation."""
    return np.sqrt(compute_frequency_multiplicities(shape[-1]) / np.prod(shape, dtype=float) ** 3)


def _compute_spectral_features(volume: np.ndarray) -> Floats:
    return (compute_power_spectrum(volume.astype(float)) * _compute_parseval_weights(volume.shape)).ravel()


def _convert_to_lag_map(features: Floats, shape: tuple[int, ...]) -> Floats:
    """Return the autocorrelation of `shape` that corresponds to the spectral `features`."""
    power = features.reshape(*shape[:-1], -1) / _compute_parseval_weights(shape)
    return fft.irfftn(power, shape) / np.prod(shape)


def _compute_sketch(matrix: Floats, rank: int) -> Floats:
    """Return the leading `rank` right singular vectors of `matrix`, times their singular values."""
    _, eigenvectors = np.linalg.eigh(matrix @ matrix.T)  # There are few rows, so the Gram matrix is small.
    return np.flip(eigenvectors, axis=1)[:, :rank].T.copy() @ matrix
