"""Under a time limit, narrows a very wide table to the numbers most correlated with the target.

This is sure independence screening (Fan and Lv, 2008). Each fold chooses from its own training rows
and is blind to the features that only other folds chose, or noise would seem to predict.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from adastack.auto.preparation.features import Features
from adastack.auto.preparation.target_encoding import EncodingTargets
from adastack.columns import Matrix
from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold
from adastack.validation.splitters.plan import CELLS_A_SECOND, FoldPlan

T = TypeVar("T")

NO_TIME = "the time limit left room only for columns more correlated with the target"
_FEWEST_FEATURES = 500
_ROWS_OF_OVERHEAD = 100  # scanning a feature's bins costs about as much as filling them with these
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class ScreenedFeatures(Features):
    """`used` has those at `_kept` of the original ones."""

    _kept: NDArray[np.intp]
    _is_hidden: dict[bytes, NDArray[np.bool_]]  # for each of `used`, by a fold's training rows

    def for_each(self, folds: Sequence[Fold], make: Callable[[Matrix], T]) -> list[T]:
        matrices = super().for_each(folds, lambda X: X[:, self._kept])
        hidden = (self._is_hidden[fold.train.tobytes()] for fold in folds)
        return [make(_hide(*pair)) for pair in zip(matrices, hidden, strict=True)]

    def cross_fitted(self) -> Matrix:
        return super().cross_fitted()[:, self._kept]


def screen(features: Features, data: Data, plan: FoldPlan, time_limit: float | None) -> Features:
    """Return the features that there is time for. Categories and derived features all stay."""
    if time_limit is None or len(features.used) <= 2 * _FEWEST_FEATURES:
        return features
    X: Any = features.cross_fitted()
    columns = features.schema.columns
    n_rows = X.nnz / X.shape[1] if sparse.issparse(X) else data.n_rows
    n_kept = max(_FEWEST_FEATURES, int(CELLS_A_SECOND * time_limit / (n_rows + _ROWS_OF_OVERHEAD)))
    is_number = (features.n_categories == 0) & (features.used < len(columns))
    if is_number.sum() <= 2 * n_kept:
        return features
    folds = [*plan.folds, plan.fold(None)]
    correlations = np.where(is_number, _correlations(X, EncodingTargets.of(data), folds), -1.0)
    is_chosen = np.tile(~is_number, (len(folds), 1))
    np.put_along_axis(is_chosen, np.argsort(-correlations, kind="stable")[:, :n_kept], True, axis=1)
    is_kept = is_chosen.any(axis=0)
    sources = np.asarray(features.schema.sources)[features.used]
    dropped = np.setdiff1d(sources, sources[is_kept])
    attributes: dict[str, Any] = {
        each.name: getattr(features, each.name) for each in fields(features)
    } | {
        "used": features.used[is_kept],
        "left_out": {columns[each].name: NO_TIME for each in dropped} | features.left_out,
    }
    pairs = zip(folds, is_chosen, strict=True)
    is_hidden = {fold.train.tobytes(): ~chosen[is_kept] for fold, chosen in pairs}
    return ScreenedFeatures(**attributes, _kept=np.flatnonzero(is_kept), _is_hidden=is_hidden)


def _correlations(X: Matrix, targets: EncodingTargets, folds: Sequence[Fold]) -> NDArray[Any]:
    """Each feature's largest absolute correlation with a target, by fold: (folds, features)."""
    weights = np.zeros((len(folds), X.shape[0]))
    for of_fold, fold in zip(weights, folds, strict=True):
        of_fold[fold.train] = targets.weights[fold.train] / targets.weights[fold.train].sum()
    centred = targets.values - (weights @ targets.values.T)[:, :, np.newaxis]
    weighted = centred * weights[:, np.newaxis]  # (folds, targets, rows)
    weighted /= np.sqrt((weighted * centred).sum(axis=2, keepdims=True)) + 1e-300
    width = X.shape[1] if sparse.issparse(X) else max(1, _BLOCK_CELLS // X.shape[0])
    blocks = []
    for start in range(0, X.shape[1], width):
        block = _filled(X[:, start : start + width])
        squares = block.power(2) if sparse.issparse(block) else block**2
        variances = np.maximum(weights @ squares - (weights @ block) ** 2, 0)
        covariances = np.abs(weighted.reshape(-1, X.shape[0]) @ block)
        largest = covariances.reshape(len(folds), -1, block.shape[1]).max(axis=1)
        blocks.append(largest / np.sqrt(np.where(variances > 0, variances, np.inf)))
    return np.hstack(blocks)


def _filled(X: Any) -> Any:
    """A copy in which missing values are 0, which is each dense column's mean."""
    X = X.astype(np.float64)
    values = X.data if sparse.issparse(X) else X
    is_missing = np.isnan(values)
    values[is_missing] = 0
    if not sparse.issparse(X):
        X -= X.sum(axis=0) / np.maximum((~is_missing).sum(axis=0), 1)
        X[is_missing] = 0
    return X


def _hide(X: Any, is_hidden: NDArray[np.bool_]) -> Matrix:
    """Return the matrix with some columns constant."""
    if not sparse.issparse(X):
        return np.where(is_hidden, np.nan, X)
    X = X.tocsr(copy=True)
    X.data[is_hidden[X.indices]] = 0
    X.eliminate_zeros()
    return X
