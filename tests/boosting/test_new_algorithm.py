"""The example of docs/architecture.md gets all that the page promises."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

from adastack import AdaBoostRegressor, explain, load, save, to_onnx
from adastack.boosting.algorithms import ALGORITHMS

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"
X, y = make_friedman1(400, noise=2.0, random_state=0)
y -= y.mean()


@pytest.fixture
def model():
    built_in = list(ALGORITHMS)
    (example,) = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)
    exec(example, {"__name__": "example"})
    yield AdaBoostRegressor(algorithm="least_squares", learning_rate=0.3, random_state=0)
    ALGORITHMS[:] = built_in


@pytest.mark.parametrize(
    "settings",
    [{}, {"l2_regularization": 5.0}, {"subsample": 0.5}, {"estimator": Ridge()}],
    ids=repr,
)
def test_it_fits_the_model_of_gradient_boosting(model, settings):
    predicted = (
        model.set_params(n_estimators=5, min_samples_leaf=1, **settings).fit(X, y).predict(X)
    )
    assert model.algorithm_ == "least_squares"
    assert_allclose(
        predicted, model.set_params(algorithm="gradient").fit(X, y).predict(X), atol=1e-9
    )


def test_it_stops_early_saves_exports_and_explains(model, tmp_path):
    model.set_params(n_estimators=1000, early_stopping=True).fit(X, y)
    assert model.stop_reason_ == "early_stopping"
    predicted = model.predict(X)

    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), predicted)

    session = onnxruntime.InferenceSession(to_onnx(model, dtype=np.float64).SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0], predicted, atol=1e-9)

    assert_allclose(np.asarray(explain.contributions(model, X)).sum(axis=1), predicted, atol=1e-9)
    with pytest.raises(explain.NotExplainableError, match="keeps no row weights"):
        explain.trace(model, X, y)
