import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from adastack import AdaBoostClassifier
from adastack.explain import NotExplainableError, contributions, shape_functions
from adastack.plot import shapes


def test_stumps_are_drawn_as_their_steps(titanic):
    X, y = titanic
    model = AdaBoostClassifier().fit(X, y)
    age, sex, fare = shapes(model, X, features=["age", "sex", "fare"])
    expected = shape_functions(model, X)
    values, edges, _ = age.patches[0].get_data()
    assert_allclose(values, expected["age"].values[:, 0])
    assert_allclose(edges[1:-1], expected["age"].edges)
    assert_allclose(age.lines[-1].get_ydata(), expected["age"].missing)
    assert [text.get_text() for text in sex.get_xticklabels()] == ["male", "female"]
    assert_allclose(
        [bar.get_height() for bar in sex.patches], np.sort(expected["sex"].values[:, 0])
    )
    assert fare.texts[0].get_text() == "not used"
    assert age.get_ylim() == sex.get_ylim()


def test_the_leading_features_fill_the_axes_given(titanic, ax):
    assert shapes(AdaBoostClassifier().fit(*titanic), ax=ax).tolist() == [ax]
    assert ax.get_title() == "sex"


def test_deep_trees_are_drawn_as_their_contributions(ax):
    X, y = load_iris(return_X_y=True)
    model = AdaBoostClassifier(max_depth=2).fit(X, y)
    shapes(model, X, features=[3], ax=ax)
    values = contributions(model, X, scale="log_odds")[:, 3]
    drawn = ax.collections[0].get_offsets()
    assert_allclose(np.sort(drawn[:, 1]), np.sort(values - values.mean(axis=0), None), atol=1e-9)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1", "2"]
    with pytest.raises(NotExplainableError, match="Pass X"):
        shapes(model)


def test_too_few_axes(titanic, ax):
    with pytest.raises(ValueError, match="2 panels, but ax holds 1"):
        shapes(AdaBoostClassifier().fit(*titanic), features=["age", "sex"], ax=ax)


@pytest.mark.parametrize("max_depth", [1, 2])
def test_a_long_tail_does_not_squeeze_most_rows_into_a_line(ax, max_depth):
    random = np.random.default_rng(0)
    X = random.random((500, 2)) * np.where(random.random((500, 1)) < 0.1, 5_000, 1)
    model = AdaBoostClassifier(max_depth=max_depth).fit(X, (X[:, 0] > 0.5) & (X[:, 1] > 0.1))
    shapes(model, X, features=[0], ax=ax)
    ticks = {text.get_text(): text.get_position()[0] for text in ax.get_xticklabels()}
    assert list(ticks) == ["0", "1", "10", "100", "1000"]
    assert ticks["1"] - ticks["0"] > 0.1 * np.ptp(ax.get_xlim())


@pytest.mark.parametrize("max_depth", [1, 2])
@pytest.mark.parametrize("constraint", [None, {"size": -1}])
def test_ordered_levels_are_drawn_in_their_order(ax, max_depth, constraint):
    sizes = ["S", "M", "L", "XL"]
    X = pl.DataFrame({"size": pl.Series(sizes * 30, dtype=pl.Enum(sizes)), "n": range(120)})
    y = X["size"].is_in(["S", "M"]) & (X["n"] > 20)
    model = AdaBoostClassifier(max_depth=max_depth, monotonic_cst=constraint).fit(X, y)
    shapes(model, X, features=["size"], ax=ax)
    assert [text.get_text() for text in ax.get_xticklabels()] == sizes


@pytest.mark.parametrize("max_depth", [1, 2])
def test_the_first_class_s_log_odds_mirror_the_second_s(max_depth):
    X, y = np.arange(40.0).reshape(20, 2), ["good"] * 15 + ["bad"] * 5
    model = AdaBoostClassifier(max_depth=max_depth, algorithm="logit", n_estimators=3).fit(X, y)
    good, bad = (shapes(model, X, features=[0], positive=label)[0] for label in (None, "bad"))
    assert bad.get_ylabel() == "log-odds of bad"
    assert bad.dataLim.y1 == pytest.approx(-good.dataLim.y0)
    assert bad.dataLim.y1 > good.dataLim.y1
