import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import reference_ensemble as reference
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from reference_ensemble import from_sklearn, random_ensemble, random_rows
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, plot_tree

from adastack import AdaBoostClassifier
from adastack.model.predict import apply
from adastack.model.sklearn_trees import to_sklearn_tree


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_a_scikit_learn_tree_comes_back_the_same(kind):
    X, y = load_wine(return_X_y=True)
    X = X.astype(np.float32)
    original = kind(max_depth=4, random_state=0).fit(X, y + 10)
    classes = getattr(original, "classes_", None)
    tree = to_sklearn_tree(from_sklearn([original], [1.0]), 0, kind(max_depth=4), classes=classes)
    assert isinstance(tree, kind)
    assert tree.get_depth() == original.get_depth()
    assert_array_equal(tree.tree_.threshold, original.tree_.threshold)
    assert_array_equal(tree.apply(X), original.apply(X))
    assert_array_equal(tree.predict(X), original.predict(X))
    assert_array_equal(tree.decision_path(X).toarray(), original.decision_path(X).toarray())
    assert_allclose(tree.feature_importances_, original.feature_importances_)
    assert export_text(tree) == export_text(original)
    assert_array_equal(pickle.loads(pickle.dumps(tree)).predict(X), original.predict(X))


def test_every_node_field_of_this_scikit_learn_is_filled():
    X, y = load_wine(return_X_y=True)
    original = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X.astype(np.float32), y)
    tree = to_sklearn_tree(from_sklearn([original], [1.0]), 0, DecisionTreeRegressor()).tree_
    assert_equal(tree.__reduce__()[1], original.tree_.__reduce__()[1])
    ours, theirs = tree.__getstate__()["nodes"], original.tree_.__getstate__()["nodes"]
    theirs["weighted_n_node_samples"] /= len(X)
    # scikit-learn leaves these two unset where they have no meaning.
    for field in set(ours.dtype.names) - {"missing_go_to_left", "left_cat_bitset"}:
        assert_array_equal(ours[field], theirs[field], field)


def test_sets_of_categories_and_float64_thresholds_route_rightly():
    ensemble = random_ensemble(n_categorical=2)
    X = random_rows(ensemble, 100)
    nodes = reference.apply(ensemble, X) + ensemble.tree_start[:-1]
    for number in range(ensemble.n_trees):
        tree = pickle.loads(
            pickle.dumps(to_sklearn_tree(ensemble, number, DecisionTreeRegressor()))
        )
        assert_array_equal(tree.predict(X), ensemble.fitted[nodes[:, number], 0])


def test_float32_enough_gives_scikit_learns_own_class():
    X, y = load_wine(return_X_y=True)
    model = AdaBoostClassifier(n_estimators=3, max_depth=2).fit(X, y)
    tree = to_sklearn_tree(model.ensemble_, 2, DecisionTreeClassifier(), classes=model.classes_)
    assert type(tree) is DecisionTreeClassifier
    leaves = apply(model.ensemble_, X)[:, 2] + model.ensemble_.tree_start[2]
    assert_array_equal(tree.predict_proba(X), model.ensemble_.fitted[leaves])


def test_timestamps_a_second_apart_stay_apart():
    X, y = 1.7e9 + np.arange(20.0)[:, None], np.arange(20) > 8
    model = AdaBoostClassifier().fit(X, y)
    tree = to_sklearn_tree(model.ensemble_, 0, DecisionTreeClassifier(), classes=model.classes_)
    assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize(
    ("yes", "left", "threshold"),
    [("a", "a", 0.5), ("cd", "ab", 1.5), ("ac", "ac", np.nan), ("bc", "ad", np.nan)],
)
def test_a_tree_takes_and_shows_the_frames_categories(yes, left, threshold):
    X = pd.DataFrame({"size": 1.0, "letter": list("abcd") * 5})
    y = np.where(X["letter"].isin(list(yes)), "yes", "no")
    model = AdaBoostClassifier().fit(X, y)
    tree = to_sklearn_tree(
        model.ensemble_, 0, DecisionTreeClassifier(), classes=model.classes_, schema=model.schema_
    )
    assert_array_equal(tree.predict(X), y)
    assert tree.left_categories_ == {0: list(left)}
    assert_array_equal(tree.tree_.threshold[0], threshold)
    assert_array_equal(tree.apply(X) == 1, X["letter"].isin(list(left)))
    assert_array_equal(tree.feature_importances_, [0, 1])
    assert f"letter <= {threshold:.2f}" in export_text(tree, feature_names=list(X))
    figure = Figure()
    FigureCanvasAgg(figure)
    boxes = plot_tree(tree, feature_names=list(X), filled=True, ax=figure.subplots())
    assert boxes[0].get_text().startswith("letter <=")


def test_a_tree_for_all_classes_has_an_output_for_each():
    ensemble = random_ensemble(n_outputs=3)
    ensemble = replace(ensemble, fitted=ensemble.value)
    X = random_rows(ensemble, 20)
    tree = to_sklearn_tree(ensemble, 0, DecisionTreeRegressor())
    assert_array_equal(tree.predict(X), ensemble.value[apply(ensemble, X)[:, 0]])


def test_only_a_clone_can_be_fitted_again():
    tree = to_sklearn_tree(random_ensemble(n_categorical=5), 0, DecisionTreeRegressor(max_depth=3))
    with pytest.raises(TypeError, match="clone"):
        tree.fit([[0], [1]], [0, 1])
    assert clone(tree).fit([[0], [1]], [0, 1]).predict([[1]]) == 1
    assert clone(tree).max_depth == 3
