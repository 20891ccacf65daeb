"""An ensemble of other estimators than the built-in trees, and prediction from either kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from adastack.boosting.algorithms import algorithm_named
from adastack.boosting.learners.foreign import learner_values
from adastack.model.predict import predict, staged_predict, weighted_median

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class ForeignEnsemble:
    """Fitted estimators, and the name of their algorithm. The arrays are as in `Ensemble`."""

    estimators: list[Any]
    algorithm: str
    classes: NDArray[Any] | None
    baseline: NDArray[np.float64]
    tree_round: NDArray[np.int32]
    tree_output: NDArray[np.int32]
    tree_weight: NDArray[np.float64]

    def predict(self, X: Any) -> NDArray[np.float64]:
        if self._is_median():
            return weighted_median(np.hstack(list(self._outputs(X))), self.tree_weight)[:, None]
        *_, raw = self._running_sums(X)
        return raw

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        if not self._is_median():
            yield from (raw.copy() for raw in self._running_sums(X))
            return
        values = np.hstack(list(self._outputs(X)))
        for stop in range(1, len(self.estimators) + 1):
            yield weighted_median(values[:, :stop], self.tree_weight[:stop])[:, None]

    def importances(self) -> NDArray[np.float64]:
        if not all(hasattr(estimator, "feature_importances_") for estimator in self.estimators):
            raise AttributeError(
                "Unable to compute feature importances, since the estimator has no "
                "feature_importances_. Use sklearn.inspection.permutation_importance."
            )
        each = [estimator.feature_importances_ for estimator in self.estimators]
        weights = self.tree_weight if self.tree_weight.any() else None
        return np.average(each, axis=0, weights=weights)

    def _is_median(self) -> bool:
        return algorithm_named(self.algorithm).combination == "median"

    def _outputs(self, X: Any) -> Iterator[NDArray[np.float64]]:
        algorithm = algorithm_named(self.algorithm)
        n_classes = 0 if self.classes is None else len(self.classes)
        for estimator in self.estimators:
            values = learner_values(estimator, X, algorithm, self.classes)
            yield algorithm.raw_outputs(values, n_classes)

    def _running_sums(self, X: Any) -> Iterator[NDArray[np.float64]]:
        raw = np.tile(self.baseline, (X.shape[0], 1))
        learners = zip(self._outputs(X), self.tree_output, self.tree_weight, strict=True)
        for steps, first, weight in learners:
            stop = first + steps.shape[1]
            raw[:, first:stop] += weight * steps
            if stop == len(self.baseline):
                yield raw


def raw_predict(ensemble: Any, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
    """Return the raw predictions of either kind of ensemble, of shape (rows, outputs)."""
    is_foreign = isinstance(ensemble, ForeignEnsemble)
    return ensemble.predict(X) if is_foreign else predict(ensemble, X, n_threads)


def best_classes(ensemble: Any, X: Any, n_threads: int = 1) -> NDArray[np.intp]:
    """Return the position of each row's predicted class. A tie goes to the first.

    Rows are taken in batches, since the raw predictions of thousands of classes fill gigabytes.
    """
    best, size = np.empty(X.shape[0], np.intp), 1 + _CELLS_AT_ONCE // len(ensemble.baseline)
    X = X.tocsr() if sparse.issparse(X) else X
    for start in range(0, len(best), size):
        rows = slice(start, start + size)
        raw = raw_predict(ensemble, X if size >= len(best) else _safe_indexing(X, rows), n_threads)
        best[rows] = raw[:, 0] > 0 if raw.shape[1] == 1 else raw.argmax(axis=1)
    return best


def staged_raw_predict(ensemble: Any, X: Any) -> Iterator[NDArray[np.float64]]:
    """Yield the same after each round."""
    is_foreign = isinstance(ensemble, ForeignEnsemble)
    return ensemble.staged_predict(X) if is_foreign else staged_predict(ensemble, X)
