"""The parallel backend that --jobs and --scheduler select."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

lazy import joblib
lazy from threadpoolctl import threadpool_limits

_CONNECT_TIMEOUT_SECONDS = 5


@contextmanager
def configure_parallelism(job_count: int | None, scheduler_address: str | None) -> Iterator[None]:
    """Run the enclosed code with `job_count` jobs, locally or on the Dask cluster at `scheduler_address`."""
    if scheduler_address is None:
        # The thread limit applies only to the BLAS libraries that are already loaded.
        import_module("..core.surrogate", __package__)
        thread_count = None if job_count == -1 else job_count
        with joblib.parallel_config(n_jobs=job_count), threadpool_limits(thread_count):
            yield
        return
    # Given an address without a host, Dask would select a host itself.
    host, _, port = scheduler_address.rpartition("://")[2].rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError(
            f"--scheduler must be an address such as tcp://HOST:8786, not {scheduler_address!r}."
        )
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "--scheduler requires Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(scheduler_address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"Cannot connect to a Dask scheduler at {scheduler_address} ({error}). Check the address."
        ) from error
    with client, joblib.parallel_config("dask", n_jobs=job_count or -1):
        yield
