"""The figures of the composite study."""

from itertools import combinations

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import NullFormatter, ScalarFormatter
from study_output import create_subplots, write_figure

import surrogates as sg

C11_LABEL = "C11 in GPa"


def plot_volumes(ensemble, output_directory):
    """Plot central sections of volumes with a volume fraction near 0.5, by increasing C11.

    The load direction is vertical.
    """
    figure, axes = create_subplots(1, 5, width=2.1, height=2.6)
    candidate_rows = (ensemble.descriptors["fraction"] - 0.5).abs().nsmallest(100).index
    sorted_rows = ensemble.c11[candidate_rows].sort_values().index
    selected_rows = sorted_rows[np.linspace(0, len(sorted_rows) - 1, len(axes), dtype=int)]
    for ax, row in zip(axes, selected_rows, strict=True):
        widths, fraction = ensemble.widths.loc[row], ensemble.descriptors["fraction"][row]
        volume = sg.microstructure.generate(ensemble.shape, widths, fraction, seed=ensemble.field[row])
        ax.imshow(volume[:, :, ensemble.shape[2] // 2], cmap="gray", vmin=0, vmax=1)
        ax.set(xticks=[], yticks=[], title=f"C11 = {ensemble.c11[row]:.1f} GPa")
        ax.set_xlabel(f"widths {', '.join(f'{width:g}' for width in widths)}\n{fraction:.0%} stiff (white)")
    axes[0].set_ylabel("Load (axis 0)")
    write_figure(output_directory, "volumes", figure)


def plot_scores(ensemble, model, output_directory):
    """Plot the scores of each pair of the three components that are most relevant to `model`."""
    relevant_columns = ensemble.scores.columns[np.argsort(-model.relevance_)[:3]]
    figure, axes = create_subplots(1, 3, height=3)
    for ax, (x_column, y_column) in zip(axes, combinations(relevant_columns, 2), strict=True):
        x, y = ensemble.scores[x_column], ensemble.scores[y_column]
        points = ax.scatter(x, y, c=ensemble.c11, s=3, linewidths=0)
        ax.set(xlabel=x_column, ylabel=y_column)
    figure.colorbar(points, ax=axes, label=C11_LABEL)
    write_figure(output_directory, "scores", figure)


def plot_components(ensemble, model, output_directory):
    """Plot the relevance of each component to `model`, and the basis maps of the five most relevant."""
    write_figure(output_directory, "relevance", sg.plots.relevance(model).figure)
    relevant_components = np.argsort(-model.relevance_)[:5]
    figure, axes = create_subplots(
        2, len(relevant_components), width=2.1, height=2.1, sharex=True, sharey=True
    )
    max_lag = ensemble.shape[0] / 2
    for component, (axial_ax, transverse_ax) in zip(relevant_components, axes.reshape(2, -1).T, strict=True):
        sections = ensemble.basis_slices[component]
        color_norm = CenteredNorm(halfrange=np.abs(sections).max())
        for ax, section in ((axial_ax, sections[2]), (transverse_ax, sections[0].T)):
            ax.imshow(section, "RdBu_r", color_norm, origin="lower", extent=(-max_lag, max_lag) * 2)
        axial_ax.set_title(f"pc{component + 1}")
        transverse_ax.set_xlabel("Lag on axis 1")
    axes[0].set_ylabel("Lag on axis 0 (load)")
    axes[len(relevant_components)].set_ylabel("Lag on axis 2")
    figure.suptitle("Basis maps, each on its own scale: red is positive", fontsize="medium")
    write_figure(output_directory, "basis_maps", figure)


def plot_errors(results, model_names, output_directory):
    """Plot the MAE in `results` against the number of components, in one panel for each of `model_names`."""
    figure, axes = create_subplots(1, len(model_names), width=2.7, sharey=True, sharex=True)
    for ax, name in zip(axes, model_names, strict=True):
        for fraction, curve in results[results["model"] == name].sort_values("components").groupby("F"):
            ax.plot(curve["components"], curve["mae"], "o-", label=f"F = {fraction:g}")
        ax.set(title=name, xlabel="Components", xscale="log", xticks=sorted(set(results["components"])))
        ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        ax.grid(alpha=0.3)
    axes[0].set(ylabel="MAE in GPa", ylim=(0, None))
    axes[0].legend(loc="lower left")
    write_figure(output_directory, "errors", figure)


def plot_parity(observed, predictions, output_directory):
    """Plot each model's entry of `predictions` against the `observed` stiffness."""
    figure, axes = create_subplots(1, len(predictions), width=4, height=4)
    for ax, (name, predicted) in zip(axes, predictions.items(), strict=True):
        sg.plots.parity(observed.rename(C11_LABEL), predicted, ax=ax).set_title(name)
    write_figure(output_directory, "parity", figure)
