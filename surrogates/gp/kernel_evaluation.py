"""Evaluation of a kernel and its derivative at scaled distances, callable from compiled loops.

Every built-in kernel is max(0, p(h)) exp(-a h - b h²) for a polynomial p, so an array of twelve coefficients
defines it. The loops take a `profile`, which is either that array or a user-defined `Kernel` object. With an
object, the same loops run uncompiled.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import njit
from numba.extending import overload
from numpy.polynomial import polynomial

from .._utils.arrays import Floats
from .._utils.jit import jit

_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDING_SHIFT = 1.5 * 2.0**52  # adding it puts the nearest integer in the lowest bits of the mantissa
# The series of exp(x) and of (exp(x) - 1 - x) / x². numba does not vectorize loops over long tuples.
_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(13, -1, -1)])
_EXP_REMAINDER_SERIES = np.array([1 / math.factorial(k) for k in range(15, 1, -1)])
_MAX_SERIES_ARGUMENT = 0.55
# A correlation below exp(-80) is set to 0, which keeps slow subnormal numbers out of the factorization.
_MAX_DECAY_EXPONENT = 80


def pack_coefficients(
    polynomial_coefficients: Sequence[float], linear_rate: float = 0.0, quadratic_rate: float = 0.0
) -> Floats:
    """Return the coefficient array of p(h) exp(-linear_rate h - quadratic_rate h²) and its derivative."""
    derivative_coefficients = polynomial.polysub(
        polynomial.polyder(polynomial_coefficients),
        polynomial.polymul(polynomial_coefficients, [linear_rate, 2 * quadratic_rate]),
    )
    coefficients = np.zeros(12)
    coefficients[:2] = linear_rate, quadratic_rate
    coefficients[2 : 2 + len(polynomial_coefficients)] = polynomial_coefficients
    coefficients[7 : 7 + len(derivative_coefficients)] = derivative_coefficients
    return coefficients


def select_implementation(compiled_function: Any, profile: object) -> Callable:
    """Return `compiled_function` if `profile` is that of a built-in kernel, or else its Python source."""
    return compiled_function if isinstance(profile, np.ndarray) else compiled_function.py_func


def evaluate_kernel(profile: Any, distances: Floats, values: Floats, derivatives: Floats) -> None:
    """Write k(h) to `values` and k'(h) to `derivatives`, for each h in `distances`."""
    values[:], derivatives[:] = profile.correlation(distances), profile.slope(distances)


@overload(evaluate_kernel)
def _overload_evaluate_kernel(profile: Any, distances: Any, values: Any, derivatives: Any) -> Callable:
    def evaluate_compiled_kernel(profile: Any, distances: Any, values: Any, derivatives: Any) -> None:
        evaluate_builtin_kernel(profile, distances, values, derivatives)

    return evaluate_compiled_kernel


def evaluate_complement(profile: Any, distances: Floats, values: Floats) -> None:
    """Write 1 - k(h) to `values`, for each h in `distances`."""
    values[:] = 1 - profile.correlation(distances)


@overload(evaluate_complement)
def _overload_evaluate_complement(profile: Any, distances: Any, values: Any) -> Callable:
    def evaluate_compiled_complement(profile: Any, distances: Any, values: Any) -> None:
        evaluate_builtin_complement(profile, distances, values)

    return evaluate_compiled_complement


@njit(inline="always")
def _compute_exp(x: float) -> float:
    """Return exp(x) to full precision for -700 < x ≤ 0. It vectorizes, so it is ten times faster than C's."""
    shifted = x * _LOG2_E + _ROUNDING_SHIFT
    binary_exponent = shifted - _ROUNDING_SHIFT
    remainder = x - binary_exponent * _LN2_HIGH - binary_exponent * _LN2_LOW
    series = 0.0
    for k in range(len(_EXP_SERIES)):
        series = series * remainder + _EXP_SERIES[k]
    return series * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)  # type: ignore[return-value]


@jit(fastmath={"contract"})
def evaluate_builtin_kernel(
    coefficients: Floats, distances: Floats, values: Floats, derivatives: Floats
) -> None:
    """Run `evaluate_kernel` for the `coefficients` that `pack_coefficients` returns."""
    linear_rate, quadratic_rate = coefficients[0], coefficients[1]
    p0, p1, p2, p3, p4 = coefficients[2], coefficients[3], coefficients[4], coefficients[5], coefficients[6]
    d0, d1, d2, d3, d4 = coefficients[7], coefficients[8], coefficients[9], coefficients[10], coefficients[11]
    for i in range(len(distances)):
        h = distances[i]
        exponent = -h * (linear_rate + quadratic_rate * h)
        value_factor = p0 + h * (p1 + h * (p2 + h * (p3 + h * p4)))
        derivative_factor = d0 + h * (d1 + h * (d2 + h * (d3 + h * d4)))
        decay = _compute_exp(exponent)
        is_nonzero = (exponent > -_MAX_DECAY_EXPONENT) & (value_factor > 0)
        values[i] = value_factor * decay if is_nonzero else 0.0
        derivatives[i] = derivative_factor * decay if is_nonzero else 0.0


@jit(fastmath={"contract"})
def evaluate_builtin_complement(coefficients: Floats, distances: Floats, values: Floats) -> None:
    """Run `evaluate_complement` to full relative precision.

    Near h = 0, 1 - k is computed as (eˣ - p) e⁻ˣ, where the leading terms of eˣ and p cancel analytically.
    """
    linear_rate, quadratic_rate = coefficients[0], coefficients[1]
    p1, p2, p3, p4 = coefficients[3], coefficients[4], coefficients[5], coefficients[6]
    for i in range(len(distances)):
        h = distances[i]
        x, higher_terms = h * (linear_rate + quadratic_rate * h), h * h * (p2 + h * (p3 + h * p4))
        value_factor, decay, series = 1 + p1 * h + higher_terms, _compute_exp(-x), 0.0
        for k in range(len(_EXP_REMAINDER_SERIES)):
            series = series * x + _EXP_REMAINDER_SERIES[k]
        series_value = (h * (linear_rate - p1 + quadratic_rate * h) + x * x * series - higher_terms) * decay
        value = series_value if x < _MAX_SERIES_ARGUMENT else 1 - value_factor * decay
        values[i] = value if (x < _MAX_DECAY_EXPONENT) & (value_factor > 0) else 1.0
