"""The export of an expansion as Python source, which needs NumPy only for logarithms."""

import keyword
import re
import unicodedata

from ..data.encoding import FeatureEncoder
from ..data.log_scales import LogScales
from .expansion import Expansion


def generate_python_source(
    expansion: Expansion, encoder: FeatureEncoder, log_scales: LogScales | None, function_name: str
) -> str:
    """Return the source of a function that evaluates `expansion`, with one argument for each column.

    An argument is a number or an array, or a label for a categorical column.
    """
    arguments = _create_identifiers(encoder.column_names)
    lines = [f"def {_create_identifiers([function_name])[0]}({', '.join(arguments)}):"]
    if log_scales is not None:
        lines.append("    import numpy as _np")
    max_degrees = expansion.indices.max(axis=0, initial=0)
    for j, family in enumerate(expansion.basis.families):
        if not max_degrees[j]:
            continue
        feature, category = arguments[encoder.column_index_by_feature[j]], encoder.feature_categories[j]
        if category is not None:
            feature = f"({feature} == {category!r})"
        if log_scales is not None and (floor := float(log_scales.feature_floors[j])):
            linear_part = f"_np.minimum({feature} / {floor!r} - 1, 0)"
            lines.append(f"    _log = _np.log(_np.maximum({feature}, {floor!r})) + {linear_part}")
            feature = "_log"
        if continuation := family.continuation:
            # Comparisons times values select a branch for both numbers and arrays.
            low, high = repr(float(continuation.low)), repr(float(continuation.high))
            lines += [
                f"    _is_below, _is_above = {feature} < {low}, {feature} > {high}",
                f"    _x = {feature} * (1 - _is_below - _is_above) + {low} * _is_below + {high} * _is_above",
                f"    _below, _above = ({feature} - _x) * _is_below, ({feature} - _x) * _is_above",
            ]
            feature = "_x"
        lines.append(f"    _u = ({feature}{_format_addend(-family.center)}) / {float(family.scale)!r}")
        for k in range(max_degrees[j]):
            leading_term = f"(_u{_format_addend(-family.a[k])})" + (f" * _p{j}_{k}" if k else "")
            previous_term = _format_addend(-family.b[k - 1]) if k else ""
            previous_term += f" * _p{j}_{k - 1}" if k > 1 else ""
            lines.append(f"    _p{j}_{k + 1} = ({leading_term}{previous_term}) / {float(family.b[k])!r}")
        for k, slopes in enumerate(continuation.slopes[: max_degrees[j]] if continuation else (), 1):
            below, above = (_format_addend(slope) or " + 0.0" for slope in slopes)
            lines.append(f"    _p{j}_{k} = _p{j}_{k}{below} * _below{above} * _above")
    # Zero times a numeric argument gives even a constant expansion the shape of its arguments.
    numeric_arguments = [
        name for name, categories in zip(arguments, encoder.categories, strict=True) if categories is None
    ]
    lines.append("    _y = 0.0" + (f" * {numeric_arguments[0]}" if numeric_arguments else ""))
    for multi_index, coefficient in zip(expansion.indices, expansion.coefficients, strict=True):
        factors = "".join(f" * _p{j}_{multi_index[j]}" for j in multi_index.nonzero()[0])
        lines.append(f"    _y = _y{_format_addend(coefficient) or ' + 0.0'}{factors}")
    if log_scales is not None and log_scales.has_log_output:
        factor, ceiling = float(log_scales.output_factor), float(log_scales.output_ceiling)
        lines += [
            f"    _excess = _np.maximum(_y{_format_addend(-ceiling)}, 0)",
            f"    _y = {factor!r} * _np.exp(_np.minimum(_y, {ceiling!r})) * (1 + _excess)",
        ]
    return "\n".join([*lines, "    return _y", ""])


def _format_addend(number: float) -> str:
    """Return `number` with a leading plus or minus operator, or an empty string for zero."""
    return f" {'-' if number < 0 else '+'} {abs(float(number))!r}" if number else ""


def _create_identifiers(names: list[str]) -> list[str]:
    """Return distinct identifiers for `names`, without the leading underscore of the generated variables."""
    identifiers: list[str] = []
    for name in names:
        # Python compares identifiers in NFKC normal form.
        characters = (
            character if f"x{character}".isidentifier() else "_"
            for character in unicodedata.normalize("NFKC", name)
        )
        identifier = re.sub("_+", "_", "".join(characters)).strip("_")
        if not identifier.isidentifier():
            identifier = f"x_{identifier}"
        while keyword.iskeyword(identifier) or identifier in identifiers:
            identifier += "_"
        identifiers.append(identifier)
    return identifiers
