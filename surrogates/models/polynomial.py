"""The base class of the models that are a weighted sum of orthonormal terms."""

import numpy as np

from .._utils.arrays import Floats, Ints
from ..core.built_in_surrogate import BuiltInSurrogate
from ..polynomials.expansion import Expansion
from ..polynomials.formula import generate_python_source

_SUMMARY_TERM_COUNT = 5


class PolynomialModel(BuiltInSurrogate):
    """A model whose state holds an `Expansion`, in its field `expansion`."""

    _is_sparse_polynomial = True

    @property
    def expansion_(self) -> Expansion:
        """The fitted basis, terms and coefficients."""
        return self._state.expansion

    @property
    def coef_(self) -> Floats:
        """The coefficients of the orthonormal terms, in the output's units."""
        return self.expansion_.coefficients

    @property
    def multi_indices_(self) -> Ints:
        """The degree of each term (rows) in each feature (columns). The constant comes first."""
        return self.expansion_.indices.astype(int)

    def formula(self, name: str = "surrogate") -> str:
        """Generate the source of a stand-alone Python function that equals `predict`.

        Parameters
        ----------
        name : str, default="surrogate"
            The name of the function.

        Returns
        -------
        str
            The source of a function with one argument for each input column. An argument is a number or an
            array, or a label for a categorical column. It imports NumPy if the model has `log_columns_`.

        Examples
        --------
        >>> import surrogates as sg
        >>> source = sg.PCE(degree=1).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).formula("line")
        >>> source.splitlines()[0]
        'def line(x0):'
        """
        log_scales = self._get_single_model().output_.log_scales
        return generate_python_source(self.expansion_, self.encoder_, log_scales, name)

    def _format_largest_terms(self) -> str:
        names, terms = self.encoder_.feature_names, []
        for term_index in 1 + np.argsort(-np.abs(self.coef_[1:]))[:_SUMMARY_TERM_COUNT]:
            factors = (f"P{k}({names[j]})" for j, k in enumerate(self.expansion_.indices[term_index]) if k)
            terms.append(f"{self.coef_[term_index]:+.3g} {' '.join(factors)}")
        ellipsis = "..." if len(self.coef_) > 1 + _SUMMARY_TERM_COUNT else ""
        return " ".join([f"{self.coef_[0]:.4g}", *terms, ellipsis])
