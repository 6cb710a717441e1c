"""A model that selects and combines the other models."""

import math
import time
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Floats
from .._utils.parameter_checks import is_auto, is_number
from ..core.built_in_surrogate import BuiltInSurrogate
from ..core.preparation import PreparationOptions
from ..core.surrogate import Surrogate
from ..data.parsing import TableLike
from ..data.training_data import TrainingData
from ..distributions.joint import InputsLike
from ..ensemble.weighted_average import Ensemble
from .auto_selection import fit_dense_ensemble, fit_large_ensemble
from .gaussian_process import MIN_LOG_INPUT_RATIO
from .kriging import Kriging
from .pce import PCE

_MAX_DENSE_SITE_COUNT = 2500
_MIN_TIME_BUDGET = 1e-9


@dataclass(frozen=True)
class _TimeBudgetSettings:
    """The tuning constants of a fit with a `time_budget`.

    Attributes
    ----------
    initial_row_count : int
        The size of the first subsample.
    min_growth, max_growth : float
        The range of the factor between successive sizes. A smaller factor is used only to reach all rows.
    max_dense_site_count : int
        The limit on the distinct rows of dense models. Beyond it, their fit time grows too fast to predict.
    """

    initial_row_count: int = 150
    min_growth: float = 1.5
    max_growth: float = 8.0
    max_dense_site_count: int = 600


_SETTINGS = _TimeBudgetSettings()


class AutoSurrogate(BuiltInSurrogate):
    """An ensemble of Gaussian processes and polynomial chaos expansions, weighted by inner validation.

    Parameters
    ----------
    time_budget : float, optional
        The time limit in seconds for the fit of each output. The model is fitted to growing subsamples while
        the next fit is expected to finish in time, so the result depends on the machine. By default all rows
        are used.
    random_state : int or None, default=0
        The seed of folds and subsamples.
    n_jobs : int, optional
        The number of cores. By default, all cores are used when that is faster.
    inputs : Inputs, or list or dict of distributions, optional
        The input distribution, which is the default of the analyses and of `suggest`.
    warp : {"auto", False}, default="auto"
        Whether to fit the logarithm of an input or output that spans decades, if that lowers the error.
    robust : {"auto", False}, default="auto"
        Whether to discount the rows whose outputs are gross outliers. `summary` names them.

    Attributes
    ----------
    members_ : list of Surrogate
        The fitted models.
    weights_ : ndarray
        Their weights, which sum to 1.

    References
    ----------
    L. Breiman (1996). Stacked regressions. Machine Learning 24(1).

    Examples
    --------
    >>> import numpy as np
    >>> import surrogates as sg
    >>> X = np.linspace(0, 3, 15)[:, None]
    >>> sg.AutoSurrogate().fit(X, np.sin(X[:, 0])).predict([[1.0]]).round(2)
    array([0.84])
    """

    has_std = True

    def __init__(
        self,
        time_budget: float | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        *,
        inputs: InputsLike | None = None,
        warp: Literal["auto", False] = "auto",
        robust: Literal["auto", False] = "auto",
    ) -> None:
        self.time_budget = time_budget
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.inputs = inputs
        self.warp = warp
        self.robust = robust

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None = None,
        noise_variance: ArrayLike | None = None,
        *,
        sample_weight: TableLike | None = None,
    ) -> Self:
        """Select, fit and weight the members. If the fit fails, the model keeps its previous state.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
            The inputs in their own units, with at least 3 rows. Columns may be categorical or have missing
            values.
        y : array-like of shape (n,) or (n, k)
            The outputs. Each of several outputs gets its own ensemble, in `estimators_`.
        groups : array-like of shape (n,) or (n, m), optional
            Labels of rows that belong together, such as a batch. Inner validation keeps each group in one
            fold. By default it keeps near-duplicate rows together.
        noise_variance : float or array-like of shape (n,) or (n, k), optional
            The known noise variance of each row, in the squared units of the output. The polynomial models do
            not support it, so they are then excluded.
        sample_weight : array-like of shape (n,), optional
            The relative precision of each row, to which its noise variance is inversely proportional. A row
            of weight 0 is ignored. It cannot be combined with `noise_variance`.

        Returns
        -------
        AutoSurrogate
            This model, fitted.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 9, 3, 4]
        >>> model = sg.AutoSurrogate().fit(X, y, noise_variance=[0.01, 0.01, 100, 0.01, 0.01])
        >>> {type(member).__name__ for member in model.members_}
        {'Kriging'}
        """
        return self._fit_table(X, y, groups, noise_variance, sample_weight)

    @property
    def members_(self) -> list[Surrogate]:
        """The fitted models. The first is a Gaussian process, which supplies the standard deviation."""
        return self._state.members

    @property
    def weights_(self) -> Floats:
        """The weight of each of `members_`."""
        return self._state.weights

    def compute_held_out_errors(self) -> tuple[Floats, Floats] | None:
        reference = self.state_.members[0]
        has_all_rows = len(reference.training_data_) == len(self.training_data_)
        return reference.compute_held_out_errors() if has_all_rows else None

    def fit_prepared_copy(self, data: TrainingData) -> Self:
        if self.time_budget is None or not (is_number(self.time_budget) and self.time_budget > 0):
            return super().fit_prepared_copy(data)
        # Fits to the first subsample choose the scales and the rows, so that one fit has the remaining time.
        deadline, settings = time.perf_counter() + self.time_budget, self._copy_settings()
        prepared = settings.set_params(time_budget=_MIN_TIME_BUDGET).prepare_and_fit(data)
        if len(prepared.data) > _SETTINGS.initial_row_count:
            settings.time_budget = max(deadline - time.perf_counter(), _MIN_TIME_BUDGET)
            prepared = replace(
                prepared, state=settings.fit_latent_copy(prepared.data, prepared.log_scales).state_
            )
        return self.copy_with_prepared_fit(prepared)

    def _get_preparation_options(self, data: TrainingData) -> PreparationOptions:
        is_noise_known, allows_logs = data.noise_variance is not None, is_auto(self.warp)
        return PreparationOptions(
            MIN_LOG_INPUT_RATIO if allows_logs else math.inf,
            allows_logs and not is_noise_known,
            is_auto(self.robust) and not is_noise_known,
            is_sparse_polynomial=True,
        )

    def _fit(self, data: TrainingData) -> Ensemble:
        if self.time_budget is None:
            return self._fit_ensemble(data, _MAX_DENSE_SITE_COUNT)
        if not (is_number(self.time_budget) and self.time_budget > 0):
            raise ValueError(f"time_budget must be a positive number of seconds, not {self.time_budget!r}.")
        deadline, row_count = time.perf_counter() + self.time_budget, _SETTINGS.initial_row_count
        while True:
            start_time = time.perf_counter()
            subsample = data.subsample(row_count, self.random_state)
            ensemble = self._fit_ensemble(subsample, _SETTINGS.max_dense_site_count)
            end_time = time.perf_counter()
            time_ratio = max(deadline - end_time, 0) / (end_time - start_time)
            # The time is about quadratic in the rows for dense models, and linear for the others.
            is_dense = row_count < _SETTINGS.max_dense_site_count
            growth = min(time_ratio**0.5 if is_dense else time_ratio, _SETTINGS.max_growth)
            if row_count >= len(data) or growth < min(_SETTINGS.min_growth, len(data) / row_count):
                return ensemble
            row_count = int(np.ceil(row_count * growth))

    def _fit_ensemble(self, data: TrainingData, max_dense_site_count: int) -> Ensemble:
        is_dense = data.duplicate_labels.max() < max_dense_site_count
        return (fit_dense_ensemble if is_dense else fit_large_ensemble)(data, self.random_state, self.n_jobs)

    def _describe(self) -> dict[str, str]:
        ensemble, fields = self.state_, dict[str, str]()
        for member, weight, rmse in zip(ensemble.members, ensemble.weights, ensemble.errors, strict=True):
            if weight:
                text = f"{weight:.0%} {_format_member(member)}; RMSE {rmse:.3g} in the inner validation"
                fields[f"Model {len(fields) + 1}"] = text
        if (row_count := len(ensemble.members[0].training_data_)) < len(self.training_data_):
            fields["Rows"] = f"{row_count:,} are used; the others were held out, or exceeded the time budget"
        return fields


def _format_member(member: Surrogate) -> str:
    if isinstance(member, PCE):
        return f"PCE (degree {member.degree_}, {len(member.coef_)} terms)"
    if not isinstance(member, Kriging):
        return f"{type(member).__name__} ({member.state_.kernel.name})"
    posterior = member.posterior_
    details = [posterior.kernel.name, f"trend {posterior.trend.name}"]
    if posterior.input_transform.warps.any():
        details.append("warped inputs")
    if posterior.output_transform.warp:
        details.append("warped output")
    return f"Kriging ({', '.join(details)})"
