"""The check that the training rows can stand for the input distribution."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from ..._utils.arrays import Bools, Floats
from ...core.fitted_output import FittedOutput
from ..errors import UnreliableResultError
from ..sampling import predict_finite_mean
from .concentration import Concentration, compute_distinct_fraction, measure_concentration
from .embedded_design import find_design_rows


@dataclass(frozen=True)
class _SelectionSettings:
    """The tuning constants of the check.

    Attributes
    ----------
    min_row_count : int
        A table with fewer distinct rows is not checked.
    max_row_count : int
        The size of the subsample that is checked.
    significance_level : float
        The probability that a design with additional random rows is rejected.
    min_spike_score : float
        The spike score from which the rows are rejected.
    min_excess_score : float
        The excess score from which they are rejected if they also accumulate on the bounds.
    min_boundary_row_fraction : float
        The fraction of the rows on the bounds that counts as an accumulation.
    max_boundary_value_fraction : float
        With a larger fraction of all values on nonzero bounds, the rows are rejected whatever their score.
    min_distinct_fraction : float
        Ties on a bound count only in a column with this fraction of distinct values between its bounds.
    """

    min_row_count: int = 8
    max_row_count: int = 400
    significance_level: float = 0.02
    min_spike_score: float = 7.5
    min_excess_score: float = 3.5
    min_boundary_row_fraction: float = 0.1
    max_boundary_value_fraction: float = 0.15
    min_distinct_fraction: float = 0.9


_SETTINGS = _SelectionSettings()


def check_random_sample(fitted_output: FittedOutput, X: Floats) -> None:
    """Raise if a search, such as `suggest`, seems to have selected many of the rows `X`."""
    if evidence := find_selection_evidence(fitted_output, X):
        raise UnreliableResultError(
            f"The input distribution cannot be estimated from the training rows, because {evidence}, as "
            "after an optimization or a threshold search. Pass the distribution as inputs=, to the model or "
            "to the analysis. If the rows are a representative sample, pass inputs='rows' to the analysis."
        )


def find_selection_evidence(fitted_output: FittedOutput, X: Floats) -> str | None:
    """Return a description of the evidence that a search selected many of the rows `X`, or None."""
    X = np.unique(X, axis=0)  # sorted, so the result does not depend on the order of the rows
    if len(X) < _SETTINGS.min_row_count:
        return None
    X = X[np.random.default_rng(0).permutation(len(X))[: _SETTINGS.max_row_count]]
    predict = partial(predict_finite_mean, fitted_output)
    is_design_row = find_design_rows(X)
    if is_design_row is not None and (
        _compare_with_design(X, predict(X), is_design_row) < _SETTINGS.significance_level
    ):
        return "they consist of a Latin hypercube and of other rows that are distributed differently"
    concentration = measure_concentration(predict, X)
    if concentration.spike_score > _SETTINGS.min_spike_score:
        return "many of them concentrate in a narrow range of the output"
    if _accumulates_on_bounds(X, concentration, has_design=is_design_row is not None):
        return "many of them lie exactly on the bounds of continuous inputs"
    return None


def _compare_with_design(X: Floats, outputs: Floats, is_design_row: Bools) -> float:
    """Return the p-value of the hypothesis that the other rows follow the distribution of the design.

    Kolmogorov-Smirnov tests compare the outputs, their dispersion, and the dispersion of the inputs.
    """
    if is_design_row.all():
        return 1.0
    output_deviations = np.abs(outputs - np.median(outputs[is_design_row]))
    rank_deviations = np.abs(stats.rankdata(X, axis=0) - (len(X) + 1) / 2).sum(axis=1)
    p_values = [
        stats.ks_2samp(values[is_design_row], values[~is_design_row]).pvalue
        for values in (outputs, output_deviations, rank_deviations)
    ]
    return len(p_values) * float(min(p_values))


def _accumulates_on_bounds(X: Floats, concentration: Concentration, has_design: bool) -> bool:
    """Return whether the ties on the bounds of `X` are those of a bounded search, and not of censoring."""
    is_on_bound = _find_boundary_values(X)
    if is_on_bound.any(axis=1).mean() < _SETTINGS.min_boundary_row_fraction:
        return False
    # Censoring occurs at round limits, most often at zero. A search defaults to the range of earlier rows.
    has_round_bounds = all(float(f"{bound:.8g}") == bound for bound in np.unique(X[is_on_bound]))
    return bool(
        has_design
        or not has_round_bounds
        or np.mean(is_on_bound & (X != 0)) > _SETTINGS.max_boundary_value_fraction
        or concentration.excess_score > _SETTINGS.min_excess_score
    )


def _find_boundary_values(X: Floats) -> Bools:
    """Flag the values that are tied on a bound of their column, if that column has few other ties."""
    is_continuous = np.array(list(map(compute_distinct_fraction, X.T))) >= _SETTINGS.min_distinct_fraction
    is_on_bound = np.stack([X == X.min(axis=0), X == X.max(axis=0)])
    is_tied = is_on_bound & (is_on_bound.sum(axis=1, keepdims=True) > 1) & is_continuous
    # A single bound with ties is typical of a censored measurement.
    return is_tied.any(axis=0) & (is_tied.any(axis=1).sum() > 1)
