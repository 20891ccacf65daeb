import sys
from copy import deepcopy
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import RegressorMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from stacking.spies import FITS, numbered, numbers

from adastack import StackingClassifier, StackingRegressor, out_of_fold
from adastack._utils.threads import thread_limit
from adastack.model.members import FoldModel
from adastack.validation.data import Data
from adastack.validation.fitting.fit import fit_model


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_catboost_may_have_lists_and_dicts_as_parameters(in_pipeline):
    booster = pytest.importorskip("catboost").CatBoostClassifier(
        iterations=3,
        cat_features=["town"],
        class_weights={"no": 1, "yes": 2},
        silent=True,
        allow_writing_files=False,
    )
    member = make_pipeline("passthrough", booster) if in_pipeline else booster
    X, y = pd.DataFrame({"town": ["a", "b"] * 10}), ["no", "yes"] * 10
    assert StackingClassifier([("cat", member)], cv=2).fit(X, y).score(X, y) == 1
    assert not booster.is_fitted()
    assert booster.get_params()["class_weights"] == {"no": 1, "yes": 2}


ROWS, CODES = make_classification(120, 4, flip_y=0.2, random_state=0)
WORDS = np.array(["no", "yes"])[CODES]


def catboost(**settings):
    fixed = {"iterations": 40, "depth": 2, "silent": True, "allow_writing_files": False}
    return pytest.importorskip("catboost").CatBoostClassifier(**fixed | settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"class_weights": {"yes": 4, "no": 1}},
        {"class_names": ["yes", "no"], "class_weights": [4, 1]},
        {"class_names": ["yes", "no"], "scale_pos_weight": 0.25},
    ],
)
def test_weights_stay_with_their_class_in_any_order(settings):
    found, expected = (
        out_of_fold(catboost(thread_count=1, **each), ROWS, WORDS, cv=2)[0]
        for each in (settings, {"class_weights": [1, 4]})
    )
    assert_allclose(found, expected, atol=1e-5)


def test_autostack_reads_the_classes_in_their_order():
    member = catboost(class_weights={"yes": 2, "no": 1}, thread_count=1)
    model, seen = fit_model(member, Data.checked(ROWS, WORDS, classify=True))
    probabilities = FoldModel(model, None, seen, np.zeros(1)).predict(ROWS, 2)
    assert (probabilities.argmax(axis=1) == CODES).mean() > 0.7


@pytest.mark.parametrize(
    "settings", [{"use_best_model": True}, {"od_type": "Iter"}, {"od_pval": 0.01}, {"od_wait": 2}]
)
def test_each_way_to_stop_early_in_a_nested_stack_with_categories(settings):
    X = pd.DataFrame({"x": ROWS[:, 0], "town": ["a", "b"] * 60})
    member = catboost(iterations=3, cat_features=["town"], thread_count=1, **settings)
    inner = StackingClassifier([("cat", member)], cv=2)
    stack = StackingClassifier([("inner", inner)], cv=2).fit(X, WORDS, np.linspace(1, 2, 120))
    assert "validation" in stack.estimators_[0].estimators_[0].evals_result_
    assert not member.is_fitted()


@pytest.mark.parametrize("settings", [{}, {"thread_count": 7}])
def test_a_fitted_catboost_has_the_users_threads(settings):
    member = catboost(iterations=2, **settings)
    with joblib.parallel_config(backend="threading"), thread_limit(2):
        stack = StackingClassifier([("cat", member)], cv=2, n_jobs=2).fit(ROWS, WORDS)
    assert stack.estimators_[0].get_params() == member.get_params()


class StandIn(RegressorMixin):
    """The habits of CatBoost that a stack must allow for, where it is not installed."""

    __module__ = "catboost.core"

    def __init__(self, **params):
        self._init_params, self.used = params, []

    def __sklearn_tags__(self):
        return Ridge().__sklearn_tags__()

    def get_params(self, deep=True):
        return deepcopy(self._init_params)

    def is_fitted(self):
        return bool(self.used)

    def fit(self, X, y, sample_weight=None, eval_set=None):
        self.used.append(self._init_params.get("thread_count"))
        FITS.append((self, numbers(X), sample_weight, eval_set))
        return self

    def predict(self, X, thread_count=-1):
        self.used.append(thread_count)
        return X[:, 0]


@pytest.mark.parametrize("routing", [False, True])
def test_a_stand_in_gets_a_weighted_pool_and_its_share_of_threads(routing, monkeypatch):
    library = SimpleNamespace(Pool=lambda X, y, **options: {"rows": numbers(X), **options})
    monkeypatch.setitem(sys.modules, "catboost", library)
    X, y = numbered(30)
    with (
        config_context(enable_metadata_routing=routing),
        joblib.parallel_config(backend="threading"),
        thread_limit(2),
    ):
        other = Ridge().set_fit_request(sample_weight=True) if routing else Ridge()
        member = StandIn(od_type="Iter", cat_features=[0])
        stack = StackingRegressor([("cat", member), ("other", other)], cv=2, n_jobs=2, refit=False)
        stack.fit(X, y, sample_weight=y + 1)
    assert len(FITS) == 2
    for model, rows, weights, pool in FITS:
        assert model.used == [1, 1]
        assert model.get_params() == member.get_params() == {"od_type": "Iter", "cat_features": [0]}
        assert (list(weights - 1), list(pool["weight"] - 1)) == (rows, pool["rows"])
        assert len({*rows, *pool["rows"]}) == 15
        assert pool["cat_features"] == [0]
