"""The user's `scoring`, on out-of-fold predictions."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer

from adastack.auto.preparation.dataset import CVDataset, RawPredictions
from adastack.auto.preparation.objective import Objective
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
            return _apply(self._scorer, data, rows, outputs, weights)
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


def check_scoring(scoring: Any, data: Data, objective: Objective) -> None:
    """Let a scorer that does not suit the target fail now, on made-up predictions."""
    if scoring is None or (data.n_classes and scoring == "neg_log_loss"):
        return
    scoring, rows = with_positive_label(scoring, data), np.flatnonzero(data.has_weight)
    outputs, weights = np.zeros((len(rows), objective.loss.n_outputs)), None
    if not data.n_classes:
        outputs += data.y[rows, np.newaxis].clip(*objective.bounds)
    if data.sample_weight is not None and accepts_sample_weight(scoring):
        weights = data.sample_weight[rows]
    with warnings.catch_warnings(action="ignore"):
        _apply(get_scorer(scoring), data, rows, outputs, weights)


def _apply(
    scorer: Any, data: Data, rows: NDArray[np.intp], outputs: RawPredictions, weights: Any
) -> float:
    """`outputs` are the rows' logits, or their predicted values."""
    y_true = data.y[rows] if data.classes is None else data.classes[data.y[rows]]
    options = {} if weights is None else {"sample_weight": weights}
    model = precomputed_model(outputs, data.classes)
    return float(scorer(model, take_rows(data.X, rows), y_true, **options))
