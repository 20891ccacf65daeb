"""What a classifier's decisions are judged by: the positive class, and the costs of mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.boosting.estimators.prediction import EnsembleClassifier
from adastack.cli.arguments.decision import DecisionOptions
from adastack.cli.cells.categories import level_positions
from adastack.cli.messages import InputError, quote, show, some
from adastack.validation.decisions import DEFAULT_THRESHOLD, positive_class


@dataclass(frozen=True)
class Decision:
    """`positive` is a position in two classes, and `costs` has an entry for each class, or none."""

    positive: int | None = None
    costs: tuple[float, ...] = ()

    def updated(
        self,
        options: DecisionOptions,
        classes: Sequence[Any],
        totals: NDArray[Any],
        *,
        by_name: bool = False,
    ) -> "Decision":
        """Return it with what the options say, and with a `positive_class` if there are two."""
        positive, costs = self.positive, self.costs
        if options.positive is not None:
            if len(classes) != 2:
                raise InputError(f"--positive is for two classes, and there are {len(classes):,}.")
            positive = find_class(options.positive, classes, "--positive")
        elif positive is None and len(classes) == 2:
            positive = positive_class(classes, totals, by_name=by_name)
        if options.costs:
            costs = tuple(for_each_class(options.costs, classes, "--cost"))
        return Decision(positive, costs)

    def facts(self, estimator: Any) -> dict[str, Any]:
        """The positive class and its threshold, or the threshold of each of more classes."""
        classes, facts = list(map(str, getattr(estimator, "classes_", ()))), {}
        threshold: Any = getattr(estimator, "threshold_", DEFAULT_THRESHOLD)
        if isinstance(threshold, np.ndarray):
            return {"threshold": dict(zip(classes, threshold.tolist(), strict=True))}
        if self.positive is not None and len(classes) == 2:  # a cluster's sample may lack a third
            facts["positive"] = classes[self.positive]
            if isinstance(estimator, EnsembleClassifier):  # another library's may decide otherwise
                facts["threshold"] = threshold if self.positive else round(1 - threshold, 15)
        return facts


def show_decision(facts: dict[str, Any]) -> None:
    match facts:
        case {"threshold": dict(by_class)}:
            listed = some(f"{label} {each:.3g}" for label, each in by_class.items())
            show("Threshold", f"{listed}: the greatest ratio of probability to threshold wins")
        case {"positive": label, "threshold": threshold}:
            show("Threshold", f"{quote(label)} is predicted from a probability of {threshold:.4g}")
        case {"positive": label}:
            show("Positive", quote(label))


def find_class(label: str, classes: Sequence[Any], option: str) -> int:
    """The position of the class that the user typed, in any of its spellings."""
    if (position := level_positions(pl.Series([label.strip()]), classes)[0]) is None:
        raise InputError(
            f"{option}: there is no class {quote(label)}, only {some(map(quote, classes))}."
        )
    return int(position)


def for_each_class(by_label: dict[str, float], classes: Sequence[Any], option: str) -> list[float]:
    """Each class's number, which is 1 unless the user gave one."""
    given = {find_class(label, classes, option): number for label, number in by_label.items()}
    return [given.get(position, 1.0) for position in range(len(classes))]


def mean_cost(
    y_true: NDArray[Any],
    y_pred: NDArray[Any],
    *,
    labels: Sequence[Any],
    costs: Sequence[float],
    sample_weight: NDArray[Any] | None = None,
) -> float:
    """The cost for each row, where a wrong one costs the entry of `costs` for its true class."""
    if len(labels) != len(costs):
        raise ValueError("The rows lack a class.")
    order = np.argsort(labels)
    by_row = np.take(costs, order)[np.searchsorted(labels, y_true, sorter=order)]
    return float(np.average(by_row * (y_true != y_pred), weights=sample_weight))
