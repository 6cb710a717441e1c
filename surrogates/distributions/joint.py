"""A specified input distribution: marginals joined by a Gaussian copula."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .._utils.arrays import Floats
from .._utils.parameter_checks import check_bounds, is_number
from ..data.encoding import FeatureEncoder
from ..data.parsing import encode_labels, parse_labels
from .marginal import Marginal, is_random_variable

# A scipy.stats or chaospy distribution, bounds `(low, high)`, a fixed value, or category weights.
type MarginalLike = object
type InputsLike = Inputs | Sequence[MarginalLike] | Mapping[str, MarginalLike]


class Inputs:
    """A joint distribution of the inputs: marginal distributions and an optional Gaussian copula.

    Parameters
    ----------
    marginals : list, or dict by column name
        `scipy.stats` distributions, such as `norm(0, 1)` or `Normal(mu=0, sigma=1)`, chaospy distributions,
        or bounds `(low, high)` of a uniform distribution. In a dict, a number fixes its input at that value,
        and a categorical input takes one category or a dict of category weights.
    correlation : array-like of shape (d, d), optional
        The correlation matrix of the Gaussian copula, in the order of `marginals`. By default the inputs are
        independent. A categorical input must be uncorrelated with the others.

    Attributes
    ----------
    names : list of str or None
        The column names, if `marginals` is a dict.
    marginals : list of Marginal
        One wrapper for each input, with the scipy.stats or chaospy object in its attribute `distribution`.
    correlation : ndarray of shape (d, d) or None
        The correlation matrix, or None for independent inputs.

    Examples
    --------
    >>> import surrogates as sg
    >>> from scipy import stats
    >>> sg.Inputs({"load": stats.norm(10, 2), "area": (1.8, 2.2)}, [[1, 0.5], [0.5, 1]])
    Inputs({'load': 'norm', 'area': 'uniform'}, correlated)
    """

    def __init__(
        self,
        marginals: Sequence[MarginalLike] | Mapping[str, MarginalLike],
        correlation: ArrayLike | None = None,
    ) -> None:
        if hasattr(marginals, "ppf") or hasattr(marginals, "ttr") or is_random_variable(marginals):
            marginals = _split_joint_distribution(marginals)
        if isinstance(marginals, str) or not np.iterable(marginals) or not len(marginals):
            raise ValueError(f"inputs must be a list or a dict of distributions, not {marginals!r}.")
        self.names = [str(name) for name in marginals] if isinstance(marginals, Mapping) else None
        distributions = list(marginals)
        if isinstance(marginals, Mapping):
            distributions = list(map(_expand_fixed_value, marginals.values()))
        labels = self.names or range(len(distributions))
        self.marginals = list(map(_parse_marginal, distributions, labels, strict=True))
        self.correlation = None if correlation is None else _parse_correlation(correlation, len(labels))
        for index, (label, marginal) in enumerate(zip(labels, self.marginals, strict=True)):
            if marginal.weight_by_category and self.correlation is not None:
                _check_uncorrelated(self.correlation[index], label)

    def __repr__(self) -> str:
        families = [marginal.family for marginal in self.marginals]
        description = dict(zip(self.names, families, strict=True)) if self.names else families
        return f"Inputs({description}{'' if self.correlation is None else ', correlated'})"

    @classmethod
    def from_argument(cls, inputs: InputsLike) -> Inputs:
        """Convert any valid value of an `inputs` argument.

        Parameters
        ----------
        inputs : list or dict of distributions, or Inputs
            The marginals, or an instance.

        Returns
        -------
        Inputs
            `inputs` itself if it is an instance, and otherwise its marginals as independent inputs.

        Examples
        --------
        >>> import surrogates as sg
        >>> sg.Inputs.from_argument([(0, 1), (5, 20)])
        Inputs(['uniform', 'uniform'])
        """
        return inputs if isinstance(inputs, Inputs) else cls(inputs)

    def matched(self, columns: FeatureEncoder) -> Inputs:
        """Match the marginals to a model's columns, by name if both have names and otherwise by index.

        Parameters
        ----------
        columns : FeatureEncoder
            The model's columns, as in `TrainingData.encoder`.

        Returns
        -------
        Inputs
            The same distribution, with the names, the order and the category codes of `columns`.

        Raises
        ------
        ValueError
            If the marginals and the columns do not correspond one to one.

        Examples
        --------
        >>> import surrogates as sg
        >>> model = sg.PCE(degree=1).fit({"a": [0, 1, 2, 3], "b": [1, 0, 3, 2]}, [1, 1, 5, 5])
        >>> sg.Inputs({"b": (0, 3), "a": (0, 4)}).matched(model.training_data_.encoder).names
        ['a', 'b']
        """
        column_names = columns.column_names
        has_equal_count = len(self.marginals) == len(column_names)
        if self.names is None and not has_equal_count:
            raise ValueError(
                f"inputs has {len(self.marginals)} distributions, but X has {len(column_names)} columns."
            )
        order = list(range(len(column_names)))
        if self.names is not None and (
            columns.has_column_names or not has_equal_count or set(self.names) == set(column_names)
        ):
            if unknown := [name for name in self.names if name not in column_names]:
                raise ValueError(f"inputs names {unknown}, but the columns are {column_names}.")
            if missing := [name for name in column_names if name not in self.names]:
                raise ValueError(
                    f"inputs lacks the columns {missing}. Give each a distribution or a fixed value."
                )
            order = [self.names.index(name) for name in column_names]
        marginals = {
            name: _match_marginal(self.marginals[index], name, categories)
            for index, name, categories in zip(order, column_names, columns.categories, strict=True)
        }
        return Inputs(
            marginals,
            None if self.correlation is None else self.correlation[np.ix_(order, order)],
        )

    def check_rows(self, X: Floats, row_labels: Sequence[object]) -> None:
        """Check that every value lies in the support of its marginal, up to rounding.

        Parameters
        ----------
        X : ndarray of shape (n, d)
            The rows, with their columns in the order of `marginals`.
        row_labels : sequence of length n
            The label of each row, for the error message.

        Raises
        ------
        ValueError
            If a value is outside the support.

        Examples
        --------
        >>> import numpy as np
        >>> import surrogates as sg
        >>> sg.Inputs({"a": (0, 1)}).check_rows(np.array([[0.5], [2.0]]), [1, 2])  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        ValueError: Column 'a' is 2 in row 2, outside the bounds [0, 1] of its distribution in inputs. ...
        """
        for index, (marginal, column) in enumerate(zip(self.marginals, X.T, strict=True)):
            low, high = marginal.support
            tolerance = 1e-9 * np.ptp(column) + 4 * np.spacing(np.abs(column).max())
            invalid_rows = np.flatnonzero((column < low - tolerance) | (column > high + tolerance))
            if len(invalid_rows):
                label, row = self.names[index] if self.names else index, invalid_rows[0]
                raise ValueError(
                    f"Column {label!r} is {column[row]:g} in row {row_labels[row]}, outside the bounds "
                    f"[{low:g}, {high:g}] of its distribution in inputs. Correct the row or widen the "
                    "distribution."
                )

    def correlate_scores(self, scores: Floats) -> Floats:
        """Apply the Gaussian copula to independent standard normal scores.

        Parameters
        ----------
        scores : ndarray of shape (n, d)
            Independent standard normal scores.

        Returns
        -------
        ndarray of shape (n, d)
            Standard normal scores whose correlation matrix is `correlation`.

        Examples
        --------
        >>> import numpy as np
        >>> import surrogates as sg
        >>> sg.Inputs([(0, 1), (0, 1)], [[1, 0.5], [0.5, 1]]).correlate_scores(np.array([[1.0, 0.0]]))
        array([[1. , 0.5]])
        """
        return scores if self.correlation is None else scores @ np.linalg.cholesky(self.correlation).T

    def from_scores(self, scores: Floats) -> Floats:
        """Transform independent standard normal scores to samples of this distribution.

        Parameters
        ----------
        scores : ndarray of shape (n, d)
            Independent standard normal scores.

        Returns
        -------
        ndarray of shape (n, d)
            The samples, with their columns in the order of `marginals`.

        Raises
        ------
        ValueError
            If an input is categorical.

        Examples
        --------
        >>> import numpy as np
        >>> import surrogates as sg
        >>> from scipy import stats
        >>> sg.Inputs([stats.norm(10, 2), (0, 1)]).from_scores(np.array([[1.0, 0.0]])).round(6)
        array([[12. ,  0.5]])
        """
        for label, marginal in zip(self.names or range(len(self.marginals)), self.marginals, strict=True):
            if marginal.weight_by_category:
                raise ValueError(
                    f"inputs[{label!r}] is categorical, but a design is numeric. Give it a distribution of "
                    "codes, such as scipy.stats.randint(0, 3), and map the codes to the categories."
                )
        scores = self.correlate_scores(scores)
        return np.column_stack(
            [marginal.transform_scores(scores[:, index]) for index, marginal in enumerate(self.marginals)]
        )


def create_discrete_distribution(weight_by_value: Mapping[Any, float], name: str) -> MarginalLike:
    """Return a scipy.stats distribution with probabilities proportional to `weight_by_value`."""
    weights = np.array(list(weight_by_value.values()), dtype=float)
    return stats.rv_discrete(name=name, values=(list(weight_by_value), weights / weights.sum()))


def _expand_fixed_value(value: Any) -> MarginalLike:
    """Return the distribution for which a number or a category stands, and any other `value` unchanged."""
    if is_number(value):
        return create_discrete_distribution({value: 1}, "fixed")
    return {value: 1} if isinstance(value, str | bool | np.bool_) else value


def _match_marginal(marginal: Marginal, name: str, categories: list[str] | None) -> Marginal:
    """Return `marginal` for the column `name`, as a distribution of the codes of its `categories`, if any."""
    weights = marginal.weight_by_category
    if not categories:
        if weights:
            raise ValueError(
                f"Column {name!r} is numeric, so inputs[{name!r}] must be a distribution, bounds (low, high) "
                f"or a number, not the categories {list(weights)}."
            )
        return marginal
    if not weights:
        # A category whose label is a number was parsed as a fixed value.
        weights = {marginal.distribution.xk.item(): 1} if marginal.family == "fixed" else {}
    codes = encode_labels(parse_labels(list(weights)), categories)
    if not weights or (codes < 0).any():
        raise ValueError(
            f"Column {name!r} is categorical, so inputs must be a dict that maps it to one of {categories}, "
            f"or to a dict of their weights, such as {{{categories[0]!r}: 0.7, {categories[-1]!r}: 0.3}}."
        )
    totals = np.bincount(codes, list(weights.values()))
    weight_by_code = {code: weight for code, weight in enumerate(totals) if weight}
    return Marginal(create_discrete_distribution(weight_by_code, "categories"), weights)


def _split_joint_distribution(distribution: Any) -> list[MarginalLike]:
    """Return the marginals of a joint chaospy `distribution`, or a univariate one in a list."""
    if getattr(distribution, "stochastic_dependent", False):
        raise ValueError("inputs is a dependent chaospy distribution. Use sg.Inputs(marginals, correlation).")
    is_joint = type(distribution).__name__ in ("J", "Iid") or hasattr(distribution, "_dists")
    return list(distribution) if is_joint else [distribution]


def _parse_marginal(distribution: Any, label: object) -> Marginal:
    """Validate and wrap the `distribution`, the bounds or the category weights of the input `label`."""
    if isinstance(distribution, Marginal):
        return distribution
    if isinstance(distribution, Mapping):
        weights = list(distribution.values())
        if not (all(is_number(weight) and weight >= 0 for weight in weights) and any(weights)):
            raise ValueError(
                f"inputs[{label!r}] is categorical, so its weights must be nonnegative numbers that are not "
                f"all zero, not {distribution!r}."
            )
        return Marginal(
            create_discrete_distribution(dict(enumerate(weights)), "categories"), dict(distribution)
        )
    if isinstance(distribution, list | tuple | np.ndarray):
        low, high = check_bounds(distribution, label)
        if low == high:
            raise ValueError(f"The bounds of {label!r} are both {low:g}. Omit an input that does not vary.")
        distribution = stats.uniform(low, high - low)
    marginal = Marginal(distribution)
    try:
        low, high = marginal.support
        has_quantiles = hasattr(distribution, "ppf") or is_random_variable(distribution)
        is_valid = (low < high or (low == high and marginal.is_discrete)) and has_quantiles
    except AttributeError, TypeError:
        is_valid = False
    if not is_valid or (marginal.is_chaospy and len(distribution) != 1):
        raise ValueError(
            f"inputs[{label!r}] must be one frozen scipy.stats or chaospy distribution with valid "
            "parameters, such as scipy.stats.norm(0, 1) or scipy.stats.Normal(mu=0, sigma=1), or bounds "
            f"(low, high); not {distribution!r}."
        )
    return marginal


def _check_uncorrelated(correlations: Floats, label: object) -> None:
    if np.count_nonzero(correlations) > 1:
        raise ValueError(
            f"inputs[{label!r}] is categorical, and categories have no order. Set its row and its column of "
            "correlation to 0, apart from the diagonal."
        )


def _parse_correlation(correlation: ArrayLike, input_count: int) -> Floats | None:
    """Return `correlation` as a validated matrix, or None if it is the identity."""
    matrix = np.array(correlation, dtype=float)
    if matrix.shape != (input_count, input_count):
        raise ValueError(
            f"correlation must be a {input_count} x {input_count} matrix, but has shape {matrix.shape}."
        )
    if not (np.allclose(matrix, matrix.T) and np.allclose(np.diag(matrix), 1)):
        raise ValueError("correlation must be symmetric, with ones on its diagonal.")
    if (min_eigenvalue := np.linalg.eigvalsh(matrix)[0]) <= 1e-12:
        raise ValueError(
            f"correlation must be positive definite, but its smallest eigenvalue is {min_eigenvalue:.3g}."
        )
    return None if np.array_equal(matrix, np.eye(input_count)) else matrix
