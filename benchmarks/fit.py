"""Times whole `fit` calls beside the peers, and prints Markdown tables.

    python benchmarks/fit.py headline family newton shapes scaling memory startup
    python benchmarks/fit.py tables quality noise --data FOLDER

scikit-learn is timed on a few rounds of a large table and scaled, since each of its rounds costs
the same. Ratios are the peer's time over ours.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from common import classification, geometric_mean, real_splits, regression, seconds, show
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from adastack import AdaBoostClassifier, AdaBoostRegressor


def fit_seconds(model, X, y, repeats=3):
    model.fit(X[:500], y[:500])  # loads the kernels
    return seconds(partial(model.fit, X, y), repeats if len(y) > 20_000 else 10 * repeats)


def depth_of(model):
    return model.max_depth or (1 if is_classifier(model) else 3)


def scikit_learn_seconds(model, X, y):
    """Scaled to the rounds that the fitted `model` kept."""
    rounds = model.n_estimators_ if X.shape[0] * X.shape[1] < 200_000 else 2
    if is_classifier(model):
        peer = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth_of(model)))
    else:
        peer = ensemble.AdaBoostRegressor(DecisionTreeRegressor(max_depth=depth_of(model)))
    peer.set_params(n_estimators=rounds, random_state=0)
    elapsed = seconds(partial(peer.fit, X, y), 1 if rounds == 2 else 3)
    return elapsed * model.n_estimators_ / len(peer)


def booster_seconds(model, X, y, repeats=2):
    """The faster of LightGBM and XGBoost, with as many rounds of trees as deep."""
    depth = depth_of(model)
    shape = {"n_estimators": model.n_estimators_, "max_depth": depth, "learning_rate": 0.1}
    kinds = (
        (LGBMClassifier, XGBClassifier) if is_classifier(model) else (LGBMRegressor, XGBRegressor)
    )
    peers = kinds[0](num_leaves=2**depth, verbose=-1, **shape), kinds[1](**shape)
    return min(seconds(partial(peer.fit, X, y), repeats) for peer in peers)


def headline(arguments):
    show("Work", "adastack, s", "x scikit-learn", "x LightGBM or XGBoost")
    works = [
        ((200_000, 50), AdaBoostClassifier(n_estimators=200)),
        ((1_000_000, 28), AdaBoostClassifier(n_estimators=200)),
        ((1_000, 10), AdaBoostClassifier(n_estimators=100)),
        *(
            ((100_000, 30), AdaBoostClassifier(n_estimators=100, max_depth=depth, max_bins=bins))
            for bins in (None, 255)
            for depth in (3, 6)
        ),
        ((100_000, 30), AdaBoostRegressor(random_state=0)),
    ]
    for size, model in works:
        X, y = (classification if is_classifier(model) else regression)(*size, seed=arguments.seed)
        ours = fit_seconds(model, X, y)
        peers = scikit_learn_seconds(model, X, y), booster_seconds(model, X, y)
        show(f"{model} on {size}", ours, *(peer / ours for peer in peers))


def family(arguments):
    """Every algorithm and sampling mode: 30 rounds of depth 3 on 50,000 x 30."""
    show("Classes", "Algorithm", "reweight, s", "resample, s", "balanced, s", "x boosters, binned")
    shape = {"n_estimators": 30, "max_depth": 3, "learning_rate": 0.1, "random_state": 0}
    for n_classes in (2, 10, 26, 0):
        if n_classes:
            X, y = classification(50_000, 30, n_classes, arguments.seed)
            kind, names = AdaBoostClassifier, ("SAMME", "SAMME.R", "gentle", "logit")
        else:
            X, y = regression(50_000, 30, arguments.seed)
            kind, names = AdaBoostRegressor, ("R2", "gradient")
        for name in names:
            modes = ("reweight", "resample", "balanced")[: 3 if n_classes else 2]
            times = [fit_seconds(kind(algorithm=name, sampling=m, **shape), X, y, 1) for m in modes]
            ratio = ""
            if name in ("logit", "gradient"):
                model = kind(algorithm=name, max_bins=255, **shape)
                ours = fit_seconds(model, X, y, 2)
                ratio = booster_seconds(model, X, y) / ours
            show(n_classes or "regression", name, *times, *[""] * (3 - len(times)), ratio)


def newton(arguments):
    """The binned gradient rules at other depths: 100 rounds on 100,000 x 30."""
    show("Algorithm", "Depth", "adastack, s", "x LightGBM or XGBoost")
    for kind, name, make in (
        (AdaBoostClassifier, "logit", classification),
        (AdaBoostRegressor, "gradient", regression),
    ):
        X, y = make(100_000, 30, seed=arguments.seed)
        for depth in (1, 3, 6):
            model = kind(algorithm=name, n_estimators=100, learning_rate=0.1, max_bins=255)
            ours = fit_seconds(model.set_params(max_depth=depth), X, y)
            show(name, depth, ours, booster_seconds(model, X, y) / ours)


def older(arguments):
    """200 stumps on 200,000 x 50. The peers are timed on 5 rounds and scaled."""
    show("Algorithm", "Peer", "adastack, s", "x peer")
    X, y = classification(200_000, 50, seed=arguments.seed)
    for algorithm, peer in (("SAMME.R", "scikit-learn 1.5"), ("SAMME", "daal4py")):
        ours = fit_seconds(AdaBoostClassifier(n_estimators=200, algorithm=algorithm), X, y)
        script, sizes = Path(__file__).with_name("older_peers.py"), (*X.shape, 5, arguments.seed)
        command = [arguments.older_python, script, peer, *map(str, sizes)]
        show(algorithm, peer, ours, float(subprocess.check_output(command)) * 200 / 5 / ours)


def noise(arguments):
    """Mean test accuracy over the binary tables, with a fifth of the training labels flipped."""
    robust = {"algorithm": "logit", "learning_rate": 0.02, "min_samples_leaf": 20, "subsample": 0.5}
    settings = {"SAMME": {}, "robust": robust, "capped": {"max_weight": 2, "learning_rate": 0.1}}
    rows = []
    for split in real_splits(arguments.data):
        flips = (
            np.random.default_rng(arguments.seed + split.number).random(len(split.y_train)) < 0.2
        )
        for name, own in settings.items() if split.task == "binary" else ():
            model = AdaBoostClassifier(max_depth=4, n_estimators=300, random_state=0, **own)
            fits = (model.fit(split.X_train, y) for y in (split.y_train, split.y_train ^ flips))
            rows.append(
                (name, split.table, *(fit.score(split.X_test, split.y_test) for fit in fits))
            )
    show("Setting", "Clean", "Flipped", "Lost")
    by_table = pd.DataFrame(rows).groupby([0, 1]).mean()
    for name, (clean, flipped) in by_table.groupby(level=0).mean().iterrows():
        show(name, clean, flipped, clean - flipped)


def shapes(arguments):
    """Default fits on inputs of many kinds. scikit-learn gets a plain matrix of the same size."""
    random = np.random.default_rng(arguments.seed)
    X, y = classification(100_000, 30, seed=arguments.seed)
    names = [f"c{number}" for number in range(30)]
    levels = np.floor(X * 8).clip(-99, 99)
    words = sparse.random_array((50_000, 20_000), density=0.002, rng=random, format="csr")
    wide = classification(2_000, 10_000, seed=arguments.seed)
    tables = {
        "100 x 5": classification(100, 5),
        "5,000,000 x 5": classification(5_000_000, 5),
        "2,000 x 10,000": wide,
        "sparse, 50,000 x 20,000": (words, words @ random.normal(size=20_000) > 0),
        "100 classes": classification(100_000, 30, 100),
        "200 levels a column": (pd.DataFrame(levels, columns=names).astype("category"), y, levels),
        "half missing": (np.where(random.random(X.shape) < 0.5, np.nan, X), y, X),
        "float64": (X + random.normal(size=X.shape) * 1e-3, y),
        "Fortran order": (np.asfortranarray(X), y),
        "pandas": (pd.DataFrame(X, columns=names), y),
        "Polars": (pl.DataFrame(X, schema=names), y, X),
    }
    works = [(name, AdaBoostClassifier(), *table) for name, table in tables.items()]
    works += [(f"depth {d}", AdaBoostClassifier(max_depth=d), X, y) for d in (1, 2, 4, 8, 10)]
    show("Input (100,000 x 30 unless named)", "adastack, s", "x scikit-learn")
    for name, model, own_X, own_y, *plain in works:
        ours = fit_seconds(model, own_X, own_y, 2)
        show(name, ours, scikit_learn_seconds(model, (*plain, own_X)[0], own_y) / ours)


def peak_bytes(model, X, y):
    """NumPy reports to tracemalloc, and kernels allocate nothing. Untouched pages count too."""
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling(arguments):
    show("Ten times the", "Depth", "x time", "x memory")
    for depth in (1, 3):
        costs = {}
        sizes = {"": (1, 1, 1), "rows": (10, 1, 1), "columns": (1, 10, 1), "rounds": (1, 1, 10)}
        for name, (rows, columns, rounds) in sizes.items():
            X, y = classification(150_000 * rows, 20 * columns, seed=arguments.seed)
            model = AdaBoostClassifier(n_estimators=100 * rounds, max_depth=depth)
            costs[name] = np.array([fit_seconds(model, X, y), peak_bytes(model, X, y)])
            if name:
                show(name, depth, *(costs[name] / costs[""]))


def memory(arguments):
    X, y = classification(1_000_000, 28, seed=arguments.seed)
    model = AdaBoostClassifier(n_estimators=200).fit(X[:500], y[:500])
    show("Peak memory beyond X, in float32 X", peak_bytes(model, X, y) / X.nbytes)


def startup(arguments):
    script = (
        "import time, numpy as np; from {} import AdaBoostClassifier as Model;"
        "X = np.random.default_rng(0).random((1000, 10)); start = time.perf_counter();"
        "Model().fit(X, X[:, 0] > X[:, 1]); print(time.perf_counter() - start)"
    )
    with tempfile.TemporaryDirectory() as cache:

        def run(package):
            command = [sys.executable, "-c", script.format(package)]
            return float(
                subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            )

        start = time.perf_counter()
        show("First fit ever, s", run("adastack"), "whole process", time.perf_counter() - start)
        ours, theirs = (seconds(partial(run, name)) for name in ("adastack", "sklearn.ensemble"))
        show("A later process, s beyond scikit-learn's", ours - theirs)


def plain_matrices(split):
    """What scikit-learn's AdaBoost can take: one-hot categories, and medians for gaps."""
    X = pd.get_dummies(pd.concat([split.X_train, split.X_test]), dtype=float)
    X = X.fillna(X.iloc[: len(split.y_train)].median()).fillna(0).to_numpy(float)
    return np.split(X, [len(split.y_train)])


def tables(arguments):
    """Default fits on real tables: we get the raw frame, and scikit-learn a prepared matrix."""
    show("Table", "adastack, ms", "x scikit-learn")
    ratios = []
    for split in real_splits(arguments.data):
        if split.number:
            continue
        if split.task == "regression":  # seeded, so that both draw the same rows
            pair = AdaBoostRegressor(random_state=0), ensemble.AdaBoostRegressor(random_state=0)
        else:
            pair = AdaBoostClassifier(), ensemble.AdaBoostClassifier()
        ours = fit_seconds(pair[0], split.X_train, split.y_train, 1)
        theirs = seconds(partial(pair[1].fit, plain_matrices(split)[0], split.y_train))
        ratios.append(theirs / ours)
        show(split.table, ours * 1e3, ratios[-1])
    show("geometric mean", "", geometric_mean(ratios))


def quality(arguments):
    """Whether stumps are scikit-learn's on the same matrix, and our test log loss over its own."""
    rows, verdicts = [], {}
    for split in real_splits(arguments.data):
        if split.task == "regression":
            continue
        (X, X_test), y = plain_matrices(split), split.y_train
        for depth in (6, 1):
            tree = DecisionTreeClassifier(max_depth=depth)
            peer = ensemble.AdaBoostClassifier(tree, random_state=0).fit(X, y)
            theirs = log_loss(split.y_test, peer.predict_proba(X_test), labels=peer.classes_)
            ours = split.loss(AdaBoostClassifier(tree).fit(split.X_train, y))
            rows.append((split.table, depth, ours, theirs))
        same = AdaBoostClassifier().fit(X, y)
        is_same = np.allclose(same.decision_function(X), peer.decision_function(X), atol=1e-8)
        verdicts.setdefault(split.table, []).append(is_same or first_difference(same, peer))
    means = pd.DataFrame(rows).groupby([0, 1], sort=False).mean()
    ratios = (means[2] / means[3]).unstack()[[1, 6]]
    show("Table", "Same stumps", "Log loss ratio, depth 1", "depth 6")
    for table, own in ratios.iterrows():
        show(table, ", ".join(sorted({"yes" if v is True else v for v in verdicts[table]})), *own)
    show("geometric mean", "", *map(geometric_mean, ratios.T.to_numpy()))


def first_difference(ours, theirs):
    """Whether the first stumps that differ are equally good."""
    for pair in zip(ours, theirs, strict=False):
        own, other = (stump.tree_ for stump in pair)
        if (own.feature[0], own.threshold[0]) != (other.feature[0], other.threshold[0]):
            impurities = [t.impurity[1:] @ t.weighted_n_node_samples[1:] for t in (own, other)]
            return "up to a tie" if np.isclose(*impurities, rtol=1e-10) else "no"
    return "no"


if __name__ == "__main__":
    sections = (
        headline,
        family,
        newton,
        older,
        noise,
        shapes,
        scaling,
        memory,
        startup,
        tables,
        quality,
    )
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="+", choices=[section.__name__ for section in sections])
    parser.add_argument("--data", help="a folder of tables with a manifest.json")
    parser.add_argument("--older-python", help="see older_peers.py")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.sections:
        start = time.perf_counter()
        globals()[name](arguments)
        print(f"({name}: {time.perf_counter() - start:.0f} s)\n")
