"""The threshold of an untuned model, which the command chooses from its held-out predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.cli.arguments.choices import MetricName
from adastack.cli.training.data import TrainingData
from adastack.cli.training.estimators import FitOptions
from adastack.cli.training.folds import rows_of
from adastack.validation.decisions import DEFAULT_THRESHOLD, Threshold, decide
from adastack.validation.metrics import METRICS
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.k_fold import N_FOLDS
from adastack.validation.thresholds import LabelScorer, tune_threshold


class HeldOutThresholds:
    """Chooses thresholds, given the class probabilities `y_pred` of the `tested` rows."""

    def __init__(
        self, data: TrainingData, options: FitOptions, tested: NDArray[np.intp], y_pred: Any
    ) -> None:
        self._data, self._options, self._tested, self._y_pred = data, options, tested, y_pred

    def without(self, rows: Any) -> Threshold:
        """The user's threshold, or the best for the costs or the metric on all but these rows."""
        data, options, metric = self._data, self._options, self._options.metric
        if (fixed := options.fixed_threshold(data)) is not None:
            return fixed
        needs_threshold = metric and METRICS[metric].judges_labels and metric != MetricName.ACCURACY
        if not (needs_threshold or options.decisions.costs):
            return DEFAULT_THRESHOLD
        is_used = ~np.isin(self._tested, rows)
        logs = np.log(self._y_pred[is_used].clip(np.finfo(np.float64).tiny))
        scorer = LabelScorer(options.scoring(data), rows_of(data), self._tested[is_used])
        return tune_threshold(scorer, np.diff(logs) if logs.shape[1] == 2 else logs)

    def labels(self, folds: list[Fold]) -> NDArray[np.intp]:
        """Each tested row's class, by a threshold chosen without its fold, which keeps it fair."""
        parts = [fold.test for fold in folds]
        labels = np.empty(len(self._tested), np.intp)
        for rows in parts if len(parts) > 1 else np.array_split(parts[0], N_FOLDS):
            is_own = np.isin(self._tested, rows)
            labels[is_own] = decide(self._y_pred[is_own], self.without(rows))
        return labels
