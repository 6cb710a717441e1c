"""Uncertainty propagation: moments, quantiles and probabilities of an output."""
