import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_iris

from adastack import AdaBoostClassifier
from adastack.explain import contributions, shape_functions


def values_of(shapes, model, X):
    matrix = model.schema_.encode(X, "")
    return {name: shape.at(matrix[:, shape.position]) for name, shape in shapes.items()}


def test_shapes_are_the_contributions(titanic):
    X, y = titanic
    model = AdaBoostClassifier(algorithm="SAMME.R").fit(X, y)
    shapes, expected = shape_functions(model), contributions(model, X, scale="log_odds")
    assert_allclose(shapes.baseline, expected[0, -1])
    for name, values in values_of(shapes, model, X).items():
        assert_allclose(values[:, 0], expected[:, X.columns.get_loc(name)], atol=1e-12)


def test_given_rows_centre_each_shape():
    X, y = load_iris(return_X_y=True)
    model = AdaBoostClassifier(algorithm="gentle").fit(X, y)
    shapes = shape_functions(model, sparse.csr_array(X), scale="score")
    values = np.array(list(values_of(shapes, model, X).values()))
    assert_allclose(values.mean(axis=1), 0, atol=1e-12)
    assert_allclose(shapes.baseline + values.sum(axis=0), model.decision_function(X))
    assert shapes.table.columns == ["feature", "condition", "effect_0", "effect_1", "effect_2"]


def test_a_split_on_missing_alone():
    model = AdaBoostClassifier().fit([[1], [2], [None], [None]], [0, 0, 1, 1])
    assert shape_functions(model).table["condition"].to_list() == ["any value", "missing"]


def test_a_model_without_splits():
    shapes = shape_functions(AdaBoostClassifier().fit([[1]] * 3, [0, 1, 1]))
    assert shapes.table.is_empty()
    assert "baseline" in repr(shapes)


def test_derived_features_go_by_their_names(sales):
    model, X, _ = sales
    X = pl.concat([X, X.head(1).with_columns(shop=pl.lit("new"))])
    shapes = shape_functions(model, X)
    total = shapes.baseline + sum(values_of(shapes, model, X).values())
    assert_allclose(total[:, 0], model.predict(X))
    weekend = [words for words, (effect,) in shapes["sold (weekday)"].steps()[:-1] if effect > 3]
    assert sorted(", ".join(weekend).split(", ")) == ["Sat", "Sun"]
    shops = {name for words, _ in shapes["shop"].steps() for name in words.split(", ")}
    assert shops == {*X["shop"].head(-1), "any other", "missing"}
