"""The distribution of the output: its moments, quantiles and probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from ..._utils.arrays import Floats
from ..._utils.interrupts import preserve_interrupts
from ..._utils.parameter_checks import check_fraction
from ..._utils.summary import Summary, format_summary
from ...core.fitted_output import FittedOutput
from ...core.surrogate import Surrogate
from ...data.targets import OutputKey
from ...distributions.estimation import InputDistribution
from ..errors import UnreliableResultError
from ..held_out_error import estimate_relative_error_without_refit
from ..input_distribution import AnalysisInputs, collect_input_rows, resolve_distribution
from ..sampling import (
    REPLICATE_COUNT,
    choose_replicate_size,
    compute_standard_error,
    predict_finite_mean,
    resolve_arguments,
    run_replicates,
    sample_normal_scores,
)
from .bounds import Bounds, compute_clopper_pearson_bounds
from .discounted_region import DiscountedRegion
from .error_band import ErrorBand
from .event import Event
from .subset_simulation import MIN_PROBABILITY, run_subset_simulation


@dataclass(frozen=True)
class _PropagationSettings:
    """The tuning constants of uncertainty propagation.

    Attributes
    ----------
    max_default_point_count, max_default_element_count : int
        The largest sample if the user gives no `n`, in points and in points times columns.
    budget_per_point : int
        The predictions that are budgeted for each point of a default sample.
    min_replicate_size : int
        The fewest points in a replicate of any estimate.
    min_event_point_count : int
        With fewer sample points in an event, subset simulation is more accurate than the plain sample.
    subset_size_divisor : int
        The ratio of the sample size to the size of a level of subset simulation.
    band_size_divisor : int
        The same ratio for the error band, whose evaluation costs about this many predictions.
    max_band_replicate_size : int
        The most points in a replicate on which the error band is evaluated.
    min_tail_row_count : int
        The expected training rows inside and outside an event that an estimated distribution must have.
    min_common_probability : float
        An event is rare if it has a lower probability, and fewer than `min_tail_row_count` expected rows.
    max_bounds_ratio : float
        A rare event has no point estimate if its surrogate bounds differ by a larger factor.
    negligible_probability : float
        An estimate of zero is accepted if its upper bound is below this.
    output_tolerance : float
        The error, relative to the output's standard deviation, that is ignored in a quantile and in the limit
        of an event whose estimate is zero.
    max_exact_error : float
        A model with a smaller relative mean squared error is exact, so its estimates need no check.
    """

    max_default_point_count: int = 2**20
    max_default_element_count: int = 2**22
    budget_per_point: int = 2
    min_replicate_size: int = 64
    min_event_point_count: int = 500
    subset_size_divisor: int = 2
    band_size_divisor: int = 8
    max_band_replicate_size: int = 4096
    min_tail_row_count: int = 3
    min_common_probability: float = 0.01
    max_bounds_ratio: float = 100.0
    negligible_probability: float = 1e-9
    output_tolerance: float = 0.1
    max_exact_error: float = 1e-20


_SETTINGS = _PropagationSettings()
_CHECK_LEVEL = 0.95  # the default level of `bounds`, so that the check shares its cached result


@preserve_interrupts()
def propagate(
    model: Surrogate,
    inputs: AnalysisInputs = None,
    *,
    n: int | None = None,
    output: OutputKey = None,
    random_state: int | None = 0,
) -> Propagation:
    """Compute the distribution of a model's prediction for random inputs. It excludes measurement noise.

    Parameters
    ----------
    model : Surrogate
        A fitted model.
    inputs : list or dict of distributions, Inputs, or "rows", optional
        The input distribution. The default is `model.inputs`, or else an estimate from the training rows that
        includes their dependence. "rows" requests that estimate even if a search seems to have chosen them.
    n : int, optional
        The number of sample points. Each level of subset simulation has half as many. The default depends on
        the model.
    output : str or int, optional
        The name or index of the output, for a model with several.
    random_state : int or None, default=0
        The seed of the samples.

    Returns
    -------
    Propagation
        The moments, with methods for quantiles, probabilities and their bounds.

    Raises
    ------
    ValueError
        If a search chose the training rows and no `inputs` are given, or if `inputs` extends far beyond the
        training rows and the model is uncertain there.

    References
    ----------
    Au, S.-K. and Beck, J. L. (2001). Estimation of small failure probabilities in high dimensions by subset
    simulation. Probabilistic Engineering Mechanics.

    Papaioannou, I., Betz, W., Zwirglmaier, K. and Straub, D. (2015). MCMC algorithms for subset simulation.
    Probabilistic Engineering Mechanics.

    Examples
    --------
    >>> import surrogates as sg
    >>> from scipy import stats
    >>> inputs = {"a": stats.norm(1, 3), "b": stats.norm(2, 4)}
    >>> X = sg.design(inputs, 32, method="sobol")
    >>> result = sg.propagate(sg.PCE(degree=1).fit(X, X.a + X.b), inputs)
    >>> round(result.mean, 3), round(result.std, 3)
    (3.0, 5.0)
    """
    fitted_output, inputs = resolve_arguments(model, inputs, output)
    max_default_count = min(
        _SETTINGS.max_default_point_count,
        _SETTINGS.max_default_element_count // len(fitted_output.encoder.column_names),
    )
    replicate_size = choose_replicate_size(fitted_output, n, _SETTINGS.budget_per_point, max_default_count)
    distribution = resolve_distribution(fitted_output, inputs)
    return Propagation(fitted_output, distribution, replicate_size, random_state)


class Propagation:
    """The distribution of a model's prediction: the result of `propagate`.

    Attributes
    ----------
    mean, variance, std : float
        The mean, the variance and the standard deviation of the prediction.
    exact : bool
        Whether the moments were computed from the model's coefficients, and not from the sample.
    law : InputDistribution
        The input distribution. Its `repr` describes it. `law.inputs` is the specified `Inputs`, or None if
        the distribution was estimated from the training rows.
    samples : ndarray
        The predictions at a sample of the input distribution.
    output_name : str
        The name of the output.

    Examples
    --------
    >>> import surrogates as sg
    >>> X = sg.design([(0, 1)], 16, method="sobol")
    >>> result = sg.propagate(sg.PCE(degree=1).fit(X, 10 * X[:, 0]), [(0, 1)], n=4096)
    >>> round(result.mean, 3), result.exact, result.samples.shape
    (5.0, True, (4096,))
    """

    def __init__(
        self,
        fitted_output: FittedOutput,
        distribution: InputDistribution,
        replicate_size: int,
        random_state: int | None,
    ) -> None:
        self.law, self.output_name = distribution, fitted_output.data.output_name
        self._fitted_output = fitted_output
        self._replicate_size, self._random_state = replicate_size, random_state
        self._estimate_by_event: dict[Event, tuple[float, float]] = {}
        self._band_probabilities_by_arguments: dict[tuple[Event, float, float], list[float]] = {}
        if decomposition := fitted_output.decompose_variance(distribution):
            self.mean, self.variance = decomposition.mean, decomposition.variance
        else:
            self.mean, self.variance = float(self.samples.mean()), float(self.samples.var())
        self.exact, self.std = decomposition is not None, math.sqrt(max(self.variance, 0))

    @cached_property
    def samples(self) -> Floats:
        """The predictions at a sample of the input distribution."""
        if self.law.dependence:
            return predict_finite_mean(self._fitted_output, self._sample_training_rows())
        return np.concatenate(self._run_replicates(lambda scores, _: self._predict_from_scores(scores)))

    @overload
    def quantile(self, p: float) -> float: ...
    @overload
    def quantile(self, p: Sequence[float] | Floats) -> Floats: ...
    def quantile(self, p: ArrayLike) -> float | Floats:
        """Estimate quantiles of the output. Extreme quantiles use subset simulation.

        Parameters
        ----------
        p : float or array-like
            Cumulative probabilities, at least 1e-12 away from 0 and 1.

        Returns
        -------
        float or ndarray
            The value below which the output lies with probability `p`, in the shape of `p`.

        Raises
        ------
        ValueError
            If the input distribution was estimated, and `p` lies beyond the extreme training rows. Also if
            `p` is extreme and the model is so uncertain there that the bounds of the probability beyond the
            quantile span more than two orders of magnitude.

        Examples
        --------
        >>> import surrogates as sg
        >>> X = sg.design([(0, 1)], 16, method="sobol")
        >>> result = sg.propagate(sg.PCE(degree=1).fit(X, 10 * X[:, 0]), [(0, 1)], n=4096)
        >>> result.quantile([0.25, 0.5]).round(1)
        array([2.5, 5. ])
        """
        if np.ndim(p):
            return np.reshape([self.quantile(probability) for probability in np.ravel(p)], np.shape(p))
        p = check_fraction("p", p)
        quantile, tail_probability = self._estimate_quantile(p), min(p, 1 - p)
        if self._is_rare(tail_probability):
            event = Event(quantile, None) if p < 0.5 else Event(None, quantile)
            self._check_bounds(f"The quantile for p={p:g}", event, tail_probability, has_tolerance=True)
        return quantile

    def _estimate_quantile(self, p: float) -> float:
        tail_probability, sign = min(p, 1 - p), 1 if p < 0.5 else -1
        row_count = self.law.row_count
        if self.law.inputs is None and tail_probability * (row_count + 1) < 1 - 1e-9:
            raise self._create_tail_error(f"p={p:g}", 1 / (row_count + 1))
        if self._is_sample_sufficient(tail_probability):
            return float(np.quantile(self.samples, p))
        if tail_probability < MIN_PROBABILITY:
            raise ValueError(f"p must be at least {MIN_PROBABILITY:g} away from 0 and 1, not {p!r}.")

        def estimate_quantile(scores: Floats, rng: np.random.Generator) -> float:
            subset = run_subset_simulation(
                lambda points: sign * self._predict_from_scores(points),
                scores,
                rng,
                -np.inf,
                tail_probability,
            )
            return sign * np.quantile(subset.margins, min(tail_probability / subset.subset_probability, 1))

        return float(np.mean(self._run_replicates(estimate_quantile, _SETTINGS.subset_size_divisor)))

    def probability(self, below: float | None = None, above: float | None = None) -> float:
        """Estimate the probability that the output is below or above a limit, down to about 1e-12.

        With both limits, the event is the interval between them if `above < below`, and otherwise both tails.
        A rare event is first checked with its bounds, which refit the model on folds.

        Parameters
        ----------
        below : float, optional
            The event is that the output is less than this value.
        above : float, optional
            The event is that the output is greater than this value.

        Returns
        -------
        float
            The probability of the event.

        Raises
        ------
        ValueError
            If the input distribution was estimated, and the event or its complement corresponds to fewer than
            3 training rows. Also if the event is rare and its bounds for the surrogate error span more than
            two orders of magnitude. `bounds` still gives the estimate and its bounds in the second case.

        Examples
        --------
        >>> import surrogates as sg
        >>> X = sg.design([(0, 1)], 16, method="sobol")
        >>> result = sg.propagate(sg.PCE(degree=1).fit(X, 10 * X[:, 0]), [(0, 1)], n=4096)
        >>> round(result.probability(above=2, below=5), 2), round(result.probability(below=2, above=5), 2)
        (0.3, 0.7)
        """
        event = Event.from_limits(below, above)
        probability = self._get_estimate(event)[0]
        if self._is_rare(probability) or not (event.compute_margins(self._fitted_output.data.y) < 0).any():
            self._check_bounds("The probability", event, probability, has_tolerance=not probability)
        return probability

    def bounds(self, below: float | None = None, above: float | None = None, level: float = 0.95) -> Bounds:
        """Estimate a probability with confidence bounds. The first call refits the model on folds.

        Parameters
        ----------
        below, above : float, optional
            The limits of the event, as for `probability`.
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        Bounds
            The probability, with bounds for the sampling error, for the surrogate error, and for both.

        Examples
        --------
        >>> import surrogates as sg
        >>> X = sg.design([(0, 1)], 16, method="sobol")
        >>> bounds = sg.propagate(sg.PCE(degree=1).fit(X, 10 * X[:, 0]), [(0, 1)], n=4096).bounds(above=8)
        >>> round(bounds.low, 1), round(bounds.high, 1)
        (0.2, 0.2)
        """
        event, level = Event.from_limits(below, above), check_fraction("level", level)
        probability, standard_error = self._get_estimate(event)
        half_width = float(stdtrit(REPLICATE_COUNT - 1, (1 + level) / 2)) * standard_error
        surrogate_bounds = self._compute_surrogate_bounds(event, probability, level)

        def add_sampling_error(low: float, high: float) -> tuple[float, float]:
            low, high = low * max(1 - half_width / probability, 0) if low else 0.0, high + half_width
            if self.law.inputs is None:
                # An estimated distribution is itself a finite sample of the true one.
                low, high = compute_clopper_pearson_bounds(low, high, self.law.row_count, level)
            return float(low), float(min(high, 1))

        sampling_bounds = add_sampling_error(probability, probability)
        return Bounds(probability, *add_sampling_error(*surrogate_bounds), sampling_bounds, surrogate_bounds)

    def __repr__(self) -> str:
        return str(self._create_summary())

    def _repr_html_(self) -> str:
        return self._create_summary().to_html()

    def _create_summary(self) -> Summary:
        method = "exact for the model" if self.exact else f"from {len(self.samples):,} predictions"
        fields = {
            "Input distribution": repr(self.law),
            "Mean": f"{self.mean:.6g} ({method})",
            "Standard deviation": f"{self.std:.4g}",
        }
        return format_summary(f"The distribution of {self.output_name}", fields)

    def _get_estimate(self, event: Event) -> tuple[float, float]:
        """Return the cached probability of `event` and its standard error."""
        if event not in self._estimate_by_event:
            self._estimate_by_event[event] = self._estimate_probability(event)
        return self._estimate_by_event[event]

    def _estimate_probability(self, event: Event) -> tuple[float, float]:
        is_in_event = event.compute_margins(self.samples) < 0
        fraction, row_count = float(is_in_event.mean()), self.law.row_count
        tail_row_count = min(fraction, 1 - fraction) * row_count
        if self.law.inputs is None and tail_row_count < _SETTINGS.min_tail_row_count - 1e-9:
            raise self._create_tail_error(
                f"The probability of {self.output_name} {event}", _SETTINGS.min_tail_row_count / row_count
            )
        if self.law.dependence:
            return fraction, 0.0
        if not self._is_sample_sufficient(fraction):
            return self._estimate_small_probability(event)
        standard_error = compute_standard_error(is_in_event.reshape(REPLICATE_COUNT, -1).mean(axis=1))
        return fraction, math.hypot(standard_error, 1 / len(is_in_event))

    def _estimate_small_probability(self, event: Event) -> tuple[float, float]:
        def run_replicate(scores: Floats, rng: np.random.Generator) -> tuple[float, float]:
            subset = run_subset_simulation(
                lambda points: event.compute_margins(self._predict_from_scores(points)), scores, rng
            )
            return subset.estimate_probability(), subset.estimate_nominal_error()

        results = self._run_replicates(run_replicate, _SETTINGS.subset_size_divisor)
        estimates, nominal_errors = np.array(results).T
        # The variance of a few skewed estimates is often too low, so the nominal error is a lower bound.
        min_standard_error = nominal_errors.mean() / REPLICATE_COUNT**0.5
        return float(estimates.mean()), float(max(compute_standard_error(estimates), min_standard_error))

    def _is_rare(self, probability: float) -> bool:
        """Return whether an event of this `probability` is too rare for the training rows to confirm it."""
        expected_row_count = probability * len(self._fitted_output.data)
        return probability < _SETTINGS.min_common_probability and (
            expected_row_count < _SETTINGS.min_tail_row_count
        )

    def _check_bounds(self, quantity: str, event: Event, probability: float, has_tolerance: bool) -> None:
        """Raise if the surrogate bounds of the `probability` of `event` span orders of magnitude.

        With `has_tolerance`, errors that are small relative to the output's standard deviation are ignored.
        """
        fitted_output = self._fitted_output
        is_exact = estimate_relative_error_without_refit(fitted_output) <= _SETTINGS.max_exact_error
        if is_exact and self._discounted_region is None:
            return
        try:
            self._error_band.compute_multiplier(_CHECK_LEVEL)
        except ValueError:  # settings that need every row cannot be refitted on folds
            return
        tolerance = has_tolerance * _SETTINGS.output_tolerance * fitted_output.data.output_std
        low, high = self._compute_surrogate_bounds(event, probability, _CHECK_LEVEL, tolerance)
        if high <= max(_SETTINGS.max_bounds_ratio * low, _SETTINGS.negligible_probability):
            return
        remedy = "Add runs near the limit with suggest(model, n, 'threshold', threshold=..., inputs=...)."
        if self._discounted_region is not None:
            remedy += " The discounted rows that summary() lists count as possible failures, so check them."
        raise UnreliableResultError(
            f"{quantity} is unreliable, because the model's own error allows probabilities from {low:.2g} to "
            f"{high:.2g} for {self.output_name} {event}. bounds({event.format_arguments()}) gives the "
            f"estimate with its bounds. {remedy}"
        )

    def _compute_surrogate_bounds(
        self, event: Event, probability: float, level: float, tolerance: float = 0.0
    ) -> tuple[float, float]:
        """Return the bounds around the estimate `probability` for an error band narrowed by `tolerance`."""
        arguments = (event, level, tolerance)
        if arguments not in self._band_probabilities_by_arguments:
            low, center, high = self._estimate_band_probabilities(*arguments)
            high += self._estimate_discounted_probability(event)
            self._band_probabilities_by_arguments[arguments] = [low, center, high]
        low, center, high = self._band_probabilities_by_arguments[arguments]
        return probability * low / center if center else 0.0, min(probability + high - center, 1.0)

    def _estimate_discounted_probability(self, event: Event) -> float:
        """Return the probability of the region nearest to the discounted rows, less its part in `event`."""
        if (region := self._discounted_region) is None:
            return 0.0

        def compute_fraction(X: Floats) -> float:
            is_outside_event = event.compute_margins(predict_finite_mean(self._fitted_output, X)) >= 0
            return float(np.mean((region.compute_margins(X) < 0) & is_outside_event))

        def run_replicate(scores: Floats, rng: np.random.Generator) -> float:
            subset = run_subset_simulation(
                lambda points: region.compute_margins(self.law.transform_scores(points)), scores, rng
            )
            return subset.subset_probability * compute_fraction(self.law.transform_scores(subset.scores))

        if self.law.dependence:
            return compute_fraction(self._sample_training_rows())
        return float(np.mean(self._run_replicates(run_replicate, _SETTINGS.subset_size_divisor)))

    def _estimate_band_probabilities(self, event: Event, level: float, tolerance: float) -> list[float]:
        """Return the lowest, the central and the highest probability of `event` within the error band.

        All three are estimated on common points.
        """
        band, multiplier = self._error_band, self._error_band.compute_multiplier(level)

        def compute_margins(X: Floats) -> Floats:
            mean, half_width = band.predict_mean_half_width(X, multiplier)
            return event.compute_margins(mean) + np.outer([1, 0, -1], np.maximum(half_width - tolerance, 0))

        def run_replicate(scores: Floats, rng: np.random.Generator) -> Floats:
            subset = run_subset_simulation(
                lambda points: compute_margins(self.law.transform_scores(points))[2], scores, rng
            )
            margins = compute_margins(self.law.transform_scores(subset.scores))
            return subset.subset_probability * np.mean(margins < 0, axis=1)

        if self.law.dependence:
            X = self._sample_training_rows(_SETTINGS.band_size_divisor)
            return np.mean(compute_margins(X) < 0, axis=1).tolist()
        divisor = max(_SETTINGS.band_size_divisor, self._replicate_size // _SETTINGS.max_band_replicate_size)
        return np.mean(self._run_replicates(run_replicate, divisor), axis=0).tolist()

    @cached_property
    def _discounted_region(self) -> DiscountedRegion | None:
        return DiscountedRegion.from_fitted_output(self._fitted_output)

    @cached_property
    def _error_band(self) -> ErrorBand:
        return ErrorBand.from_fitted_output(self._fitted_output)

    def _is_sample_sufficient(self, probability: float) -> bool:
        """Return whether `samples` resolves an event of this `probability`, without subset simulation."""
        return self.law.inputs is None or probability * len(self.samples) >= _SETTINGS.min_event_point_count

    def _create_tail_error(self, quantity: str, min_probability: float) -> ValueError:
        """Return the error for a `quantity` that an estimated input distribution cannot resolve."""
        return ValueError(
            f"{quantity} involves a tail probability below {min_probability:.3g}, the smallest that an input "
            f"distribution estimated from {self.law.row_count:,} rows supports. Pass the distribution as "
            "propagate(model, inputs=...)."
        )

    def _sample_training_rows(self, size_divisor: int = 1) -> Floats:
        """Return training rows as a sample of dependent inputs, since a copula violates their constraints."""
        row_count = REPLICATE_COUNT * self._replicate_size // size_divisor
        return collect_input_rows(self._fitted_output).subsample(row_count, self._random_state).X

    def _predict_from_scores(self, scores: Floats) -> Floats:
        return predict_finite_mean(self._fitted_output, self.law.transform_scores(scores))

    def _run_replicates[Result](
        self, function: Callable[[Floats, np.random.Generator], Result], size_divisor: int = 1
    ) -> list[Result]:
        """Call `function` on the normal scores of each replicate, whose size is divided by `size_divisor`."""
        point_count = max(self._replicate_size // size_divisor, _SETTINGS.min_replicate_size)

        def run_replicate(rng: np.random.Generator) -> Result:
            return function(sample_normal_scores(point_count, len(self.law.marginals), rng), rng)

        return run_replicates(run_replicate, self._fitted_output, self._random_state, "Propagating")
