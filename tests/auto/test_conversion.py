"""Each default member, as plain arrays, against the scikit-learn pipeline that it came from."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor

from adastack import AutoStackClassifier, AutoStackRegressor
from adastack.auto.members.conversion import to_arrays
from adastack.auto.members.defaults import default_members
from adastack.model.members import FoldModel, ForestModel, LinearModel, NeighboursModel
from adastack.validation.fitting.fit import fit_model
from adastack.validation.fitting.outputs import predict_aligned


def table(n_rows, seed):
    random = np.random.default_rng(seed)
    X = np.c_[random.normal(size=(n_rows, 3)), random.integers(0, 4, n_rows)]
    y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] / 2
    X[random.random(n_rows) < 0.1, 1] = np.nan
    return X, y


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("n_classes", "n_seen"), [(0, 0), (2, 2), (4, 4), (4, 3), (4, 2), (2, 1)])
def test_every_default_member_predicts_as_its_original(n_classes, n_seen, is_sparse, quick):
    (X, y), (X_new, _) = table(120, 0), table(50, 1)
    if is_sparse:
        X, X_new = (sparse.csr_array(np.nan_to_num(each)) for each in (X, X_new))
    y = np.digitize(y, [0, 1, 2][: n_classes - 1]) if n_classes else y
    kind = AutoStackClassifier if n_classes else AutoStackRegressor
    stack = kind(cv=2, categorical_features=None if is_sparse else [3], random_state=0)
    dataset = stack._set_up(X, y, None, None).dataset
    data = dataset.fold_data(0).take(
        np.flatnonzero(y >= n_classes - n_seen if n_classes else y == y)
    )
    members = default_members(dataset, is_sparse)
    assert len(members) == 7
    for member in members:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pipeline, seen = fit_model(member.estimator, data)
        method = "predict_proba" if n_classes else "predict"
        expected = predict_aligned(pipeline, seen, method, X_new, n_classes).reshape(50, -1)
        model = to_arrays(FoldModel(pipeline, None, seen, np.zeros(1)))
        assert_allclose(model.predict(X_new, n_classes), expected, atol=1e-12, err_msg=member.name)
        assert b"sklearn" not in pickle.dumps(model)


def test_a_forest_routes_values_at_its_thresholds_as_scikit_learn_does():
    random = np.random.default_rng(0)
    forest = RandomForestRegressor(3, random_state=0).fit(random.normal(size=(60, 1)), range(60))
    states = [tree.tree_.__getstate__() for tree in forest.estimators_]
    model = ForestModel.from_sklearn_arrays(
        [state["nodes"] for state in states], [state["values"] for state in states], 1
    )
    thresholds = np.concatenate([state["nodes"]["threshold"] for state in states])
    X = np.outer(thresholds, 1 + np.array([0, 1e-16, -1e-16, 3e-8, -3e-8, 1e-7, -1e-7]))
    assert_allclose(model.predict(X.reshape(-1, 1))[:, 0], forest.predict(X.reshape(-1, 1)))


def test_of_equally_near_neighbours_the_earlier_count():
    random = np.random.default_rng(0)
    points, X = random.integers(0, 3, (80, 2)), random.integers(0, 3, (20, 2)).astype(float)
    y = random.normal(size=80)
    nearest = ((X[:, None] - points) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :5]
    model = NeighboursModel.from_training_rows(points, y, 5)
    assert_allclose(model.predict(X)[:, 0], y[nearest].mean(axis=1))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_linear_model_reads_a_missing_value_as_zero(container):
    model = LinearModel.from_sklearn_arrays([2.0, 3.0], 1.0)
    assert_array_equal(model.predict(container([[np.nan, 1.0], [1.0, 0.0]])), [[4.0], [3.0]])
