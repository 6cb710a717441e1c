from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from surrogates.microstructure import Descriptors, effective_stiffness, generate
from surrogates.microstructure.geometry import extract_backbone


def compute_descriptors(volume, **parameters):
    return Descriptors(**parameters).set_output(transform="pandas").transform([volume]).iloc[0]


def test_laminate_descriptors_equal_series_and_parallel_bounds():
    laminate = np.indices((8, 8, 8))[0] < 3
    series, parallel = compute_descriptors(laminate), compute_descriptors(laminate, axis=1)
    assert series["fraction"] == 3 / 8
    assert_allclose(series.filter(like="normal"), [1, 1, 0], atol=1e-6)
    assert_allclose(parallel.filter(like="normal"), 0, atol=1e-6)
    assert_allclose(np.exp(series.filter(like="length")), [1 / (1 / 3 + 1 / 5), 8, 8])
    assert_allclose(np.exp(series.filter(like="log_series")), 1 / (3 / 8 + 50 * 5 / 8), rtol=1e-5)
    assert_allclose(np.exp(parallel.filter(like="series_parallel")), 3 / 8 + 5 / 8 / 50, rtol=1e-5)
    assert (series["backbone_share"], parallel["backbone_share"]) == (0, 1)


def test_orientation_moments_match_full_spectrum():
    volume = generate((7, 9, 8), (1, 2, 0.5), 0.4, seed=0)
    power = np.abs(np.fft.fftn(volume)).ravel()[1:] ** 2
    wave_vectors = np.array(list(product(*map(np.fft.fftfreq, volume.shape))))[1:]
    x, y, z = (wave_vectors**2).T / np.sum(wave_vectors**2, axis=1)
    expected = np.average([x, x**2, y * z], axis=1, weights=power)
    assert_allclose(compute_descriptors(volume).filter(like="normal"), expected, rtol=1e-5)


@pytest.mark.parametrize(("shape", "fraction"), [((9, 12, 11), 0.2), ((4, 20, 1), 0.55), ((1, 5, 5), 0.3)])
def test_backbone_matches_iterative_removal_of_dangling_ends(shape, fraction):
    volume = expected = generate(shape, 0.6, fraction, seed=2)
    for _, direction in product(range(volume.sum()), (1, -1)):
        offsets = product([direction], (-1, 0, 1), (-1, 0, 1))
        expected = expected & np.any([np.roll(expected, offset, (0, 1, 2)) for offset in offsets], axis=0)
    assert expected.any()
    assert_array_equal(extract_backbone(volume), expected)


def test_descriptors_are_invariant_under_symmetries_of_stiffness():
    volume = generate((12, 15, 10), (2, 1, 1.5), 0.3, seed=0)
    equivalent_volumes = [
        np.roll(volume, (3, 4, 5), (0, 1, 2)),
        volume[::-1],
        volume[:, ::-1],
        volume.swapaxes(1, 2),
    ]
    assert_allclose(Descriptors().transform(equivalent_volumes), 4 * [compute_descriptors(volume)], rtol=1e-5)
    assert_allclose(compute_descriptors(volume.T, axis=2), compute_descriptors(volume), rtol=1e-5)


@pytest.mark.parametrize("volume", [np.zeros((4, 4, 4)), np.ones((5, 3, 2)), np.eye(6), np.ones((1, 1, 1))])
def test_descriptors_of_degenerate_volumes_are_finite(volume):
    assert np.isfinite(compute_descriptors(volume)).all()


def test_pipeline_with_descriptors_predicts_stiffness():
    rng = np.random.default_rng(0)
    volumes = [generate((14, 14, 14), rng.uniform(1, 2, 3), rng.uniform(0.25, 0.75), k) for k in range(60)]
    c11 = [effective_stiffness(volume, (2.4, 120), 0.3, (0, 0)) for volume in volumes]
    pipeline = make_pipeline(Descriptors(n_jobs=2), LinearRegression())
    assert cross_val_score(pipeline, np.array(volumes), np.log(c11), cv=3).min() > 0.98


def test_invalid_argument_error_names_parameter():
    volume = generate((5, 5, 5), 1, 0.5, seed=0)
    with pytest.raises(ValueError, match="axis"):
        Descriptors(axis=3).fit([volume])
    with pytest.raises(ValueError, match="contrast"):
        Descriptors(contrast=0).transform([volume])
    with pytest.raises(ValueError, match=r"X\[9\] contains values from 0 to 2"):
        Descriptors(n_jobs=2).transform([*9 * [volume], 2 * volume])
    with pytest.raises(ValueError, match="single volume"):
        Descriptors().fit([volume]).transform(volume)
