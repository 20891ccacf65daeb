"""Explanations of a sparse matrix equal those of a dense one, without making it dense."""

import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from adastack import AdaBoostClassifier, AdaBoostRegressor, plot
from adastack.explain import effects, importances, permutation, reasons
from adastack.explain.frames import RowSample


def mostly_zeros(missing=0.0):
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 7)) * (random.random((150, 7)) < [0.4, 0, 0.4, 1, 0.1, 0.9, 0])
    y = (X[:, 0] > 0) + (X[:, 2] + X[:, 3] > 0.5).astype(int)
    X[(X != 0) & (random.random(X.shape) < missing)] = np.nan
    return X, y


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("cells_at_once", [1, 4_000, 1 << 20])
@pytest.mark.parametrize(
    ("model", "missing"),
    [
        (AdaBoostRegressor(n_estimators=5, random_state=0), 0.1),
        (DecisionTreeClassifier(max_depth=4, random_state=0), 0),
        (GaussianNB(), 0),  # it takes no sparse matrix
    ],
)
def test_permutation_importance(model, missing, cells_at_once, kind, monkeypatch):
    monkeypatch.setattr(permutation, "_STORED_CELLS_AT_ONCE", cells_at_once)
    X, y = mostly_zeros(missing)
    expected, found = importances(model.fit(X, y), X, y), importances(model, kind(X), y)
    assert found.features == expected.features
    assert_allclose(found.values, expected.values, atol=1e-12)


@pytest.mark.parametrize("cells_at_once", [100, 1_000])
def test_effects_do_not_depend_on_the_chunks(cells_at_once, monkeypatch):
    X, y = mostly_zeros()
    model = AdaBoostClassifier(max_depth=2, n_estimators=9).fit(X, y)
    whole = effects.CentredEffects(model, X)
    monkeypatch.setattr(effects, "_CELLS_AT_ONCE", cells_at_once)
    chunked = effects.CentredEffects(model, sparse.csr_array(X))
    assert_allclose(chunked.mean_sizes, whole.mean_sizes)
    for position in range(X.shape[1]):
        assert_allclose(chunked.of_column(position), whole.of_column(position), atol=1e-12)


def test_the_typical_row():
    X, y = mostly_zeros(0.1)
    model = AdaBoostClassifier(n_estimators=2).fit(X, y)
    typical = RowSample(model, sparse.csr_array(X), 200).typical_rows(3)
    assert_array_equal(typical.toarray(), RowSample(model, X, 200).typical_rows(3))


@pytest.fixture(scope="module")
def wide():
    """160 MB if dense. Only the last two columns matter."""
    random = np.random.default_rng(0)
    signal = random.integers(0, 2, (1_000, 2))
    X = sparse.hstack([sparse.eye_array(1_000, 19_998), sparse.csr_array(signal)], "csr")
    y = signal @ [1.0, 2.0]
    settings = {"n_estimators": 3, "max_depth": 2, "random_state": 0}
    models = {name: AdaBoostRegressor(algorithm=name, **settings) for name in ("gradient", "R2")}
    return {name: model.fit(X, y) for name, model in models.items()}, X, y


@pytest.mark.parametrize(
    ("algorithm", "explain"),
    [
        ("gradient", lambda model, X, y: importances(model, X)),
        ("R2", importances),
        ("gradient", lambda model, X, y: reasons(model, X)),
        ("gradient", lambda model, X, y: plot.shapes(model, X, ax=Figure().subplots())),
        ("R2", lambda model, X, y: plot.decision_boundary(model, X, ax=Figure().subplots())),
    ],
)
def test_a_wide_matrix_is_not_made_dense(wide, algorithm, explain):
    models, X, y = wide
    explain(models[algorithm], X[:5], y[:5])  # imports and compiles
    tracemalloc.start()
    try:
        explain(models[algorithm], X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6
