import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    f1_score,
    get_scorer,
    log_loss,
    make_scorer,
)

import adastack
from adastack import AutoBoostClassifier, AutoStackClassifier
from adastack.validation import thresholds

SETTINGS = {"cv": 3, "n_jobs": 1, "random_state": 0}


def loans(n_rows, intercept=-4.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    is_bad = random.random(n_rows) < expit(intercept + 1.5 * X[:, 0] + 0.5 * X[:, 1])
    return X, np.where(is_bad, "bad", "good"), np.exp(X[:, 2] / 2)


def grades(n_rows, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice(3, n_rows, p=[0.85, 0.1, 0.05])
    return np.eye(3)[y] + random.normal(size=(n_rows, 3)), y


F1_OF_BAD = make_scorer(f1_score, pos_label="bad")


@pytest.mark.parametrize(
    ("n_rows", "intercept", "n_tables", "tolerance"),
    [(300, -3, 5, 0.06), (300, 0, 2, 0.04), (6_000, -4, 6, 0.04)],
)
def test_the_score_is_that_of_new_rows(n_rows, intercept, n_tables, tolerance):
    X_new, y_new, weights_new = loans(20_000, intercept, seed=99)
    gaps = []
    for seed in range(n_tables):
        model = AutoBoostClassifier(scoring=F1_OF_BAD, **SETTINGS)
        model.fit(*loans(n_rows, intercept, seed))
        on_new_rows = F1_OF_BAD(model, X_new, y_new, sample_weight=weights_new)
        assert on_new_rows > 0.25
        gaps.append(model.cv_score_ - on_new_rows)
    assert abs(np.mean(gaps)) < tolerance


def test_no_row_is_judged_by_a_threshold_that_saw_it(quick, monkeypatch):
    seen = []

    def spy(scorer, raw):
        seen.append(set(raw[:, 0].round(9)))
        return 0.9 + 0.02 * len(seen)

    monkeypatch.setattr(thresholds, "tune_threshold", spy)
    X, y, _ = loans(600)
    folds = [(np.flatnonzero(np.arange(600) % 3 != k), np.arange(k, 600, 3)) for k in range(3)]
    model = AutoBoostClassifier(scoring=F1_OF_BAD, cv=folds).fit(X, y)
    good = model.oof_predictions_[:, 1]
    for number, (_, test) in enumerate(folds, 1):
        own = set(np.log(good / (1 - good))[test].round(9))
        assert own & seen[0]
        assert not own & seen[number]
        assert (model.oof_labels_[test] == (good[test] >= 0.92 + 0.02 * number)).all()
    assert model.cv_score_ == f1_score(y, model.classes_[model.oof_labels_], pos_label="bad")


@pytest.mark.parametrize("kind", [AutoBoostClassifier, AutoStackClassifier])
def test_tuning_leaves_the_probabilities_and_judges_every_member(kind, quick):
    X, y, _ = loans(600)
    tuned, plain = kind(scoring=F1_OF_BAD, **SETTINGS).fit(X, y), kind(**SETTINGS).fit(X, y)
    assert (tuned.predict_proba(X) == plain.predict_proba(X)).all()
    assert plain.threshold_ == 0.5 < tuned.threshold_
    assert np.median(tuned.leaderboard_["score"]) > 0.15


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_brier_score"])
def test_other_scores_keep_one_half(scoring, quick):
    X, y, _ = loans(300)
    assert AutoBoostClassifier(scoring=scoring, **SETTINGS).fit(X, y == "bad").threshold_ == 0.5


def test_recall_alone_is_not_tuned_for(quick):
    X, y, _ = loans(300)
    with pytest.warns(UserWarning, match="stays at 0.5") as caught:
        model = AutoBoostClassifier(scoring="recall", **SETTINGS).fit(X, y == "bad")
    assert (model.threshold_, caught[0].filename) == (0.5, __file__)


@pytest.mark.parametrize("threshold", [0, 0.1, 1, (9, 1)])
def test_a_number_fixes_it(threshold, quick):
    X, y, _ = loans(300)
    model = AutoBoostClassifier(scoring="recall", threshold=threshold, **SETTINGS)
    model.fit(X, is_bad := y == "bad")
    assert model.threshold_ == (0.1 if threshold == (9, 1) else threshold)
    assert (model.predict(X) == (model.predict_proba(X)[:, 1] >= model.threshold_)).all()
    assert model.cv_score_ == np.mean(model.oof_predictions_[is_bad, 1] >= model.threshold_)


@pytest.mark.parametrize("threshold", [0.2, [1, 2], [1, 0, 1], 1.5, "best", [[1, 2, 3]]])
def test_an_unsuitable_threshold_is_refused(threshold):
    with pytest.raises(ValueError, match="threshold"):
        AutoBoostClassifier(threshold=threshold).fit(*grades(100))


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "f1_macro"])
def test_each_of_many_classes_gets_a_threshold(scoring):
    model = AutoBoostClassifier(scoring=scoring, **SETTINGS).fit(*grades(1_500))
    new_rows, score = grades(20_000, seed=1), get_scorer(scoring)
    tuned = score(model, *new_rows)
    assert model.threshold_.sum() == pytest.approx(1)
    assert model.cv_score_ == pytest.approx(tuned, abs=0.05)
    model.threshold_ = 0.5
    assert tuned > score(model, *new_rows) + 0.04


@pytest.mark.parametrize("kind", [AutoBoostClassifier, AutoStackClassifier])
@pytest.mark.parametrize("table", [loans, grades])
def test_the_threshold_travels_with_the_model(kind, table, quick, tmp_path):
    X, y = table(300)[:2]
    model = kind(scoring="balanced_accuracy", **SETTINGS).fit(X, y)
    expected = model.predict(X)
    assert (expected != model.classes_[model.predict_proba(X).argmax(axis=1)]).any()
    adastack.save(model, tmp_path / "model")
    for copy in adastack.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (copy.predict(X) == expected).all()
        assert (copy.oof_labels_ == model.oof_labels_).all()
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(adastack.to_onnx(model, dtype=float).SerializeToString())
    assert (session.run(["label"], {"X": X})[0] == expected).all()


def test_class_weights_move_the_model_and_not_the_scores(quick):
    X, y, weights = loans(600)
    model = AutoBoostClassifier(class_weight={"bad": 4}, **SETTINGS).fit(X, y, weights)
    by_rows = AutoBoostClassifier(**SETTINGS).fit(X, y, weights * np.where(y == "bad", 4, 1))
    assert model.predict_proba(X) == pytest.approx(by_rows.predict_proba(X))
    expected = log_loss(y, model.oof_predictions_, sample_weight=weights)
    assert -model.cv_score_ == pytest.approx(expected)


def test_a_tuned_threshold_allows_for_class_weights():
    X, y, _ = loans(1_500)
    X_new, y_new, _ = loans(10_000, seed=1)
    balanced = AutoBoostClassifier(class_weight="balanced", **SETTINGS).fit(X, y)
    assert balanced_accuracy_score(y_new, balanced.predict(X_new)) > 0.72
    tuned = clone(balanced).set_params(scoring=F1_OF_BAD).fit(X, y)
    assert F1_OF_BAD(tuned, X_new, y_new) > F1_OF_BAD(balanced, X_new, y_new) + 0.03


def test_a_class_of_no_weight_is_still_scored(quick):
    X, y = grades(300)
    model = AutoBoostClassifier(class_weight={2: 0}, scoring="accuracy", **SETTINGS).fit(X, y)
    assert 2 not in model.predict(X)
    assert model.cv_score_ == np.mean(model.oof_labels_ == y)


def test_average_precision_by_name_is_of_the_rarer_of_two_words():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.where(X.sum(axis=1) > 1.5, "bad", "good")
    model = AutoBoostClassifier(scoring="average_precision", additive=True, cv=2).fit(X, y)
    expected = average_precision_score(y == "bad", model.oof_predictions_[:, 0])
    assert model.cv_score_ == pytest.approx(expected)
