"""The user's `scoring`: the loss that it implies, and its value on out-of-fold predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from adastack.auto.preparation.dataset import RawPredictions
from adastack.losses import LogLoss, Loss, QuantileLoss, SquaredError
from adastack.validation.data import Data, take_rows
from adastack.validation.metrics import Predictions
from adastack.validation.scorers import precomputed_model

_ABSOLUTE = ("neg_mean_absolute_error", "neg_median_absolute_error")
_SQUARED = ("neg_root_mean_squared_error", "neg_mean_squared_error", "r2")


def loss_for(scoring: Any, data: Data, is_monotonic: bool) -> Loss:
    """What boosters minimise. Absolute error sets leaves to medians, which can break an order."""
    if data.n_classes:
        return LogLoss(data.n_classes)
    return QuantileLoss(0.5) if scoring in _ABSOLUTE and not is_monotonic else SquaredError()


class OutOfFoldScorer:
    """Scores raw predictions. Higher is better: by default, the negative log loss or RMSE.

    Attributes
    ----------
    agrees_with_loss : whether the least loss is sure to be the best score.
    """

    def __init__(self, scoring: Any, data: Data) -> None:
        own = ("neg_log_loss",) if data.n_classes else _SQUARED
        self.agrees_with_loss = scoring is None or scoring in own
        self._data = data
        self._scorer = None if scoring in (None, own[0]) else get_scorer(scoring)

    def __call__(self, raw: RawPredictions, rows: NDArray[np.intp]) -> float:
        """Return the score of `rows`, given their raw predictions in the target's own unit."""
        data, y = self._data, self._data.y[rows]
        weights = None if data.sample_weight is None else data.sample_weight[rows]
        if self._scorer is not None:
            labels = y if data.classes is None else data.classes[y]
            options = {} if weights is None else {"sample_weight": weights}
            model = precomputed_model(raw, data.classes)
            return float(self._scorer(model, take_rows(data.X, rows), labels, **options))
        if data.n_classes:
            return -float(np.average(LogLoss(data.n_classes).pointwise(y, raw), weights=weights))
        return -Predictions(y, raw[:, 0], weights).measure("rmse")
