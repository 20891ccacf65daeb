from copy import copy

import numpy as np
import pandas as pd
import pytest
from onnx_sessions import assert_agrees, session_of
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression

from adastack import AutoStackClassifier, AutoStackRegressor, to_onnx
from adastack.model.members import (
    FeatureScaler,
    FoldModel,
    ForestModel,
    KernelModel,
    LinearModel,
    Member,
    NeighboursModel,
    NetworkModel,
)

N_FEATURES = 3


@pytest.fixture(scope="module")
def stacks():
    """Small fitted stacks by their number of classes, for made-up members to go into."""
    X = np.random.default_rng(0).normal(size=(24, N_FEATURES))
    options = {"cv": 2, "n_jobs": 1, "random_state": 0}
    return {
        n: (AutoStackClassifier if n else AutoStackRegressor)(**options).fit(
            X, np.arange(24) % (n or 24)
        )
        for n in (0, 2, 4)
    }


def holding(stack, models, n_classes):
    stack = copy(stack)
    stack.used_features_ = np.arange(N_FEATURES)
    stack.members_ = [Member("made up", 0.37, tuple(models), n_classes, 0.02, False)]
    return stack


def random_scaler(rng):
    curves = [
        (feature, np.sort(rng.normal(size=n_knots)), np.sort(rng.normal(size=n_knots)))
        for feature, n_knots in [(2, 67), (0, 1), (1, 2)]
    ]
    return FeatureScaler.from_curves(curves, [1, 1, 2], [1.0, np.nan, np.nan])


def random_model(kind, rng, width, n_seen):
    n_outputs = n_seen if n_seen > 2 else 1
    X = rng.normal(size=(40, width))
    y = np.arange(40) % n_seen if n_seen else rng.normal(size=40)

    def layer(*shape):
        return rng.normal(size=shape), rng.normal(size=shape[1])

    if kind == "linear":
        return LinearModel(*layer(width, n_outputs))
    if kind == "kernel":
        return KernelModel(X, 0.3, *layer(40, n_outputs))
    if kind == "network":
        return NetworkModel(*zip(layer(width, 8), layer(8, 5), layer(5, n_outputs), strict=True))
    if kind == "neighbours":
        return NeighboursModel.from_training_rows(X, y, 5, n_seen)
    forest = (RandomForestClassifier if n_seen else RandomForestRegressor)(3, random_state=0)
    states = [tree.tree_.__getstate__() for tree in forest.fit(X, y).estimators_]
    nodes, values = ([state[key] for state in states] for key in ("nodes", "values"))
    return ForestModel.from_sklearn_arrays(nodes, values, width)


def rows_with_gaps(rng, n_rows):
    X = rng.normal(size=(n_rows, N_FEATURES)) * 2
    X[:, 1] = X[:, 1].round()
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)


@pytest.mark.parametrize("kind", ["linear", "kernel", "network", "neighbours", "forest"])
@pytest.mark.parametrize(
    ("n_classes", "folds"),
    [(0, [[], []]), (2, [[0, 1], [1]]), (4, [[0, 1, 2, 3], [0, 2, 3], [1, 3], [2]])],
)
def test_each_kind_of_member_with_classes_absent_from_folds(stacks, kind, n_classes, folds):
    rng, models = np.random.default_rng(0), []
    for seen in folds:
        scaler, baseline = random_scaler(rng), rng.normal(size=n_classes if n_classes > 2 else 1)
        if len(seen) == 1:
            models.append(FoldModel.of_one_class(np.array(seen), baseline))
        else:
            model = random_model(kind, rng, scaler.n_outputs, len(seen))
            models.append(FoldModel(model, scaler, np.array(seen) if seen else None, baseline))
    assert_agrees(holding(stacks[n_classes], models, n_classes), rows_with_gaps(rng, 601))


def test_a_linear_member_of_sparse_features_reads_missing_as_zero(stacks):
    rng = np.random.default_rng(0)
    model = FoldModel(random_model("linear", rng, N_FEATURES, 0), None, None, np.ones(1))
    assert_agrees(holding(stacks[0], [model], 0), rows_with_gaps(rng, 20))


def test_tied_and_duplicate_neighbours_count_in_order(stacks):
    rng = np.random.default_rng(0)
    points = rng.integers(3, size=(200, N_FEATURES)) * 2**0.5 - 1.21
    neighbours = NeighboursModel.from_training_rows(points, rng.normal(size=200), 15)
    model = holding(stacks[0], [FoldModel(neighbours, None, None, np.zeros(1))], 0)
    session = assert_agrees(model, points)
    one_by_one = [model.predict(row[np.newaxis])[0] for row in points]
    np.testing.assert_allclose(session.run(None, {"X": points})[0], one_by_one, atol=1e-9)


def test_a_forest_rounds_its_input_to_float32(stacks):
    forest = random_model("forest", np.random.default_rng(0), N_FEATURES, 0)
    X = np.nextafter(forest.trees.threshold, np.inf)[:, None].repeat(N_FEATURES, axis=1)
    assert_agrees(holding(stacks[0], [FoldModel(forest, None, None, np.zeros(1))], 0), X)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_default_stack_of_a_frame(n_classes):
    rng = np.random.default_rng(0)
    shop = rng.integers(40, size=240)
    X = pd.DataFrame(
        {
            "shop": [f"shop {number}" for number in shop],
            "size": rng.normal(size=240),
            "sold": pd.to_datetime(rng.integers(1.6e9, 1.7e9, 240), unit="s"),
            "colour": rng.choice(["red", "green", "blue"], 240),
            "price": rng.lognormal(size=240),
        }
    )
    y = np.exp(X["size"] + (X["colour"] == "red") + shop % 2 + (X["sold"].dt.day_of_week > 4))
    y = pd.qcut(y, n_classes, labels=list("abc")).astype(str) if n_classes else y
    X = X.mask(rng.random(X.shape) < 0.05)
    kind = AutoStackClassifier if n_classes else AutoStackRegressor
    model = kind(cv=2, n_jobs=1, random_state=0).fit(X[:160], y[:160])
    assert model.members_
    assert model.schema_.derived
    X.loc[200:, "shop"], X.loc[220:, "colour"] = "new", "new"
    assert_agrees(model, X)


def test_a_stack_of_sparse_rows_takes_a_dense_matrix():
    X = sparse.random_array((60, 30), density=0.2, format="csr", rng=0)
    model = AutoStackRegressor(cv=2, n_jobs=1, random_state=0).fit(X, X @ np.arange(30.0))
    assert "linear" in [member.name for member in model.members_]
    assert_agrees(model, X.toarray())


def test_the_matrix_is_float64_unless_asked(stacks):
    X = rows_with_gaps(np.random.default_rng(0), 20)
    assert assert_agrees(stacks[2], X).get_inputs()[0].type == "tensor(double)"
    assert_agrees(stacks[2], X.astype(np.float32), dtype=np.float32)


def test_members_run_on_blocks_of_rows(stacks):
    rng = np.random.default_rng(0)
    kernel = FoldModel(random_model("kernel", rng, N_FEATURES, 0), None, None, np.zeros(1))
    model = holding(stacks[0], [kernel], 0)
    operators = {node.op_type for node in to_onnx(model).graph.node}
    assert operators & {"Scan", "MatMul"} == {"Scan"}
    assert session_of(model).run(None, {"X": np.zeros((0, N_FEATURES))})[0].shape == (0,)


def test_a_kept_extra_estimator_is_refused_by_name():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = AutoStackRegressor(extra_estimators=[("mine", LinearRegression())], cv=2, n_jobs=1)
    with pytest.raises(TypeError, match="uses 'mine' from extra_estimators"):
        to_onnx(model.fit(X, X.sum(axis=1)))
