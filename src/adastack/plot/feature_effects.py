"""Shape functions and Shapley dependence plots: what each feature adds, against its value."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import StepPatch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from adastack.columns import Column, TargetEncoding
from adastack.explain.formatting import MISSING
from adastack.explain.frames import RowSample, commonest_levels, find_feature
from adastack.explain.importance import ExplainedSample
from adastack.explain.models import (
    NotExplainableError,
    classes_of,
    has_log_link,
    output_names,
    position_of_positive,
    require_tree_sum,
)
from adastack.explain.scales import additive_scale
from adastack.explain.shapes import Shape, shape_functions
from adastack.plot.number_axis import NumberAxis
from adastack.plot.style import (
    BESIDE,
    BLUE,
    GREY,
    MOST_COLOURS,
    PANELS_A_ROW,
    class_label,
    colours,
    finish,
    label,
    name_ticks,
    panels,
)

_DEFAULT_PANELS = 12
_MOST_LEVELS, _MOST_ORDERED_LEVELS = 14, 60
_LEVEL_WIDTH = 0.8
_MOST_POINTS = 3_000  # in a panel, over all its classes
_PANEL = (3.4, 2.6)

OutputColours = dict[int, Any]  # the colour of each output that is drawn


def shapes(
    model: Any,
    X: Any = None,
    *,
    features: Sequence[str | int] | None = None,
    positive: Any = None,
    ax: Any = None,
) -> NDArray[Any]:
    """Draw what each feature adds to the log-odds, or to a regressor's prediction.

    A model of stumps is drawn as its step functions. One of deeper trees is drawn as the
    `contributions` of up to 2,000 rows. All panels have the same vertical scale. Of more than ten
    classes, the ten that the features move most are drawn. On a log link, the axis shows factors.

    Parameters
    ----------
    model : fitted AdaBoost, GradientBoosting or AutoBoost estimator
    X : array, sparse matrix or frame, optional
        Sets the ranges, and zero at the average row. Deeper trees need it. In the training set,
        each row's own label is left out of its target encodings and text scores.
    features : list of names or positions, optional
        By default the twelve that matter most, or as many as `ax` has room for.
    positive : label, optional
        The one of two classes whose log-odds are drawn: by default the second.
    ax : Axes, or one for each feature, optional

    Returns
    -------
    axes : ndarray of Axes
    """
    is_additive = require_tree_sum(model, "shapes").is_additive
    if X is None and not is_additive:
        raise NotExplainableError(
            "This model's trees have several splits, so what a feature adds differs from row to "
            "row. Pass X."
        )
    return draw_shapes(
        model, None if X is None else ExplainedSample(model, X), features, positive, ax
    )


def draw_shapes(
    model: Any, explained: ExplainedSample | None, features: Any, positive: Any, ax: Any
) -> NDArray[Any]:
    """As `shapes`, for rows that may have been explained already."""
    sign = -1 if position_of_positive(model, positive) == 0 else 1
    views = (
        _StepPanels(model, None if explained is None else explained.sample, sign)
        if model.ensemble_.is_additive or explained is None
        else _ScatterPanels(explained, sign)
    )
    chosen = _choose_panels(views, features, _DEFAULT_PANELS if ax is None else np.size(ax))
    axes, palette = (
        panels(ax, len(chosen), _PANEL),
        _output_colours(views.sizes[chosen].sum(axis=0)),
    )
    for each, position in zip(axes, chosen, strict=True):
        each.axhline(0, color=GREY, lw=0.6, zorder=0)
        views.draw(each, position, palette)
        each.set_title(label(views.names[position]), size="medium")
    _share_scale(axes, _y_label(model, positive))
    if has_log_link(model):
        _label_as_factors(axes)
    legend = _add_legend(axes, model, palette)
    return np.array([finish(each, legend) for each in axes])


class _StepPanels:
    """The panels of a model of stumps. `sizes[panel, output]` is how much each matters."""

    def __init__(self, model: Any, sample: RowSample | None, sign: int) -> None:
        by_name = shape_functions(model, sample and sample.X, scale=additive_scale(model))
        self._sample, self.names = sample, [column.name for column in model.schema_.features]
        self._shapes = {
            shape.position: replace(shape, values=sign * shape.values, missing=sign * shape.missing)
            for shape in by_name.values()
        }
        self.sizes = np.zeros((len(self.names), model.ensemble_.n_outputs))
        for position, shape in self._shapes.items():
            values = shape.values if sample is None else shape.at(sample.column(position))
            self.sizes[position] = np.abs(values).mean(axis=0)
            self.names[position] = shape.name
        self.sources, self.inputs = model.schema_.sources, model.schema_.names

    def panels_of(self, feature: str | int) -> list[int]:
        """A column's own panel and those of the features made from it, if the model uses them."""
        if feature in self.names[len(self.inputs) :] and feature not in self.inputs:
            return [self.names.index(feature)]
        source = find_feature(self.inputs, feature)
        return [position for position in self._shapes if self.sources[position] == source] or [
            source
        ]

    def draw(self, ax: Axes, position: int, palette: OutputColours) -> None:
        if position not in self._shapes:
            ax.text(0.5, 0.6, "not used", color=GREY, ha="center", transform=ax.transAxes)
            ax.set_xticks([])
            return
        shape = self._shapes[position]
        cells = None if self._sample is None else self._sample.column(position)
        if shape.edges is not None:
            _draw_steps(ax, shape, cells, palette)
            return
        steps = None if cells is None else self._steps(shape, cells)
        _draw_levels(ax, shape, steps, palette)

    def _steps(self, shape: Shape, cells: NDArray[Any]) -> NDArray[np.intp]:
        """Each sampled row's level. Levels can share a target encoding, so those come from X."""
        assert self._sample is not None
        schema = self._sample.schema
        if not isinstance((*schema.columns, *schema.derived)[shape.position], TargetEncoding):
            return shape.step_of(cells)
        *levels, _ = shape.formatter.column.categories  # the last stands for any other
        step_of = {str(level): step for step, level in enumerate(levels)}
        texts = self._sample.texts(self.sources[shape.position])
        steps = np.array([step_of.get(text, len(levels)) for text in texts])
        return np.select([np.isnan(cells), cells == 0], [len(levels) + 1, len(levels)], steps)


class _ScatterPanels:
    """The panels of a model of deeper trees: one point for each row and output."""

    def __init__(self, explained: ExplainedSample, sign: int) -> None:
        self._sample, self._effects, self._sign = explained.sample, explained.effects, sign
        self.names, self.sizes = self._sample.schema.names, self._effects.mean_sizes

    def panels_of(self, feature: str | int) -> list[int]:
        return [find_feature(self.names, feature)]

    def draw(self, ax: Axes, position: int, palette: OutputColours) -> None:
        column, cells = self._sample.schema.columns[position], self._sample.column(position)
        offsets = np.zeros(len(palette))
        if (score := self._text_score(position)) is not None:
            places = _place_numbers(ax, Column(column.name), self._sample.column(score))
            ax.set_xlabel("text score", size="small")
        elif column.kind == "category":
            places = _place_levels(ax, self._sample, position, len(palette))
            offsets = _side_by_side(len(palette))
        else:
            places = _place_numbers(ax, column, cells)
        rows = np.random.default_rng(0).permutation(len(cells))[: _MOST_POINTS // len(palette)]
        # The classes' points are interleaved, so that none hides the others.
        values = self._sign * self._effects.of_column(position)[rows][:, list(palette)].ravel()
        colour = list(palette.values()) * len(rows) if len(palette) > 1 else BLUE
        x = (places[rows, np.newaxis] + offsets).ravel()
        ax.scatter(x, values, 6, colour, alpha=0.5, lw=0, rasterized=True)

    def _text_score(self, position: int) -> int | None:
        """The feature to draw a column against, if it is a text with one score and few repeats."""
        schema = self._sample.schema
        scores = schema.text_scores.get(position, ())
        if len(scores) != 1 or len(set(self._sample.texts(position))) < len(self._sample.rows) / 2:
            return None
        return schema.n_features + schema.derived.index(scores[0])


def _choose_panels(
    views: _StepPanels | _ScatterPanels, features: Any, max_panels: int
) -> list[int]:
    if features is None:
        sizes = views.sizes.sum(axis=1)
        order = np.argsort(-sizes, kind="stable")[:max_panels]
        return order[sizes[order] > 0].tolist() or [0]
    features = [features] if isinstance(features, str | int) else features
    if not len(features):
        raise ValueError("features is empty.")
    chosen = [views.panels_of(feature) for feature in features]
    if sum(map(len, chosen)) > max_panels:  # keep to one panel a column
        chosen = [[max(own, key=views.sizes.sum(axis=1).__getitem__)] for own in chosen]
    return [position for own in chosen for position in own]


def _output_colours(sizes: NDArray[np.float64]) -> OutputColours:
    outputs = np.sort(np.argsort(-sizes, kind="stable")[:MOST_COLOURS]).tolist()
    return dict(zip(outputs, colours(len(outputs)), strict=True))


def _draw_steps(ax: Axes, shape: Shape, cells: NDArray[Any] | None, palette: OutputColours) -> None:
    assert shape.edges is not None
    known = np.empty(0) if cells is None else cells[~np.isnan(cells)]
    axis = NumberAxis(shape.formatter.column, known, shape.edges)
    is_inside = (shape.edges > axis.low) & (shape.edges < axis.high)
    edges = np.r_[axis.low, shape.edges[is_inside], axis.high]
    values, places = shape.at(edges[1:]), axis.place(edges)
    for output, colour in palette.items():
        ax.stairs(values[:, output], places, baseline=None, color=colour, lw=1.6, zorder=3)
    if len(known):
        counts, bins = np.histogram(axis.place(known), 30, (places[0], places[-1]))
        _draw_histogram(ax, bins, counts)
    has_missing = not len(shape.edges) or (cells is not None and len(known) < len(cells))
    missing_x = axis.lay_out(ax, has_missing)
    for output, colour in palette.items() if has_missing else ():
        ax.plot(missing_x, shape.missing[output], "D", color=colour, ms=4)


def _draw_levels(
    ax: Axes, shape: Shape, steps: NDArray[np.intp] | None, palette: OutputColours
) -> None:
    names = [*shape.formatter.column.categories, MISSING]
    values = np.vstack([shape.values, shape.missing])
    counts = np.r_[np.ones(len(shape.values)), 0]
    if steps is not None:
        counts = np.bincount(steps, minlength=len(names))
    most = _MOST_LEVELS if shape.order is None else _MOST_ORDERED_LEVELS
    shown = np.lexsort((-np.abs(values).sum(axis=1), -counts))[:most]
    shown = shown[counts[shown] > 0]
    order = shown if len(palette) > 1 else values[shown, 0]
    if shape.order is not None:
        order = np.argsort([*shape.order, len(shape.order)])[shown]
    shown = shown[np.argsort(order, kind="stable")]
    places, width = np.arange(len(shown)), _LEVEL_WIDTH / len(palette)
    for offset, (output, colour) in zip(_side_by_side(len(palette)), palette.items(), strict=True):
        ax.bar(places + offset, values[shown, output], width, color=colour, zorder=3)
    _level_axis(ax, [names[step] for step in shown])
    if (n_levels := np.count_nonzero(counts)) > len(shown):
        ax.set_xlabel(f"{len(shown)} of {n_levels:,} categories", size="small")


def _place_numbers(ax: Axes, column: Column, cells: NDArray[Any]) -> NDArray[np.float64]:
    is_missing = np.isnan(cells)
    axis = NumberAxis(column, cells[~is_missing])
    places = axis.place(cells)
    places[(cells < axis.low) | (cells > axis.high)] = np.nan
    is_jittered = axis.is_whole and axis.high - axis.low < _MOST_LEVELS
    places += _jitter(len(places)) * is_jittered
    missing_x = axis.lay_out(ax, bool(is_missing.any()), margin=0.4 * is_jittered)
    places[is_missing] = missing_x + _jitter(is_missing.sum()) * np.ptp(ax.get_xlim()) / 12
    return places


def _place_levels(
    ax: Axes, sample: RowSample, position: int, n_outputs: int
) -> NDArray[np.float64]:
    order = sample.stated_order(position)
    most = _MOST_LEVELS if order is None else _MOST_ORDERED_LEVELS
    groups, names = commonest_levels(order or (), sample.texts(position), most)
    _level_axis(ax, names)
    return groups + _jitter(len(groups)) / n_outputs


def _side_by_side(n_outputs: int) -> NDArray[np.float64]:
    """Where each class goes, from the middle of a level's place."""
    return _LEVEL_WIDTH * ((np.arange(n_outputs) + 0.5) / n_outputs - 0.5)


def _jitter(n_rows: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).uniform(-0.3, 0.3, n_rows)


def _level_axis(ax: Axes, names: list[Any]) -> None:
    step = -(-len(names) // (_MOST_LEVELS + 1))  # above 1 only where the levels have an order
    name_ticks(ax.xaxis, names[::step], 16, step)
    ax.set_xlim(-0.6, len(names) - 0.4)
    if len(names) > 5:
        ax.tick_params(axis="x", labelsize="small")


def _draw_histogram(ax: Axes, edges: NDArray[Any], counts: NDArray[Any]) -> None:
    """A histogram along the bottom of the panel, which does not affect its vertical scale."""
    heights, foot = 0.15 * counts / counts.max(), ax.get_xaxis_transform()
    ax.add_artist(StepPatch(heights, edges, transform=foot, color=GREY, alpha=0.35, lw=0))


def _y_label(model: Any, positive: Any) -> str:
    classes = classes_of(model)
    if classes is None:
        return f"{'factor' if has_log_link(model) else 'effect'} on the prediction"
    if len(classes) > 2:
        return "effect on log-odds"
    return f"log-odds of {class_label(classes[1] if positive is None else positive)}"


def _share_scale(axes: list[Axes], unit: str) -> None:
    low = min(0.0, *(ax.dataLim.y0 for ax in axes))
    high = max(0.0, *(ax.dataLim.y1 for ax in axes))
    span = high - low or 1.0
    for ax in axes:
        ax.set_ylim(low - span * 0.2, high + span * 0.06)
        spec = ax.get_subplotspec()
        if ax is axes[0] or spec is None or spec.is_first_col():
            ax.set_ylabel(unit)


def _label_as_factors(axes: list[Axes]) -> None:
    """The panels hold logarithms, so that halving and doubling are equally far from no effect."""
    low, high = axes[0].get_ylim()
    steps = MaxNLocator(6).tick_values(low, high)
    digits = max(1, 1 - int(np.floor(np.log10(steps[1] - steps[0]))))
    names = dict.fromkeys(f"{float(f'{factor:.{digits}g}'):g}" for factor in np.exp(steps))
    ticks = {log: name for name in names if low <= (log := np.log(float(name))) <= high}
    for ax in axes:
        ax.set_yticks(list(ticks), [f"\N{MULTIPLICATION SIGN}{name}" for name in ticks.values()])


def _add_legend(axes: list[Axes], model: Any, palette: OutputColours) -> Any:
    if len(palette) == 1:
        return None
    marks = [Line2D([], [], color=colour, lw=4) for colour in palette.values()]
    outputs, noun = output_names(model), "classes" if classes_of(model) else "quantiles"
    names = [label(outputs[output], 20) for output in palette]
    title = None if classes_of(model) else noun
    if len(outputs) > len(palette):
        title = f"{len(palette)} of {len(outputs):,} {noun}"
    style: dict[str, Any] = {"handlelength": 1, "title": title}
    if len(axes) > 1 and axes[0].figure.get_constrained_layout():
        style |= {"ncols": min(len(axes), PANELS_A_ROW) + 2, "frameon": False, "fontsize": "small"}
        return axes[0].figure.legend(marks, names, loc="outside upper center", **style)
    return axes[-1].legend(marks, names, **BESIDE, **style)
