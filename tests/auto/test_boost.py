import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, make_friedman1
from sklearn.metrics import log_loss, r2_score, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import adastack
from adastack import AutoBoostClassifier, AutoBoostRegressor
from adastack.auto import LeftOutColumnsWarning
from adastack.validation.splitters import plan

pytestmark = pytest.mark.filterwarnings("ignore::adastack.auto.LeftOutColumnsWarning")


def test_a_raw_frame_is_learned_and_its_score_foretold(shop, tmp_path):
    (X, y), (X_new, y_new) = shop(3_000, 1), shop(2_000, 2)
    model = AutoBoostRegressor(cv=3, random_state=0).fit(X, y)
    predictions = model.predict(X_new)
    error = root_mean_squared_error(y_new, predictions)
    assert error < 0.55  # it is 0.9 without the weekday, and 1 without the shop
    assert error < -model.cv_score_ < 1.3 * error
    importance = dict(zip(X, model.feature_importances_, strict=True))
    assert importance["receipt"] == importance["country"] == importance["note"] == 0
    assert model.n_features_in_ == X.shape[1]
    adastack.save(model, tmp_path / "model")
    assert_array_equal(adastack.load(tmp_path / "model").predict(X_new), predictions)


def test_titanic(titanic):
    X, y = titanic
    model = AutoBoostClassifier(random_state=0).fit(X, y)
    assert model.cv_score_ == pytest.approx(-log_loss(y, model.oof_predictions_))
    assert model.cv_score_ > -0.45
    assert model.leaderboard_["score"] == sorted(model.leaderboard_["score"], reverse=True)
    assert min(model.leaderboard_["weight"]) >= 0


def test_pure_noise_shows_no_skill():
    skills = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = np.column_stack([random.normal(size=(90, 8)), random.integers(0, 30, 90)])
        y = random.normal(size=90)
        model = AutoBoostRegressor(cv=5, categorical_features=[8], random_state=seed).fit(X, y)
        skills.append(r2_score(y, model.oof_predictions_))
    assert np.mean(skills) < 0


def test_a_seed_gives_one_model_on_any_number_of_threads(titanic, quick):
    X, y = titanic
    one, two, other = (
        AutoBoostClassifier(cv=3, random_state=seed, n_jobs=n_jobs).fit(X, y).predict_proba(X)
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_an_additive_model_is_a_sum_of_stumps():
    X, y = make_friedman1(400, random_state=0)
    model = AutoBoostRegressor(additive=True, cv=3, scoring="r2", random_state=0).fit(X, y)
    assert model.ensemble_.is_additive
    assert model.cv_score_ > 0.8


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_monotonic_constraints_hold(shop, scoring, quick):
    X, y = shop(500, 1)
    model = AutoBoostRegressor(monotonic_cst={"price": -1, "sold": 1}, cv=2, scoring=scoring)
    model.fit(X, y + np.sin(5 * X["price"]))
    for name, direction in model.monotonic_cst.items():
        rows = X.iloc[[0] * len(X)].assign(**{name: np.sort(X[name])})
        assert (direction * np.diff(model.predict(rows)) >= -1e-12).all()


def test_a_skewed_target_beats_the_constant():
    random = np.random.default_rng(0)
    X = random.normal(size=(5_750, 1))
    y = np.exp(X[:, 0] + 0.8 * random.normal(size=len(X)))
    model = AutoBoostRegressor(cv=3, random_state=0).fit(X[:750], y[:750])
    assert model.score(X[750:], y[750:]) > 0.15
    assert any(name.startswith("huber") for name in model.leaderboard_["model"])


def test_absolute_error_predicts_medians():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (600, 1))
    y = 3 * X[:, 0] + 100 * (random.random(600) < 0.1)
    model = AutoBoostRegressor(scoring="neg_mean_absolute_error", cv=2, random_state=0).fit(X, y)
    assert_allclose(model.predict([[0], [1]]), [0, 3], atol=0.3)


def test_scoring_gives_the_score(titanic, quick):
    X, y = titanic
    weights, labels = 1 + np.arange(len(y)) % 3, np.where(y, "yes", "no")
    model = AutoBoostClassifier(scoring="roc_auc", cv=3).fit(X, labels, weights)
    expected = roc_auc_score(y, model.oof_predictions_[:, 1], sample_weight=weights)
    assert model.cv_score_ == pytest.approx(expected)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_targets_unit_does_not_matter(scale, offset, quick):
    X, y = make_friedman1(100, random_state=0)
    plain, moved = (
        AutoBoostRegressor(cv=2, random_state=0).fit(X, target)
        for target in (y, y * scale + offset)
    )
    assert_allclose((moved.predict(X) - offset) / scale, plain.predict(X), rtol=0.02)
    assert moved.cv_score_ / scale == pytest.approx(plain.cv_score_, rel=0.02)


def test_rows_of_no_weight_are_not_learned(quick):
    X, y = make_friedman1(200, random_state=0)
    weights = np.arange(200) % 2
    one, other = (
        AutoBoostRegressor(cv=2, random_state=0).fit(X, np.where(weights, y, junk), weights)
        for junk in (0, 1e12)
    )
    assert_allclose(one.predict(X), other.predict(X))


def test_twenty_rows_with_a_class_of_one():
    X, y = load_iris(return_X_y=True)
    rows = [*range(10), *range(50, 59), 100]
    model = AutoBoostClassifier(random_state=0).fit(X[rows], y[rows])
    assert model.score(X[:100], y[:100]) > 0.9
    assert model.predict_proba(X).min() > 1e-6
    assert model.cv_score_ > -0.7


def test_constant_columns_give_the_prior():
    model = AutoBoostClassifier(cv=2).fit(np.ones((200, 2)), np.arange(200) % 4 == 0)
    assert_allclose(model.predict_proba([[1, 1], [0, 5]])[:, 1], 0.25, atol=0.01)


def test_a_sparse_matrix():
    X = sparse.random(300, 20, density=0.3, format="csr", random_state=0)
    y = X[:, 0].toarray()[:, 0] > 0
    assert AutoBoostClassifier(cv=2, random_state=0).fit(X, y).score(X.toarray(), y) > 0.98


def test_groups_are_scored_as_new(quick):
    random = np.random.default_rng(0)
    groups = np.arange(400) // 10
    X, y = random.normal(size=(40, 3))[groups], random.normal(size=40)[groups]
    X = np.column_stack([X, random.normal(size=400)])  # or they would be known for copies
    model = AutoBoostRegressor(scoring="r2", cv=4, random_state=0)
    assert model.fit(X, y).cv_score_ > 0.8
    assert model.fit(X, y, groups=groups).cv_score_ < 0.1


def test_a_time_series_is_tested_on_the_future_and_learned_whole():
    X = np.column_stack([np.arange(300), np.arange(300) % 2])
    y = 5 * X[:, 1] + 10.0 * (X[:, 0] >= 260)  # no fold trains on the step
    model = AutoBoostRegressor(cv=TimeSeriesSplit(3), random_state=0).fit(X, y)
    assert_array_equal(np.isnan(model.oof_predictions_), X[:, 0] < 75)
    assert_allclose(model.oof_predictions_[-2:], [0, 5], atol=0.5)
    assert_allclose(model.predict(X[-2:]), [10, 15], atol=1)


@pytest.mark.parametrize(
    ("cv", "n_tested"),
    [(RepeatedKFold(n_splits=2, n_repeats=2), 200), (ShuffleSplit(1, test_size=50), 50)],
)
def test_other_splitters(cv, n_tested, quick):
    X = np.arange(200.0)[:, None]
    model = AutoBoostRegressor(cv=cv, scoring="r2").fit(X, X[:, 0])
    assert np.isfinite(model.oof_predictions_).sum() == n_tested
    assert model.cv_score_ > 0.9


def test_a_large_table_has_one_fold(monkeypatch, quick):
    monkeypatch.setattr(plan, "MOST_ROWS_TO_CROSS_VALIDATE", 100)
    X, y = make_friedman1(500, random_state=0)
    model = AutoBoostRegressor().fit(X, y)
    assert model.n_folds_ == 1
    assert np.isfinite(model.oof_predictions_).sum() == 50


def test_no_time_still_gives_a_model(titanic):
    model = AutoBoostClassifier(time_limit=1e-9, random_state=0).fit(*titanic)
    assert model.ensemble_.n_trees == model.n_folds_
    assert model.score(*titanic) > 0.7


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"time_limit": 0}, [0, 1] * 3, "time_limit"),
        ({"cv": 1}, [0, 1] * 3, "'cv' parameter"),
        ({"scoring": "best"}, [0, 1] * 3, "scoring"),
        ({"scoring": "f1"}, [0, 1, 2] * 2, "multiclass"),
        ({"monotonic_cst": [1]}, [0, 1, 2] * 2, "more than two classes"),
        ({}, [1] * 6, "only one class"),
        ({}, range(1_001), "limit is 1,000"),
    ],
)
def test_bad_input_is_named(parameters, y, message):
    with pytest.raises(ValueError, match=message):
        AutoBoostClassifier(**parameters).fit(np.arange(len(y))[:, None], list(y))


def test_it_tells_which_columns_it_left_out(shop, quick):
    X, y = shop(300, 1)
    with pytest.warns(LeftOutColumnsWarning, match="'receipt': none of its values repeats") as told:
        model = AutoBoostRegressor(cv=2).fit(X, y)
    assert "country" not in str(told[0].message)
    assert told[0].filename == __file__
    assert list(model.left_out_) == ["receipt", "country", "note"]
    assert model.cv_method_ == "2 folds, shuffled"
    with pytest.raises(ValueError, match=r"No column is left.*'receipt'"):
        model.fit(X[["receipt", "country"]], y)


def test_thin_levels_that_matter_only_with_another_column():
    random = np.random.default_rng(0)
    shops, x = random.integers(0, 30, 2_000), random.normal(size=2_000)
    X, y = np.column_stack([shops, x]), np.where(shops % 2, x, -x)
    model = AutoBoostRegressor(categorical_features=[0], cv=2, random_state=0)
    assert model.fit(X[:900], y[:900]).score(X[900:], y[900:]) > 0.8


@pytest.mark.parametrize("kind", [AutoBoostClassifier, AutoBoostRegressor])
def test_late_trees_do_not_make_noise_important(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(1_000, 12))
    y = 60 * (X[:, 0] + X[:, 1] / 2) + random.logistic(size=len(X))
    model = kind(cv=2, random_state=0).fit(X, y > 0 if kind is AutoBoostClassifier else y)
    assert model.feature_importances_[2:].sum() < 0.1
