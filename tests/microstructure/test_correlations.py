from itertools import product

import numpy as np
import pytest

from surrogates.microstructure import two_point


@pytest.mark.parametrize("shape", [(5, 6), (4, 3, 5), (3, 1, 2)])
@pytest.mark.parametrize("periodic", [True, False])
def test_two_point_matches_brute_force_pair_counts(shape, periodic):
    volume = np.random.default_rng(0).random(shape) < 0.4
    lag_counts = np.array(shape) if periodic else 2 * np.array(shape) - 1
    match_counts, pair_counts = np.zeros((2, *lag_counts))
    for start_index, end_index in product(np.ndindex(shape), repeat=2):
        lag = tuple(np.subtract(end_index, start_index) % lag_counts)
        pair_counts[lag] += 1
        match_counts[lag] += volume[start_index] & volume[end_index]
    np.testing.assert_allclose(two_point(volume, periodic), match_counts / pair_counts, atol=1e-14)


def test_two_point_rejects_grayscale_image():
    with pytest.raises(ValueError, match="volume contains values from 0 to 255"):
        two_point(np.array([[0, 255], [255, 0]]))
