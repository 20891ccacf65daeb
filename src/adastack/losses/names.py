"""The regression losses that users choose by name."""

from itertools import pairwise
from typing import Any

import numpy as np

from adastack._utils.parameters import Allowed, real
from adastack.losses.base import Loss
from adastack.losses.custom import CustomLoss
from adastack.losses.regression import HuberLoss, MultiQuantileLoss, QuantileLoss, SquaredError
from adastack.losses.tweedie import TweedieLoss

REGRESSION_LOSSES = (
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
)

_QUANTILE = real(0, 1, "()")
QUANTILES = _QUANTILE | Allowed(
    "an ascending list of those",
    lambda value: (
        isinstance(value, list | tuple | np.ndarray)
        and np.ndim(value) == 1
        and len(value) > 0
        and all(map(_QUANTILE.accepts, value))
        and all(low < high for low, high in pairwise(value))
    ),
)
POWER = real(1, 2, "[]")


def regression_loss(name: Any, quantile: Any = 0.5, power: float = 1.5) -> Loss:
    """Return one of `REGRESSION_LOSSES`, or a function's. Each reads only its own parameter.

    Examples
    --------
    >>> regression_loss("poisson"), regression_loss("quantile", [0.1, 0.9]).n_outputs
    (TweedieLoss(power=1.0), 2)
    """
    if callable(name):
        return CustomLoss(name)
    quantiles = tuple(np.ravel(quantile).tolist())
    if name == "quantile":
        return QuantileLoss(*quantiles) if len(quantiles) == 1 else MultiQuantileLoss(quantiles)
    if name == "huber":
        if len(quantiles) > 1:
            raise ValueError(f"loss='huber' takes one quantile, not {list(quantiles)}.")
        return HuberLoss(*quantiles)
    return {
        "squared_error": SquaredError(),
        "absolute_error": QuantileLoss(),
        "poisson": TweedieLoss(1.0),
        "gamma": TweedieLoss(2.0),
        "tweedie": TweedieLoss(float(power)),
    }[name]
