"""A hierarchical prior on the variance of each term's coefficient.

A term's log prior variance is a linear function of its covariates: its degrees, each of its inputs, and each
pair of its inputs. All terms share the parameters, so the fitted terms predict which others are relevant.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.special import xlogy

from .._utils.arrays import Floats, Ints
from .indices import MultiIndices


@dataclass(frozen=True)
class _PriorSettings:
    """The tuning constants of the coefficient prior, for an output of variance 1.

    Attributes
    ----------
    global_means, global_stds : tuple of float
        The hyperprior of the parameters that all inputs share, in the order of `_build_global_covariates`.
    input_stds : tuple of float
        The hyperprior standard deviations of each input's parameters, in the order of
        `_build_sparse_covariates`. Their means are zero.
    pair_std : float
        The same for the parameter of each pair of inputs.
    max_extrapolated_variance : float
        The limit on a term's prior variance times its extrapolation growth.
    constant_variance : float
        The prior variance of the constant term, which is almost unconstrained.
    complexity_penalty : float
        The weight of the effective degrees of freedom. The plain likelihood has 1, and with this many
        parameters it fits noise with small terms.
    min_curvature, max_updated_count : float, int
        A Newton step updates only the input and pair parameters whose curvature exceeds the minimum, and at
        most this many.
    """

    global_means: tuple[float, ...] = (0, -2.5, -1.5, -0.5, 0, 0)
    global_stds: tuple[float, ...] = (5, 2, 1, 2, 1, 0.5)
    input_stds: tuple[float, ...] = (2, 0.6, 1.5, 0.5, 0.5, 0.5, 1)
    pair_std: float = 1.5
    max_extrapolated_variance: float = 0.7
    constant_variance: float = 10.0
    complexity_penalty: float = 1.5
    min_curvature: float = 1e-3
    max_updated_count: int = 250


_SETTINGS = _PriorSettings()
_GLOBAL_COUNT, _COUNT_PER_INPUT = len(_SETTINGS.global_stds), len(_SETTINGS.input_stds)


def create_initial_parameters(input_count: int) -> Floats:
    """Return the parameters of a `CoefficientPrior` on `input_count` inputs, at their hyperprior means."""
    return np.zeros(_GLOBAL_COUNT + input_count * (_COUNT_PER_INPUT + input_count))


class CoefficientPrior:
    """The prior variances of the terms `multi_indices`, of which the first is the constant.

    Each parameter is measured in hyperprior standard deviations from its hyperprior mean. `log_growth` holds
    each term's log extrapolation growth, which caps its variance.
    """

    def __init__(
        self,
        multi_indices: MultiIndices,
        log_growth: Floats,
        global_means: Sequence[float] = _SETTINGS.global_means,
    ) -> None:
        self._global_means, self._global_stds = np.array(global_means), np.array(_SETTINGS.global_stds)
        term_indices, input_indices = np.nonzero(multi_indices)
        degrees = multi_indices[term_indices, input_indices].astype(float)
        orders = np.bincount(term_indices, minlength=len(multi_indices))
        self._global_covariates = _build_global_covariates(term_indices, degrees, orders)
        self._term_indices, self._parameter_indices, self._sparse_covariates = _build_sparse_covariates(
            term_indices, input_indices, degrees, orders, multi_indices.shape[1]
        )
        self._log_max_variances = np.log(_SETTINGS.max_extrapolated_variance) - log_growth

    def compute_variances(self, parameters: Floats) -> Floats:
        """Return the prior variance of each coefficient for the given `parameters`."""
        global_parameters = self._global_means + self._global_stds * parameters[:_GLOBAL_COUNT]
        global_part = self._global_covariates @ global_parameters
        log_variances = global_part + np.bincount(
            self._term_indices,
            self._sparse_covariates * parameters[self._parameter_indices],
            len(global_part),
        )
        variances = np.exp(-np.logaddexp(-log_variances, -self._log_max_variances).clip(max=200))
        variances[0] = _SETTINGS.constant_variance
        return variances

    def take_newton_step(
        self, parameters: Floats, variances: Floats, coefficients: Floats, effective_dofs: Floats
    ) -> Floats:
        """Return `parameters` after one damped Newton step on the marginal likelihood times the hyperprior.

        The derivative of the log likelihood with respect to a term's log variance is (c² / variance - γ) / 2,
        with c from `coefficients` and γ from `effective_dofs`.
        """
        observed = coefficients**2 / variances
        expected = _SETTINGS.complexity_penalty * effective_dofs
        # The derivative of the capped log variance with respect to the uncapped one.
        cap_derivatives = np.maximum(1 - np.exp(np.log(variances) - self._log_max_variances), 0)
        cap_derivatives[0] = 0
        gradient = cap_derivatives * (observed - expected) / 2
        curvatures = cap_derivatives * (observed + expected) / 6

        # With many inputs, most parameters affect only negligible terms and need no update.
        parameter_curvatures = np.bincount(
            self._parameter_indices,
            self._sparse_covariates**2 * curvatures[self._term_indices],
            len(parameters),
        )
        active_indices = np.flatnonzero(parameter_curvatures > _SETTINGS.min_curvature)
        ranking = np.argsort(-parameter_curvatures[active_indices])[: _SETTINGS.max_updated_count]
        updated_indices = np.concatenate([np.arange(_GLOBAL_COUNT), active_indices[ranking]])
        design = self._build_design_matrix(updated_indices, len(parameters))

        weighted_design = design * np.sqrt(curvatures)[:, None]
        hessian = weighted_design.T @ weighted_design + np.eye(len(updated_indices))
        step = lapack.dposv(hessian, gradient @ design - parameters[updated_indices])[1]
        new_parameters = parameters.copy()
        new_parameters[updated_indices] += step
        return new_parameters

    def _build_design_matrix(self, updated_indices: Ints, parameter_count: int) -> Floats:
        """Return the covariates of each term (rows) for the parameters `updated_indices` (columns)."""
        # All other parameters map to an extra column, which is dropped.
        column_by_parameter = np.full(parameter_count, len(updated_indices))
        column_by_parameter[updated_indices] = np.arange(len(updated_indices))
        design = np.zeros((len(self._global_covariates), len(updated_indices) + 1))
        design[self._term_indices, column_by_parameter[self._parameter_indices]] = self._sparse_covariates
        design[:, :_GLOBAL_COUNT] = self._global_covariates * self._global_stds
        return design[:, :-1]


def _build_global_covariates(term_indices: Ints, degrees: Floats, orders: Ints) -> Floats:
    """Return each term's covariates that do not depend on which inputs it has.

    `term_indices` and `degrees` describe the nonconstant factors, and `orders` counts them for each term.
    """
    term_count = len(orders)
    total_degrees = np.bincount(term_indices, degrees, term_count)
    # The coefficients of a function of a sum of inputs grow with the multinomial coefficient.
    log_multinomials = xlogy(total_degrees, total_degrees) - np.bincount(
        term_indices, xlogy(degrees, degrees), term_count
    )
    return np.column_stack(
        [np.ones(term_count), orders, total_degrees - orders, orders > 1, total_degrees % 2, log_multinomials]
    )


def _build_sparse_covariates(
    term_indices: Ints, input_indices: Ints, degrees: Floats, orders: Ints, input_count: int
) -> tuple[Ints, Ints, Floats]:
    """Return the covariates of inputs and of pairs as (term index, parameter index, value times std)."""
    is_interaction = orders[term_indices] > 1
    covariates = np.column_stack(
        [degrees > 0, degrees - 1, degrees % 2 == 0, degrees > 1, degrees > 2, degrees > 3, is_interaction]
    )
    factor_indices, covariate_indices = np.nonzero(covariates)
    rows = [term_indices[factor_indices]]
    columns = [_GLOBAL_COUNT + input_indices[factor_indices] * _COUNT_PER_INPUT + covariate_indices]
    values = [
        covariates[factor_indices, covariate_indices] * np.take(_SETTINGS.input_stds, covariate_indices)
    ]
    pair_offset = _GLOBAL_COUNT + input_count * _COUNT_PER_INPUT
    for lag in range(1, orders.max() if input_count > 2 else 0):
        first_factors = np.flatnonzero(term_indices[:-lag] == term_indices[lag:])
        rows.append(term_indices[first_factors])
        columns.append(
            pair_offset + input_indices[first_factors] * input_count + input_indices[first_factors + lag]
        )
        values.append(np.full(len(first_factors), _SETTINGS.pair_std))
    return np.concatenate(rows), np.concatenate(columns), np.concatenate(values)
