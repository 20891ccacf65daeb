"""AutoBoost on counts and claim costs, and its prediction intervals, against LightGBM.

    python benchmarks/losses.py deviance FOLDER [--tables NAME ...] [--peers peers.csv]
    python benchmarks/losses.py intervals FOLDER [--tables NAME ...]

`deviance` reads the tables of `FOLDER/manifest.json` whose task is "count" or "tweedie", and any
that `--tables` names, as counts. Where an entry has an `exposure`, the target is a rate and that is
its weight. It prints the test deviance of an 80:20 split, beside that of the best peer with the
same loss: LightGBM stopped early, or any row of `--peers` (columns peer, table and loss).

`intervals` takes the regression tables (see `real_splits`). It prints the coverage of 90%
intervals, their least coverage in a third of the predictions, and their mean width over that of
conformalised quantile regression (Romano and others, 2019) with LightGBM.
"""

import argparse
import json
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from common import geometric_mean, real_splits, show
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import train_test_split

from adastack import AutoBoostRegressor

COVERAGE = 0.9


def read(folder, entry):
    """The features, the target per unit of exposure, and the exposure."""
    path = Path(folder, entry["file"])
    X = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    y = X.pop(entry["target"]).to_numpy(float)
    exposure = (
        X.pop(entry["exposure"]).to_numpy(float) if entry.get("exposure") else np.ones(len(y))
    )
    for name in X.columns.intersection(entry["categorical"]):
        X[name] = X[name].map(str, na_action="ignore").astype("category")
    return X, y / exposure, exposure


def lightgbm_stopped_early(objective, X, y, weights):
    X, X_valid, y, y_valid, weights, valid_weights = train_test_split(
        X, y, weights, test_size=0.1, random_state=0
    )
    train = lightgbm.Dataset(X, y, weight=weights)
    return lightgbm.train(
        {"objective": objective, "verbose": -1},
        train,
        3_000,
        valid_sets=[train.create_valid(X_valid, y_valid, weight=valid_weights)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )


def deviance(options):
    show("Table", "Loss", "AutoBoost", "CPU s", "Best peer", "Its deviance", "Ratio")
    show(*["---"] * 7)
    known = pd.read_csv(options.peers) if options.peers else pd.DataFrame(columns=["table"])
    for entry in json.loads(Path(options.folder, "manifest.json").read_text()):
        is_claims = entry["task"] in ("count", "tweedie")
        if not (entry["name"] in options.tables if options.tables else is_claims):
            continue
        loss, power = ("tweedie", 1.5) if entry["task"] == "tweedie" else ("poisson", 1)
        X, X_test, y, y_test, weights, test_weights = train_test_split(
            *read(options.folder, entry), test_size=0.2, random_state=0
        )
        start = time.process_time()
        model = AutoBoostRegressor(loss=loss, random_state=0).fit(X, y, weights)
        seconds = time.process_time() - start
        ours, theirs = (
            mean_tweedie_deviance(
                y_test, each.predict(X_test), sample_weight=test_weights, power=power
            )
            for each in (model, lightgbm_stopped_early(loss, X, y, weights))
        )
        peers = {row.peer: row.loss for row in known[known["table"] == entry["name"]].itertuples()}
        peers["lightgbm"] = theirs
        best = min(peers, key=peers.get)
        show(entry["name"], loss, ours, seconds, best, peers[best], f"{ours / peers[best]:.4f}")


def conformalised_quantiles(split):
    """LightGBM's quantiles from four fifths of the rows, widened by their errors on the rest."""
    X, X_held, y, y_held = train_test_split(
        split.X_train, split.y_train, test_size=0.2, random_state=0
    )
    low, high = (
        lightgbm.LGBMRegressor(objective="quantile", alpha=alpha, verbose=-1).fit(X, y)
        for alpha in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
    )
    errors = np.maximum(low.predict(X_held) - y_held, y_held - high.predict(X_held))
    margin = np.quantile(errors, COVERAGE * (1 + 1 / len(errors)), method="higher")
    return np.column_stack(
        [low.predict(split.X_test) - margin, high.predict(split.X_test) + margin]
    )


def intervals(options):
    show("Table", "Coverage", "Worst third", "Width", "LightGBM's coverage", "Its width", "Ratio")
    show(*["---"] * 7)
    entries = json.loads(Path(options.folder, "manifest.json").read_text())
    names = options.tables or [each["name"] for each in entries if each["task"] == "regression"]
    coverages, ratios = [], []
    for split in real_splits(options.folder, names):
        model = AutoBoostRegressor(random_state=0).fit(split.X_train, split.y_train)
        both = model.predict_interval(split.X_test, COVERAGE), conformalised_quantiles(split)
        covered, peer_covered = (
            (low <= split.y_test) & (split.y_test <= high) for low, high in map(np.transpose, both)
        )
        width, peer_width = (np.diff(each).mean() for each in both)
        thirds = np.array_split(covered[model.predict(split.X_test).argsort()], 3)
        coverages.append(covered.mean())
        ratios.append(width / peer_width)
        worst = min(third.mean() for third in thirds)
        show(split.table, coverages[-1], worst, width, peer_covered.mean(), peer_width, ratios[-1])
    print(f"\nMean coverage {np.mean(coverages):.3f}, width ratio {geometric_mean(ratios):.3f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["deviance", "intervals"])
    parser.add_argument("folder", help="holds manifest.json and the tables")
    parser.add_argument("--tables", nargs="+", metavar="NAME")
    parser.add_argument("--peers", metavar="CSV")
    options = parser.parse_args()
    {"deviance": deviance, "intervals": intervals}[options.measure](options)


if __name__ == "__main__":
    main()
