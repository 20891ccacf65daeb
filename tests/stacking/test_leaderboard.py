import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context, metrics
from sklearn.datasets import load_diabetes, load_iris, make_multilabel_classification
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor

from adastack import AdaBoostRegressor, load, save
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


def two_species():
    X, y = (part[50:] for part in load_iris(return_X_y=True))
    return X[:, :2], np.where(y == 1, "versicolor", "virginica")


def share_right(model, X, y):
    return np.mean(model.predict(X) == y)


def test_each_scorer_gets_a_column_and_the_first_ranks(tmp_path):
    X, y = two_species()
    scoring = {
        "auc": "roc_auc",
        "recall": metrics.make_scorer(metrics.recall_score, pos_label="versicolor"),
        "log": "neg_log_loss",
        "own": share_right,
    }
    members = {"bayes": GaussianNB(), "ridge": RidgeClassifier()}
    stack = StackingClassifier(list(members.items()), scoring=scoring).fit(X, y)
    board = stack.leaderboard_
    assert board["score"] == board["auc"] == sorted(board["auc"], reverse=True)
    for row in board:
        member, is_bayes = members[row["member"]], row["member"] == "bayes"
        labels = cross_val_predict(member, X, y)
        output = cross_val_predict(
            member, X, y, method="predict_proba" if is_bayes else "decision_function"
        )
        expected = {
            "auc": metrics.roc_auc_score(y, output[:, 1] if is_bayes else output),
            "recall": metrics.recall_score(y, labels, pos_label="versicolor"),
            "log": -metrics.log_loss(y, output) if is_bayes else np.nan,
            "own": np.mean(labels == y),
        }
        assert {name: row[name] for name in scoring} == pytest.approx(expected, nan_ok=True)
    save(stack.set_params(scoring=["f1"]), tmp_path / "model")
    assert load(tmp_path / "model").leaderboard_["auc"] == board["auc"]


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_scorer_is_weighted_and_skips_uncovered_rows(is_routed):
    X, y = load_diabetes(return_X_y=True)
    weights, scoring = np.linspace(1, 5, len(y)), ["neg_mean_absolute_error", "neg_max_error"]
    with config_context(enable_metadata_routing=is_routed):
        ridge = Ridge().set_fit_request(sample_weight=True) if is_routed else Ridge()
        folds = TimeSeriesSplit(2, test_size=100)
        stack = StackingRegressor([("ridge", ridge)], cv=folds, scoring=scoring)
        (row,) = stack.fit(X, y, sample_weight=weights).leaderboard_
    errors = np.abs(y - stack.oof_predictions_[:, 0])[-200:]
    assert row["score"] == pytest.approx(-np.average(errors, weights=weights[-200:]))
    assert row["neg_max_error"] == pytest.approx(-errors.max())


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_scorers_take_many_classes_and_many_labels(is_multilabel):
    X, y = load_iris(return_X_y=True)
    if is_multilabel:
        X, y = make_multilabel_classification(n_classes=3, random_state=0)
    member, auc = KNeighborsClassifier(), "roc_auc" if is_multilabel else "roc_auc_ovr"
    stack = StackingClassifier([("knn", member)], member, scoring=("f1_macro", auc)).fit(X, y)
    (row,) = stack.leaderboard_
    labels = cross_val_predict(member, X, y)
    assert row["f1_macro"] == pytest.approx(metrics.f1_score(y, labels, average="macro"))
    area = metrics.roc_auc_score(y, stack.oof_predictions_, multi_class="ovr")
    assert row[auc] == pytest.approx(area)


def test_a_scorer_that_fails_warns_and_the_stack_is_fitted():
    stack = StackingClassifier([("bayes", GaussianNB())], scoring="f1")
    with pytest.warns(UserWarning, match="'score' is NaN for 'bayes'.*multiclass"):
        stack.fit(*load_iris(return_X_y=True))
    assert np.isnan(stack.leaderboard_[0]["score"])


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("auc", "not a valid scoring"),
        (metrics.f1_score, "make_scorer"),
        ([], "list of names"),
        ([share_right], "dict from column names"),
        ({"seconds": "f1"}, "has already"),
    ],
)
def test_a_wrong_scoring_is_refused_before_any_fit(scoring, message):
    with pytest.raises(ValueError, match=message):
        StackingClassifier([("bayes", GaussianNB())], scoring=scoring).fit(None, None)


def test_a_notebook_shows_the_members_and_the_final_model():
    stack = StackingClassifier([("bayes", GaussianNB()), ("out", "drop")])
    for page in stack._repr_html_(), stack.fit(*two_species())._repr_html_():
        for name in "bayes", "final_estimator":
            assert f"<label>{name}</label>" in page
        assert ">LogisticRegression<" in page
    assert "StackingRegressor" in StackingRegressor([])._repr_html_()
