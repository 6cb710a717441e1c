import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from surrogates.microstructure import generate


@pytest.mark.parametrize(("shape", "widths"), [((40, 31), (2, 4)), ((15, 16, 18), (3, 2, 1.5))])
def test_generate_matches_filtering_in_real_space(shape, widths):
    noise = np.random.default_rng(4).random(shape)
    field = ndimage.gaussian_filter(noise, widths, mode="wrap", truncate=8)
    volume = generate(shape, widths, 0.3, seed=4)
    assert volume.dtype == bool
    assert_array_equal(volume, field > np.quantile(field, 0.7))


@pytest.mark.parametrize("fraction", [0, 0.257, 1])
@pytest.mark.parametrize("widths", [0, 2, 1000])
def test_fraction_is_rounded_to_nearest_voxel_count(fraction, widths):
    assert generate((10, 10, 10), widths, fraction, seed=0).sum() == round(1000 * fraction)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("shape", value) for value in (8, (8,), (8, 0), (8.5, 8))],
        *[("widths", value) for value in (-1, np.nan, (1, 2, 3), "wide")],
        *[("fraction", value) for value in (50, np.nan, None)],
        ("seed", -1),
    ],
)
def test_invalid_argument_error_names_parameter(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        generate(**{"shape": (8, 8), "widths": 1, "fraction": 0.5, "seed": 0, name: value})
