"""A model's guesses beside the right answers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, KFold

from adastack.columns import encode_labels, encode_values
from adastack.explain.models import NotExplainableError, classes_of
from adastack.stacking import out_of_fold

_SMALLEST_PROBABILITY = 1e-15


class Answers(NamedTuple):
    """Rows to score. A class is given as its position, and a guess as its probability."""

    truth: NDArray[Any]
    guess: NDArray[Any]
    weights: NDArray[np.float64] | None = None

    def naive(self) -> "Answers":
        """The same rows, guessed by their mean or by the share of each class."""
        if self.guess.ndim == 1:
            constant = np.average(self.truth, weights=self.weights)
        else:
            totals = np.bincount(self.truth, self.weights, self.guess.shape[1])
            constant = totals / totals.sum()
        return self._replace(guess=np.broadcast_to(constant, self.guess.shape))

    def measure(self, metric: str) -> float:
        truth, guess, weights = self
        match metric:
            case "RMSE":
                value = metrics.root_mean_squared_error(truth, guess, sample_weight=weights)
            case "MAE":
                value = metrics.mean_absolute_error(truth, guess, sample_weight=weights)
            case "R²":
                value = metrics.r2_score(truth, guess, sample_weight=weights)
            case "ROC AUC":
                value = metrics.roc_auc_score(truth, guess[:, 1], sample_weight=weights)
            case "accuracy" | "error rate":
                is_right = guess.argmax(axis=1) == truth
                value = np.average(is_right if metric == "accuracy" else ~is_right, weights=weights)
            case "log loss":
                given = np.maximum(guess[np.arange(len(truth)), truth], _SMALLEST_PROBABILITY)
                value = np.average(-np.log(given), weights=weights)
        return float(value)


def read_truth(model: Any, y: Any, n_rows: int) -> NDArray[Any]:
    """y as numbers, or as positions in the model's classes."""
    if isinstance(getattr(model, "classes_", None), list):
        raise NotExplainableError("This model predicts several labels a row. Fit one for each.")
    classes = classes_of(model)
    if classes is None:
        return encode_values(y, n_rows)
    found, codes = encode_labels(y, n_rows)
    position_of = {label: position for position, label in enumerate(classes)}
    if unknown := [label for label in found.tolist() if label not in position_of]:
        raise ValueError(f"y has labels that are not among the model's classes: {unknown[:5]}.")
    return np.array([position_of[label] for label in found.tolist()])[codes]


def guess(model: Any, X: Any) -> NDArray[np.float64]:
    """Values, or each class's probability: 0 or 1 if the model has none."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))
    predicted = np.asarray(model.predict(X))
    return (predicted[:, None] == model.classes_) * 1.0 if is_classifier(model) else predicted


def guess_out_of_fold(
    estimator: Any, X: Any, y: Any, cv: Any, sample_weight: Any, groups: Any, random_state: Any
) -> NDArray[np.float64]:
    """As `guess`, by copies that did not see the row. NaN where no fold covers it."""
    if isinstance(cv, int):  # shuffled, since files are often sorted
        kind = KFold if groups is None else GroupKFold
        cv = kind(cv, shuffle=True, random_state=random_state)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    columns, _ = out_of_fold(
        estimator, X, y, cv=cv, method=method, sample_weight=sample_weight, groups=groups
    )
    if not is_classifier(estimator):
        return columns[:, 0]
    return np.hstack([1 - columns, columns]) if columns.shape[1] == 1 else columns


def covered(guesses: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows that have a guess."""
    return np.flatnonzero(~np.isnan(guesses.reshape(len(guesses), -1)[:, 0]))
