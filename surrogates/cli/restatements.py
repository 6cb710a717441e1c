"""Detection of inputs that restate a target, such as its replicates or its value in another unit.

A close relation to the target is not sufficient evidence, because a simulator's output can be a monotone
function of one true input, or the mean of several. Each rule therefore also requires a property that true
inputs lack.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict

from .._utils.arrays import Floats
from .name_matching import split_words

# Single letters are units only in brackets, because "E_m" and "E_c" are different quantities.
_BRACKETED_UNIT_PATTERN = re.compile(r"[(\[](.|°.|[^\W\d]+(/\w+)+)[)\]]")
_REPLICATE_NUMBER_PATTERN = re.compile(r"(?<=[^\W\d]{3}) ?[1-9]\b")
_MODIFIER_PATTERN = re.compile(
    "mean|average|avg|median|rep|replicate|copy|round|rounded|log|log2|log10|ln|sqrt|scaled|normalized|#"
    "|[kmg]?pa|[pk]si|bar|kn|lbf?|kip|kg|[mcu]m|inch(es)?|ft|k?hz|kwh?|mw|kj|deg[cf]?|rad|celsius|fahrenheit"
    "|kelvin|percent|pct"
)
_SCATTER_WORD_SETS = [
    set(words.split()) for words in ("std", "sd", "stdev", "stddev", "std dev", "standard deviation", "cov")
]


@dataclass(frozen=True)
class _DetectionSettings:
    """The tuning constants of restatement detection.

    Attributes
    ----------
    min_row_count : int
        The smallest number of rows in which a relation is unlikely to be a coincidence.
    max_row_count : int
        The size of the random sample of rows that is examined, which bounds the time.
    min_rank_correlation : float
        The smallest absolute Spearman correlation of a restatement with the target, unless it is a replicate.
    min_concordance : float
        The smallest absolute Goodman-Kruskal gamma of a monotone function. It ignores the ties that rounding
        causes, and the margin below 1 allows for a few mistyped values.
    min_prediction_correlation : float
        The smallest correlation of held-out predictions with a column that counts as predictable.
    tree_count : int
        The number of trees in the nonlinear model that tests whether a column is predictable.
    significance_level : float
        The level of each statistical test.
    max_replicate_count : int
        The largest number of replicate columns that is found among other columns of the target's magnitude.
    max_mean_error : float
        The largest difference between the target and the mean of its replicates that rounding of the target
        does not explain, as a fraction of their scatter.
    max_rounding_error : float
        The largest rounding error of the target, as a fraction of its standard deviation.
    min_matching_fraction : float
        The smallest fraction of rows within that difference. In the others, an outlier may have been omitted.
    """

    min_row_count: int = 8
    max_row_count: int = 400
    min_rank_correlation: float = 0.9
    min_concordance: float = 0.95
    min_prediction_correlation: float = 0.5
    tree_count: int = 50
    significance_level: float = 1e-3
    max_replicate_count: int = 12
    max_mean_error: float = 0.1
    max_rounding_error: float = 0.1
    min_matching_fraction: float = 0.8


_SETTINGS = _DetectionSettings()


def find_restatements(frame: pd.DataFrame, target: pd.Series, input_names: list[str]) -> dict[str, str]:
    """Return the evidence for each of `input_names` that restates `target`, by name.

    `frame` has all columns in the order of the file, because an excluded replicate is evidence too.
    """
    frame = frame.sample(min(len(frame), _SETTINGS.max_row_count), random_state=0)
    target = target.loc[frame.index]
    if len(input_names) < 2 or target.nunique() < 2:
        return {}
    numbers = frame.drop(columns=target.name).select_dtypes(["integer", "floating"]).astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    numbers = numbers.loc[:, (numbers.count() >= _SETTINGS.min_row_count) & (numbers.nunique() > 1)]
    # Unlike `corrwith`, `corr` gives NaN without a warning where the target is constant in the common rows.
    correlations = {name: pd.concat([numbers[name], target], axis=1).corr("spearman") for name in numbers}
    correlated_names = [
        name for name in numbers if abs(correlations[name].iloc[0, 1]) >= _SETTINGS.min_rank_correlation
    ]

    reasons = _find_transforms(frame, target, numbers[correlated_names], input_names)
    stem = _extract_stem(str(target.name))
    namesakes = [name for name in numbers if stem and _extract_stem(name) == stem]
    if len(namesakes) < numbers.shape[1]:  # Generic names, such as "Column 1", are no evidence.
        reason = "the same name apart from a unit or modifier, and a high rank correlation"
        reasons |= {name: reason for name in namesakes if name in correlated_names}
    reasons |= dict.fromkeys(_find_replicates(numbers, target), "replicates whose average is the target")
    return {name: reasons[name] for name in input_names if name in reasons}


def is_scatter_name(name: str, target_name: str) -> bool:
    """Return whether `name` denotes the scatter of the target, as "Strength (Std)" does for "Strength"."""
    stem, target_stem = _extract_stem(name), _extract_stem(target_name)
    return bool(target_stem) and target_stem <= stem and stem - target_stem in _SCATTER_WORD_SETS


def _extract_stem(name: str) -> set[str]:
    """Return the words of `name` without units, transforms and replicate numbers."""
    text = re.sub("(?i)[kmg]pa", " ", _BRACKETED_UNIT_PATTERN.sub(" ", name))
    words = [word for word in split_words(text) if not _MODIFIER_PATTERN.fullmatch(word)]
    return set(_REPLICATE_NUMBER_PATTERN.sub("", " ".join(words)).split())


def _find_transforms(
    frame: pd.DataFrame, target: pd.Series, candidates: pd.DataFrame, input_names: list[str]
) -> dict[str, str]:
    """Return the evidence for each input in `candidates` that is a monotone transform of `target`."""
    names = [name for name in candidates if name in input_names and _is_monotone(candidates[name], target)]
    if not names:
        return {}
    # If the other inputs explain what a column leaves unexplained, that column is a dominant true input.
    others = frame[input_names].drop(columns=names)
    names = [
        name
        for name in names
        if not _is_predictable(_compute_rank_residuals(candidates[name], target), others, RidgeCV())
    ]
    others = frame[input_names].drop(columns=names)
    # An input that alone determines the target is independent of the other inputs, and a transform is not.
    models = RidgeCV(), ExtraTreesRegressor(_SETTINGS.tree_count, min_samples_leaf=2, random_state=0)
    if names and any(_is_predictable(target.rank(), others, model) for model in models):
        return dict.fromkeys(names, "a monotone function of the target that the other inputs predict")
    following_names = [name for name in frame.loc[:, target.name :] if name in input_names]
    if set(following_names) <= set(names) and len(following_names) < len(input_names):
        reason = "a monotone function of the target that follows it, while the other inputs precede it"
        return dict.fromkeys(following_names, reason)
    return {}


def _compute_rank_residuals(column: pd.Series, target: pd.Series) -> pd.Series:
    """Return the rank of `target` minus the rank that `column` implies, where `column` has a value."""
    column_ranks, target_ranks = column.dropna().rank(), target[column.notna()].rank()
    return target_ranks - np.sign(target_ranks.cov(column_ranks)) * column_ranks


def _is_monotone(column: pd.Series, target: pd.Series) -> bool:
    """Return whether nearly all untied pairs of rows are concordant, or nearly all are discordant."""
    x, y = column.dropna().to_numpy(), target[column.notna()].to_numpy()
    signs = np.sign(x[:, None] - x) * np.sign(y[:, None] - y)
    return bool(abs(signs.sum()) >= _SETTINGS.min_concordance * np.count_nonzero(signs))


def _is_predictable(values: pd.Series, inputs: pd.DataFrame, model: BaseEstimator) -> bool:
    """Return whether the held-out predictions of `model` correlate significantly with `values`."""
    if inputs.empty:
        return False
    features = pd.get_dummies(inputs).rank(pct=True).fillna(0.5)
    # A repeated row would be predicted from its copy.
    rows = np.unique(np.column_stack([features.loc[values.index], values]), axis=0)
    X, y = rows[:, :-1], rows[:, -1]
    if len(y) < _SETTINGS.min_row_count or not np.ptp(y):
        return False
    predictions = cross_val_predict(model, X, y, cv=KFold(shuffle=True, random_state=0))
    if not np.ptp(predictions):
        return False
    correlation, p_value = stats.pearsonr(predictions, y, alternative="greater")
    return bool(
        correlation >= _SETTINGS.min_prediction_correlation and p_value < _SETTINGS.significance_level
    )


def _find_replicates(numbers: pd.DataFrame, target: pd.Series) -> list[str]:
    """Return the columns of `numbers` that agree with each other and whose mean or median is `target`."""
    distances = numbers.sub(target, axis=0).abs().median()
    candidates = numbers.loc[:, distances < target.std()]
    values, count = candidates.to_numpy(), candidates.shape[1]
    # Replicates are adjacent among the candidates, so it suffices to try slices.
    for length in [count, *range(min(count - 1, _SETTINGS.max_replicate_count), 1, -1)] if count > 1 else []:
        for start in range(count - length + 1):
            if _are_replicates(values[:, start : start + length], target.to_numpy()):
                return list(candidates.columns[start : start + length])
    return []


def _are_replicates(values: Floats, target: Floats) -> bool:
    has_several = np.isfinite(values).sum(axis=1) > 1
    if has_several.sum() < _SETTINGS.min_row_count:
        return False
    # The step of a target with few values, such as a count, is no rounding step.
    rounding_error = min(np.diff(np.unique(target)).min() / 2, _SETTINGS.max_rounding_error * target.std())
    values, target = values[has_several], target[has_several]
    scatter = np.median(np.nanstd(values, axis=1))
    tolerance = rounding_error + _SETTINGS.max_mean_error * scatter
    errors = (np.abs(average(values, axis=1) - target) for average in (np.nanmean, np.nanmedian))
    if all(np.mean(error <= tolerance) < _SETTINGS.min_matching_fraction for error in errors):
        return False
    # One-way ANOVA: independent inputs vary as much within a row as between rows, and replicates vary less.
    rows = (row[np.isfinite(row)] for row in values)
    return bool(scatter > 0 and stats.f_oneway(*rows).pvalue < _SETTINGS.significance_level)
