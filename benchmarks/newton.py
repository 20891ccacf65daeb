"""Binned gradient boosting beside the fastest peers, with the same trees and learning rate.

    python benchmarks/newton.py                 # the whole grid
    python benchmarks/newton.py --case wide-6   # one case; repeat the option for more
    python benchmarks/newton.py --tables 5      # means over five tables of each case

Every library bins the raw table within its time, and uses all cores unless `--threads` is given.
The ratio is the fastest peer's time over ours, and "loss" is our test log loss or RMSE over that
peer's. Near ties between splits move any library's loss by about 0.5% from table to table, so
compare losses over several. bonsai has no categorical splits, so it gets the codes as numbers, and
it lets leaves fall below the 20 rows that it is asked for.
"""

import argparse
import os
import time
from functools import partial
from operator import itemgetter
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
    # With K > 2 classes, we and LightGBM take (K - 1) / K of the Newton step, XGBoost takes half
    # and bonsai all of it. Their rates make up for that.
    step = RATE * (1 - 1 / case.n_classes) if case.n_classes > 2 else None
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
            **shared | {"learning_rate": 2 * step if step else RATE},
        ),
        "LightGBM": lightgbm(),
        "LightGBM, quantized": lightgbm(use_quantized_grad=True),
        "bonsai": (bonsai.BonsaiClassifier if is_classifier else bonsai.BonsaiRegressor)(
            n_iters=case.n_rounds,
            learning_rate=step or RATE,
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
    libraries = list(make_models(CASES["logit-6"], 1))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--case", action="append", choices=list(CASES))
    parser.add_argument("--peer", action="append", choices=libraries[1:])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=1, help="fits of each library")
    parser.add_argument("--tables", type=int, default=1, help="generated for each case")
    arguments = parser.parse_args()
    # On one thread, CPU time is the same as the time taken, less that of other programs.
    clock = time.process_time if arguments.threads == 1 else time.perf_counter
    peers = arguments.peer or libraries[1:]
    by_peer = [f"{what} {peer}" for what in ("x", "Loss over") for peer in peers]
    show("Case", "Table", "Seconds", "Ratio", "Loss", *by_peer)
    rows = []
    for name in arguments.case or CASES:
        case, results = CASES[name], []
        models = itemgetter("adastack", *peers)(make_models(case, arguments.threads))
        for seed in range(1, 1 + arguments.tables):
            table = *make_table(case, seed), case.n_classes > 0
            results.append([measure(model, *table, arguments.repeats, clock) for model in models])
        times, losses = np.exp(np.log(results).mean(axis=0)).T
        ratios, losses = times[1:] / times[0], losses[0] / losses[1:]
        rows.append([ratios.min(), losses[ratios.argmin()], *ratios, *losses])
        show(name, f"{case.n_rows:,} x {case.n_columns}", times[0], *rows[-1])
    show("Geometric mean", "", "", *map(geometric_mean, np.transpose(rows)))


if __name__ == "__main__":
    main()
