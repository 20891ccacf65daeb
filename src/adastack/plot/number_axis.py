"""The horizontal axis of a feature that holds numbers or dates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from adastack.columns import Column
from adastack.explain.formatting import MISSING, format_number
from adastack.plot.style import GREY, as_days, date_ticks

_LONG_TAIL = 50  # the range, in interquartile ranges, beyond which the axis is logarithmic
_MOST_LOG_TICKS = 5


class NumberAxis:
    """Places a column's encoded values, given those that are `known`, or else its `thresholds`.

    Attributes
    ----------
    low, high : the range to draw, in encoded values. Far outliers would squeeze the rest together,
        and lie outside it.
    """

    def __init__(self, column: Column, known: NDArray[Any], thresholds: Any = ()) -> None:
        self._column, self._linear_width = column, 0.0
        self.is_whole = column.kind == "number" and len(known) > 0 and not (known % 1).any()
        if not len(known):
            self.low, self.high = _with_margin(np.asarray(thresholds), 0.15)
            return
        quantiles = np.quantile(known.astype(float), [0, 0.01, 0.25, 0.75, 0.99, 1])
        least, low, lower_quartile, upper_quartile, high, most = quantiles.tolist()
        if low < high:
            least, most = max(least, low - (high - low) / 2), min(most, high + (high - low) / 2)
        self.low, self.high = _with_margin(np.array([least, most]), 0.02)
        width = max(abs(lower_quartile), abs(upper_quartile))
        if column.kind == "number" and 0 < _LONG_TAIL * width < most - least:
            self._linear_width = width / 2
            self.low, self.high = (
                least - 0.1 * max(abs(least), width),
                most + 0.1 * max(abs(most), width),
            )

    @property
    def is_linear(self) -> bool:
        return not self._linear_width

    def place(self, values: Any) -> NDArray[np.float64]:
        """Return each value's x. A long tail's axis is linear near 0, and logarithmic beyond."""
        values = np.array(values, np.float64)
        if self._column.kind == "date":
            return as_days(values)
        return values if self.is_linear else np.arcsinh(values / self._linear_width)

    def lay_out(self, ax: Axes, has_missing: bool, margin: float = 0.0) -> float:
        """Set the limits and the ticks. Return the x to their right for missing values."""
        low, high = self.place([self.low - margin, self.high + margin])
        span, largest = high - low, max(abs(low), abs(high))
        ax.set_xlim(low, high)
        if self._column.kind == "date":
            date_ticks(ax.xaxis)
        elif self.is_linear:
            n_bins = 5 if largest < 100 else 4 if largest < 1e4 else 3
            ax.locator_params(axis="x", nbins=n_bins, integer=self.is_whole)
        else:
            ticks = self._powers_of_ten()
            ax.set_xticks(self.place(ticks), list(map(format_number, ticks)))
            ax.set_xlabel("logarithmic scale", size="small")
        if has_missing:
            if self.is_linear:
                ax.set_xticks([tick for tick in ax.get_xticks() if low <= tick <= high])
            ax.set_xlim(low, high + span * 0.16)
            ax.axvspan(high + span * 0.02, high + span * 0.16, color=GREY, alpha=0.12, lw=0)
            style: dict[str, Any] = {
                "size": "x-small",
                "rotation": 90,
                "ha": "center",
                "va": "bottom",
            }
            ax.text(high + span * 0.09, 0.02, MISSING, transform=ax.get_xaxis_transform(), **style)
        return float(high + span * 0.09)

    def _powers_of_ten(self) -> list[float]:
        first, last = np.log10([2 * self._linear_width, max(-self.low, self.high)])
        powers = 10 ** np.arange(np.ceil(first), last)
        n_ticks = (powers <= self.high).sum() + (powers <= -self.low).sum()
        powers = powers[:: max(1, -(-n_ticks // _MOST_LOG_TICKS))]
        return [tick for tick in [*-powers[::-1], 0.0, *powers] if self.low <= tick <= self.high]


def _with_margin(values: NDArray[np.float64], share: float) -> tuple[float, float]:
    if not len(values):
        return 0.0, 1.0
    margin = np.ptp(values) * share or max(0.5, abs(values[0]) / 1e3)
    return float(values[0] - margin), float(values[-1] + margin)
