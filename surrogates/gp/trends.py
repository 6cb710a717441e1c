"""The trend of a Kriging model: a known mean, polynomial terms, or a user-defined basis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lstsq

from .._utils.arrays import Floats
from .._utils.finite_differences import compute_central_differences
from .._utils.parameter_checks import Auto, check_choice, is_number
from .._utils.schema import Stored, stored_as
from ..polynomials.basis import Basis
from ..polynomials.conversion import change_basis
from ..polynomials.expansion import Expansion, TermEvaluator
from ..polynomials.families import create_legendre_family
from ..polynomials.indices import MultiIndices, TooManyTermsError, generate_multi_indices

type TrendLike = Auto | Literal["constant", "linear", "quadratic"] | float | Callable[[Floats], ArrayLike]
type Trend = KnownMean | PolynomialTrend | UserTrend

_DEGREE_BY_NAME = {"auto": 0, "constant": 0, "linear": 1, "quadratic": 2}
_CLIPPING_RADIUS = 1.5  # in half-ranges from the center of the training rows
_RELATIVE_DIFFERENCE_STEP = 1e-6


@dataclass(frozen=True)
class _ExactTrendSettings:
    """The tuning constants of `find_exact_trend`.

    Attributes
    ----------
    max_degree, max_term_count : int
        The largest polynomial that is tried.
    min_degrees_of_freedom : int
        How many more rows than terms are required, so that a zero residual is evidence.
    rank_tolerance : float
        The relative cutoff for the rank of the design matrix.
    residual_tolerance : float
        The largest residual of an exact fit, as a fraction of the output's range.
    """

    max_degree: int = 6
    max_term_count: int = 130
    min_degrees_of_freedom: int = 2
    rank_tolerance: float = 1e-10
    residual_tolerance: float = 1e-12


_SETTINGS = _ExactTrendSettings()


@stored_as("KnownMean")
@dataclass(frozen=True)
class KnownMean:
    """The trend of simple Kriging, which has no coefficients."""

    mean: Annotated[float, Stored("mean")]

    @property
    def name(self) -> str:
        return f"known mean {self.mean:g}"

    def evaluate_basis(self, X: Floats) -> Floats:
        return np.empty((len(X), 0))

    def evaluate_gradient(self, X: Floats, coefficients: Floats) -> Floats:
        return np.zeros(X.shape)


@stored_as("PolynomialTrend")
@dataclass(frozen=True)
class PolynomialTrend:
    """Polynomial terms. `clip_inputs` bounds the extrapolation of a trend that the user did not request."""

    basis: Annotated[Basis, Stored("basis")]
    indices: Annotated[MultiIndices, Stored("indices", axes="td")]
    clip_inputs: Annotated[bool, Stored("levels_off")] = False

    def check_invariants(self) -> None:
        self.basis.check_terms(self.indices)

    @property
    def name(self) -> str:
        if self.clip_inputs:
            return "linear, clipped beyond the training range"
        degree = self.indices.sum(axis=1).max()
        return f"polynomial of degree {degree}, {len(self.indices)} terms" if degree else "constant"

    def evaluate_basis(self, X: Floats) -> Floats:
        if len(self.indices) == 1:
            return np.ones((len(X), 1))
        return self._evaluator.evaluate_terms(self._clip_rows(X)).T

    def evaluate_gradient(self, X: Floats, coefficients: Floats) -> Floats:
        if len(self.indices) == 1:
            return np.zeros(X.shape)
        clipped = self._clip_rows(X)
        return self._evaluator.evaluate_gradient(clipped, coefficients) * (clipped == X)

    def convert_to_monomials(self, coefficients: Floats) -> Floats:
        """Convert `coefficients` to those of 1, x₁ … x_d, x₁², x₁x₂ … x_d², up to the trend's degree."""
        feature_count = self.indices.shape[1]
        expansion = Expansion(self.basis, self.indices, coefficients)
        coefficient_by_monomial = {
            index.tobytes(): value
            for index, value in zip(*change_basis(expansion, [None] * feature_count), strict=True)
        }
        degree = int(self.basis.degrees.max())
        monomials = generate_multi_indices(np.full(feature_count, degree), degree)
        monomials = monomials[np.lexsort([*-monomials.T[::-1], monomials.sum(axis=1)])]
        return np.array([coefficient_by_monomial.get(index.tobytes(), 0.0) for index in monomials])

    @cached_property
    def _evaluator(self) -> TermEvaluator:
        return TermEvaluator(self.basis, self.indices)

    def _clip_rows(self, X: Floats) -> Floats:
        if not self.clip_inputs:
            return X
        centers, half_ranges = self.basis.recurrence[:2]
        return X.clip(centers - _CLIPPING_RADIUS * half_ranges, centers + _CLIPPING_RADIUS * half_ranges)


@dataclass(frozen=True)
class UserTrend:
    """A user-defined basis, differentiated by central differences."""

    function: Callable[[Floats], ArrayLike]
    difference_steps: Floats

    name = "user-defined basis"

    def evaluate_basis(self, X: Floats) -> Floats:
        values = np.asarray(self.function(X.copy()), dtype=float)
        if values.ndim not in (1, 2) or len(values) != len(X) or not np.isfinite(values).all():
            raise ValueError(
                f"trend(X) must return finite numbers, with a row for each of the {len(X)} rows of X and a "
                f"column for each basis function. It returned shape {values.shape}."
            )
        return values.reshape(len(X), -1)

    def evaluate_gradient(self, X: Floats, coefficients: Floats) -> Floats:
        return compute_central_differences(
            lambda rows: self.evaluate_basis(rows) @ coefficients, X, self.difference_steps
        )


def parse_trend(trend: TrendLike | PolynomialTrend, X: Floats) -> Trend:
    """Validate the argument `trend`, and return its trend for the distinct rows `X`."""
    if isinstance(trend, PolynomialTrend):
        return trend
    if callable(trend):
        ranges = np.ptp(X, axis=0)
        return UserTrend(trend, _RELATIVE_DIFFERENCE_STEP * np.where(ranges > 0, ranges, 1))
    if is_number(trend):
        return KnownMean(float(trend))
    alternatives = ", a number (the known mean), or a function that returns a basis"
    check_choice("trend", trend, _DEGREE_BY_NAME, alternatives)
    try:
        return build_polynomial_trend(X, _DEGREE_BY_NAME[str(trend)], len(X) - 1)
    except TooManyTermsError:
        raise ValueError(
            f"Too few rows for trend={trend!r}: it has at least as many terms as the {len(X)} distinct rows. "
            "Add rows or use a trend of lower degree."
        ) from None


def build_polynomial_trend(X: Floats, degree: int, max_term_count: int) -> PolynomialTrend:
    """Return the Legendre terms up to the total `degree` on the range of `X`."""
    ranges = zip(X.min(axis=0), np.ptp(X, axis=0), strict=True)
    basis = Basis(
        [create_legendre_family(low, low + (span or 1), degree if span else 0) for low, span in ranges]
    )
    if not degree:
        return PolynomialTrend(basis, np.zeros((1, X.shape[1]), dtype=np.int16))
    return PolynomialTrend(basis, generate_multi_indices(basis.degrees, degree, limit=max(max_term_count, 1)))


def build_clipped_linear_trend(X: Floats) -> PolynomialTrend:
    """Return a linear trend that stays bounded at inputs far outside the range of `X`."""
    return replace(build_polynomial_trend(X, 1, len(X)), clip_inputs=True)


def find_exact_trend(X: Floats, y: Floats) -> PolynomialTrend | None:
    """Return the overdetermined polynomial of lowest degree that interpolates `y` at `X`, or None."""
    max_term_count = min(len(X) - _SETTINGS.min_degrees_of_freedom, _SETTINGS.max_term_count)
    for degree in range(1, _SETTINGS.max_degree + 1):
        try:
            trend = build_polynomial_trend(X, degree, max_term_count)
        except TooManyTermsError:
            break
        matrix, centered = trend.evaluate_basis(X), y - y.mean()
        coefficients, _, rank, _ = lstsq(
            matrix, centered, cond=_SETTINGS.rank_tolerance, lapack_driver="gelsy"
        )
        if rank < matrix.shape[1]:  # the polynomial would be undetermined between the rows
            break
        if np.abs(matrix @ coefficients - centered).max() < _SETTINGS.residual_tolerance * np.ptp(y):
            return trend
    return None
