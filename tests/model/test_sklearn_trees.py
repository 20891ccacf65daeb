import pickle

import numpy as np
import pytest
import reference_ensemble as reference
from numpy.testing import assert_allclose, assert_array_equal
from reference_ensemble import from_sklearn, random_ensemble, random_rows
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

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


def test_sets_of_categories_and_float64_thresholds_route_rightly():
    ensemble = random_ensemble(n_categorical=2)
    X = random_rows(ensemble, 100)
    nodes = reference.apply(ensemble, X) + ensemble.tree_start[:-1]
    for number in range(ensemble.n_trees):
        tree = pickle.loads(
            pickle.dumps(to_sklearn_tree(ensemble, number, DecisionTreeRegressor()))
        )
        assert_array_equal(tree.predict(X), ensemble.fitted[nodes[:, number], 0])
