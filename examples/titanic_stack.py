"""The classic competition stack on Titanic: five members, their votes as features, XGBoost on top.

Needs the `xgboost` extra. Run it with `python examples/titanic_stack.py`.
"""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from adastack import AdaBoostClassifier, GradientBoostingClassifier, StackingClassifier

FOLDS = KFold(5, shuffle=True, random_state=0)


def read_passengers():
    """Return X_train, X_test, y_train and y_test. Missing ages and fares are still NaN."""
    passengers = pl.read_csv(Path(__file__).with_name("titanic.csv"), infer_schema_length=None)
    X = passengers.select(
        "pclass",
        "age",
        "parch",
        "fare",
        female=pl.col("sex") == "female",
        family=pl.col("sibsp") + pl.col("parch") + 1,
        alone=pl.col("sibsp") + pl.col("parch") == 0,
        port=pl.col("embarked").replace_strict({"S": 0, "C": 1, "Q": 2}, default=None),
    ).cast(pl.Float64)
    y = passengers["survived"].to_numpy()
    return train_test_split(X.to_numpy(), y, stratify=y, random_state=42)


def make_members(n_trees):
    """Each member fills in missing values itself, so that no fold learns from its test rows."""
    trees = {"n_estimators": n_trees, "random_state": 0}
    steps = {
        "extra_trees": [ExtraTreesClassifier(max_depth=8, min_samples_leaf=2, **trees)],
        "random_forest": [RandomForestClassifier(max_depth=6, min_samples_leaf=2, **trees)],
        "adaboost": [AdaBoostClassifier(learning_rate=0.75, **trees)],
        "gradient_boosting": [GradientBoostingClassifier(min_samples_leaf=2, **trees)],
        "svc": [StandardScaler(), SVC()],
    }
    return [
        (name, make_pipeline(SimpleImputer(strategy="median"), *rest))
        for name, rest in steps.items()
    ]


def make_stack(n_trees=200):
    return StackingClassifier(
        make_members(n_trees),
        XGBClassifier(n_estimators=n_trees, max_depth=4, gamma=0.9, subsample=0.8, random_state=0),
        cv=FOLDS,
        stack_method="predict",  # class labels as the features
        refit=False,  # new rows get the mean of the fold models' labels
    )


def main(n_trees=200):
    X_train, X_test, y_train, y_test = read_passengers()
    stack = make_stack(n_trees).fit(X_train, y_train)
    print("The members, out of fold:", stack.leaderboard_, sep="\n")
    print("\nCorrelation of their predictions:")
    print(np.corrcoef(stack.oof_predictions_, rowvar=False).round(2))
    print(f"\nTest accuracy of the stack: {stack.score(X_test, y_test):.3f}")


if __name__ == "__main__":
    main()
