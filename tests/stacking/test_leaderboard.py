import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

from adastack import AdaBoostRegressor
from adastack.stacking import (
    Leaderboard,
    NonNegativeRegressor,
    StackingClassifier,
    StackingRegressor,
)

ROWS = [{"member": "forest", "rmse": 0.123456}, {"member": "knn", "rmse": 123456.7}]


def test_it_prints_as_a_table_and_converts_to_frames():
    board = Leaderboard(ROWS)
    assert str(board).splitlines() == ["member    rmse", "forest  0.1235", "knn     123457"]
    assert pd.DataFrame(board).to_dict("records") == pl.DataFrame(board).to_dicts() == ROWS
    assert board["member"] == ["forest", "knn"]


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two classes"])
@pytest.mark.parametrize("method", ["auto", "predict"])
def test_class_scores_are_scikit_learns(method, first_row):
    X, y = (part[first_row:] for part in load_iris(return_X_y=True))
    members = {"ridge": RidgeClassifier(), "bayes": GaussianNB()}
    stack = StackingClassifier(list(members.items()), stack_method=method).fit(X, y)
    assert stack.leaderboard_["score"] == sorted(stack.leaderboard_["score"], reverse=True)
    for row in stack.leaderboard_:
        member, loss = members[row["member"]], np.nan
        if (row["member"], method) == ("bayes", "auto"):
            loss = metrics.log_loss(y, cross_val_predict(member, X, y, method="predict_proba"))
        assert row["score"] == pytest.approx(np.mean(cross_val_predict(member, X, y) == y))
        assert row["log_loss"] == pytest.approx(loss, nan_ok=True)
        assert row["seconds"] > 0


def test_regression_scores_are_weighted_and_skip_uncovered_rows():
    X, y = load_diabetes(return_X_y=True)
    weights = np.linspace(1, 5, len(y))
    stack = StackingRegressor([("ridge", Ridge())], cv=TimeSeriesSplit(2, test_size=100))
    (row,) = stack.fit(X, y, sample_weight=weights).leaderboard_
    covered = y[-200:], stack.oof_predictions_[-200:]
    for name, metric in ("score", metrics.r2_score), ("rmse", metrics.root_mean_squared_error):
        assert row[name] == pytest.approx(metric(*covered, sample_weight=weights[-200:]))


def test_no_reported_score_shows_skill_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    members = [("mean", DummyRegressor()), ("ridge", Ridge())]
    stack = StackingRegressor(members, DecisionTreeRegressor(), cv=LeaveOneOut()).fit(X, y)
    assert max(stack.leaderboard_["score"]) < 0

    def cross_validated(final):
        return metrics.r2_score(y, cross_val_predict(final, stack.oof_predictions_, y))

    assert cross_validated(DecisionTreeRegressor(random_state=0)) > 0.9  # the trap is there
    assert cross_validated(NonNegativeRegressor()) < 0


def test_a_member_fitted_beforehand_on_more_classes_gets_no_score():
    X, y = np.arange(30.0)[:, None], np.arange(30) // 10
    stack = StackingClassifier([("bayes", GaussianNB().fit(X, y))], cv="prefit")
    assert np.isnan(stack.fit(X[:20], y[:20]).leaderboard_[0]["score"])


def test_several_quantiles_are_a_column_each_and_are_scored_at_their_middle():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    y = X[:, 0] + rng.normal(size=400)
    member = AdaBoostRegressor(algorithm="gradient", loss="quantile", quantile=[0.1, 0.9])
    stack = StackingRegressor([("band", member)], cv=2).fit(X, y)
    assert stack.oof_names_ == ["stackingregressor_band0", "stackingregressor_band1"]
    assert stack.transform(X).shape == (400, 2)
    middle = stack.oof_predictions_.mean(axis=1)
    assert stack.leaderboard_["score"] == pytest.approx([metrics.r2_score(y, middle)])
