import numpy as np
import pytest
from numpy.testing import assert_allclose

from adastack.auto.members.estimators import ArrayClassifier, ArrayRegressor
from adastack.auto.members.network import Network, backpropagate
from adastack.losses import LogLoss, SquaredError, TweedieLoss


@pytest.mark.parametrize("loss", [SquaredError(), TweedieLoss(1.0), LogLoss(2), LogLoss(3)])
def test_the_gradients_are_those_of_finite_differences(loss):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(9, 3)), np.arange(9, dtype=np.int32) % 2, random.random(9)
    layers = [random.normal(0, 0.5, shape) for shape in [(4, 5), (6, 4), (5, loss.n_outputs)]]

    def mean_loss():
        hidden = X
        for layer in layers:
            raw = hidden @ layer[:-1] + layer[-1]
            hidden = np.maximum(raw, 0)
        return np.mean(weights * loss.pointwise(y, raw))

    gradients, before = [np.empty_like(layer) for layer in layers], mean_loss()
    backpropagate(layers, gradients, X, y, weights, loss)
    for layer, gradient in zip(layers, gradients, strict=True):
        for cell in np.ndindex(layer.shape):
            layer[cell] += 1e-7
            assert (mean_loss() - before) / 1e-7 == pytest.approx(gradient[cell], abs=1e-4)
            layer[cell] -= 1e-7


def test_it_learns_true_probabilities_and_means():
    random = np.random.default_rng(0)
    X = random.normal(size=(6_000, 2))
    signal = np.tanh(X[:, 0] * X[:, 1])
    chances, rates = 0.5 + 0.4 * signal, np.exp(signal)
    classifier = ArrayClassifier(Network(8, 0.4, 0)).fit(X, random.random(6_000) < chances)
    assert np.abs(classifier.predict_proba(X)[:, 1] - chances).mean() < 0.04
    counter = ArrayRegressor(Network(8, 0.4, 0, TweedieLoss(1.0)), "log")
    assert np.abs(counter.fit(X, random.poisson(rates)).predict(X) / rates - 1).mean() < 0.1


def test_it_follows_the_weights():
    X, y = np.zeros((400, 1)), np.arange(400.0) % 2
    model = ArrayRegressor(Network(5, 0.4, 0)).fit(X, y, sample_weight=1 + 2 * y)
    assert_allclose(model.predict(X[:1]), 0.75, atol=0.03)
