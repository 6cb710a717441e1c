"""Microstructure tools."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from surrogates.microstructure import Descriptors, TwoPointPCA, effective_stiffness, generate, two_point

from .harness import Section, time_call

VOLUME_SHAPE = (51, 51, 51)
SUBSET_STRIDE = 9  # Slow tasks, and all tasks of a quick run, use every ninth volume.
C11_LABEL = "C11, contrast 50"
DESCRIPTORS_LABEL = "`Descriptors`"


def run_benchmark(quick: bool, data_directory: Path | None) -> list[Section]:
    """Return the sections of the page, with small workloads if `quick`. `data_directory` is unused."""
    filter_widths = product((1, 3, 5, 7), repeat=3)
    volume_fractions = np.random.default_rng(0).uniform(0.25, 0.75, 64)
    volume_parameters = list(zip(filter_widths, volume_fractions, range(64), strict=True))
    if quick:
        volume_parameters = volume_parameters[::SUBSET_STRIDE]
    volumes = [generate(VOLUME_SHAPE, *parameters) for parameters in volume_parameters]
    volume_subset = volumes[::SUBSET_STRIDE]
    compute_stiffness = partial(effective_stiffness, young=(2.4, 120), poisson=0.3, n_jobs=1)
    compute_c11 = partial(compute_stiffness, component=(0, 0))
    tasks = {
        "`generate`": (lambda parameters: generate(VOLUME_SHAPE, *parameters), volume_parameters),
        "`two_point`": (two_point, volumes),
        "`two_point`, not periodic": (partial(two_point, periodic=False), volume_subset),
        C11_LABEL: (compute_c11, volumes),
        "C11, contrast 1,000": (partial(compute_c11, young=(1, 1000)), volume_subset),
        "6 x 6 matrix, contrast 50": (compute_stiffness, volume_subset),
        DESCRIPTORS_LABEL: (lambda volume: Descriptors().transform([volume]), volumes),
        f"`TwoPointPCA(6).fit` of {len(volumes)} volumes": (TwoPointPCA(6, n_jobs=1).fit, [volumes]),
    }
    with threadpool_limits(1):
        timings = {label: time_task(*task) for label, task in tasks.items()}
    c11_seconds = timings[C11_LABEL]["Mean (s)"]
    descriptor_time_ratio = timings[DESCRIPTORS_LABEL]["Mean (s)"] / c11_seconds
    return [
        Section(
            "Volumes of 51³ voxels, on one core",
            "Each volume is generated with a different filter of the bundled composite dataset, has a "
            "stiff-phase volume fraction of 25 to 75%, and is timed once. The solver stops at the default "
            "relative error of 1e-4. The timings exclude compilation.",
            pd.DataFrame([{"Task": label} | timing for label, timing in timings.items()]),
            f"Computing C11 takes {c11_seconds:.3f} s per volume, and computing the descriptors takes "
            f"{descriptor_time_ratio:.0%} of that time.",
        )
    ]


def time_task(function: Callable[[Any], object], cases: Sequence[Any]) -> dict[str, float]:
    """Return the count, mean, minimum and maximum of the durations of `function` on each of `cases`."""
    function(cases[0])  # Compile the numba functions, or load them from the cache.
    durations = [time_call(partial(function, case), max_repeats=1)[0] for case in cases]
    return {
        "Cases": len(cases),
        "Mean (s)": np.mean(durations),
        "Minimum (s)": min(durations),
        "Maximum (s)": max(durations),
    }
