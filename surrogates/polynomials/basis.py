"""Products of univariate polynomials, evaluated by their recurrence and never through monomials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from .._utils.arrays import Floats, Ints
from .._utils.jit import jit_strict
from .._utils.schema import Stored, check_indices, check_not_empty, stored_as
from ..data.training_data import TrainingData
from ..distributions.joint import Inputs, InputsLike
from .families import PolynomialFamily, create_specified_family, estimate_family
from .indices import MultiIndices

CACHE_BLOCK_SIZE = 128  # the number of points evaluated together, so that their table stays in the CPU cache
_MAX_BLOCK_ELEMENT_COUNT = 2_000_000

# The input of compiled loops: the centers, scales, concatenated a and b of all families, the bounds and the
# concatenated slopes of their continuations, and `Basis.offsets`.
type Recurrence = tuple[Floats, Floats, Floats, Floats, Floats, Floats, Ints]


@stored_as("Basis")
@dataclass(frozen=True)
class Basis:
    """A tensor-product basis, with one polynomial family for each feature.

    Its polynomial table has a column for each point. Row 0 is the constant, and the other rows hold each
    feature's polynomials from degree 1 up.
    """

    families: Annotated[Sequence[PolynomialFamily], Stored("families", axes="d")]

    @classmethod
    def from_data(cls, data: TrainingData, inputs: InputsLike | None, degree: int) -> Basis:
        """Return the basis for the distribution `inputs`, or for one estimated from `data` if that is None.

        A feature with m distinct values has a degree of at most m - 1.
        """
        if inputs is None:
            return cls([estimate_family(column, degree) for column in data.X.T])
        for name, categories in zip(data.encoder.column_names, data.encoder.categories, strict=True):
            if categories:
                raise ValueError(
                    f"Column {name!r} is categorical, so the model must estimate the input distribution from "
                    "the training rows. Omit inputs here, and pass it to the analyses."
                )
        distribution = Inputs.from_argument(inputs).matched(data.encoder)
        distribution.check_rows(data.X, data.row_labels)
        return cls(
            [
                create_specified_family(marginal, min(degree, len(np.unique(column)) - 1))
                for marginal, column in zip(distribution.marginals, data.X.T, strict=True)
            ]
        )

    @cached_property
    def degrees(self) -> Ints:
        return np.array([family.degree for family in self.families])

    @cached_property
    def offsets(self) -> Ints:
        """The layout of the table, in which degree k ≥ 1 of feature j is row `offsets[j] + k`."""
        return np.concatenate([[0], np.cumsum(self.degrees)])

    @property
    def table_row_count(self) -> int:
        return self.offsets[-1] + 1

    @cached_property
    def recurrence(self) -> Recurrence:
        centers, scales = np.array([(family.center, family.scale) for family in self.families]).T.copy()
        a = np.concatenate([family.a for family in self.families])
        b = np.concatenate([family.b for family in self.families])
        bounds, slopes = np.full((len(centers), 2), (-np.inf, np.inf)), np.zeros((len(a), 2))
        for j, family in enumerate(self.families):
            if continuation := family.continuation:
                bounds[j] = continuation.low, continuation.high
                slopes[self.offsets[j] : self.offsets[j + 1]] = continuation.slopes
        return centers, scales, a, b, bounds, slopes, self.offsets

    def check_terms(self, indices: MultiIndices) -> None:
        """Raise unless `indices` holds at least one term, and no degree that this basis lacks."""
        check_not_empty("indices", indices)
        check_indices("indices", indices, self.degrees + 1)

    def get_table_rows(self, feature_index: int) -> Ints:
        """Return the table rows of the polynomials of feature `feature_index`, from degree 0 up."""
        return np.append(0, np.arange(self.offsets[feature_index], self.offsets[feature_index + 1]) + 1)

    def truncate_degrees(self, max_degrees: Ints) -> Basis:
        """Return the basis with each family limited to its entry of `max_degrees`."""
        return Basis(
            [
                family.truncate_degree(degree)
                for family, degree in zip(self.families, max_degrees, strict=True)
            ]
        )

    def truncate_to_terms(self, multi_indices: MultiIndices) -> Basis:
        """Return the basis without the degrees above those in `multi_indices`."""
        return self.truncate_degrees(multi_indices.max(axis=0, initial=0).astype(np.intp))

    def locate_factors(self, multi_indices: MultiIndices) -> tuple[Ints, Ints]:
        """Return the term index and the table row of each nonconstant factor in `multi_indices`."""
        term_indices, feature_indices = np.nonzero(multi_indices)
        return term_indices, self.offsets[feature_indices] + multi_indices[term_indices, feature_indices]

    def build_factor_layout(self, multi_indices: MultiIndices) -> tuple[Ints, Ints]:
        """Return the table rows of all factors in `multi_indices`, and each term's offset in that array."""
        term_indices, factor_rows = self.locate_factors(multi_indices)
        return factor_rows, np.searchsorted(term_indices, np.arange(len(multi_indices) + 1))

    def evaluate_polynomials(self, X: Floats, row_scales: Floats | None = None) -> Floats:
        """Return the polynomial table at the rows of `X`.

        `row_scales` replace the constant, by which `evaluate_terms` multiplies every term.
        """
        table = np.empty((self.table_row_count, len(X)))
        tabulate_polynomials(X, self.recurrence, table)
        if row_scales is not None:
            table[0] = row_scales
        return table

    def evaluate_terms(self, table: Floats, multi_indices: MultiIndices) -> Floats:
        """Return the values of the terms `multi_indices` (rows) at the points of `table` (columns)."""
        term_values = np.empty((len(multi_indices), table.shape[1]))
        _multiply_factors(table, *self.build_factor_layout(multi_indices), term_values)
        return term_values

    def iterate_blocks(
        self, multi_indices: MultiIndices, X: Floats, y: Floats, row_scales: Floats
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the term values and the outputs, times `row_scales`, in blocks that bound the memory."""
        basis, term_count = self.truncate_to_terms(multi_indices), len(multi_indices)
        block_size = max(2 * term_count, _MAX_BLOCK_ELEMENT_COUNT // max(term_count, basis.offsets[-1]))
        for start in range(0, len(X), block_size):
            block = slice(start, start + block_size)
            table = basis.evaluate_polynomials(X[block], row_scales[block])
            yield basis.evaluate_terms(table, multi_indices), y[block] * row_scales[block]


@jit_strict
def tabulate_polynomials(X: Floats, recurrence: Recurrence, table: Floats) -> None:
    """Write the polynomial values at the rows of `X` into `table`."""
    _tabulate_within_bounds(X, recurrence, table)
    _add_continuations(X, recurrence, table)


@jit_strict
def _tabulate_within_bounds(X: Floats, recurrence: Recurrence, table: Floats) -> None:
    centers, scales, a, b, bounds, _, offsets = recurrence
    u = np.empty(len(X))
    for i in range(len(X)):
        table[0, i] = 1.0
    for j in range(len(centers)):
        offset, low, high = offsets[j], bounds[j, 0], bounds[j, 1]
        if offset < offsets[j + 1]:
            for i in range(len(X)):
                u[i] = (min(max(X[i, j], low), high) - centers[j]) / scales[j]
        for k in range(offset, offsets[j + 1]):
            current, previous = k if k > offset else 0, k - 1 if k > offset + 1 else 0
            shift, previous_b, inverse_b = a[k], b[k - 1] if k > offset else 0.0, 1 / b[k]
            for i in range(len(X)):
                value = (u[i] - shift) * table[current, i] - previous_b * table[previous, i]
                table[k + 1, i] = value * inverse_b


@jit_strict
def _add_continuations(X: Floats, recurrence: Recurrence, table: Floats) -> None:
    bounds, slopes, offsets = recurrence[4:]
    for j in range(len(bounds)):
        low, high = bounds[j, 0], bounds[j, 1]
        for i in range(len(X) if high < np.inf else 0):
            if X[i, j] < low or X[i, j] > high:
                side = int(X[i, j] > high)
                for k in range(offsets[j], offsets[j + 1]):
                    table[k + 1, i] += slopes[k, side] * (X[i, j] - bounds[j, side])


@jit_strict
def tabulate_derivatives(X: Floats, recurrence: Recurrence, table: Floats, derivatives: Floats) -> None:
    """Write the polynomial values at `X` into `table`, and their derivatives into `derivatives`.

    Row 0 of `derivatives` must be zero.
    """
    centers, scales, a, b, bounds, slopes, offsets = recurrence
    tabulate_polynomials(X, recurrence, table)
    for j in range(len(centers)):
        offset, inverse_scale = offsets[j], 1 / scales[j]
        for k in range(offset, offsets[j + 1]):
            current, previous = k if k > offset else 0, k - 1 if k > offset + 1 else 0
            shift, previous_b, inverse_b = a[k], b[k - 1] if k > offset else 0.0, 1 / b[k]
            for i in range(len(X)):
                u = (X[i, j] - centers[j]) * inverse_scale
                leading_term = inverse_scale * table[current, i] + (u - shift) * derivatives[current, i]
                derivatives[k + 1, i] = (leading_term - previous_b * derivatives[previous, i]) * inverse_b
        for i in range(len(X)):
            if X[i, j] < bounds[j, 0] or X[i, j] > bounds[j, 1]:
                for k in range(offset, offsets[j + 1]):
                    derivatives[k + 1, i] = slopes[k, int(X[i, j] > bounds[j, 1])]


@jit_strict
def _multiply_factors(table: Floats, factor_rows: Ints, term_offsets: Ints, term_values: Floats) -> None:
    for term_index in range(len(term_values)):
        for i in range(term_values.shape[1]):
            term_values[term_index, i] = table[0, i]
        for factor_index in range(term_offsets[term_index], term_offsets[term_index + 1]):
            row = factor_rows[factor_index]
            for i in range(term_values.shape[1]):
                term_values[term_index, i] *= table[row, i]
