import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss

from adastack.auto.members import kernel
from adastack.auto.members.estimators import ArrayClassifier


def test_with_every_row_a_landmark_it_is_exact_kernel_ridge(monkeypatch):
    monkeypatch.setattr(kernel, "_PENALTIES", (0.3,))
    monkeypatch.setattr("adastack.model.members.kernel._BLOCK_ROWS", 16)
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(40, 4)), random.normal(size=40), random.random(40) + 0.5
    model, rows, left_out = kernel.KernelRidge()._solve(X, y[:, None], weights)

    def reference(kept):
        ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=model.gamma)
        return ridge.fit(X[kept], y[kept] - model.intercept, weights[kept]).predict(X)

    assert_allclose(model.predict(X)[:, 0], reference(slice(None)) + model.intercept, atol=1e-4)
    expected = [reference(np.arange(40) != row)[row] for row in rows]
    assert_allclose(left_out[:, 0], expected + model.intercept, atol=1e-4)


def test_a_few_landmarks_give_good_probabilities():
    X, y = make_moons(1_500, noise=0.25, random_state=0)
    model = ArrayClassifier(kernel.KernelRidge(n_landmarks=50)).fit(X[:500], y[:500])
    assert log_loss(y[500:], model.predict_proba(X[500:])) < 0.2
