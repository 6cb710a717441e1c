"""Ordinal encoding: one number for each column, where a category is its index among the categories."""

import numpy as np

from .._utils.arrays import Floats
from .encoding import FeatureEncoder
from .training_data import TrainingData


def convert_to_codes(encoder: FeatureEncoder, X: Floats) -> Floats:
    if encoder.is_numeric:
        return X.copy()
    codes = np.empty((len(X), len(encoder.column_names)))
    for index, (categories, features) in enumerate(
        zip(encoder.categories, encoder.features_by_column, strict=True)
    ):
        if len(features) > 1:
            codes[:, index] = X[:, features].argmax(axis=1)
        else:
            codes[:, index] = X[:, features[0]] > 0.5 if categories else X[:, features[0]]
            codes[:, index] *= categories is None or len(categories) > 1
    return codes


def convert_to_features(encoder: FeatureEncoder, codes: Floats) -> Floats:
    if encoder.is_numeric:
        return codes
    X = codes[:, encoder.column_index_by_feature]
    for categories, features in zip(encoder.categories, encoder.features_by_column, strict=True):
        if categories:
            X[:, features] = np.rint(X[:, features]) == np.arange(len(categories))[-len(features) :]
    return X


def get_observed_codes(data: TrainingData) -> Floats:
    """Return the codes of the training rows with NaN for imputed values, which are not observations."""
    encoder, imputer = data.encoder, data.encoder.imputer
    codes = convert_to_codes(encoder, data.X)
    if imputer is not None:
        # At a conditional mean, the derivative of the normal log density by that feature is zero.
        is_stationary = np.abs((data.X - imputer.mean) / imputer.scale @ imputer.precision) < 1e-9
        for index in np.flatnonzero(encoder.missing_counts):
            is_imputed = is_stationary[:, encoder.features_by_column[index]].all(axis=1)
            if not is_imputed.all():
                codes[is_imputed, index] = np.nan
    return codes
