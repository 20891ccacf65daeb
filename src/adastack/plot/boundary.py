"""A model's prediction over a plane of two features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize, to_rgb
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from adastack.columns import Column
from adastack.explain.formatting import wrap_list
from adastack.explain.frames import RowSample, column_of, find_feature, with_columns
from adastack.explain.models import classes_of
from adastack.explain.predictions import encode_target
from adastack.losses import quantiles_of
from adastack.plot.rounds import require_rounds
from adastack.plot.style import (
    BESIDE,
    DARK_GREY,
    PANELS_A_ROW,
    as_days,
    colours,
    date_ticks,
    finish,
    label,
    name_ticks,
    panels,
)
from adastack.validation.metrics import loss_of, most_central

_MOST_POINTS = 2_000
_RESOLUTION = 200
_MOST_LEVELS = 20
_CLASSES_A_COLUMN = 14
_TINT = 0.25
_MOST_HELD_NAMED = 6


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[str | int] = (0, 1),
    rounds: int | Sequence[int] | None = None,
    ax: Any = None,
) -> Any:
    """Colour the plane of two features by the prediction, and draw rows on it.

    Parameters
    ----------
    model : fitted classifier or regressor
        Of several quantiles, the nearest to the median is drawn.
    X : array, sparse matrix or frame
        It sets the ranges. Other features are held at their median or commonest category, as a
        caption says. Up to 2,000 rows are drawn, each with its own values of the other features.
    y : array-like, optional
        Colours the rows.
    features : two names or positions, default=(0, 1)
    rounds : int or list of int, optional
        Draw the booster's prediction after each of these numbers of rounds, in one panel each.
    ax : Axes, or one for each of `rounds`, optional

    Returns
    -------
    ax : Axes, or an array of them if `rounds` is a list
    """
    sample, classes = RowSample(model, X, _MOST_POINTS), classes_of(model)
    x_axis, y_axis = _grid_axes(sample, features)
    stages = [None] if rounds is None else _checked_rounds(model, rounds)
    grid = _grid(sample, x_axis, y_axis)
    planes = [_predict(model, grid, stage).reshape(len(y_axis.values), -1) for stage in stages]
    y_true = None if y is None else encode_target(model, y, sample.n_rows_given)[sample.rows]
    scale, tinted = _colour_scales(classes, planes)
    axes = panels(ax, len(stages), (5.8, 4.4) if len(stages) == 1 else (3.7, 3.3))
    for each, stage, plane in zip(axes, stages, planes, strict=True):
        mesh = each.pcolormesh(x_axis.edges, y_axis.edges, plane, rasterized=True, **tinted)
        fill = {"c": "white"} if y_true is None else {"c": y_true, **scale}
        size = float(np.clip(4_000 / len(sample.rows), 7, 45))
        each.scatter(x_axis.points, y_axis.points, size, edgecolors="#222", lw=size / 60, **fill)
        x_axis.describe(each.xaxis)
        y_axis.describe(each.yaxis)
        each.set(xlim=x_axis.edges[[0, -1]], ylim=y_axis.edges[[0, -1]])
        if stage is not None:
            each.set_title(f"after {stage:,} round{'s' * (stage > 1)}", size="medium")
    _add_legend(axes, classes, mesh)
    _add_caption(axes, sample, {x_axis.position, y_axis.position})
    for each in axes:
        finish(each)
    return np.array(axes) if np.iterable(rounds) else axes[0]


@dataclass(frozen=True)
class _GridAxis:
    """One axis of the plane: the `values` to predict at, and the `edges` of their cells."""

    position: int
    column: Column
    values: Any
    edges: NDArray[np.floating]
    points: NDArray[np.float64]
    levels: Sequence[Any] = ()

    @classmethod
    def of(cls, sample: RowSample, position: int) -> "_GridAxis":
        column, cells = sample.schema.columns[position], sample.column(position).astype(float)
        known, rows, counts = np.unique(cells, return_index=True, return_counts=True)
        known, rows, counts = (each[~np.isnan(known)] for each in (known, rows, counts))
        if not len(known):
            raise ValueError(f"The feature {column.name!r} is missing in every row.")
        if column.kind == "number":
            margin = np.ptp(known) / 25 or 0.5
            edges = np.linspace(known[0] - margin, known[-1] + margin, _RESOLUTION + 1)
            return cls(position, column, (edges[:-1] + edges[1:]) / 2, edges, cells)
        # Categories and dates are taken from rows, so that they keep the user's own type.
        given = column_of(sample.X, position)
        if column.kind == "date":
            shown = np.unique(np.linspace(0, len(known) - 1, _RESOLUTION).round().astype(int))
            days = as_days(known[shown])
            margin = np.ptp(days) / 25 or 0.5
            edges = np.r_[days[0] - margin, (days[:-1] + days[1:]) / 2, days[-1] + margin]
            return cls(position, column, given[rows[shown]], edges, as_days(cells))
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        places = np.where(np.isin(cells, known[shown]), known[shown].searchsorted(cells), np.nan)
        places += np.random.default_rng(position).uniform(-0.3, 0.3, len(cells))
        levels = [column.categories[int(code)] for code in known[shown]]
        edges = np.arange(len(shown) + 1) - 0.5
        return cls(position, column, given[rows[shown]], edges, places, levels)

    def describe(self, axis: Any) -> None:
        axis.set_label_text(label(self.column.name))
        if self.column.kind == "date":
            date_ticks(axis)
        elif self.levels:
            name_ticks(axis, self.levels, 16)


def _grid_axes(sample: RowSample, features: Sequence[str | int]) -> list[_GridAxis]:
    names = sample.schema.names
    positions = [] if isinstance(features, str) else [find_feature(names, f) for f in features]
    if len(positions) != 2 or positions[0] == positions[1]:
        raise ValueError(f"features must be two different features. Got {features!r}.")
    return [_GridAxis.of(sample, position) for position in positions]


def _checked_rounds(model: Any, rounds: Any) -> list[Any]:
    require_rounds(model)
    stages, n_rounds = np.atleast_1d(rounds).tolist(), model.n_estimators_
    if not stages or not all(type(stage) is int and 1 <= stage <= n_rounds for stage in stages):
        raise ValueError(f"rounds must be from 1 to the model's {n_rounds:,}. Got {rounds!r}.")
    return stages


def _grid(sample: RowSample, x_axis: _GridAxis, y_axis: _GridAxis) -> Any:
    """The rows of the plane, from the bottom up, as the model takes them."""
    at_y, at_x = np.indices((len(y_axis.values), len(x_axis.values))).reshape(2, -1)
    varied = {x_axis.position: x_axis.values[at_x], y_axis.position: y_axis.values[at_y]}
    return with_columns(sample.typical_rows(len(at_y)), varied)


def _predict(model: Any, grid: Any, stage: int | None) -> NDArray[Any]:
    if stage is None:
        predicted = model.predict(grid)
    else:
        predicted = next(islice(model.staged_predict(grid), stage - 1, None))
    if np.ndim(predicted) == 2 and (quantiles := quantiles_of(loss_of(model))):
        predicted = predicted[:, most_central(quantiles)]
    return encode_target(model, predicted, len(predicted))


def _colour_scales(classes: list[Any] | None, planes: list[Any]) -> tuple[dict, dict]:
    """The `cmap` and `norm` for the rows, and those for the plane behind them."""
    if classes is None:
        scale = {"cmap": "viridis", "norm": Normalize(np.min(planes), np.max(planes))}
        return scale, scale
    strong = np.array([to_rgb(colour) for colour in colours(len(classes))])
    norm = Normalize(-0.5, len(classes) - 0.5)
    pale = ListedColormap(1 - _TINT * (1 - strong))
    return {"cmap": ListedColormap(strong), "norm": norm}, {"cmap": pale, "norm": norm}


def _add_caption(axes: list[Axes], sample: RowSample, varied: set[int]) -> None:
    """Say under the plane where the other features are held."""
    held = [position for position in range(sample.schema.n_features) if position not in varied]
    if not held:
        return
    names = sample.schema.names
    cells = [
        f"{label(names[at], 20)} = {label(sample.texts(at)[sample.typical_row(at)], 20)}"
        for at in held[:_MOST_HELD_NAMED]
    ]
    if n_others := len(held) - len(cells):
        cells.append(f"and {n_others:,} more at their median or commonest category")
    cells[0] = f"Other features are held: {cells[0]}"
    width, bottom_left = 70 if len(axes) == 1 else 50, axes[::PANELS_A_ROW][-1]
    bottom_left.annotate(
        "\n".join(wrap_list(cells, width)),
        (0, 0),
        (0, -6),
        xycoords=(bottom_left.transAxes, bottom_left.xaxis.label),
        textcoords="offset points",
        va="top",
        size="small",
        color=DARK_GREY,
    )


def _add_legend(axes: list[Axes], classes: list[Any] | None, mesh: Any) -> None:
    if classes is None:
        axes[0].figure.colorbar(mesh, ax=axes, label="prediction", extend="both")
    elif len(classes) <= 3 * _CLASSES_A_COLUMN:
        marks = [Line2D([], [], ls="", marker="o", color=each) for each in colours(len(classes))]
        names = [label(name, 20) for name in classes]
        n_columns = -(-len(classes) // _CLASSES_A_COLUMN)
        top_right = axes[:PANELS_A_ROW][-1]
        top_right.legend(marks, names, handletextpad=0, ncols=n_columns, **BESIDE)
