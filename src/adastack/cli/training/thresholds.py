"""The threshold of an untuned model, which the command chooses from its held-out predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.cli.arguments.choices import MetricName
from adastack.cli.training.data import TrainingData
from adastack.cli.training.estimators import FitOptions
from adastack.cli.training.folds import rows_of
from adastack.losses import logits_of
from adastack.validation.decisions import DEFAULT_THRESHOLD
from adastack.validation.metrics import METRICS
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.k_fold import N_FOLDS
from adastack.validation.thresholds import ThresholdTuner


class HeldOutThresholds:
    """Chooses thresholds, given the class probabilities `y_pred` of the `tested` rows.

    `without(rows)` is the user's threshold, or else the best for the costs or the metric.
    """

    def __init__(
        self, data: TrainingData, options: FitOptions, tested: NDArray[np.intp], y_pred: Any
    ) -> None:
        fixed, metric = options.fixed_threshold(data), options.metric
        needs_threshold = metric and METRICS[metric].judges_labels and metric != MetricName.ACCURACY
        if fixed is None and not (needs_threshold or options.decisions.costs):
            fixed = DEFAULT_THRESHOLD
        raw = logits_of(y_pred.clip(np.finfo(np.float64).tiny))
        self._tuner = ThresholdTuner(options.scoring(data), rows_of(data), tested, raw, fixed)
        self._y_pred, self.without = y_pred, self._tuner.without

    def labels(self, folds: list[Fold]) -> NDArray[np.intp]:
        """Each tested row's class, by a threshold chosen without its fold, which keeps it fair."""
        parts = [fold.test for fold in folds]
        parts = parts if len(parts) > 1 else np.array_split(parts[0], N_FOLDS)
        return self._tuner.cross_fit(parts).decide(self._y_pred, self._tuner.rows)
