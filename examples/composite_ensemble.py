"""Compute the ensemble that `surrogates.datasets.load_composite` loads.

    python examples/composite_ensemble.py composite.npz [--scheduler ADDRESS]

Each random field is saved to a checkpoint file on completion, so an interrupted run can be resumed. Workers
need `surrogates`, but neither this file nor a shared file system.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from tqdm.auto import tqdm

from surrogates.microstructure import Descriptors, TwoPointPCA, effective_stiffness, generate

# These are plain values because workers would have to import this file to unpickle a class defined in it.
FILTER_WIDTHS = np.array(list(product((1, 3, 5, 7), repeat=3)))
FRACTION_RANGE = (0.25, 0.75)
YOUNG_MODULI = (2.4, 120.0)
POISSON_RATIO = 0.3
BASIS_MAP_COUNT = 15


def regenerate_ensemble(
    path: str | Path, n_fields: int = 140, edge_length: int = 51, n_components: int = 60, n_jobs: int = -1
) -> Path:
    """Compute an ensemble of volumes with `edge_length`³ voxels, and write it to `path` for `load_composite`.

    The checkpoints of completed fields are in the directory `<path>.parts`. Delete it to restart from the
    first field. To use a cluster, call this function inside `joblib.parallel_config(backend="dask")`.
    """
    path = Path(path)
    checkpoint_directory = path.with_name(f"{path.name}.parts")
    checkpoint_directory.mkdir(parents=True, exist_ok=True)
    checkpoints = [
        checkpoint_directory / f"size{edge_length}-field{field:03}.npz" for field in range(n_fields)
    ]
    shape = (edge_length, edge_length, edge_length)
    _solve_missing_fields(checkpoints, shape, n_jobs)

    pca = TwoPointPCA(n_components, n_jobs=n_jobs)
    pca.fit(_iterate_volumes(checkpoints, edge_length, "Fitting the PCA"))
    scores = pca.transform(_iterate_volumes(checkpoints, edge_length, "Computing scores"))
    basis_maps = np.fft.fftshift(pca.components_[:BASIS_MAP_COUNT], axes=(1, 2, 3))
    basis_slices = np.stack([basis_maps.take(edge_length // 2, axis) for axis in (1, 2, 3)], axis=1)
    _save_arrays(
        path,
        field=np.repeat(np.arange(n_fields), len(FILTER_WIDTHS)),
        filter=np.tile(np.arange(len(FILTER_WIDTHS)), n_fields),
        widths=np.tile(FILTER_WIDTHS, (n_fields, 1)),
        descriptors=_concatenate_arrays(checkpoints, "descriptors"),
        descriptor_names=Descriptors().get_feature_names_out().astype(str),
        scores=scores.astype(np.float32),
        c11=_concatenate_arrays(checkpoints, "c11"),
        explained_variance_ratio=pca.explained_variance_ratio_,
        basis_slices=basis_slices.astype(np.float32),
        shape=shape,
        young=YOUNG_MODULI,
        poisson=POISSON_RATIO,
    )
    return path


def _solve_missing_fields(checkpoints: list[Path], shape: tuple[int, ...], n_jobs: int) -> None:
    """Compute and save each field whose file in `checkpoints` does not exist."""
    missing_fields = [field for field, checkpoint in enumerate(checkpoints) if not checkpoint.exists()]
    tasks = map(delayed(_create_field_solver(shape)), missing_fields)
    results = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(tasks)
    completed_count = len(checkpoints) - len(missing_fields)
    progress = tqdm(results, "Solving", len(checkpoints), initial=completed_count, unit="field", disable=None)
    for field, arrays in progress:
        _save_arrays(checkpoints[field], **arrays)


def _create_field_solver(shape: tuple[int, ...]) -> Callable[[int], tuple[int, dict[str, Any]]]:
    # A nested function is pickled by value, so the workers need not import this file.
    def solve_field(field: int) -> tuple[int, dict[str, Any]]:
        # A separate random stream keeps the volume fractions independent of the field's noise.
        fractions = np.random.default_rng(field).spawn(1)[0].uniform(*FRACTION_RANGE, len(FILTER_WIDTHS))
        volumes = [
            generate(shape, widths, fraction, seed=field)
            for widths, fraction in zip(FILTER_WIDTHS, fractions, strict=True)
        ]
        return field, {
            "bits": np.packbits(volumes, axis=-1),
            "descriptors": Descriptors(n_jobs=1).transform(volumes),
            "c11": [effective_stiffness(volume, YOUNG_MODULI, POISSON_RATIO, (0, 0)) for volume in volumes],
        }

    return solve_field


def _iterate_volumes(checkpoints: list[Path], edge_length: int, progress_label: str) -> Iterator[np.ndarray]:
    for checkpoint in tqdm(checkpoints, progress_label, unit="field", disable=None):
        yield from np.unpackbits(_load_array(checkpoint, "bits"), axis=-1, count=edge_length)


def _concatenate_arrays(checkpoints: list[Path], key: str) -> np.ndarray:
    return np.concatenate([_load_array(checkpoint, key) for checkpoint in checkpoints], dtype=np.float32)


def _load_array(path: Path, key: str) -> np.ndarray:
    with np.load(path) as archive:
        return archive[key]


def _save_arrays(path: Path, **arrays: Any) -> None:
    """Write `arrays` to `path` atomically, so that an interruption cannot leave a truncated file."""
    temporary_path = path.with_name(f"{path.name}.unfinished")
    with temporary_path.open("wb") as file:
        np.savez_compressed(file, **arrays)
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compute the composite ensemble.")
    parser.add_argument("path", type=Path, help="the .npz file to write")
    parser.add_argument("--scheduler", help="address of a Dask scheduler; by default, use this machine")
    options = parser.parse_args()
    if options.scheduler is None:
        regenerate_ensemble(options.path)
    else:
        from dask.distributed import Client

        with Client(options.scheduler), parallel_config(backend="dask"):
            regenerate_ensemble(options.path)


if __name__ == "__main__":
    main()
