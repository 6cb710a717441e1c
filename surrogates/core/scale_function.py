"""How the size of held-out errors varies between rows: a sparse log-linear regression of their magnitudes."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from .._utils.arrays import Floats, Ints


@dataclass(frozen=True)
class _RegressionSettings:
    """The tuning constants of the regression.

    Attributes
    ----------
    degree : int
        The degree of the polynomials in the rank of each covariate.
    min_statistic, statistic_per_degree : float
        A term is added if its score statistic exceeds the first, plus the second for each degree above 1,
        plus twice the log of the number of covariates that are tested with it.
    rows_per_term, max_term_count : int
        The limits on the number of terms.
    max_relative_magnitude : float
        The limit on a magnitude over its fitted mean, which bounds the influence of one row.
    min_dispersion : float
        The squared coefficient of variation of the magnitude of a normal error.
    step_count : int
        The steps of Fisher scoring after each added term.
    knot_count : int
        The number of quantiles that represent the ranks of a covariate.
    """

    degree: int = 4
    min_statistic: float = 3.5
    statistic_per_degree: float = 2.0
    rows_per_term: int = 20
    max_term_count: int = 12
    max_relative_magnitude: float = 6.0
    min_dispersion: float = np.pi / 2 - 1
    step_count: int = 8
    knot_count: int = 33


_SETTINGS = _RegressionSettings()


@dataclass(frozen=True)
class _RankBasis:
    """The terms of one covariate: its clipped value, and Legendre polynomials of its rank."""

    knots: Floats
    ranks: Floats

    @classmethod
    def from_values(cls, values: Floats) -> _RankBasis:
        quantiles = np.quantile(values, np.linspace(0, 1, _SETTINGS.knot_count))
        knots, first_indices, counts = np.unique(quantiles, return_index=True, return_counts=True)
        return cls(knots, (2 * first_indices + counts - 1) / (_SETTINGS.knot_count - 1) - 1)

    def evaluate_terms(self, values: Floats) -> Floats:
        terms: Floats = legvander(np.interp(values, self.knots, self.ranks), _SETTINGS.degree).astype(float)
        terms[:, 0] = np.interp(values, self.knots[[0, -1]], [-1, 1])
        return terms


@dataclass(frozen=True)
class ScaleFunction:
    """The expected magnitude of an error, as the exponential of a sum of terms in single covariates.

    Attributes
    ----------
    terms : list of (int, _RankBasis, ndarray)
        The index, the basis and the coefficients of each covariate that has an effect.
    intercept : float
        The constant of the sum.
    limits : tuple of float
        The range of the sum on the fitted rows, to which it is clipped.
    """

    terms: list[tuple[int, _RankBasis, Floats]]
    intercept: float
    limits: tuple[float, float]

    def compute_scales(self, covariates: Floats) -> Floats:
        log_scales = np.full(len(covariates), self.intercept)
        for index, basis, coefficients in self.terms:
            log_scales += basis.evaluate_terms(covariates[:, index]) @ coefficients
        return np.exp(log_scales.clip(*self.limits))


class ScaleRegression:
    """The candidate terms of `covariates`, whose column j is tested among `test_counts[j]` like it.

    `design_effect` is the number of rows that carry the information of one independent row.
    """

    def __init__(self, covariates: Floats, test_counts: Ints, design_effect: float) -> None:
        self._bases = [_RankBasis.from_values(column) for column in covariates.T]
        self._candidates = np.hstack(
            list(map(_RankBasis.evaluate_terms, self._bases, covariates.T, strict=True))
        )
        extra_degrees = np.maximum(np.arange(_SETTINGS.degree + 1) - 1, 0)
        penalties = 2 * np.log(test_counts)[:, None] + _SETTINGS.statistic_per_degree * extra_degrees
        self._thresholds = design_effect * (_SETTINGS.min_statistic + penalties.ravel())
        # The first 40 independent rows are reserved for the conformal quantile.
        self.max_term_count = min(
            int(len(covariates) / design_effect / _SETTINGS.rows_per_term) - 2, _SETTINGS.max_term_count
        )

    def fit_magnitudes(self, magnitudes: Floats) -> tuple[ScaleFunction, Floats]:
        """Return the function for `magnitudes`, and each row's scale as fitted without that row.

        It is a gamma regression with a log link and forward selection of the terms.
        """
        magnitudes = np.maximum(magnitudes, 1e-6 * np.median(magnitudes) + 1e-300)
        selected, design = list[int](), np.ones((len(magnitudes), 1))
        coefficients = np.log(np.mean(np.minimum(magnitudes, np.quantile(magnitudes, 0.9)), keepdims=True))
        while True:
            directions, triangle = np.linalg.qr(design)
            for _ in range(_SETTINGS.step_count):
                residuals = _compute_residuals(magnitudes, design @ coefficients)
                coefficients = coefficients + np.linalg.solve(triangle, residuals @ directions)
            residuals = _compute_residuals(magnitudes, design @ coefficients)
            candidates = self._candidates - directions @ (directions.T @ self._candidates)
            dispersion = max(float(residuals.var()), _SETTINGS.min_dispersion)
            statistics = (residuals @ candidates) ** 2 / (dispersion * (np.sum(candidates**2, axis=0) + 0.1))
            best = int(np.argmax(statistics - self._thresholds))
            if statistics[best] <= self._thresholds[best] or len(selected) >= self.max_term_count:
                break
            selected.append(best)
            design, coefficients = (
                np.column_stack([design, self._candidates[:, best]]),
                np.append(coefficients, 0),
            )
        log_scales, all_coefficients = design @ coefficients, np.zeros(len(self._thresholds))
        all_coefficients[selected] = coefficients[1:]
        terms = [
            (index, self._bases[index], row)
            for index, row in enumerate(all_coefficients.reshape(len(self._bases), -1))
            if row.any()
        ]
        # The intercept's share of the leverage is omitted, because the conformal quantile replaces it.
        leverages = np.minimum(np.sum(directions[:, 1:] ** 2, axis=1), 0.5)
        held_out_scales = np.exp(log_scales - residuals * leverages / (1 - leverages))
        return ScaleFunction(terms, coefficients[0], (log_scales.min(), log_scales.max())), held_out_scales


def _compute_residuals(magnitudes: Floats, log_scales: Floats) -> Floats:
    return np.exp(np.minimum(np.log(magnitudes) - log_scales, np.log(_SETTINGS.max_relative_magnitude))) - 1
