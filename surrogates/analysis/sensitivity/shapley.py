"""Shapley effects: an allocation of the output variance to inputs that may be dependent."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats
from ..._utils.interrupts import preserve_interrupts
from ...core.fitted_output import FittedOutput
from ...core.surrogate import Surrogate
from ...data.targets import OutputKey
from ...data.training_data import TrainingData
from ...distributions.copula import Copula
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
class _ShapleySettings:
    """The tuning constants of sampled Shapley effects.

    Attributes
    ----------
    max_default_point_count : int
        The largest sample if the user gives no `n`.
    max_permutation_count : int
        The permutations in a replicate. The points of each one form a low-discrepancy set by themselves.
    block_element_count : int
        The approximate rows times features in one call of the model.
    """

    max_default_point_count: int = 2**17
    max_permutation_count: int = 128
    block_element_count: int = 500_000


_SETTINGS = _ShapleySettings()


@preserve_interrupts()
def shapley(
    model: Surrogate,
    inputs: AnalysisInputs = None,
    *,
    n: int | None = None,
    output: OutputKey = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Compute the Shapley effects: each input's fraction of the output variance, allowing for dependence.

    The effects are exact for a polynomial model of independent inputs, and are sampled otherwise. Unless
    the model's own error estimate is small, the first call refits it on folds.

    Parameters
    ----------
    model : Surrogate
        A fitted model.
    inputs : list or dict of distributions, Inputs, or "rows", optional
        The input distribution. The default is `model.inputs`, or else an estimate from the training rows that
        includes their dependence. "rows" requests that estimate even if a search seems to have chosen them.
    n : int, optional
        The number of sample points, each of which costs d + 1 predictions. The default depends on the model.
    output : str or int, optional
        The name or index of the output, for a model with several.
    random_state : int or None, default=0
        The seed of the sample.

    Returns
    -------
    DataFrame
        One row for each input. The column `effect` sums to 1. `effect_error` is its standard error, from
        the model's own error and from sampling. It is omitted for the exact effects of an accurate model.
        `attrs["law"]` describes the input distribution.

    Raises
    ------
    ValueError
        If the model predicts held-out rows no better than their mean does, if a search chose the training
        rows and no `inputs` are given, or if `inputs` extends far beyond the training rows and the model is
        uncertain there.

    References
    ----------
    Owen, A. B. (2014). Sobol' indices and Shapley value. SIAM/ASA Journal on Uncertainty Quantification.

    Song, E., Nelson, B. L. and Staum, J. (2016). Shapley effects for global sensitivity analysis: Theory and
    computation. SIAM/ASA Journal on Uncertainty Quantification.

    Examples
    --------
    >>> import surrogates as sg
    >>> inputs = {"a": (-1, 1), "b": (-1, 1)}
    >>> X = sg.design(inputs, 32, method="sobol")
    >>> model = sg.PCE(solver="ols", degree=2).fit(X, X.a + 3 * X.a * X.b)
    >>> sg.shapley(model, inputs)["effect"].round(3).to_dict()
    {'a': 0.625, 'b': 0.375}
    """
    fitted_output, inputs = resolve_arguments(model, inputs, output)
    distribution = resolve_distribution(fitted_output, inputs)
    column_names = fitted_output.encoder.column_names
    point_count = choose_replicate_size(
        fitted_output, n, len(column_names) + 1, _SETTINGS.max_default_point_count
    )
    model_error = ModelError.from_fitted_output(fitted_output, distribution)
    if decomposition := fitted_output.decompose_variance(distribution):
        columns = {"effect": decomposition.compute_shapley_effects()}
    else:
        columns = _estimate_effects(fitted_output, distribution, point_count, random_state)
    table = pd.DataFrame(model_error.add_error_columns(columns), index=pd.Index(column_names, name="input"))
    table.attrs["law"] = repr(distribution)
    return table


def _estimate_effects(
    fitted_output: FittedOutput, distribution: InputDistribution, point_count: int, random_state: int | None
) -> dict[str, Floats]:
    """Return the sampled effects and their standard errors, by column name."""
    # Passing the copula fits it once, before the replicates start their threads.
    run_replicate = partial(
        _estimate_contributions, fitted_output, distribution, distribution.copula, point_count
    )
    contributions = np.array(run_replicates(run_replicate, fitted_output, random_state, "Shapley effects"))
    variance = contributions.sum(axis=1).mean()
    has_variance = is_nonconstant(variance, fitted_output.data.y.mean())
    fractions = contributions / variance if has_variance else 0 * contributions
    # An effect is nonnegative, but the estimate of a small one can be negative.
    effects = np.maximum(fractions.mean(axis=0), 0)
    effects /= effects.sum() or 1
    errors = compute_standard_error(fractions - fractions.sum(axis=1, keepdims=True) * effects)
    return {"effect": effects, "effect_error": errors}


def _estimate_contributions(
    fitted_output: FittedOutput,
    distribution: InputDistribution,
    copula: Copula,
    point_count: int,
    rng: np.random.Generator,
) -> Floats:
    """Return each input's mean reduction of the conditional variance, over random permutations."""
    input_count = len(distribution.marginals)
    permutation_count = min(_SETTINGS.max_permutation_count, point_count)
    permutations = np.argsort(sample_normal_scores(permutation_count // 2, input_count, rng), axis=1)
    permutations = np.stack([permutations, permutations[:, ::-1]], axis=1).reshape(-1, input_count)
    score_count = 2 * input_count + 2
    scores = sample_normal_scores(point_count, score_count, rng).reshape(permutation_count, -1, score_count)
    element_count = point_count * (input_count + 1) * len(fitted_output.encoder.column_index_by_feature)
    block_count = min(permutation_count, 1 + element_count // _SETTINGS.block_element_count)
    output_limits = _compute_output_limits(fitted_output.data, distribution)
    contributions = np.zeros(input_count)
    for block in np.array_split(np.arange(permutation_count), block_count):
        chains = copula.sample_conditional_chains(
            permutations[block],
            scores[block, :, ::2],
            scores[block, :, 1::2],
            distribution.jump_scores_by_column,
            rng,
        )
        X = distribution.apply_marginals(chains.reshape(-1, input_count))
        differences = np.clip(
            predict_finite_mean(fitted_output, X).reshape(chains.shape[:-1]), *output_limits
        )
        differences -= differences[..., -1:]
        # With independent inputs the reversed chain is also valid, so the product averages both directions.
        products = differences * differences[..., :1] if distribution.is_independent else differences**2
        reductions = -np.diff(products) / 2
        contributions += np.bincount(permutations[block].ravel(), reductions.sum(axis=1).ravel(), input_count)
    return contributions / point_count


def _compute_output_limits(data: TrainingData, distribution: InputDistribution) -> tuple[float, float]:
    """Return the limits to which predictions are clipped.

    An estimated copula extends slightly beyond the training rows, where extreme extrapolated values would
    dominate the variance.
    """
    if distribution.dependence is None:
        return -np.inf, np.inf
    return data.y.min() - data.output_std, data.y.max() + data.output_std
