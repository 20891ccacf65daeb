"""Thousands of classes: what is refused, and prediction in batches."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from adastack import AdaBoostClassifier, GradientBoostingClassifier
from adastack.boosting import foreign_ensemble


def clusters(n_classes, n_rows):
    random, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    return random.normal(size=(n_classes, 2))[y] + random.normal(0, 0.1, (n_rows, 2)), y


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(algorithm="gentle"),
        AdaBoostClassifier(algorithm="logit", multi_strategy="multi_output_tree"),
        GradientBoostingClassifier(),
    ],
    ids=str,
)
def test_numbers_for_each_row_and_class_have_a_limit(model):
    with pytest.raises(ValueError, match=r"5,000 classes in 10,001 rows.*'SAMME'.*Regressor"):
        model.fit(*clusters(5_000, 10_001))


def test_a_tree_for_each_of_over_a_thousand_classes_fits_within_the_limit():
    X, y = clusters(1_001, 2_002)
    assert GradientBoostingClassifier(n_estimators=1).fit(X, y).score(X, y) > 0.3


def test_labels_take_no_memory_for_each_row_and_class():
    X, y = clusters(10_000, 20_000)
    model = AdaBoostClassifier(n_estimators=2, max_bins=16).fit(X, y)
    model.predict(X[:300])
    tracemalloc.start()
    model.predict(X[:2_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000 * 10_000 * 8 / 4


@pytest.mark.parametrize(
    ("model", "container"),
    [
        (AdaBoostClassifier(n_estimators=5, max_depth=3), sparse.csc_matrix),
        (AdaBoostClassifier(GaussianNB(), n_estimators=2), np.asarray),
        (GradientBoostingClassifier(n_estimators=1), np.asarray),
        (GradientBoostingClassifier(n_estimators=1, init=GaussianNB()), np.asarray),
    ],
)
def test_labels_in_batches_are_the_best_classes(model, container, monkeypatch):
    monkeypatch.setattr(foreign_ensemble, "_CELLS_AT_ONCE", 10_000)
    X, y = clusters(120, 600)
    model.fit(X, y + 7)
    assert_array_equal(model.predict(container(X)), model.decision_function(X).argmax(axis=1) + 7)
