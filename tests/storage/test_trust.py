"""Without `trusted`, a file can have nothing called, by skops or by us."""

import io
import json
from functools import partial

import numpy as np
import pytest
import skops.io
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import Bunch, check_array
from storage.editing import editing, npy, unzip

from adastack import load, save
from adastack.storage import ModelFileError

X, Y = np.arange(12.0).reshape(6, 2), np.arange(6.0)


@pytest.fixture
def path(tmp_path):
    save(Ridge().fit(X, Y), tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def calls(monkeypatch):
    """The calls of `numpy.mean`, which a file may name but not call."""
    made = []
    monkeypatch.setattr(np, "mean", lambda *given, **_: made.append(given))
    return made


def node_of(value):
    return json.loads(unzip(io.BytesIO(skops.io.dumps(value)))["schema.json"]) | {"__id__": None}


def set_attribute(path, name, node):
    with editing(path) as insides, insides.skops() as (schema, _):
        state = schema["content"]
        state["content"][name] = node
        state["key_types"]["content"].append(node_of(str))


MEAN = {"__module__": "numpy", "__class__": "mean"}
FUNCTION = MEAN | {"__loader__": "FunctionNode"}


@pytest.mark.parametrize(
    "node",
    [
        node_of([1]) | MEAN,
        node_of({1}) | MEAN,
        node_of({}) | MEAN,
        node_of(np.random.RandomState)
        | MEAN
        | {"__loader__": "RandomStateNode", "content": node_of(1)},
        MEAN | {"__loader__": "ConstructorFromReduceNode", "content": node_of((1,))},
        node_of({"a": 1}) | {"key_types": node_of([]) | {"content": [FUNCTION]}},
        node_of({"a": 1}) | {"key_types": node_of([]) | {"content": [node_of(str) | MEAN]}},
    ],
    ids=lambda node: node["__loader__"],
)
def test_an_allowed_name_cannot_be_called_through_another_loader(path, calls, node):
    set_attribute(path, "allowed", FUNCTION)
    load(path)
    set_attribute(path, "called", node)
    with pytest.raises(ModelFileError):
        load(path)
    assert not calls


def test_key_types_cannot_be_borrowed_by_id(path, calls):
    keyed = node_of({"a": 1})
    keyed["key_types"]["__id__"] = 7
    set_attribute(path, "lender", node_of([]) | {"content": [FUNCTION], "__id__": 7})
    set_attribute(path, "borrower", keyed)
    assert load(path).borrower == {"a": 1}
    assert not calls


@pytest.mark.parametrize("name", ["predict", "__deepcopy__", "__sklearn_is_fitted__"])
def test_an_attribute_cannot_hide_a_method(path, name):
    set_attribute(path, name, FUNCTION)
    with pytest.raises(ModelFileError, match="is no attribute of Ridge"):
        load(path)


def test_nor_can_a_bunchs_key(path):
    set_attribute(path, "named", node_of(Bunch(__deepcopy__=np.add)))
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (FunctionTransformer(partial(np.round, decimals=1)), "functools.partial"),
        (FunctionTransformer(partial(check_array, copy=True)), "functools.partial"),
        (GridSearchCV(Ridge(), {"alpha": [1]}, scoring="r2", cv=KFold(2)), "_scorer._Scorer"),
    ],
)
def test_partials_and_scorers_need_trust(path, model, name):
    save(model.fit(X, Y), path)
    with pytest.raises(ModelFileError, match=f"trusted=.*{name}"):
        load(path)
    assert type(load(path, trusted=["functools", "numpy", "sklearn"])) is type(model)


def test_scikit_learns_own_stack_names_only_methods_of_prediction(path):
    save(StackingRegressor([("a", Ridge())], LinearRegression(), cv=2).fit(X, Y), path)
    with editing(path) as insides, insides.skops() as (schema, _):
        schema["content"]["content"]["stack_method_"] = node_of(["tofile"])
    with pytest.raises(ModelFileError, match="'tofile' is no method of prediction"):
        load(path)


def test_an_arrays_header_cannot_claim_more_than_it_holds(path):
    with editing(path) as insides, insides.skops() as (schema, entries):
        entries[schema["content"]["content"]["coef_"]["file"]] = npy(np.zeros(10**5))[:200]
    with pytest.raises(ModelFileError, match="larger than its entry"):
        load(path)


def test_a_trees_arguments_cannot_claim_memory(path):
    save(DecisionTreeRegressor().fit(X, Y), path)
    with editing(path) as insides, insides.skops() as (schema, _):
        schema["content"]["content"]["tree_"]["__reduce__"]["args"]["content"][0] = node_of(10**9)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)
