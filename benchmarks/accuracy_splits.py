"""The splits of both sets of real tables, in one form, and the loss on each."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import real_splits
from sklearn import metrics
from sklearn.model_selection import train_test_split

TWEEDIE_POWERS = {"count": 1.0, "tweedie": 1.5}


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    exposure: np.ndarray | None = None  # if there is one, y is a rate


class Trial(NamedTuple):
    """One split of the table that `entry`, from the manifest, describes."""

    entry: dict
    fold: int
    train: Rows
    test: Rows

    @property
    def task(self):
        return self.entry["task"]

    @property
    def kind(self):
        return "Classifier" if self.task in ("binary", "multiclass") else "Regressor"

    def predictions_of(self, model, X):
        return model.predict_proba(X) if self.kind == "Classifier" else model.predict(X)

    def loss(self, rows, predictions):
        """The log loss, the RMSE or, for claims, the deviance weighted by exposure."""
        if self.kind == "Classifier":
            return metrics.log_loss(rows.y, predictions, labels=np.unique(self.train.y))
        if self.task == "regression":
            return metrics.root_mean_squared_error(rows.y, predictions)
        least = np.average(self.train.y, weights=self.train.exposure) / 1_000
        return metrics.mean_tweedie_deviance(
            rows.y,
            np.maximum(predictions, least),
            sample_weight=rows.exposure,
            power=TWEEDIE_POWERS[self.task],
        )


def manifest(folder):
    """The entries of `folder/manifest.json`, by name."""
    return {each["name"]: each for each in json.loads(Path(folder, "manifest.json").read_text())}


def trials(folder, names=None):
    """Yield the splits of the tables in `folder/manifest.json`, or of the named tables or groups.

    A table whose entry has a `group` is a hard one: a Parquet file that is split once, 80:20, and
    not cut. For the others, see `real_splits`.
    """
    for entry in manifest(folder).values():
        if names and entry["name"] not in names and entry.get("group") not in names:
            continue
        if "group" in entry:
            yield _hard_trial(folder, entry)
            continue
        for each in real_splits(folder, [entry["name"]]):
            train, test = Rows(each.X_train, each.y_train), Rows(each.X_test, each.y_test)
            yield Trial(entry, each.number, train, test)


def _hard_trial(folder, entry):
    X = pd.read_parquet(Path(folder, entry["file"]))
    y = X.pop(entry["target"]).to_numpy()
    exposure = X.pop(entry["exposure"]).to_numpy(float) if entry["exposure"] else None
    for name in X[entry["categorical"]].select_dtypes("number"):
        X[name] = X[name].map(str, na_action="ignore").astype("category")
    strata = None
    if entry["task"] in ("binary", "multiclass"):
        y = strata = np.unique(y, return_inverse=True)[1]
    elif exposure is not None:
        y = y / exposure
    sides = train_test_split(np.arange(len(y)), test_size=0.2, random_state=0, stratify=strata)
    train, test = (
        Rows(X.iloc[rows], y[rows], None if exposure is None else exposure[rows]) for rows in sides
    )
    return Trial(entry, 0, train, test)
