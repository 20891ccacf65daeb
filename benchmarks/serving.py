"""Default Auto models against default CatBoost's on real tables: one row, and whole frames.

    python benchmarks/serving.py FOLDER [FOLDER ...] --models CACHE [--tables NAME ...] [--stack]

Each folder has a `manifest.json`. Models are fitted on a sample of each table, and kept in CACHE.
Times are CPU time on one thread, and a ratio above 1 means that adastack is faster. CatBoost reads
text as categories, and gets its input ready for it: dates as seconds and no missing category. One
row is a list, which is its fastest usual input, and many rows are a pandas frame.
"""

import argparse
import json
import time
import warnings
from functools import partial
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
import polars as pl
from common import geometric_mean, show

import adastack
from adastack.auto import LeftOutColumnsWarning

N_FIT_ROWS = 4_000
TABLES = [
    *("adult", "bank_marketing", "bike_sharing", "california_housing", "telco_churn"),
    *("airbnb_nyc", "amazon_access", "clothing_reviews", "employee_salaries", "king_county"),
]


def read(folder, entry):
    path = Path(folder, entry["file"])
    X = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    X = X.sample(frac=1, random_state=0, ignore_index=True)
    y = X.pop(entry["target"]).to_numpy()
    for name in X[entry["categorical"]].select_dtypes("number"):
        X[name] = X[name].map(str, na_action="ignore").astype("category")
    return X, y


def for_catboost(X):
    X = X.copy()
    for name in X.select_dtypes("datetime"):
        X[name] = (X[name] - pd.Timestamp(0)).dt.total_seconds()
    categories = list(X.select_dtypes(exclude=["number", "bool"]))
    for name in categories:
        filled = X[name].astype("str").fillna("missing")
        X[name] = filled.astype("category") if X[name].dtype == "category" else filled
    return X, categories


def fitted(entry, X, y, cache, family):
    kind = "Regressor" if entry["task"] == "regression" else "Classifier"
    X, y = X[:N_FIT_ROWS], y[:N_FIT_ROWS]
    ours, theirs = cache / f"{entry['name']}.{family}", cache / f"{entry['name']}.cbm"
    if not ours.exists():
        with warnings.catch_warnings(action="ignore", category=LeftOutColumnsWarning):
            adastack.save(getattr(adastack, family + kind)(random_state=0).fit(X, y), ours)
    peer = getattr(catboost, f"CatBoost{kind}")(verbose=0, allow_writing_files=False)
    if not theirs.exists():
        X, categories = for_catboost(X)
        peer.fit(X, y, cat_features=categories).save_model(theirs)
    model = adastack.load(ours).set_params(n_jobs=1)
    method = "predict" if kind == "Regressor" else "predict_proba"
    return getattr(model, method), partial(getattr(peer.load_model(theirs), method), thread_count=1)


def cpu_seconds(predict, inputs, repeats):
    """The mean over the inputs, in the quickest of several passes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        for X in inputs:
            predict(X)
        times.append((time.process_time() - start) / len(inputs))
    return min(times)


def one_row(ours, theirs, X):
    rows = X[-50:].reset_index(drop=True)
    inputs = (
        json.loads(rows.to_json(orient="records", date_format="iso")),
        [rows[at : at + 1] for at in range(len(rows))],
        list(pl.from_pandas(rows).iter_slices(1)),
    )
    peer = cpu_seconds(theirs, for_catboost(rows)[0].to_numpy(object).tolist(), 7)
    return peer * 1e6, *(peer / cpu_seconds(ours, each, 7) for each in inputs)


def many_rows(ours, theirs, X, n_rows):
    rows = X.iloc[np.arange(n_rows) % len(X)].reset_index(drop=True)
    peer = cpu_seconds(theirs, [for_catboost(rows)[0]], 2)
    return peer * 1e3, *(
        peer / cpu_seconds(ours, [each], 2) for each in (rows, pl.from_pandas(rows))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--rows", nargs="*", type=int, default=[20_000, 100_000])
    parser.add_argument("--stack", action="store_true", help="AutoStack in place of AutoBoost")
    arguments = parser.parse_args()
    arguments.models.mkdir(exist_ok=True)
    header = ["Table", "One row: CatBoost, µs", "dict", "pandas", "Polars"]
    for n_rows in arguments.rows:
        header += [f"{n_rows:,} rows: CatBoost, ms", "pandas", "Polars"]
    show(*header)
    show(*["---"] * len(header))
    family, results = "AutoStack" if arguments.stack else "AutoBoost", []
    for folder in arguments.folders:
        for entry in json.loads((folder / "manifest.json").read_text()):
            if entry["name"] in arguments.tables:
                X, y = read(folder, entry)
                pair = fitted(entry, X, y, arguments.models, family)
                batches = (many_rows(*pair, X, n_rows) for n_rows in arguments.rows)
                results.append(np.hstack([one_row(*pair, X), *batches]))
                show(entry["name"], *results[-1])
    show("geometric mean", *map(geometric_mean, np.transpose(results)))


if __name__ == "__main__":
    main()
