"""Test loss, CPU time and file size of the Auto estimators on real tables, as ratios to peers'.

    OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 python benchmarks/accuracy.py FOLDER
        [--tables NAME ...] [--models boost stack additive] [--fit-peers [PEER ...]]

`FOLDER/manifest.json` lists the tables (see `accuracy_splits.py`). `--tables` takes their names, or
groups such as "large". Each figure is a mean over a table's splits.

| Tables | Loss over that of | Time over that of | Size over that of |
|---|---|---|---|
| Hard | the best of the three peers | lightgbm_tuned | lightgbm_tuned |
| Others | the better of catboost and chimeraboost | chimeraboost | catboost |
| Any, with `additive` | ebm | ebm | ebm |

Peers' losses and seconds are read from `FOLDER/peers.csv`, if it exists: its columns are peer,
table, loss, cpu_seconds or fit_seconds and, optionally, fold. They may be from another machine.
`--fit-peers` fits those that it names, or all, in this run instead, which also gives their sizes.
Each fit's figures go to standard error as it ends.
"""

import argparse
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from accuracy_peers import PEERS
from accuracy_splits import Rows, Trial, manifest, trials
from common import geometric_mean, show

import adastack

MODELS = ["boost", "stack", "additive"]
FIGURES = ["loss", "seconds", "megabytes"]


class Comparison(NamedTuple):
    """The peers of each figure. Of several, the best counts."""

    loss: list[str]
    seconds: list[str]
    megabytes: list[str]


def comparison(model, entry):
    if model == "additive":
        return Comparison(["ebm"], ["ebm"], ["ebm"])
    if "group" in entry:
        expert = ["lightgbm_tuned"]
        return Comparison([*expert, "catboost", "chimeraboost"], expert, expert)
    return Comparison(["catboost", "chimeraboost"], ["chimeraboost"], ["catboost"])


def auto(name, trial):
    """One of `MODELS`, at its defaults. As the peers are, it is told the loss of claims."""
    options = {"additive": True} if name == "additive" else {}
    if loss := {"count": "poisson", "tweedie": "tweedie"}.get(trial.task):
        options["loss"] = loss
    estimator = getattr(adastack, f"Auto{'Stack' if name == 'stack' else 'Boost'}{trial.kind}")
    model = estimator(n_jobs=1, random_state=0, **options).fit(*trial.train)
    return trial.predictions_of(model, trial.test.X), partial(adastack.save, model)


def fitter(name):
    return PEERS.get(name) or partial(auto, name)


def measure(name, trial):
    """The figures of one fit. The time includes predicting the test rows."""
    start = time.process_time()
    predictions, save = fitter(name)(trial)
    seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder, "model"))
        figures = trial.loss(trial.test, predictions), seconds, path.stat().st_size / 1e6
    print(trial.entry["name"], trial.fold, name, *np.round(figures, 6), file=sys.stderr)
    return figures


def warm_up(names):
    """Compile or load the kernels, so that no table pays for it."""
    for name in names:
        n_rows = 5_000 if name in PEERS else 100  # ChimeraBoost uses more kernels on more rows
        X = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 2)), columns=["a", "b"])
        X["c"] = pd.Categorical((X.index % 5).astype(str))
        targets = {"regression": X["a"], "binary": X.index % 2, "multiclass": X.index % 3}
        for task, y in targets.items():
            rows = Rows(X, y.to_numpy())
            fitter(name)(Trial({"task": task}, 0, rows, rows))


def recorded_figures(folder):
    """Those of `peers.csv`, by peer, table and fold."""
    if not (path := Path(folder, "peers.csv")).exists():
        return {}
    table = pd.read_csv(path).rename(columns={"fit_seconds": "cpu_seconds"})
    return {
        (row.peer, row.table, getattr(row, "fold", 0)): (row.loss, row.cpu_seconds, np.nan)
        for row in table.itertuples()
    }


def run(options):
    """For each model and split, yield a row of its figures, and one for each of its peers."""
    figures = recorded_figures(options.folder)
    for trial in trials(options.folder, options.tables):
        key = trial.entry["name"], trial.fold
        comparisons = {model: comparison(model, trial.entry) for model in options.models}
        for peer in {peer for each in comparisons.values() for peer in each.loss}:
            if peer in options.fit_peers:
                figures[peer, *key] = measure(peer, trial)
        for model, peers in comparisons.items():
            yield model, key[0], model, *measure(model, trial)
            for peer in peers.loss:
                yield model, key[0], peer, *figures.get((peer, *key), [np.nan] * len(FIGURES))


def report(model, results, entries):
    print()
    show(model, "Loss", "CPU s", "MB", "Loss ratio", "Time ratio", "Size ratio")
    show(*["---"] * 7)
    ratios = []
    for table, rows in results.groupby("table", sort=False):
        means = rows.groupby("name")[FIGURES].mean()
        peers = comparison(model, entries[table])._asdict()
        ratios.append([means[f][model] / means[f][peers[f]].min() for f in FIGURES])
        show(table, *means.loc[model], *_cells(ratios[-1]))
    for label, summary in {
        "Geometric mean": geometric_mean,
        "Median": np.median,
        "Worst": max,
    }.items():
        known = (column[~np.isnan(column)] for column in np.transpose(ratios))
        show(label, "", "", "", *_cells(summary(each) if len(each) else np.nan for each in known))


def _cells(ratios):
    return ["-" if np.isnan(ratio) else f"{ratio:.3f}" for ratio in ratios]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", help="holds manifest.json and the tables")
    parser.add_argument("--tables", nargs="+", metavar="NAME")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:2])
    parser.add_argument("--fit-peers", nargs="*", choices=PEERS, metavar="PEER")
    options = parser.parse_args()
    options.fit_peers = list(PEERS) if options.fit_peers == [] else options.fit_peers or []
    warnings.simplefilter("ignore", UserWarning)
    warm_up([*options.models, *{"chimeraboost"}.intersection(options.fit_peers)])
    results = pd.DataFrame(run(options), columns=["model", "table", "name", *FIGURES])
    for model, rows in results.groupby("model", sort=False):
        report(model, rows, manifest(options.folder))


if __name__ == "__main__":
    main()
