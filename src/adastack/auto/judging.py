"""Applies the user's `scoring` to out-of-fold scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from adastack.auto.losses import ClassLoss, Loss, Scores, ValueLoss
from adastack.boosting.stopping import known_model
from adastack.validation.data import Data, take_rows

_ABSOLUTE = ("neg_mean_absolute_error", "neg_median_absolute_error")
_SQUARED = ("neg_root_mean_squared_error", "neg_mean_squared_error", "r2")


def loss_for(scoring: Any, data: Data, is_monotonic: bool) -> Loss:
    """What boosters minimise. Absolute error sets leaves to medians, which can break an order."""
    if data.n_classes:
        return ClassLoss(data.n_classes)
    return ValueLoss(1 if scoring in _ABSOLUTE and not is_monotonic else 2)


class Judge:
    """Higher is better. By default the score is the negative of the log loss or of the RMSE."""

    def __init__(self, scoring: Any, data: Data) -> None:
        own = ("neg_log_loss",) if data.n_classes else _SQUARED
        self.is_loss = scoring is None or scoring in own  # whether least loss is best score
        self._data = data
        self._scorer = None if scoring in (None, own[0]) else get_scorer(scoring)

    def __call__(self, scores: Scores, rows: NDArray[np.intp]) -> float:
        """The score of `rows`, given their scores in the user's units."""
        data, y = self._data, self._data.y[rows]
        weights = None if data.sample_weight is None else data.sample_weight[rows]
        if self._scorer is not None:
            labels = y if data.classes is None else data.classes[y]
            options = {} if weights is None else {"sample_weight": weights}
            model = known_model(scores, data.classes)
            return float(self._scorer(model, take_rows(data.X, rows), labels, **options))
        if data.n_classes:
            return -float(np.average(ClassLoss(data.n_classes).of_rows(scores, y), weights=weights))
        errors = np.abs(scores[:, 0] - y)
        size = errors.max() or 1.0  # so that squares stay finite
        return -float(size * np.sqrt(np.average((errors / size) ** 2, weights=weights)))
