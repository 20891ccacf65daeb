"""Keeps earlier rounds from outvoting a learner that makes no error.

By AdaBoost's formula such a learner's weight is infinite. scikit-learn gives it 1, and so do we
wherever that is enough, so that the two models agree.
"""

from typing import Any

import numpy as np

from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.foreign_ensemble import best_classes, raw_predict
from adastack.boosting.loop import BoostingResult

_ROUNDING = 1e-12


def is_perfect_on(data: TrainingSet, ensemble: Any) -> bool:
    """Whether the ensemble is right on every training row that has weight."""
    rows = data.training_rows()
    if rows is not None and not len(rows):
        return True
    X, y = (data.X, data.y) if rows is None else (data.rows_of_X(rows), data.y[rows])
    if data.classes is None:
        return bool(np.abs(raw_predict(ensemble, X)[:, 0] - y).max() <= _ROUNDING * np.abs(y).max())
    return bool((y == best_classes(ensemble, X)).all())


def let_last_learner_decide(result: BoostingResult) -> BoostingResult:
    """Give the last learner more weight than all the others together."""
    *earlier, last = result.iterations
    weight = 1 + sum(iteration.estimator_weight for iteration in earlier)
    return result._replace(iterations=[*earlier, last._replace(estimator_weight=weight)])
