import io
import json
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from storage.editing import Insides, as_array, editing, npy, rezip, unzip
from storage.make_fixtures import booster

from adastack import AdaBoostClassifier, StackingClassifier, load, save
from adastack.storage import ModelFileError
from adastack.storage.foreign import saving, versions
from adastack.storage.skops_archive import nodes_in

X = np.random.default_rng(0).integers(5, size=(60, 3)).astype(float)
Y = (X[:, 0] + X[:, 1]).astype(int) % 3
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
MODELS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=3),
    "forest": lambda: RandomForestClassifier(2, max_depth=2),
    "gradient": lambda: GradientBoostingClassifier(n_estimators=1),
    "histogram": lambda: HistGradientBoostingClassifier(
        max_iter=1, min_samples_leaf=2, categorical_features=[0, 1]
    ),
    "svc": SVC,
    "svr": SVR,
    "neighbours": lambda: KNeighborsClassifier(leaf_size=5),
    "balls": lambda: KNeighborsClassifier(leaf_size=5, algorithm="ball_tree", p=1),
    "search": lambda: GridSearchCV(booster("grade"), {"max_depth": [1, 2]}, cv=KFold(2)),
    "calibrated": lambda: CalibratedClassifierCV(booster("grade"), cv=2),
}


class Subclass(AdaBoostClassifier):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.adastack"


def round_trip(model, path, rows=X, **options):
    save(model.fit(rows, Y), path)
    loaded = load(path, **options)
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    return loaded


@pytest.mark.parametrize("name", MODELS)
def test_scikit_learns_estimators_need_no_trust(path, name):
    round_trip(MODELS[name](), path)


@pytest.mark.parametrize("make", [SVC, SVR, KNeighborsClassifier])
def test_sparse_rows_inside_an_estimator(path, make):
    round_trip(make(), path, sparse.csr_array(X))


def test_what_skops_would_garble_comes_back(path):
    columns = make_column_transformer((StandardScaler(), FRAME.columns[:2]))
    model = make_pipeline(columns, LogisticRegression(class_weight={False: 3, True: 1, 2: 1}))
    assert round_trip(model, path, FRAME)[-1].class_weight == {False: 3, True: 1, 2: 1}


def test_a_booster_inside_a_pipeline_is_plain_arrays_and_checked(path):
    model = make_pipeline(StandardScaler(), booster("grade"))
    round_trip(model, path)
    assert isinstance(model[-1], AdaBoostClassifier)
    with editing(path) as insides:
        feature = insides.array("model.Ensemble", "feature")
        insides.set_array("model.Ensemble", "feature", np.where(feature < 0, feature, 9))
    with pytest.raises(ModelFileError, match="column does not exist"):
        load(path)


def test_xgboost_needs_trust(path):
    member = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, n_jobs=1)
    round_trip(StackingClassifier([("xgb", member)], cv=2), path, trusted=["xgboost"])
    with pytest.raises(ModelFileError, match=r"trusted=\['xgboost.core.Booster', 'xgboost.sklearn"):
        load(path)


def test_a_users_class_needs_trust(path):
    assert type(round_trip(Subclass(n_estimators=2), path, trusted=[Subclass])) is Subclass
    assert b"_tree_seeds" not in b"".join(unzip(path).values())
    with pytest.raises(ModelFileError, match=r"trusted=.*Subclass"):
        load(path)


def test_a_file_cannot_hide_a_type(path):
    step = FunctionTransformer(inverse_func=json.dumps)
    round_trip(make_pipeline(step, LogisticRegression()), path, trusted="json.dumps")
    with editing(path) as insides:
        insides.fields("foreign")["types"] = []
    with pytest.raises(ModelFileError, match=r"json\.dumps"):
        load(path)


def test_a_lambda_is_refused_at_saving(path):
    member = make_pipeline(FunctionTransformer(lambda rows: rows), LogisticRegression())
    with pytest.raises(ModelFileError, match=r"model.estimators\[0\]\[1\].*lambda"):
        save(StackingClassifier([("linear", member)], cv=2).fit(X, Y), path)
    assert not path.exists()


def test_our_own_code_never_needs_trust(path):
    model = make_pipeline(FunctionTransformer(inverse_func=load), LogisticRegression())
    with pytest.raises(ModelFileError, match=r"adastack.storage.files.load is none of the kinds"):
        save(model.fit(X, Y), path)


def set_node(tree, field, value):
    tree.__getstate__()["nodes"][field][0] = value  # a view of the tree's own memory


def fill(array, value):
    array[...] = value


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("tree", lambda m: set_node(m.tree_, "left_child", 99)),
        ("tree", lambda m: set_node(m.tree_, "right_child", 0)),
        ("tree", lambda m: set_node(m.tree_, "feature", 3)),
        ("tree", lambda m: setattr(m.tree_, "max_depth", 1)),
        ("tree", lambda m: setattr(m, "n_features_in_", 1)),
        ("forest", lambda m: set_node(m.estimators_[1].tree_, "feature", -1)),
        ("forest", lambda m: setattr(m, "n_features_in_", 1)),
        ("gradient", lambda m: setattr(m, "estimators_", np.tile(m.estimators_, 2))),
        ("histogram", lambda m: fill(m._predictors[0][0].nodes["left"], 0)),
        ("histogram", lambda m: fill(m._predictors[0][0].nodes["bitset_idx"], 999)),
        ("svc", lambda m: fill(m._n_support, 999)),
        ("svc", lambda m: setattr(m, "_intercept_", m._intercept_[:1])),
        ("svr", lambda m: setattr(m, "_dual_coef_", m._dual_coef_[:, :1])),
        ("neighbours", lambda m: fill(m._y, 3)),
        ("neighbours", lambda m: fill(m._tree.__getstate__()[1], 60)),
        ("balls", lambda m: fill(m._tree.__getstate__()[2]["is_leaf"], 0)),
    ],
)
def test_indices_inside_scikit_learns_estimators_are_checked(path, monkeypatch, name, damage):
    model = MODELS[name]().fit(X, Y)
    damage(model)
    with monkeypatch.context() as unchecked:
        unchecked.setattr(saving, "check_foreign", lambda _: None)
        unchecked.setattr(versions, "_probe", lambda _: None)
        save(model, path)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


def test_indices_of_a_sparse_matrix_are_checked(path):
    save(KNeighborsClassifier().fit(sparse.csr_array(X), Y), path)
    with editing(path) as insides:
        insides.set_array("sparse", "indices", insides.array("sparse", "indices") + 3)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


def test_a_compressed_skops_entry_is_not_unpacked(path):
    save(LogisticRegression().fit(X, Y), path)
    with editing(path) as insides:
        inner = unzip(io.BytesIO(insides.array("foreign", "archive").tobytes()))
        inner["big.npy"] = npy(np.zeros(10**5))
        content = rezip(io.BytesIO(), inner, zipfile.ZIP_DEFLATED).getvalue()
        insides.set_array("foreign", "archive", as_array(content))
    with pytest.raises(ModelFileError, match="compressed"):
        load(path)


def test_another_version_that_predicts_the_same_opens_quietly(path, monkeypatch):
    save(LogisticRegression().fit(X, Y), path)
    monkeypatch.setattr(sklearn, "__version__", "99.0.0")
    monkeypatch.setattr(sklearn.base, "__version__", "99.0.0")
    assert load(path, trusted=["sklearn"]).n_features_in_ == 3


def test_another_version_runs_nothing_without_trust(path, monkeypatch):
    save(LogisticRegression().fit(X, Y), path)
    calls = []
    monkeypatch.setattr(LogisticRegression, "predict_proba", lambda *given: calls.append(given))
    with editing(path) as insides:
        insides.fields("foreign")["libraries"] = {"dict": [["sklearn", "1.8.0"]]}
    monkeypatch.setattr(sklearn, "__version__", "1.10.1")
    assert load(path).n_features_in_ == 3
    monkeypatch.setitem(versions._CHANGED_BY_SCIKIT_LEARN, "1.9", ("LogisticRegression",))
    for version in ("1.7.0", "1.10.1", "99.0.0"):
        monkeypatch.setattr(sklearn, "__version__", version)
        with pytest.raises(ModelFileError, match=r"has to be run.*trusted=\['sklearn'\]"):
            load(path)
    assert not calls


def test_another_version_that_predicts_differently_is_refused(path, monkeypatch):
    save(LogisticRegression().fit(X, Y), path)
    advice = f"99.0.0 is installed.*predicts differently.*scikit-learn=={sklearn.__version__}"
    monkeypatch.setattr(sklearn, "__version__", "99.0.0")
    monkeypatch.setattr(LogisticRegression, "predict_proba", lambda _, rows: rows)
    with pytest.raises(ModelFileError, match=advice):
        load(path, trusted=["sklearn"])
    assert load(path, check_versions=False).n_features_in_ == 3


def test_another_version_that_cannot_be_probed_is_refused(path, monkeypatch):
    columns = make_column_transformer((StandardScaler(), ["a"]))
    save(make_pipeline(columns, LogisticRegression()).fit(FRAME, Y), path)
    assert Insides(path).fields("foreign")["probe"] is None
    monkeypatch.setattr(sklearn, "__version__", sklearn.__version__ + ".post1")
    load(path)
    monkeypatch.setattr(sklearn, "__version__", "99.0.0")
    with pytest.raises(ModelFileError, match="cannot be shown to predict the same"):
        load(path)


def test_an_absent_library_is_named(path, monkeypatch):
    save(pytest.importorskip("xgboost").XGBClassifier(n_estimators=1, n_jobs=1).fit(X, Y), path)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(ModelFileError, match="needs xgboost, which is not installed"):
        load(path, trusted=["xgboost"])


def test_a_loss_under_its_earlier_module_name_needs_no_trust(path):
    model = round_trip(MODELS["gradient"](), path)
    with editing(path) as insides, insides.skops() as (schema, _):
        losses = [node for node in nodes_in(schema) if node["__loader__"] == "LossNode"]
        for node in losses:
            node["__module__"] = "_loss"
    assert losses
    assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
