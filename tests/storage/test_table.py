"""The table knows every estimator and attribute, and nothing else gets into a file."""

import dataclasses
import json
from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator
from storage.editing import Insides, editing, unzip
from storage.make_fixtures import FOLDER, KINDS, fit

import adastack
from adastack import load, save
from adastack.columns import DatePart
from adastack.storage import ModelFileError
from adastack.storage.table import MODULES, name_of, types_in
from adastack.storage.table.declarations import SavedType
from adastack.storage.table.field_types import COUNT

TYPES = {f"{module}.{name}": each for module in MODULES for name, each in types_in(module).items()}


def test_every_public_estimator_has_a_name():
    classes = [getattr(adastack, name) for name in adastack.__all__]
    estimators = [
        cls for cls in classes if isinstance(cls, type) and issubclass(cls, BaseEstimator)
    ]
    assert {cls.__name__ for cls in estimators if name_of(cls) is None} == set()


@pytest.mark.parametrize("name", TYPES)
def test_the_table_has_every_field_of_a_class_and_no_private_name(name):
    saved = TYPES[name]
    assert name_of(saved.cls) == name
    assert not [field for field in saved.fields if field != field.strip("_")]
    if dataclasses.is_dataclass(saved.cls):
        assert set(saved.attributes) == {each.name for each in fields(saved.cls) if each.init}


def test_an_unknown_attribute_is_refused(tmp_path):
    model = fit("adaboost_r2")
    model.notes_ = []
    with pytest.raises(ModelFileError, match="no place for the attribute 'notes_' of AdaBoostReg"):
        save(model, tmp_path / "model")
    with pytest.raises(ModelFileError, match="no place for the attribute 'label' of DatePart"):
        SavedType(DatePart, {"source": COUNT}).take_apart(DatePart(0, "day"))


def test_a_field_from_a_later_release_asks_for_an_upgrade(tmp_path):
    insides = Insides(FOLDER / "adaboost_r2.adastack")
    insides.fields("columns.Column")["zone"] = "UTC"
    with pytest.raises(ModelFileError, match=r"Column has a field 'zone'.*Upgrade adastack"):
        load(insides.write(tmp_path / "model"))


def test_a_missing_field_takes_its_default_or_is_named(tmp_path):
    path = Insides(FOLDER / "adaboost_r2.adastack").write(tmp_path / "model")
    with editing(path) as insides:
        del insides.fields("columns.Schema")["derived"]
    assert load(path).schema_.derived == ()
    with editing(path) as insides:
        del insides.fields("columns.Schema")["named"]
    with pytest.raises(ModelFileError, match="a Schema has no named"):
        load(path)


@pytest.mark.parametrize("name", [name for name in KINDS if name.startswith("adaboost_")][:6])
def test_a_plain_boosters_trees_come_back_to_the_bit(name, tmp_path):
    model = fit(name)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model").ensemble_
    for field in fields(loaded):
        expected = getattr(model.ensemble_, field.name)
        assert_array_equal(getattr(loaded, field.name), expected, field.name, strict=True)


def test_near_copies_are_saved_as_their_differences(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = adastack.AdaBoostRegressor(algorithm="gradient", n_estimators=5).fit(X, X[:, 0])
    fitted = model.ensemble_.value.copy()
    fitted[::7] = np.nan
    trees = model.ensemble_ = dataclasses.replace(model.ensemble_, fitted=fitted)
    save(model, path := tmp_path / "model")
    loaded = load(path).ensemble_
    assert_array_equal([loaded.fitted[:, 0], loaded.midpoint], [fitted[:, 0], trees.midpoint])
    with editing(path) as insides:
        assert insides.fields("model.Ensemble").keys() >= {"fitted_xor", "midpoint_xor"}
        insides.set_array("model.Ensemble", "midpoint_xor", np.zeros(1, np.uint64))
    with pytest.raises(ModelFileError, match="sizes disagree"):
        load(path)


def test_an_auto_model_keeps_only_what_predicts_and_explains():
    manifest = json.loads(unzip(FOLDER / "autoboost_classifier.adastack")["model.json"])
    (trees,) = (each["fields"] for each in manifest["objects"] if each["type"] == "model.Ensemble")
    assert not trees.keys() & {"tree_start", "left", "fitted", "cover", "n_samples", "impurity"}
    ensemble = load(FOLDER / "autoboost_classifier.adastack").ensemble_
    assert np.allclose(ensemble.cover[ensemble.tree_start[:-1]], 1)
