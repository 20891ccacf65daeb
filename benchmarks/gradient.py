"""The GradientBoosting classes: fit beside scikit-learn and LightGBM, predict beside CatBoost.

    python benchmarks/gradient.py [fits] [predictions] [features] [--only FEATURE ...]

Every library uses all the cores that it can. A ratio above 1 means that adastack is faster. On the
large tables scikit-learn fits a few rounds, and its time is scaled up.
"""

import argparse
from functools import partial
from typing import Any, NamedTuple

import catboost
import lightgbm
import numpy as np
import sklearn.ensemble
from common import classification, regression, seconds, show
from scipy import sparse

import adastack

N_ROUNDS, DEPTH = 100, 3
TASKS = {"Classifier": classification, "Regressor": regression}
# Rows, columns, scikit-learn's rounds, and how often each library is timed.
SIZES = [(1_000, 10, N_ROUNDS, 10), (100_000, 30, 2, 2)]
N_PREDICTED_ROWS, N_FIT_ROWS = 100_000, 10_000
# Rows, columns, rounds, scikit-learn's rounds, and how often each library is timed.
FEATURE_SIZES = [(1_000, 10, N_ROUNDS, 20, 3), (200_000, 10, 50, 1, 1)]
SCIKIT_LEARN_ROWS = 50_000  # its time grows at least as fast as the rows, so scaling favours it
QUANTILES = [0.1, 0.5, 0.9]


class Feature(NamedTuple):
    """Our settings, LightGBM's for each model that it needs, and whether scikit-learn has it."""

    ours: dict[str, Any]
    lightgbm: list[dict[str, Any]]
    in_scikit_learn: bool = True
    table: str = "values"


def pseudo_huber(y, raw_predictions):
    residuals = raw_predictions - y
    roots = np.sqrt(1 + residuals * residuals)
    return residuals / roots, 1 / roots


STOPPING = {"n_iter_no_change": 1000}  # so that all libraries fit every round
FEATURES = {
    "default": Feature({}, [{}]),
    **{
        loss: Feature({"loss": loss}, [{"objective": loss}], False)
        for loss in ("poisson", "gamma", "tweedie")
    },
    "absolute_error": Feature({"loss": "absolute_error"}, [{"objective": "l1"}]),
    "huber": Feature({"loss": "huber"}, [{"objective": "huber"}]),
    "quantiles": Feature(
        {"loss": "quantile", "alpha": QUANTILES},
        [{"objective": "quantile", "alpha": alpha} for alpha in QUANTILES],
        False,
    ),
    "custom_loss": Feature({"loss": pseudo_huber}, [{"objective": pseudo_huber}], False),
    "callbacks": Feature({"callbacks": [lambda number, scores: None]}, [{}], False),
    "early_stopping": Feature(STOPPING, [{"early_stopping_rounds": 1000}]),
    "subsample": Feature({"subsample": 0.5}, [{"subsample": 0.5, "subsample_freq": 1}]),
    "max_features": Feature({"max_features": 0.3}, [{"feature_fraction_bynode": 0.3}]),
    "max_leaf_nodes": Feature(
        {"max_depth": None, "max_leaf_nodes": 31}, [{"max_depth": -1, "num_leaves": 31}]
    ),
    "monotonic_cst": Feature(
        {"monotonic_cst": [0, 0, 0, 1, 1] * 2},
        [{"monotone_constraints": [0, 0, 0, 1, 1] * 2}],
        False,
    ),
    "sparse": Feature({}, [{}], table="sparse"),
    "two_classes": Feature({}, [{}], table="2"),
    "classes_subsample": Feature(
        {"subsample": 0.5}, [{"subsample": 0.5, "subsample_freq": 1}], table="2"
    ),
    "ten_classes": Feature({}, [{}], table="10"),
}


def compare_fits():
    show("Fit", "Table", "adastack (s)", "scikit-learn (s)", "Ratio")
    show(*["---"] * 5)
    for n_rows, n_columns, n_rounds, repeats in SIZES:
        for task, make_table in TASKS.items():
            X, y = make_table(n_rows, n_columns)
            ours = getattr(adastack, f"GradientBoosting{task}")()
            theirs = getattr(sklearn.ensemble, f"GradientBoosting{task}")(n_estimators=n_rounds)
            own = seconds(partial(ours.fit, X, y), repeats + 1)  # the first run may compile
            other = seconds(partial(theirs.fit, X, y), repeats) * N_ROUNDS / n_rounds
            show(task, f"{n_rows:,} x {n_columns}", own, other, other / own)


def compare_predictions():
    show("Predict", "Rows", "adastack (ms)", "CatBoost (ms)", "Ratio")
    show(*["---"] * 5)
    for task, make_table in TASKS.items():
        X, y = make_table(N_PREDICTED_ROWS, 30)
        models = (
            getattr(adastack, f"GradientBoosting{task}")(),
            getattr(catboost, f"CatBoost{task}")(
                iterations=N_ROUNDS, depth=DEPTH, verbose=0, allow_writing_files=False
            ),
        )
        method = "predict_proba" if task == "Classifier" else "predict"
        for model in models:
            model.fit(X[:N_FIT_ROWS], y[:N_FIT_ROWS])
        own, other = (1e3 * seconds(partial(getattr(each, method), X), 10) for each in models)
        show(task, f"{len(X):,}", own, other, other / own)


def feature_table(kind, n_rows, n_columns):
    """A positive target, classes cut from it, or a table with that many values in 500 columns."""
    X, y = regression(n_rows, n_columns)
    y = np.abs(y) + 0.1
    if kind == "sparse":
        X = sparse.random(n_rows, 500, n_columns / 500, "csr", np.float32, np.random.default_rng(0))
        y = y / 10 + X @ np.random.default_rng(1).normal(size=500)
    elif kind != "values":
        y = y.argsort().argsort() * int(kind) // n_rows
    return X, y


def fit_lightgbm(task, settings, n_rounds, X, y):
    shape = {"n_estimators": n_rounds, "max_depth": DEPTH, "num_leaves": 2**DEPTH}
    for own in settings:
        model = getattr(lightgbm, f"LGBM{task}")(
            **shape | own, min_child_samples=1, n_jobs=0, verbose=-1
        )
        if "early_stopping_rounds" in own:
            cut = len(y) // 10
            model.fit(X[cut:], y[cut:], eval_X=X[:cut], eval_y=y[:cut])
        else:
            model.fit(X, y)


def compare_features(names):
    """Our splits are exact and, with `max_bins=255`, binned as LightGBM's always are."""
    show("Feature", "Rows", "Exact (s)", "x scikit-learn", "x LightGBM", "Binned (s)", "x LightGBM")
    show(*["---"] * 7)
    for n_rows, n_columns, n_rounds, n_peer_rounds, repeats in FEATURE_SIZES:
        for name in names:
            feature = FEATURES[name]
            X, y = feature_table(feature.table, n_rows, n_columns)
            task = "Classifier" if feature.table.isdigit() else "Regressor"
            ours = partial(getattr(adastack, f"GradientBoosting{task}"), **feature.ours)
            times = []
            for max_bins in (None, 255):
                ours(max_bins=max_bins, n_estimators=2).fit(X[:2000], y[:2000])  # loads the kernels
                model = ours(max_bins=max_bins, n_estimators=n_rounds)
                times.append(seconds(partial(model.fit, X, y), 2 * repeats))
            peer = seconds(partial(fit_lightgbm, task, feature.lightgbm, n_rounds, X, y), repeats)
            over_scikit_learn = ""
            if feature.in_scikit_learn:
                kind = getattr(sklearn.ensemble, f"GradientBoosting{task}")
                model, size = kind(n_estimators=n_peer_rounds, **feature.ours), SCIKIT_LEARN_ROWS
                other = seconds(partial(model.fit, X[:size], y[:size]), repeats)
                other *= n_rounds / n_peer_rounds * max(1, n_rows / size)
                over_scikit_learn = other / times[0]
            exact, binned = times
            show(name, f"{n_rows:,}", exact, over_scikit_learn, peer / exact, binned, peer / binned)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fits", "predictions", "features"])
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    arguments = parser.parse_args()
    parts = {
        "fits": compare_fits,
        "predictions": compare_predictions,
        "features": partial(compare_features, arguments.only),
    }
    for part in arguments.parts:
        parts[part]()
        print()
