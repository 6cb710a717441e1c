"""Analyses of a fitted model: global sensitivity analysis and uncertainty propagation."""
