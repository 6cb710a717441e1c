"""Plots of the coefficients and the correlation matrix of a fitted model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from .._utils.parameter_checks import check_count
from ..core.surrogate import Surrogate, select_output_model
from ..data.targets import OutputKey
from .axes import compute_figure_height, get_or_create_axes, set_axis_labels, set_row_labels

_MAX_IMAGE_SIZE = 1000  # in pixels on each axis
# The legend label and the marker of the terms with each interaction order, from 0 up.
_MARKER_BY_LABEL = {"mean": "s", "one input": "o", "two inputs": "^", "three or more": "D"}


def spectrum(model: Surrogate, *, output: OutputKey = None, ax: Axes | None = None) -> Axes:
    """Plot the magnitude of each nonzero coefficient of a polynomial model, in order of total degree.

    The marker of a term shows its number of inputs.

    Parameters
    ----------
    model : PCE, HDMR or ElasticNetPolynomial
        A fitted model.
    output : str or int, optional
        The name or index of the output, if there are several.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes of the plot.

    Examples
    --------
    >>> import surrogates as sg
    >>> model = sg.PCE("ols", degree=1).fit(*sg.datasets.load_concrete())
    >>> sg.plots.spectrum(model).get_xlabel()
    '8 terms, in order of degree'
    """
    polynomial = _select_supported_model(model, output, "expansion_", "a PCE, HDMR or ElasticNetPolynomial")
    coefficients, multi_indices = polynomial.coef_, polynomial.multi_indices_
    term_indices = np.flatnonzero(coefficients)
    term_indices = term_indices[np.argsort(multi_indices[term_indices].sum(axis=1), kind="stable")]
    magnitudes = np.abs(coefficients[term_indices])
    interaction_orders = np.minimum(np.count_nonzero(multi_indices[term_indices], axis=1), 3)
    ax = get_or_create_axes(ax, 5.5, 4)
    for order, (label, marker) in enumerate(_MARKER_BY_LABEL.items()):
        if len(indices := np.flatnonzero(interaction_orders == order)):
            ax.plot(indices, magnitudes[indices], marker, color=f"C{order}", markersize=4, label=label)
    if len(term_indices):
        ax.set_yscale("log")
        ax.legend(fontsize="small")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    has_log_output = bool((log_scales := polynomial.output_.log_scales) and log_scales.has_log_output)
    set_axis_labels(
        ax,
        f"{len(term_indices)} terms, in order of degree",
        f"|coefficient| for {'log ' * has_log_output}{polynomial.training_data_.output_name}",
    )
    return ax


def correlation(model: Surrogate, *, output: OutputKey = None, ax: Axes | None = None) -> Axes:
    """Plot the kernel's correlation matrix over the distinct training rows of a Kriging model.

    Parameters
    ----------
    model : Kriging or PCKriging
        A fitted model.
    output : str or int, optional
        The name or index of the output, if there are several.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes of the plot.

    Examples
    --------
    >>> import surrogates as sg
    >>> model = sg.Kriging("matern52", "constant", warp=False).fit([[0], [1], [2], [3]], [0, 1, 4, 9])
    >>> sg.plots.correlation(model).images[0].get_array().shape
    (4, 4)
    """
    kriging = _select_supported_model(model, output, "posterior_", "a Kriging or PCKriging")
    matrix = kriging.posterior_.build_correlation_matrix()
    site_count, step = len(matrix), 1 + (len(matrix) - 1) // _MAX_IMAGE_SIZE
    ax = get_or_create_axes(ax, 5.2, 4.2)
    extent = (-0.5, site_count - 0.5, site_count - 0.5, -0.5)
    image = ax.imshow(matrix[::step, ::step].copy(), vmin=min(0, matrix.min()), vmax=1, extent=extent)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="Correlation")
    ax.locator_params(integer=True)
    set_axis_labels(ax, "Distinct training row", "Distinct training row")
    return ax


def coefficient_map(
    model: Surrogate, term: int = 0, *, output: OutputKey = None, ax: Axes | None = None
) -> Axes:
    """Plot the coefficient magnitudes of one rank-one term of an LRA, by input and degree.

    A dot marks a negative coefficient.

    Parameters
    ----------
    model : LRA
        A fitted model.
    term : int, default=0
        The index of the rank-one term, in order of decreasing absolute weight. A constant term is skipped.
    output : str or int, optional
        The name or index of the output, if there are several.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes of the plot.

    Examples
    --------
    >>> import surrogates as sg
    >>> X = sg.design({"load": (1, 2), "span": (1, 2)}, 20)
    >>> model = sg.LRA(rank=1, degree=1).fit(X, X["load"] * X["span"])
    >>> sg.plots.coefficient_map(model).images[0].get_array().shape
    (2, 2)
    """
    lra = _select_supported_model(model, output, "cp_tensor_", "an LRA")
    weights, factors = lra.cp_tensor_
    coefficients = np.zeros((len(weights), len(factors), max(map(len, factors))))
    for feature_index, factor in enumerate(factors):
        coefficients[:, feature_index, : len(factor)] = factor.T
    order = np.argsort(-np.abs(weights), kind="stable")
    term_indices = [index for index in order if coefficients[index, :, 1:].any()] or list(order)
    term_coefficients = coefficients[term_indices[check_count("term", term, 0, len(term_indices) - 1)]]

    names, magnitudes = lra.encoder_.feature_names, np.ma.masked_equal(np.abs(term_coefficients), 0)
    ax = get_or_create_axes(ax, 7, max(3.0, compute_figure_height(names)))
    color_max = np.abs(term_coefficients).max() or 1
    color_min = np.clip(magnitudes.filled(color_max).min(), 1e-6 * color_max, 0.1 * color_max)
    image = ax.imshow(magnitudes, norm=LogNorm(color_min, color_max), aspect="auto", interpolation="nearest")
    feature_indices, degrees = np.nonzero(term_coefficients < 0)
    ax.plot(degrees, feature_indices, "o", color="black", markeredgecolor="white", markersize=5)
    ax.figure.colorbar(image, ax=ax, label="|coefficient|; a dot if negative")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    set_row_labels(ax, names)
    set_axis_labels(ax, f"Degree, in product {term + 1} of {len(term_indices)}")
    return ax


def _select_supported_model(
    model: Surrogate, output: OutputKey, required_attribute: str, supported_models: str
) -> Any:
    """Return the model of `output`. Raise, naming `supported_models`, if it lacks `required_attribute`."""
    model = select_output_model(model, output)
    if not hasattr(model, required_attribute):
        raise ValueError(f"model must be {supported_models} for this plot, not {type(model).__name__}.")
    return model
