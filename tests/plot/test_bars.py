import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes, load_iris
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    AutoStackRegressor,
    StackingClassifier,
    StackingRegressor,
    explain,
)
from adastack.explain import NotExplainableError
from adastack.plot import importances, leaderboard, member_correlation, member_weights
from adastack.stacking import NonNegativeRegressor


def bars(ax):
    names = [text.get_text() for text in ax.get_yticklabels()]
    return dict(zip(names, (bar.get_width() for bar in ax.patches), strict=True))


@pytest.fixture(scope="module")
def stack():
    members = [("mean", DummyRegressor()), ("ridge", Ridge()), ("boost", AdaBoostRegressor())]
    return StackingRegressor(members, NonNegativeRegressor()).fit(*load_diabetes(return_X_y=True))


def test_importances(titanic, ax):
    model = AdaBoostClassifier().fit(*titanic)
    expected = dict(explain.importances(model).table.head(3).rows())
    assert bars(importances(model, top=3, ax=ax)) == expected
    assert ax.get_title("left") == "The first 3 of 7 features"


def test_the_leaderboard(stack, ax):
    assert_allclose(leaderboard(stack, ax=ax).lines[0].get_xdata(), stack.leaderboard_["score"])
    assert "R²" in ax.get_xlabel()


def test_weights(stack):
    expected = dict(zip(stack.member_names_, stack.final_estimator_.weights_, strict=True))
    assert bars(member_weights(stack)) == expected


def test_correlation(stack):
    drawn = member_correlation(stack).images[0].get_array()
    assert_allclose(drawn, np.corrcoef(stack.oof_predictions_.T))


def test_the_correlation_of_an_automatic_stack():
    twins = [("ridge", Ridge()), ("twin", Ridge())]
    model = AutoStackRegressor(extra_estimators=twins, cv=2, random_state=0)
    X, y = load_diabetes(return_X_y=True)
    drawn = member_correlation(model.fit(X[:80], y[:80])).images[0].get_array()
    ridge, twin = (model.leaderboard_["model"].index(name) for name, _ in twins)
    assert drawn[ridge, twin] == pytest.approx(1)
    assert drawn[ridge].min() < 0.99


def test_members_with_a_column_for_each_class():
    members = [("m", GaussianNB()), ("m1", AdaBoostClassifier())]
    stack = StackingClassifier(members).fit(*load_iris(return_X_y=True))
    sizes = np.abs(stack.final_estimator_.coef_)
    assert bars(member_weights(stack)) == {"m": sizes[:, :3].mean(), "m1": sizes[:, 3:].mean()}
    assert 0.8 < member_correlation(stack).images[0].get_array()[0, 1] < 1


@pytest.mark.parametrize("draw", [leaderboard, member_weights, member_correlation])
def test_a_booster_has_no_members(draw):
    with pytest.raises(NotExplainableError, match="no members"):
        draw(AdaBoostClassifier().fit([[0], [1]], [0, 1]))
