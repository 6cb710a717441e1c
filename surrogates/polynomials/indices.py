"""Sets of multi-indices. Each row is a term, and holds the term's degree in each feature."""

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Ints

type MultiIndices = NDArray[np.int16]


class TooManyTermsError(ValueError):
    """The number of terms in a basis would exceed a limit."""


def generate_multi_indices(
    max_degrees: Ints, degree: int, q: float = 1.0, max_interaction: int | None = None, limit: int = 10**7
) -> MultiIndices:
    """Return the terms with Σ αᵢ^q ≤ degree^q, sorted by total degree, so that the constant comes first.

    The set is extended one feature at a time, so no term outside the q-norm ball is enumerated. More than
    `limit` terms raise `TooManyTermsError`.
    """
    max_power_sum = degree**q * (1 + 1e-12)  # the tolerance keeps terms on the boundary despite rounding
    degree_powers = np.arange(1, degree + 1) ** q
    power_sums, orders = np.zeros(1), np.zeros(1, dtype=np.intp)
    extensions = []
    for max_degree in max_degrees:
        child_counts = np.minimum(
            np.searchsorted(degree_powers, max_power_sum - power_sums, side="right"), max_degree
        )
        if max_interaction is not None:
            child_counts[orders >= max_interaction] = 0
        if len(power_sums) + child_counts.sum() > limit:
            raise TooManyTermsError(f"degree={degree} with q={q:g} gives more than {limit:,} terms")
        parents = np.repeat(np.arange(len(power_sums)), child_counts)
        child_ranks = np.arange(len(parents)) - np.repeat(
            np.cumsum(child_counts) - child_counts, child_counts
        )
        power_sums = np.concatenate([power_sums, power_sums[parents] + degree_powers[child_ranks]])
        orders = np.concatenate([orders, orders[parents] + 1])
        extensions.append((parents, child_ranks + 1))

    multi_indices, term_count = np.zeros((len(power_sums), len(max_degrees)), dtype=np.int16), 1
    for feature_index, (parents, child_degrees) in enumerate(extensions):
        children = slice(term_count, term_count + len(parents))
        multi_indices[children] = multi_indices[parents]
        multi_indices[children, feature_index] = child_degrees
        term_count = children.stop
    return multi_indices[np.argsort(multi_indices.sum(axis=1), kind="stable")]


def generate_neighbors(
    multi_indices: MultiIndices, max_degrees: Ints, max_interaction: int | None
) -> MultiIndices:
    """Return the terms that differ from a term of `multi_indices` by -1, 1 or 2 in one feature's degree.

    The step of 2 is needed because an odd function has terms at every other degree only.
    """
    new_degrees = multi_indices[:, :, None] + np.array([-1, 1, 2], dtype=np.int16)
    is_valid = (new_degrees >= 0) & (new_degrees <= max_degrees[:, None])
    if max_interaction is not None:
        can_add_feature = np.count_nonzero(multi_indices, axis=1) < max_interaction
        is_valid &= ((multi_indices > 0) | can_add_feature[:, None])[..., None]
    term_indices, feature_indices, _ = np.nonzero(is_valid)
    neighbors = multi_indices[term_indices]
    neighbors[np.arange(len(term_indices)), feature_indices] = new_degrees[is_valid]
    return neighbors


def find_distinct_terms(multi_indices: MultiIndices) -> tuple[MultiIndices, Ints]:
    """Return the distinct terms sorted by total degree, and the index of each given term among them."""
    _, first_indices, labels = np.unique(
        _compute_term_keys(multi_indices), return_index=True, return_inverse=True
    )
    order = np.lexsort((first_indices, multi_indices[first_indices].sum(axis=1)))
    return multi_indices[first_indices[order]], np.argsort(order)[labels]


def _compute_term_keys(multi_indices: MultiIndices) -> np.ndarray:
    """Return a scalar key for each term that sorts quickly and is equal only for equal terms."""
    radices = multi_indices.max(axis=0, initial=0) + 1.0
    if np.log2(radices).sum() < 62:
        return multi_indices @ np.cumprod(np.append(1, radices[:-1]).astype(np.int64))
    byte_count = multi_indices.itemsize * multi_indices.shape[1]
    return np.ascontiguousarray(multi_indices).view(f"V{byte_count}").ravel()
