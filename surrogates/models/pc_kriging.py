"""PC-Kriging: a Gaussian process around a sparse polynomial trend."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from .._utils.arrays import Floats, find_first_indices
from .._utils.parameter_checks import Auto, SearchValues, check_choice
from ..data.residual_weights import compute_residual_weights, compute_weighted_variance
from ..data.training_data import TrainingData
from ..distributions.joint import InputsLike
from ..gp.kernels import KernelLike
from ..gp.kriging_fit import KrigingFit
from ..gp.posterior import Posterior
from ..gp.search import KrigingOptions, OptimizerName, WarpOption, fit_posterior
from ..gp.trends import PolynomialTrend
from ..polynomials.extrapolation import generate_plausible_values
from ..polynomials.indices import MultiIndices
from ..polynomials.sparse.search import fit_expansion
from .kriging import Kriging


@dataclass(frozen=True)
class _TrendSearchSettings:
    """The tuning constants of the search over the number of trend terms.

    Attributes
    ----------
    term_fractions : tuple of float
        The numbers of terms to try, as fractions of the distinct rows.
    max_term_count : int
        The limit on the terms in the mode "optimal".
    min_sites_per_term, min_degrees_of_freedom : int
        The process needs degrees of freedom beyond those of the trend. The first limit applies to the mode
        "optimal", and the second to "sequential".
    term_penalty : float
        The coefficient of the terms per site in the log of the complexity penalty.
    max_mse_reduction : float
        A larger trend seldom divides the lower MSE of the expansion and of the best fit by more than this.
    """

    term_fractions: tuple[float, ...] = (0, 1 / 16, 1 / 8, 1 / 4, 1)
    max_term_count: int = 150
    min_sites_per_term: int = 2
    min_degrees_of_freedom: int = 3
    term_penalty: float = 8
    max_mse_reduction: float = 3.0


_SETTINGS = _TrendSearchSettings()


@dataclass(frozen=True, order=True)
class _Trial:
    """The fit with one trend. Trials are ordered by `score`, the expected mean squared error at new rows."""

    score: float
    held_out_mse: float
    noise_variance: float
    fit: KrigingFit = field(compare=False)


class PCKriging(Kriging):
    """Universal Kriging whose trend consists of the terms of a sparse polynomial chaos expansion.

    Parameters
    ----------
    mode : {"optimal", "sequential"}, default="optimal"
        "sequential" uses all the terms that the solver selects. "optimal" tries a few numbers of leading
        terms, starting with the constant alone, and keeps the trend with the best validation score.
    solver : {"lar", "omp", "bcs", "ols"}, default="lar"
        The solver that selects the terms, as for `PCE`.
    degree : "auto", int or iterable of int, default="auto"
        The degree of the expansion, or the degrees to search, as for `PCE`.
    q : "auto", float or iterable of float, default="auto"
        The exponent of the hyperbolic truncation, as for `PCE`.
    max_interaction : int, optional
        The maximum number of inputs in one term.
    inputs : Inputs, sequence or mapping of distributions, optional
        The input distribution for which the polynomials are orthonormal. By default it is estimated.
    kernel : str or Kernel, default="auto"
        The correlation function, as for `Kriging`.
    noise : "auto" or float, default="auto"
        The noise variance, as for `Kriging`.
    warp : "auto" or False, default="auto"
        Whether to estimate monotone warps, as for `Kriging`.
    optimizer : {"auto", "lbfgs", "cmaes"}, default="auto"
        The optimizer of the likelihood, as for `Kriging`.
    random_state : int or None, default=0
        The seed of CMA-ES, subsamples and folds.
    n_jobs : int, optional
        The number of cores. By default, all cores are used when that is faster.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    multi_indices_ : ndarray of int
        The degree of each trend term in each feature.
    trend_coef_ : ndarray
        The coefficients of those terms.
    length_scales_ : ndarray
        The length scale of each feature, in its units.
    noise_variance_ : float
        The variance of an observation about the function.

    References
    ----------
    R. Schöbi, B. Sudret and J. Wiart (2015). Polynomial-chaos-based Kriging. International Journal for
    Uncertainty Quantification 5(2).

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 3, 15)[:, None]
    >>> model = sg.PCKriging("sequential", solver="ols", degree=2).fit(X, np.sin(X[:, 0]))
    >>> model.multi_indices_.shape, model.predict([[1.0]]).round(2)
    ((3, 1), array([0.84]))
    """

    def __init__(
        self,
        mode: Literal["optimal", "sequential"] = "optimal",
        solver: Literal["lar", "omp", "bcs", "ols"] = "lar",
        degree: SearchValues[int] = "auto",
        q: SearchValues[float] = "auto",
        max_interaction: int | None = None,
        inputs: InputsLike | None = None,
        kernel: KernelLike = "auto",
        noise: Auto | float = "auto",
        warp: WarpOption = "auto",
        optimizer: OptimizerName = "auto",
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.mode = mode
        self.solver = solver
        self.degree = degree
        self.q = q
        self.max_interaction = max_interaction
        self.inputs = inputs
        self.kernel = kernel
        self.noise = noise
        self.warp = warp
        self.optimizer = optimizer
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.robust = robust

    @property
    def multi_indices_(self) -> MultiIndices:
        """The degree of each trend term in each input. The constant term is first."""
        return self._state.posterior.trend.indices.astype(int)

    @property
    def trend_coef_(self) -> Floats:
        """The coefficients of the orthonormal terms in `multi_indices_`."""
        return self.posterior_.rescale_trend_coefficients()

    def _fit(self, data: TrainingData) -> KrigingFit:
        check_choice("mode", self.mode, ("optimal", "sequential"))
        arguments = self.solver, self.degree, self.q, self.max_interaction, self.inputs, self.random_state
        sparse_fit = fit_expansion(data, *arguments, shrink="auto" if self.mode == "optimal" else False)
        basis, indices = sparse_fit.expansion.basis, sparse_fit.expansion.indices
        min_term_count, *larger_term_counts = self._list_term_counts(data, len(indices))
        options = self._create_options("constant").resolve_near_duplicates(data)
        best = self._fit_trial(data, options, PolynomialTrend(basis, indices[:min_term_count]))
        for term_count in larger_term_counts:
            expansion_mse = sparse_fit.loo_error * compute_weighted_variance(data.y, data.sample_weight)
            attainable_mse = max(
                min(expansion_mse, best.held_out_mse) / _SETTINGS.max_mse_reduction,
                min(expansion_mse, best.noise_variance),
            )
            if attainable_mse * _compute_complexity_penalty(term_count, best.fit.site_count) > best.score:
                break
            best = min(best, self._fit_trial(data, options, PolynomialTrend(basis, indices[:term_count])))
        return best.fit

    def _list_term_counts(self, data: TrainingData, available_count: int) -> list[int]:
        """Return the numbers of leading terms to try, out of `available_count`, in ascending order."""
        site_count = int(data.duplicate_labels.max()) + 1  # near-duplicate rows count once
        if self.mode == "sequential":
            return [max(min(available_count, site_count - _SETTINGS.min_degrees_of_freedom), 1)]
        max_count = max(
            min(available_count, site_count // _SETTINGS.min_sites_per_term, _SETTINGS.max_term_count), 1
        )
        distinct_row_count = len(np.unique(data.X, axis=0))
        return sorted(
            {
                int(np.clip(fraction * distinct_row_count, 1, max_count))
                for fraction in _SETTINGS.term_fractions
            }
        )

    def _fit_trial(self, data: TrainingData, options: KrigingOptions, trend: PolynomialTrend) -> _Trial:
        posterior, sites = fit_posterior(data, replace(options, trend=trend))
        fit = KrigingFit.from_posterior(data, posterior, sites.site_index_by_row)
        group_labels = data.group_labels[find_first_indices(sites.site_index_by_row)]
        errors = data.y - posterior.predict_held_out(group_labels)[sites.site_index_by_row]
        noise_variance = self.copy_with_state(data, fit).noise_variance_
        row_variances = (
            data.noise_variance if data.sample_weight is None else noise_variance / data.sample_weight
        )
        mse = float(np.mean((errors * compute_residual_weights(errors, row_variances)) ** 2))
        penalty = _compute_complexity_penalty(len(trend.indices), fit.site_count)
        score = mse * penalty + _estimate_overshoot_mse(posterior, data)
        return _Trial(score, mse, min(noise_variance, mse), fit)


def _compute_complexity_penalty(term_count: int, site_count: int) -> float:
    """Return the factor that corrects a held-out MSE for the bias of selecting the terms on all rows."""
    return float(np.exp(_SETTINGS.term_penalty * term_count / site_count))


def _estimate_overshoot_mse(posterior: Posterior, data: TrainingData) -> float:
    """Return the MSE from oscillations in gaps and just beyond the rows, which no held-out row measures.

    The error of a prediction is its distance from the range of the outputs, up to its standard deviation.
    """
    values = generate_plausible_values(data.X, data.groups)
    # Each probe is a training row with one feature replaced, so dependent features stay near the data.
    probes = np.resize(data.X, values.shape)
    row_indices = np.arange(len(probes))
    feature_indices = row_indices % data.X.shape[1]
    probes[row_indices, feature_indices] = values[row_indices, feature_indices]
    mean, std = posterior.predict_mean_std(probes, False)
    overshoot = np.abs(mean - mean.clip(data.y.min(), data.y.max()))
    return float(np.mean(np.minimum(overshoot, std) ** 2))
