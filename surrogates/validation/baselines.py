"""The general-purpose regressors that `compare` ranks the surrogates against."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .._utils.arrays import Floats
from ..data.encoding import FeatureEncoder
from ..data.parsing import Table, TableLike
from .fitting import Regressor


@dataclass(frozen=True)
class _BaselineSettings:
    """The hyperparameters of the baselines. An element count is the number of rows times features.

    Attributes
    ----------
    ridge_log10_alpha_range : tuple of float
        The base-10 logarithms of the smallest and the largest ridge penalty.
    ridge_alpha_count : int
        The number of log-spaced penalties in that range.
    max_forest_element_count : int
        The largest bootstrap sample of one tree of the forest, which bounds the time of the fit.
    min_forest_row_count : int
        The smallest bootstrap sample of a large table. It takes precedence over `max_forest_element_count`.
    max_exact_boosting_element_count : int
        The largest table for boosting with exact splits. Larger tables use histogram-based boosting.
    exact_tree_count, exact_learning_rate, exact_max_depth, exact_subsample
        The hyperparameters of boosting with exact splits.
    histogram_tree_count, histogram_min_leaf_size : int
        The hyperparameters of histogram-based boosting.
    """

    ridge_log10_alpha_range: tuple[float, float] = (-8, 4)
    ridge_alpha_count: int = 13
    max_forest_element_count: int = 50_000
    min_forest_row_count: int = 1000
    max_exact_boosting_element_count: int = 10_000
    exact_tree_count: int = 250
    exact_learning_rate: float = 0.08
    exact_max_depth: int = 4
    exact_subsample: float = 0.6
    histogram_tree_count: int = 300
    histogram_min_leaf_size: int = 10


_SETTINGS = _BaselineSettings()


class FeatureTransformer(TransformerMixin, BaseEstimator):
    """`FeatureEncoder` as a pipeline step: it imputes missing values and encodes categories as indicators."""

    def fit(self, X: TableLike, y: object = None) -> Self:
        self.encoder_, self.training_features_ = FeatureEncoder.fit_transform(Table.from_data(X))
        return self

    def transform(self, X: TableLike) -> Floats:
        table = Table.from_data(X)
        column_indices = self.encoder_.match_columns(table, "the baseline")
        return self.encoder_.encode(table, column_indices, self.training_features_)


class _Baseline(TransformedTargetRegressor):
    """A regressor whose penalties, bootstrap sizes and leaf limits do not depend on the weights' scale."""

    def fit(self, X: TableLike, y: TableLike, **fit_arguments: Any) -> Self:
        for keyword, weights in fit_arguments.items():
            if keyword.endswith("sample_weight"):
                fit_arguments[keyword] = weights / weights.mean()
        return super().fit(X, y, **fit_arguments)


def create_baselines(row_count: int, feature_count: int, random_state: int | None) -> dict[str, Regressor]:
    """Return the baselines by name, configured for a table of `row_count` by `feature_count`."""
    element_count = row_count * max(feature_count, 1)
    alphas = np.logspace(*_SETTINGS.ridge_log10_alpha_range, _SETTINGS.ridge_alpha_count)
    regressors = {
        "Linear model": RidgeCV(alphas, alpha_per_target=True),
        "Random forest": _create_forest(row_count, element_count).set_params(random_state=random_state),
        "Gradient boosting": _create_boosting(element_count).set_params(random_state=random_state),
    }
    # Trees use single precision and absolute thresholds, so they also need standardized inputs and outputs.
    return {
        name: _Baseline(
            make_pipeline(FeatureTransformer(), StandardScaler(), regressor),
            transformer=StandardScaler(),
            check_inverse=False,
        )
        for name, regressor in regressors.items()
    }


def _create_forest(row_count: int, element_count: int) -> RandomForestRegressor:
    row_fraction = max(
        _SETTINGS.max_forest_element_count / element_count, _SETTINGS.min_forest_row_count / row_count
    )
    return RandomForestRegressor(max_samples=row_fraction if row_fraction < 1 else None)


def _create_boosting(element_count: int) -> GradientBoostingRegressor | HistGradientBoostingRegressor:
    if element_count <= _SETTINGS.max_exact_boosting_element_count:
        return GradientBoostingRegressor(
            n_estimators=_SETTINGS.exact_tree_count,
            learning_rate=_SETTINGS.exact_learning_rate,
            max_depth=_SETTINGS.exact_max_depth,
            subsample=_SETTINGS.exact_subsample,
        )
    return HistGradientBoostingRegressor(
        max_iter=_SETTINGS.histogram_tree_count, min_samples_leaf=_SETTINGS.histogram_min_leaf_size
    )
