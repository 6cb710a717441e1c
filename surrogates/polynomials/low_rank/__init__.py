"""Canonical low-rank approximations: sums of products of univariate polynomials."""
