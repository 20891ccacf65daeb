"""The right answers in a model's terms, and its guesses for rows that it has not seen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, KFold

from adastack.columns import encode_known_labels, encode_values
from adastack.explain.models import NotExplainableError
from adastack.stacking import out_of_fold


def read_truth(model: Any, y: Any, n_rows: int) -> NDArray[Any]:
    """y as numbers, or as positions in the model's classes."""
    if isinstance(getattr(model, "classes_", None), list):
        raise NotExplainableError("This model predicts several labels a row. Fit one for each.")
    if not is_classifier(model):
        return encode_values(y, n_rows)
    return encode_known_labels(y, n_rows, np.asarray(model.classes_))


def predict_out_of_fold(
    estimator: Any, X: Any, y: Any, cv: Any, sample_weight: Any, groups: Any, random_state: Any
) -> NDArray[np.float64]:
    """As `scoring.guess`, by copies that did not see the row. NaN where no fold covers it."""
    if isinstance(cv, int | np.integer):  # shuffled, since files are often sorted
        kind = KFold if groups is None else GroupKFold
        cv = kind(cv, shuffle=True, random_state=random_state)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    columns, _ = out_of_fold(
        estimator, X, y, cv=cv, method=method, sample_weight=sample_weight, groups=groups
    )
    if not is_classifier(estimator):
        return columns[:, 0]
    return np.hstack([1 - columns, columns]) if columns.shape[1] == 1 else columns
