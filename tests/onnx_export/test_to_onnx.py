import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from onnx_sessions import assert_agrees, session_of
from reference_ensemble import random_ensemble, random_rows
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

from adastack import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    AutoBoostClassifier,
    StackingRegressor,
    to_onnx,
)
from adastack.auto import LeftOutColumnsWarning
from adastack.columns import Column, DatePart, Schema, TargetEncoding


def holding(ensemble, n_categorical=0):
    """An estimator around a made-up ensemble."""
    model = AdaBoostRegressor() if ensemble.n_outputs == 1 else AdaBoostClassifier()
    columns = [
        Column(f"x{at}", "category", tuple(range(255))) if at < n_categorical else Column(f"x{at}")
        for at in range(ensemble.n_features)
    ]
    model.ensemble_, model.schema_ = ensemble, Schema(tuple(columns), False)
    model.estimator_ = None
    model.classes_, model.probability_scale_ = np.arange(ensemble.n_outputs), 0.3
    return model


def with_gaps(X):
    X = X.astype(np.float32)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    return X


def with_thresholds(model, X):
    """Add rows whose values lie on the model's thresholds, and right beside them."""
    return np.vstack([X, random_rows(model.ensemble_, 200, dtype=np.float32)])


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.1, 0.9], [0.07, 0.85, 0.08]])
def test_probabilities_with_an_offset(shares):
    random = np.random.default_rng(0)
    X, y = random.random((600, 4), np.float32), random.choice(len(shares), 600, p=shares)
    model = AdaBoostClassifier(algorithm="gentle", max_depth=2).fit(X, y)
    assert model.probability_offset_.all()
    assert_agrees(model, X)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "seconds": 1.7e9 + rng.integers(20, size=400),
            "都市": rng.choice(np.array(["東京", "Oslo", "007", "a b", None], object), 400),
            "grade": pd.Categorical(rng.choice([0, 1.5, 10, 20, np.nan], 400)),
            "member": rng.random(400) < 0.5,
            "age": np.where(rng.random(400) < 0.2, np.nan, rng.normal(size=400)),
            "ticket": [f"T{number}" for number in range(400)],
        }
    )
    y = 2 * (X["seconds"] > 1.7e9 + 9) + X["都市"].isin(["東京", "007"]) + X["grade"].isin([0, 20])
    return X, (y + X["member"] * X["age"].isna()).to_numpy()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "SAMME"},
        {"algorithm": "SAMME", "probability": "sklearn"},
        {"algorithm": "SAMME.R"},
        {"algorithm": "gentle"},
        {"algorithm": "logit"},
        {"algorithm": "logit", "multi_strategy": "multi_output_tree"},
    ],
)
def test_classifiers(options, depth, n_classes):
    X, y = load_iris(return_X_y=True)
    X, y = with_gaps(X), y % n_classes
    model = AdaBoostClassifier(n_estimators=15, learning_rate=0.3, max_depth=depth, **options)
    model.set_params(random_state=0).fit(X, y)
    session = assert_agrees(model, with_thresholds(model, X))
    assert [(each.type, each.shape) for each in session.get_inputs()] == [
        ("tensor(float)", ["rows", 4])
    ]


@pytest.mark.parametrize("algorithm", ["R2", "gradient"])
def test_regressors(algorithm):
    X, y = load_diabetes(return_X_y=True)
    X = with_gaps(X)
    model = AdaBoostRegressor(algorithm=algorithm, learning_rate=0.3, random_state=0)
    assert_agrees(model.fit(X, y * 1e4), with_thresholds(model, X))


@pytest.mark.parametrize("kind", [AdaBoostClassifier, AdaBoostRegressor])
def test_a_frame_has_one_input_a_column(frame, kind):
    X, y = frame
    model = kind(max_depth=4, n_estimators=10, random_state=0).fit(X, y)
    assert {0, 1, 2} <= set(model.ensemble_.feature)
    X = X.astype({"grade": float})
    X.loc[:9, "都市"], X.loc[5:19, "grade"], X.loc[20:39, "grade"] = "new", 3, -0.0
    session = assert_agrees(model, X)
    assert [each.name for each in session.get_inputs()] == list(X)
    assert [each.type for each in session.get_inputs()[:3]] == [
        "tensor(double)",
        "tensor(string)",
        "tensor(double)",
    ]
    assert session.get_inputs()[-1].type == "tensor(string)"


def test_dates_go_in_as_seconds():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=20, freq="s")})
    y = np.arange(20) > 12
    model = AdaBoostClassifier().fit(X, y)
    assert model.score(X, y) == 1
    assert_agrees(model, X)


def test_auto_boost(frame):
    X, y = frame
    X["shop"] = [f"shop {number % 70}" for number in range(len(X))]
    with pytest.warns(LeftOutColumnsWarning, match="'ticket'"):
        model = AutoBoostClassifier(cv=2, n_jobs=1, random_state=0).fit(X[:200], y[:200] > 2)
    assert model.schema_.derived
    assert_agrees(model, X.astype({"grade": float}))


def test_date_parts_and_target_encodings():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "sold": pd.to_datetime(rng.integers(-2e9, 2e9, 300), unit="s"),
            "shop": rng.choice(["a", "b", "c", "new"], 300),
            "size": rng.choice([1, 2.5, 3, 9], 300),
        }
    ).mask(rng.random((300, 3)) < 0.1)
    encodings = np.array([-1, 0.5, 1], np.float32)
    derived = (
        *(DatePart(0, label) for label in ("hour", "weekday", "day", "month")),
        TargetEncoding(1, "effect", ("a", "b", "c"), encodings),
        TargetEncoding(2, "effect", (1, 2.5, 3), encodings),
    )
    columns = Column("sold", "date"), Column("shop", "category"), Column("size", "category")
    ensemble = random_ensemble(n_trees=60, n_features=len(derived))
    model = holding(
        replace(
            ensemble,
            n_features=9,
            feature=np.where(ensemble.feature < 0, -1, ensemble.feature + 3),
            threshold=ensemble.threshold * np.array([15, 5, 20, 8, 1, 1])[ensemble.feature],
        )
    )
    model.schema_ = Schema(columns, True, derived)
    assert_agrees(model, X)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_the_hour_is_that_of_the_columns_zone(zone):
    seconds = np.r_[1_710_054_000 + np.arange(-2, 2), np.arange(-1e8, 5e9, 1e7 + 1), np.nan]
    ensemble = random_ensemble(n_trees=60, n_features=1)
    feature = np.where(ensemble.feature < 0, -1, 1).astype(np.int32)
    thresholds = np.arange(len(feature)) % 23 + 0.5
    model = holding(replace(ensemble, n_features=2, feature=feature, threshold=thresholds))
    model.schema_ = Schema((Column("at", "date", (), zone),), True, (DatePart.all_of(0, zone)[0],))
    [values] = session_of(model).run(None, {"at": seconds})
    X = pd.DataFrame({"at": pd.to_datetime(seconds, unit="s", utc=True)})
    assert_allclose(values, model.predict(X), rtol=1e-12)


@pytest.mark.parametrize("levels", [["low", "unseen", "mid", "high"], [30, 5, 20, 10]])
@pytest.mark.parametrize("is_named", [True, False])
def test_an_ordered_category_under_a_constraint(levels, is_named):
    rng = np.random.default_rng(0)
    codes, numbers = rng.choice([-1, 0, 2, 3], 200), rng.random((2, 200))
    grades = pd.Categorical.from_codes(codes, levels, ordered=True)
    X = pd.DataFrame({0: numbers[0], 1: grades, 2: numbers[1]})
    X = X.add_prefix("c") if is_named else X
    model = AdaBoostRegressor(algorithm="gradient", monotonic_cst=[0, 1, 0])
    model.fit(X, codes + numbers.sum(axis=0))
    X.isetitem(1, [*levels, levels[0] * 2] * 40)  # with a value that the type did not list
    is_matrix = not is_named and levels[0] == 30
    assert_agrees(model, X.to_numpy() if is_matrix else X, dtype=np.float64)


def test_the_lowest_int64_is_missing():
    encoding = TargetEncoding(0, "effect", (2**60, 2**60 + 1), np.array([-1, 1], np.float32))
    ensemble = random_ensemble(n_trees=20, n_features=1)
    model = holding(
        replace(
            ensemble, n_features=2, feature=np.where(ensemble.feature < 0, -1, ensemble.feature + 1)
        )
    )
    model.schema_ = Schema((Column("id", "category"),), True, (encoding,))
    [values] = session_of(model).run(None, {"id": np.array([2**60 + 1, 7, -(2**63)])})
    X = pd.DataFrame({"id": pd.array([2**60 + 1, 7, None], "Int64")})
    assert_allclose(values, model.predict(X), rtol=1e-12)


def test_a_roots_children_never_share_a_number():
    for seed in range(30):
        nodes = to_onnx(holding(random_ensemble(seed, split_chance=0.6))).graph.node
        [trees] = (node for node in nodes if node.op_type == "TreeEnsemble")
        lists = {each.name.removeprefix("nodes_"): np.array(each.ints) for each in trees.attribute}
        is_shared = lists["truenodeids"] == lists["falsenodeids"]
        assert not is_shared[lists["tree_roots"]].any()


@pytest.mark.parametrize(
    ("levels", "input_type"),
    [
        ([2**60, 2**60 + 1, 2**60 + 2], "int64"),
        ([1, "two", 3.5], "string"),
        ([0.5, 1e17, 1e20], "double"),
    ],
)
def test_levels_that_float64_cannot_hold(levels, input_type):
    X = pd.DataFrame({"id": pd.Categorical(levels * 4)})
    model = AdaBoostRegressor(algorithm="gradient").fit(X, [0, 5, 1] * 4)
    assert assert_agrees(model, X).get_inputs()[0].type == f"tensor({input_type})"


def test_a_level_both_as_text_and_as_number_is_refused():
    model = AdaBoostClassifier().fit(pd.DataFrame({"id": [1, "1", "a"] * 4}), [0, 1, 1] * 4)
    with pytest.raises(TypeError, match="'id' holds 1 both as text and as a number"):
        to_onnx(model)


def test_columns_keep_names_that_the_graph_would_use():
    names = ["label", "probabilities", "Shape_0", "constant_1", ""]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 5)), columns=names)
    session = assert_agrees(AdaBoostClassifier().fit(X, X.sum(axis=1) > 0), X)
    assert [each.name for each in session.get_inputs()] == [*names[:4], "_"]
    assert [each.name for each in session.get_outputs()] == ["label_", "probabilities_"]


def test_an_array_may_go_in_as_float64():
    X = 1.7e9 + np.arange(20.0)[:, None]
    assert_agrees(AdaBoostClassifier().fit(X, np.arange(20) > 6), X, dtype=np.float64)


@pytest.mark.parametrize(
    ("start", "step"), [(1.7e9, 1), (2**24 + 1, 2), (1, 1e-9), (0, 1e-60), (1e40, 1e39)]
)
def test_thresholds_that_float32_cannot_resolve_get_float64(start, step):
    X = start + step * np.arange(20.0)[:, None]
    model = AdaBoostClassifier().fit(X, np.arange(20) > 6)
    assert assert_agrees(model, X).get_inputs()[0].type == "tensor(double)"
    assert session_of(model, dtype=np.float32).get_inputs()[0].type == "tensor(float)"


@pytest.mark.parametrize("scale", [1e-6, 1, 1e12])
def test_ordinary_float64_data_keeps_float32(scale):
    X = np.random.default_rng(0).normal(size=(20_000, 3)) * scale
    model = AdaBoostRegressor(algorithm="gradient", max_depth=5, n_estimators=20)
    session = session_of(model.fit(X, np.sin(X / scale).sum(axis=1)))
    assert_allclose(session.run(None, {"X": X.astype(np.float32)})[0], model.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("offset", "dtype", "input_type"),
    [(0, np.float64, "float"), (1e5, np.float32, "float"), (1e5, np.float64, "double")],
)
def test_the_input_type_for_bin_edges(offset, dtype, input_type):
    rng = np.random.default_rng(0)
    X = np.c_[offset + rng.normal(size=80), rng.choice([0.1, 0.2], 80)].astype(dtype)
    model = AutoBoostClassifier(cv=2, n_jobs=1, random_state=0)
    model.fit(X, X[:, 0] - offset + 10 * X[:, 1] > 1.5)
    assert session_of(model).get_inputs()[0].type == f"tensor({input_type})"


@pytest.mark.parametrize("levels", [[5, 2**24 + 1, 2**24 + 3], [0.5, 0.1, 0.2]])
def test_levels_that_float32_cannot_hold(levels):
    X = np.array(levels * 20, np.float64)[:, None]
    model = AdaBoostClassifier(categorical_features=[0]).fit(X, [0, 1, 0] * 20)
    assert assert_agrees(model, X).get_inputs()[0].type == "tensor(double)"
    with pytest.raises(ValueError, match=f"cannot hold the level {levels[1]} of column 'x0'"):
        to_onnx(model, dtype=np.float32)


def test_empty_text_as_a_level_is_refused_if_the_model_reads_it():
    X = pd.DataFrame({"note": ["", None, "a"] * 20, "size": np.arange(60.0)})
    with pytest.raises(TypeError, match="'note' has the empty text '' as a level"):
        to_onnx(AdaBoostClassifier().fit(X, [1, 0, 0] * 20))
    assert_agrees(AdaBoostClassifier().fit(X, X["size"] > 29), X)


@pytest.mark.parametrize("levels", [[True, False, None], [True, "maybe", False]])
def test_booleans_as_levels(levels):
    X = pd.DataFrame({"answer": pd.Series(levels * 20, dtype=object)})
    model = AdaBoostRegressor(algorithm="gradient", categorical_features=["answer"])
    assert_agrees(model.fit(X, [0, 5, 1] * 20), X)


@pytest.mark.parametrize(
    ("classes", "texts"),
    [
        (np.array([-1, 2**63 + 1], object), ["-1", "9223372036854775809"]),
        (np.array([b"no", b"yes"]), ["no", "yes"]),
    ],
)
def test_labels_without_an_onnx_type_become_text(classes, texts):
    X = np.array([[0], [1]], np.float32)
    model = AdaBoostClassifier().fit(X, [0, 1])
    model.classes_ = classes
    assert session_of(model).run(["label"], {"X": X})[0].tolist() == texts


@pytest.mark.parametrize(
    "labels", [["no", "はい"], [False, True], [-1, 7], [1.0, 2.0], ["only"] * 2]
)
def test_labels_come_back_as_given(labels):
    X = np.arange(10, dtype=np.float32)[:, None]
    model = AdaBoostClassifier().fit(X, np.repeat(labels, 5))
    metadata = assert_agrees(model, X).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == model.classes_.tolist()


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    seed=st.integers(0, 2**32 - 1),
    n_trees=st.integers(1, 12),
    depth=st.integers(0, 5),
    n_categorical=st.integers(0, 5),
    kind=st.sampled_from(
        [{}, {"combine": "median"}, {"n_outputs": 3}, {"n_outputs": 4, "tree_per_output": True}]
    ),
)
def test_any_ensemble(kind, **shape):
    ensemble = random_ensemble(**shape, **kind)
    X = random_rows(ensemble, 40)
    assert_agrees(holding(ensemble, shape["n_categorical"]), X, dtype=np.float64)


@pytest.mark.parametrize("kind", [{}, {"combine": "median"}, {"n_outputs": 3}])
def test_many_deep_splits_on_large_sets(kind):
    ensemble = random_ensemble(n_trees=30, depth=8, n_categorical=4, **kind)
    model = holding(ensemble, 4)
    assert sum(node.op_type == "TreeEnsemble" for node in to_onnx(model).graph.node) > 1
    assert_agrees(model, random_rows(ensemble, 30, dtype=np.float32), dtype=np.float32)


@pytest.mark.parametrize("weights", [[0.0], [1.0] * 4])
def test_medians_with_ties_and_no_weight(weights):
    ensemble = random_ensemble(combine="median", n_trees=len(weights))
    model = holding(replace(ensemble, tree_weight=np.array(weights)))
    assert_agrees(model, random_rows(ensemble, 30, dtype=np.float32), dtype=np.float32)


def test_no_trees_give_the_baseline():
    assert_agrees(holding(random_ensemble().take([])), np.zeros((8, 5), np.float32))


def test_refusals_name_the_alternative():
    X, y = load_diabetes(return_X_y=True)
    with pytest.raises(TypeError, match=r"not built-in trees.*max_depth"):
        to_onnx(AdaBoostRegressor(LinearRegression(), n_estimators=2).fit(X, y))
    with pytest.raises(TypeError, match=r"StackingRegressor cannot be.*your own.*adastack\.save"):
        to_onnx(StackingRegressor([("linear", LinearRegression())]).fit(X, y))
    with pytest.raises(TypeError, match="LinearRegression cannot be"):
        to_onnx(LinearRegression().fit(X, y))
    with pytest.raises(NotFittedError):
        to_onnx(AdaBoostRegressor())
    with pytest.raises(ValueError, match="float32 or float64, not int64"):
        to_onnx(holding(random_ensemble()), dtype=np.int64)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[onnx\]"'):
        to_onnx(holding(random_ensemble()))


@pytest.mark.parametrize("combine", ["sum", "median"])
def test_many_nodes_are_divided_among_operators(combine, monkeypatch):
    monkeypatch.setattr("adastack.onnx.trees._MAX_NODES", 50)
    ensemble = random_ensemble(n_trees=30, combine=combine)
    kinds = [node.op_type for node in to_onnx(holding(ensemble)).graph.node]
    assert kinds.count("TreeEnsemble") == 1 + ensemble.tree_start[-2] // 50
    assert_agrees(holding(ensemble), random_rows(ensemble, 60), dtype=np.float64)
