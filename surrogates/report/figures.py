"""The report's plots, as PNG data URLs.

Each panel is a separate small image, so that the page can reflow them. The column names are in the page's
text, where the browser can wrap them.
"""

import base64
import io

from matplotlib.figure import Figure

from .. import plots
from .._utils.warning_filters import ignore_warnings
from ..core.surrogate import Surrogate
from ..validation.compare import Comparison

_DOTS_PER_INCH = 150


def render_parity(comparison: Comparison, output_index: int) -> str:
    """Return the parity plot of the best model of `comparison`, for the output at `output_index`."""
    figure = Figure((4.4, 4.2), layout="constrained")
    ax = plots.parity(comparison, output=output_index, ax=figure.subplots())
    ax.set(xlabel="Observed", ylabel="Predicted")
    return _convert_to_data_url(figure)


def render_residuals(comparison: Comparison, output_index: int) -> str:
    """Return the residual plot of the best model of `comparison`, for the output at `output_index`."""
    figure = Figure((4.4, 4.2), layout="constrained")
    plots.residuals(comparison, output=output_index, ax=figure.subplots()).set(xlabel="Predicted")
    return _convert_to_data_url(figure)


def render_slices(model: Surrogate, column_names: list[str]) -> dict[str, str]:
    """Return the slice of `model` along each of `column_names`, by name. All have the same y limits."""
    figures = {name: Figure((2.9, 2.2), layout="constrained") for name in column_names}
    panels = [figure.subplots() for figure in figures.values()]
    plots.slices(model, column_names, ax=panels)
    for panel in panels:
        panel.set(xlabel="", ylabel="")
        panel.tick_params(labelleft=True)
    return {name: _convert_to_data_url(figure) for name, figure in figures.items()}


def _convert_to_data_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    # A category may have characters that matplotlib's font lacks. The page also lists categories as text.
    with ignore_warnings(message="Glyph .* missing|Matplotlib currently does not support"):
        figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
