"""libKriging and egobox, which have no build for Python 3.15. A Python 3.12 worker runs and times them."""

# The parent process never imports these. Python 3.12 ignores this line and imports them eagerly, before any
# timing starts.
__lazy_modules__ = ["egobox", "pylibkriging"]

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import egobox
import numpy as np
import pylibkriging

from .harness import Trial, run_trial

WORKER_PYTHON_VERSION = "3.12"  # the latest version that libKriging is built for
WORKER_PACKAGES = "egobox,pandas,pylibkriging,threadpoolctl"


def fit_libkriging(X: np.ndarray, y: np.ndarray, kernel: str) -> Callable:
    """Fit libKriging with `kernel` to `X` and `y`, and return `predict(X_test) -> (mean, std)`."""
    kernel_name = {"matern52": "matern5_2", "gaussian": "gauss"}[kernel]
    model = pylibkriging.Kriging(y.reshape(-1, 1), np.asfortranarray(X), kernel_name, normalize=True)
    return lambda X_test: tuple(
        map(np.ravel, model.predict(np.asfortranarray(X_test), True, False, False)[:2])
    )


def fit_egobox(X: np.ndarray, y: np.ndarray, kernel: str) -> Callable:
    """Fit egobox with `kernel` to `X` and `y`, and return `predict(X_test) -> (mean, std)`."""
    kernel_name = {"matern52": "MATERN52", "gaussian": "SQUARED_EXPONENTIAL"}[kernel]
    model = egobox.Gpx.builder(corr_spec=getattr(egobox.CorrelationSpec, kernel_name), seed=0).fit(X, y)
    return lambda X_test: (
        np.ravel(model.predict(X_test)),
        np.sqrt(np.abs(np.ravel(model.predict_var(X_test)))),
    )


def run_trial_in_worker(*args: Any, **kwargs: Any) -> Trial:
    """Call `run_trial(*args, **kwargs)` in the worker process, so that the timings exclude the transfer."""
    worker = _get_worker()
    pickle.dump((args, kwargs), worker.stdin)
    worker.stdin.flush()
    response = pickle.load(worker.stdout)
    if isinstance(response, Exception):
        raise response
    return response


@cache
def _get_worker() -> subprocess.Popen:
    """Return the worker process, which the first call starts."""
    uv_command = [sys.executable, "-m", "uv", "run", "--quiet", "--no-project", "--isolated"]
    source_code = f"from {__name__} import serve_requests; serve_requests()"
    return subprocess.Popen(
        [
            *uv_command,
            "--python",
            WORKER_PYTHON_VERSION,
            "--with",
            WORKER_PACKAGES,
            "python",
            "-c",
            source_code,
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[1],
    )


def serve_requests() -> None:
    """Run a trial for each pickled request on stdin, and write the `Trial` or the exception to stdout."""
    response_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Redirect the peers' output to stderr, so that it cannot corrupt the responses.
    while sys.stdin.buffer.peek():
        args, kwargs = pickle.load(sys.stdin.buffer)
        try:
            response = run_trial(*args, **kwargs)
        except (RuntimeError, ValueError) as error:
            response = error
        pickle.dump(response, response_stream)
        response_stream.flush()
