"""Randomized quasi-Monte Carlo sampling, in independent replicates that give a standard error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from .._utils.arrays import Floats
from .._utils.parallel import run_tasks
from .._utils.parameter_checks import check_count
from ..core.fitted_output import FittedOutput
from ..core.surrogate import Surrogate, select_output_model
from ..data.targets import OutputKey
from ..distributions.joint import InputsLike

REPLICATE_COUNT = 8


@dataclass(frozen=True)
class _SampleSizeSettings:
    """The tuning constants of the sample size.

    Attributes
    ----------
    min_requested_count, max_requested_count : int
        The valid range of the user's `n`.
    time_budget : float
        The seconds of prediction, on one core, for which a default sample is sized.
    min_prediction_count : int
        The lower bound on that budget, in predictions, for a slow model.
    max_element_count : int
        The upper bound on that budget, in predictions times features.
    min_default_count : int
        The fewest points in a default sample.
    """

    min_requested_count: int = 16 * REPLICATE_COUNT
    max_requested_count: int = 2**24
    time_budget: float = 3.0
    min_prediction_count: int = 8192
    max_element_count: int = 2**25
    min_default_count: int = 32 * REPLICATE_COUNT


_SETTINGS = _SampleSizeSettings()


def resolve_arguments(
    model: Surrogate, inputs: InputsLike | None, output: OutputKey
) -> tuple[FittedOutput, InputsLike | None]:
    """Return the selected `output` of `model`, and `inputs`, which defaults to `model.inputs`."""
    fitted_output = select_output_model(model, output).output_
    return fitted_output, getattr(model, "inputs", None) if inputs is None else inputs


def predict_finite_mean(fitted_output: FittedOutput, X: Floats) -> Floats:
    """Return the predictions at `X`, or raise if any of them is not finite."""
    mean = fitted_output.evaluate_in_chunks(fitted_output.predict_mean, X)
    if not np.isfinite(mean).all():
        raise ValueError(
            "The model overflows at points of the input distribution. Pass a narrower distribution as inputs."
        )
    return mean


def choose_replicate_size(
    fitted_output: FittedOutput, n: int | None, predictions_per_point: int, max_default_count: int
) -> int:
    """Return a power of two that gives at least `n` points in total, or by default fits the time budget."""
    if n is not None:
        n = check_count("n", n, _SETTINGS.min_requested_count, _SETTINGS.max_requested_count)
        return 1 << (n // REPLICATE_COUNT - 1).bit_length()
    prediction_count = min(
        max(_SETTINGS.time_budget / fitted_output.predictor.seconds_per_row, _SETTINGS.min_prediction_count),
        _SETTINGS.max_element_count // len(fitted_output.encoder.column_index_by_feature),
    )
    point_count = np.clip(
        prediction_count / predictions_per_point, _SETTINGS.min_default_count, max_default_count
    )
    return 2 ** round(np.log2(point_count / REPLICATE_COUNT))


def run_replicates[Result](
    function: Callable[[np.random.Generator], Result],
    fitted_output: FittedOutput,
    random_state: int | None,
    progress_label: str,
) -> list[Result]:
    """Call `function` once for each replicate, with independent generators that `random_state` seeds."""
    tasks = [(rng,) for rng in np.random.default_rng(random_state).spawn(REPLICATE_COUNT)]
    return list(run_tasks(function, tasks, fitted_output.estimator.n_jobs, progress_label, threads=True))


def compute_standard_error(estimates: Floats) -> Floats:
    """Return the standard error of the mean of `estimates`, whose first axis indexes the replicates."""
    return estimates.std(axis=0, ddof=1) / np.sqrt(len(estimates))


def sample_unit_cube(point_count: int, dimension: int, rng: np.random.Generator) -> Floats:
    """Return scrambled Sobol' points strictly inside the unit cube. `point_count` is a power of two."""
    # The points are multiples of 2⁻³⁰. The offset avoids zero, whose normal score is infinite.
    return qmc.Sobol(dimension, bits=30, rng=rng).random(point_count) + 2.0**-31


def sample_normal_scores(point_count: int, dimension: int, rng: np.random.Generator) -> Floats:
    """Return scrambled Sobol' points of the standard normal distribution."""
    return ndtri(sample_unit_cube(point_count, dimension, rng))
