import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from adastack import AutoBoostClassifier
from adastack.auto import LeftOutColumnsWarning
from adastack.auto.preparation.features import Features
from adastack.columns import learn_schema
from adastack.validation.data import Data
from adastack.validation.splitters.folds import Fold


def learn(X, y, classify=False, additive=False, **rows):
    """The features of single columns: there is no time for text or interactions."""
    data = Data.checked(X, y, classify=classify, **rows)
    return Features.learn(*learn_schema(X), data, seed=0, additive=additive, time_limit=1e-9)


def names(features):
    return [features.schema.features[position].name for position in features.used]


def test_useless_columns_go_and_derived_ones_come(shop):
    dates = ["sold (weekday)", "sold (day)", "sold (month)"]
    assert names(learn(*shop(2_000, 1))) == ["sold", "price", "colour", *dates, "shop (effect)"]


@pytest.mark.parametrize(
    ("n_levels", "n_rows", "additive", "expected"),
    [
        (5, 20, False, ["city"]),
        (30, 3_000, False, ["city"]),
        (30, 200, False, ["city", "city (effect)"]),
        (100, 150, False, ["city (effect)"]),
        (100, 2_000, False, ["city", "city (effect)"]),
        (100, 5_000, False, ["city", "city (effect)"]),
        (100, 5_000, True, ["city"]),
        (1_000, 5_000, True, ["city (effect)"]),
    ],
)
def test_many_or_thin_levels_are_target_encoded(n_levels, n_rows, additive, expected):
    X = pd.DataFrame({"city": [f"c{row % n_levels}" for row in range(n_rows)]})
    assert names(learn(X, np.arange(n_rows), additive=additive)) == expected


def test_each_class_has_an_encoding(shop):
    X, y = shop(1_000, 1)
    features = learn(X[["shop"]], np.array(list("abc"))[np.digitize(y, [0, 1])], classify=True)
    assert names(features) == [f"shop (effect on {label})" for label in "abc"]


def test_encodings_are_shrunken_weighted_means(shop):
    X, y = shop(1_000, 1)
    weights = np.random.default_rng(0).random(1_000)
    schema = learn(X[["shop"]], y, sample_weight=weights).schema
    gaps = (y - np.average(y, weights=weights)) / np.abs(y).max()
    sums = pd.DataFrame({"gap": gaps * weights, "weight": weights}).groupby(X["shop"]).sum()
    new = pd.DataFrame({"shop": [*sums.index, "unheard of", None]})
    expected = [*(sums["gap"] / (sums["weight"] + 5)), 0, np.nan]
    assert_allclose(schema.encode(new, "")[:, -1], expected, atol=1e-6)


def test_no_row_sees_its_own_target_and_none_sees_a_test_rows(shop):
    X, y = shop(1_000, 1)
    y, fold = y > 0, Fold(np.arange(800), np.arange(800, 1_000))
    groups = np.arange(1_000) // 4

    def encodings(labels):
        features = learn(X[["shop"]], labels, classify=True, groups=groups)
        return features.for_each([fold], lambda matrix: matrix[:, 0])[0]

    changed = y.copy()
    changed[fold.test] = ~changed[fold.test]
    assert_array_equal(encodings(changed), encodings(y))

    # Reversing the labels within a group keeps every group in its fold.
    mixed = next(rows for rows in np.arange(800).reshape(-1, 4) if y[rows[0]] != y[rows[3]])
    changed = y.copy()
    changed[mixed] = y[mixed[::-1]]
    assert_array_equal(encodings(changed)[mixed], encodings(y)[mixed])
    assert not np.array_equal(encodings(changed), encodings(y))


def test_a_row_number_does_not_give_away_a_sorted_target(quick):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"CustomerID": np.arange(200), "year": random.permutation(200) + 1_800})
    y = np.arange(200) < 100
    with pytest.warns(LeftOutColumnsWarning, match="'CustomerID': its name and values"):
        model = AutoBoostClassifier(scoring="roc_auc", cv=3, random_state=0).fit(X, y)
    assert model.cv_score_ < 0.62
    assert list(model.left_out_) == list(model.refit(X, y).left_out_) == ["CustomerID"]
