"""Predictors that call the prediction hooks of a user's `Surrogate` subclass."""

from collections.abc import Callable
from dataclasses import dataclass

from .._utils.arrays import Floats


@dataclass(frozen=True)
class HookPredictor:
    """A `DifferentiablePredictor` whose methods are bound methods of a fitted model."""

    predict_mean: Callable[[Floats], Floats]
    predict_gradient: Callable[[Floats], Floats]
    seconds_per_row: float


@dataclass(frozen=True)
class HookStdPredictor(HookPredictor):
    predict_mean_std: Callable[[Floats, bool], tuple[Floats, Floats]]
