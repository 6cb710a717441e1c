"""Distributions of scipy.stats and chaospy, stored as a family's name and its arguments."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
lazy import chaospy
lazy from scipy import stats

from .._utils.arrays import Floats
from .._utils.schema import Stored, stored_as
from ..distributions.joint import Inputs
from ..distributions.marginal import (
    get_source_family,
    is_random_variable,
    list_base_variables,
    restore_copied_normals,
)

_CHAOSPY_OPERATORS = ("Add", "J", "Multiply", "Negative", "Trunc")
_SCIPY_VARIABLES = ("Binomial", "Logistic", "Normal", "Uniform")
_SCIPY_TRANSFORMS = ("abs", "exp", "log", "order_statistic", "truncate")
_OPERATOR_BY_NODE_TYPE = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
_VERIFIED_PROBABILITIES = np.array([0.01, 0.3, 0.9])


@stored_as("Inputs")
@dataclass(frozen=True)
class InputsSpec:
    """The arguments that rebuild an `Inputs`."""

    marginals: Annotated[list | dict, Stored("marginals")]
    correlation: Annotated[np.ndarray | None, Stored("correlation")]

    @classmethod
    def from_inputs(cls, inputs: Inputs) -> InputsSpec:
        distributions = [
            marginal.weight_by_category or marginal.distribution for marginal in inputs.marginals
        ]
        marginals = (
            distributions if inputs.names is None else dict(zip(inputs.names, distributions, strict=True))
        )
        return cls(marginals, inputs.correlation)

    def build_object(self) -> Inputs:
        return Inputs(self.marginals, self.correlation)


@stored_as("Law")
@dataclass(frozen=True)
class DistributionSpec:
    """The call `family(*arguments, **keywords)` in `library`. An argument is a number or a distribution.

    The libraries are "chaospy", "scipy" for frozen distributions, "scipy.variables" for random variables and
    the operations on them, and "scipy.values" for `rv_discrete(name=family, values=arguments)`.
    """

    library: Annotated[str, Stored("library")]
    family: Annotated[str, Stored("family")]
    arguments: Annotated[list, Stored("arguments")]
    keywords: Annotated[dict, Stored("keywords")]

    @classmethod
    def from_distribution(cls, distribution: Any) -> DistributionSpec | None:
        """Return the specification of `distribution`, or None unless it rebuilds the same distribution."""
        try:
            if is_random_variable(distribution):
                restore_copied_normals(distribution)
                spec = _describe_variable(distribution)
                return spec if _have_equal_quantiles(spec.build_object().icdf, distribution.icdf) else None
            if type(distribution).__module__.startswith("scipy.stats"):
                family = getattr(distribution, "dist", distribution)
                if hasattr(family, "xk"):
                    shift = distribution.support()[0] - family.xk[0]
                    return cls("scipy.values", family.name, [family.xk + shift, family.pk], {})
                arguments, keywords = getattr(distribution, "args", ()), getattr(distribution, "kwds", {})
                spec = cls("scipy", family.name, list(arguments), dict(keywords))
                return spec if type(spec.build_object().dist) is type(family) else None
            if not type(distribution).__module__.startswith("chaospy"):
                return None
            if type(distribution).__name__ in ("J", "Iid"):
                marginals = [cls.from_distribution(marginal) for marginal in distribution]
                return None if None in marginals else cls("chaospy", "J", marginals, {})
            # chaospy exposes a distribution's arguments only in its repr, which is parsed and never executed.
            spec = _parse_call(ast.parse(repr(distribution), mode="eval").body)
            return spec if _have_equal_quantiles(spec.build_object().inv, distribution.inv) else None
        except AssertionError, AttributeError, SyntaxError, TypeError, ValueError:
            return None

    def build_object(self) -> Any:
        if self.library == "scipy.values":
            values, probabilities = self.arguments
            return stats.rv_discrete(name=self.family, values=(values, probabilities))
        arguments = [_build_argument(value) for value in self.arguments]
        keywords = {key: _build_argument(value) for key, value in self.keywords.items()}
        return self._get_constructor()(*arguments, **keywords)

    def _get_constructor(self) -> Any:
        """Return the named family. A file cannot reach any other attribute of the library."""
        if self.library == "scipy":
            constructor = vars(stats).get(self.family)
            if isinstance(constructor, stats.rv_continuous | stats.rv_discrete):
                return constructor
        elif self.library == "scipy.variables":
            if self.family in _SCIPY_VARIABLES + _SCIPY_TRANSFORMS:
                return getattr(stats, self.family)
            if self.family in _OPERATOR_BY_NODE_TYPE.values():
                return partial(_apply_operator, self.family)
            if self.family == "Mixture":
                return _build_mixture
            if isinstance(family := vars(stats).get(self.family), stats.rv_continuous | stats.rv_discrete):
                return stats.make_distribution(family)
        elif self.library == "chaospy":
            constructor = vars(chaospy).get(self.family)
            is_distribution = isinstance(constructor, type) and issubclass(constructor, chaospy.Distribution)
            if is_distribution and (
                self.family in _CHAOSPY_OPERATORS or ".collection." in constructor.__module__
            ):
                return constructor
        raise ValueError(f"{self.family!r:.40} is not a distribution of {self.library!r:.20}")


def _build_argument(value: Any) -> Any:
    if isinstance(value, DistributionSpec):
        return value.build_object()
    if type(value).__module__.startswith("chaospy") or is_random_variable(value):
        return value
    if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
        raise ValueError("a distribution has an argument that is not a number")
    return value


def _apply_operator(name: str, *operands: Any) -> Any:
    # A power of Python integers could take unbounded time and memory.
    return getattr(operator, name)(*(item if is_random_variable(item) else float(item) for item in operands))


def _build_mixture(*arguments: Any) -> Any:
    """Return the mixture whose `arguments` are its components, followed by their weights."""
    component_count = len(arguments) // 2
    return stats.Mixture(arguments[:component_count], weights=arguments[component_count:])


def _have_equal_quantiles(rebuilt: Callable[[Floats], Floats], original: Callable[[Floats], Floats]) -> bool:
    return np.allclose(
        rebuilt(_VERIFIED_PROBABILITIES), original(_VERIFIED_PROBABILITIES), rtol=1e-14, atol=0
    )


def _describe_variable(variable: Any) -> DistributionSpec:
    """Return the specification of a random variable of scipy.stats, whose repr is the expression for it."""
    if isinstance(variable, stats.Mixture):
        arguments = [*map(_describe_variable, variable.components), *variable.weights]
        return DistributionSpec("scipy.variables", "Mixture", arguments, {})
    (base,) = list_base_variables(variable)
    family = get_source_family(base) or type(base).__name__.removeprefix("Standard")
    return _parse_expression(ast.parse(repr(variable), mode="eval").body, family)


def _parse_expression(node: Any, base_family: str) -> Any:
    """Return the number or the specification for `node`, a transformation of a variable of `base_family`."""
    if isinstance(node, ast.BinOp):
        operands = [_parse_expression(operand, base_family) for operand in (node.left, node.right)]
        if isinstance(node.op, ast.Div):
            # scipy writes c/X as "c*c/(X)", in which only the factor in front applies.
            operands[0] = operands[0].arguments[0] if isinstance(operands[0], DistributionSpec) else 1.0
        return DistributionSpec("scipy.variables", _OPERATOR_BY_NODE_TYPE[type(node.op)], operands, {})
    if not isinstance(node, ast.Call):
        return float(ast.unparse(node))
    name, arguments = ast.unparse(node.func), [_parse_expression(item, base_family) for item in node.args]
    if name.startswith("np."):  # a NumPy scalar
        return arguments[0]
    keywords = {keyword.arg: _parse_expression(keyword.value, base_family) for keyword in node.keywords}
    family = name if name in _SCIPY_TRANSFORMS else base_family
    return DistributionSpec("scipy.variables", family, arguments, keywords)


def _parse_call(node: Any) -> Any:
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    keywords = {keyword.arg: _parse_call(keyword.value) for keyword in node.keywords}
    return DistributionSpec(
        "chaospy", ast.unparse(node.func), [_parse_call(item) for item in node.args], keywords
    )
