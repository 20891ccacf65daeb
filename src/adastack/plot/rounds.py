"""The error and the rows' weights after each round of boosting."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from adastack.columns import encode_weights
from adastack.columns.table import as_table
from adastack.explain.formatting import format_number
from adastack.explain.models import NotExplainableError
from adastack.explain.predictions import encode_target
from adastack.explain.tracing import Trace
from adastack.plot.style import BLUE, ORANGE, colours, finish, label, one_axes
from adastack.stacking.arguments.inputs import as_fitted_input
from adastack.validation.metrics import METRICS, Predictions, loss_of

_LOSS = "validation_loss"
_LARGEST_LABELLED = (16, 12)  # rows and rounds


def error_by_round(
    model: Any,
    X: Any,
    y: Any,
    X_val: Any = None,
    y_val: Any = None,
    *,
    sample_weight: Any = None,
    sample_weight_val: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the error rate, or a regressor's own loss, after each round.

    That is its deviance, its pinball loss or absolute error, or else the RMSE.

    Parameters
    ----------
    model : fitted AdaBoost or GradientBoosting estimator
    X, y : array-like
        The training rows.
    X_val, y_val : array-like, optional
        Validation rows, for a second line. Its lowest point is marked.
    sample_weight, sample_weight_val : array-like, optional
        The weights, or exposures, of those rows.
    ax : Axes, optional
    """
    require_rounds(model)
    if (X_val is None) != (y_val is None):
        raise ValueError("Give X_val and y_val together.")
    errors, measure = _staged_errors(model, X, y, sample_weight)
    rounds, ax = np.arange(1, len(errors) + 1), one_axes(ax)
    ax.plot(rounds, errors, color=BLUE, marker="." if len(rounds) < 30 else "", label="train")
    if X_val is not None:
        errors, _ = _staged_errors(model, X_val, y_val, sample_weight_val)
        ax.plot(rounds, errors, color=ORANGE, label="validation")
        lowest = f"lowest: {format_number(errors.min(), 3)}, at round {errors.argmin() + 1:,}"
        ax.plot(errors.argmin() + 1, errors.min(), "o", color=ORANGE, label=lowest)
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.set(xlabel="round", ylabel=measure)
    ax.legend(frameon=False)
    return finish(ax)


def learning_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the validation loss by round from `history_`, and mark where it is lowest.

    An Auto model has a line for each booster. A plain booster has one if it had validation rows.
    """
    check_is_fitted(model)
    history = getattr(model, "history_", None) or {}
    histories = {type(model).__name__: history} if "round" in history else history
    curves = {name: each for name, each in histories.items() if len(each.get(_LOSS, ()))}
    if not curves:
        raise NotExplainableError(
            f"This {type(model).__name__} has no validation loss in its history_. Fit a booster "
            "with early stopping or an Auto estimator, or use error_by_round."
        )
    ax, lines = one_axes(ax), []
    for curve, colour in zip(curves.values(), colours(len(curves)), strict=True):
        rounds, losses = np.asarray(curve["round"]), np.asarray(curve[_LOSS], np.float64)
        lowest = np.nan_to_num(losses, nan=np.inf).argmin()
        lines += ax.plot(rounds, losses, "o-", color=colour, ms=5, markevery=[lowest])
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.set(xlabel="round", ylabel="validation loss")
    ax.legend(lines, list(map(label, curves)), frameon=False)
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
            "Pass an AdaBoost or a GradientBoosting estimator."
        )


def _staged_errors(model: Any, X: Any, y: Any, sample_weight: Any) -> tuple[NDArray[Any], str]:
    """The error after each round, and its name."""
    X = as_fitted_input(model, X)
    n_rows, stages = as_table(X).shape[0], model.staged_predict(X)
    y_true, weights = encode_target(model, y, n_rows), encode_weights(sample_weight, n_rows)
    if is_classifier(model):
        labels = model.classes_[y_true]
        rates = [np.average(predicted != labels, weights=weights) for predicted in stages]
        return np.array(rates), "error rate"
    rows = Predictions(y_true, y_true, weights, loss_of(model))
    if rows.loss:
        rows.loss.check_target(y_true, weights)
    errors = [rows._replace(y_pred=predicted).measure(rows.own_metric) for predicted in stages]
    return np.array(errors), METRICS[rows.own_metric].title
