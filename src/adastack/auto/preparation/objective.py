"""What a fit minimises: the user's `loss`, or else the one that `scoring` implies."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from adastack._utils.parameters import ParameterError
from adastack.losses import (
    HuberLoss,
    Loss,
    QuantileLoss,
    SquaredError,
    SquaredLogError,
    TweedieLoss,
    regression_loss,
    regression_values,
)
from adastack.validation.data import Data
from adastack.validation.scorers import metric_of

HUBER_QUANTILE = 0.95
UNBOUNDED = (-math.inf, math.inf)
_LEAST_SKEWNESS = 1.0
_LEAST_VARIATION = 0.25  # deviation over mean; with less, the logarithm is nearly linear
_POSITIVE_FLOOR = 1e-6  # as a share of the typical target above 0
_SQUARED = (metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.r2_score)
_ABSOLUTE = (
    metrics.mean_absolute_error,
    metrics.median_absolute_error,
    metrics.d2_absolute_error_score,
    metrics.mean_absolute_percentage_error,
)
_PINBALL = (metrics.mean_pinball_loss, metrics.d2_pinball_score)
_SQUARED_LOG = (metrics.mean_squared_log_error, metrics.root_mean_squared_log_error)
_TWEEDIE = (metrics.mean_tweedie_deviance, metrics.d2_tweedie_score)


@dataclass(frozen=True)
class Objective:
    """A loss, and what goes with it.

    Attributes
    ----------
    name : a regressor's `loss_`.
    loss : what boosters minimise.
    is_free : whether nothing but the mean was asked for, so that other losses may be tried.
    is_relative : whether each row's loss is divided by its target, as in a percentage error.
    bounds : the range that a regressor's predictions are clipped to.
    """

    name: str
    loss: Loss
    is_free: bool = False
    is_relative: bool = False
    bounds: tuple[float, float] = UNBOUNDED

    @property
    def validation_loss(self) -> Loss:
        """What the rounds and the blend are chosen by. Huber's loss changes from round to round."""
        return QuantileLoss() if isinstance(self.loss, HuberLoss) else self.loss

    @property
    def predicts_mean(self) -> bool:
        return isinstance(self.loss, SquaredError | TweedieLoss)

    def values(self, raw: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return a regressor's predictions, given raw ones in the unit of the user's target."""
        return np.clip(regression_values(raw, self.loss.link), *self.bounds)


def regression_objective(
    data: Data, loss: str, quantile: Any, power: float, scoring: Any
) -> Objective:
    """Return what a regressor with these parameters minimises, having checked the target."""
    if quantile is not None and loss not in ("auto", "quantile", "huber"):
        raise ParameterError(f"quantile has no meaning with loss={loss!r}.")
    metric, options = metric_of(scoring)
    if loss == "auto" and quantile is None:
        objective = _implied_by(metric, options)
    else:
        name = "quantile" if loss == "auto" else loss
        default = HUBER_QUANTILE if name == "huber" else 0.5
        objective = _named(name, default if quantile is None else quantile, power)
    objective.loss.check_target(data.y, data.sample_weight)
    accepts_zero = scoring is None or metric in (*_SQUARED, *_ABSOLUTE, *_PINBALL, *_SQUARED_LOG)
    return replace(objective, bounds=_bounds(data, accepts_zero))


def log_link_alternative(objective: Objective, data: Data) -> Objective | None:
    """Return the same mean on a log link, if the target is skewed and never negative."""
    if not objective.is_free or objective.bounds[0] < 0:
        return None
    y, weights = data.y[data.has_weight], data.sample_weight
    weights = None if weights is None else weights[data.has_weight]
    shares = y / (y.max() or 1.0)
    mean = np.average(shares, weights=weights)
    variance, third = (np.average((shares - mean) ** k, weights=weights) for k in (2, 3))
    if variance <= (_LEAST_VARIATION * mean) ** 2 or third <= _LEAST_SKEWNESS * variance**1.5:
        return None
    return on_log_link(objective, "poisson" if (y == y.round()).all() else "tweedie")


def on_log_link(objective: Objective, name: str) -> Objective:
    return replace(objective, name=name, loss=regression_loss(name))


def _named(name: str, quantile: Any = 0.5, power: float = 1.5) -> Objective:
    return Objective(name, regression_loss(name, quantile, power))


def _implied_by(metric: Any, options: dict[str, Any]) -> Objective:
    """The loss that a metric is best at. Any metric that is not known here gets the mean."""
    if metric in _ABSOLUTE:
        is_relative = metric is metrics.mean_absolute_percentage_error
        return replace(_named("absolute_error"), is_relative=is_relative)
    if metric in _PINBALL:
        return _named("quantile", options.get("alpha", 0.5))
    if metric in _SQUARED_LOG:
        return Objective("squared_log_error", SquaredLogError())
    power = {metrics.mean_poisson_deviance: 1, metrics.mean_gamma_deviance: 2}.get(metric, 0)
    power = options.get("power", 0) if metric in _TWEEDIE else power
    if power >= 1:
        return _named("poisson" if power == 1 else "tweedie" if power < 2 else "gamma", power=power)
    return replace(_named("squared_error"), is_free=True)


def _bounds(data: Data, accepts_zero: bool) -> tuple[float, float]:
    """A target of one sign gets predictions of that sign. A deviance cannot score a zero."""
    y = data.y[data.has_weight]
    if y.min() >= 0:
        typical = float(np.median(y[y > 0])) if y.any() else 1.0
        return 0.0 if accepts_zero else _POSITIVE_FLOOR * typical, math.inf
    return (-math.inf, 0.0) if y.max() <= 0 else UNBOUNDED
