import pickle
from dataclasses import fields, replace

import numpy as np
import pytest
import reference_ensemble as reference
from numpy.testing import assert_allclose, assert_array_equal
from reference_ensemble import from_sklearn, random_ensemble, random_rows
from sklearn.datasets import load_diabetes, load_wine
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier

from adastack.model.ensemble import Ensemble
from adastack.model.predict import apply, predict, staged_predict

KINDS = {
    "one output": {},
    "stumps": {"depth": 1, "n_outputs": 3},
    "tree per output": {"n_outputs": 2, "tree_per_output": True},
    "median": {"combine": "median"},
    "deep": {"depth": 10, "n_trees": 4},
}


@pytest.fixture(params=KINDS)
def ensemble(request):
    return random_ensemble(n_categorical=2, **KINDS[request.param])


def test_apply_gives_the_leaves(ensemble):
    X = random_rows(ensemble, 150)
    leaves = apply(ensemble, X)
    assert leaves.dtype == np.int32
    assert_array_equal(leaves, reference.apply(ensemble, X))


def test_each_stage_is_the_ensemble_so_far(ensemble):
    X = random_rows(ensemble, 70)
    stages = list(staged_predict(ensemble, X))
    assert len(stages) == ensemble.n_rounds
    for number, scores in enumerate(stages):
        so_far = ensemble.take(ensemble.tree_round <= number)
        assert_allclose(scores, reference.predict(so_far, X), atol=1e-13)


@pytest.mark.parametrize("trees", [slice(1, 3), slice(None, None, -2), [3, 0, 3], [-1]])
def test_take_keeps_the_chosen_trees(ensemble, trees):
    X = random_rows(ensemble, 40)
    taken = ensemble.take(trees)
    assert_array_equal(apply(taken, X), apply(ensemble, X)[:, trees])
    assert_array_equal(np.unique(taken.tree_round), np.arange(taken.n_rounds))
    assert len(taken.category_sets) <= (taken.category_set >= 0).sum()


def test_no_trees_give_the_baseline():
    empty = random_ensemble(n_outputs=2).take([])
    X = np.zeros((3, 5))
    assert_array_equal(predict(empty, X), np.tile(empty.baseline, (3, 1)))
    assert apply(empty, X).shape == (3, 0)
    assert list(staged_predict(empty, X)) == []
    assert_array_equal(empty.importances(), np.zeros(5))


def test_joined_ensembles_add_up():
    parts = [
        random_ensemble(1, n_outputs=3, n_categorical=2),
        random_ensemble(2, n_outputs=3, n_categorical=2, n_trees=6, tree_per_output=True),
    ]
    joined = Ensemble.concatenate(parts)
    X = random_rows(joined, 50)
    assert_allclose(predict(joined, X), sum(predict(part, X) for part in parts))
    assert joined.n_rounds == 12
    for field in fields(Ensemble)[2:]:
        assert getattr(joined, field.name).dtype == getattr(parts[0], field.name).dtype


def test_unlike_ensembles_are_not_joined():
    with pytest.raises(ValueError, match="same inputs, outputs and kind"):
        Ensemble.concatenate([random_ensemble(), random_ensemble(n_features=6)])


def test_pickles_hold_no_cache(ensemble):
    X = random_rows(ensemble, 5)
    before = len(pickle.dumps(ensemble))
    scores = predict(ensemble, X)
    assert len(pickle.dumps(ensemble)) == before
    assert_array_equal(predict(pickle.loads(pickle.dumps(ensemble)), X), scores)


def test_importances_are_scikit_learns():
    X, y = load_wine(return_X_y=True)
    learner = DecisionTreeClassifier(max_depth=2)
    model = AdaBoostClassifier(learner, n_estimators=8, random_state=0).fit(X, y)
    ensemble = from_sklearn(model.estimators_, model.estimator_weights_)
    assert_allclose(ensemble.importances(), model.feature_importances_)
    assert_allclose(ensemble.take([3]).importances(), model[3].feature_importances_)


@pytest.mark.parametrize(
    ("field", "fill"), [("tree_weight", 0), ("impurity", 0), ("impurity", np.inf), ("cover", 0)]
)
def test_importances_are_finite(field, fill):
    ensemble = random_ensemble()
    ensemble = replace(ensemble, **{field: np.full_like(getattr(ensemble, field), fill)})
    assert np.isfinite(ensemble.importances()).all()


def test_the_median_is_scikit_learns():
    X, y = load_diabetes(return_X_y=True)
    X = X.astype(np.float32)
    model = AdaBoostRegressor(n_estimators=12, random_state=0).fit(X, y)
    ensemble = from_sklearn(model.estimators_, model.estimator_weights_, "median")
    assert_array_equal(predict(ensemble, X)[:, 0], model.predict(X))
    assert_array_equal(
        np.hstack(list(staged_predict(ensemble, X))).T, list(model.staged_predict(X))
    )
