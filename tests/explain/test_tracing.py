import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AdaBoostRegressor, AutoBoostClassifier
from adastack.explain import NotExplainableError, trace

PATIENTS = pl.DataFrame(
    {
        "chest pain": ["yes", "no", "yes", "yes", "no", "no", "yes", "yes"],
        "blocked arteries": ["yes", "yes", "no", "yes", "yes", "yes", "no", "yes"],
        "weight": [205, 180, 210, 167, 156, 125, 168, 172],
    }
)
DISEASE = ["yes"] * 4 + ["no"] * 4


def test_the_eight_patients():
    first = trace(AdaBoostClassifier(), PATIENTS, DISEASE)[0]
    gini = {"weight": 0.2, "chest pain": 7 / 15, "blocked arteries": 0.5}
    assert first.gini == pytest.approx(gini)
    assert str(first.learner) == "if weight <= 176 then no else yes"
    assert (first.error, first.say) == pytest.approx((1 / 8, np.log(7) / 2))
    assert np.flatnonzero(first.wrong).tolist() == [3]
    assert_allclose(first.weights_before, 1 / 8)
    assert first.weights_scaled[3] == pytest.approx(0.33, abs=1e-3)
    assert_allclose(first.weights_after, [1 / 14] * 3 + [1 / 2] + [1 / 14] * 4)
    assert first.ranges is first.drawn is None
    assert "3     0.125   wrong   0.3307         0.5" in repr(first)


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(),
        AdaBoostClassifier(max_bins=8, min_samples_leaf=30, monotonic_cst={"age": -1}),
        AdaBoostClassifier(sampling="resample"),
        AdaBoostClassifier(sampling="balanced"),
        AdaBoostClassifier(subsample=0.5, algorithm="SAMME.R"),
        AdaBoostClassifier(algorithm="gentle", class_weight="balanced"),
        AdaBoostClassifier(early_stopping=True, n_iter_no_change=1),
        AdaBoostRegressor(),
    ],
    ids=repr,
)
def test_it_watches_the_real_fit(titanic, model):
    model = clone(model).set_params(n_estimators=6, random_state=0)
    rounds = trace(model, *titanic)
    assert not hasattr(model, "ensemble_")
    model.fit(*titanic)
    assert len(rounds) == model.n_estimators_
    assert_array_equal(rounds.model.ensemble_.threshold, model.ensemble_.threshold)
    assert_allclose(rounds.weights.sum(axis=1), 1)
    for each in rounds:
        assert each.learner.impurity == pytest.approx(min(each.gini.values()), rel=1e-6)
        if each.wrong is not None:
            assert each.weights_before[each.wrong].sum() == pytest.approx(each.error)
        if each.weights_scaled is not None:
            assert_allclose(each.weights_scaled / each.weights_scaled.sum(), each.weights_after)
    assert "more rows" in repr(rounds[-1])


def test_each_features_gini_is_that_of_scikit_learns_stump():
    X, y = load_iris(return_X_y=True)
    last = trace(AdaBoostClassifier(n_estimators=4), X, y, np.arange(150) % 3 + 1)[-1]
    for position in range(4):
        tree = DecisionTreeClassifier(max_depth=1).fit(X[:, [position]], y, last.weights_before)
        gini = tree.tree_.impurity[1:] @ tree.tree_.weighted_n_node_samples[1:]
        assert last.gini[f"x{position}"] == pytest.approx(gini)


def test_the_drawn_rows_are_those_that_the_ranges_pick():
    model = AdaBoostClassifier(n_estimators=2, sampling="resample", random_state=0)
    stream = np.random.RandomState(0)
    for each in trace(model, PATIENTS, DISEASE):
        stream.randint(2**31 - 1)  # the learner's seed
        assert_allclose(each.ranges, np.cumsum(each.weights_before))
        picked = each.ranges.searchsorted(stream.random_sample(8), "right")
        assert_array_equal(each.drawn, np.sort(picked))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_total_say_counts_the_votes(n_classes):
    X, y = (part[-50 * n_classes :] for part in load_iris(return_X_y=True))
    rounds = trace(AdaBoostClassifier(n_estimators=7), X, y)
    model = rounds.model
    votes = [tree.predict(X)[:, None] == model.classes_ for tree in model.estimators_]
    expected = np.tensordot([each.say for each in rounds], votes, 1)
    assert_allclose(rounds.total_say(X), expected, atol=1e-12)


def test_another_learner():
    model = AdaBoostClassifier(KNeighborsClassifier(), n_estimators=2, sampling="resample")
    rounds = trace(model.set_params(random_state=0), *load_iris(return_X_y=True))
    assert rounds[0].gini == {}
    assert len(rounds[0].drawn) == 150
    assert "KNeighborsClassifier" in repr(rounds)


def test_missing_values_in_words():
    rounds = trace(AdaBoostClassifier(), [[1], [None], [5], [6]], [0, 0, 1, 1])
    assert rounds[0].learner.question == "x0 <= 3 or missing"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostClassifier(algorithm="logit"), "no row weights"),
        (AdaBoostClassifier(algorithm="gentle"), "one class at a time"),
        (AutoBoostClassifier(), "not one run"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(NotExplainableError, match=message):
        trace(model, *load_iris(return_X_y=True))


def test_the_limit():
    with pytest.raises(ValueError, match="take fewer"):
        trace(AdaBoostClassifier(n_estimators=10**8), PATIENTS, DISEASE)
