"""Plots of data, models and prediction errors.

Each function draws on `ax`, or on a new pyplot figure, and returns the Axes, or an array of Axes if it draws
one panel for each input. `output` selects one of several outputs, by name or index.
"""

from .analysis import distribution, sensitivities
from .influence import inputs, relevance, slices
from .model_structure import coefficient_map, correlation, spectrum
from .predictions import parity, residuals
from .ranking import metrics

__all__ = [
    "coefficient_map",
    "correlation",
    "distribution",
    "inputs",
    "metrics",
    "parity",
    "relevance",
    "residuals",
    "sensitivities",
    "slices",
    "spectrum",
]
