"""The GradientBoosting classes at their defaults: fit beside scikit-learn, predict beside CatBoost.

    python benchmarks/gradient.py

Every library uses all the cores that it can. A ratio above 1 means that adastack is faster. On the
large table scikit-learn fits a few rounds, and its time is scaled up to a hundred.
"""

from functools import partial

import catboost
import sklearn.ensemble
from common import classification, regression, seconds, show

import adastack

N_ROUNDS, DEPTH = 100, 3
TASKS = {"Classifier": classification, "Regressor": regression}
# Rows, columns, scikit-learn's rounds, and how often each library is timed.
SIZES = [(1_000, 10, N_ROUNDS, 10), (100_000, 30, 2, 2)]
N_PREDICTED_ROWS, N_FIT_ROWS = 100_000, 10_000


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


if __name__ == "__main__":
    compare_fits()
    print()
    compare_predictions()
