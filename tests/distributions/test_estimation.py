import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import surrogates as sg
from surrogates.distributions.estimation import InputDistribution


def estimate_distribution(X):
    model = sg.PCE(solver="ols", degree=1).fit(X, np.arange(len(X)))
    return InputDistribution.from_data(model.training_data_, None)


def sample_disk(rng):
    points = rng.uniform(-1, 1, (600, 2))
    return points[np.hypot(*points.T) < 1]


def sample_with_missing_values(rng):
    X = rng.normal(size=(600, 3))
    X[:400, 0] = np.nan
    return X


def sample_correlated_binary_columns(rng):
    column = rng.random(200) < 0.5
    return np.column_stack([column, column ^ (rng.random(200) < 0.2)]).astype(float)


def sample_category_with_mean_shift(rng):
    labels = rng.choice(list("abc"), 150)
    return pd.DataFrame({"category": labels, "x": rng.normal(size=150) + 2 * (labels == "b")})


INDEPENDENT_SAMPLERS = {
    "latin hypercube": lambda rng: qmc.LatinHypercube(10, rng=rng).random(30),
    "grid": lambda _: np.array(list(itertools.product(range(5), [0.1, 1, 10], [0, 1]))),
    "skewed": lambda rng: rng.lognormal(0, 2, (300, 6)),
    "replicates": lambda rng: np.repeat(rng.random((15, 3)), 50, axis=0),
    "imputed values": sample_with_missing_values,
}
DEPENDENT_SAMPLERS = {
    "correlated": lambda rng: rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 100),
    "compositional": lambda rng: rng.dirichlet(np.ones(12), 40),
    "disk": sample_disk,
    "binary": sample_correlated_binary_columns,
    "categorical": sample_category_with_mean_shift,
}
SAMPLERS = INDEPENDENT_SAMPLERS | DEPENDENT_SAMPLERS


@pytest.mark.parametrize("name", SAMPLERS)
def test_estimate_distinguishes_dependent_from_independent_columns(name, rng):
    assert estimate_distribution(SAMPLERS[name](rng)).is_independent == (name in INDEPENDENT_SAMPLERS)


def test_nonuniform_columns_use_empirical_distribution_without_imputed_values(rng):
    X = sample_with_missing_values(rng)
    X[:, 1] = np.maximum(X[:, 1], 0)
    result = sg.propagate(sg.PCE(solver="ols", degree=1).fit(X, np.nan_to_num(X[:, 1])))
    samples = result.law.transform_scores(np.random.default_rng(1).normal(size=(50_000, 3)))
    assert np.isin(samples[:, 0], X[400:, 0]).all()
    assert np.mean(samples[:, 1] == 0) == pytest.approx(np.mean(X[:, 1] == 0), abs=0.01)
    assert result.variance == pytest.approx(X[:, 1].var())
