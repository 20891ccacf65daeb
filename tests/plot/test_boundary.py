import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_moons

from adastack import AdaBoostClassifier, AdaBoostRegressor, StackingClassifier
from adastack.explain import NotExplainableError
from adastack.plot import decision_boundary


def plane(ax):
    """The centre of each cell of the plane, and its prediction."""
    mesh = ax.collections[0]
    corners = mesh.get_coordinates()
    return ((corners[:-1, :-1] + corners[1:, 1:]) / 2).reshape(-1, 2), mesh.get_array().ravel()


def test_each_panel_shows_its_round():
    X, y = make_moons(100, noise=0.2, random_state=0)
    model = AdaBoostClassifier(n_estimators=9).fit(X, y)
    axes = decision_boundary(model, X, y, rounds=[1, 9])
    for ax, n_rounds in zip(axes, [1, 9], strict=True):
        centres, shown = plane(ax)
        assert_array_equal(shown, list(model.staged_predict(np.asarray(centres)))[n_rounds - 1])
    assert axes[0].get_title() == "after 1 round"
    assert not axes[0].texts  # no other feature is held


def test_other_features_are_held_at_their_median(ax):
    X = np.random.default_rng(0).integers(0, 9, (101, 3))
    model = AdaBoostRegressor(n_estimators=5, random_state=0).fit(X, X.sum(axis=1))
    assert decision_boundary(model, X, features=(2, 0), ax=ax) is ax
    centres, shown = plane(ax)
    rows = np.column_stack([centres[:, 1], np.full(len(shown), np.median(X[:, 1])), centres[:, 0]])
    assert_array_equal(shown, model.predict(np.asarray(rows)))
    assert ax.texts[0].get_text() == f"Other features are held: x1 = {np.median(X[:, 1]):g}"


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_categories_and_dates_through_a_stack(convert, ax):
    days = np.datetime64("2024-01-01", "ms") + np.arange(40) * 86_400_000
    X = convert({"n": range(40), "kind": ["a", "b"] * 20, "sold": days})
    y = ["no", "yes"] * 20
    stack = StackingClassifier([("boost", AdaBoostClassifier())], cv=2).fit(X, y)
    decision_boundary(stack, X, y, features=["kind", "sold"], ax=ax)
    centres, shown = plane(ax)
    levels = np.array([text.get_text() for text in ax.get_xticklabels()])
    assert_array_equal(shown, levels[centres[:, 0].astype(int)] == "b")
    assert "Feb" in [text.get_text() for text in ax.get_yticklabels()]
    with pytest.raises(NotExplainableError, match="no rounds"):
        decision_boundary(stack, X, rounds=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": ("x0", "age")}, "no feature 'age'"),
        ({"features": (0, "x0")}, "two different"),
        ({"rounds": [2]}, "from 1 to the model's 1"),
    ],
)
def test_bad_arguments(arguments, message):
    X = [[0, 0], [1, 1]]
    with pytest.raises(ValueError, match=message):
        decision_boundary(AdaBoostClassifier().fit(X, [0, 1]), X, **arguments)
