"""The common metrics of labels, as formulas of the confusion matrix.

Tuning thresholds takes up to a thousand scores. A scikit-learn scorer spends a millisecond on
checking its input, which is a hundred times what the formula takes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from adastack.validation.scorers import is_greater_better, metric_of

ConfusionMatrix = NDArray[np.float64]  # weights, by true class and then by predicted class


def formula_of(scoring: Any, classes: NDArray[Any]) -> Callable[[ConfusionMatrix], float] | None:
    """Return the scorer as a formula, or None for an unusual metric or option."""
    metric, options = metric_of(scoring)
    if not is_greater_better(scoring):
        return None
    if metric is metrics.balanced_accuracy_score and not options:
        return _balanced_accuracy
    if metric is metrics.matthews_corrcoef:
        return _matthews_correlation
    is_f_score = metric in (metrics.f1_score, metrics.fbeta_score)
    if not is_f_score or options.keys() - {"average", "pos_label", "beta"}:
        return None
    average, beta = options.get("average", "binary"), options.get("beta", 1.0)
    if average == "binary":
        position = classes.tolist().index(options.get("pos_label", 1))
        return lambda matrix: float(_f_scores(matrix, beta)[position])
    return partial(_mean_f_score, beta, average) if average in ("macro", "weighted") else None


def _balanced_accuracy(matrix: ConfusionMatrix) -> float:
    totals = matrix.sum(axis=1)
    return float(np.mean(matrix.diagonal()[totals > 0] / totals[totals > 0]))


def _matthews_correlation(matrix: ConfusionMatrix) -> float:
    true, predicted = matrix.sum(axis=1), matrix.sum(axis=0)
    variances = [each @ (each.sum() - each) for each in (true, predicted)]
    covariance = matrix.trace() * true.sum() - true @ predicted
    return float(covariance / np.sqrt(np.prod(variances))) if all(variances) else 0.0


def _f_scores(matrix: ConfusionMatrix, beta: float) -> NDArray[np.float64]:
    """Each class's F-score, or 0 if no row has it or is predicted to."""
    sizes = beta**2 * matrix.sum(axis=1) + matrix.sum(axis=0)
    return (1 + beta**2) * matrix.diagonal() / np.where(sizes > 0, sizes, 1.0)


def _mean_f_score(beta: float, average: str, matrix: ConfusionMatrix) -> float:
    weights = matrix.sum(axis=1)
    if average == "macro":
        weights = weights + matrix.sum(axis=0) > 0
    return float(_f_scores(matrix, beta) @ weights / weights.sum())
