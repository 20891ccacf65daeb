import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC

import adastack
from adastack import AutoBoostClassifier, AutoStackClassifier, AutoStackRegressor

pytestmark = pytest.mark.filterwarnings("ignore::adastack.auto.LeftOutColumnsWarning")


def test_it_beats_boosters_where_trees_are_the_wrong_tool():
    X = np.random.default_rng(0).normal(size=(2_300, 8))
    y = X.sum(axis=1) > 0
    stack, boosters = (
        log_loss(y[300:], kind(cv=3, random_state=0).fit(X[:300], y[:300]).predict_proba(X[300:]))
        for kind in (AutoStackClassifier, AutoBoostClassifier)
    )
    assert stack < boosters / 2


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_raw_frame_is_learned_and_saved(shop, n_classes, quick, tmp_path):
    (X, y), (X_new, y_new) = shop(600, 1), shop(300, 2)
    if n_classes:
        y, y_new = (np.digitize(each, [0, 1.5][: n_classes - 1]).astype(str) for each in (y, y_new))
    model = (AutoStackClassifier if n_classes else AutoStackRegressor)(cv=2, random_state=0)
    assert model.fit(X, y).score(X_new, y_new) > 0.6
    assert model.members_
    adastack.save(model, tmp_path / "model")
    again = adastack.load(tmp_path / "model").predict(pl.from_pandas(X_new))
    assert_array_equal(again, model.predict(X_new))


def test_a_seed_gives_one_model_on_any_number_of_threads(quick):
    X, y = load_iris(return_X_y=True)
    one, two = (AutoStackClassifier(cv=2, random_state=0, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(one.predict_proba(X), two.predict_proba(X), atol=1e-6)


def test_pure_noise_shows_no_skill_even_with_a_mean_predictor(quick):
    skills = []
    for seed in range(4):
        X, y = np.split(np.random.default_rng(seed).normal(size=(60, 5)), [4], axis=1)
        model = AutoStackRegressor(extra_estimators=[("mean", DummyRegressor())], cv=5)
        skills.append(
            r2_score(y, model.set_params(random_state=0).fit(X, y[:, 0]).oof_predictions_)
        )
    assert np.mean(skills) < 0.01


def test_an_extra_estimator_gets_the_users_columns_and_target(shop, quick):
    X, _ = shop(200, 1)
    y = 1_000 + 50 * X["price"] ** 3
    columns = make_column_transformer((PolynomialFeatures(3), ["price"]))
    extras = [("cubic", make_pipeline(columns, LinearRegression()))]
    model = AutoStackRegressor(extra_estimators=extras, cv=TimeSeriesSplit(3)).fit(X, y)
    assert model.leaderboard_[0]["model"] == "cubic"
    assert_allclose(model.predict(X[X.columns[::-1]]), y, rtol=1e-4)


def test_twenty_weighted_rows_with_a_class_of_one(quick):
    X, y = load_iris(return_X_y=True)
    rows = [*range(10), *range(50, 59), 100]
    model = AutoStackClassifier(cv=4, random_state=0).fit(X[rows], y[rows], np.arange(20) % 5)
    assert model.score(X[:100], y[:100]) > 0.9
    assert not {"neighbours", "neural network"} & set(model.leaderboard_["model"])


def test_no_time_leaves_one_booster(titanic):
    model = AutoStackClassifier(time_limit=1e-9).fit(*titanic)
    assert len(model.leaderboard_) == 1
    assert model.score(*titanic) > 0.65


def test_ample_time_leaves_out_no_member(quick):
    X, y = load_iris(return_X_y=True)
    timed, free = (AutoStackClassifier(time_limit=limit, cv=2).fit(X, y) for limit in (1e6, None))
    assert set(timed.leaderboard_["model"]) == set(free.leaderboard_["model"])


@pytest.mark.parametrize(
    ("extras", "message"),
    [
        ([LinearSVC()], r"list of \(name, estimator\)"),
        ([("margin", LinearSVC())], "predict_proba"),
        ([("linear", LogisticRegression())], "another member is named"),
    ],
)
def test_a_bad_extra_estimator_is_named(extras, message):
    with pytest.raises(ValueError, match=message):
        AutoStackClassifier(extra_estimators=extras).fit(*load_iris(return_X_y=True))


class Reversed(LogisticRegression):
    """Keeps its classes in descending order."""

    def fit(self, X, y):
        super().fit(X, y)
        self.classes_ = self.classes_[::-1]
        return self

    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


def test_an_extra_member_may_order_its_classes_its_own_way():
    X = np.random.default_rng(0).normal(size=(200, 10))
    y = X.sum(axis=1) > 0
    model = AutoStackClassifier(extra_estimators=[("own", Reversed())], cv=2, random_state=0)
    assert "own" in [member.name for member in model.fit(X, y).members_]
    assert model.score(X, y) > 0.95
