"""Fitting a copy of any regressor, with each fit argument routed to the step that accepts it."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..core.surrogate import Surrogate


class Regressor(Protocol):
    """A surrogate, or any other estimator or pipeline with scikit-learn's `fit` and `predict`."""

    def fit(self, X: Any, y: Any, /) -> object: ...

    def predict(self, X: Any, /) -> Any: ...


def check_regressor(model: object, argument: str) -> None:
    """Raise unless `model` is a `Regressor` instance. `argument` is its name in error messages."""
    if isinstance(model, type):
        raise ValueError(f"{argument} is a class. Pass an instance: {model.__name__}().")
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"{argument} must be a regressor with fit and predict, not {type(model).__name__}.")


def check_fit_arguments(fit_arguments: dict[str, Any], models: Mapping[str, Regressor]) -> None:
    """Raise if none of `models` accepts an entry of `fit_arguments`, or if any cannot take `sample_weight`.

    Entries that are None are ignored.
    """
    unweighted_names = [
        name for name, model in models.items() if not _find_fit_keyword(model, "sample_weight")
    ]
    if unweighted_names and fit_arguments.get("sample_weight") is not None:
        names = ", ".join(map(repr, unweighted_names))
        raise ValueError(
            f"sample_weight is not an argument of the fit method of {names}. Use only models that take it, "
            "or omit sample_weight."
        )
    for name, value in fit_arguments.items():
        if value is not None and not any(_find_fit_keyword(model, name) for model in models.values()):
            class_names = ", ".join(dict.fromkeys(type(model).__name__ for model in models.values()))
            raise ValueError(
                f"{name!r} is not an argument of this function or of the fit method of {class_names}."
            )


def uses_groups(splitter: object, default: bool = False) -> bool:
    """Return whether `splitter` uses `groups`, or `default` if it is not one of scikit-learn's splitters."""
    if not type(splitter).__module__.startswith("sklearn.") or not hasattr(splitter, "get_metadata_routing"):
        return default
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def fit_clone(model: Regressor, X: Any, y: Any, fit_arguments: dict[str, Any]) -> Regressor:
    """Fit a clone of `model` to `X` and `y`, with the entries of `fit_arguments` that it accepts."""
    accepted_arguments = {
        keyword: value for name, value in fit_arguments.items() if (keyword := _find_fit_keyword(model, name))
    }
    estimator = clone(model, safe=False)
    if np.shape(y)[1:] == (1,) and not isinstance(estimator, Surrogate):
        y = np.ravel(y)  # scikit-learn's regressors warn about a column vector
    if (
        np.ndim(y) == 2
        and isinstance(estimator, BaseEstimator)
        and not get_tags(estimator).target_tags.multi_output
    ):
        estimator = MultiOutputRegressor(estimator)
    # With metadata routing enabled, scikit-learn rejects keywords of the form step__argument.
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **accepted_arguments)
    return estimator


def _find_fit_keyword(model: object, name: str) -> str | None:
    """Return the keyword under which `model.fit` accepts the argument `name`, or None if it does not."""
    if isinstance(model, Pipeline):
        if name.partition("__")[0] in model.named_steps and "__" in name:
            return name
        step_name, final_estimator = model.steps[-1]
        inner_keyword = _find_fit_keyword(final_estimator, name)
        return inner_keyword and f"{step_name}__{inner_keyword}"
    if isinstance(model, TransformedTargetRegressor):
        return _find_fit_keyword(model.regressor, name)
    if isinstance(model, MultiOutputRegressor):
        return _find_fit_keyword(model.estimator, name)
    if name == "groups" and uses_groups(getattr(model, "cv", None)):
        return name
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        # A hyperparameter search reserves `groups` for its splitter, and forwards all other arguments.
        inner_keyword = _find_fit_keyword(model.estimator, name)
        return None if inner_keyword == "groups" else inner_keyword
    return name if has_fit_parameter(model, name) else None
