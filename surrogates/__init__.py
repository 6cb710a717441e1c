"""Surrogate models with calibrated intervals, validation, sensitivity analysis and design of experiments."""

# Each name is imported on first use, so a program loads only the libraries that it needs.
lazy from . import datasets, metrics, microstructure, plots, report
lazy from .analysis.propagation.propagate import propagate
lazy from .analysis.sensitivity.shapley import shapley
lazy from .analysis.sensitivity.sobol import sobol
lazy from .core.surrogate import Surrogate
lazy from .distributions.joint import Inputs
lazy from .doe.initial_design import design
lazy from .doe.suggest import suggest
lazy from .gp import kernels
lazy from .gp.kernels import Kernel
lazy from .models.auto import AutoSurrogate
lazy from .models.cluster_kriging import ClusterKriging
lazy from .models.elastic_net import ElasticNetPolynomial
lazy from .models.hdmr import HDMR
lazy from .models.kriging import Kriging
lazy from .models.local_gp import LocalGP
lazy from .models.loess import LOESS
lazy from .models.lra import LRA
lazy from .models.pc_kriging import PCKriging
lazy from .models.pce import PCE
lazy from .models.vecchia_gp import VecchiaGP
lazy from .serialization.loading import load
lazy from .tables import read_table
lazy from .validation.compare import compare
lazy from .validation.cross_validation import cross_validate

# The registry of models. Model files, the command line and the shared tests all read `MODEL_NAMES`.
__all__ = [
    "HDMR",
    "LOESS",
    "LRA",
    "PCE",
    "AutoSurrogate",
    "ClusterKriging",
    "ElasticNetPolynomial",
    "Kriging",
    "LocalGP",
    "PCKriging",
    "VecchiaGP",
]
MODEL_NAMES = tuple(sorted(__all__, key=str.lower))

__all__ += [
    "Inputs",
    "Kernel",
    "Surrogate",
    "compare",
    "cross_validate",
    "datasets",
    "design",
    "kernels",
    "load",
    "metrics",
    "microstructure",
    "plots",
    "propagate",
    "read_table",
    "report",
    "shapley",
    "sobol",
    "suggest",
]
