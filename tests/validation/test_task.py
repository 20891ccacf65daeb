import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from adastack.validation.task import infer_task


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (list("abc"), "classification"),
        ([True, False], "classification"),
        ([0.5, 1.5] * 9, "classification"),
        ([0, 1, 2], "classification"),
        ([10, 20, 30, 40] * 9, "classification"),
        ([0.5, 1.5, 2.5] * 9, "regression"),
        (np.repeat(range(15), [20, 90, 20] * 5), "classification"),
        (range(12), "regression"),
        (list(range(20)) * 9, "regression"),
    ],
)
def test_targets_without_features(y, task):
    assert infer_task(y) == task


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_well_known_class_codes(load):
    X, y = load(return_X_y=True)
    assert infer_task(y, X) == infer_task(y) == "classification"


@pytest.mark.parametrize("n_classes", [3, 5, 8, 10, 11, 20, 26, 60])
def test_class_codes_in_any_number(n_classes):
    rng = np.random.default_rng(n_classes)
    y = rng.integers(0, n_classes, 2000)
    X = rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(2000, 6))
    assert infer_task(y, X) == "classification"


@pytest.mark.parametrize("top", [5, 9, 10, 20, 100])
def test_a_mark_is_a_quantity_even_where_every_mark_is_as_common(top):
    rng = np.random.default_rng(top)
    X = rng.normal(size=(1000, 4))
    ability = X[:, 0] + rng.normal(size=1000)
    X[rng.random(X.shape) < 0.1] = np.nan
    assert infer_task(ability.argsort().argsort() * (top + 1) // 1000, X) == "regression"


@pytest.mark.parametrize("mean", [0.2, 1, 3, 10])
def test_a_count_is_a_quantity_even_where_no_feature_tells_of_it(mean):
    rng = np.random.default_rng(0)
    y = rng.poisson(mean, 5000)
    assert infer_task(y) == infer_task(y, rng.normal(size=(5000, 3))) == "regression"


def test_classes_numbered_by_frequency_are_not_a_count():
    rng = np.random.default_rng(0)
    y = np.repeat(range(7), [500, 400, 300, 200, 100, 50, 10])
    X = np.eye(7)[y] * 3 + rng.normal(size=(len(y), 7))
    assert infer_task(y, X) == "classification"
