"""What is done with a fitted model, each beside the usual tool or the model's own fit or predict.

    python benchmarks/features.py [small] [large] [--only PART ...]

The tables have numbers, categories of few and many levels, a date and text. A ratio is the peer's
time over adastack's. The peer model is a LightGBM with as many trees and leaves as ours. Its
`pred_contrib` is timed on 100 rows and scaled. The AutoStack is fitted on at most 10,000 rows.
"""

import argparse
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
from common import seconds, show
from lightgbm import LGBMClassifier, LGBMRegressor
from matplotlib.figure import Figure
from scipy import stats
from sklearn import ensemble
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, TimeSeriesSplit, cross_val_predict

import adastack
from adastack import explain, plot
from adastack.explain.actual_expected import by_prediction
from adastack.validation.metrics import Predictions

ROWS = {"small": 1_000, "large": 100_000}
REPEATS = {"small": 3, "large": 2}
EXPLAINED_ROWS, PEER_ROWS = 2_000, 100  # the first is as many as `importances` takes
VERSION_1 = Path(__file__).parent.parent / "tests/storage/fixtures/autostack_classifier.adastack"


def table(n_rows, seed):
    """Return features and a positive target, on which they act as factors."""
    truth, random = np.random.default_rng(0), np.random.default_rng(seed)
    n_shops, n_words = n_rows // 20, 60
    numbers, shop = random.normal(size=(n_rows, 10)), random.integers(0, n_shops, n_rows)
    region, days = random.integers(0, 8, n_rows), random.integers(0, 1_000, n_rows)
    words = random.integers(0, n_words, (n_rows, 10))
    vocabulary = np.array(
        ["".join(each) for each in truth.choice(list("aeiklnorst"), (n_words, 6))]
    )
    X = pd.DataFrame(numbers).add_prefix("x")
    X["region"] = pd.Categorical(np.char.add("region ", region.astype(str)))
    X["shop"] = pd.Categorical(np.char.add("shop ", shop.astype(str)))
    X["day"] = np.datetime64("2020-01-01") + days
    X["note"] = list(map(" ".join, vocabulary[words].tolist()))
    score = (
        np.sin(2 * (numbers[:, 0] - numbers[:, 1])) + numbers[:, 2] * (region > 3) + days % 7 / 7
    )
    score += (
        truth.normal(size=n_shops)[shop] / 2 + truth.normal(size=n_words)[words].sum(axis=1) / 5
    )
    return X, np.exp(score / 2) * random.gamma(10, 0.1, n_rows)


class Work:
    """A table, new rows, and models that are fitted when first needed."""

    def __init__(self, n_rows, folder):
        (self.X, self.y), (self.new, self.y_new) = table(n_rows, 1), table(n_rows, 2)
        self.event, self.folder = self.y > np.quantile(self.y, 0.8), Path(folder)
        self.plain = self.X.drop(columns="note").astype({"day": int})  # as LightGBM takes it

    def fit(self):
        return adastack.AutoBoostRegressor(loss="gamma", random_state=0).fit(self.X, self.y)

    model = cached_property(fit)

    @cached_property
    def peer(self):
        trees = self.model.ensemble_
        n_leaves = max(2, len(trees.feature) // trees.n_trees // 2)
        size = {"n_estimators": trees.n_trees, "num_leaves": n_leaves, "min_child_samples": 3}
        return LGBMRegressor(**size, learning_rate=0.03, verbose=-1).fit(self.plain, self.y)

    @cached_property
    def card(self):
        return adastack.AutoBoostClassifier(additive=True, random_state=0).fit(self.X, self.event)

    @cached_property
    def tariff(self):
        model = adastack.AutoBoostRegressor(loss="gamma", additive=True, random_state=0)
        return model.fit(self.X, self.y)

    @cached_property
    def stack(self):
        return adastack.AutoStackRegressor(random_state=0).fit(self.X[:10_000], self.y[:10_000])


class Race(NamedTuple):
    name: str
    ours: Callable
    peer_name: str
    peer: Callable
    peer_scale: float = 1.0


def predicting(w):
    peer = partial(w.model.predict, w.new)
    yield "predict_interval", partial(w.model.predict_interval, w.new), "its predict", peer
    yield "refit", partial(w.model.refit, w.X, w.y), "its fit", w.fit


def explaining(w):
    rows = w.new[:EXPLAINED_ROWS]
    call = partial(w.peer.predict, w.plain[:PEER_ROWS], pred_contrib=True)
    peer = "LightGBM's pred_contrib", call, len(rows) / PEER_ROWS
    yield "contributions", partial(explain.contributions, w.model, rows), *peer
    yield "reasons", partial(explain.reasons, w.model, rows, towards="up"), *peer
    yield "importances", partial(explain.importances, w.model, w.X), *peer
    yield "plot.shapes", partial(draw_shapes, w), *peer
    yield "report", partial(explain.report, w.model, w.X, w.y), "its fit", w.fit


def draw_shapes(w):
    figure = Figure((10, 10))
    plot.shapes(w.model, w.X, ax=figure.subplots(4, 3))
    figure.savefig(w.folder / "shapes.png")


def permuting(w):
    rows = w.stack, w.new[:EXPLAINED_ROWS], w.y_new[:EXPLAINED_ROWS]
    peer = partial(permutation_importance, *rows, n_repeats=EXPLAINED_ROWS // len(rows[1]))
    yield "a stack's importances", partial(explain.importances, *rows), "scikit-learn", peer


def rating(w):
    for name, model, y in ("scorecard", w.card, w.event), ("rating table", w.tariff, w.y):
        ours = partial(printed, explain.scorecard, model, w.X, y)
        yield name, ours, "its predict", partial(model.predict, w.X)
    ours = partial(explain.reasons, w.card, w.new, towards=True)
    yield "a scorecard's reasons, all rows", ours, "its predict", partial(w.card.predict, w.new)


def printed(make, *arguments):
    return str(make(*arguments))


def checking(w):
    def scipy_tests():
        for name in w.plain:
            if w.plain[name].dtype == "category":
                counts = pd.concat([each[name].value_counts() for each in (w.X, w.new)], axis=1)
                stats.chi2_contingency(counts.fillna(0))
            else:
                stats.ks_2samp(w.X[name].to_numpy(float), w.new[name].to_numpy(float))

    yield "drift", partial(explain.drift, w.model, w.new), "SciPy, with no text", scipy_tests
    frame = pd.DataFrame({"actual": w.y_new, "expected": w.model.predict(w.new)})
    yield (
        "actual against expected",
        partial(by_prediction, Predictions(*frame.to_numpy().T, None)),
        "pandas",
        lambda: frame.groupby(pd.qcut(frame["expected"], 10), observed=True).agg(["mean", "sem"]),
    )
    booster = LGBMClassifier(verbose=-1)
    peer = partial(cross_val_predict, booster, w.plain, w.event, method="predict_proba")
    yield "suspects", partial(explain.suspects, w.X, w.event), "LightGBM out of fold", peer


def saving(w):
    ours, pickled, resaved = (w.folder / name for name in ("model", "pickle", "resaved"))
    for name, model in ("AutoBoost", w.model), ("AutoStack", w.stack):
        dump = partial(joblib.dump, model, pickled, compress=3)
        yield f"save {name}", partial(adastack.save, model, ours), "joblib, compressed", dump
        adastack.save(model, ours)
        dump()
        peer = partial(joblib.load, pickled)
        yield f"load {name}", partial(adastack.load, ours), "joblib, compressed", peer
    adastack.save(adastack.load(VERSION_1), resaved)
    peer = partial(adastack.load, resaved)
    yield "load a version 1 AutoStack", partial(adastack.load, VERSION_1), "version 2", peer


def exporting(w):
    export = partial(adastack.to_onnx, w.model, coverage=0.9)
    yield "to_onnx", export, "LightGBM's dump_model", w.peer.booster_.dump_model
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow

    from adastack.mlflow import log_model

    mlflow.set_tracking_uri(f"sqlite:///{w.folder}/mlflow.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("it", w.folder.as_uri()))
    options = {"name": "model", "pip_requirements": [], "serialization_format": "cloudpickle"}
    peer = partial(mlflow.sklearn.log_model, w.model, **options)
    yield "mlflow.log_model", partial(log_model, w.model), "mlflow.sklearn", peer


def splitting(w):
    """The members are quick, so that the folds' own cost shows."""
    X, members = w.X.filter(like="x"), [("weak", Ridge(1e3)), ("strong", Ridge())]
    rows, shops = np.arange(len(X)) // 2, w.X["shop"].cat.codes.to_numpy()

    def fit(library, X, y, cv=5, **groups):
        return partial(library.StackingRegressor(members, Ridge(), cv=cv).fit, X, y, **groups)

    peer, by_shop = fit(ensemble, X, w.y), list(GroupKFold().split(X, groups=shops))
    yield "a stack of copies", fit(adastack, X.iloc[rows], w.y[rows]), "scikit-learn, leaking", peer
    ours = fit(adastack, X, w.y, groups=shops)
    yield "a stack of groups", ours, "scikit-learn, given folds", fit(ensemble, X, w.y, by_shop)
    yield "a stack in time", fit(adastack, X, w.y, TimeSeriesSplit()), "scikit-learn, leaking", peer


PARTS = predicting, explaining, permuting, rating, checking, saving, exporting, splitting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(ROWS), metavar="{small,large}")
    parts = {part.__name__: part for part in PARTS}
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    show("work", "table", "seconds", "peer", "ratio")
    for size in options.tables:
        with tempfile.TemporaryDirectory() as folder:
            work, timed = Work(ROWS[size], folder), cache(partial(seconds, repeats=REPEATS[size]))
            for race in (Race(*each) for name in options.only for each in parts[name](work)):
                took, peer_took = timed(race.ours), timed(race.peer) * race.peer_scale
                show(race.name, size, took, race.peer_name, peer_took / took)


if __name__ == "__main__":
    main()
