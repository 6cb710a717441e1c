"""Confidence bounds of a probability."""

from dataclasses import dataclass

from scipy.special import betaincinv


@dataclass(frozen=True)
class Bounds:
    """A probability with its confidence bounds: the result of `Propagation.bounds`.

    Attributes
    ----------
    probability : float
        The point estimate.
    low, high : float
        The bounds for the sampling error and the surrogate error together.
    sampling : tuple of float
        The bounds `(low, high)` for the sampling error. With an estimated input distribution, they include
        the finite number of training rows.
    surrogate : tuple of float
        The bounds `(low, high)` for the difference between the model and the true function.

    Examples
    --------
    >>> import surrogates as sg
    >>> X = sg.design([(0, 1)], 16, method="sobol")
    >>> bounds = sg.propagate(sg.PCE(degree=1).fit(X, 10 * X[:, 0]), [(0, 1)], n=4096).bounds(above=8)
    >>> bounds.low <= bounds.sampling[0] < bounds.probability < bounds.sampling[1] <= bounds.high
    True
    """

    probability: float
    low: float
    high: float
    sampling: tuple[float, float]
    surrogate: tuple[float, float]


def compute_clopper_pearson_bounds(
    low: float, high: float, row_count: int, level: float
) -> tuple[float, float]:
    """Return the lower bound for the proportion `low` of `row_count` rows, and the upper bound for `high`."""
    tail_probability = (1 - level) / 2
    return (
        betaincinv(row_count * low, row_count * (1 - low) + 1, tail_probability) if low > 0 else 0.0,
        betaincinv(row_count * high + 1, row_count * (1 - high), 1 - tail_probability) if high < 1 else 1.0,
    )
