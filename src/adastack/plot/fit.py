"""Guesses against the right answers, for the report: calibration and residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from adastack.explain.frames import some_rows
from adastack.plot.style import BLUE, GREY, ORANGE, class_label, finish, label
from adastack.validation.metrics import Predictions

_MOST_GROUPS = 10
_FEWEST_ROWS_A_GROUP = 20
_MOST_POINTS = 5_000
_Z = 1.96


def calibration(answers: Predictions, classes: list[Any], *, ax: Axes) -> Axes:
    """How often the second class comes up at each probability or, with more, the likeliest."""
    truth, guess, weights = answers
    if len(classes) == 2:
        name = class_label(classes[1])
        stated, happened = guess[:, 1], truth == 1
        ax.set(xlabel=f"predicted probability of {name}", ylabel=f"share that is {name}")
    else:
        stated, happened = guess.max(axis=1), truth == guess.argmax(axis=1)
        ax.set(xlabel="probability of the predicted class", ylabel="share that is right")
    claimed, share, n_rows = _group_means(stated, happened, weights)
    # Wilson's interval, which stays honest at shares of 0 and 1.
    centre = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    reach = _Z * np.sqrt(share * (1 - share) * n_rows + _Z**2 / 4) / (n_rows + _Z**2)
    ax.vlines(claimed, centre - reach, centre + reach, color=BLUE, alpha=0.4)
    ax.plot(claimed, share, "o-", color=BLUE, ms=5)
    lowest = 0 if len(classes) == 2 else min(claimed.min(), (centre - reach).min(), 0.9)
    ax.plot([lowest, 1], [lowest, 1], "--", color=GREY, lw=1, zorder=0)
    return finish(ax)


def predicted_against_given(answers: Predictions, target: str, *, ax: Axes) -> Axes:
    _scatter(ax, answers.y_pred, answers.y_true)
    ends = [answers.y_pred.min(), answers.y_pred.max()]
    ax.plot(ends, ends, "--", color=ORANGE, lw=1.2)
    ax.set(xlabel=f"predicted {label(target)}", ylabel=f"given {label(target)}")
    return finish(ax)


def residuals(answers: Predictions, target: str, *, ax: Axes) -> Axes:
    errors = answers.y_true - answers.y_pred
    _scatter(ax, answers.y_pred, errors)
    ax.axhline(0, color=GREY, lw=1, zorder=0)
    predicted, mean, _ = _group_means(answers.y_pred, errors, answers.weights)
    ax.plot(predicted, mean, ".-", color=ORANGE, label="mean")
    ax.set(xlabel=f"predicted {label(target)}", ylabel="residual: given less predicted")
    ax.legend(frameon=False, loc="upper right")
    return finish(ax)


def _scatter(ax: Axes, across: NDArray[Any], up: NDArray[Any]) -> None:
    rows = some_rows(len(up), _MOST_POINTS)
    alpha = float(np.clip(400 / len(rows), 0.2, 0.7))
    ax.scatter(across[rows], up[rows], 10, BLUE, alpha=alpha, lw=0, rasterized=True)
    ax.locator_params(axis="x", nbins=5)


def _group_means(keys: NDArray[Any], values: NDArray[Any], weights: Any) -> tuple[Any, Any, Any]:
    """In groups of about equal size, by key: the mean key and value, and the effective rows."""
    weights = np.ones(len(keys)) if weights is None else weights / weights.max()
    n_groups = int(np.clip(len(keys) // _FEWEST_ROWS_A_GROUP, 1, _MOST_GROUPS))
    groups = np.quantile(keys, np.arange(1, n_groups) / n_groups).searchsorted(keys)
    totals = np.bincount(groups, weights)
    key, value, square = (
        np.bincount(groups, weights * each)[totals > 0] / totals[totals > 0]
        for each in (keys, values, weights)
    )
    return key, value, totals[totals > 0] / square
