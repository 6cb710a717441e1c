import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from surrogates.microstructure import TwoPointPCA, generate, two_point


def generate_volumes(shape, volume_count):
    rng = np.random.default_rng(0)
    for seed in range(volume_count):
        yield generate(shape, rng.uniform(0.5, 3, len(shape)), rng.uniform(0.25, 0.75), seed)


@pytest.mark.parametrize(
    ("shape", "volume_count", "batch_size", "tolerance"),
    [((7, 6, 8), 30, 256, 1e-9), ((10, 9), 30, 7, 1e-9), ((9, 10, 11), 500, 100, 1e-4)],
)
def test_pca_matches_scikit_learn_on_autocorrelations(shape, volume_count, batch_size, tolerance):
    volumes = np.array(list(generate_volumes(shape, volume_count + 5)))
    autocorrelations = np.array([two_point(volume).ravel() for volume in volumes])
    reference_pca = PCA(6, svd_solver="full").fit(autocorrelations[:volume_count])
    pca = TwoPointPCA(6, batch_size, n_jobs=1).fit(iter(volumes[:volume_count]))
    components = pca.components_.reshape(6, -1)
    signs = np.sign(np.sum(components * reference_pca.components_, axis=1))
    assert_allclose(signs[:, None] * components, reference_pca.components_, atol=tolerance)
    assert_allclose(signs * pca.transform(volumes), reference_pca.transform(autocorrelations), atol=tolerance)
    assert_allclose(pca.mean_.ravel(), reference_pca.mean_)
    assert_allclose(pca.explained_variance_, reference_pca.explained_variance_, rtol=tolerance)
    assert_allclose(pca.explained_variance_ratio_, reference_pca.explained_variance_ratio_, rtol=tolerance)


def test_peak_memory_is_independent_of_volume_count():
    peak_bytes = []
    for volume_count in (300, 900):
        tracemalloc.start()
        TwoPointPCA(3, batch_size=100, n_jobs=1).fit(generate_volumes((32, 32), volume_count))
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < 1.2 * peak_bytes[0]


def test_fit_transform_accepts_iterator_and_names_columns():
    scores = TwoPointPCA(2).set_output(transform="pandas").fit_transform(generate_volumes((8, 8), 10))
    assert list(scores) == ["twopointpca0", "twopointpca1"]
    assert_allclose(scores, TwoPointPCA(2).fit_transform(list(generate_volumes((8, 8), 10))))


def test_identical_volumes_have_zero_scores():
    assert_allclose(TwoPointPCA(2).fit_transform(3 * list(generate_volumes((6, 6), 1))), 0, atol=1e-12)


def test_invalid_argument_error_names_parameter():
    volumes = list(generate_volumes((6, 6), 4))
    with pytest.raises(NotFittedError):
        TwoPointPCA(2).transform(volumes)
    for n_components in (0, 0.9, 5):
        with pytest.raises(ValueError, match="n_components"):
            TwoPointPCA(n_components).fit(volumes)
    with pytest.raises(ValueError, match="X contains no volumes"):
        TwoPointPCA(2).fit([])
    with pytest.raises(ValueError, match=r"X must have shape \(6, 6\)"):
        TwoPointPCA(2).fit(volumes).transform([np.ones((6, 7))])
