"""Whole `predict_proba` and `predict` calls beside CatBoost's, on many rows and on one.

    python benchmarks/predict.py [--data FOLDER] [--all-peers] [CASE or TABLE ...]

The synthetic cases give each library as many trees of the same depth, fitted on a few rows, which
are enough to fill them. With `--data`, default AutoBoost meets default CatBoost on real tables.
Every library uses all cores, or `OMP_NUM_THREADS`. A ratio above 1 means that adastack is faster.
"""

import argparse
from functools import partial
from typing import NamedTuple

import catboost
import numpy as np
import pandas as pd
import polars as pl
from common import classification, geometric_mean, real_splits, regression, seconds, show

import adastack
from adastack._utils.threads import thread_count

N_ROWS = 100_000
N_FIT_ROWS = 10_000
N_REAL_ROWS = 20_000
TABLES = (
    *("adult", "telco_churn", "magic", "phoneme", "spambase"),
    *("segment", "pendigits", "california_housing", "bike_sharing"),
)


class Case(NamedTuple):
    depth: int
    n_trees: int = 200
    n_columns: int = 30
    n_classes: int = 2  # 0 for regression
    table: str = "pandas"
    options: tuple = ()


BINNED_LOGIT = (("algorithm", "logit"), ("max_bins", 255), ("learning_rate", 0.05))
CASES = {
    "depth-1": Case(1, n_columns=50),
    "depth-3": Case(3),
    "depth-6": Case(6),
    "depth-10": Case(10, n_trees=100),
    "polars": Case(6, table="polars"),
    "missing": Case(6, table="missing"),
    "categories": Case(6, n_trees=100, table="categories"),
    "5000-trees": Case(6, n_trees=5000, options=BINNED_LOGIT),
    "10-classes-1": Case(1, n_classes=10),
    "10-classes-3": Case(3, n_trees=100, n_classes=10),
    "26-classes-6": Case(6, n_trees=50, n_classes=26),
    "R2": Case(3, n_trees=50, n_classes=0),
    "array-1": Case(1, n_columns=50, table="array"),
    "array-3": Case(3, table="array"),
    "array-6": Case(6, table="array"),
}


def make_table(case):
    """A frame of float64 columns or, for "array", float32 in C order."""
    if case.n_classes:
        X, y = classification(N_ROWS, case.n_columns, case.n_classes)
    else:
        X, y = regression(N_ROWS, case.n_columns)
    if case.table == "array":
        return X, y
    rng = np.random.default_rng(0)
    X = pd.DataFrame(X.astype(np.float64, order="F")).add_prefix("x")
    if case.table == "missing":
        X = X.mask(rng.random(X.shape) < 0.3)
    elif case.table == "categories":
        for name in X.columns[::3]:
            X[name] = pd.Categorical(rng.permutation(20)[pd.qcut(X[name], 20, labels=False)])
    return pl.from_pandas(X) if case.table == "polars" else X, y


def make_catboost(kind, X, **options):
    categories = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else None
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": thread_count()}
    return getattr(catboost, f"CatBoost{kind}")(cat_features=categories, **quiet, **options)


def make_models(case, X, all_peers):
    shape = {"n_estimators": case.n_trees, "max_depth": case.depth, "random_state": 0}
    kind = "Classifier" if case.n_classes else "Regressor"
    yield getattr(adastack, f"AdaBoost{kind}")(**shape, **dict(case.options))
    yield make_catboost(kind, X, **shape)
    if all_peers:
        import lightgbm
        import xgboost

        yield getattr(lightgbm, f"LGBM{kind}")(**shape, num_leaves=2**case.depth, verbose=-1)
        yield getattr(xgboost, f"XGB{kind}")(**shape, enable_categorical=True)


def predictor(model):
    predict = getattr(model, "predict_proba", model.predict)
    is_catboost = isinstance(model, catboost.CatBoost)
    return partial(predict, thread_count=thread_count()) if is_catboost else predict


def compare(name, models, tables):
    """Show our times and each peer's ratio, and return the first peer's ratio on many rows."""
    many, one = np.full((2, len(models)), np.inf)
    for turn in range(4):  # in turns, so that a busy moment favours nobody
        for number, (model, X) in enumerate(zip(models, tables, strict=True)):
            if turn == 0 or many[number] < 1:
                predict = predictor(model)
                many[number] = min(many[number], seconds(partial(predict, X), repeats=2))
                one[number] = min(one[number], seconds(partial(predict, X[:1]), repeats=50))
    show(name, many[0] * 1e3, *many[1:] / many[0], one[0] * 1e6, *one[1:] / one[0])
    return many[1] / many[0]


def show_header(title, n_rows, peers):
    show(title, f"{n_rows:,} rows, ms", *peers, "One row, µs", *peers)
    show(*["---"] * (3 + 2 * len(peers)))


def synthetic(names, all_peers):
    show_header("Case", N_ROWS, ["CatBoost", "LightGBM", "XGBoost"] if all_peers else ["CatBoost"])
    for name in names:
        X, y = make_table(CASES[name])
        models = make_models(CASES[name], X, all_peers)
        fitted = [model.fit(X[:N_FIT_ROWS], y[:N_FIT_ROWS]) for model in models]
        compare(name, fitted, [X] * len(fitted))


def with_missing_as_level(X):
    """CatBoost refuses a missing category."""
    names = X.select_dtypes("category").columns
    return X.assign(**{name: X[name].cat.add_categories("").fillna("") for name in names})


def real(folder, names):
    show_header("AutoBoost on", N_REAL_ROWS, ["CatBoost"])
    ratios = []
    for split in real_splits(folder, names):
        if split.number == 0:
            kind = "Regressor" if split.task == "regression" else "Classifier"
            X, y = split.X_train, split.y_train
            ours = getattr(adastack, f"AutoBoost{kind}")(random_state=0).fit(X, y)
            peer = make_catboost(kind, X).fit(with_missing_as_level(X), y)
            rows = split.X_test.sample(N_REAL_ROWS, replace=True, random_state=0, ignore_index=True)
            ratios.append(compare(split.table, [ours, peer], [rows, with_missing_as_level(rows)]))
    show("Geometric mean", "", geometric_mean(ratios), "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="cases, or tables of the folder")
    parser.add_argument("--data", help="a folder of real tables")
    parser.add_argument("--all-peers", action="store_true", help="LightGBM and XGBoost too")
    arguments = parser.parse_args()
    names = arguments.names or [*CASES, *(TABLES if arguments.data else ())]
    cases, tables = [n for n in names if n in CASES], [n for n in names if n not in CASES]
    if tables and not arguments.data:
        parser.error(f"{tables[0]} is no case, and a table needs --data.")
    if cases:
        synthetic(cases, arguments.all_peers)
    if tables:
        real(arguments.data, tables)


if __name__ == "__main__":
    main()
