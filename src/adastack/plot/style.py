"""What the plots share: axes, colours, and users' text in a font that has its characters."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from numpy.typing import NDArray
from rich.cells import cell_len, set_cell_size

from adastack.explain.formatting import one_line

BLUE, ORANGE, GREY, DARK_GREY = "#2b6cb0", "#dd6b20", "#8a949e", "#4a5568"
_PALETTE = [BLUE, ORANGE, "#2f9e62", "#c53050", "#805ad5", "#8c564b", "#e377c2", DARK_GREY]
_PALETTE += ["#b7b31f", "#17becf"]
MOST_COLOURS = len(_PALETTE)
PANELS_A_ROW = 3
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}


def one_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return panels(ax, 1, size)[0]


def panels(ax: Any, n_panels: int, size: tuple[float, float]) -> list[Axes]:
    """The caller's axes, or those of a new figure, each of `size`. Spare ones are switched off."""
    if ax is None:
        from matplotlib import pyplot  # it picks a back end, which a report has no need of

        n_rows, n_columns = -(-n_panels // PANELS_A_ROW), min(n_panels, PANELS_A_ROW)
        whole = size[0] * n_columns, size[1] * n_rows
        ax = pyplot.subplots(n_rows, n_columns, figsize=whole, layout=padded_layout())[1]
    axes = list(np.ravel(ax))
    if len(axes) < n_panels:
        raise ValueError(f"This plot has {n_panels} panels, but ax holds {len(axes)} axes.")
    for spare in axes[n_panels:]:
        spare.set_axis_off()
    return axes[:n_panels]


def padded_layout() -> ConstrainedLayoutEngine:
    """With enough room between rows that a title plainly belongs to the panel below it."""
    return ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.06)


def colours(n_classes: int) -> list[Any]:
    if n_classes <= MOST_COLOURS:
        return _PALETTE[:n_classes]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.03, 0.97, n_classes)))


def label(text: object, width: int = 32) -> str:
    """The user's text, cut in the middle if it is wider than `width`, and never read as maths."""
    text = one_line(text)
    if cell_len(text) > width:  # long names often differ only at their ends
        tail = set_cell_size(text[::-1], width // 3).rstrip()[::-1]
        text = f"{set_cell_size(text, width - width // 3 - 1).rstrip()}…{tail}"
    return text.replace("$", r"\$")


def class_label(name: object) -> str:
    """A class within a phrase, where a bare 1 would read as a quantity."""
    return label(name, 16) if isinstance(name, str) else f"class {name}"


def name_ticks(axis: Any, names: Sequence[object], width: int = 32, step: int = 1) -> None:
    """Put names at 0, `step` and so on. On a horizontal axis, crowded ones are slanted."""
    texts = [label(name, width) for name in names]
    is_crowded = axis.axis_name == "x" and len(texts) * (max(map(cell_len, texts)) + 1) > 36
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(range(0, len(texts) * step, step), texts, **slant)


def date_ticks(axis: Any) -> None:
    """Label an axis whose numbers come from `as_days`."""
    locator = AutoDateLocator(minticks=2, maxticks=6)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))


def as_days(seconds: NDArray[Any]) -> NDArray[np.float64]:
    """Seconds since 1970 as Matplotlib's numbers for dates."""
    return np.asarray(seconds, float) / 86_400 + date2num(np.datetime64(0, "s"))


def finish(ax: Axes, *others: Any) -> Axes:
    """Tidy the axes, and give each text in them and in `others` the fonts that it needs."""
    ax.spines[["top", "right"]].set_visible(False)
    for artist in (ax, *filter(None, others)):
        for text in artist.findobj(Text):
            if not text.get_text().isascii():
                needed = filter(None, map(_font_for, text.get_text()))
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *needed])))
    return ax


@cache
def _font_for(character: str) -> str | None:
    """An installed family that has a character which the default font lacks."""
    default = font_manager.findfont(font_manager.FontProperties())
    if font_manager.get_font(default).get_char_index(ord(character)):
        return None
    fonts = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    fonts.sort(key=lambda font: ("Sans" not in font.name, "CJK JP" not in font.name, font.name))
    for font in fonts:
        is_regular = font.style == "normal" and font.weight in (400, "normal", "regular")
        if is_regular and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None
