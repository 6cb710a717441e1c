"""Sobol' indices: the fractions of the output variance due to independent inputs and their interactions."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import sobol_indices

from ..._utils.arrays import Floats
from ..._utils.interrupts import preserve_interrupts
from ...core.fitted_output import FittedOutput
from ...core.surrogate import Surrogate
from ...data.targets import OutputKey
from ...distributions.estimation import InputDistribution
from ...distributions.variance_decomposition import is_nonconstant
from ..input_distribution import AnalysisInputs, resolve_distribution
from ..sampling import (
    choose_replicate_size,
    compute_standard_error,
    predict_finite_mean,
    resolve_arguments,
    run_replicates,
    sample_normal_scores,
)
from .model_error import ModelError


@dataclass(frozen=True)
class _SobolSettings:
    """The tuning constants of Sobol' indices.

    Attributes
    ----------
    max_default_point_count : int
        The largest sample if the user gives no `n`.
    block_element_count : int
        The approximate rows times features in one call of the model.
    significance_level : float
        The probability that training rows with independent inputs are rejected as dependent.
    """

    max_default_point_count: int = 2**16
    block_element_count: int = 200_000
    significance_level: float = 0.002


_SETTINGS = _SobolSettings()


@preserve_interrupts()
def sobol(
    model: Surrogate,
    inputs: AnalysisInputs = None,
    *,
    pairs: bool = False,
    n: int | None = None,
    output: OutputKey = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Compute the first-order and total Sobol' indices of independent inputs, or their second-order indices.

    The indices are exact for a polynomial model, and are sampled otherwise. Unless the model's own error
    estimate is small, the first call refits it on folds.

    Parameters
    ----------
    model : Surrogate
        A fitted model.
    inputs : list or dict of distributions, or "rows", optional
        The input distribution. The default is `model.inputs`, or else an estimate from the training rows.
        "rows" requests that estimate even if a search seems to have chosen them.
    pairs : bool, default=False
        Whether to return the second-order index of each pair of inputs instead.
    n : int, optional
        The number of sample points, each of which costs d + 2 predictions, or 2d + 2 with `pairs`. The
        default depends on the model.
    output : str or int, optional
        The name or index of the output, for a model with several.
    random_state : int or None, default=0
        The seed of the sample.

    Returns
    -------
    DataFrame
        One row for each input, with its fraction of the variance without interactions (`first`) and with all
        of them (`total`). With `pairs`, one row for each pair, with the fraction due to its interaction alone
        (`second`). `first_error`, `total_error` and `second_error` are the standard errors, from the model's
        own error and from sampling. They are omitted for the exact indices of an accurate model.
        `attrs["law"]` describes the input distribution.

    Raises
    ------
    ValueError
        If the inputs are dependent, which `shapley` supports, if the model predicts held-out rows no better
        than their mean does, if a search chose the training rows and no `inputs` are given, or if `inputs`
        extends far beyond the training rows and the model is uncertain there.

    References
    ----------
    Sobol', I. M. (2001). Global sensitivity indices for nonlinear mathematical models and their Monte Carlo
    estimates. Mathematics and Computers in Simulation.

    Saltelli, A., Annoni, P., Azzini, I., Campolongo, F., Ratto, M. and Tarantola, S. (2010). Variance based
    sensitivity analysis of model output. Design and estimator for the total sensitivity index. Computer
    Physics Communications.

    Sudret, B. (2008). Global sensitivity analysis using polynomial chaos expansions. Reliability Engineering
    & System Safety.

    Examples
    --------
    >>> import surrogates as sg
    >>> inputs = {"a": (-1, 1), "b": (-1, 1)}
    >>> X = sg.design(inputs, 32, method="sobol")
    >>> model = sg.PCE(solver="ols", degree=2).fit(X, X.a + 3 * X.a * X.b)
    >>> sg.sobol(model, inputs).round(3)
           first  total
    input
    a       0.25   1.00
    b       0.00   0.75
    """
    fitted_output, inputs = resolve_arguments(model, inputs, output)
    distribution = resolve_distribution(fitted_output, inputs, _SETTINGS.significance_level)
    _check_independence(distribution)
    column_names = fitted_output.encoder.column_names
    i, j = np.triu_indices(len(column_names), 1)
    point_count = choose_replicate_size(
        fitted_output, n, (1 + pairs) * len(column_names) + 2, _SETTINGS.max_default_point_count
    )
    model_error = ModelError.from_fitted_output(fitted_output, distribution)
    if not (decomposition := fitted_output.decompose_variance(distribution)):
        columns = _estimate_indices(fitted_output, distribution, point_count, pairs, random_state)
    elif pairs:
        columns = {"second": decomposition.compute_second_order()[i, j]}
    else:
        columns = {"first": decomposition.compute_first_order(), "total": decomposition.compute_total_order()}
    if pairs:
        names = np.array(column_names, dtype=object)
        index = pd.MultiIndex.from_arrays([names[i], names[j]], names=["input", "with"])
    else:
        index = pd.Index(column_names, name="input")
    table = pd.DataFrame(model_error.add_error_columns(columns), index=index)
    table.attrs["law"] = repr(distribution)
    return table


def _check_independence(distribution: InputDistribution) -> None:
    if distribution.dependence is not None:
        raise ValueError(
            "Sobol' indices require independent inputs, but in the training rows "
            f"{distribution.dependence.evidence}. Use shapley(model), which supports dependence. If the "
            "inputs are independent in the application, pass their distributions as inputs=."
        )
    if not distribution.is_independent:
        raise ValueError(
            "Sobol' indices require independent inputs, but inputs has a correlation matrix. Use shapley, "
            "which supports dependence."
        )


def _estimate_indices(
    fitted_output: FittedOutput,
    distribution: InputDistribution,
    point_count: int,
    pairs: bool,
    random_state: int | None,
) -> dict[str, Floats]:
    """Return the sampled indices and their standard errors, by column name."""
    run_replicate = partial(_predict_pick_freeze_design, fitted_output, distribution, point_count, pairs)
    predictions = np.array(run_replicates(run_replicate, fitted_output, random_state, "Sobol'"))
    if not is_nonconstant(predictions[:, :2].var(), predictions[:, :2].mean()):
        predictions[:] = 0
    estimates = _estimate_second_order(predictions) if pairs else _estimate_first_and_total_order(predictions)
    columns = {name: np.clip(values.mean(axis=0), 0, 1) for name, values in estimates.items()}
    if not pairs:
        columns["first"] = np.minimum(columns["first"], columns["total"])
    return columns | {f"{name}_error": compute_standard_error(values) for name, values in estimates.items()}


def _predict_pick_freeze_design(
    fitted_output: FittedOutput,
    distribution: InputDistribution,
    point_count: int,
    pairs: bool,
    rng: np.random.Generator,
) -> Floats:
    """Predict on samples A and B, on A with each column from B, and with `pairs` on B with each from A."""
    input_count = len(distribution.marginals)
    scores = sample_normal_scores(point_count, 2 * input_count, rng)
    A, B = map(distribution.apply_marginals, np.hsplit(scores, 2))
    feature_count = A.shape[1]
    column_masks = fitted_output.encoder.column_index_by_feature == np.arange(input_count)[:, None]
    empty_mask = np.zeros((1, feature_count), dtype=bool)
    # Each mask selects the features that are taken from B.
    masks = np.vstack([empty_mask, ~empty_mask, column_masks, *([~column_masks] if pairs else [])])
    # Blocks are large, because some models have a high fixed cost for each call.
    block_count = min(len(masks), 1 + len(masks) * A.size // _SETTINGS.block_element_count)
    predictions = [
        predict_finite_mean(fitted_output, np.where(block[:, None], B, A).reshape(-1, feature_count))
        for block in np.array_split(masks, block_count)
    ]
    return np.concatenate(predictions).reshape(len(masks), point_count)


def _estimate_first_and_total_order(predictions: Floats) -> dict[str, Floats]:
    """Return the indices of each replicate in `predictions`, which scipy treats as separate outputs."""
    replicate_count, _, point_count = predictions.shape
    result = sobol_indices(
        func={"f_A": predictions[:, 0], "f_B": predictions[:, 1], "f_AB": predictions[:, 2:].swapaxes(0, 1)},
        n=point_count,
    )
    return {
        "first": result.first_order.reshape(replicate_count, -1),
        "total": result.total_order.reshape(replicate_count, -1),
    }


def _estimate_second_order(predictions: Floats) -> dict[str, Floats]:
    """Return the index of each pair i < j, for each replicate in `predictions`.

    V_ij is the covariance of the change in f(A) from B's column i and the change in f(B) from A's column j.
    """
    f_AB, f_BA = np.split(predictions[:, 2:], 2, axis=1)
    changes_a, changes_b = f_AB - predictions[:, :1], f_BA - predictions[:, 1:2]
    covariances = changes_a @ changes_b.swapaxes(1, 2) / predictions.shape[2]
    indices = (covariances + covariances.swapaxes(1, 2)) / 2 / (predictions[:, :2].var() or 1)
    i, j = np.triu_indices(indices.shape[1], 1)
    return {"second": indices[:, i, j]}
