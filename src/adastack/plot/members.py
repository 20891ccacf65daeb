"""The members of a stack or an Auto model: their scores, weights and correlation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from adastack.explain.formatting import format_number
from adastack.explain.models import NotExplainableError, score_name
from adastack.plot.bars import draw_bars, name_rows, size_for_rows
from adastack.plot.style import BLUE, GREY, finish, label, name_ticks, one_axes
from adastack.validation.correlation import correlate
from adastack.validation.metrics import covered

_MOST_MEMBERS_WITH_FIGURES = 10


def leaderboard(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the out-of-fold score of each member of a stack, or of each of AutoBoost's boosters."""
    board = _leaderboard_of(model)
    names, scores = board[next(iter(board[0]))], board["score"]
    ax = one_axes(ax, size_for_rows(len(names)))
    # Points, since scores differ by little and bars would have to start at zero.
    ax.plot(scores, range(len(names)), "o", color=BLUE)
    for place, score in enumerate(scores):
        ax.annotate(
            format_number(score), (score, place), (7, 0), textcoords="offset points", va="center"
        )
    ax.grid(axis="y", color=GREY, alpha=0.25)
    ax.margins(x=0.3)
    ax.locator_params(axis="x", nbins=4)
    ax.set_xlabel(f"out-of-fold {label(score_name(model))}\n(higher is better)")
    return name_rows(ax, names)


def member_weights(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each member's weight in a stack, or its coefficient in a linear final model.

    Where a member has several columns or classes, that is the mean size of its coefficients.
    """
    board = _leaderboard_of(model)
    if "weight" in board[0]:
        return draw_bars(board[next(iter(board[0]))], board["weight"], "weight", ax)
    weights, measure = _final_weights(model)
    order = [model.member_names_.index(name) for name in board["member"]]
    return draw_bars(board["member"], np.take(weights, order), measure, ax)


def _final_weights(model: Any) -> tuple[Any, str]:
    final = model.final_estimator_
    if len(getattr(final, "weights_", ())) == len(model.member_names_):
        return final.weights_, "weight"
    if not hasattr(final, "coef_"):
        raise NotExplainableError(
            f"The final {type(final).__name__} has no weight for each member. Use "
            "adastack.stacking.NonNegativeClassifier or NonNegativeRegressor, or a linear model."
        )
    blocks = [np.atleast_2d(final.coef_)[:, span] for span in _member_columns(model)]
    if all(block.size == 1 for block in blocks):
        return [block.item() for block in blocks], "coefficient"
    return [np.abs(block).mean() for block in blocks], "mean size of coefficient"


def member_correlation(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the correlation between the out-of-fold predictions of each pair of a stack's members.

    A pair is left blank if one is constant, or if one gives a column a class and the other a label.
    """
    names, correlation = _correlation(model)
    side = 2.5 + 0.45 * len(names)
    ax = one_axes(ax, (side + 2, side))
    lowest = min(0.95, np.nanmin(correlation, initial=1))
    image = ax.imshow(correlation, cmap="Blues", vmin=lowest - (1 - lowest) / 5, vmax=1)
    if len(names) > _MOST_MEMBERS_WITH_FIGURES:
        ax.figure.colorbar(image, ax=ax, shrink=0.8)
    else:
        for (row, column), value in np.ndenumerate(correlation):
            colour = "white" if value > (1 + lowest) / 2 else "black"
            text = "" if np.isnan(value) else f"{value:.2f}"
            size = "medium" if len(names) < 6 else "x-small"
            ax.text(column, row, text, color=colour, size=size, ha="center", va="center")
    # Names that are cut to fit under the columns would no longer tell the members apart.
    numbers = range(1, len(names) + 1)
    ax.set_xticks(range(len(names)), map(str, numbers))
    name_ticks(ax.yaxis, [f"{name} ({n})" for n, name in zip(numbers, names, strict=True)], 36)
    ax.set_title("correlation of predictions", size="medium")
    return finish(ax)


def _correlation(model: Any) -> tuple[list[str], NDArray[np.float64]]:
    board = _leaderboard_of(model)
    if hasattr(model, "member_correlation_"):
        return board["model"], model.member_correlation_
    if not hasattr(model, "member_names_"):
        raise NotExplainableError(
            f"{type(model).__name__} is not a stack. Use leaderboard and member_weights."
        )
    columns = model.oof_predictions_[covered(model.oof_predictions_)]
    return model.member_names_, correlate([columns[:, span] for span in _member_columns(model)])


def _member_columns(model: Any) -> list[slice]:
    """Each member's columns of `oof_predictions_`. Several are named as one, with 0, 1... added."""
    names, spans, start = [*model.oof_names_, ""], [], 0
    for member in model.member_names_:
        stem, stop = f"{type(model).__name__.lower()}_{member}", start + 1
        while names[start] != stem and names[stop] == f"{stem}{stop - start}":
            stop += 1
        spans.append(slice(start, stop))
        start = stop
    return spans


def _leaderboard_of(model: Any) -> Any:
    check_is_fitted(model)
    if not hasattr(model, "leaderboard_"):
        raise NotExplainableError(
            f"{type(model).__name__} has no members. Pass a stack, or an Auto estimator."
        )
    return model.leaderboard_
