import json

import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose
from sklearn.base import clone
from storage.editing import Insides
from storage.make_fixtures import FOLDER, KINDS, VERSION_1, predictions

from adastack import load, save

PATHS = sorted(VERSION_1.rglob("*.adastack"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_committed_model_predicts_as_when_it_was_saved(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = load(path, check_versions=False)
    actual = predictions(model, path.stem)
    if "predict_proba" in expected:
        assert actual["predict"] == expected["predict"]
        assert_allclose(actual["predict_proba"], expected["predict_proba"], atol=1e-6)
    else:
        assert_allclose(actual["predict"], expected["predict"], atol=1e-6)
    save(model, tmp_path / "again")
    assert predictions(load(tmp_path / "again"), path.stem) == actual


def test_every_kind_has_a_fixture():
    assert {path.stem for path in FOLDER.glob("*.adastack")} == set(KINDS)


@pytest.mark.skipif(
    sklearn.__version__.split(".")[:2] not in (["1", "9"], ["1", "10"]),
    reason="the fixtures were saved by 1.9, and 1.10 is the last version known to keep them",
)
@pytest.mark.parametrize("name", ["stacking_classifier", "stacking_forests", "autostack_extra"])
def test_a_users_estimators_open_with_defaults_and_can_be_fitted_again(name):
    model = load(VERSION_1 / f"{name}.adastack")
    assert repr(clone(model)) == repr(model)
    for member in getattr(model, "estimators_", []):
        assert type(clone(member)) is type(member)


@pytest.mark.parametrize("folder", [VERSION_1, FOLDER], ids=["version 1", "version 2"])
def test_our_own_models_need_no_skops_and_no_version(folder, monkeypatch):
    monkeypatch.setattr(sklearn, "__version__", "99.0.0")
    monkeypatch.setattr(skops.io, "loads", None)
    for name in ("autostack_classifier", "autostack_regressor"):
        members = load(folder / f"{name}.adastack").members_
        modules = {type(model.estimator).__module__ for each in members for model in each.models}
        assert {module.partition(".")[0] for module in modules} == {"adastack"}


def test_version_1_keeps_an_attribute_that_its_user_set(tmp_path):
    insides = Insides(VERSION_1 / "adaboost_r2.adastack")
    insides.fields("boosting.AdaBoostRegressor")["note"] = "March"
    assert load(insides.write(tmp_path / "model")).note == "March"
