"""Chooses a calibration for some raw predictions: a scale, with an offset if that fits better."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.calibration.logits import calibrated_logits
from adastack.boosting.params import BoostingParams
from adastack.losses import LogLoss, PlattLoss
from adastack.losses.links import logits_of

_PRIOR_ROWS = 3  # how much the default scale counts beside the rows
_CLEAR_GAIN = 1.0  # in log likelihood
_OFFSET_GAIN = 0.01  # the share of the log loss that an offset must save
_IMBALANCE = 2  # an offset needs a class that weighs so many times as much as another
_MIN_SCALE = 0.01  # above 0, so that the probabilities keep the raw predictions' order


class Calibration(NamedTuple):
    """The logits are `offset + scale * (baseline + shrinkage * trees)`; see `calibrated_logits`."""

    scale: float
    shrinkage: float = 1.0
    offset: NDArray[np.float64] | None = None


class Choice(NamedTuple):
    """A calibration with its mean log loss, and that of the base rates on the same rows."""

    calibration: Calibration
    loss: float = 0.0
    constant_loss: float = math.inf


def choose(
    raw: NDArray[np.float64],
    y: NDArray[np.int32],
    weights: NDArray[np.float64],
    rarity: NDArray[np.float64],
    n_effective: float,
    params: BoostingParams,
    baseline: NDArray[np.float64],
) -> Choice:
    """Fit the candidates on these rows, and keep the simplest that none beats clearly.

    raw : (rows, outputs). y, weights : (rows,).
    rarity : (classes,). Below 1 for a class beside which all others are rare.
    n_effective : the number of independent observations that the rows are worth.
    baseline : (outputs,), the model's.
    """
    default, spread = params.algorithm.default_scale(params.n_classes), np.abs(raw).mean()
    if not spread:
        return Choice(Calibration(default))
    weights = weights / weights.max()
    # Smoothing a common class's labels in full would invent rows of a very rare one.
    smoothing = _PRIOR_ROWS / (_PRIOR_ROWS + n_effective) * rarity[y]
    prior_scale, lowest = min(default, 1 / spread), _MIN_SCALE / spread
    total = float(weights.sum())
    clear_gain, prior = _CLEAR_GAIN * total / n_effective, total / n_effective / 2
    sizes = np.bincount(y, weights, params.n_classes) + prior
    base = logits_of(sizes[np.newaxis])[0]
    loss = PlattLoss(raw, base, y, weights, smoothing, (prior_scale, 0.0))
    scale, least = loss.fit_scale(2 / spread, lowest)
    if params.algorithm.is_calibrated:
        # Overfitted logits shrink either towards equal odds or towards the base rates. The
        # second moves the decision boundary, so it has to fit clearly better.
        base = baseline
        loss = PlattLoss(raw - base, base, y, weights, smoothing, (prior_scale, 1.0))
        shrinkage, other = loss.fit_scale(min(1.0, scale), lowest, multiple=1.0)
        if shrinkage < 1 and least - other > clear_gain:
            return Choice(Calibration(1.0, float(shrinkage)))
        return Choice(Calibration(min(1.0, float(scale))))

    def loss_of(own: Calibration) -> float:
        """Without smoothing, and with the predicted class kept first, at whatever cost."""
        offset = np.zeros(1) if own.offset is None else own.offset
        logits = calibrated_logits(raw.copy("K"), own.scale, offset)
        return weights @ LogLoss(params.n_classes).pointwise(y, logits)

    best, least_gain = Calibration(float(scale)), max(clear_gain, _OFFSET_GAIN * least)
    is_imbalanced = sizes.max() > _IMBALANCE * sizes.min()
    if is_imbalanced and (both := loss.fit_both(lowest, least_gain)):
        shifted = Calibration(float(both[0]), offset=both[1] * base)
        if (gain := loss_of(best) - loss_of(shifted)) > least_gain:
            best, least = shifted, least - gain
    # A scale that is fitted to noise only does harm, so it has to beat the base rates clearly.
    constant_loss = -(sizes - prior) @ np.log(sizes / sizes.sum())
    if is_imbalanced and constant_loss - least < clear_gain:
        constant = Calibration(lowest, offset=base)
        if loss_of(constant) - loss_of(best) < clear_gain:
            best = constant
    return Choice(best, least / total, constant_loss / total)
