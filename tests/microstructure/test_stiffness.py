import numpy as np
import pytest
import skfem
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import splu
from skfem.helpers import ddot, sym_grad, trace

from surrogates.microstructure import effective_stiffness, generate

YOUNG_MODULI = (2.4, 120.0)


def compute_lame_parameters(young, poisson):
    young, poisson = np.asarray(young), np.asarray(poisson)
    return young * poisson / ((1 + poisson) * (1 - 2 * poisson)), young / (2 + 2 * poisson)


def build_isotropic_stiffness(young, poisson):
    lame_lambda, shear = compute_lame_parameters(young, poisson)
    matrix = shear * np.diag([2.0, 2, 2, 1, 1, 1])
    matrix[:3, :3] += lame_lambda
    return matrix


def compute_reference_stiffness(phases, young, poisson):
    """Return the stiffness of the unit cell `phases`, assembled by scikit-fem and solved by sparse LU."""
    mesh = skfem.MeshHex.init_tensor(*(np.arange(length + 1.0) for length in phases.shape))
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHex1()), intorder=3)
    element_phases = phases[tuple(mesh.p[:, mesh.t].mean(axis=1).astype(int))]
    lame_lambda, shear = (
        modulus[element_phases, None] for modulus in compute_lame_parameters(young, poisson)
    )

    @skfem.BilinearForm
    def compute_energy_density(u, v, _):
        trial_strain, test_strain = sym_grad(u), sym_grad(v)
        volumetric_term = lame_lambda * trace(trial_strain) * trace(test_strain)
        return volumetric_term + 2 * shear * ddot(trial_strain, test_strain)

    matrix = compute_energy_density.assemble(basis)
    periodic_dofs = np.empty(basis.N, dtype=int)
    voxel_indices = np.ravel_multi_index(np.rint(mesh.p).astype(int), phases.shape, mode="wrap")
    periodic_dofs[basis.nodal_dofs] = 3 * voxel_indices + np.arange(3)[:, None]
    # Fixing the first node removes the rigid translations.
    periodic_map = sparse.identity(3 * phases.size, format="csr")[periodic_dofs][:, 3:]
    displacements = np.zeros((basis.N, 6))
    for load_case, (i, j) in enumerate([(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)]):
        displacements[basis.nodal_dofs[i], load_case] = mesh.p[j]
    factorization = splu((periodic_map.T @ matrix @ periodic_map).tocsc())
    displacements -= periodic_map @ factorization.solve(periodic_map.T @ matrix @ displacements)
    return displacements.T @ matrix @ displacements / phases.size


def compute_scaled_error(matrix, expected):
    return np.max(np.abs(matrix - expected) / np.sqrt(np.outer(expected.diagonal(), expected.diagonal())))


@pytest.mark.parametrize("shape", [(5, 4, 3), (6, 6, 6), (1, 7, 4), (2, 1, 9), (2, 260, 2)])
@pytest.mark.parametrize(
    ("young", "poisson"), [(YOUNG_MODULI, 0.3), ((1000, 1), 0.2), ((1, 30, 1000), (0.49, -0.4, 0.1))]
)
def test_stiffness_matches_assembled_direct_solve(shape, young, poisson):
    phases = np.random.default_rng(0).integers(len(young), size=shape)
    expected = compute_reference_stiffness(phases, young, poisson)
    assert compute_scaled_error(effective_stiffness(phases, young, poisson), expected) < 1e-4
    for component in [(0, 0), (4, 4), (2, 0)]:
        entry = effective_stiffness(phases, young, poisson, component)
        assert entry == pytest.approx(expected[component], rel=1e-4)


@pytest.mark.parametrize(("contrast", "tolerance"), [(1e3, 1e-2), (1e3, 1e-4), (1e3, 1e-10), (1e6, 1e-4)])
def test_tolerance_bounds_error_near_percolation(contrast, tolerance):
    volume = generate((9, 8, 8), 0.8, 0.25, seed=3)
    expected = compute_reference_stiffness(volume.astype(int), (1, contrast), 0.3)[0, 0]
    c11 = effective_stiffness(volume, (1, contrast), 0.3, (0, 0), tolerance=tolerance)
    assert c11 == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("shape", [(8, 8, 8), (7, 1, 1), (2000, 1, 2), (9, 5)])
def test_laminate_matches_backus_averages(shape):
    young, poisson = np.array([1, 1000, 40]), np.array([0.45, 0.1, 0.3])
    layer_phases = np.random.default_rng(1).integers(3, size=shape[0])
    lame_lambda, shear = compute_lame_parameters(young[layer_phases], poisson[layer_phases])
    p_wave_modulus = lame_lambda + 2 * shear
    c11, coupling = 1 / np.mean(1 / p_wave_modulus), np.mean(lame_lambda / p_wave_modulus)
    c23 = np.mean(lame_lambda - lame_lambda**2 / p_wave_modulus) + c11 * coupling**2
    expected = np.diag([c11, 0, 0, shear.mean(), *2 * [1 / np.mean(1 / shear)]])
    expected[0, 1:3] = expected[1:3, 0] = c11 * coupling
    expected[1:3, 1:3] = c23 + 2 * shear.mean() * np.eye(2)
    phases = np.broadcast_to(layer_phases, shape[::-1]).T
    assert_allclose(effective_stiffness(phases, young, poisson), expected, rtol=1e-4, atol=1e-5)


def test_c11_matches_reference_values():
    i, j, _ = np.indices((8, 8, 8))
    sphere = np.sum((np.indices((15, 15, 15)) - 7) ** 2, axis=0) <= 25
    c11 = [effective_stiffness(volume, YOUNG_MODULI, 0.3, (0, 0)) for volume in (i < 3, j < 3, sphere)]
    assert_allclose(c11, [5.107936, 52.037093, 4.618050], rtol=1e-4)


def test_stiffness_is_within_reuss_and_voigt_bounds_with_and_without_threads():
    volume = generate((30, 28, 25), (1, 2, 3), 0.4, seed=0)
    soft_matrix, stiff_matrix = (build_isotropic_stiffness(young, 0.3) for young in YOUNG_MODULI)
    matrix = effective_stiffness(volume, YOUNG_MODULI, 0.3, n_jobs=2)
    reuss_bound = np.linalg.inv(0.6 * np.linalg.inv(soft_matrix) + 0.4 * np.linalg.inv(stiff_matrix))
    assert np.linalg.eigvalsh(matrix - reuss_bound).min() > 0
    assert np.linalg.eigvalsh(0.6 * soft_matrix + 0.4 * stiff_matrix - matrix).min() > 0
    assert compute_scaled_error(effective_stiffness(volume, YOUNG_MODULI, 0.3, n_jobs=1), matrix) < 1e-5


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 5, 6)])
def test_homogeneous_volume_has_stiffness_of_its_phase(shape):
    matrix = effective_stiffness(np.ones(shape, dtype=bool), YOUNG_MODULI, 0.3)
    assert_allclose(matrix, build_isotropic_stiffness(YOUNG_MODULI[1], 0.3), atol=1e-9)


@pytest.mark.parametrize("unit_factor", [1e-30, 1e9, 1e30])
def test_stiffness_scales_with_unit_of_moduli(unit_factor):
    volume = generate((6, 7, 8), 1, 0.5, seed=0)
    scaled_c11 = effective_stiffness(volume, unit_factor * np.array(YOUNG_MODULI), 0.3, (0, 0))
    assert scaled_c11 / unit_factor == pytest.approx(effective_stiffness(volume, YOUNG_MODULI, 0.3, (0, 0)))


def test_exceeding_max_iterations_raises_runtime_error():
    with pytest.raises(RuntimeError, match="not converged"):
        effective_stiffness(generate((8, 8, 8), 1, 0.4, seed=0), YOUNG_MODULI, 0.3, max_iterations=2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("volume", np.ones(4)),
        ("volume", np.ones((0, 2, 2))),
        ("volume", [[0, 1], [0]]),
        *[("volume", np.full((2, 2, 2), value)) for value in (2, -1, 0.5, np.nan, "a")],
        *[("young", value) for value in (1.0, (0, 1), (1, np.inf), ("a", "b"))],
        *[("poisson", value) for value in (0.5, -1, np.nan, (0.1, 0.2, 0.3))],
        *[("component", value) for value in (0, (0, 6), (-1, 0), (0.5, 1), "C11")],
        ("tolerance", 0),
        ("max_iterations", 0),
    ],
)
def test_invalid_argument_error_names_parameter(name, value):
    arguments = {"volume": np.ones((2, 2, 2)), "young": YOUNG_MODULI, "poisson": 0.3, name: value}
    with pytest.raises(ValueError, match=f"^{name}"):
        effective_stiffness(**arguments)
