"""A search as a member: its own folds, and its candidates' validation rows."""

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from stacking.spies import FITS, Spy, numbered, numbers
from xgboost import XGBClassifier

from adastack import AdaBoostRegressor, StackingClassifier, StackingRegressor, load, save

random = np.random.default_rng(0)
GROUPS = np.repeat(np.arange(60), 5)
COPIES = random.normal(size=(60, 4))[GROUPS]
X = COPIES + random.normal(0, 0.01, COPIES.shape)
NOISE = random.normal(size=60)[GROUPS]  # which only a leak could predict
BOOSTER = AdaBoostRegressor(algorithm="gradient", learning_rate=0.2, random_state=0)


def fitted(member, X=X, **fit_params):
    return StackingRegressor([("search", member)], Ridge(), cv=2).fit(X, NOISE, **fit_params)


@pytest.mark.parametrize(
    ("rows", "groups"), [(X, GROUPS), (COPIES, None)], ids=["groups", "copies"]
)
def test_default_folds_keep_groups_and_copies_whole(rows, groups):
    order = np.random.default_rng(0).permutation(len(X))
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 50]}, cv=3)
    rows, y, groups = rows[order], NOISE[order], None if groups is None else groups[order]
    assert clone(search).fit(rows, y).best_params_ == {"n_neighbors": 1}  # the leak is there
    (member,) = StackingRegressor([("knn", search)], cv=2).fit(rows, y, groups=groups).estimators_
    assert (member.best_params_, member.cv) == ({"n_neighbors": 50}, 3)


def test_each_candidate_gets_the_groups_and_weights_of_its_rows():
    rows, y = numbered(24)
    search = GridSearchCV(Spy(), {"tag": ["one", "other"]}, cv=5)
    stack = StackingRegressor([("spy", search)], Ridge(), cv=2)
    stack.fit(rows, y, sample_weight=y + 1, groups=y.astype(int) % 4)
    assert len(FITS) == (2 * 4 + 1) + 2 * (2 * 2 + 1)  # as many folds as there are groups
    for spy in FITS:
        assert_array_equal(spy.groups_, spy.y_ % 4)
        assert_array_equal(spy.weights_, np.add(numbers(spy.X_), 1))
        assert set(np.bincount(spy.groups_)) <= {0, 6}


@pytest.mark.parametrize(
    "member",
    [
        GridSearchCV(BOOSTER, {"early_stopping": [True]}, cv=2, n_jobs=2),
        HalvingGridSearchCV(BOOSTER, {"early_stopping": [True]}, cv=2, min_resources=150),
        make_pipeline(
            StandardScaler(),
            RandomizedSearchCV(BOOSTER, {"early_stopping": [True]}, n_iter=1, cv=2),
        ),
        GridSearchCV(
            make_pipeline(StandardScaler(), BOOSTER),
            {"adaboostregressor__early_stopping": [True]},
            cv=2,
        ),
    ],
    ids=["search", "halving", "in a pipeline", "of a pipeline"],
)
def test_a_booster_in_a_search_stops_on_whole_groups(member):
    with parallel_config(backend="threading"):
        model = fitted(member, groups=GROUPS).estimators_[0]
    while not isinstance(model, AdaBoostRegressor):
        model = model.best_estimator_ if hasattr(model, "best_estimator_") else model[-1]
    expected = clone(BOOSTER).set_params(early_stopping=True)
    assert model.n_estimators_ == expected.fit(X, NOISE, groups=GROUPS).n_estimators_
    assert model.n_estimators_ < expected.fit(X, NOISE).n_estimators_ / 2


@pytest.mark.parametrize("is_routed", [False, True])
def test_another_library_s_booster_in_a_search_gets_validation_rows(is_routed):
    booster = XGBClassifier(n_estimators=5, early_stopping_rounds=2, n_jobs=1)
    search = GridSearchCV(booster, {"max_depth": [1, 2]}, cv=2, scoring="neg_log_loss")
    with config_context(enable_metadata_routing=is_routed):
        stack = StackingClassifier([("xgb", search)], cv=2).fit(X, NOISE > 0)
    assert stack.estimators_[0].best_estimator_.evals_result()["validation_0"]["logloss"]


def test_the_fitted_search_holds_only_the_user_s_objects(tmp_path):
    stack = fitted(GridSearchCV(BOOSTER, {"n_estimators": [2]}, cv=2), groups=GROUPS)
    (search,) = stack.estimators_
    assert type(search.estimator) is type(search.best_estimator_) is AdaBoostRegressor
    save(stack, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model", trusted=["sklearn"]).predict(X), stack.predict(X))
