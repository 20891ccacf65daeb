"""The user's `scoring`, on out-of-fold predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from adastack.auto.preparation.dataset import CVDataset, RawPredictions
from adastack.losses import SquaredError, TweedieLoss
from adastack.validation.data import Data, take_rows
from adastack.validation.decisions import with_positive_label
from adastack.validation.metrics import Predictions
from adastack.validation.scorers import accepts_sample_weight, precomputed_model

_SQUARED = (None, "neg_root_mean_squared_error", "neg_mean_squared_error", "r2")


class OutOfFoldScorer:
    """Scores a dataset's raw predictions against `data`. Higher is better.

    By default the score is the negative of the loss that was asked for, or else of the RMSE.

    Attributes
    ----------
    agrees_with_loss : whether the loss can stand for the score in choosing among models.
    """

    def __init__(self, scoring: Any, data: Data, dataset: CVDataset) -> None:
        scoring = None if data.n_classes and scoring == "neg_log_loss" else scoring
        scoring, objective = with_positive_label(scoring, data), dataset.objective
        self._is_squared = objective.is_free or objective.loss == SquaredError()
        self.agrees_with_loss = scoring in (_SQUARED if self._is_squared else (None,))
        self._data, self._dataset, self._scorer = data, dataset, get_scorer(scoring)
        self._is_weighted = data.sample_weight is not None and (
            scoring is None or accepts_sample_weight(scoring)
        )

    def __call__(self, raw: RawPredictions, rows: NDArray[np.intp]) -> float:
        """Return the score of `rows`, which have some weight, given their raw predictions."""
        data, y, objective = self._data, self._data.y[rows], self._dataset.objective
        weights = self._dataset.row_weights[rows] if self._is_weighted else None
        raw = self._dataset.unstandardise(raw)
        outputs = raw if data.n_classes else objective.values(raw).reshape(raw.shape)
        if self._scorer is not None:
            labels = y if data.classes is None else data.classes[y]
            options = {} if weights is None else {"sample_weight": weights}
            model = precomputed_model(outputs, data.classes)
            return float(self._scorer(model, take_rows(data.X, rows), labels, **options))
        if self._is_squared:
            return -Predictions(y, outputs[:, 0], weights).measure("rmse")
        loss = objective.validation_loss
        if isinstance(loss, TweedieLoss):
            losses = loss.validation_loss(y, raw)
        elif objective.name in ("absolute_error", "huber"):
            losses = np.abs(y - outputs[:, 0])
        else:
            losses = loss.pointwise(y, outputs)
        return -float(np.average(losses, weights=weights))
