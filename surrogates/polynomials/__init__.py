"""Multivariate orthonormal polynomials."""
