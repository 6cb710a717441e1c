import numpy as np
from scipy import stats

from surrogates.polynomials.basis import Basis
from surrogates.polynomials.extrapolation import compute_log_growth
from surrogates.polynomials.families import estimate_family


def test_extrapolation_growth_is_large_only_for_column_with_sparse_tail():
    probabilities = (np.arange(200) + 0.5) / 200
    X = np.column_stack([probabilities, stats.lognorm(1).ppf(probabilities)])
    basis = Basis([estimate_family(column, 6) for column in X.T])
    growth = np.exp(compute_log_growth(basis, X))
    assert growth[basis.get_table_rows(0)].max() < 1.2
    assert growth[basis.get_table_rows(1)][-1] > 1e6
