import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack.explain import NotExplainableError, reasons, scorecard, trace

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meets(cell, condition):
    if pd.isna(cell) or condition == "missing":
        return pd.isna(cell) and condition == "missing"
    if isinstance(cell, str):
        return cell in condition.split(", ")
    limits = map(str.split, condition.split(" and "))
    return all(SIGNS[sign](cell, float(limit)) for sign, limit in limits)


def test_a_pencil_reproduces_the_prediction(titanic):
    X, y = titanic
    model = AdaBoostClassifier(algorithm="logit", learning_rate=0.5, n_estimators=80).fit(X, y)
    card = scorecard(model)
    lines = card.table.rows()
    totals = [
        card.start + sum(points for name, condition, points in lines if meets(row[name], condition))
        for row in X.to_dict("records")
    ]
    assert_allclose(card.points(X), totals)
    exact = 600 + 20 * (model.decision_function(X) / np.log(2) - np.log2(50))
    assert np.abs(exact - totals).max() <= card.rounding_error <= 8 * 0.05
    is_clear = np.abs(exact - card.cutoff) > card.rounding_error
    assert_array_equal(np.greater(totals, card.cutoff)[is_clear], model.predict(X)[is_clear])


@pytest.mark.parametrize("positive", [0, 1])
def test_the_scaling(titanic, positive):
    X, y = titanic
    model = AdaBoostClassifier().fit(X, y)
    scaling = {"base_points": 100, "base_odds": 3, "points_to_double": 15}
    card = scorecard(model, positive=positive, decimals=9, **scaling)
    assert_allclose(card.probability([100, 115]), [3 / 4, 6 / 7])
    assert_allclose(card.probability(card.points(X)), model.predict_proba(X)[:, positive])
    assert card.table.group_by("feature").min()["points"].max() == 0
    assert f"the prediction is {positive}" in " ".join(repr(card).split())


@pytest.mark.parametrize("positive", [0, 1])
def test_each_line_has_its_rows_and_their_rate(titanic, positive):
    X, y = titanic
    model = AdaBoostClassifier(algorithm="logit").fit(X, y)
    card = scorecard(model, X, y, positive=positive)
    assert card.table[:, :3].equals(scorecard(model, X, positive=positive).table)
    for name, condition, _, n_rows, rate in card.table.rows():
        own = y[[meets(cell, condition) for cell in X[name]]]
        assert n_rows == len(own)
        assert rate == (pytest.approx(np.mean(own == positive)) if n_rows else None)
    assert repr(card).splitlines()[1].split()[2:] == ["1,309", f"{np.mean(y == positive):.1%}"]


def test_a_rating_table_has_each_line_s_exposure_and_mean():
    X = pd.DataFrame({"area": ["town", "town", "farm", "farm"]})
    claims, exposure = np.array([3, 1, 1, 0]), np.array([1, 0.25, 2, 2])
    model = AdaBoostRegressor(algorithm="gradient", loss="poisson", max_depth=1)
    model.fit(X, claims / exposure, exposure)
    table = scorecard(model, X, claims / exposure, sample_weight=exposure).table
    assert table.select("condition", "rows", "weight", "mean").rows() == [
        ("farm", 2, 4, 0.25),
        ("town", 2, 1.25, 3.2),
        ("missing", 0, 0, None),
    ]


def test_levels_with_equal_points_share_a_line_however_many():
    names = [f"the shop number {number}" for number in range(20)] + ["a, b", "missing"]
    X, y = pd.DataFrame({"shop": names * 4}), [0, 1] * 44
    card = scorecard(AdaBoostClassifier(n_estimators=1).fit(X, y), X, y)
    assert card.table["rows"].to_list() == [44, 44, 0]
    assert max(map(len, repr(card).splitlines())) <= 100
    assert all(name in repr(card) for name in [*names, '"a, b"', '"missing"'])


@pytest.mark.parametrize("positive", [0, 1])
def test_the_cutoff_follows_the_model_s_threshold(titanic, positive):
    X, y = titanic
    model = AdaBoostClassifier().fit(X, y)
    model.threshold_ = 0.2
    card = scorecard(model, positive=positive, decimals=9)
    predicted = model.predict_proba(X)[:, 1] >= 0.2
    assert_array_equal(card.points(X) > card.cutoff, predicted == positive)
    assert_allclose(card.probability(card.points(X)), model.predict_proba(X)[:, positive])


def test_bad_arguments():
    X = [[0], [1], [2]]
    with pytest.raises(NotExplainableError, match=r"two classes.*shape_functions"):
        scorecard(AdaBoostClassifier().fit(X, [0, 1, 2]))
    model = AdaBoostClassifier().fit(X, ["a", "b", "b"])
    for name, value in {"positive": "c", "base_odds": 0, "points_to_double": np.nan}.items():
        with pytest.raises(ValueError, match=name):
            scorecard(model, **{name: value})
    with pytest.raises(ValueError, match="both X and y"):
        scorecard(model, y=["a", "b", "b"])


GRADES = ["AAA", "AA", "A", "BB", "B", "C", "never seen"]


def graded(n_rows=600):
    random = np.random.default_rng(0)
    codes = random.integers(0, 6, n_rows)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, GRADES, ordered=True)})
    return X, (random.random(n_rows) < np.array([0.1, 0.3, 0.2, 0.5, 0.8, 0.7])[codes]) * 1


def listed(card):
    return ", ".join(card.table["condition"]).split(", ")


def test_a_constrained_category_is_listed_in_its_order():
    X, y = graded()
    model = AdaBoostClassifier(algorithm="logit", monotonic_cst={"grade": 1}).fit(X, y)
    card = scorecard(model, decimals=6)
    assert listed(card) == [*GRADES, "missing"]
    assert card.table["points"][:-1].is_sorted()
    assert card.table["condition"][-2] == "B, C, never seen"
    rows = pd.DataFrame({"grade": [*GRADES, "new", None]})
    assert_allclose(card.probability(card.points(rows)), model.predict_proba(rows)[:, 1], 1e-6)
    assert reasons(model, rows, towards=1)["value_1"].to_list()[:6:5] == [None, "C"]
    rounds = trace(AdaBoostClassifier(n_estimators=1, monotonic_cst={"grade": 1}), X, y)
    safe = np.array(GRADES)[rounds.model.predict(rows[:7]) == 0]
    assert rounds[0].learner.question == f"grade is {', '.join(safe)}"


def test_any_ordered_category_in_x_is_listed_in_its_order():
    X, y = graded()
    model = AdaBoostClassifier(algorithm="logit").fit(X, y)
    assert listed(scorecard(model, X)) == [*GRADES[:-1], "missing"]
    assert listed(scorecard(model))[:3] == ["AAA", "A", "AA"]


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("offset", [-1.5, 1.5])
def test_the_card_follows_a_calibration_s_offset(offset, positive):
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = AdaBoostClassifier().fit(X[:, :2], (X.sum(axis=1) > 0) * 1)
    model.probability_offset_ = np.array([offset])
    card = scorecard(model, positive=positive, decimals=6)
    points, chances = card.points(X[:, :2]), model.predict_proba(X[:, :2])[:, positive]
    assert card.probability(points) == pytest.approx(chances, abs=1e-5)
    assert ((points > card.cutoff) == (model.predict(X[:, :2]) == positive)).all()
