"""Space-filling initial designs."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri
from scipy.stats import qmc

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_choice, check_count
from ..analysis.sampling import sample_unit_cube
from ..distributions.joint import Inputs, InputsLike

_MAX_ELEMENT_COUNT = 10**8
_MAX_OPTIMIZED_ELEMENT_COUNT = 2000


def design(
    inputs: InputsLike, n: int, *, method: Literal["lhs", "sobol"] = "lhs", random_state: int | None = 0
) -> pd.DataFrame | Floats:
    """Generate a space-filling design that follows the input distribution.

    Parameters
    ----------
    inputs : list, dict by name, or Inputs
        For each input, a distribution or its bounds `(low, high)`.
    n : int
        The number of points.
    method : {"lhs", "sobol"}, default="lhs"
        A Latin hypercube of low discrepancy, or scrambled Sobol' points. A Sobol' design with a larger `n`
        starts with the points of the smaller one.
    random_state : int or None, default=0
        The seed of the design.

    Returns
    -------
    DataFrame or ndarray of shape (n, d)
        The points, as a DataFrame if the inputs have names.

    References
    ----------
    McKay et al. (1979). A comparison of three methods for selecting values of input variables in the analysis
    of output from a computer code. Technometrics.

    Owen, A. B. (1998). Scrambling Sobol' and Niederreiter-Xing points. Journal of Complexity.

    Examples
    --------
    >>> import surrogates as sg
    >>> X = sg.design({"a": (0, 1), "b": (10, 20)}, 5)
    >>> sorted(X["b"].round(6).tolist())
    [11.0, 13.0, 15.0, 17.0, 19.0]
    """
    check_choice("method", method, ("lhs", "sobol"))
    distribution = Inputs.from_argument(inputs)
    dimension = len(distribution.marginals)
    n = check_count("n", n, 1, _MAX_ELEMENT_COUNT // dimension)
    sample_points = _sample_latin_hypercube if method == "lhs" else _sample_sobol_points
    points = distribution.from_scores(ndtri(sample_points(n, dimension, random_state)))
    return points if distribution.names is None else pd.DataFrame(points, columns=distribution.names)


def _sample_sobol_points(n: int, dimension: int, random_state: int | None) -> Floats:
    return sample_unit_cube(1 << (n - 1).bit_length(), dimension, np.random.default_rng(random_state))[:n]


def _sample_latin_hypercube(n: int, dimension: int, random_state: int | None) -> Floats:
    """Return points in the unit cube, with one at the center of each of `n` strata of every input."""
    if n * dimension <= _MAX_OPTIMIZED_ELEMENT_COUNT and n > 1:
        sampler = qmc.LatinHypercube(dimension, scramble=False, optimization="random-cd", rng=random_state)
        return sampler.random(n)
    # Optimization by swaps is slow for a large design, and the ranks of Sobol' points are equally uniform.
    return (stats.rankdata(_sample_sobol_points(n, dimension, random_state), "ordinal", axis=0) - 0.5) / n
