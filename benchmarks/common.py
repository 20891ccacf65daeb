"""What the benchmarks share: made-up tables, real tables, a timer and a printed table."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold


def classification(n_rows, n_columns, n_classes=2, seed=0):
    X, y = make_classification(
        n_rows,
        n_columns,
        n_informative=n_columns // 2,
        n_classes=n_classes,
        flip_y=0.05,
        random_state=seed,
    )
    return X.astype(np.float32), y


def regression(n_rows, n_columns, seed=0):
    X, y = make_friedman1(n_rows, n_columns, noise=1.0, random_state=seed)
    return X.astype(np.float32), y


def seconds(call, repeats=3):
    """The shortest of several runs, which is the one least disturbed."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(list(ratios)))))


def show(*cells):
    """Print one row of a Markdown table."""
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


class Split(NamedTuple):
    table: str
    task: str
    number: int
    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    def loss(self, model):
        """Test RMSE or log loss."""
        if self.task == "regression":
            return root_mean_squared_error(self.y_test, model.predict(self.X_test))
        labels = np.unique(self.y_train)
        return log_loss(self.y_test, model.predict_proba(self.X_test), labels=labels)


def real_splits(folder, names=None):
    """Yield 75:25 splits of the tables that `folder/manifest.json` lists.

    An entry gives `name`, `file`, `task`, `target` and the `categorical` columns. A table is cut to
    20,000 rows. One under 4,000 rows gives four splits, since one would be noisy; others give one.
    """
    for entry in json.loads(Path(folder, "manifest.json").read_text()):
        if names and entry["name"] not in names:
            continue
        X = pd.read_csv(Path(folder, entry["file"]), keep_default_na=False, na_values=[""])
        X = X.sample(min(20_000, len(X)), random_state=0, ignore_index=True)
        y = X.pop(entry["target"]).to_numpy()
        for name in X.columns.intersection(entry["categorical"]):
            X[name] = X[name].map(str, na_action="ignore").astype("category")
        if entry["task"] == "regression":
            y, splitter = y.astype(float), KFold
        else:
            y, splitter = np.unique(y, return_inverse=True)[1], StratifiedKFold
        pairs = list(splitter(4, shuffle=True, random_state=0).split(X, y))
        for number, (train, test) in enumerate(pairs if len(X) < 4_000 else pairs[:1]):
            parts = X.iloc[train], y[train], X.iloc[test], y[test]
            yield Split(entry["name"], entry["task"], number, *parts)
