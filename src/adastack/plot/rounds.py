"""The error and the rows' weights after each round of boosting."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from adastack.columns.table import as_table
from adastack.explain.formatting import format_number
from adastack.explain.models import NotExplainableError
from adastack.explain.predictions import encode_target
from adastack.explain.tracing import Trace
from adastack.plot.style import BLUE, ORANGE, finish, one_axes

_LARGEST_LABELLED = (16, 12)  # rows and rounds


def error_by_round(
    model: Any, X: Any, y: Any, X_val: Any = None, y_val: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the error rate, or a regressor's RMSE, after each round.

    Parameters
    ----------
    model : fitted AdaBoostClassifier or AdaBoostRegressor
    X, y : array-like
        The training rows.
    X_val, y_val : array-like, optional
        Validation rows, for a second line. Its lowest point is marked.
    ax : Axes, optional
    """
    require_rounds(model)
    if (X_val is None) != (y_val is None):
        raise ValueError("Give X_val and y_val together.")
    errors = _staged_errors(model, X, y)
    rounds, ax = np.arange(1, len(errors) + 1), one_axes(ax)
    ax.plot(rounds, errors, color=BLUE, marker="." if len(rounds) < 30 else "", label="train")
    if X_val is not None:
        errors = _staged_errors(model, X_val, y_val)
        ax.plot(rounds, errors, color=ORANGE, label="validation")
        lowest = f"lowest: {format_number(errors.min(), 3)}, at round {errors.argmin() + 1:,}"
        ax.plot(errors.argmin() + 1, errors.min(), "o", color=ORANGE, label=lowest)
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.set(xlabel="round", ylabel="error rate" if is_classifier(model) else "RMSE")
    ax.legend(frameon=False)
    return finish(ax)


def weights_by_round(trace: Trace, *, top: int = 30, ax: Axes | None = None) -> Axes:
    """Draw each row's weight at the start and after each round, as a grid of colours.

    Parameters
    ----------
    trace : the result of `adastack.explain.trace`
    top : int, default=30
        With more rows than this, only those whose weight is highest on average are drawn.
    ax : Axes, optional
    """
    if not isinstance(trace, Trace):
        raise TypeError("Pass the result of adastack.explain.trace(model, X, y).")
    weights = trace.weights.T
    n_rows, rows = len(weights), np.arange(len(weights))
    if n_rows > top:
        rows = np.argsort(-weights.mean(axis=1), kind="stable")[:top]
    shown = weights[rows]
    ax = one_axes(ax, (6.4, 1.6 + 0.17 * max(len(rows), 12)))
    lightest, heaviest = shown[shown > 0].min(), shown.max()
    norm = Normalize(0, heaviest)
    if heaviest > 100 * lightest:
        norm = LogNorm(max(lightest, heaviest * 1e-4), heaviest, clip=True)
    image = ax.imshow(shown, cmap="Oranges", norm=norm, aspect="auto", interpolation="nearest")
    if all(np.less_equal(shown.shape, _LARGEST_LABELLED)):
        for (row, column), weight in np.ndenumerate(shown):
            colour = "white" if weight and norm(weight) > 0.65 else "black"
            ax.text(column, row, f"{weight:.3f}", c=colour, size="small", ha="center", va="center")
    else:
        ax.figure.colorbar(image, ax=ax, label="weight")
    ax.set_yticks(range(len(rows)), rows, size="small")
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    which = "row" if n_rows <= top else f"row (the {top} heaviest of {n_rows:,})"
    ax.set(xlabel="rounds", ylabel=which)
    return finish(ax)


def require_rounds(model: Any) -> None:
    check_is_fitted(model)
    if not hasattr(model, "staged_predict"):
        raise NotExplainableError(
            f"{type(model).__name__} is not one run of boosting, so it has no rounds to draw. "
            "Pass an AdaBoostClassifier or an AdaBoostRegressor."
        )


def _staged_errors(model: Any, X: Any, y: Any) -> NDArray[np.float64]:
    y_true = encode_target(model, y, as_table(X).shape[0])
    if is_classifier(model):
        labels = model.classes_[y_true]
        return np.array([np.mean(predicted != labels) for predicted in model.staged_predict(X)])
    return np.sqrt([np.mean((predicted - y_true) ** 2) for predicted in model.staged_predict(X)])
