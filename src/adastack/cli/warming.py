"""Small fits that between them call every kernel, and so put each in the cache on disk.

A kernel is compiled for one set of argument types, whatever the table, so one call is enough.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    AutoBoostClassifier,
    AutoStackRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    explain,
)
from adastack._jit.thread_pool import ONE_THREAD
from adastack.engine import (
    MAX_BINS,
    MemorySource,
    RowSource,
    TreeParams,
    bin_matrix,
    gradient_totals,
)
from adastack.losses import REGRESSION_LOSSES
from adastack.model.members import NeighboursModel

_N_ROWS = 200
_MANY_ROWS = 70_000  # enough for threads, sampled quantiles and the predictors of large batches
_FEW: dict[str, Any] = {"n_estimators": 3, "random_state": 0}


def _numbers(n_rows: int = _N_ROWS) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Features, and a positive target that depends on them."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 4))
    return X, np.exp((X[:, 0] + X[:, 1] + random.normal(size=n_rows)) / 2)


def _classes(y: NDArray[np.float64], n_classes: int) -> NDArray[np.intp]:
    return y.argsort().argsort() * n_classes // len(y)


def _use(model: Any, X: Any, y: Any) -> None:
    model.fit(X, y)
    for rows in X[:1], X:
        model.predict(rows)


def _adaboost() -> None:
    X, y = _numbers()
    for n_classes in 2, 3:
        for algorithm in "SAMME", "SAMME.R", "gentle", "logit":
            model = AdaBoostClassifier(algorithm=algorithm, **_FEW)
            _use(model, X, _classes(y, n_classes))
            _use(model.set_params(early_stopping=True, max_depth=3), X, _classes(y, n_classes))
    for options in {"sampling": "resample"}, {"subsample": 0.5}:
        _use(AdaBoostClassifier(**_FEW).set_params(**options), sparse.csr_array(X), _classes(y, 2))
    for algorithm in "R2", "gradient":
        _use(AdaBoostRegressor(algorithm=algorithm, early_stopping=True, **_FEW), X, y)


def _categories() -> None:
    X, y = _numbers()
    X[:, 0] = np.arange(len(X)) % 20
    options = {"algorithm": "logit", "multi_strategy": "multi_output_tree", "max_depth": 3, **_FEW}
    model = AdaBoostClassifier(categorical_features=[0], **options)
    _use(model, X.astype(np.float32), _classes(y, 3))


def _gradient_boosting() -> None:
    X, y = _numbers()
    options = {"subsample": 0.5, "ccp_alpha": 0.01, "n_iter_no_change": 2, **_FEW}
    for loss in REGRESSION_LOSSES:
        _use(GradientBoostingRegressor(loss=loss, **options), X, y)
    for loss, n_classes in ("log_loss", 2), ("log_loss", 3), ("exponential", 2):
        _use(GradientBoostingClassifier(loss=loss, **options), X, _classes(y, n_classes))


def _large_tables() -> None:
    X, y = _numbers(_MANY_ROWS)
    for depth, max_bins in (1, None), (4, 255):
        model = AdaBoostRegressor(algorithm="gradient", max_depth=depth, max_bins=max_bins, **_FEW)
        _use(model.set_params(n_jobs=2), X, y)
    GradientBoostingRegressor(loss="huber", **_FEW).fit(X, y)


def _cluster() -> None:
    """A cluster's client grows a tree step by step, where one process has a kernel for the loop."""
    X, y = _numbers()
    data = bin_matrix(X, np.zeros(X.shape[1], np.int64), MAX_BINS, ONE_THREAD)
    source = MemorySource(data, TreeParams(max_depth=2), None, ONE_THREAD)
    hessians = np.ones(len(y))
    scales = source.choose_gradient_scales(gradient_totals(hessians, y[np.newaxis]))
    source.load_gradients(hessians, y[np.newaxis], scales)
    RowSource.grow(source, 0)


def _auto() -> None:
    X, y = _numbers()
    notes = [f"{'large' if value > 1 else 'small'} order {row}" for row, value in enumerate(y)]
    table = pl.DataFrame({"size": X[:, 0], "sign": np.where(X[:, 1] > 0, "+", "-"), "note": notes})
    model = AutoBoostClassifier(text_features=["note"], cv=2, random_state=0)
    _use(model, table, _classes(y, 2))
    explain.reasons(model, table)
    _use(AutoStackRegressor(cv=2, random_state=0), X, y)
    NeighboursModel.from_training_rows(X, y, 3).predict(X)  # a stack might give it no weight


STEPS = (_adaboost, _categories, _gradient_boosting, _large_tables, _cluster, _auto)
