"""Horizontal charts with one named row for each feature or member."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from adastack.explain import importance
from adastack.explain.formatting import format_number
from adastack.plot.style import BLUE, finish, name_ticks, one_axes


def importances(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    top: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw the `top` features of `adastack.explain.importances(model, X, y)` as bars."""
    ranking = importance.importances(model, X, y, sample_weight=sample_weight, groups=groups)
    ax = draw_bars(ranking.features[:top], ranking.values[:top], ranking.measure, ax)
    if len(ranking.features) > top:
        ax.set_title(f"The first {top} of {len(ranking.features):,} features", loc="left")
    return ax


def draw_bars(names: Sequence[str], values: Any, measure: str, ax: Axes | None) -> Axes:
    ax = one_axes(ax, size_for_rows(len(names)))
    bars = ax.barh(range(len(names)), values, 0.6, color=BLUE)
    ax.bar_label(bars, [format_number(value, 3) for value in values], padding=3, size="small")
    ax.margins(x=0.18)
    ax.set_xlabel(measure)
    return name_rows(ax, names)


def size_for_rows(n_rows: int) -> tuple[float, float]:
    return 6.4, 1.2 + 0.27 * n_rows


def name_rows(ax: Axes, names: Sequence[str]) -> Axes:
    name_ticks(ax.yaxis, names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return finish(ax)
