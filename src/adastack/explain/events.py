"""How well a model of two classes finds one of them, the event, at each threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_curve

from adastack.validation.decisions import positive_class
from adastack.validation.metrics import Predictions

RARE_SHARE = 0.2  # below it, always predicting the other class is accurate enough to mislead
_FLAGGED_SHARES = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7])
_FEWEST_FLAGGED = 10
_MOST_THRESHOLDS = 8


class Decision(NamedTuple):
    """What comes of flagging some rows as events. Shares are weighted, and NaN if undefined.

    `threshold` is the event's probability from which a row is flagged, if that is known.
    """

    threshold: float | None
    n_flagged: int
    flagged_share: float
    precision: float
    recall: float
    false_positive_rate: float
    lift: float


@dataclass(frozen=True, eq=False)
class Event:
    """The class at `position` against all others, in rows that have weight on both sides."""

    position: int
    predictions: Predictions

    @classmethod
    def of(
        cls, predictions: Predictions, classes: Sequence[Any] | None, positive: int | None = None
    ) -> "Event | None":
        """The class at `positive`, or else the `positive_class`. None unless the rows have two."""
        if classes is None or len(classes) != 2:
            return None
        if not (totals := np.bincount(predictions.y_true, predictions.weights, 2)).all():
            return None
        return cls(positive_class(classes, totals) if positive is None else positive, predictions)

    @cached_property
    def y_true(self) -> NDArray[np.bool_]:
        return self.predictions.y_true == self.position

    @property
    def probability(self) -> NDArray[np.float64]:
        return self.predictions.y_pred[:, self.position]

    @cached_property
    def rate(self) -> float:
        return self.predictions.mean(self.y_true)

    @property
    def is_rare(self) -> bool:
        return self.rate < RARE_SHARE

    def decision(self, is_flagged: NDArray[np.bool_], threshold: float | None = None) -> Decision:
        flagged, hits = map(self.predictions.mean, (is_flagged, is_flagged & self.y_true))
        precision = hits / flagged if flagged else math.nan
        recall, false_positive_rate = hits / self.rate, (flagged - hits) / (1 - self.rate)
        rates = flagged, precision, recall, false_positive_rate, precision / self.rate
        return Decision(threshold, int(is_flagged.sum()), *rates)

    def decisions(self) -> list[Decision]:
        """At round thresholds that flag from a few of the rows up to many, highest first."""
        least = max(_FEWEST_FLAGGED / len(self.y_true), self.rate / 8)
        shares = _FLAGGED_SHARES[_FLAGGED_SHARES.searchsorted(least) :][:_MOST_THRESHOLDS]
        thresholds = np.quantile(
            self.probability, 1 - shares, method="inverted_cdf", weights=self.predictions.weights
        )
        by_count: dict[int, Decision] = {}
        for threshold in map(_rounded_down, thresholds.tolist()):
            decision = self.decision(self.probability >= threshold, threshold)
            by_count.setdefault(decision.n_flagged, decision)
        return list(by_count.values())

    @cached_property
    def _roc(self) -> list[NDArray[np.float64]]:
        weights = self.predictions.weights
        return roc_curve(self.y_true, self.probability, sample_weight=weights)[:2]

    @property
    def gains(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The cumulative gains curve: the share of rows flagged, and the recall, from 0 to 1."""
        false_positive_rate, recall = self._roc
        return recall * self.rate + false_positive_rate * (1 - self.rate), recall

    def recall_in_top(self, share: float) -> float:
        """The recall in the `share` of rows that are likeliest to be events. Ties are shared."""
        return float(np.interp(share, *self.gains))

    @property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the most by which recall exceeds false positives."""
        return float((self._roc[1] - self._roc[0]).max())

    @property
    def average_precision(self) -> float:
        weights = self.predictions.weights
        return float(average_precision_score(self.y_true, self.probability, sample_weight=weights))


def _rounded_down(probability: float) -> float:
    """To two significant digits of the smaller of the probability and its complement.

    >>> _rounded_down(0.03471), _rounded_down(0.99871), _rounded_down(1.0)
    (0.034, 0.9987, 1.0)
    """
    if not (smaller := min(probability, 1 - probability)) > 1e-300:
        return probability
    scale = 10 ** (1 - math.floor(math.log10(smaller)))
    return math.floor(probability * scale) / scale
