"""Reproduce a published comparison of surrogates on Yeh's concrete mixes, and add errors on unseen mixes.

    python examples/concrete.py --ranking    # only rank the default models
    python examples/concrete.py              # run the full study, and write to results/concrete

The paper is "Kriging, Polynomial Chaos Expansion, and Low-Rank Approximations in Material Science and Big
Data Analytics". docs/studies/concrete.md discusses the results.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from study_output import create_subplots, write_figure, write_table

import surrogates as sg
from surrogates._utils.parallel import run_tasks
from surrogates.data.duplicates import label_duplicates

METRIC_LABELS = {
    "mbe": "MBE",
    "mae": "MAE",
    "rmse": "RMSE",
    "mape": "MAPE",
    "r2": "R²",
    "willmott": "WI",
    "loo": "LOO",
}

# The paper's Table 1.
PUBLISHED_METRICS = pd.DataFrame.from_dict(
    {
        "PCE (LAR)": [8.6e-15, 5.32, 6.88, 16.40, 0.781, 0.935, 0.258],
        "PCE (OMP)": [1.2e-13, 2.56, 3.39, 7.74, 0.947, 0.986, 0.081],
        "Kriging (exponential)": [-3.3e-13, 0.21, 0.55, 0.56, 0.999, 1.000, 0.097],
        "Kriging (Gaussian)": [4.9e-13, 2.79, 3.81, 7.98, 0.933, 0.982, 0.139],
        "LRA": [-6.9e-2, 5.43, 6.81, 17.81, 0.785, 0.936, np.nan],
    },
    orient="index",
    columns=list(METRIC_LABELS),
)

# The paper's second database is not public. A proxy dataset with the same number of rows replaces it.
PROXY_ROW_COUNT = 128
MISSING_FRACTION = 0.2
PROXY_LABEL = f"Proxy dataset: {PROXY_ROW_COUNT} of Yeh's mixes, {MISSING_FRACTION:.0%} of the values missing"


def create_paper_models():
    """Return the models with the paper's settings, by name.

    The paper gives no settings for BCS, which uses those of LAR, or for PC-Kriging, which uses the defaults.
    """
    degrees = {"lar": range(3, 16), "omp": range(5, 96), "bcs": range(3, 16)}
    kernels = {"linear": "linear", "exponential": "exponential", "Gaussian": "gaussian", "Matérn": "matern52"}
    return {
        **{
            f"PCE ({solver.upper()})": sg.PCE(solver, degree, q=0.75, max_interaction=10)
            for solver, degree in degrees.items()
        },
        **{
            f"Kriging ({name})": sg.Kriging(kernel, "constant", noise="auto", warp=False, optimizer="cmaes")
            for name, kernel in kernels.items()
        },
        "LRA": sg.LRA(rank=range(1, 21), degree=range(6, 21)),
        "PC-Kriging": sg.PCKriging(),
    }


def run_study(X, y, output_directory, models, cv=10, proxy_count=5):
    """Compare `models` on `cv` folds, and write all tables and figures to `output_directory`."""
    output_directory.mkdir(parents=True, exist_ok=True)
    models = models | {"Kriging (defaults)": sg.Kriging()}
    ranking = sg.compare(X, y, models, cv, baselines=True)
    fitted_models = fit_ranked_models(ranking, models, X, y)
    training_metrics = pd.DataFrame.from_dict(
        {
            name: sg.metrics.all_metrics(y, model.predict(X)) | {"loo": getattr(model, "loo_error_", np.nan)}
            for name, model in fitted_models.items()
        },
        orient="index",
    )
    held_out_metrics = ranking.table.rename_axis("Model")
    metric_table = combine_metric_tables(training_metrics, held_out_metrics)
    write_table(output_directory, "scores", metric_table, "The paper's table of metrics")

    errors = pd.DataFrame(index=held_out_metrics.index)
    errors["Paper"] = PUBLISHED_METRICS["rmse"]
    errors["Ours, training rows"] = training_metrics["rmse"]
    shuffled_ranking = sg.compare(X, y, models, KFold(cv, shuffle=True, random_state=0), baselines=True)
    errors["Random folds"] = shuffled_ranking.table["rmse"]
    errors["Unseen mixes"] = held_out_metrics["rmse"]
    errors["± over folds"] = held_out_metrics["rmse_std"]
    write_table(output_directory, "rmse", errors, f"RMSE in MPa; unseen mixes are {ranking.description}")
    failures = (f"{name} failed. {message}" for name, message in ranking.failures.items())
    print(ranking.verdict, *failures, sep="\n")

    title = f"The paper's second database is not public. {PROXY_LABEL}. RMSE in MPa"
    write_table(output_directory, "proxy_ranking", rank_models_on_proxy(X, y, models, cv), title)
    write_table(output_directory, "imputation", compare_imputation_methods(X, y, cv, proxy_count), title)
    plot_results(X, y, output_directory, fitted_models, ranking, training_metrics)
    print(f"\nTables and figures are in {output_directory}")


def fit_ranked_models(ranking, models, X, y):
    """Return a clone of each of `models` that did not fail in `ranking`, fitted to all rows."""
    names = [name for name in ranking.results if name in models]
    tasks = [(clone(models[name]), X, y) for name in names]
    return dict(zip(names, run_tasks(sg.Surrogate.fit, tasks, None, "Fitting"), strict=True))


def combine_metric_tables(training_metrics, held_out_metrics):
    """Return one table with the published, training and held-out metrics of each model in adjacent rows."""
    tables_by_source = {
        "paper": PUBLISHED_METRICS,
        "ours, training rows": training_metrics,
        "ours, unseen mixes": held_out_metrics,
    }
    rows = {
        f"{name}: {source}": table.loc[name].reindex(list(METRIC_LABELS))
        for name in held_out_metrics.index
        for source, table in tables_by_source.items()
        if name in table.index
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename(columns=METRIC_LABELS).rename_axis("Model")


def sample_proxy_dataset(X, y, seed):
    """Return the inputs of a sample of distinct mixes, a copy with missing values, and their strengths."""
    rng = np.random.default_rng(seed)
    distinct_indices = np.unique(label_duplicates(X.to_numpy()), return_index=True)[1]
    row_indices = rng.permutation(distinct_indices)[:PROXY_ROW_COUNT]
    X_complete = X.iloc[row_indices]
    return X_complete, X_complete.mask(rng.random(X_complete.shape) < MISSING_FRACTION), y.iloc[row_indices]


def rank_models_on_proxy(X, y, models, cv):
    """Return the RMSE of `models` by the paper's protocol for its second database, and on unseen mixes."""
    _, X_incomplete, y = sample_proxy_dataset(X, y, seed=0)
    X_leaked, ranking = impute_from_output(X_incomplete, y), sg.compare(X_incomplete, y, models, cv)
    table = pd.DataFrame(index=pd.Index(ranking.table.index, name=PROXY_LABEL))
    table["Imputed from the output, training rows"] = pd.Series(
        {
            name: sg.metrics.rmse(y, model.predict(X_leaked))
            for name, model in fit_ranked_models(ranking, models, X_leaked, y).items()
        }
    )
    table["Imputed from the inputs, unseen mixes"] = ranking.table["rmse"]
    return table


def compare_imputation_methods(X, y, cv, proxy_count):
    """Return the cross-validated RMSE of each imputation method, averaged over `proxy_count` datasets."""
    tasks = [(X, y, cv, seed) for seed in range(proxy_count)]
    errors = run_tasks(evaluate_imputation_methods, tasks, None, "Imputing missing values")
    return (sum(errors) / proxy_count).rename_axis(PROXY_LABEL)


def evaluate_imputation_methods(X, y, cv, seed):
    """Return the RMSE of each imputation method, for PCE and Kriging, on the proxy dataset of `seed`."""
    X_complete, X_incomplete, y = sample_proxy_dataset(X, y, seed)
    X_leaked = impute_from_output(X_incomplete, y)
    # One group per row gives every method the same folds, even if its imputation creates near-duplicates.
    options = {"cv": cv, "groups": np.arange(len(y))}

    def compute_rmse(model, inputs):
        return sg.cross_validate(model, inputs, y, **options).metrics["rmse"]

    def evaluate_model(model):
        leaked_result = sg.cross_validate(model, X_leaked, y, **options)
        # The strength of a new mix is unknown, so the paper's method can only impute the column means.
        predictions = np.empty(len(y))
        for test in leaked_result.folds:
            train = np.delete(np.arange(len(y)), test)
            X_train, y_train = X_incomplete.iloc[train], y.iloc[train]
            model.fit(impute_from_output(X_train, y_train), y_train)
            predictions[test] = model.predict(X_incomplete.iloc[test].fillna(X_train.mean()))
        return {
            "No missing values, for reference": compute_rmse(model, X_complete),
            "Imputed from the other inputs (default)": compute_rmse(model, X_incomplete),
            "Imputed with column means": compute_rmse(make_pipeline(SimpleImputer(), model), X_incomplete),
            "Imputed from the output: cross-validated error": leaked_result.metrics["rmse"],
            "Imputed from the output: error on new mixes": sg.metrics.rmse(y, predictions),
        }

    models = {
        "PCE": sg.PCE(degree=range(1, 5), q=0.75),
        "Kriging": sg.Kriging("matern52", "constant", warp=False),
    }
    return pd.DataFrame({name: evaluate_model(model) for name, model in models.items()})


def impute_from_output(X, y):
    """Impute each missing value of `X` from a quadratic in `y`, as the paper does. This is target leakage."""
    X_imputed = X.copy()
    for name, column in X.items():
        is_observed = column.notna()
        polynomial = np.polynomial.Polynomial.fit(y[is_observed], column[is_observed], 2)
        X_imputed.loc[~is_observed, name] = polynomial(y[~is_observed])
    return X_imputed


def plot_results(X, y, output_directory, fitted_models, ranking, training_metrics):
    """Write the figures of the inputs, each model family, the metrics and the best model of `ranking`."""
    write_figure(output_directory, "inputs", sg.plots.inputs(X, y)[0].figure)
    structure_plots = {
        "PCE": sg.plots.spectrum,
        "Kriging": sg.plots.correlation,
        "LRA": sg.plots.coefficient_map,
        "PC-Kriging": sg.plots.correlation,
    }
    for family, plot_structure in structure_plots.items():
        names = [name for name in fitted_models if name.split()[0] == family]
        if not names:
            continue
        figure, axes = create_subplots(len(names), 3, width=4.2)
        for name, (training_ax, held_out_ax, structure_ax) in zip(names, axes.reshape(-1, 3), strict=True):
            model = fitted_models[name]
            sg.plots.parity(model, X, y, level=None, ax=training_ax).set_title(f"{name}: training rows")
            sg.plots.parity(ranking.results[name], ax=held_out_ax).set_title("Unseen mixes")
            plot_structure(model, ax=structure_ax)
        write_figure(output_directory, family.lower().replace("-", "_"), figure)

    figure, (training_ax, held_out_ax) = create_subplots(2, 1, width=9, height=3.6)
    sg.plots.metrics(training_metrics, ax=training_ax)
    sg.plots.metrics(ranking.table.sort_values("baseline", kind="stable"), ax=held_out_ax)
    training_ax.set_title("On the training rows, as in the paper")
    held_out_ax.set_title("On unseen mixes")
    write_figure(output_directory, "metrics", figure)

    figure, (residual_ax, relevance_ax) = create_subplots(1, 2, width=5)
    sg.plots.residuals(ranking, ax=residual_ax).set_title(ranking.best_name)
    sg.plots.relevance(ranking.best, ax=relevance_ax)
    write_figure(output_directory, "best", figure)
    write_figure(output_directory, "slices", sg.plots.slices(ranking.best)[0].figure)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranking", action="store_true", help="only print the ranking of the default models")
    parser.add_argument("--output", type=Path, default=Path("results/concrete"), help="the output directory")
    options = parser.parse_args(arguments)
    X, y = sg.datasets.load_concrete(age=28)
    if options.ranking:
        print("Compressive strength of concrete at 28 days, in MPa")
        print(sg.compare(X, y))
    else:
        run_study(X, y, options.output, create_paper_models())


if __name__ == "__main__":
    main()
