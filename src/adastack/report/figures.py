"""The report's pictures, as SVG with real text, so that the browser's fonts draw the names."""

import base64
import io
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adastack import plot
from adastack.explain.actual_expected import GroupMeans, by_levels, by_numbers
from adastack.explain.events import Event
from adastack.explain.frames import RowSample, sample_rows
from adastack.explain.importance import ExplainedSample
from adastack.explain.models import NotExplainableError, classes_of, is_stack
from adastack.plot.diagnostics import (
    actual_against_expected,
    calibration,
    coverage,
    gains,
    precision_against_recall,
    predicted_against_given,
    residuals,
)
from adastack.plot.feature_effects import draw_shapes
from adastack.plot.style import PANELS_A_ROW, label, padded_layout, panels
from adastack.report.evaluation import Evaluation

_HALF_PAGE = (4.8, 3.7)
_SHAPE_PANEL = (3.3, 2.7)
_CHECK_PANEL = (3.3, 2.7)
_N_CHECKED_FEATURES = 6
_MOST_ROWS_BY_FEATURE = 200_000


def draw_figures(
    model: Any,
    X: Any,
    evaluation: Evaluation,
    deciles: GroupMeans | None,
    target: str,
    features: list[str],
    explained: ExplainedSample | None,
) -> dict[str, str]:
    """Each picture that suits the model, as a data URI. Only a sum of trees is `explained`."""
    figures, classes, predictions = {}, classes_of(model), evaluation.predictions
    event = Event.of(predictions, classes, evaluation.positive)

    def add(name: str, draw: Callable[..., Any], *arguments: Any) -> None:
        figure = Figure(_HALF_PAGE, layout="constrained")
        draw(*arguments, ax=figure.subplots())
        figures[name] = _as_data_uri(figure)

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.usetex": False}):
        if predictions.quantiles:
            add("coverage", coverage, predictions)
        if predictions.quantiles in ((), (0.5,)) and classes is None:
            add("fit", predicted_against_given, predictions, target)
            add("residuals", residuals, predictions, target)
        if deciles:
            add("actual_and_expected", _deciles, deciles, target)
        if deciles and features:
            by_feature = _by_feature(model, X, evaluation, features[:_N_CHECKED_FEATURES], target)
            figures["actual_and_expected_by_feature"] = _as_data_uri(by_feature)
        if hasattr(model, "predict_proba"):
            add("calibration", calibration, predictions, classes, evaluation.positive)
            if event and event.is_rare:
                own = event.decision(np.asarray(evaluation.predicted_labels()) == event.position)
                add("gains", gains, event, own)
                add("precision_and_recall", precision_against_recall, event, own)
        with suppress(NotExplainableError):
            add("learning_curves", plot.learning_curves, model)
        if explained and features:
            positive = classes[event.position] if classes and event else None
            figures["shapes"] = _as_data_uri(_shapes(explained, features, positive))
        if is_stack(model):
            for draw in plot.leaderboard, plot.member_weights, plot.member_correlation:
                with suppress(NotExplainableError):  # a final model without weights, say
                    add(draw.__name__, draw, model)
    return figures


def _deciles(means: GroupMeans, target: str, *, ax: Axes) -> None:
    ax.set(
        xlabel="rows, from the lowest predictions to the highest", ylabel=f"mean {label(target)}"
    )
    actual_against_expected(means, ax=ax).legend(frameon=False, loc="upper left")


def _by_feature(
    model: Any, X: Any, evaluation: Evaluation, features: list[str], target: str
) -> Figure:
    chosen = sample_rows(len(evaluation.rows), _MOST_ROWS_BY_FEATURE)
    sample, predictions = (
        RowSample(model, X, rows=evaluation.rows[chosen]),
        evaluation.predictions.take(chosen),
    )
    figure, axes = _grid(len(features), _CHECK_PANEL)
    for number, (ax, name) in enumerate(
        zip(panels(axes, len(features), _CHECK_PANEL), features, strict=True)
    ):
        position = sample.schema.names.index(name)
        column = sample.schema.columns[position]
        if has_levels := column.kind == "category":
            means = by_levels(
                predictions, sample.texts(position), sample.stated_order(position) or ()
            )
        else:
            means = by_numbers(predictions, column, sample.column(position))
        ax.set_title(label(name), size="medium")
        ax.set_ylabel("" if number % PANELS_A_ROW else f"mean {label(target, 20)}")
        actual_against_expected(means, is_ordered=not has_levels, ax=ax)
    return figure


def _shapes(explained: ExplainedSample, features: list[str], positive: Any) -> Figure:
    figure, axes = _grid(len(features), _SHAPE_PANEL)
    draw_shapes(explained.model, explained, features, positive, axes)
    return figure


def _grid(n_panels: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    n_rows = -(-n_panels // PANELS_A_ROW)
    figure = Figure((size[0] * PANELS_A_ROW, size[1] * n_rows + 0.3), layout=padded_layout())
    return figure, figure.subplots(n_rows, PANELS_A_ROW, squeeze=False)


def _as_data_uri(figure: Figure) -> str:
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(drawing, format="svg", dpi=150, metadata=blank)
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
