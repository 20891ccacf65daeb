"""Stacking beside scikit-learn, mlxtend and vecstack, with the same members, folds and cores.

    python benchmarks/stacking.py {fit,search} {small,large} [--jobs N] [--repeats N]

`fit` times a fit and a prediction. `search` times a grid search over the final model, from an empty
cache. Each figure is the peer's time divided by adastack's.
"""

import argparse
import tempfile
from functools import partial

import common
import numpy as np
import sklearn.ensemble
from mlxtend.classifier import StackingCVClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from vecstack import StackingTransformer

from adastack import StackingClassifier

TABLES = {"small": (1_000, 20), "large": (100_000, 30)}
N_FOLDS = 5
CANDIDATES = np.logspace(-3, 3, 10)  # the same values under either name below, as alpha is 1 / C
PENALTY = "alpha" if "alpha" in LogisticRegression().get_params() else "C"  # renamed in 1.10


def members(n_jobs=None):
    forest = RandomForestClassifier(10, max_depth=6, max_samples=0.1, random_state=0, n_jobs=n_jobs)
    boosting = HistGradientBoostingClassifier(max_iter=10, early_stopping=False, random_state=0)
    return [
        ("forest", forest),
        ("boosting", boosting),
        ("linear", LogisticRegression()),
        ("bayes", GaussianNB()),
    ]


def ours(n_jobs, **settings):
    final, cv = LogisticRegression(), StratifiedKFold(N_FOLDS)
    return StackingClassifier(members(), final, cv=cv, n_jobs=n_jobs, **settings)


def scikit_learn(n_jobs):
    final, cv = LogisticRegression(), StratifiedKFold(N_FOLDS)
    return sklearn.ensemble.StackingClassifier(members(), final, cv=cv, n_jobs=n_jobs)


def mlxtend(n_jobs):
    return StackingCVClassifier(
        [member for _, member in members()],
        LogisticRegression(),
        use_probas=True,
        drop_proba_col="first",
        cv=StratifiedKFold(N_FOLDS),
        shuffle=False,
        n_jobs=n_jobs,
    )


def no_score(y, predictions):
    """Spares vecstack the scoring of each fold."""
    return 0.0


def vecstack(n_jobs, variant="B", memory=None):
    """It runs folds one by one, so its members get the cores. Variant A averages fold models."""
    features = StackingTransformer(
        members(n_jobs),
        regression=False,
        variant=variant,
        needs_proba=True,
        n_folds=N_FOLDS,
        stratified=True,
        metric=no_score,
        verbose=0,
    )
    return Pipeline([("features", features), ("final", LogisticRegression())], memory=memory)


def fit_races(X, y, n_jobs):
    def fit(model):
        return lambda: model.fit(X, y).predict_proba(X[::4])

    yield (
        fit(ours(n_jobs)),
        {make.__name__: fit(make(n_jobs)) for make in (scikit_learn, mlxtend, vecstack)},
    )
    yield fit(ours(n_jobs, refit=False)), {"vecstack, fold average": fit(vecstack(n_jobs, "A"))}


def search_races(X, y, n_jobs):
    def search(model, final):
        holdout = ShuffleSplit(1, test_size=0.2, random_state=0)
        grid = {f"{final}__{PENALTY}": CANDIDATES}
        GridSearchCV(model, grid, cv=holdout, refit=False, error_score="raise").fit(X, y)

    def cached_search(make, final):
        with tempfile.TemporaryDirectory() as folder:
            search(make(n_jobs, memory=folder), final)

    yield (
        partial(cached_search, ours, "final_estimator"),
        {
            "scikit_learn": partial(search, scikit_learn(n_jobs), "final_estimator"),
            "mlxtend": partial(search, mlxtend(n_jobs), "meta_classifier"),
            "vecstack": partial(search, vecstack(n_jobs), "final"),
            "vecstack, Pipeline(memory=)": partial(cached_search, vecstack, "final"),
        },
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["fit", "search"])
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", action="append", help="time only the peers named")
    options = parser.parse_args()

    X, y = common.classification(*TABLES[options.table])
    ours(options.jobs).fit(X[:1_000], y[:1_000])  # starts the workers, which all contestants reuse
    races = fit_races if options.work == "fit" else search_races
    common.show("work", "table", "n_jobs", "peer", "peer, s", "adastack, s", "ratio")
    for our_call, peers in races(X, y, options.jobs):
        calls = {name: call for name, call in peers.items() if name in (options.peer or peers)}
        # Taking turns spreads any drift of the machine's speed over all contestants.
        turns = [
            [common.seconds(call, 1) for call in (our_call, *calls.values())]
            for _ in range(options.repeats)
        ]
        our_time, *times = np.min(turns, axis=0)
        for name, time in zip(calls, times, strict=True):
            common.show(
                options.work, options.table, options.jobs, name, time, our_time, time / our_time
            )


if __name__ == "__main__":
    main()
