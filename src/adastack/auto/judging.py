"""Applies the user's `scoring` to out-of-fold scores."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.auto.losses import Scores, row_losses
from adastack.boosting.stopping import known_model
from adastack.stacking.data import Data, take_rows

_OWN_LOSSES = {True: "neg_log_loss", False: "neg_root_mean_squared_error"}


class Judge:
    """Higher is better. By default the score is the negative of the log loss or of the RMSE."""

    def __init__(self, scoring: Any, data: Data, is_weighted: bool) -> None:
        self.is_loss = scoring in (None, _OWN_LOSSES[data.classes is not None])
        self._data, self._is_weighted = data, is_weighted
        if not self.is_loss:
            from sklearn.metrics import get_scorer

            self._scorer = get_scorer(scoring)

    def __call__(self, scores: Scores, rows: NDArray[np.intp]) -> float:
        data, y = self._data, self._data.y[rows]
        weights = None if data.sample_weight is None else data.sample_weight[rows]
        if self.is_loss:
            loss = float(np.average(row_losses(scores, y, data.n_classes), weights=weights))
            return -loss if data.n_classes else -math.sqrt(loss)
        labels = y if data.classes is None else data.classes[y]
        options = {"sample_weight": weights} if self._is_weighted else {}
        model = known_model(scores.astype(np.float64), data.classes)
        return float(self._scorer(model, take_rows(data.X, rows), labels, **options))
