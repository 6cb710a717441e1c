"""Three minimizers of a negative log likelihood. Each returns the best result that it evaluated."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize
lazy import cma

from .._utils.arrays import Floats
from .._utils.jit import jit_fastmath
from .._utils.warning_filters import ignore_warnings
from .parameters import ParameterSpace


class _NewtonSettings(NamedTuple):
    """The tuning constants of `minimize_newton`. Compiled loops can read a NamedTuple, unlike a dataclass.

    Attributes
    ----------
    max_step_count : int
        The default limit on the number of accepted steps.
    initial_radius, min_radius, max_radius : float
        The half-width of the trust region, which is a box. The search stops below the minimum.
    expansion_ratio, contraction_ratio : float
        The ratios of actual to predicted reduction above which the region grows and below which it shrinks.
    secant_count : int
        The number of recent steps that correct the Hessian.
    ridge : float
        The term that is added to the diagonal of the Hessian.
    max_curvature_ratio : float
        The largest factor by which a secant update changes the curvature along its step.
    max_sweep_count : int
        The limit on the coordinate-descent sweeps that solve one trust-region subproblem.
    sweep_tolerance : float
        The relative improvement of a sweep at which that descent stops.
    """

    max_step_count: int = 60
    initial_radius: float = 1.0
    min_radius: float = 1e-3
    max_radius: float = 3.0
    expansion_ratio: float = 0.5
    contraction_ratio: float = 0.2
    secant_count: int = 4
    ridge: float = 0.02
    max_curvature_ratio: float = 5.0
    max_sweep_count: int = 200
    sweep_tolerance: float = 1e-5


@dataclass(frozen=True)
class _LbfgsSettings:
    """The tuning constants of `minimize_lbfgs`.

    Attributes
    ----------
    max_iteration_count : int
        The limit on the iterations.
    value_tolerance, gradient_tolerance : float
        SciPy's `ftol` and `gtol`, before the objective is rescaled.
    infeasible_value : float
        The rescaled objective where the correlation matrix is not positive definite.
    """

    max_iteration_count: int = 200
    value_tolerance: float = 1e-4
    gradient_tolerance: float = 1e-3
    infeasible_value: float = 1e3


@dataclass(frozen=True)
class _CmaesSettings:
    """The tuning constants of `minimize_cmaes`.

    Attributes
    ----------
    initial_std : float
        The initial step size.
    base_evaluation_count, evaluations_per_value : int
        The evaluation budget: a constant, plus a number for each free value.
    value_tolerance, step_tolerance : float
        The options `tolfun` and `tolx` of `cma`.
    infeasible_value : float
        The objective where the correlation matrix is not positive definite.
    """

    initial_std: float = 1.0
    base_evaluation_count: int = 300
    evaluations_per_value: int = 150
    value_tolerance: float = 0.02
    step_tolerance: float = 1e-3
    infeasible_value: float = 1e100


_NEWTON, _LBFGS, _CMAES = _NewtonSettings(), _LbfgsSettings(), _CmaesSettings()


class Objective(Protocol):
    """A likelihood whose results have the attributes `free_values` and `value`."""

    space: ParameterSpace

    def evaluate_likelihood(self, free_values: Floats) -> Any:
        """Return the result at `free_values`, or None if they are infeasible."""

    def compute_derivatives(self, result: Any) -> tuple[Floats, Floats]:
        """Return the gradient and a positive semidefinite approximation of the Hessian at `result`."""


def minimize_newton(
    objective: Objective, result: Any, tolerance: float, max_step_count: int = _NEWTON.max_step_count
) -> tuple[Any, Floats]:
    """Take trust-region steps from `result`, on the approximate Hessian with secant corrections.

    Stop when the predicted reduction is below `tolerance`. Return the best result and the last Hessian.
    """
    lower_bounds, upper_bounds = objective.space.lower_bounds, objective.space.upper_bounds
    history_shape = max_step_count + 1, len(lower_bounds)
    steps, gradients = np.zeros(history_shape), np.zeros(history_shape)
    radius, hessian = _NEWTON.initial_radius, np.zeros((0, 0))
    for iteration in range(max_step_count if len(lower_bounds) else 0):
        gradients[iteration], hessian = objective.compute_derivatives(result)
        recent = slice(max(0, iteration - _NEWTON.secant_count), iteration + 1)
        corrected_hessian = _apply_secant_updates(hessian, steps[recent], gradients[recent])
        while True:
            step, predicted_reduction = _minimize_quadratic_in_box(
                gradients[iteration],
                corrected_hessian,
                np.maximum(lower_bounds - result.free_values, -radius),
                np.minimum(upper_bounds - result.free_values, radius),
            )
            if not predicted_reduction > tolerance:
                return result, hessian
            trial, step_length = objective.evaluate_likelihood(result.free_values + step), np.abs(step).max()
            reduction = -np.inf if trial is None else result.value - trial.value
            if reduction > 0:
                break
            radius = step_length / 3
            if radius < _NEWTON.min_radius:
                return result, hessian
        if reduction > _NEWTON.expansion_ratio * predicted_reduction:
            radius = min(max(radius, 2 * step_length), _NEWTON.max_radius)
        elif reduction < _NEWTON.contraction_ratio * predicted_reduction:
            radius = step_length / 2
        result, steps[iteration] = trial, step
        if max(reduction, predicted_reduction / 4) < tolerance:
            break
    return result, hessian


def minimize_lbfgs(objective: Objective, initial: Any) -> Any:
    """Run L-BFGS-B from the result `initial`."""
    best = initial
    # The first step of L-BFGS-B has the length of the gradient, so the gradient is rescaled to at most 1.
    scale = max(float(np.linalg.norm(objective.compute_derivatives(initial)[0])), 1.0)

    def compute_value_and_gradient(free_values: Floats) -> tuple[float, Floats]:
        nonlocal best
        trial = objective.evaluate_likelihood(free_values.copy())
        if trial is None:
            return _LBFGS.infeasible_value, np.zeros(len(free_values))
        best = min(best, trial, key=lambda result: result.value)
        return (trial.value - initial.value) / scale, objective.compute_derivatives(trial)[0] / scale

    minimize(
        compute_value_and_gradient,
        initial.free_values,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([objective.space.lower_bounds, objective.space.upper_bounds]),
        options={
            "maxiter": _LBFGS.max_iteration_count,
            "ftol": _LBFGS.value_tolerance / scale,
            "gtol": _LBFGS.gradient_tolerance / scale,
        },
    )
    return best


def minimize_cmaes(objective: Objective, initial: Any, rng: np.random.RandomState) -> Any:
    """Run CMA-ES from the result `initial`, with a quadratic penalty outside the bounds."""
    best, space, dimension = initial, objective.space, len(initial.free_values)
    options = {
        "randn": rng.randn,
        "seed": np.nan,  # any other seed would reset NumPy's global generator
        "verbose": -9,
        "verb_log": 0,
        "signals_filename": "",
        "maxfevals": _CMAES.base_evaluation_count + _CMAES.evaluations_per_value * dimension,
        "tolfun": _CMAES.value_tolerance,
        "tolx": _CMAES.step_tolerance,
    }
    # cma needs at least two dimensions, so a single value is padded with a dummy variable.
    initial_mean = np.resize(initial.free_values, max(dimension, 2))
    # Importing cma and creating a strategy both add warning filters, which this context removes.
    with ignore_warnings(ImportWarning):
        strategy = cma.CMAEvolutionStrategy(initial_mean, _CMAES.initial_std, options)
    with np.errstate(all="ignore"):  # a distant member of the population may overflow
        while not strategy.stop():
            population, values = strategy.ask(), []
            for member in population:
                free_values = np.clip(member[:dimension], space.lower_bounds, space.upper_bounds)
                trial = objective.evaluate_likelihood(free_values)
                if trial is None:
                    values.append(_CMAES.infeasible_value)
                    continue
                values.append(trial.value + np.sum((member[:dimension] - free_values) ** 2))
                if trial.value < best.value:
                    best = trial
            strategy.tell(population, values)
    return best


@jit_fastmath
def _apply_secant_updates(hessian: Floats, steps: Floats, gradients: Floats) -> Floats:
    """Return `hessian` plus a ridge, after a BFGS update with Powell's damping for each of `steps`."""
    updated, dimension, max_ratio = hessian.copy(), len(hessian), _NEWTON.max_curvature_ratio
    # The predicted and the observed change of the gradient over one step.
    predicted, observed = np.empty(dimension), np.empty(dimension)
    for i in range(dimension):
        updated[i, i] += _NEWTON.ridge
    for k in range(len(steps) - 1):
        predicted_curvature = observed_curvature = 0.0
        for i in range(dimension):
            total = 0.0
            for j in range(dimension):
                total += updated[i, j] * steps[k, j]
            predicted[i], observed[i] = total, gradients[k + 1, i] - gradients[k, i]
            predicted_curvature += total * steps[k, i]
            observed_curvature += observed[i] * steps[k, i]
        if not predicted_curvature > 0:
            continue
        curvature = min(
            max(observed_curvature, predicted_curvature / max_ratio), predicted_curvature * max_ratio
        )
        damping = (
            1.0
            if curvature == observed_curvature
            else (curvature - predicted_curvature) / (observed_curvature - predicted_curvature)
        )
        for i in range(dimension):
            observed[i] = damping * observed[i] + (1 - damping) * predicted[i]
        for i in range(dimension):
            for j in range(dimension):
                updated[i, j] += (
                    observed[i] * observed[j] / curvature - predicted[i] * predicted[j] / predicted_curvature
                )
    return updated


@jit_fastmath
def _minimize_quadratic_in_box(
    gradient: Floats, hessian: Floats, lower_bounds: Floats, upper_bounds: Floats
) -> tuple[Floats, float]:
    """Minimize the quadratic model by coordinate descent, and return the bounded step and its reduction."""
    step, model_gradient, reduction = np.zeros(len(gradient)), gradient.copy(), 0.0
    for _ in range(_NEWTON.max_sweep_count):
        previous_reduction = reduction
        for i in range(len(step)):
            curvature = max(hessian[i, i], 1e-12)
            unbounded = step[i] - model_gradient[i] / curvature
            increment = min(max(unbounded, lower_bounds[i]), upper_bounds[i]) - step[i]
            reduction -= increment * (model_gradient[i] + increment * curvature / 2)
            step[i] += increment
            for j in range(len(step)):
                model_gradient[j] += increment * hessian[i, j]
        if reduction - previous_reduction <= _NEWTON.sweep_tolerance * reduction:
            break
    return step, reduction
