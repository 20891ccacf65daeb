"""The options of `fit` that choose a regressor's loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

from adastack.cli.arguments.choices import LossName, MetricName, ModelKind

# These take quantiles of each leaf's rows, which are then spread over the workers.
_NOT_ON_WORKERS = (LossName.ABSOLUTE_ERROR, LossName.HUBER, LossName.QUANTILE)


@dataclass(frozen=True)
class LossChoice:
    """A loss and its settings. With no `name`, the choice is the model's."""

    name: LossName | None = None
    power: float | None = None
    quantiles: tuple[float, ...] = ()

    @property
    def parameters(self) -> dict[str, Any]:
        """Those that were chosen, as a regressor takes them."""
        quantile = (
            list(self.quantiles) if len(self.quantiles) > 1 else max(self.quantiles, default=None)
        )
        given = {"loss": self.name and self.name.value, "power": self.power, "quantile": quantile}
        return {name: value for name, value in given.items() if value is not None}


def choose_loss(
    name: LossName | None,
    power: float | None,
    quantiles: Sequence[float],
    metric: MetricName | None,
    model: ModelKind,
    *,
    on_cluster: bool,
) -> LossChoice:
    """Check the options against each other. A setting, or else the metric, implies its loss."""
    if name is None and (power or quantiles):
        name = LossName.TWEEDIE if power else LossName.QUANTILE
    if power and name != LossName.TWEEDIE:
        raise click.UsageError(f"--power is for --loss tweedie, not {name}.")
    if quantiles and name != LossName.QUANTILE:
        raise click.UsageError(f"--quantile is for --loss quantile, not {name}.")
    if model == ModelKind.ADABOOST:
        if name:
            raise click.UsageError("--model adaboost has no choice of loss. Use --model gradient.")
        return LossChoice()
    if len(set(quantiles)) > 1 and metric not in (None, MetricName.PINBALL_LOSS):
        raise click.UsageError(f"Several quantiles are scored by pinball_loss, not {metric}.")
    name = name or (metric.loss if metric else None)
    if on_cluster and not model.is_tuned and name in _NOT_ON_WORKERS:
        raise click.UsageError(
            f"The {name} loss needs all rows on one machine. Add --model auto, which reads them "
            "here and fits its folds on the cluster."
        )
    return LossChoice(name, power, tuple(sorted(set(quantiles))))
