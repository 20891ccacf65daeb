"""Whole `predict_proba` and `predict` calls, beside peers with as many trees of the same depth.

    python benchmarks/predict.py [--catboost-only] [CASE ...]

Every library uses all cores. A ratio above 1 means that adastack is faster. The models are fitted
on a few rows, which are enough to fill the trees.
"""

import sys
from functools import partial
from typing import NamedTuple

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import classification, regression, seconds, show

from adastack import AdaBoostClassifier, AdaBoostRegressor

N_ROWS = 100_000
N_FIT_ROWS = 10_000


class Case(NamedTuple):
    depth: int
    n_trees: int = 200
    n_columns: int = 30
    n_classes: int = 2  # 0 for regression
    table: str = "float32"
    options: tuple = ()


BINNED_LOGIT = (("algorithm", "logit"), ("max_bins", 255), ("learning_rate", 0.05))
CASES = {
    "depth-1": Case(1, n_columns=50),
    "depth-3": Case(3),
    "depth-6": Case(6),
    "depth-10": Case(10, n_trees=100),
    "float64": Case(6, table="float64"),
    "fortran-1": Case(1, n_columns=50, table="fortran"),
    "fortran-3": Case(3, table="fortran"),
    "fortran-6": Case(6, table="fortran"),
    "missing": Case(6, table="missing"),
    "categories": Case(6, n_trees=100, table="categories"),
    "10-classes-1": Case(1, n_classes=10),
    "10-classes-3": Case(3, n_trees=100, n_classes=10),
    "26-classes-6": Case(6, n_trees=50, n_classes=26),
    "R2": Case(3, n_trees=50, n_classes=0),
    "5000-trees": Case(6, n_trees=5000, options=BINNED_LOGIT),
}


def make_table(case):
    if case.n_classes:
        X, y = classification(N_ROWS, case.n_columns, case.n_classes)
    else:
        X, y = regression(N_ROWS, case.n_columns)
    rng = np.random.default_rng(0)
    if case.table == "float64":
        X = X.astype(np.float64)
    elif case.table == "fortran":
        X = np.asfortranarray(X)
    elif case.table == "missing":
        X[rng.random(X.shape) < 0.3] = np.nan
    elif case.table == "categories":
        X = pd.DataFrame(X).add_prefix("x")
        for name in X.columns[::3]:
            X[name] = pd.Categorical(rng.permutation(20)[pd.qcut(X[name], 20, labels=False)])
    return X, y


def make_models(case, X):
    categories = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else None
    shape = {"n_estimators": case.n_trees, "max_depth": case.depth, "random_state": 0}
    kind = "Classifier" if case.n_classes else "Regressor"
    ours = AdaBoostClassifier if case.n_classes else AdaBoostRegressor
    return [
        ours(**shape, **dict(case.options)),
        getattr(catboost, f"CatBoost{kind}")(
            **shape, cat_features=categories, verbose=0, allow_writing_files=False
        ),
        getattr(lightgbm, f"LGBM{kind}")(**shape, num_leaves=2**case.depth, verbose=-1),
        getattr(xgboost, f"XGB{kind}")(**shape, enable_categorical=True),
    ]


def measure(name, case, n_models):
    X, y = make_table(case)
    many, one = [], []
    for model in make_models(case, X)[:n_models]:
        model.fit(X[:N_FIT_ROWS], y[:N_FIT_ROWS])
        predict = model.predict_proba if case.n_classes else model.predict
        many.append(seconds(partial(predict, X), repeats=7 if len(many) < 2 else 2))
        one.append(seconds(partial(predict, X[:1]), repeats=200))
    ratios = [[time / times[0] for time in times[1:]] for times in (many, one)]
    show(name, many[0] * 1e3, *ratios[0], one[0] * 1e6, *ratios[1])


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--catboost-only"]
    peers = ["CatBoost", "LightGBM", "XGBoost"][: 1 if "--catboost-only" in sys.argv else 3]
    show("Case", f"{N_ROWS:,} rows, ms", *peers, "One row, µs", *peers)
    show(*["---"] * (3 + 2 * len(peers)))
    for name in names or CASES:
        measure(name, CASES[name], 1 + len(peers))
