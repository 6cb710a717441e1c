"""One interface to the univariate distributions of scipy.stats, in both of its styles, and of chaospy."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtr

from .._utils.arrays import Floats
from .discretization import DiscreteMeasure, discretize_integers, refine_quantiles

# A quantile beyond this normal score is discarded if the density there is too low by this factor.
_MIN_VERIFIED_SCORE = 5.0
_MIN_DENSITY_RATIO = 1e-3


@dataclass(frozen=True)
class Marginal:
    """A frozen scipy.stats distribution, a scipy.stats random variable or a univariate chaospy distribution.

    For a categorical input, `distribution` is that of the codes, and `weight_by_category` has the labels.
    """

    distribution: Any
    weight_by_category: Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        restore_copied_normals(self.distribution)

    def __reduce__(self) -> tuple:
        return Marginal, (self.distribution, self.weight_by_category)  # so that a copy runs __post_init__

    @property
    def is_chaospy(self) -> bool:
        return type(self.distribution).__module__.startswith("chaospy") or hasattr(self.distribution, "ttr")

    @property
    def family(self) -> str:
        """The name of the distribution in scipy.stats or chaospy."""
        if self.is_chaospy:
            return type(self.distribution).__name__
        if is_random_variable(self.distribution):
            return get_source_family(self.distribution) or type(self.distribution).__name__
        return getattr(self.distribution, "dist", self.distribution).name

    @property
    def is_discrete(self) -> bool:
        if self.is_chaospy:
            return bool(self.distribution.interpret_as_integer)
        if is_random_variable(self.distribution):
            # Every random variable has `pmf`, and scipy does not export the base class of the discrete ones.
            return any(base.__name__ == "DiscreteDistribution" for base in type(self.distribution).__mro__)
        return hasattr(self.distribution, "pmf")

    @property
    def support(self) -> tuple[float, float]:
        if not self.is_chaospy:
            low, high = self.distribution.support()
            return float(low), float(high)
        # chaospy truncates an unbounded distribution at a tail probability of about 1e-15.
        return float(self.distribution.lower[0]), float(self.distribution.upper[0])

    @cached_property
    def discrete_measure(self) -> DiscreteMeasure:
        """The values and the probabilities of a discrete distribution."""
        distribution, shift = self.distribution, 0.0
        if self.is_chaospy:
            # The `pdf` of chaospy's binomial distribution overflows above about 1,000 trials.
            low, high = np.rint(self.support)
            return discretize_integers(
                lambda values: distribution.cdf(values) - distribution.cdf(values - 1),
                low,
                high,
                float(distribution.inv(0.5)),
            )
        if family := getattr(distribution, "dist", None):
            # `pmf` is zero wherever subtracting a fractional `loc` leaves a rounding error.
            keywords, shapes = dict(distribution.kwds), distribution.args[: family.numargs]
            shift = keywords.pop("loc", sum(distribution.args[family.numargs :]))
            distribution = family if hasattr(family, "xk") else family(*shapes, **keywords)
        if hasattr(distribution, "xk"):
            is_possible = distribution.pk > 0
            values, weights = distribution.xk[is_possible].astype(float), distribution.pk[is_possible]
            return DiscreteMeasure(values + shift, weights, is_complete=True)
        with np.errstate(all="ignore"):  # scipy computes the higher moments too, which may not exist
            mean = float(distribution.mean())
        low, high = map(float, distribution.support())
        measure = discretize_integers(distribution.pmf, low, high, mean)
        return measure._replace(values=measure.values + shift)

    def transform_scores(self, scores: Floats) -> Floats:
        """Return the values that have the same cumulative probabilities as the standard normal `scores`."""
        if self.is_discrete and not self.discrete_measure.is_complete:
            # Without a closed form, scipy's quantile function allocates an array of all the lower values.
            return self.discrete_measure.interpolate_quantiles(scores)
        if self.is_chaospy:
            values = np.asarray(self.distribution.inv(np.clip(ndtr(scores), 1e-15, 1 - 1e-15)), dtype=float)
            # chaospy represents each integer by the unit interval around it.
            return np.rint(values) if self.is_discrete else values
        if is_random_variable(self.distribution):
            invert_cdf, invert_survival = self.distribution.icdf, self.distribution.iccdf
        else:
            invert_cdf, invert_survival = self.distribution.ppf, self.distribution.isf
        values, is_upper = np.empty(scores.shape), scores > 0
        # Probabilities near 1 lose precision, so the upper tail uses the inverse survival function.
        values[is_upper] = invert_survival(ndtr(-scores[is_upper]))
        values[~is_upper] = invert_cdf(ndtr(scores[~is_upper]))
        return values

    def tabulate_quantiles(self, grid: Floats) -> tuple[Floats, Floats, Floats]:
        """Return normal scores, their quantiles and their quadrature weights, for a continuous distribution.

        The scores are the evenly spaced `grid`, without those whose quantiles are invalid, and refined at
        jumps.
        """
        with np.errstate(all="ignore"):
            values = self.transform_scores(grid)
            is_valid = np.abs(values) < 1e100
            if not self.is_chaospy:
                # A failed root search can return any number, as for `invgauss`. In a true tail, the density
                # times the distance from the median is at least of the order of the tail's probability.
                is_tail = is_valid & (np.abs(grid) > _MIN_VERIFIED_SCORE) & ~np.isin(values, self.support)
                distances = np.abs(values[is_tail] - values[len(grid) // 2])
                ratios = self.distribution.pdf(values[is_tail]) * distances / ndtr(-np.abs(grid[is_tail]))
                is_valid[is_tail] = ~(ratios < _MIN_DENSITY_RATIO)
        return refine_quantiles(self.transform_scores, grid[is_valid], values[is_valid])


def is_random_variable(distribution: object) -> bool:
    """Return whether `distribution` has the interface of `scipy.stats.Normal`, as opposed to `norm`."""
    return hasattr(distribution, "iccdf")


def get_source_family(variable: object) -> str | None:
    """Return the family from which `scipy.stats.make_distribution` made `variable`, or None."""
    # Only the docstring of the generated class records it.
    prefix, _, remainder = (type(variable).__doc__ or "").partition("`scipy.stats.")
    return remainder.partition("`")[0] if prefix == "This class represents " else None


def list_base_variables(variable: Any) -> list[Any]:
    """Return the random variables of which `variable` is a transformation or a mixture, or else itself."""
    if isinstance(variable, stats.Mixture):
        return [base for component in variable.components for base in list_base_variables(component)]
    return list_base_variables(variable._dist) if hasattr(variable, "_dist") else [variable]  # noqa: SLF001


def restore_copied_normals(distribution: object) -> None:
    """Restore the class of each copy of a `scipy.stats.Normal` within `distribution`.

    In scipy 1.18, `copy` and `pickle` call `Normal.__new__` without arguments, which selects the class
    `StandardNormal`. The copy keeps `mu` and `sigma` but ignores them. Every clone of a model and every
    worker process receives such a copy.
    """
    if is_random_variable(distribution):
        for variable in list_base_variables(distribution):
            if type(variable).__name__ == "StandardNormal" and vars(variable).get("_original_parameters"):
                variable.__class__ = stats.Normal
                variable.reset_cache()  # it holds methods of the wrong class
