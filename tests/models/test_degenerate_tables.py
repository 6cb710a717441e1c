"""Generated tables that are numerically degenerate. Set DEGENERATE_TABLES=200 for a thorough run."""

import os
import warnings

import numpy as np

from surrogates.data.duplicates import label_duplicates

TABLE_COUNT = int(os.environ.get("DEGENERATE_TABLES", "24"))


def generate_degenerate_column(rng, row_count, previous_columns):
    generators = [
        lambda: rng.random(row_count),
        lambda: rng.integers(0, rng.integers(2, 5), row_count).astype(float),
        lambda: rng.standard_cauchy(row_count),
        lambda: np.exp(6 * rng.normal(size=row_count)),
        lambda: np.full(row_count, rng.normal()),
        lambda: (np.arange(row_count) == 0).astype(float),
        lambda: 1e9 + rng.random(row_count),
        lambda: np.where(rng.random(row_count) < 0.7, 0, rng.random(row_count)),
        lambda: 2 * previous_columns[-1] + 1,
        lambda: previous_columns[-1] * (1 + 1e-12 * rng.normal(size=row_count)),
    ]
    return generators[rng.integers(len(generators) if previous_columns else len(generators) - 2)]()


def generate_degenerate_table(seed):
    rng = np.random.default_rng(seed)
    row_count, columns = int(rng.choice([3, 4, 6, 10, 25, 50])), []
    for _ in range(rng.choice([1, 2, 3, 6, 15])):
        columns.append(generate_degenerate_column(rng, row_count, columns))
    X = np.column_stack(columns)
    y = generate_degenerate_column(rng, row_count, columns) + rng.integers(2) * np.tanh(X[:, 0])
    if rng.random() < 0.3:
        X = X[rng.integers(0, rng.integers(1, row_count), row_count)]
    return X, y * 10.0 ** rng.choice([0, 0, -30, 30])


def test_results_are_finite_on_degenerate_tables(create_model):
    for seed in range(TABLE_COUNT):
        X, y = generate_degenerate_table(seed)
        if getattr(create_model(), "n_clusters", "auto") != "auto" and label_duplicates(X).max() < 2:
            continue  # a fold would have fewer distinct rows than clusters, which is an error
        queries = np.vstack([X, (X + X[::-1]) / 2, X + np.ptp(X, axis=0)])
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            model = create_model().fit(X, y)
            results = [model.predict(queries), model.gradient(queries)]
            if model.has_std:
                results.append(model.predict(queries, return_std=True)[1])
                assert (results[-1] >= 0).all(), f"table {seed}"
            if len(y) <= 6:
                results += model.predict_interval(queries)
                assert model.summary()
        assert all(np.isfinite(result).all() for result in results), f"table {seed}"
        # At a minimum, the predictions at the training rows must be of the right magnitude.
        assert np.abs(results[0][: len(y)] - y).max() <= 3 * np.ptp(y) + 1e-9 * np.abs(y).max(), (
            f"table {seed}"
        )
