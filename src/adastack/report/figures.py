"""The report's pictures, as SVG with real text, so that the browser's fonts draw the names."""

import base64
import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from adastack import plot
from adastack.explain.models import NotExplainableError, classes_of, is_stack, is_tree_sum
from adastack.plot.diagnostics import calibration, predicted_against_given, residuals
from adastack.plot.style import PANELS_A_ROW, padded_layout
from adastack.validation.metrics import Predictions

_HALF_PAGE = (4.8, 3.7)
_SHAPE_PANEL = (3.3, 2.5)


def draw_figures(
    model: Any, X: Any, predictions: Predictions, target: str, features: list[str]
) -> dict[str, str]:
    """Each picture that suits the model, as a data URI."""
    figures, classes = {}, classes_of(model)

    def add(name: str, draw: Callable[..., Any], *arguments: Any) -> None:
        figure = Figure(_HALF_PAGE, layout="constrained")
        draw(*arguments, ax=figure.subplots())
        figures[name] = _as_data_uri(figure)

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.usetex": False}):
        if classes is None:
            add("fit", predicted_against_given, predictions, target)
            add("residuals", residuals, predictions, target)
        elif hasattr(model, "predict_proba"):
            add("calibration", calibration, predictions, classes)
        if is_tree_sum(model) and features:
            figures["shapes"] = _as_data_uri(_shapes(model, X, features))
        if is_stack(model):
            for draw in plot.leaderboard, plot.member_weights, plot.member_correlation:
                with suppress(NotExplainableError):  # a final model without weights, say
                    add(draw.__name__, draw, model)
    return figures


def _shapes(model: Any, X: Any, features: list[str]) -> Figure:
    n_rows = -(-len(features) // PANELS_A_ROW)
    size = _SHAPE_PANEL[0] * PANELS_A_ROW, _SHAPE_PANEL[1] * n_rows + 0.3
    figure = Figure(size, layout=padded_layout())
    axes = figure.subplots(n_rows, PANELS_A_ROW, squeeze=False)
    plot.shapes(model, X, features=features, ax=axes)
    return figure


def _as_data_uri(figure: Figure) -> str:
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(drawing, format="svg", dpi=150, metadata=blank)
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
