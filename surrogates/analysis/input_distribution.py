"""The input distribution of an analysis, with the checks that it is valid for the model."""

from typing import Literal

from ..core.fitted_output import FittedOutput
from ..data.training_data import TrainingData
from ..distributions.estimation import DEFAULT_SIGNIFICANCE_LEVEL, InputDistribution
from ..distributions.joint import InputsLike
from .extrapolation import check_extrapolation
from .selection.check import check_random_sample

type AnalysisInputs = InputsLike | Literal["rows"] | None


def resolve_distribution(
    fitted_output: FittedOutput,
    inputs: AnalysisInputs,
    significance_level: float = DEFAULT_SIGNIFICANCE_LEVEL,
) -> InputDistribution:
    """Return the distribution that `inputs` specifies, or else an estimate from the training rows.

    The rows are checked for selection by a search, unless `inputs` is "rows".
    """
    data = collect_input_rows(fitted_output)
    if inputs is None:
        check_random_sample(fitted_output, data.X)
    elif isinstance(inputs, str) and inputs == "rows":
        inputs = None
    distribution = InputDistribution.from_data(data, inputs, significance_level)
    check_extrapolation(fitted_output, distribution)
    return distribution


def collect_input_rows(fitted_output: FittedOutput) -> TrainingData:
    """Return the fitted and the discounted rows, whose inputs are valid even if their outputs are not."""
    data, discounted_data = fitted_output.data, fitted_output.discounted_data
    return data if discounted_data is None else data.append_rows(discounted_data)
