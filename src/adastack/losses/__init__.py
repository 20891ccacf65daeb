"""Loss functions: what gradient boosting minimises, and early stopping and blending measure."""

from adastack.losses.base import Derivatives, Loss
from adastack.losses.links import log_probabilities, logits_of, probabilities
from adastack.losses.log_loss import LogLoss
from adastack.losses.regression import HuberLoss, QuantileLoss, SquaredError
from adastack.losses.temperature import ScaledLogLoss, fit_scale

__all__ = [
    "Derivatives",
    "HuberLoss",
    "LogLoss",
    "Loss",
    "QuantileLoss",
    "ScaledLogLoss",
    "SquaredError",
    "fit_scale",
    "log_probabilities",
    "logits_of",
    "probabilities",
]
