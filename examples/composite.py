"""Repeat a published comparison of models for the stiffness of composites, and improve on its best.

    python examples/composite.py                 # from the shipped ensemble, written to results/composite
    python examples/composite.py --full          # the paper's range, scored on every volume: slow
    python examples/composite.py --regenerate    # compute the ensemble anew first

The paper is "A Comparative Study of the Efficacy of Local/Global and Parametric/Nonparametric Machine
Learning Methods for Establishing Structure-Property Linkages in High-Contrast 3D Elastic Composites". The
ensemble follows its recipe, but is ours. docs/studies/composite.md discusses the results.
"""

import argparse
import math
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import composite_figures
import numpy as np
import pandas as pd
from composite_ensemble import regenerate
from joblib import parallel_config
from study_files import number, write_table

import surrogates as sg
from surrogates._utils.parallel import run_tasks

MODELS = ["Elastic net", "LOESS", "Global GP", "Local GP"]
NEIGHBORS = 200
DEGREE = 4
HELD_OUT_SHARE = 0.2  # of the random fields
FEW_VOLUMES = 200
RELEVANCE_ROWS = 1500
RELEVANCE_COMPONENTS = 15


@dataclass(frozen=True)
class Scope:
    fractions: tuple[float, ...]
    components: tuple[int, ...]
    recipe_components: tuple[int, ...]  # for the paper's best model on held-out fields
    scored_rows: int | None  # None scores every volume
    most_gp_rows: int
    most_net_cells: float  # rows x polynomial terms
    folds: int = 10


DEFAULT = Scope((0.05, 0.2, 1.0), (3, 6, 15), (6, 15, 30, 60), 900, 2000, 2e6)
FULL = Scope((0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0), (3, 6, 10, 15, 30, 60), (6, 15, 30, 60), None, 10_000, 4e7)


def paper_model(name, rows):
    """As the paper has them: Gaussian kernels, no transforms, and plain distances for LOESS."""
    return {
        "Elastic net": sg.ElasticNetPolynomial(degree=DEGREE),
        "LOESS": sg.LOESS(span=min(1.0, NEIGHBORS / rows)),
        "Global GP": sg.Kriging("gaussian", "constant", warp=False),
        "Local GP": sg.LocalGP(NEIGHBORS, design="nearest", kernel="gaussian", warp=False),
    }[name]


def paper_folds(rows, fraction, scope):
    """Train on all folds but one of the fraction F; test on that one, and on a fold of the other rows.

    Each row has the same fold for every F, so all cells score the same rows.
    """
    order = np.random.default_rng(0).permutation(rows)
    fold, used = np.arange(rows) % scope.folds, np.arange(rows) < round(fraction * rows)
    scored = np.random.default_rng(1).permutation(rows) < (scope.scored_rows or rows)
    return [(order[used & (fold != k)], order[scored & (fold == k)]) for k in range(scope.folds)]


def run_cell(scores, c11, scope, name, fraction, components):
    folds = paper_folds(len(c11), fraction, scope)
    rows, terms = len(folds[0][0]), math.comb(components + DEGREE, DEGREE)
    cell = {"model": name, "F": fraction, "components": components, "mae": np.nan, "mse": np.nan}
    if name == "Global GP" and rows > scope.most_gp_rows:
        return cell | {"note": f"too slow: {rows:,} rows"}
    if name == "Elastic net" and rows * terms > scope.most_net_cells:
        return cell | {"note": f"too slow: {terms:,} terms"}
    found = sg.cross_validate(paper_model(name, rows), scores.iloc[:, :components], c11, cv=folds).metrics
    return cell | {"mae": found["mae"], "mse": found["mse"], "note": ""}


def compare_paper_models(ensemble, scope, folder):
    # The slowest cells go first, so that no core is left waiting for one at the end.
    cases = product(MODELS[::-1], scope.fractions[::-1], scope.components[::-1])
    tasks = [(ensemble.scores, ensemble.c11, scope, *case) for case in cases]
    cells = pd.DataFrame(run_tasks(run_cell, tasks, None, "The paper's models"))
    for score, title in {"mae": "MAE in GPa", "mse": "MSE in GPa²"}.items():
        shown = cells.assign(text=cells["note"].where(cells[score].isna(), cells[score].map(number)))
        table = shown.pivot(index=["F", "components"], columns="model", values="text")[MODELS]
        table.index = pd.Index([f"{F:g}, {count}" for F, count in table.index], name="F, components")
        write_table(folder, score, table.rename_axis(columns=None), f"{title}, by the paper's protocol")
    return cells


def predict_new_fields(model, X, c11, field, train, test):
    return model.fit(X.iloc[train], c11.iloc[train], groups=field.iloc[train]).predict(X.iloc[test])


def compare_on_new_fields(ensemble, scope, folder):
    """Return the held-out stiffnesses, and the predictions of the paper's recipe at its best and of ours."""
    known = ensemble.field < round((1 - HELD_OUT_SHARE) * ensemble.field.nunique())
    train, test = np.flatnonzero(known), np.flatnonzero(~known)
    few = np.random.default_rng(0).permutation(train)[:FEW_VOLUMES]
    recipes = {
        f"Local GP, {count} components": (
            paper_model("Local GP", len(train)),
            ensemble.scores.iloc[:, :count],
            train,
        )
        for count in scope.recipe_components
    }
    ours = {
        "VecchiaGP, descriptors": (sg.VecchiaGP(), ensemble.descriptors, train),
        "PCE, descriptors": (sg.PCE(), ensemble.descriptors, train),
        "Kriging, descriptors": (sg.Kriging(), ensemble.descriptors, few),
    }
    entries = recipes | ours
    tasks = [(model, X, ensemble.c11, ensemble.field, rows, test) for model, X, rows in entries.values()]
    predictions = dict(zip(entries, run_tasks(predict_new_fields, tasks, None, "New fields"), strict=True))

    observed = ensemble.c11.iloc[test]
    table = pd.DataFrame(index=pd.Index(entries, name="Model and inputs"))
    table["Training volumes"] = [len(rows) for _, _, rows in entries.values()]
    table["MAE"] = [sg.metrics.mae(observed, one) for one in predictions.values()]
    table["MSE"] = [sg.metrics.mse(observed, one) for one in predictions.values()]
    best_recipe = table.loc[list(recipes), "MAE"].idxmin()
    table["MAE over the recipe's best"] = table["MAE"] / table.loc[best_recipe, "MAE"]
    write_table(folder, "new_fields", table, f"{len(test):,} volumes of random fields kept out of training")
    return observed, {name: predictions[name] for name in (best_recipe, next(iter(ours)))}


def component_relevance(ensemble, folder):
    scores = ensemble.scores.iloc[:, :RELEVANCE_COMPONENTS]
    rows = np.random.default_rng(0).permutation(len(scores))[:RELEVANCE_ROWS]
    model = paper_model("Global GP", len(rows)).fit(scores.iloc[rows], ensemble.c11.iloc[rows])
    table = pd.DataFrame(index=pd.Index(scores.columns, name="Component"))
    table["Relevance to C11, %"] = 100 * model.relevance_
    table["Share of the statistics' variance, %"] = 100 * ensemble.explained_variance_ratio[: len(table)]
    leading = table.nlargest(6, "Relevance to C11, %")
    write_table(folder, "components", leading, "The components that matter most to a global GP")
    return model


def run_study(ensemble, scope, folder):
    folder.mkdir(parents=True, exist_ok=True)
    cells = compare_paper_models(ensemble, scope, folder)
    observed, predictions = compare_on_new_fields(ensemble, scope, folder)
    model = component_relevance(ensemble, folder)
    composite_figures.volumes(ensemble, folder)
    composite_figures.scores(ensemble, model, folder)
    composite_figures.components(ensemble, model, folder)
    composite_figures.errors(cells, MODELS, folder)
    composite_figures.parity(observed, predictions, folder)
    print(f"\nTables and pictures are in {folder}")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="the paper's range, to 60 components")
    parser.add_argument("--regenerate", action="store_true", help="compute the ensemble, or resume doing so")
    parser.add_argument("--scheduler", help="address of a Dask scheduler; by default, use this machine")
    parser.add_argument("--jobs", type=int, default=-1, help="cores to use; by default, all")
    parser.add_argument("--output", type=Path, default=Path("results/composite"), help="the folder to write")
    options = parser.parse_args(arguments)
    with ExitStack() as stack:
        if options.scheduler:
            from dask.distributed import Client

            stack.enter_context(Client(options.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        stack.enter_context(parallel_config(n_jobs=options.jobs))
        table = (
            regenerate(options.output / "composite.npz", n_jobs=options.jobs) if options.regenerate else None
        )
        run_study(sg.datasets.load_composite(table), FULL if options.full else DEFAULT, options.output)


if __name__ == "__main__":
    main()
