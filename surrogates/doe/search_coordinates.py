"""The coordinates of a search, which are logarithmic in the columns whose logarithm the model takes."""

from dataclasses import replace

import numpy as np

from .._utils.arrays import Floats
from ..core.fitted_output import FittedOutput
from ..data.codes import convert_to_codes, convert_to_features
from .search_space import SearchSpace


class SearchCoordinates:
    """The map between codes and the points of `search_space`, in which steps are taken.

    A column that is discrete or in a linear constraint keeps its codes.
    """

    def __init__(self, fitted_output: FittedOutput, code_space: SearchSpace) -> None:
        self._encoder, self._code_space = fitted_output.encoder, code_space
        floors, log_scales = np.zeros(len(code_space.lower_bounds)), fitted_output.log_scales
        if log_scales is not None:
            floors[self._encoder.column_index_by_feature] = log_scales.feature_floors
        floors[list(code_space.discrete_values)] = 0
        self._columns = np.flatnonzero((floors > 0) & ~code_space.constraint_matrix.any(axis=0))
        # A lower bound at or below zero moves the origin of the logarithm.
        self._origins = np.minimum(code_space.lower_bounds - floors, 0)[self._columns]
        lower_bounds, upper_bounds = self._convert_codes(
            np.array([code_space.lower_bounds, code_space.upper_bounds])
        )
        start_points = (
            None if code_space.start_points is None else self._convert_codes(code_space.start_points)
        )
        self.search_space = replace(
            code_space, lower_bounds=lower_bounds, upper_bounds=upper_bounds, start_points=start_points
        )

    def convert_features(self, X: Floats) -> Floats:
        return self._convert_codes(convert_to_codes(self._encoder, X))

    def restore_codes(self, points: Floats) -> Floats:
        if not len(columns := self._columns):
            return points
        codes, space = points.copy(), self._code_space
        codes[:, columns] = np.clip(
            np.exp(points[:, columns]) + self._origins,
            space.lower_bounds[columns],
            space.upper_bounds[columns],
        )
        return codes

    def restore_features(self, points: Floats) -> Floats:
        return convert_to_features(self._encoder, self.restore_codes(points))

    def _convert_codes(self, codes: Floats) -> Floats:
        points = codes.copy()
        points[:, self._columns] = np.log(np.maximum(codes[:, self._columns] - self._origins, 1e-300))
        return points
