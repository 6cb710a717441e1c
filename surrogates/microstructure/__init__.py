"""Voxel microstructures: generation, statistics and effective stiffness."""

from .correlations import two_point
from .descriptors import Descriptors
from .pca import TwoPointPCA
from .random_fields import generate
from .stiffness import effective_stiffness

__all__ = ["Descriptors", "TwoPointPCA", "effective_stiffness", "generate", "two_point"]
