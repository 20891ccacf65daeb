"""Bagging, boosting and stacking, and learning rate against rounds, on some real tables.

python benchmarks/choosing.py FOLDER
"""

import sys

import numpy as np
from common import real_splits, show
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AutoBoostClassifier, AutoStackClassifier

TABLES = ["spambase", "magic", "phoneme", "optdigits"]
MODELS = {
    "One tree": DecisionTreeClassifier(random_state=0),
    "Bagging: a random forest": RandomForestClassifier(300, n_jobs=-1, random_state=0),
    "Boosting: 300 stumps": AdaBoostClassifier(n_estimators=300),
    "Boosting: 300 trees of depth 6": AdaBoostClassifier(n_estimators=300, max_depth=6),
    "Boosting, tuned: AutoBoost": AutoBoostClassifier(random_state=0),
    "Stacking: AutoStack": AutoStackClassifier(random_state=0),
}
ROUNDS = [10, 100, 1000, 5000]

splits = list(real_splits(sys.argv[1], TABLES))
show("Test error, %", *(split.table for split in splits))
for name, model in MODELS.items():
    scores = (model.fit(s.X_train, s.y_train).score(s.X_test, s.y_test) for s in splits)
    show(name, *(f"{100 * (1 - score):.1f}" for score in scores))

split = next(split for split in splits if split.table == "magic")
show("Learning rate", *ROUNDS, "Best", "At round")
for rate in (1.0, 0.3, 0.1, 0.03):
    model = AdaBoostClassifier(
        algorithm="logit",
        max_depth=3,
        learning_rate=rate,
        n_estimators=ROUNDS[-1],
        probability="sklearn",  # calibrating the last round would distort the earlier ones
    ).fit(split.X_train, split.y_train)
    signs, stages = 1 - 2 * split.y_test, model.staged_decision_function(split.X_test)
    losses = np.array([np.logaddexp(0, signs * stage).mean() for stage in stages])
    figures = (f"{loss:.3f}" for loss in (*losses[np.subtract(ROUNDS, 1)], losses.min()))
    show(rate, *figures, losses.argmin() + 1)
