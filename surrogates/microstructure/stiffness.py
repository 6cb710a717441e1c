"""Effective elastic stiffness of a voxel volume."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import ArrayLike

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_count
from .._utils.thread_limits import single_blas_thread
from .unit_cell import PeriodicUnitCell
from .volumes import check_volume

_VOIGT_AXES = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))


@dataclass(frozen=True)
class _SolverSettings:
    """The tuning constants of the homogenization.

    Attributes
    ----------
    min_tolerance : float
        The smallest `tolerance` that is accepted.
    off_diagonal_tolerance_divisor : int
        The divisor of `tolerance` if an off-diagonal entry is requested. The error of Cij is proportional to
        √(Cii Cjj), which is larger than Cij itself.
    min_voxels_for_threads : int
        A volume with fewer voxels is solved in less time than the overhead of threads.
    """

    min_tolerance: float = 1e-14
    off_diagonal_tolerance_divisor: int = 10
    min_voxels_for_threads: int = 20_000


_SETTINGS = _SolverSettings()


def effective_stiffness(
    volume: ArrayLike,
    young: ArrayLike,
    poisson: ArrayLike,
    component: tuple[int, int] | None = None,
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 5000,
    n_jobs: int | None = -1,
) -> Floats | float:
    """Compute the homogenized stiffness of a periodic `volume`, with one trilinear finite element per voxel.

    Parameters
    ----------
    volume : array-like with 2 or 3 dimensions
        The phase index of each voxel. A 2D image represents a prism along axis 2.
    young : array-like of shape (n_phases,)
        Young's modulus of each phase. The result has the same unit.
    poisson : float or array-like of shape (n_phases,)
        Poisson's ratio of all phases, or of each phase.
    component : tuple of two ints, optional
        The entry of the stiffness matrix to compute, such as `(0, 0)` for C11 along axis 0. An entry needs
        one or two solves, whereas the full matrix needs six.
    tolerance : float, default=1e-4
        The bound on the error relative to the exact finite-element solution.
    max_iterations : int, default=5000
        The maximum number of conjugate-gradient iterations in each solve.
    n_jobs : int or None, default=-1
        The number of threads over which the solves are distributed.

    Returns
    -------
    float or ndarray of shape (6, 6)
        The entry `component`, or else the matrix in Voigt order (11, 22, 33, 23, 13, 12) for engineering
        shear strains.

    Raises
    ------
    RuntimeError
        If a solve has not reached `tolerance` after `max_iterations`.

    References
    ----------
    Schneider, Merkert and Kabel (2017). FFT-based homogenization for microstructures discretized by linear
    hexahedral elements. International Journal for Numerical Methods in Engineering 109, 1461-1489.

    Examples
    --------
    A laminate is stiffer along its layers (C22) than across them (C11):

    >>> import numpy as np
    >>> from surrogates.microstructure import effective_stiffness
    >>> laminate = np.indices((8, 8, 8))[0] < 3
    >>> matrix = effective_stiffness(laminate, young=(2.4, 120), poisson=0.3)
    >>> print(f"{matrix[0, 0]:.1f} {matrix[1, 1]:.1f}")
    5.1 52.0
    """
    bulk, shear = _compute_bulk_and_shear_moduli(young, poisson)
    phases = np.atleast_3d(check_volume(volume, len(bulk), f"volume (young has {len(bulk)} values)"))
    strains = np.array([_build_unit_strain(index) for index in _select_load_cases(component)])
    if not (isinstance(tolerance, Real) and _SETTINGS.min_tolerance <= tolerance < 1):
        raise ValueError(
            f"tolerance must be at least {_SETTINGS.min_tolerance:g} and below 1, not {tolerance!r}."
        )
    check_count("max_iterations", max_iterations, 1)

    has_off_diagonal = len(strains) > 1
    solver_tolerance = tolerance / (_SETTINGS.off_diagonal_tolerance_divisor if has_off_diagonal else 1)
    modulus_scale = shear.max()  # Scaling keeps moduli of any unit within the range of single precision.
    unit_cell = PeriodicUnitCell(phases, bulk / modulus_scale, shear / modulus_scale, solver_tolerance)
    if len(strains) > 1 and phases.size >= _SETTINGS.min_voxels_for_threads and effective_n_jobs(n_jobs) > 1:
        with single_blas_thread:
            tasks = (delayed(unit_cell.solve_equilibrium)(strain, max_iterations) for strain in strains)
            displacements = Parallel(n_jobs, require="sharedmem")(tasks)
    else:
        displacements = [unit_cell.solve_equilibrium(strain, max_iterations) for strain in strains]
    matrix = modulus_scale * unit_cell.compute_stiffness(strains, displacements)
    return matrix if component is None else float(matrix[0, -1])


def _compute_bulk_and_shear_moduli(young: ArrayLike, poisson: ArrayLike) -> tuple[Floats, Floats]:
    """Validate `young` and `poisson`, and return the bulk modulus and the shear modulus of each phase."""
    moduli, ratios = np.asarray(young), np.asarray(poisson)
    if moduli.ndim != 1 or moduli.size == 0 or moduli.dtype.kind not in "iuf":
        raise ValueError(f"young must be a sequence with one number per phase, not {young!r}.")
    if not np.all(np.isfinite(moduli) & (moduli > 0)):
        raise ValueError(f"young must be positive and finite, not {young!r}. Use a small modulus for pores.")
    if ratios.shape not in ((), moduli.shape) or ratios.dtype.kind not in "iuf":
        raise ValueError(f"poisson must be a number, or one number per value of young, not {poisson!r}.")
    if not np.all((ratios > -1) & (ratios < 0.5)):
        raise ValueError(f"poisson must be above -1 and below 0.5, not {poisson!r}.")
    moduli, ratios = moduli.astype(float), ratios.astype(float)
    return moduli / (3 - 6 * ratios), moduli / (2 + 2 * ratios)


def _select_load_cases(component: tuple[int, int] | None) -> list[int]:
    """Return the Voigt indices of the unit strains that `component` needs."""
    if component is None:
        return list(range(6))
    indices = np.asarray(component)
    if indices.shape != (2,) or indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() > 5:
        raise ValueError(
            f"component must be two indices from 0 to 5, such as (0, 0) for C11, not {component!r}."
        )
    return np.unique(indices).tolist()


def _build_unit_strain(voigt_index: int) -> Floats:
    strain = np.zeros((3, 3))
    strain[_VOIGT_AXES[voigt_index]] = 1
    return (strain + strain.T) / 2
