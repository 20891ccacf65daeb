"""Loss functions: what gradient boosting minimises, and early stopping and blending measure."""

from adastack.losses.base import Derivatives, Loss
from adastack.losses.custom import CustomLoss
from adastack.losses.exponential import ExponentialLoss
from adastack.losses.links import log_probabilities, logits_of, probabilities, regression_values
from adastack.losses.log_loss import LogLoss
from adastack.losses.names import POWER, QUANTILES, REGRESSION_LOSSES, regression_loss
from adastack.losses.platt import PlattLoss, fit_scale
from adastack.losses.regression import (
    AbsoluteError,
    HuberLoss,
    MultiQuantileLoss,
    QuantileLoss,
    SquaredError,
    quantiles_of,
)
from adastack.losses.squared_log import SquaredLogError
from adastack.losses.tweedie import TweedieLoss
from adastack.losses.without_line_search import WithoutLineSearch

__all__ = [
    "POWER",
    "QUANTILES",
    "REGRESSION_LOSSES",
    "AbsoluteError",
    "CustomLoss",
    "Derivatives",
    "ExponentialLoss",
    "HuberLoss",
    "LogLoss",
    "Loss",
    "MultiQuantileLoss",
    "PlattLoss",
    "QuantileLoss",
    "SquaredError",
    "SquaredLogError",
    "TweedieLoss",
    "WithoutLineSearch",
    "fit_scale",
    "log_probabilities",
    "logits_of",
    "probabilities",
    "quantiles_of",
    "regression_loss",
    "regression_values",
]
