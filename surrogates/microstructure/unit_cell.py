"""Elastic equilibrium of a periodic unit cell of voxels under a uniform strain."""

import numpy as np

from .._utils.arrays import Floats
from .._utils.jit import jit
from .green_operator import GreenOperator
from .hexahedra import compute_nodal_forces


class PeriodicUnitCell:
    """A solver for displacements whose energy is within a relative `tolerance` of the minimum.

    `bulk` and `shear` hold the moduli for each phase index in the 3D array `phases`.
    """

    def __init__(self, phases: np.ndarray, bulk: Floats, shear: Floats, tolerance: float) -> None:
        self.tolerance = tolerance
        self.voxel_count = phases.size
        self.lame_parameters = np.zeros((2, *(length + 1 for length in phases.shape)))
        self.lame_parameters[:, :-1, :-1, :-1] = np.array([bulk - 2 * shear / 3, shear]).take(phases, axis=1)

        # The ratios of the phases' moduli to the reference medium's bound the preconditioned eigenvalues.
        is_present = np.bincount(phases.ravel(), minlength=len(bulk)) > 0
        bulk, shear = bulk[is_present], shear[is_present]
        reference_bulk = np.sqrt(bulk.min() * bulk.max() / (shear.min() * shear.max()))
        ratios = np.concatenate([bulk / reference_bulk, shear])
        self.min_eigenvalue = float(ratios.min())

        # The rounding error grows with the contrast and the displacement's magnitude. The energy's error is
        # its square.
        rounding_error = float(np.finfo(np.float32).eps) * ratios.max() / ratios.min() * max(phases.shape)
        self.dtype = np.float32 if rounding_error**2 < tolerance else np.float64
        self.preconditioner = GreenOperator(phases.shape, reference_bulk - 2 / 3, 1.0, self.dtype)

    def solve_equilibrium(self, strain: Floats, max_iterations: int) -> Floats:
        """Return the periodic part of the displacement under `strain`, by preconditioned conjugate gradients.

        The stopping criterion is a Gauss-Radau upper bound on the energy's error (Meurant and Tichý, 2013),
        so temporary stagnation cannot cause premature termination.
        """
        lame_parameters, zero_strain = self.lame_parameters.astype(self.dtype), np.zeros((3, 3), self.dtype)
        displacement, residual, direction, buffer = np.zeros((4, 3, *lame_parameters.shape[1:]), self.dtype)
        stress = compute_nodal_forces(displacement, (-strain).astype(self.dtype), lame_parameters, residual)
        energy = -float(np.vdot(stress, strain))
        self.preconditioner.compute_displacement(residual, direction)
        squared_norm = _compute_inner_product(residual, direction)
        error_bound = squared_norm / self.min_eigenvalue

        iteration_count = 0
        while not error_bound <= self.tolerance * (energy - error_bound):
            if iteration_count == max_iterations:
                raise RuntimeError(
                    f"The elasticity solver has not converged in max_iterations={max_iterations}. "
                    "Increase max_iterations or tolerance, or reduce the contrast between the phases."
                )
            iteration_count += 1
            compute_nodal_forces(direction, zero_strain, lame_parameters, buffer)
            step_size = squared_norm / _compute_inner_product(direction, buffer)
            _assign_weighted_sum(displacement, 1.0, direction, step_size)
            _assign_weighted_sum(residual, 1.0, buffer, -step_size)
            self.preconditioner.compute_displacement(residual, buffer)
            previous_squared_norm, squared_norm = squared_norm, _compute_inner_product(residual, buffer)
            _assign_weighted_sum(direction, squared_norm / previous_squared_norm, buffer, 1.0)

            energy -= step_size * previous_squared_norm
            remaining_bound = error_bound - step_size * previous_squared_norm
            error_bound = squared_norm / self.min_eigenvalue
            # If either is not positive, rounding error dominates and the residual bound applies unrefined.
            if remaining_bound > 0 and error_bound > 0:
                error_bound *= remaining_bound / (remaining_bound + error_bound)
        return displacement.astype(float)

    def compute_stiffness(self, strains: Floats, displacements: list[Floats]) -> Floats:
        """Return the energy inner product of each pair of load cases, per voxel.

        Its error is of second order in the error of `displacements`, the solutions for `strains`.
        """
        products = np.empty((len(strains), len(strains)))
        forces = np.empty_like(displacements[0])
        for j, displacement in enumerate(displacements):
            stress = compute_nodal_forces(displacement, strains[j], self.lame_parameters, forces)
            for i in range(j + 1):
                product = np.vdot(strains[i], stress) + _compute_inner_product(displacements[i], forces)
                products[i, j] = products[j, i] = product
        return products / self.voxel_count


@jit(fastmath=True)
def _compute_inner_product(x: np.ndarray, y: np.ndarray) -> float:
    """Return the inner product of `x` and `y`, accumulated in double precision."""
    flat_x, flat_y = x.ravel(), y.ravel()
    total = 0.0
    for k in range(x.size):
        total += flat_x[k] * flat_y[k]
    return total


@jit(fastmath=True)
def _assign_weighted_sum(
    target: np.ndarray, target_weight: float, source: np.ndarray, source_weight: float
) -> None:
    """Replace `target` by the weighted sum of `target` and `source`, in one pass and without temporaries."""
    flat_target, flat_source = target.ravel(), source.ravel()
    for k in range(target.size):
        flat_target[k] = target_weight * flat_target[k] + source_weight * flat_source[k]
