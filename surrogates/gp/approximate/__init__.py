"""Gaussian processes for large data, which factorize only the matrices of small neighborhoods."""
