"""The linear relations among the training rows, as constraints of a search."""

from dataclasses import replace

import numpy as np
from scipy.linalg import null_space

from .._utils.arrays import Floats
from ..data.codes import get_observed_codes
from ..data.relations import LinearRelations
from ..data.training_data import TrainingData
from .search_space import SearchSpace

# A relation restates the user's equalities if the sine of its angle to their span is below this.
_MIN_INDEPENDENT_SINE = 1e-3
_MAX_START_COUNT = 500


def add_relation_constraints(search_space: SearchSpace, data: TrainingData) -> SearchSpace:
    """Return `search_space`, with each relation among the numeric columns limited to its typical range."""
    codes = get_observed_codes(data)
    # An imputed value satisfies an exact relation only approximately.
    is_complete = ~np.isnan(codes).any(axis=1)
    if not is_complete.any():
        return search_space
    start_points = codes[is_complete]
    codes = start_points * [categories is None for categories in data.encoder.categories]
    relations = LinearRelations.from_data(codes, data.duplicate_labels[is_complete])
    if not len(relations.matrix):
        return search_space
    is_exact = np.equal(*relations.typical_bounds)
    equalities = _remove_user_equalities(relations.matrix[is_exact], search_space, codes.std(axis=0))
    matrix = np.vstack([equalities, relations.matrix[~is_exact]])
    residual_bounds = np.hstack([np.zeros((2, len(equalities))), relations.typical_bounds[:, ~is_exact]])
    lower_bounds, upper_bounds = matrix @ relations.center + residual_bounds
    return replace(
        search_space,
        constraint_matrix=np.vstack([search_space.constraint_matrix, matrix]),
        constraint_lower_bounds=np.append(search_space.constraint_lower_bounds, lower_bounds),
        constraint_upper_bounds=np.append(search_space.constraint_upper_bounds, upper_bounds),
        start_points=start_points[:: 1 + len(codes) // _MAX_START_COUNT],
    )


def _remove_user_equalities(matrix: Floats, search_space: SearchSpace, scale: Floats) -> Floats:
    """Return the combinations of the exact relations `matrix` that the user's equalities do not restate.

    Two equalities that differ by rounding error would remove a further dimension from the search.
    """
    is_equality = search_space.constraint_lower_bounds == search_space.constraint_upper_bounds
    if not is_equality.any() or not len(matrix):
        return matrix
    free_directions = null_space(search_space.constraint_matrix[is_equality] * scale)
    combinations, sines, _ = np.linalg.svd((matrix * scale) @ free_directions, full_matrices=False)
    return combinations[:, sines > _MIN_INDEPENDENT_SINE].T @ matrix
