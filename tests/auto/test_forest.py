import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.datasets import make_friedman1

from adastack.auto.members.estimators import ArrayClassifier, ArrayRegressor
from adastack.auto.members.forest import Forest


@pytest.mark.parametrize("is_extra", [True, False])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_it_is_as_accurate_as_scikit_learns(n_classes, is_extra):
    X, y = make_friedman1(2_000, 6, random_state=0)
    kind = "ExtraTrees" if is_extra else "RandomForest"
    peer = getattr(ensemble, kind + ("Classifier" if n_classes else "Regressor"))
    own = (ArrayClassifier if n_classes else ArrayRegressor)(Forest(30, 3, 1, is_extra, 0))
    y = np.digitize(y, [12, 17][: n_classes - 1]) if n_classes else y
    truth = np.eye(n_classes)[y] if n_classes else y

    def error(model):
        model.fit(X[:600], y[:600])
        predict = model.predict_proba if n_classes else model.predict
        return np.mean((predict(X[600:]) - truth[600:]) ** 2)

    assert error(own) < 1.12 * error(peer(30, max_features=3, random_state=0))


def test_a_leaf_holds_the_weighted_shares_of_the_classes():
    X, y = np.repeat([[0.0], [1.0]], 3, axis=0), np.array([0, 1, 2, 2, 2, 2])
    model = ArrayClassifier(Forest(3, 1, 1, True, 0)).fit(X, y, np.array([1.0, 1, 2, 5, 5, 5]))
    assert_allclose(model.predict_proba(X[[0, -1]]), [[0.25, 0.25, 0.5], [0, 0, 1]], atol=1e-4)
