"""Add compatibility fixtures: `python tests/serialization/write_fixtures.py NAME ...`.

A fixture is a small model file with the results that every later release must reproduce. NAME is a model in
`surrogates.MODEL_NAMES`, or a case in `create_special_cases`. An existing fixture is never overwritten.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import surrogates as sg
from surrogates.serialization.migrations import get_current_version

DIRECTORY = Path(__file__).with_name("fixtures") / f"version_{get_current_version()}"


def generate_table(row_count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"water": rng.uniform(150, 200, row_count), "age": rng.uniform(1, 5, row_count)})
    X["kind"] = np.resize(["cube", "core", "beam"], row_count)
    X.loc[1, "age"] = np.nan
    noise = rng.normal(0, 0.3, row_count)
    return X, 5 * np.sin(X.water / 15) + X.age.fillna(3) ** 2 + 2 * (X.kind == "cube") + noise


def create_special_cases():
    """Return the models whose record types the default settings do not reach on 40 rows."""
    return {
        "logarithms_and_outlier": sg.Kriging(),
        "plain_polynomial": sg.PCE(degree=2),
        "LocalGP": sg.LocalGP(neighbors=10),
        "VecchiaGP": sg.VecchiaGP(neighbors=10),
        "ClusterKriging": sg.ClusterKriging(n_clusters=2),
    }


def write_fixture(name):
    model_file = DIRECTORY / f"{name}.surrogate"
    if model_file.exists():
        sys.exit(f"{model_file} exists, and represents files that users have saved.")
    model, queries = create_special_cases().get(name) or getattr(sg, name)(), generate_table(6, seed=1)[0]
    (X, y), weights = generate_table(40, seed=0), None
    if name == "logarithms_and_outlier":
        X.water, queries.water = np.exp(X.water / 4), np.exp(queries.water / 4)
        y, weights = np.exp(y / 3), np.resize([1, 2], len(y))
        y[[7, 20]] = -1e9
    model.fit(X, y, sample_weight=weights).save(model_file)
    (low, high), gradient = model.predict_interval(queries), model.gradient(queries)
    expected = {
        "X": queries.astype(object).where(queries.notna(), None).to_dict("list"),
        "mean": model.predict(queries).tolist(),
        "std": model.predict(queries, return_std=True)[1].tolist() if model.has_std else None,
        "gradient": np.where(np.isnan(gradient), None, gradient).tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
    }
    model_file.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    DIRECTORY.mkdir(exist_ok=True)
    for fixture_name in sys.argv[1:]:
        write_fixture(fixture_name)
