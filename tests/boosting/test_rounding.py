"""Rounding for packed histograms must cost no accuracy, on tables whose truth is known."""

import numpy as np
import pytest
from scipy.special import expit

from adastack import AdaBoostClassifier, AdaBoostRegressor
from adastack.engine import grower

N_ROWS = 20_000


def draw(kind):
    """A table, its target and weights, and the true raw predictions."""
    random = np.random.default_rng(0)
    X = random.normal(size=(N_ROWS, 4))
    signal, uniform = X[:, 0] + X[:, 1] * (X[:, 2] > 0), random.random(N_ROWS)
    truth = {"rare class": signal - 7, "vanishing hessians": 30 * signal}.get(kind, signal)
    y = {
        "heavy tails": truth + random.standard_cauchy(N_ROWS),
        "one huge outlier": np.where(np.arange(N_ROWS), truth, 1e12),
        "uneven weights": truth + random.normal(size=N_ROWS),
    }.get(kind, uniform < expit(truth))
    weights = 10 ** (3 * X[:, 3]) if kind == "uneven weights" else None
    return X, y, weights, truth


@pytest.mark.parametrize(
    "kind",
    ["rare class", "vanishing hessians", "heavy tails", "one huge outlier", "uneven weights"],
)
def test_the_model_is_as_close_to_the_truth_as_at_full_precision(kind, monkeypatch):
    X, y, weights, truth = draw(kind)

    def error():
        is_class = y.dtype == bool
        model = AdaBoostClassifier() if is_class else AdaBoostRegressor()
        model.set_params(algorithm="logit" if is_class else "gradient", max_bins=255, max_depth=4)
        model.set_params(learning_rate=0.3, n_estimators=40).fit(X, y, weights)
        raw = model.decision_function(X) if is_class else model.predict(X)
        return np.quantile(np.abs(raw - truth), [0.1, 0.5, 0.9])

    rounded, choose = error(), grower.set_gradient_scales
    monkeypatch.setattr(grower, "set_gradient_scales", lambda *given: choose(*given[:-1], 1))
    np.testing.assert_allclose(rounded, error(), rtol=2e-3)
