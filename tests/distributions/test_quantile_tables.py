import numpy as np
from scipy.stats import qmc

from surrogates.distributions.quantile_tables import QuantileTable


def test_from_column_recovers_bounds_of_latin_hypercube():
    for column in 3 + 4 * qmc.LatinHypercube(2, rng=0).random(200).T:
        table = QuantileTable.from_column(column, is_categorical=False)
        np.testing.assert_allclose(table(np.array([-8, 8])), [3, 7], atol=1e-3)
