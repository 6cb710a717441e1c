"""The datasets that are bundled with the package."""

from .composite import Composite, load_composite
from .concrete import load_concrete

__all__ = ["Composite", "load_composite", "load_concrete"]
