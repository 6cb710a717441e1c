"""Sequential design: the batch of points to run next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd

from .._utils.arrays import Bools, Floats
from .._utils.interrupts import preserve_interrupts
from .._utils.parameter_checks import check_choice, check_count, is_number
from .._utils.thread_limits import single_blas_thread
from ..analysis.propagation.subset_simulation import run_subset_simulation
from ..analysis.sampling import resolve_arguments, sample_normal_scores
from ..core.surrogate import Surrogate
from ..data.codes import convert_to_codes, convert_to_features
from ..data.parsing import Table, TableLike, convert_to_pandas
from ..data.targets import OutputKey
from ..distributions.estimation import InputDistribution, parse_inputs
from ..distributions.joint import InputsLike
from .acquisition import AcquisitionFunction, Goal
from .discounted_runs import restore_decisive_runs
from .optimizer import FeasibilityTest, optimize_batch, select_batch_indices
from .relation_constraints import add_relation_constraints
from .search_space_arguments import BoundsLike, ConstraintLike, parse_search_space

_MAX_BATCH_SIZE = 1000


@dataclass(frozen=True)
class _LimitStateSettings:
    """The tuning constants of the candidates for the goal "threshold" under a specified distribution.

    Attributes
    ----------
    min_pool_size, pool_size_per_point : int
        The size of the sample: the smallest, and the smallest for each point of the batch.
    max_z_score : float
        The standard deviations between the prediction and the threshold within which a point is a candidate.
    min_candidates_per_point : int
        With fewer feasible candidates for each point of the batch, the whole search space is searched.
    """

    min_pool_size: int = 2048
    pool_size_per_point: int = 16
    max_z_score: float = 4.0
    min_candidates_per_point: int = 4


_SETTINGS = _LimitStateSettings()


@preserve_interrupts()
def suggest(
    model: Surrogate,
    n: int = 1,
    goal: Goal = "explore",
    *,
    threshold: float | None = None,
    inputs: InputsLike | None = None,
    bounds: BoundsLike | None = None,
    constraints: ConstraintLike | Sequence[ConstraintLike] | None = None,
    candidates: TableLike | None = None,
    like_tested: bool = False,
    output: OutputKey = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Select the next `n` runs by maximizing an acquisition function, with a penalty on nearby batch points.

    Parameters
    ----------
    model : Surrogate
        A fitted model.
    n : int, default=1
        The size of the batch, at most 1,000.
    goal : {"explore", "minimize", "maximize", "threshold"}, default="explore"
        "explore" selects the points of largest predictive uncertainty, "minimize" and "maximize" those of
        largest expected improvement, and "threshold" those that may be misclassified relative to `threshold`.
    threshold : float, optional
        The output value that separates failure from success. It is required by, and only valid for, the goal
        "threshold".
    inputs : list or dict of distributions, or Inputs, optional
        The input distribution, by default `model.inputs`. It gives the default bounds, and restricts the runs
        for a threshold to the regions that contribute to its probability.
    bounds : list, or dict for some columns, optional
        For each column, `(low, high)`, a set or `range` of allowed values or categories, or one fixed value.
        The default is the range of the input distribution, or else of the training rows.
    constraints : constraint or list of constraints, optional
        `({column: weight, ...}, low, high)` bounds a weighted sum, with None for an unbounded side. A
        `scipy.optimize.LinearConstraint` is also accepted.
    candidates : array-like, DataFrame or dict, optional
        The rows from which to select. They are returned with their index and all their columns.
    like_tested : bool, default=False
        Whether to exclude the points that `model.outside` flags as extrapolations. Linear relations among
        the training rows, such as a constant sum, become constraints of the search.
    output : str or int, optional
        The name or index of the output, for a model with several.
    random_state : int or None, default=0
        The seed of the search.

    Returns
    -------
    DataFrame
        The `n` points in the model's columns, with the highest acquisition value first.

    Raises
    ------
    ValueError
        If fewer than `n` feasible points are found.

    References
    ----------
    Jones, D. R., Schonlau, M. and Welch, W. J. (1998). Efficient global optimization of expensive black-box
    functions. Journal of Global Optimization.

    Echard, B., Gayton, N. and Lemaire, M. (2011). AK-MCS: An active learning reliability method combining
    Kriging and Monte Carlo simulation. Structural Safety.

    González, J., Dai, Z., Hennig, P. and Lawrence, N. (2016). Batch Bayesian optimization via local
    penalization. International Conference on Artificial Intelligence and Statistics.

    Examples
    --------
    >>> import surrogates as sg
    >>> X = sg.design({"a": (0, 1), "b": (0, 1)}, 16, method="sobol")
    >>> model = sg.PCE(degree=1).fit(X, 2 * X.a + X.b)
    >>> budget = ({"a": 1, "b": 1}, None, 1.5)
    >>> sg.suggest(model, 1, "maximize", bounds=[(0, 1), (0, 1)], constraints=budget).round(1)
         a    b
    0  1.0  0.5
    """
    fitted_output, inputs = resolve_arguments(model, inputs, output)
    n = check_count("n", n, 1, _MAX_BATCH_SIZE)
    goal = _parse_goal(goal, threshold)
    fitted_output = restore_decisive_runs(fitted_output, goal, threshold or 0.0)
    encoder, data = fitted_output.encoder, fitted_output.data
    parsed_inputs = parse_inputs(encoder, inputs)
    search_space = parse_search_space(data, parsed_inputs, bounds, constraints)
    # The seed includes the row count, so that each iteration of a sequential design searches other points.
    rng = np.random.default_rng(
        None if random_state is None else [random_state, len(data) + len(fitted_output.discounted_data or ())]
    )

    def is_feasible(codes: Floats) -> Bools:
        is_within_limits = search_space.is_feasible(codes, user_limits_only=True)
        if not like_tested:
            return is_within_limits
        return is_within_limits & ~fitted_output.domain.is_outside(convert_to_features(encoder, codes))

    with single_blas_thread:
        acquisition = AcquisitionFunction(fitted_output, goal, threshold or 0.0, search_space)
        if candidates is not None:
            return _select_candidates(acquisition, candidates, is_feasible, n)
        if like_tested:
            # This also applies to `is_feasible`. Candidates may be rounded, so they only need to be inside.
            search_space = add_relation_constraints(search_space, data)
        if goal == "threshold" and parsed_inputs:
            X = _sample_near_limit_state(acquisition, InputDistribution.from_data(data, inputs), n, rng)
            X = X[is_feasible(convert_to_codes(encoder, X))]
            # The user's limits can exclude most of the distribution. The general search then applies.
            if len(X) >= _SETTINGS.min_candidates_per_point * n:
                return pd.DataFrame(encoder.decode(X[select_batch_indices(acquisition, X, n)]))
        return pd.DataFrame(encoder.decode(optimize_batch(acquisition, search_space, is_feasible, n, rng)))


def _parse_goal(goal: Any, threshold: object) -> Goal:
    """Return `goal` in American spelling, or raise if it is unknown or inconsistent with `threshold`."""
    goal = goal.replace("mise", "mize") if isinstance(goal, str) else goal
    check_choice("goal", goal, get_args(Goal.__value__))
    if goal == "threshold" and not is_number(threshold):
        raise ValueError(f"goal='threshold' needs threshold=, one finite number, not {threshold!r}.")
    if goal != "threshold" and threshold is not None:
        raise ValueError(f"threshold is not used with goal={goal!r}. Omit it, or pass goal='threshold'.")
    return goal


def _select_candidates(
    acquisition: AcquisitionFunction, candidates: TableLike, is_feasible: FeasibilityTest, n: int
) -> pd.DataFrame:
    """Return the best `n` feasible rows of `candidates`, with their index and all their columns."""
    fitted_output, encoder = acquisition.fitted_output, acquisition.fitted_output.encoder
    candidates = convert_to_pandas(candidates, "candidates")
    table = Table.from_data(candidates, "candidates")
    column_indices = encoder.match_columns(table, type(fitted_output.estimator).__name__)
    X = encoder.encode(table, column_indices, fitted_output.data.X)
    feasible_indices = np.flatnonzero(is_feasible(convert_to_codes(encoder, X)))
    if len(feasible_indices) < n:
        raise ValueError(
            f"n={n}, but only {len(feasible_indices)} of the {len(X)} candidates are feasible. Lower n, or "
            "relax bounds, constraints or like_tested."
        )
    row_indices = feasible_indices[select_batch_indices(acquisition, X[feasible_indices], n)]
    if isinstance(candidates, pd.DataFrame) and table.column_names:
        return candidates.iloc[row_indices].copy()
    return pd.DataFrame(
        np.asarray(table.values)[row_indices],
        index=getattr(table.values, "index", pd.RangeIndex(len(X)))[row_indices],
        columns=table.column_names or encoder.column_names,
    ).infer_objects()


def _sample_near_limit_state(
    acquisition: AcquisitionFunction, distribution: InputDistribution, n: int, rng: np.random.Generator
) -> Floats:
    """Sample `distribution` where the side of the threshold is uncertain, however improbable that is."""

    def compute_margins(scores: Floats) -> Floats:
        mean, std = acquisition.predict_mean_std(
            acquisition.fitted_output.transform_features(distribution.transform_scores(scores))
        )
        return np.abs(mean - acquisition.threshold) - _SETTINGS.max_z_score * std

    point_count = max(_SETTINGS.min_pool_size, 1 << (_SETTINGS.pool_size_per_point * n).bit_length())
    scores = sample_normal_scores(point_count, len(distribution.marginals), rng)
    subset = run_subset_simulation(compute_margins, scores, rng)
    return np.unique(distribution.transform_scores(subset.scores), axis=0)
