"""Cholesky factorization of matrices that rounding may make indefinite, in Python and in compiled loops."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable
from scipy.linalg import lapack

from .arrays import Floats


def try_cholesky(matrix: Floats, lower: bool, overwrite: bool = False, clean: bool = True) -> Floats | None:
    """Return the lower or upper Cholesky factor, or None if `matrix` is not positive definite.

    Only the same triangle of `matrix` is read. The options are those of `scipy.linalg.lapack.dpotrf`.
    """
    factor, info = lapack.dpotrf(matrix, lower=lower, overwrite_a=overwrite, clean=clean)
    return None if info else factor


@overload(try_cholesky)
def _overload_try_cholesky(matrix: Any, lower: Any) -> Callable:
    # Compiled callers pass a symmetric matrix and `lower=True`.
    def implementation(matrix: Any, lower: Any) -> Any:
        try:
            return np.linalg.cholesky(matrix)
        except Exception:  # numba cannot catch a narrower type
            return None

    return implementation


@register_jitable
def cholesky_with_jitter(
    matrix: Floats, diagonal: Floats, jitters: Floats, jitter_scale: Floats | float, lower: bool
) -> Floats | None:
    """Return the factor for the first of `jitters` that makes `matrix` positive definite, or None.

    Each attempt overwrites the diagonal of `matrix` with `diagonal + jitter * jitter_scale`.
    """
    for jitter in jitters:
        jittered = diagonal + jitter * jitter_scale
        for index in range(len(matrix)):
            matrix[index, index] = jittered[index]
        factor = try_cholesky(matrix, lower)
        if factor is not None:
            return factor
    return None
