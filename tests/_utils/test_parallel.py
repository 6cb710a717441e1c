import threading
import warnings

import joblib
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info

import surrogates as sg
from surrogates._utils.parallel import run_tasks


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_tasks_on_threads_get_one_blas_thread_each(rng):
    sg.Kriging().fit(rng.random((10, 2)), rng.random(10))  # this thread has now set the limit before
    before = get_blas_thread_counts()
    assert list(run_tasks(get_blas_thread_counts, [()] * 4, 2, "", threads=True)) == [{1}] * 4
    assert get_blas_thread_counts() == before


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("hint", [{"prefer": "threads"}, {"require": "sharedmem"}])
def test_thread_hint_of_the_configuration_is_followed(hint, n_jobs):
    barrier = threading.Barrier(2, timeout=20)  # which cannot be pickled, and blocks serial tasks
    with joblib.parallel_config(n_jobs=2, **hint):
        assert sorted(run_tasks(barrier.wait, [()] * 2, n_jobs, "")) == [0, 1]


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading"])
def test_large_prediction_works_on_every_local_backend(backend, rng):
    X, queries = rng.random((30, 2)), rng.random((500_000, 2))
    model = sg.PCE(degree=1).fit(X, X[:, 0])
    with joblib.parallel_config(backend, n_jobs=2):
        assert_allclose(model.predict(queries), queries[:, 0], atol=1e-12)


@pytest.mark.parametrize(
    "model", [sg.Kriging("linear", warp=False), sg.ElasticNetPolynomial()], ids=["cma", "enet"]
)
def test_fits_on_threads_leave_the_warning_filters_unchanged(model, rng):
    X = rng.random((12, 2))
    model.fit(X, X[:, 0] ** 2)  # the libraries that this imports may add their own filters
    filters = list(warnings.filters)
    with joblib.parallel_config("threading", n_jobs=4):
        sg.cross_validate(model, X, X[:, 0] ** 2, cv=8)
    assert warnings.filters == filters
