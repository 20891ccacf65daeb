"""Columns with more than 255 levels, through the plain boosters and all that reads them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from onnx_sessions import assert_agrees
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeRegressor

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingRegressor,
    explain,
    load,
    plot,
    save,
)

N_SHOPS, N_ROWS = 1_000, 8_000
random = np.random.default_rng(0)
SHOP, PRICE = random.integers(N_SHOPS, size=2 * N_ROWS), random.normal(size=2 * N_ROWS)
NOISE = random.normal(size=2 * N_ROWS)
VALUES = 3 * random.normal(size=N_SHOPS)[SHOP] + PRICE + NOISE
TABLE = pd.DataFrame({"shop": [f"s{code}" for code in SHOP], "price": PRICE})
TABLE.loc[[5, N_ROWS], "shop"], TABLE.loc[N_ROWS + 1, "shop"] = None, "new"
X, NEW, y, y_new = TABLE[:N_ROWS], TABLE[N_ROWS:], VALUES[:N_ROWS], VALUES[N_ROWS:]
FEW = NEW[:300]


@pytest.fixture(scope="module")
def model():
    return GradientBoostingRegressor(n_estimators=150, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def stumps():
    return AdaBoostClassifier(algorithm="logit", n_estimators=30, random_state=0).fit(X, y > 0)


def test_every_shop_is_learned(model):
    assert model.score(NEW, y_new) > 1 - NOISE.var() / y_new.var() - 0.04


def test_a_column_of_noise_costs_almost_nothing():
    scores = [
        GradientBoostingRegressor(random_state=0)
        .fit(X[columns], (PRICE + NOISE)[:N_ROWS])
        .score(NEW[columns], (PRICE + NOISE)[N_ROWS:])
        for columns in (["price"], ["shop", "price"])
    ]
    assert scores[1] > scores[0] - 0.015


def test_calibration_holds_on_new_rows():
    model = AdaBoostClassifier(n_estimators=100, max_depth=2, random_state=0).fit(X, y > 0)
    log_odds = np.diff(model.predict_log_proba(NEW))[:, 0]
    losses = [log_loss(y_new > 0, 1 / (1 + np.exp(-k * log_odds))) for k in (0.5, 1, 2)]
    assert losses[1] == min(losses) < 0.55


def test_a_saved_model_resumes_as_one_fit(model, tmp_path):
    first = clone(model).set_params(n_estimators=20, warm_start=True).fit(X, y)
    save(first, tmp_path / "model")
    resumed = load(tmp_path / "model").set_params(n_estimators=150).fit(X, y)
    assert_allclose(resumed.predict(NEW), model.predict(NEW), atol=1e-9)


def test_another_column_can_be_monotonic_and_features_drawn():
    model = GradientBoostingRegressor(monotonic_cst={"price": 1}, max_features=1, random_state=0)
    model.set_params(n_iter_no_change=5, learning_rate=0.3).fit(X, y)
    assert (model.predict(NEW.assign(price=NEW["price"] + 0.1)) >= model.predict(NEW)).all()
    assert model.score(NEW, y_new) > 0.8


def test_trees_speak_of_whole_columns(model):
    trees = model.estimators_[:20, 0]
    steps = np.diff(list(model.staged_predict(NEW))[:20], axis=0)
    assert_allclose([0.1 * tree.predict(NEW) for tree in trees[1:]], steps, atol=1e-9)
    assert_array_equal(model.apply(FEW)[:, :20].T, [tree.apply(FEW) for tree in trees])
    known = NEW[NEW["shop"].isin(model.schema_.columns[0].categories)]
    assert {tree.n_features_in_ for tree in trees} == {2}
    assert {tree.tree_.feature[0] for tree in trees} == {0, 1}
    for tree in (tree for tree in trees if tree.tree_.feature[0] == 0):
        goes_left = tree.decision_path(known).toarray()[:, tree.tree_.children_left[0]]
        assert_array_equal(goes_left, known["shop"].isin(tree.left_categories_[0]))


def test_other_learners_get_one_feature_a_column():
    learner = DecisionTreeRegressor(max_depth=2, max_features=1)
    assert AdaBoostRegressor(learner, n_estimators=1).fit(X, y)[0].n_features_in_ == 2
    model = GradientBoostingRegressor(init=learner, n_estimators=1).fit(X, y)
    assert (model.init_.n_features_in_, len(model.predict(NEW))) == (2, N_ROWS)


def test_the_column_gets_the_credit(model):
    assert_allclose(model.feature_importances_, [0.9, 0.1], atol=0.05)
    assert list(explain.importances(model).features) == ["shop", "price"]
    values = explain.contributions(model, FEW)
    assert values.shape == (len(FEW), 3)
    assert_allclose(values.sum(axis=1), model.predict(FEW), atol=1e-9)
    reasons = explain.reasons(model, FEW, top=1)
    is_shop = (reasons["reason_1"] == "shop").to_numpy()
    assert_array_equal(
        reasons["value_1"].to_numpy()[is_shop], FEW["shop"].fillna("missing")[is_shop]
    )


def test_a_shape_and_a_scorecard_list_every_level_once(stumps):
    shapes = explain.shape_functions(stumps)
    assert set(shapes) <= {"shop", "price"}
    shape, levels = shapes["shop"], stumps.schema_.columns[0].categories
    assert shape.formatter.column.categories == levels
    rows = pd.DataFrame({"shop": [*levels, None], "price": 0.0})
    expected = explain.contributions(stumps, rows, scale="log_odds")[:, 0]
    assert_allclose(np.append(shape.values, shape.missing), expected, atol=1e-9)
    card = explain.scorecard(stumps, X, decimals=8)
    assert_allclose(card.probability(card.points(NEW)), stumps.predict_proba(NEW)[:, 1], atol=1e-7)


def test_a_trace_states_each_rule_for_the_whole_column():
    rounds = explain.trace(AdaBoostClassifier(n_estimators=8, random_state=0), X, y > 0)
    n_checked = 0
    for each in rounds:
        assert set(each.candidates) == {"shop", "price"}
        assert each.candidates[each.learner.feature].question == each.learner.question
        if each.learner.feature == "shop":
            listed = each.learner.condition.removeprefix("is ")
            meets = X["shop"].isin(listed.removeprefix("not ").split(", "))
            meets ^= listed.startswith("not ")
            answers = np.where(meets, each.learner.yes.answer, each.learner.no.answer)
            assert_array_equal(answers != (y > 0), each.wrong)
            n_checked += 1
    assert n_checked > 4


def test_plots_draw_the_column_once(stumps, model):
    last = stumps.schema_.columns[0].categories[-3:]
    rows = X[X["shop"].isin(last)]
    for fitted in stumps, model:
        (ax,) = plot.shapes(fitted, rows, features=["shop"], ax=Figure().subplots())
        assert {label.get_text() for label in ax.get_xticklabels()} == set(last)
    ax = plot.decision_boundary(model, rows, ax=Figure().subplots())
    assert {label.get_text() for label in ax.get_xticklabels()} == set(last)


@pytest.mark.parametrize("as_array", [False, True])
def test_onnx_agrees(model, as_array):
    rows = FEW
    if as_array:
        rows = np.column_stack([SHOP, PRICE]).astype(np.float32)
        model = clone(model).set_params(n_estimators=20, categorical_features=[0])
        model.fit(rows[:N_ROWS], y)
    assert_agrees(model, rows)
