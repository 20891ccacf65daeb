"""Saves a small model of each kind, with its predictions, for the test that they always load.

Run it after adding a kind. It writes the folder of the current format, and leaves existing fixtures
alone, since later releases must go on opening them; `--replace` is for fixtures that no release has
shipped.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import adastack
from adastack.stacking import NonNegativeRegressor

VERSION_1 = Path(__file__).parent / "fixtures"
FOLDER = VERSION_1 / "version2"
NUMBERS = ["size", "count"]
DERIVED = ["shop", "aisle", "debt", "income", "remark"]
ORDERED_AND_ZONED = ["gaps", "colour", "day"]
N_ROWS, N_CHECKED = 60, 12


def make_table():
    """Return a frame with every kind of column, and a target for each task. It never changes."""
    random = np.random.RandomState(0)
    size, count = random.rand(N_ROWS), random.randint(5, size=N_ROWS)
    colour = random.choice(["red", "green", "青"], N_ROWS)
    frame = pd.DataFrame(
        {
            "size": size,
            "count": count,
            "gaps": np.where(random.rand(N_ROWS) < 0.3, np.nan, size),
            "colour": colour,
            "day": np.datetime64("2020-01-01") + random.randint(99, size=N_ROWS),
        }
    )
    value = 2 * size + (colour == "red") + 0.1 * count + 0.3 * random.rand(N_ROWS)
    grade = np.array(["low", "mid", "top"])[np.digitize(value, [1.2, 2.1])]
    return frame, {"value": value, "binary": value > 1.6, "grade": grade}


def make_interacting_table():
    """Return a frame whose target needs a cross, a ratio and a text score. It never changes."""
    random = np.random.RandomState(0)
    shops, aisles = random.randint(8, size=(2, 800))
    debt, income = random.rand(2, 800)
    words = random.choice(["Fine", "最低"], 800)
    remarks = [f"{word}, no. {row}" for row, word in enumerate(words)]
    columns = [f"s{shop}" for shop in shops], pd.Categorical(aisles), debt, income, remarks
    value = random.randn(8, 8)[shops, aisles] + 2 * (debt > income) + (words == "Fine")
    return pd.DataFrame(dict(zip(DERIVED, columns, strict=True))), value


def booster(task, **settings):
    kind = adastack.AdaBoostRegressor if task == "value" else adastack.AdaBoostClassifier
    return kind(n_estimators=4, random_state=0, **settings)


def gradient(task, **settings):
    kind = "Regressor" if task == "value" else "Classifier"
    return getattr(adastack, f"GradientBoosting{kind}")(n_estimators=4, random_state=0, **settings)


def stack_classifier():
    members = [
        ("scaled", make_pipeline(StandardScaler(), booster("grade"))),
        ("tree", DecisionTreeClassifier(max_depth=2, random_state=0)),
    ]
    return adastack.StackingClassifier(members, cv=2)


def stack_regressor():
    inner = adastack.StackingRegressor([("boost", booster("value"))], Ridge(), cv=2)
    members = [("inner", inner), ("tree", DecisionTreeRegressor(max_depth=2, random_state=0))]
    return adastack.StackingRegressor(members, cv=2, refit=False)


def stack_of_forests():
    members = [
        ("forest", RandomForestRegressor(2, max_depth=2, random_state=0)),
        ("gradient", GradientBoostingRegressor(n_estimators=2, max_depth=2, random_state=0)),
    ]
    return adastack.StackingRegressor(members, NonNegativeRegressor(), cv=2)


def auto(name, **settings):
    return getattr(adastack, name)(cv=2, random_state=0, **settings)


# Name: the target, the columns (None for all) and a function that makes the estimator.
KINDS = {
    "adaboost_samme": ("binary", None, lambda: booster("binary")),
    "adaboost_samme_r": ("grade", None, lambda: booster("grade", algorithm="SAMME.R", max_depth=2)),
    "adaboost_gentle": ("grade", None, lambda: booster("grade", algorithm="gentle")),
    "adaboost_logit": ("grade", None, lambda: booster("grade", algorithm="logit", max_depth=2)),
    "adaboost_r2": ("value", None, lambda: booster("value")),
    "adaboost_gradient": ("value", None, lambda: booster("value", algorithm="gradient")),
    "adaboost_foreign": (
        "grade",
        NUMBERS,
        lambda: booster("grade", estimator=LogisticRegression()),
    ),
    "adaboost_poisson": (
        "value",
        None,
        lambda: booster("value", algorithm="gradient", loss="poisson"),
    ),
    "gradient_many_levels": ("value", ["shop"], lambda: gradient("value")),
    "gradient_classifier": ("grade", None, lambda: gradient("grade", subsample=0.5)),
    "gradient_exponential": ("binary", None, lambda: gradient("binary", loss="exponential")),
    "gradient_quantiles": (
        "value",
        None,
        lambda: gradient("value", loss="quantile", alpha=[0.1, 0.9]),
    ),
    "gradient_tweedie": ("value", None, lambda: gradient("value", loss="tweedie")),
    "stacking_classifier": ("grade", NUMBERS, stack_classifier),
    "stacking_regressor": ("value", NUMBERS, stack_regressor),
    "stacking_forests": ("value", NUMBERS, stack_of_forests),
    "autoboost_classifier": ("grade", None, lambda: auto("AutoBoostClassifier")),
    "autoboost_regressor": ("value", None, lambda: auto("AutoBoostRegressor")),
    "autoboost_derived": ("value", DERIVED, lambda: auto("AutoBoostRegressor")),
    "autoboost_ordered_and_zoned": (
        "value",
        ORDERED_AND_ZONED,
        lambda: auto("AutoBoostRegressor", monotonic_cst={"colour": 1}),
    ),
    "autostack_classifier": ("binary", None, lambda: auto("AutoStackClassifier")),
    "autostack_regressor": ("value", None, lambda: auto("AutoStackRegressor")),
    "autostack_extra": (
        "grade",
        NUMBERS,
        lambda: auto("AutoStackClassifier", extra_estimators=[("mine", LogisticRegression())]),
    ),
}


def rows_for(name):
    """Return the X and y of a kind of model."""
    task, columns, _ = KINDS[name]
    if columns == ["shop"]:  # two level blocks, and the checked rows are spread over them
        shops = np.arange(1_560) * 47 % 520
        return pd.DataFrame({"shop": shops.astype(str)}, dtype="category"), shops % 3 * 1.0
    if columns == DERIVED:
        return make_interacting_table()
    frame, targets = make_table()
    if columns == ORDERED_AND_ZONED:
        frame["colour"] = pd.Categorical(frame["colour"], ["green", "grey", "青", "red"], True)
        frame["day"] = frame["day"].dt.tz_localize("UTC").dt.tz_convert("America/Chicago")
    return frame[columns or frame.columns], targets[task]


def fit(name):
    return KINDS[name][2]().fit(*rows_for(name))


def thinned(model):
    """Keep a few trees of each part of an Auto model, which would otherwise take megabytes."""
    if not hasattr(model, "cv_score_"):
        return model
    name = "boosters_" if hasattr(model, "boosters_") else "ensemble_"
    setattr(model, name, getattr(model, name).take(slice(12)))
    if hasattr(model, "members_"):
        model.members_ = [
            replace(m, models=(_thinned_forest(m.models[0]),)) for m in model.members_
        ]
    return model


def _thinned_forest(model):
    forest = model.estimator
    if not hasattr(forest, "trees"):
        return model
    return replace(model, estimator=replace(forest, trees=forest.trees.take(slice(2))))


def predictions(model, name):
    rows = rows_for(name)[0][:N_CHECKED]
    methods = [method for method in ("predict", "predict_proba") if hasattr(model, method)]
    return {method: getattr(model, method)(rows).tolist() for method in methods}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the kinds to make; by default all")
    parser.add_argument("--replace", action="store_true", help="make existing fixtures again")
    arguments = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    for name in arguments.names or KINDS:
        path = FOLDER / f"{name}.adastack"
        if arguments.replace or not path.exists():
            model = thinned(fit(name))
            adastack.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(predictions(model, name)) + "\n")
            print(f"{path.name}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
