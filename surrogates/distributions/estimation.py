"""The input distribution of an analysis: specified by the user, or estimated from the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._utils.arrays import Floats
from ..data.codes import convert_to_features, get_observed_codes
from ..data.encoding import FeatureEncoder
from ..data.training_data import TrainingData
from .copula import Copula
from .dependence import Dependence, find_dependence, select_independent_observations
from .joint import Inputs, InputsLike
from .quantile_tables import QuantileTable

DEFAULT_SIGNIFICANCE_LEVEL = 0.02  # the probability that independent inputs are classified as dependent


@dataclass(frozen=True)
class _EstimationSettings:
    """The tuning constants for estimating the dependence of the inputs.

    Attributes
    ----------
    max_row_count : int
        The size of the subsample that is tested for dependence and to which the copula is fitted.
    max_tied_column_count : int
        The number of columns, those with the most ties, for which conditional sampling accounts for ties.
    min_tie_probability : float
        Conditional sampling treats a column as continuous unless two draws are equal more often than this.
    """

    max_row_count: int = 5000
    max_tied_column_count: int = 12
    min_tie_probability: float = 0.05


_SETTINGS = _EstimationSettings()


def parse_inputs(encoder: FeatureEncoder, inputs: InputsLike | None) -> Inputs | None:
    """Return `inputs` in the column order of `encoder`, with categories converted to codes."""
    return None if inputs is None else Inputs.from_argument(inputs).matched(encoder)


@dataclass(frozen=True, repr=False)
class InputDistribution:
    """The joint distribution of a model's input columns.

    Attributes
    ----------
    encoder : FeatureEncoder
        The model's columns.
    marginals : list of QuantileTable
        The distribution of each column's codes.
    inputs : Inputs or None
        The specified distribution, or None for an estimated one. The remaining attributes describe an
        estimate.
    row_count : int
        The number of training rows that are independent observations.
    dependence : Dependence or None
        None if no dependence was detected.
    observations : ndarray or None
        The codes of a subsample of the independent observations, to which the copula is fitted.
    """

    encoder: FeatureEncoder
    marginals: list[QuantileTable]
    inputs: Inputs | None = None
    row_count: int = 0
    dependence: Dependence | None = None
    observations: Floats | None = None

    @classmethod
    def from_data(
        cls,
        data: TrainingData,
        inputs: InputsLike | None,
        significance_level: float = DEFAULT_SIGNIFICANCE_LEVEL,
    ) -> Self:
        """Return the distribution that `inputs` specifies, or estimate one from `data` if it is None.

        `significance_level` is the probability that independent inputs are classified as dependent.
        """
        encoder = data.encoder
        if specified := parse_inputs(encoder, inputs):
            return cls(encoder, list(map(QuantileTable.from_marginal, specified.marginals)), specified)
        codes = get_observed_codes(data)
        is_categorical = [categories is not None for categories in encoder.categories]
        marginals = list(map(QuantileTable.from_column, codes.T, is_categorical, strict=True))
        observations = select_independent_observations(codes, data.duplicate_labels)
        row_count = len(observations)
        subsample = observations[np.random.default_rng(0).permutation(row_count)[: _SETTINGS.max_row_count]]
        dependence = find_dependence(subsample, is_categorical, encoder.column_names, significance_level)
        return cls(encoder, marginals, None, row_count, dependence, subsample)

    def __repr__(self) -> str:
        if self.inputs is not None:
            return f"specified: {self.inputs}"
        description = (
            f"dependent inputs ({self.dependence.evidence})" if self.dependence else "independent inputs"
        )
        return f"estimated from {self.row_count:,} rows: {description}"

    @property
    def is_independent(self) -> bool:
        return self.dependence is None and (self.inputs is None or self.inputs.correlation is None)

    @cached_property
    def copula(self) -> Copula:
        if self.dependence is not None and self.observations is not None:
            return Copula.from_data(self.observations, self.dependence.is_dependent)
        correlation = None if self.inputs is None else self.inputs.correlation
        return Copula.from_correlation(np.eye(len(self.marginals)) if correlation is None else correlation)

    @cached_property
    def jump_scores_by_column(self) -> dict[int, Floats]:
        """For the dependent columns with the most ties, the normal scores at which the value changes."""
        if self.is_independent:
            return {}
        is_dependent = self.dependence.is_dependent if self.dependence else True
        tie_probabilities = np.array([marginal.tie_probability for marginal in self.marginals]) * is_dependent
        column_indices = np.argsort(-tie_probabilities, kind="stable")[: _SETTINGS.max_tied_column_count]
        return {
            int(index): self.marginals[index].scores[1:-1:2]
            for index in column_indices
            if tie_probabilities[index] > _SETTINGS.min_tie_probability
        }

    def apply_marginals(self, scores: Floats) -> Floats:
        """Return the features of the rows whose columns have the normal `scores`."""
        codes = np.empty(scores.shape)
        for index, marginal in enumerate(self.marginals):
            codes[:, index] = marginal(scores[:, index])
        return convert_to_features(self.encoder, codes)

    def transform_scores(self, scores: Floats) -> Floats:
        """Return features from independent normal `scores`. An estimated dependence is not applied."""
        return self.apply_marginals(scores if self.inputs is None else self.inputs.correlate_scores(scores))
