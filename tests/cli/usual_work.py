"""Warms up, then uses the public classes at random, and prints the kernels that were not ready.

A kernel gains a signature whether it is compiled or loaded, so this works on a warm cache too. For
a wider search, run it with a larger number of models as its argument.
"""

import gc
import importlib
import json
import re
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from numba.core.dispatcher import Dispatcher
from scipy import sparse

import adastack
from adastack import explain
from adastack.auto.boosters import candidates
from adastack.cli.warming import STEPS
from adastack.explain.models import is_tree_sum
from adastack.losses import REGRESSION_LOSSES

RANDOM = np.random.default_rng(0)


def signatures():
    package = Path(adastack.__file__).parent
    for path in package.rglob("*.py"):
        if re.search(r"^@.*kernel\b", path.read_text("utf-8"), re.MULTILINE):
            importlib.import_module(
                ".".join(path.relative_to(package.parent).with_suffix("").parts)
            )
    kernels = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {
        f"{each.py_func.__module__}.{each.py_func.__name__}": set(map(str, each.signatures))
        for each in kernels
        if each.targetoptions.get("nogil")  # the others are compiled into these
    }


def one_of(*choices):
    return choices[RANDOM.integers(len(choices))]


def frame_of(X):
    columns = {f"x{position}": values for position, values in enumerate(X.T)}
    columns["gaps"] = np.where(X[:, 0] > 1, np.nan, X[:, 0])
    columns["shop"] = np.char.add("s", RANDOM.integers(0, one_of(3, 400), len(X)).astype(str))
    columns["note"] = [f"{'fine' if x > 0 else 'poor'} item {n}" for n, x in enumerate(X[:, 0])]
    columns["day"] = np.datetime64("2024-01-01") + RANDOM.integers(0, 400, len(X))
    return one_of(pd, pl).DataFrame(columns)


def read_only(values):
    values.flags.writeable = False
    return values


def model_for(n_classes):
    family = one_of(*["AdaBoost", "GradientBoosting"] * 4, "AutoBoost", "AutoBoost", "AutoStack")
    options = {"random_state": 0, "n_jobs": one_of(1, 2)}
    if not n_classes:
        options["loss"] = one_of(*REGRESSION_LOSSES)
    if family.startswith("Auto"):
        options["cv"] = 2
    else:
        options |= {"n_estimators": one_of(1, 12), "max_depth": one_of(1, 3, 9)}
        options |= {"max_bins": one_of(None, 255), "subsample": one_of(1.0, 0.7)}
        options["max_leaf_nodes"] = one_of(None, 8)
    if family == "GradientBoosting":
        options["n_iter_no_change"] = one_of(None, 3)
    if family == "AdaBoost":
        algorithms = ("SAMME", "SAMME.R", "gentle", "logit") if n_classes else ("gradient", "R2")
        options |= {"algorithm": one_of(*algorithms), "early_stopping": one_of(False, True)}
        if options["algorithm"] == "R2":
            options |= {"loss": "linear", "subsample": 1.0}
    return getattr(adastack, family + ("Classifier" if n_classes else "Regressor"))(**options)


def use_a_model():
    model = model_for(n_classes := one_of(0, 0, 2, 3))
    n_rows = 150 if hasattr(model, "cv") else one_of(150, 3_000)
    X = RANDOM.normal(size=(n_rows, one_of(1, 5))).astype(one_of(np.float32, np.float64))
    y = np.exp(X[:, 0] + RANDOM.normal(size=n_rows) / 3).astype(X.dtype)
    y = read_only(np.digitize(y, [1, 2][: n_classes - 1]) if n_classes else y)
    X = one_of(read_only, np.asfortranarray, sparse.csr_array, frame_of, frame_of)(X)
    model.fit(X, y, one_of(None, read_only(RANDOM.random(2 * n_rows))[::2]))
    if one_of(True, False):  # a loaded model's arrays may be of another kind
        with TemporaryDirectory() as folder:
            adastack.save(model, Path(folder) / "model")
            model = adastack.load(Path(folder) / "model")
    for rows in X[:1], X[:0:-1] if isinstance(X, np.ndarray) else X:
        model.predict(rows)
        if is_tree_sum(model):
            explain.reasons(model, rows[:20])
    if hasattr(model, "staged_predict"):
        list(model.staged_predict(X[:20]))
    if hasattr(model, "predict_interval"):
        model.predict_interval(X)


if __name__ == "__main__":
    for step in STEPS:
        step()
    ready = signatures()
    warnings.simplefilter("ignore")
    candidates._MOST_ROUNDS = 10
    for _ in range(int(sys.argv[1])):
        use_a_model()
    late = {name: list(found - ready[name]) for name, found in signatures().items()}
    late = {name: new for name, new in late.items() if new or not ready[name]}
    print(json.dumps({"n_kernels": len(ready), "late": late}, indent=1))
