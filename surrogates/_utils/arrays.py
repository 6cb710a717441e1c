"""Array type aliases, and small array operations."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]


def find_first_indices(labels: Ints) -> Ints:
    """Return the index of the first occurrence of each label, in ascending order of the labels."""
    return np.unique(labels, return_index=True)[1]


def multiply_others(values: Floats) -> Floats:
    """Return, for each entry along the first axis, the product of all the others, without a division."""
    products = np.ones_like(values)
    np.cumprod(values[:-1], axis=0, out=products[1:])
    products[:-1] *= np.cumprod(values[:0:-1], axis=0)[::-1]
    return products
