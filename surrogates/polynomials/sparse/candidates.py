"""The generation of the candidate terms of a search."""

from dataclasses import dataclass

import numpy as np

from ..._utils.arrays import Floats, Ints
from ..basis import Basis
from ..extrapolation import LogGrowth
from ..indices import MultiIndices, TooManyTermsError, generate_multi_indices, generate_neighbors

_INITIAL_TRUNCATIONS = ((2, 0.5), (2, 1.0), (3, 0.75), (3, 1.0), (4, 1.0))  # (degree, q), by ascending size
_MAX_NEIGHBOR_ELEMENT_COUNT = 2_000_000


@dataclass(frozen=True)
class CandidateSpace:
    """The terms of `basis` that a search may use."""

    basis: Basis
    column_index_by_feature: Ints
    max_interaction: int | None
    table_log_growth: LogGrowth

    @property
    def feature_count(self) -> int:
        return len(self.column_index_by_feature)

    def generate_terms(self, degree: int, q: float, limit: int) -> MultiIndices:
        """Return the terms in the `q`-norm ball of `degree`. Raise `TooManyTermsError` above `limit`."""
        return self._remove_redundant_terms(
            generate_multi_indices(self.basis.degrees, degree, q, self.max_interaction, limit)
        )

    def generate_initial_terms(self, limit: int) -> MultiIndices:
        """Return the linear terms, and those of higher degrees up to `limit` terms."""
        multi_indices = self.generate_terms(1, 1.0, self.feature_count + 1)
        for degree, q in _INITIAL_TRUNCATIONS:
            try:
                multi_indices = self.generate_terms(degree, q, limit)
            except TooManyTermsError:
                break
        return multi_indices

    def generate_neighbors(self, parents: MultiIndices) -> MultiIndices:
        """Return the neighbors, with duplicates, of as many leading `parents` as the memory limit allows."""
        parent_count = 1 + _MAX_NEIGHBOR_ELEMENT_COUNT // (3 * self.feature_count**2)
        return self._remove_redundant_terms(
            generate_neighbors(parents[:parent_count], self.basis.degrees, self.max_interaction)
        )

    def compute_log_growth(self, multi_indices: MultiIndices, relative_error: float) -> Floats:
        """Return the log extrapolation growth of each term, in a fit with `relative_error`."""
        term_indices, factor_rows = self.basis.locate_factors(multi_indices)
        factor_growth = self.table_log_growth.select_growth(relative_error)[factor_rows]
        return np.bincount(term_indices, factor_growth, len(multi_indices)).astype(float)

    def _remove_redundant_terms(self, multi_indices: MultiIndices) -> MultiIndices:
        """Remove the terms with two indicators of one column, which are redundant because no row has both."""
        if self.column_index_by_feature[-1] + 1 == self.feature_count:
            return multi_indices
        term_indices, feature_indices = np.nonzero(multi_indices)
        column_indices = self.column_index_by_feature[feature_indices]
        is_repeated_column = (np.diff(term_indices) == 0) & (np.diff(column_indices) == 0)
        return np.delete(multi_indices, term_indices[1:][is_repeated_column], axis=0)
