"""Binned gradient boosting beside the fastest peers, with the same trees and learning rate.

    python benchmarks/newton.py                 # the whole grid
    python benchmarks/newton.py --case wide-6   # one case; repeat the option for more

Every library bins the raw table within its time, and uses all cores unless `--threads` is given.
The ratio is the fastest peer's time over ours, and "loss" is our test log loss or RMSE over that
peer's. bonsai has no categorical splits, so it gets the codes as numbers.
"""

import argparse
import os
import time
from functools import partial
from typing import NamedTuple

import bonsai
import numpy as np
import pandas as pd
from common import classification, geometric_mean, regression, show
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from xgboost import XGBClassifier, XGBRegressor

from adastack import AdaBoostClassifier, AdaBoostRegressor

RATE, L2, MIN_LEAF, N_TEST_ROWS, N_LEVELS = 0.1, 1.0, 20, 50_000, 40


class Case(NamedTuple):
    n_rows: int
    n_columns: int
    n_classes: int  # 0 for regression
    size: int  # a depth or, above 30, a number of leaves
    n_categorical: int = 0
    n_rounds: int = 100


CASES = {
    "logit-6": Case(130_000, 26, 2, 6),
    "logit-8": Case(130_000, 26, 2, 8),
    "logit-10": Case(130_000, 26, 2, 10),
    "logit-255": Case(130_000, 26, 2, 255),
    "squared-6": Case(130_000, 26, 0, 6),
    "squared-8": Case(130_000, 26, 0, 8),
    "squared-10": Case(130_000, 26, 0, 10),
    "squared-255": Case(130_000, 26, 0, 255),
    "tall-6": Case(700_000, 22, 2, 6),
    "tall-255": Case(700_000, 22, 0, 255),
    "wide-6": Case(25_000, 400, 2, 6),
    "wide-8": Case(25_000, 400, 0, 8, n_rounds=50),
    "categories-6": Case(130_000, 26, 2, 6, n_categorical=10),
    "categories-255": Case(130_000, 26, 0, 255, n_categorical=10),
    "classes-6": Case(50_000, 30, 10, 6, n_rounds=40),
}


def make_table(case, seed):
    """A categorical column is a numeric one cut into levels, whose codes are shuffled."""
    size = case.n_rows + N_TEST_ROWS, case.n_columns
    X, y = (
        classification(*size, case.n_classes, seed) if case.n_classes else regression(*size, seed)
    )
    if not case.n_categorical:
        return X, y
    X, random = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(seed)
    for name in X.columns[: 2 * case.n_categorical : 2]:
        codes = random.permutation(N_LEVELS)[pd.qcut(X[name], N_LEVELS, labels=False)]
        X[name] = pd.Categorical(codes)
    return X, y


def make_models(case, n_threads):
    depth, leaves = (case.size, None) if case.size <= 30 else (None, case.size)
    is_classifier = case.n_classes > 0
    shared = {"n_estimators": case.n_rounds, "learning_rate": RATE, "n_jobs": n_threads}
    ours = (
        partial(AdaBoostClassifier, algorithm="logit")
        if is_classifier
        else partial(AdaBoostRegressor, algorithm="gradient")
    )
    lightgbm = partial(
        LGBMClassifier if is_classifier else LGBMRegressor,
        max_depth=depth or -1,
        num_leaves=leaves or 2**depth,
        min_child_samples=MIN_LEAF,
        reg_lambda=L2,
        verbose=-1,
        **shared,
    )
    return {
        "adastack": ours(
            max_depth=depth or 255,
            max_leaf_nodes=leaves,
            max_bins=255,
            min_samples_leaf=MIN_LEAF,
            l2_regularization=L2,
            **shared,
        ),
        "XGBoost": (XGBClassifier if is_classifier else XGBRegressor)(
            max_depth=depth or 0,
            max_leaves=leaves or 0,
            grow_policy="lossguide" if leaves else "depthwise",
            min_child_weight=1 if is_classifier else MIN_LEAF,
            reg_lambda=L2,
            enable_categorical=True,
            **shared,
        ),
        "LightGBM": lightgbm(),
        "LightGBM, quantized": lightgbm(use_quantized_grad=True),
        "bonsai": (bonsai.BonsaiClassifier if is_classifier else bonsai.BonsaiRegressor)(
            n_iters=case.n_rounds,
            learning_rate=RATE,
            max_depth=depth or 255,
            max_leaves=leaves or 2**depth,
            grower="leafwise" if leaves else "depthwise",
            n_threads=n_threads,
        ),
    }


def measure(model, X, y, is_classifier, repeats, clock):
    """The shortest time to fit, and the test loss."""
    if isinstance(X, pd.DataFrame) and type(model).__module__.startswith("bonsai"):
        X = X.to_numpy(np.float32)
    train, test, times = slice(-N_TEST_ROWS), slice(-N_TEST_ROWS, None), []
    model.fit(X[:500], y[:500])  # loads the kernels
    for _ in range(repeats):
        start = clock()
        model.fit(X[train], y[train])
        times.append(clock() - start)
    if is_classifier:
        return min(times), log_loss(y[test], model.predict_proba(X[test]))
    return min(times), root_mean_squared_error(y[test], model.predict(X[test]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", action="append", choices=list(CASES))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=1, help="fits of each library")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    # On one thread, CPU time is the same as the time taken, less that of other programs.
    clock = time.process_time if arguments.threads == 1 else time.perf_counter
    libraries = list(make_models(CASES["logit-6"], 1))
    show("Case", "Table", *(f"{name}, s" for name in libraries), "Ratio", "Loss", "Over the least")
    ratios = []
    for name in arguments.case or CASES:
        case = CASES[name]
        table = *make_table(case, arguments.seed), case.n_classes > 0
        models = make_models(case, arguments.threads).values()
        results = [measure(model, *table, arguments.repeats, clock) for model in models]
        (seconds, loss), *peers = results
        ratios.append(min(peers)[0] / seconds)
        losses = loss / min(peers)[1], loss / min(peer[1] for peer in peers)
        size = f"{case.n_rows:,} x {case.n_columns}"
        show(name, size, *(result[0] for result in results), ratios[-1], *losses)
    show("Geometric mean", *[""] * (len(libraries) + 1), geometric_mean(ratios), "", "")


if __name__ == "__main__":
    main()
