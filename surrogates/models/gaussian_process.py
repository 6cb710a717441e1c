"""The base class of Kriging and its approximations."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Floats
from .._utils.parameter_checks import Auto, is_auto
from .._utils.summary import format_named_values
from ..core.built_in_surrogate import BuiltInSurrogate
from ..core.preparation import PreparationOptions
from ..data.parsing import TableLike
from ..data.training_data import TrainingData
from ..gp.kernels import KernelLike
from ..gp.posterior import Posterior

# The warps that the likelihood estimates suffice for an input whose values span a smaller ratio.
MIN_LOG_INPUT_RATIO = 1000


class GaussianProcess(BuiltInSurrogate):
    """A model whose state is a Gaussian process, and which accepts known noise variances."""

    has_std = True
    kernel: KernelLike
    noise: Auto | float

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        groups: TableLike | None = None,
        noise_variance: ArrayLike | None = None,
        *,
        sample_weight: TableLike | None = None,
    ) -> Self:
        """Fit the model. If the fit fails, the model keeps its previous state.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n, d)
            The inputs in their own units, with at least 3 rows. Columns may be categorical or have missing
            values.
        y : array-like of shape (n,) or (n, k)
            The outputs. Each of several outputs gets its own model, in `estimators_`.
        groups : array-like of shape (n,) or (n, m), optional
            Labels of rows that belong together, such as a batch. Inner validation keeps each group in one
            fold. By default it keeps near-duplicate rows together.
        noise_variance : float or array-like of shape (n,) or (n, k), optional
            The known noise variance of each row, in the squared units of the output. It overrides `noise`.
        sample_weight : array-like of shape (n,), optional
            The relative precision of each row, to which its noise variance is inversely proportional. A row
            of weight 0 is ignored. It cannot be combined with `noise_variance`.

        Returns
        -------
        Surrogate
            This model, fitted.

        Examples
        --------
        >>> import surrogates as sg
        >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 9, 3, 4]
        >>> model = sg.Kriging("matern52", "linear").fit(X, y, noise_variance=[0.01, 0.01, 100, 0.01, 0.01])
        >>> model.predict([[2]]).round(1)
        array([2.])
        """
        return self._fit_table(X, y, groups, noise_variance, sample_weight)

    @property
    def length_scales_(self) -> Floats:
        """Each input's length scale in its units, averaged over any warp. An inactive input's is infinite."""
        return self._posterior.input_transform.length_scales

    @property
    def noise_variance_(self) -> float:
        """The variance of an observation about the function. If it varies, it is averaged over the sites."""
        posterior = self._posterior
        derivatives = posterior.output_transform.compute_derivatives(posterior.targets)
        if log_scales := self._get_single_model().output_.log_scales:
            latent_outputs = posterior.output_transform.restore_values(posterior.targets)
            derivatives = derivatives * log_scales.compute_output_derivatives(latent_outputs)
        return float(posterior.noise_variance * np.mean(derivatives**2))

    @property
    def _posterior(self) -> Any:
        """The fitted process, dense or approximate."""
        return self._state

    def compute_held_out_errors(self) -> tuple[Floats, Floats] | None:
        if not isinstance(posterior := self._posterior, Posterior):
            return None
        outputs = posterior.output_transform.restore_values(posterior.targets)
        return outputs, outputs - posterior.predict_held_out()

    def _get_preparation_options(self, data: TrainingData) -> PreparationOptions:
        # A value that the user gave in the units of a column keeps that column linear.
        trend = getattr(self, "trend", "auto")
        has_user_basis = callable(trend) or (isinstance(trend, str) and trend in ("linear", "quadratic"))
        allows_logs = is_auto(self.warp) and not has_user_basis
        is_noise_known = data.noise_variance is not None or not is_auto(self.noise)
        has_noise_units = (
            data.noise_variance.any() if data.noise_variance is not None else self.noise not in ("auto", 0)
        )
        has_output_units = (
            has_noise_units
            or not isinstance(trend, str)
            or getattr(self.kernel, "variance", None) is not None
        )
        has_input_units = getattr(self.kernel, "length_scales", None) is not None
        return PreparationOptions(
            MIN_LOG_INPUT_RATIO if allows_logs and not has_input_units else math.inf,
            allows_logs and not has_output_units,
            is_auto(self.robust) and not is_noise_known,
        )

    def _describe_noise(self) -> dict[str, str]:
        return {"Noise": f"standard deviation {self.noise_variance_**0.5:.3g}"}

    def _describe_inputs(self) -> dict[str, str]:
        return {
            "Length scales": format_named_values(self.encoder_.feature_names, self.length_scales_),
            "Relevance": format_named_values(self.encoder_.column_names, self.relevance_, ".1%"),
        }
