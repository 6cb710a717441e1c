import numpy as np
import pytest
from scipy import stats

from surrogates.analysis.propagation.subset_simulation import run_subset_simulation


def test_subset_simulation_is_unbiased(rng):
    subsets = [
        run_subset_simulation(lambda z: 3.5 - z[:, 0], rng.normal(size=(1024, 3)), rng) for _ in range(100)
    ]
    estimates = [subset.estimate_probability() for subset in subsets]
    assert np.mean(estimates) == pytest.approx(stats.norm.sf(3.5), rel=0.1)
