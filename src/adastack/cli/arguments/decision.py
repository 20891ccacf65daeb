"""The options that turn a classifier's probabilities into decisions."""

import math
from dataclasses import dataclass, field
from typing import Any

import click

from adastack.cli.arguments.choices import MetricName

BALANCED = "balanced"


@dataclass(frozen=True)
class DecisionOptions:
    """What the user typed. The labels are text until the target has been read."""

    positive: str | None = None
    threshold: float | None = None
    costs: dict[str, float] = field(default_factory=dict)
    class_weight: dict[str, float] | str | None = None

    @property
    def are_given(self) -> bool:
        return self != DecisionOptions()

    def check(self, metric: MetricName | None) -> None:
        """Refuse what contradicts the other options of `fit`."""
        if self.costs and metric:
            raise click.UsageError("Choose either --cost or --metric: each says what to tune for.")


def _by_label(_context: Any, _option: Any, entries: tuple[str, ...]) -> dict[str, float]:
    numbers = {}
    for entry in entries:
        label, _, text = entry.rpartition("=")  # a label may hold one too, as "<=50K" does
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not (label and 0 < number < math.inf):
            raise click.BadParameter(f"give a class and a number above 0, as bad=5, not {entry!r}.")
        numbers[label] = number
    return numbers


def _class_weight(context: Any, option: Any, entries: tuple[str, ...]) -> Any:
    return BALANCED if entries == (BALANCED,) else _by_label(context, option, entries) or None


positive_option = click.option(
    "--positive",
    metavar="LABEL",
    help="The one of two classes to catch. By default the rare one, if any, or 1, yes or true.",
)
threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Predict the positive class from this probability. By default 0.5, or what is best for "
    "--cost or for a --metric of labels.",
)
cost_option = click.option(
    "--cost",
    "costs",
    metavar="LABEL=COST",
    multiple=True,
    callback=_by_label,
    help="What it costs to get a row of this class wrong; by default 1. Repeatable.",
)
class_weight_option = click.option(
    "--class-weight",
    metavar="LABEL=WEIGHT",
    multiple=True,
    callback=_class_weight,
    help="How much this class counts in training; repeatable. Or: balanced. It shifts the "
    "probabilities, as --cost does not.",
)
