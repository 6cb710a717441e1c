"""The stiffness of 8,960 synthetic high-contrast composites."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from .._utils.arrays import Floats

BUNDLED_ENSEMBLE_PATH = Path(__file__).with_name("composite.npz")


@dataclass(frozen=True, eq=False, repr=False)
class Composite:
    """An ensemble of two-phase volumes, with one row for each volume.

    `microstructure.generate(shape, widths, descriptors["fraction"], seed=field)` reconstructs the volume of a
    row from that row's values.

    Attributes
    ----------
    field : Series of int
        The seed of the random field. Volumes of one field are correlated, so validate with `groups=field`.
    filter : Series of int
        The index of the Gaussian filter.
    widths : DataFrame
        The standard deviation of the filter along each axis, in voxels.
    descriptors : DataFrame
        The columns of `microstructure.Descriptors()`.
    scores : DataFrame
        The columns `pc1`, `pc2`, ... from a `microstructure.TwoPointPCA` of all the volumes.
    c11 : Series of float
        The effective stiffness along axis 0, in GPa.
    explained_variance_ratio : ndarray of shape (n_components,)
        The fraction of the variance that each component explains.
    basis_slices : ndarray of shape (n_basis_maps, 3, n, n)
        `basis_slices[component, axis]` is the section normal to `axis` of the basis map of a leading
        `component`, with lag 0 at its center.
    shape : tuple of int
        The number of voxels along each axis of a volume.
    young : tuple of float
        Young's modulus of each phase, in GPa.
    poisson : float
        Poisson's ratio of both phases.

    Examples
    --------
    >>> import surrogates as sg
    >>> ensemble = sg.datasets.load_composite()
    >>> ensemble.descriptors.shape, ensemble.young
    ((8960, 11), (2.4, 120.0))
    """

    field: pd.Series
    filter: pd.Series
    widths: pd.DataFrame
    descriptors: pd.DataFrame
    scores: pd.DataFrame
    c11: pd.Series
    explained_variance_ratio: Floats
    basis_slices: Floats
    shape: tuple[int, ...]
    young: tuple[float, ...]
    poisson: float

    @property
    def table(self) -> pd.DataFrame:
        """The attributes that have one row for each volume, concatenated into one DataFrame."""
        columns = [self.field, self.filter, self.widths, self.descriptors, self.scores, self.c11]
        return pd.concat(columns, axis=1)

    def __repr__(self) -> str:
        return f"Composite({len(self.c11)} volumes of shape {self.shape}, {self.field.nunique()} fields)"


def load_composite(path: str | PathLike[str] | None = None) -> Composite:
    """Load the bundled ensemble of two-phase composites, or the ensemble at `path`.

    The bundled ensemble has 140 random fields x 64 filters. Each volume has 51³ voxels, of which 25 to 75%
    belong to a phase that is 50 times stiffer than the other. The volumes and their stiffness were computed
    with `surrogates.microstructure`.

    Parameters
    ----------
    path : str or path-like, optional
        A file that `examples/composite_ensemble.py` wrote. The default is the bundled ensemble.

    Returns
    -------
    Composite
        The generation parameters, descriptors, two-point scores and stiffness of each volume.

    Examples
    --------
    >>> import surrogates as sg
    >>> sg.datasets.load_composite()
    Composite(8960 volumes of shape (51, 51, 51), 140 fields)
    """
    with np.load(BUNDLED_ENSEMBLE_PATH if path is None else path, allow_pickle=False) as archive:
        scores = archive["scores"].astype(float)
        return Composite(
            field=pd.Series(archive["field"], name="field", dtype=int),
            filter=pd.Series(archive["filter"], name="filter", dtype=int),
            widths=pd.DataFrame(archive["widths"], columns=["width0", "width1", "width2"], dtype=float),
            descriptors=pd.DataFrame(
                archive["descriptors"], columns=archive["descriptor_names"], dtype=float
            ),
            scores=pd.DataFrame(scores, columns=[f"pc{k + 1}" for k in range(scores.shape[1])]),
            c11=pd.Series(archive["c11"], name="c11", dtype=float),
            explained_variance_ratio=archive["explained_variance_ratio"].astype(float),
            basis_slices=archive["basis_slices"].astype(float),
            shape=tuple(archive["shape"].tolist()),
            young=tuple(archive["young"].tolist()),
            poisson=float(archive["poisson"]),
        )
