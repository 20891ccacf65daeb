"""`callbacks` and `history_`, on all four plain boosters."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, log_loss, mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    load,
    save,
)
from adastack.boosting import history

random = np.random.default_rng(0)
X = random.normal(size=(600, 4))
VALUES = X[:, 0] * 2 + X[:, 1] * X[:, 2] + random.normal(size=600)
TRAIN, VALID = slice(400), slice(400, None)
MODELS = [
    AdaBoostClassifier(max_depth=4),
    AdaBoostClassifier(algorithm="gentle"),
    AdaBoostClassifier(algorithm="logit", probability="sklearn"),
    AdaBoostRegressor(),
    AdaBoostRegressor(KNeighborsRegressor()),
    AdaBoostRegressor(algorithm="gradient"),
    GradientBoostingClassifier(subsample=0.5),
    GradientBoostingRegressor(),
]


@pytest.fixture(params=MODELS, ids=str)
def model(request):
    return clone(request.param).set_params(n_estimators=8, random_state=0)


def target_of(model):
    return np.digitize(VALUES, [-1, 1]) if is_classifier(model) else VALUES


def fit(model, weights=None):
    y, weights = target_of(model), np.ones(len(X)) if weights is None else weights
    validation = {"X_val": X[VALID], "y_val": y[VALID], "sample_weight_val": weights[VALID]}
    return model.fit(X[TRAIN], y[TRAIN], weights[TRAIN], **validation)


def stop_at_three(number, scores):
    return number == 3


def test_callbacks_see_the_history_once_and_leave_the_model_alone(model):
    seen = []
    plain = clone(model).fit(X[TRAIN], target_of(model)[TRAIN], np.ones(400))
    fit(model.set_params(callbacks=[lambda n, scores: seen.append({"round": n, **scores}) or 1]))
    assert [row["round"] for row in seen] == list(range(1, 9))  # the proxy model calls none
    assert {name: [row[name] for row in seen] for name in seen[0]} == model.history_
    assert {"training_loss", "validation_loss"} < model.history_.keys()
    method = "predict_proba" if is_classifier(model) else "predict"
    assert_allclose(getattr(model, method)(X), getattr(plain, method)(X), atol=1e-9)
    for name, values in plain.history_.items():
        assert_allclose(values, model.history_[name])


@pytest.mark.parametrize("model", [*MODELS[2:6], MODELS[7]], ids=str, indirect=True)
def test_the_losses_are_those_of_the_stages(model):
    y, weights = target_of(model), np.random.default_rng(0).integers(0, 3, len(X))
    fit(model.set_params(callbacks=[]), weights)
    stages, loss = model.staged_predict, mean_squared_error
    if is_classifier(model):
        stages, loss = model.staged_predict_proba, log_loss
    for name, rows in ("training_loss", TRAIN), ("validation_loss", VALID):
        expected = [loss(y[rows], each, sample_weight=weights[rows]) for each in stages(X[rows])]
        assert_allclose(model.history_[name], expected)


def test_votes_are_scored_by_their_log_loss_at_the_best_scale():
    y = VALUES > 0
    model = AdaBoostClassifier(n_estimators=8, callbacks=[]).fit(X, y)
    margins = model.decision_function(X) * np.where(y, 1, -1)
    best = minimize_scalar(lambda scale: np.logaddexp(0, -scale * margins).mean())
    assert model.history_["training_loss"][-1] == pytest.approx(best.fun, rel=0.02)


def test_a_large_table_s_training_loss_comes_from_a_sample(monkeypatch):
    model = AdaBoostRegressor(n_estimators=3, random_state=0, callbacks=[])
    exact = model.fit(X, VALUES).history_["training_loss"]
    monkeypatch.setattr(history, "SCORED_ROWS", 300)
    sampled = model.fit(X, VALUES).history_["training_loss"]
    assert sampled != exact
    assert_allclose(sampled, exact, rtol=0.2)


def test_true_stops_the_fit_also_after_clone_and_pickle(model):
    model = pickle.loads(pickle.dumps(clone(model.set_params(callbacks=[stop_at_three]))))
    model = pickle.loads(pickle.dumps(fit(model)))
    assert (model.n_estimators_, model.stop_reason_) == (3, "callback")
    assert {len(values) for values in model.history_.values()} == {3}


def test_a_warm_start_calls_back_for_new_rounds_alone(model):
    numbers = []
    expected = fit(clone(model).set_params(callbacks=[])).history_
    fit(model.set_params(n_estimators=5, warm_start=True, callbacks=[]))
    fit(model.set_params(n_estimators=8, callbacks=[lambda number, _: numbers.append(number)]))
    assert numbers == [6, 7, 8]
    for name, values in expected.items():
        assert_allclose(model.history_[name], values)


def test_early_stopping_records_the_rounds_past_the_best_under_its_scorer():
    y = target_of(MODELS[0])
    model = fit(AdaBoostClassifier(early_stopping=True, scoring="accuracy", n_iter_no_change=3))
    assert list(model.history_) == ["round", "estimator_error", "validation_score"]
    assert {len(values) for values in model.history_.values()} == {model.n_estimators_ + 3}
    accuracy = accuracy_score(y[VALID], model.predict(X[VALID]))
    assert max(model.history_["validation_score"]) == pytest.approx(accuracy)


def test_a_first_learner_that_is_useless_is_the_whole_history():
    model = AdaBoostRegressor(callbacks=[stop_at_three], sampling="reweight")
    assert model.fit(np.ones((4, 1)), [0, 0, 1, 1]).history_ == {
        "round": [1],
        "estimator_error": [1.0],
    }


def test_a_file_keeps_the_history_and_leaves_the_callbacks_out(model, tmp_path):
    fit(model.set_params(callbacks=[lambda number, scores: None]))
    save(make_pipeline(model), tmp_path / "model")
    (loaded,) = load(tmp_path / "model", trusted=["sklearn"])
    assert (loaded.callbacks, loaded.history_) == (None, model.history_)
    assert len(model.callbacks) == 1
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("callbacks", [stop_at_three, ["print"]])
def test_callbacks_must_be_a_list_of_callables(callbacks):
    with pytest.raises(ValueError, match=r"'callbacks' parameter.*list of callables"):
        GradientBoostingRegressor(callbacks=callbacks).fit(X, VALUES)
