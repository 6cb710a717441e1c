from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from surrogates._utils.thread_limits import single_blas_thread


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def threads():
    if get_blas_thread_counts() == {1}:
        pytest.skip("BLAS already has one thread")
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield first, second


@pytest.mark.parametrize("exit_order", list(permutations(range(2))))
def test_overlapping_threads_restore_the_limit_and_release_it(threads, exit_order):
    initial_counts = get_blas_thread_counts()
    for thread in threads:
        thread.submit(single_blas_thread.__enter__).result()
    assert get_blas_thread_counts() == {1}
    for index in exit_order:
        threads[index].submit(single_blas_thread.__exit__).result()
    assert get_blas_thread_counts() == initial_counts
    with threadpool_limits(1, "blas"):
        assert get_blas_thread_counts() == {1}


def test_limit_of_another_thread_is_not_reinstated_after_it_ends(threads):
    initial_counts = get_blas_thread_counts()
    with threadpool_limits(max(initial_counts) + 1, "blas"):
        threads[0].submit(single_blas_thread.__enter__).result()
    threads[0].submit(single_blas_thread.__exit__).result()
    assert get_blas_thread_counts() == initial_counts
