import operator

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adastack import AdaBoostClassifier
from adastack.explain import NotExplainableError, scorecard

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


def test_bad_arguments():
    X = [[0], [1], [2]]
    with pytest.raises(NotExplainableError, match=r"two classes.*shape_functions"):
        scorecard(AdaBoostClassifier().fit(X, [0, 1, 2]))
    model = AdaBoostClassifier().fit(X, ["a", "b", "b"])
    for name, value in {"positive": "c", "base_odds": 0, "points_to_double": np.nan}.items():
        with pytest.raises(ValueError, match=name):
            scorecard(model, **{name: value})
