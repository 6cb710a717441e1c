"""Gaussian processes on plain arrays."""

from . import kernels

__all__ = ["kernels"]
