"""Time contributions beside XGBoost's, and measure how well `suspects` finds flipped labels.

python benchmarks/explain.py speed
python benchmarks/explain.py suspects FOLDER [TABLE ...]
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from common import classification, seconds, show
from sklearn.metrics import roc_auc_score

from adastack import AdaBoostClassifier
from adastack.explain import contributions, suspects

# Depth, rounds, classes and rows to explain.
ENSEMBLES = [
    (1, 200, 2, 100_000),
    (3, 100, 2, 20_000),
    (6, 100, 2, 2_000),
    (10, 20, 2, 1_000),
    (3, 30, 10, 5_000),
    (6, 100, 2, 1),
]
FLIPPED_SHARE = 0.05


def speed():
    """Both fit the log loss to the same depth. XGBoost's DMatrix is built outside the timing."""
    show("depth", "rounds", "classes", "rows", "nodes", "XGBoost's", "s", "XGBoost s", "ratio")
    for depth, n_rounds, n_classes, n_rows in ENSEMBLES:
        X, y = classification(100_000, 30, n_classes)
        train, rows = slice(10_000), X[:n_rows]
        shared = {"n_estimators": n_rounds, "max_depth": depth, "learning_rate": 0.1}
        ours = AdaBoostClassifier(algorithm="logit", max_bins=255, l2_regularization=1, **shared)
        ours.fit(X[train], y[train])
        theirs = xgboost.XGBClassifier(min_child_weight=0, **shared).fit(X[train], y[train])
        booster, matrix = theirs.get_booster(), xgboost.DMatrix(rows)
        own = seconds(lambda: contributions(ours, rows))  # noqa: B023
        peer = seconds(lambda: booster.predict(matrix, pred_contribs=True), 2)  # noqa: B023
        sizes = len(ours.ensemble_.feature), sum(tree.count("\n") for tree in booster.get_dump())
        show(depth, n_rounds, n_classes, n_rows, *sizes, own, peer, peer / own)


def flipped_labels(folder, *names):
    """Give 5% of the rows another class at random, and see how high `suspects` ranks them."""
    show("table", "seed", "ROC AUC", "flipped among the top 5%", "seconds")
    for entry in json.loads(Path(folder, "manifest.json").read_text()):
        if entry["name"] not in (names or ("spambase", "pendigits")):
            continue
        X = pd.read_csv(Path(folder, entry["file"]))
        classes, y = np.unique(X.pop(entry["target"]), return_inverse=True)
        for seed in range(3):
            random = np.random.default_rng(seed)
            is_flipped = random.permutation(len(y)) < FLIPPED_SHARE * len(y)
            noisy = (y + is_flipped * random.integers(1, len(classes), len(y))) % len(classes)
            start = time.perf_counter()
            ranked = suspects(X, noisy, task="classification")
            elapsed, found = time.perf_counter() - start, is_flipped[ranked["row"]]
            area = roc_auc_score(found, ranked["suspicion"])
            show(entry["name"], seed, area, found[: found.sum()].mean(), elapsed)


if __name__ == "__main__":
    {"speed": speed, "suspects": flipped_labels}[sys.argv[1]](*sys.argv[2:])
