from itertools import product

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold

from adastack import (
    AutoBoostClassifier,
    AutoBoostRegressor,
    AutoStackRegressor,
    StackingRegressor,
    load,
    plot,
    save,
)
from adastack.auto.preparation.target_encoding import CategoricalColumn, EncodingTargets
from adastack.explain import contributions, importances, scorecard
from adastack.explain.frames import RowSample
from adastack.explain.training_rows import is_training_set, sample_as_new_rows

N_LEVELS = 600


def draw(n_rows, seed):
    """Most levels of `shop` and `noise` are rare, and only those of `shop` have an effect."""
    random = np.random.default_rng(seed)
    shop, noise = random.integers(0, N_LEVELS, (2, n_rows))
    size = random.normal(size=n_rows)
    effects = np.random.default_rng(9).normal(size=N_LEVELS)
    names = np.array([f"n{number}" for number in range(N_LEVELS)])
    X = pl.DataFrame({"size": size, "shop": names[shop], "noise": names[noise]})
    return X, size + effects[shop] + random.normal(size=n_rows)


def by_name(ranking):
    return dict(ranking.table.rows())


X, Y = draw(600, 0)
X_NEW, Y_NEW = draw(2_000, 1)


@pytest.fixture(scope="module")
def model():
    return AutoBoostRegressor(cv=3, text_features=[], random_state=0).fit(X, Y)


def test_a_booster_s_importances_are_those_on_new_rows(model):
    found, expected = by_name(importances(model, X)), by_name(importances(model, X_NEW))
    values = contributions(model, X)[:, 1]
    assert np.abs(values - values.mean()).mean() > 1.4 * expected["shop"]  # with own labels
    assert found["shop"] == pytest.approx(expected["shop"], rel=0.2)
    assert found["noise"] < 0.2 * found["size"]


def test_an_encoding_becomes_the_mean_of_its_rows_leave_one_out_encodings(model):
    feature = [each.name for each in model.schema_.features].index("shop (effect)")
    column, cells = CategoricalColumn.read(X, 1), sample_as_new_rows(model, X, 600).matrix

    def without(row):
        weights = 1.0 * (np.arange(len(Y)) != row)
        targets = EncodingTargets([""], Y[np.newaxis] / np.abs(Y).max(), weights)
        return column.derive(targets)[0].encodings[column.codes[row]]

    for code in range(20):
        rows = np.flatnonzero(column.codes == code)
        assert_allclose(cells[rows, feature], np.mean(list(map(without, rows))), atol=3e-4)


def test_other_rows_are_encoded_as_predict_encodes_them(model):
    for rows in X_NEW[:600], X[:300]:
        assert_array_equal(
            sample_as_new_rows(model, rows, 600).matrix, model.schema_.encode(rows, "")
        )


@pytest.mark.parametrize("additive", [False, True])
def test_rare_levels_are_not_drawn_as_missing(model, additive):
    if additive:
        model = AutoBoostRegressor(additive=True, cv=2, text_features=[], random_state=0).fit(X, Y)
    (ax,) = plot.shapes(model, X, features=["shop"], ax=Figure().subplots())
    names = {text.get_text() for text in ax.get_xticklabels()}
    assert names - {*X["shop"]} == {"any other" if additive else "all others"}
    assert min((X["shop"] == name).sum() for name in names & {*X["shop"]}) >= 3


def reviews(n_rows, seed):
    """Most words are rare, and only those of `text` have an effect."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=1_000)
    names = np.array(["".join(each) for each in product("abcdefghij", repeat=3)])
    words, size = random.integers(0, 1_000, (2, n_rows, 20)), random.normal(size=n_rows)
    text, noise = (list(map(" ".join, names[each].tolist())) for each in words)
    y = size + effects[words[0]].sum(axis=1) / 5 + random.normal(size=n_rows)
    return pl.DataFrame({"size": size, "text": text, "noise": noise}), y > 0


def test_text_is_as_important_on_the_training_rows_as_on_new_ones(tmp_path):
    (rows, y), (new, _) = reviews(800, 0), reviews(2_000, 1)
    model = AutoBoostClassifier(text_features=["text", "noise"], cv=2, random_state=0).fit(rows, y)
    save(model, tmp_path / "model")
    found = by_name(importances(load(tmp_path / "model"), rows))
    expected, uncorrected = (by_name(importances(model, each)) for each in (new, rows[1:]))
    for name in "text", "noise":
        assert uncorrected[name] > 1.25 * expected[name]
        assert found[name] == pytest.approx(expected[name], rel=0.15)
    assert by_name(importances(model, new[:800])) == pytest.approx(expected, rel=0.15)


def test_an_auto_stack_is_measured_on_held_out_rows():
    stack = AutoStackRegressor(cv=2, text_features=[], random_state=0).fit(X, Y)
    assert not is_training_set(stack, RowSample(stack, X_NEW[:600], 600))
    found, expected = by_name(importances(stack, X, Y)), by_name(importances(stack, X_NEW, Y_NEW))
    assert found == pytest.approx(expected, abs=0.25 * expected["size"])


def test_what_a_member_has_memorised_is_not_important():
    rows = np.random.default_rng(0).normal(size=(300, 3))
    features, y, groups = rows[:, :2], rows[:, 0] + rows[:, 2], np.arange(300) // 3
    members = [("trees", ExtraTreesRegressor(10, random_state=0))]
    stack = StackingRegressor(members, LinearRegression(), cv=GroupKFold(2))
    stack.fit(features, y, groups=groups)
    assert by_name(importances(stack, features[1:], y[1:]))["x1"] > 0.2
    for options in {}, {"groups": groups % 2}, {"groups": groups, "sample_weight": 1 + groups % 2}:
        found = by_name(importances(stack, features, y, **options))
        assert abs(found["x1"]) < 0.1 < found["x0"]


def test_a_card_of_many_levels_is_brief_and_warns_of_its_training_rows():
    model = AutoBoostClassifier(additive=True, max_bins=2, cv=2, text_features=[], random_state=0)
    card = scorecard(model.fit(X, Y > 0), X, Y > 0)
    conditions = card.table.filter(feature="shop")["condition"].str.split(", ").to_list()
    printed = set(str(card).split("\nshop")[1].split("missing")[0].replace(",", " ").split())
    for levels in conditions[:2]:
        assert printed.isdisjoint(levels) if "any other" in levels else printed >= set(levels)
    assert "Judge shop" in str(card)
