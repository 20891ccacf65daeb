"""Predictions against the true targets, for the report: gains, calibration, residuals and more."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from adastack.explain.actual_expected import GroupMeans, by_prediction
from adastack.explain.events import RARE_SHARE, Decision, Event
from adastack.explain.formatting import MISSING
from adastack.explain.frames import sample_rows
from adastack.plot.style import BLUE, GREY, ORANGE, class_label, colours, finish, label, name_ticks
from adastack.validation.metrics import Predictions

_MOST_BINS = 10
_FEWEST_ROWS_PER_BIN, _FEWEST_EVENTS_PER_BIN = 20, 10
_MOST_POINTS = 5_000
_Z = 1.96
_OWN_THRESHOLD = "the model's threshold"


def calibration(
    predictions: Predictions, classes: list[Any], positive: int | None = None, *, ax: Axes
) -> Axes:
    """A reliability diagram of the event of two classes or, with more, of the most probable."""
    y_true, y_pred, weights, _ = predictions
    if event := Event.of(predictions, classes, positive):
        name = class_label(classes[event.position])
        probability, is_positive = event.probability, event.y_true
        ax.set(xlabel=f"predicted probability of {name}", ylabel=f"share that is {name}")
    else:
        probability, is_positive = y_pred.max(axis=1), y_true == y_pred.argmax(axis=1)
        ax.set(xlabel="probability of the likeliest class", ylabel="share that is of that class")
    edges = _edges_for_rare_outcome(probability, is_positive, weights)
    mean_probability, share, n_rows = _binned_means(probability, is_positive, weights, edges)
    # Wilson's score interval, which unlike the normal one has a width at shares of 0 and 1.
    centre = (share * n_rows + _Z**2 / 2) / (n_rows + _Z**2)
    half_width = _Z * np.sqrt(share * (1 - share) * n_rows + _Z**2 / 4) / (n_rows + _Z**2)
    lower, upper = centre - half_width, centre + half_width
    ax.vlines(mean_probability, lower, upper, color=BLUE, alpha=0.4)
    ax.plot(mean_probability, share, "o-", color=BLUE, ms=5)
    ends = [min(mean_probability.min(), lower.min()), max(mean_probability.max(), upper.max())]
    ax.plot(ends, ends, "--", color=GREY, lw=1, zorder=0)
    return _in_percent(ax)


def _edges_for_rare_outcome(
    probability: NDArray[np.float64], is_positive: NDArray[np.bool_], weights: Any
) -> NDArray[np.float64] | None:
    """Bins that each expect as many rows of a rare outcome, or None if neither outcome is rare.

    Bins of equal size would mostly have none, and crowd into one corner.
    """
    rate = np.average(is_positive, weights=weights)
    is_rare, expected = (
        (is_positive, probability) if rate < 0.5 else (~is_positive, 1 - probability)
    )
    expected = expected.clip(0) * (1 if weights is None else weights)
    if min(rate, 1 - rate) >= RARE_SHARE or not expected.any():
        return None
    n_bins = int(np.clip(is_rare.sum() // _FEWEST_EVENTS_PER_BIN, 2, _MOST_BINS))
    shares = np.arange(1, n_bins) / n_bins
    edges = [-np.inf]
    for edge in np.quantile(probability, shares, method="inverted_cdf", weights=expected):
        sides = (probability > edges[-1]) & (probability <= edge), probability > edge
        if min(map(np.count_nonzero, sides)) >= _FEWEST_ROWS_PER_BIN:
            edges.append(edge)
    return np.array(edges[1:])


def gains(event: Event, own: Decision, *, ax: Axes) -> Axes:
    """The cumulative gains curve, between those of chance and of a perfect model."""
    ax.plot(*event.gains, color=BLUE, label="model")
    ax.plot([0, event.rate, 1], [0, 1, 1], ":", color=GREY, lw=1, label="perfect")
    ax.plot([0, 1], [0, 1], "--", color=GREY, lw=1, label="chance")
    ax.plot(own.flagged_share, own.recall, "o", color=ORANGE, label=_OWN_THRESHOLD)
    widest = min(1.0, max(20 * event.rate, 1.2 * own.flagged_share))
    ax.set(xlabel="rows flagged, likeliest first", ylabel="recall: events caught")
    ax.set_xlim(-0.02 * widest, 1.02 * widest)
    ax.legend(frameon=False, loc="lower right")
    return _in_percent(ax)


def precision_against_recall(event: Event, own: Decision, *, ax: Axes) -> Axes:
    """The precision-recall curve, without its start, where a few rows make it jump."""
    flagged, recall = event.gains
    recalls = np.linspace(0, 1, 201)[1:]
    shares = np.interp(recalls - 1e-12, recall, flagged)
    is_steady = shares * len(event.y_true) >= min(_FEWEST_ROWS_PER_BIN, event.y_true.sum() / 4)
    precision = (recalls * event.rate / shares).clip(0, 1)
    ax.plot(recalls[is_steady], precision[is_steady], color=BLUE, label="model")
    ax.plot([0, 1], [event.rate] * 2, "--", color=GREY, lw=1, label="chance")
    if own.flagged_share:
        ax.plot(own.recall, own.precision, "o", color=ORANGE, label=_OWN_THRESHOLD)
    ax.set(xlabel="recall: events caught", ylabel="precision: flagged rows that are events")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, loc="best")
    return _in_percent(ax)


def _in_percent(ax: Axes) -> Axes:
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0:g}%")
    return finish(ax)


def predicted_against_given(predictions: Predictions, target: str, *, ax: Axes) -> Axes:
    _scatter(ax, predictions.y_pred, predictions.y_true)
    ends = [predictions.y_pred.min(), predictions.y_pred.max()]
    ax.plot(ends, ends, "--", color=ORANGE, lw=1.2)
    ax.set(xlabel=f"predicted {label(target)}", ylabel=f"given {label(target)}")
    return finish(ax)


def residuals(predictions: Predictions, target: str, *, ax: Axes) -> Axes:
    errors = predictions.y_true - predictions.y_pred
    _scatter(ax, predictions.y_pred, errors)
    ax.axhline(0, color=GREY, lw=1, zorder=0)
    predicted, mean, _ = _binned_means(predictions.y_pred, errors, predictions.weights)
    ax.plot(predicted, mean, ".-", color=ORANGE, label="mean")
    ax.set(xlabel=f"predicted {label(target)}", ylabel="residual: given minus predicted")
    ax.legend(frameon=False, loc="upper right")
    return finish(ax)


def actual_against_expected(means: GroupMeans, *, is_ordered: bool = True, ax: Axes) -> Axes:
    """Each group's mean target with a 95% interval, its mean prediction, and its weight."""
    places, foot = np.arange(len(means.labels)), ax.get_xaxis_transform()
    ax.errorbar(places, means.actual, _Z * means.error, fmt="o", ms=4, lw=1, c=BLUE, label="actual")
    n_joined = len(places) - (means.labels[-1] == MISSING) if is_ordered else 0
    ax.plot(places[:n_joined], means.expected[:n_joined], ".-", c=ORANGE, lw=1.4, label="expected")
    ax.plot(places[n_joined:], means.expected[n_joined:], "_", c=ORANGE, ms=14, mew=2)
    low, high = ax.get_ylim()
    heights = 0.12 * means.weight / means.weight.max()
    ax.bar(places, heights, 0.7, color=GREY, alpha=0.35, transform=foot)
    ax.set(xlim=(-0.6, len(places) - 0.4), ylim=(low - 0.15 * (high - low), high))
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    name_ticks(ax.xaxis, means.labels, 16)
    ax.tick_params(axis="x", labelsize="small")
    return finish(ax)


def coverage(predictions: Predictions, *, ax: Axes) -> Axes:
    """The share of rows at or below each quantile, in deciles of the most central prediction."""
    quantiles = predictions.quantiles
    for column, (quantile, colour) in enumerate(
        zip(quantiles, colours(len(quantiles)), strict=True)
    ):
        is_covered = predictions.y_true <= predictions.by_quantile[:, column]
        shares = Predictions(
            is_covered * 1.0, np.full(len(is_covered), quantile), predictions.weights
        )
        means = by_prediction(shares, predictions.central)
        ax.axhline(quantile, color=colour, ls="--", lw=1)
        ax.errorbar(
            range(len(means.labels)), means.actual, _Z * means.error, fmt="o-", ms=4, lw=1, c=colour
        )
    name_ticks(ax.xaxis, means.labels)
    ax.set(xlabel="rows, from the lowest predictions to the highest", ylim=(-0.03, 1.03))
    ax.set_ylabel("share at or below the predicted quantile")
    return finish(ax)


def _scatter(ax: Axes, x: NDArray[Any], y: NDArray[Any]) -> None:
    rows = sample_rows(len(y), _MOST_POINTS)
    alpha = float(np.clip(400 / len(rows), 0.2, 0.7))
    ax.scatter(x[rows], y[rows], 10, BLUE, alpha=alpha, lw=0, rasterized=True)
    ax.locator_params(axis="x", nbins=5)


def _binned_means(
    keys: NDArray[Any], values: NDArray[Any], weights: Any, edges: Any = None
) -> tuple[Any, Any, Any]:
    """In bins of `keys`, by default of equal size: the mean key and value, and effective rows."""
    weights = np.ones(len(keys)) if weights is None else weights / weights.max()
    if edges is None:
        n_bins = int(np.clip(len(keys) // _FEWEST_ROWS_PER_BIN, 1, _MOST_BINS))
        edges = np.quantile(keys, np.arange(1, n_bins) / n_bins)
    bins = edges.searchsorted(keys)
    totals = np.bincount(bins, weights)
    key, value, square = (
        np.bincount(bins, weights * each)[totals > 0] / totals[totals > 0]
        for each in (keys, values, weights)
    )
    return key, value, totals[totals > 0] / square
