"""A weighted average of fitted models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from .._utils.arrays import Floats
from .._utils.schema import Stored, check_invariant, check_not_empty, stored_as
from ..core.fitted_output import FittedOutput
from ..core.surrogate import Surrogate
from ..data.training_data import TrainingData
from .weights import compute_rmse

_BOX_MARGIN = 0.05  # as a fraction of each feature's range

type _WeightedOutputs = list[tuple[float, FittedOutput]]


@stored_as("Blend")
@dataclass(frozen=True)
class Ensemble:
    """A predictor that averages its members.

    The first member, the reference model, is a Gaussian process whatever its weight. It supplies the shape of
    the standard deviation. Polynomials diverge beyond the training rows, so the members without a standard
    deviation are evaluated at the edge of the bounding box and continued by the reference model's increments.

    Attributes
    ----------
    members : list of Surrogate
        The fitted models, each with one output.
    weights : ndarray
        Their weights, which sum to 1.
    errors : ndarray
        Their RMSE on held-out rows.
    std_factor : float
        The ensemble's held-out RMSE over the reference model's.
    """

    members: Annotated[list[Surrogate], Stored("members", axes="m")]
    weights: Annotated[Floats, Stored("weights", axes="m")]
    errors: Annotated[Floats, Stored("errors", axes="m")]
    std_factor: Annotated[float, Stored("deviation_factor")]

    @classmethod
    def from_members(cls, members: list[Surrogate], weights: Floats, residuals: Floats) -> Ensemble:
        """Drop the members of zero weight and order the others. `residuals` has one row for each member."""
        errors = compute_rmse(residuals)
        with_std = (index for index, member in enumerate(members) if member.output_.has_std)
        reference = max(with_std, key=lambda index: weights[index])
        order = [
            reference,
            *(index for index in np.argsort(-weights) if weights[index] and index != reference),
        ]
        is_used = weights > 0
        ensemble_error = compute_rmse(weights[is_used] @ residuals[is_used])
        std_factor = ensemble_error / errors[reference] if errors[reference] else 1
        return cls([members[index] for index in order], weights[order], errors[order], float(std_factor))

    def check_invariants(self) -> None:
        check_not_empty("members", self.members)
        check_invariant(
            all("output_" in vars(member) for member in self.members), "a member is not fitted to one output"
        )

    @property
    def seconds_per_row(self) -> float:
        return sum(member.output_.predictor.seconds_per_row for member in self.members)

    def estimate_relative_error(self, data: TrainingData) -> float:
        return float((self.errors[0] * self.std_factor / (data.output_std or 1)) ** 2)

    def predict_mean(self, X: Floats) -> Floats:
        return self._compute_weighted_sum(X, FittedOutput.predict_mean)

    def predict_gradient(self, X: Floats) -> Floats:
        return self._compute_weighted_sum(X, FittedOutput.predict_gradient)

    def predict_mean_std(self, X: Floats, with_noise: bool) -> tuple[Floats, Floats]:
        reference = self._reference
        reference_mean, std = reference.predict_mean_std(X, with_noise)

        def predict_member(output: FittedOutput, rows: Floats) -> Floats:
            return reference_mean if output is reference and rows is X else output.predict_mean(rows)

        is_outside = (X.clip(*self._bounding_box) != X).any(axis=1)
        std_factors = np.where(is_outside, max(self.std_factor, 1), self.std_factor)
        return self._compute_weighted_sum(X, predict_member), std * std_factors

    def _compute_weighted_sum(self, X: Floats, evaluate: Callable[[FittedOutput, Floats], Floats]) -> Floats:
        """Return the weighted sum of the members' means or gradients."""
        processes, polynomials = self._weighted_outputs
        process_sum: Any = sum(weight * evaluate(output, X) for weight, output in processes)
        if not polynomials:
            return process_sum
        clipped = X.clip(*self._bounding_box)
        polynomial_sum: Any = sum(weight * evaluate(output, clipped) for weight, output in polynomials)
        if (is_clipped := clipped != X).any():
            is_outside = is_clipped.any(axis=1)
            polynomial_weight = sum(weight for weight, _ in polynomials)
            polynomial_sum[is_outside] -= polynomial_weight * evaluate(self._reference, clipped[is_outside])
            if polynomial_sum.ndim == 2:
                polynomial_sum[is_clipped] = 0  # a clipped coordinate has zero derivative
            polynomial_sum[is_outside] += polynomial_weight * evaluate(self._reference, X[is_outside])
        return process_sum + polynomial_sum

    @property
    def _reference(self) -> FittedOutput:
        return self.members[0].output_

    @cached_property
    def _weighted_outputs(self) -> tuple[_WeightedOutputs, _WeightedOutputs]:
        """The members of nonzero weight: those with a standard deviation, and those without."""
        pairs = zip(self.weights.tolist(), self.members, strict=True)
        weighted = [(weight, member.output_) for weight, member in pairs if weight]
        return [pair for pair in weighted if pair[1].has_std], [
            pair for pair in weighted if not pair[1].has_std
        ]

    @cached_property
    def _bounding_box(self) -> tuple[Floats, Floats]:
        X = self._reference.data.X
        margin = _BOX_MARGIN * np.ptp(X, axis=0)
        return X.min(axis=0) - margin, X.max(axis=0) + margin
