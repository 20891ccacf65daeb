"""Test loss and fit time of the Auto estimators, as ratios to a peer at its defaults.

    python benchmarks/accuracy.py FOLDER [--tables NAME ...] [--models boost stack additive]
        [--peers peers.csv ...] [--time-peers all|first|none]

The loss is the log loss or the RMSE, averaged over a table's splits (see `real_splits`). The peer
is CatBoost or, for the additive model, InterpretML's EBM without interactions.

A peer is fitted on every split unless a `--peers` file has its results: a CSV file with the columns
peer ("catboost" or "ebm"), table, fold, loss and fit_seconds. Losses then come from the file, and
splits that it lacks are left out. Times are compared on the splits on which the peer is timed in
this run, or with `--time-peers none` on all, against the file's.
"""

import argparse
import time
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from common import geometric_mean, real_splits, show

import adastack

PEER_OF = {"boost": "catboost", "stack": "catboost", "additive": "ebm"}
SLOW_FOR_CATBOOST = ["soybean", "splice"]  # their times would flatter us


class CatBoost:
    """CatBoost at its defaults. It refuses missing categories, so they become a level."""

    def __init__(self, kind):
        import catboost

        self.model = getattr(catboost, f"CatBoost{kind}")(verbose=0, allow_writing_files=False)

    def fit(self, X, y):
        self.categories = list(X.select_dtypes("category"))
        self.model.fit(self.filled(X), y, cat_features=self.categories)

    def predict(self, X):
        return self.model.predict(self.filled(X))

    def predict_proba(self, X):
        return self.model.predict_proba(self.filled(X))

    def filled(self, X):
        return X.assign(**{name: X[name].astype(object).fillna("") for name in self.categories})


def make(name, task):
    kind = "Regressor" if task == "regression" else "Classifier"
    if name == "catboost":
        return CatBoost(kind)
    if name == "ebm":
        from interpret import glassbox

        return getattr(glassbox, f"ExplainableBoosting{kind}")(interactions=0, n_jobs=-1)
    if name == "stack":
        return getattr(adastack, f"AutoStack{kind}")(random_state=0)
    return getattr(adastack, f"AutoBoost{kind}")(additive=name == "additive", random_state=0)


def measure(name, split, clock):
    """The test loss and the seconds of one fit."""
    model, start = make(name, split.task), clock()
    model.fit(split.X_train, split.y_train)
    elapsed = clock() - start
    return split.loss(model), elapsed


def warm_up(models):
    """Compile or load the kernels, so that no table pays for it."""
    X = np.random.default_rng(0).normal(size=(100, 2))
    for name in models:
        for task, y in ("regression", X[:, 0]), ("multiclass", np.arange(100) % 3):
            make(name, task).set_params(cv=2).fit(X, y)


def peer_result(peer, split, known, options, clock):
    """The peer's loss and seconds. Either is NaN where it is not to be compared."""
    is_slow = peer == "catboost" and split.table in options.untimed
    if peer not in {key[0] for key in known}:
        loss, elapsed = measure(peer, split, clock)
        return loss, np.nan if is_slow else elapsed
    loss, elapsed = known.get((peer, split.table, split.number), (np.nan, np.nan))
    if is_slow or np.isnan(loss) or (options.time_peers == "first" and split.number):
        return loss, np.nan
    return loss, elapsed if options.time_peers == "none" else measure(peer, split, clock)[1]


def run(options):
    """For each model and table, a row for each split: our loss and seconds, then the peer's."""
    clock = time.process_time if options.cpu_time else time.perf_counter
    known = {
        (row.peer, row.table, row.fold): (row.loss, row.fit_seconds)
        for path in options.peers
        for row in pd.read_csv(path).itertuples()
    }
    results = {name: defaultdict(list) for name in options.models}
    for split in real_splits(options.folder, options.tables):
        peers = {PEER_OF[name] for name in options.models}
        theirs = {peer: peer_result(peer, split, known, options, clock) for peer in peers}
        for name in options.models:
            if not np.isnan(theirs[PEER_OF[name]][0]):
                row = (*measure(name, split, clock), *theirs[PEER_OF[name]])
                results[name][split.table].append(row)
    return results


def report(name, tables):
    peer, ratios, totals = PEER_OF[name], {}, np.zeros(2)
    print()
    show("Table", f"{name} loss", f"{peer} loss", "Ratio", f"{name} s", f"{peer} s")
    show(*["---"] * 6)
    for table, rows in tables.items():
        ours, our_times, theirs, their_times = np.transpose(rows)
        is_timed = ~np.isnan(their_times)
        times = [our_times[is_timed].sum(), their_times[is_timed].sum()]
        ratios[table], totals = ours.mean() / theirs.mean(), totals + times
        show(table, ours.mean(), theirs.mean(), ratios[table], *(times if any(times) else "--"))
    worst = max(ratios, key=ratios.get)
    print(
        f"\n{name}: geometric mean of the loss ratios {geometric_mean(ratios.values()):.3f} over "
        f"{len(ratios)} tables, worst {ratios[worst]:.3f} ({worst})"
    )
    if totals.all():
        print(f"{name}: {totals[0]:.1f} s, {totals[0] / totals[1]:.3f} of {peer}'s {totals[1]:.1f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", help="holds manifest.json and the tables")
    parser.add_argument("--tables", nargs="+", metavar="NAME")
    parser.add_argument("--models", nargs="+", choices=PEER_OF, default=list(PEER_OF))
    parser.add_argument("--peers", nargs="+", default=[], metavar="CSV")
    parser.add_argument("--time-peers", choices=["all", "first", "none"], default="first")
    parser.add_argument("--untimed", nargs="*", default=SLOW_FOR_CATBOOST, metavar="NAME")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="interpret")
    warm_up(options.models)
    for name, tables in run(options).items():
        if tables:
            report(name, tables)


if __name__ == "__main__":
    main()
