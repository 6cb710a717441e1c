import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import surrogates as sg
from surrogates import plots
from surrogates.plots.axes import wrap_label

INVALID_MATHTEXT = r"$\invalid{$ a"  # matplotlib raises if it parses this name as a formula
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        INVALID_MATHTEXT: RNG.random(30),
        "b": RNG.random(30),
        "kind": [INVALID_MATHTEXT, INVALID_MATHTEXT, "q"] * 10,
    }
)
Y = 1 + 3 * X[INVALID_MATHTEXT] - X["b"] + (X["kind"] == "q") + 0.01 * RNG.normal(size=30)
Y.name = f"{INVALID_MATHTEXT} out"
X_NUMERIC = X[[INVALID_MATHTEXT, "b"]]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def pce():
    return sg.PCE("ols", degree=1).fit(X, Y)


@pytest.fixture(scope="module")
def comparison():
    models = {f"_{INVALID_MATHTEXT}": LinearRegression(), "mean": DummyRegressor(), "invalid": sg.PCE("?")}
    return sg.compare(X_NUMERIC, Y, models)


def get_scatter_points(ax):
    return np.array(ax.collections[0].get_offsets())


@pytest.mark.parametrize(
    "plot_name", ["parity", "residuals", "inputs", "relevance", "slices", "spectrum", "metrics"]
)
def test_plot_renders_names_as_plain_text_and_preserves_global_state(plot_name, pce, comparison, ax):
    arguments = {"inputs": (X, Y), "metrics": (comparison,)}.get(plot_name, (pce,))
    rc_params, figure_numbers = mpl.rcParams.copy(), plt.get_fignums()
    getattr(plots, plot_name)(*arguments, ax=ax)
    ax.figure.draw_without_rendering()
    assert any(INVALID_MATHTEXT in text.get_text() for text in ax.figure.findobj(Text))
    assert (mpl.rcParams.copy(), plt.get_fignums()) == (rc_params, figure_numbers)


def test_inputs_without_ax_creates_pyplot_figure_with_one_panel_per_input():
    panels = plots.inputs(RNG.random((30, 18)), Y)
    assert [panel.get_xlabel() for panel in panels] == [f"x{index}" for index in range(18)]
    assert panels[0].figure.number in plt.get_fignums()
    plt.close(panels[0].figure)


def test_parity_draws_predictions_and_intervals(pce, ax):
    assert plots.parity(pce, X, Y, level=0.8, ax=ax) is ax
    assert_allclose(get_scatter_points(ax), np.c_[Y, pce.predict(X)])
    assert_allclose(np.array(ax.collections[1].get_segments())[:, :, 1].T, pce.predict_interval(X, 0.8))
    assert ax.get_xlim() == ax.get_ylim()


def test_parity_of_comparison_draws_out_of_fold_predictions(comparison, ax):
    assert_allclose(get_scatter_points(plots.parity(comparison, ax=ax)), np.c_[Y, comparison.predictions])
    assert "out of fold" in ax.get_ylabel()


def test_residuals_are_observed_minus_predicted(ax):
    plots.residuals([1, 2, 3], [1, 4, 2], ax=ax)
    assert_allclose(get_scatter_points(ax), [[1, 0], [4, -2], [2, 1]])


def test_output_argument_selects_output_by_name(ax):
    outputs = pd.DataFrame({"up": X["b"], "down": -X["b"]})
    model = sg.PCE("ols", degree=1).fit(X, outputs)
    plots.parity(model, X, outputs[["down", "up"]], output="down", level=None, ax=ax)
    assert_allclose(get_scatter_points(ax), np.c_[-X["b"], -X["b"]], atol=1e-9)
    with pytest.raises(ValueError, match=r"one of \['up', 'down'\] with output="):
        plots.relevance(model, ax=ax)


def test_relevance_sorts_bars_and_sums_least_relevant_inputs(ax):
    X_wide = RNG.random((60, 35))
    model = sg.PCE("ols", degree=1).fit(X_wide, X_wide @ np.r_[np.ones(34), 9])
    widths = [bar.get_width() for bar in plots.relevance(model, ax=ax).patches]
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert (names[0], names[-1], len(names)) == ("x34", "the other 6", 30)
    assert (widths[0], sum(widths)) == pytest.approx((model.relevance_[34], 1))


def test_slices_draws_predictions_through_reference_point(pce):
    numeric_panel, categorical_panel = plots.slices(
        pce, ["b", "kind"], at={INVALID_MATHTEXT: 1.0}, ax=Figure().subplots(2)
    )
    b, predicted = numeric_panel.lines[0].get_data()
    assert_allclose(predicted, 4 - b, atol=0.03)
    assert_allclose(categorical_panel.lines[0].get_ydata(), np.array([4, 5]) - X["b"].median(), atol=0.03)
    interval_bounds = numeric_panel.collections[0].get_paths()[0].vertices[:, 1]
    assert interval_bounds.min() < predicted.min() < predicted.max() < interval_bounds.max()


def test_spectrum_draws_magnitude_of_each_coefficient(pce, ax):
    magnitudes = np.concatenate([line.get_ydata() for line in plots.spectrum(pce, ax=ax).lines])
    assert_allclose(sorted(magnitudes), sorted(np.abs(pce.coef_)))


def test_correlation_draws_kernel_matrix_of_training_rows(ax):
    kernel = sg.kernels.Exponential(length_scales=0.5)
    model = sg.Kriging(kernel, "constant", warp=False).fit(X_NUMERIC, Y)
    matrix = plots.correlation(model, ax=ax).images[0].get_array()
    assert_allclose(matrix, np.exp(-cdist(X_NUMERIC, X_NUMERIC) / 0.5), atol=1e-9)


def test_coefficient_map_draws_magnitudes_and_marks_negative_coefficients(ax):
    model = sg.LRA(rank=1, degree=1).fit(X_NUMERIC, (1 + X[INVALID_MATHTEXT]) * (2 - X["b"]))
    factors = np.hstack(model.cp_tensor_.factors).T
    plots.coefficient_map(model, ax=ax).figure.draw_without_rendering()
    assert_allclose(ax.images[0].get_array(), np.abs(factors))
    assert_allclose(ax.lines[0].get_xydata()[:, ::-1], np.argwhere(factors < 0))


def test_metrics_scales_best_score_to_one_and_omits_failed_models(ax):
    scores = pd.DataFrame(
        {"mbe": [-3, 1, 2, np.nan], "r2": [0.5, 0.9, 0.6, np.nan], "rmse": [3, 1, 1.5, np.nan]}
    )
    normalized_scores = [line.get_ydata() for line in plots.metrics(scores, ax=ax).lines]
    assert_allclose(normalized_scores, [[0, 0, 0], [1, 1, 1], [0.5, 0.25, 0.75]])


def test_wrap_label_elides_middle_of_long_label():
    label = wrap_label("water absorption of the coarse recycled aggregate 2", 20, 2)
    assert label == "water absorption of\n…aggregate 2"


@pytest.mark.parametrize(
    ("draw_plot", "message"),
    [
        (lambda model: plots.correlation(model), "must be a Kriging or PCKriging for this plot, not PCE"),
        (lambda model: plots.relevance(LinearRegression()), "must be a fitted surrogate"),
        (lambda model: plots.spectrum(sg.PCE()), "not fitted"),
        (lambda model: plots.slices(model, "c"), "no input 'c'"),
        (lambda model: plots.slices(model, at={"kind": "z"}), "'z'"),
        (lambda model: plots.slices(model, ax=Figure().subplots(2)), "2 Axes, but there are 3"),
        (lambda model: plots.parity(model, X), r"Pass \(model, X, y\)"),
        (lambda model: plots.parity(model, X, Y[1:]), "shape"),
        (lambda model: plots.parity([1, 2], [1, np.nan]), "predicted is NaN"),
        (lambda model: plots.inputs(np.eye(3, 200), [1, 2, 3]), "columns="),
    ],
)
def test_invalid_arguments_raise_before_figure_is_created(pce, draw_plot, message):
    figure_numbers = plt.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw_plot(pce)
    assert plt.get_fignums() == figure_numbers
