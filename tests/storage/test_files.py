import pickle
import shutil
import subprocess
import sys
import zipfile
from functools import cached_property

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier
from storage.editing import Insides, editing, rezip, unzip
from storage.make_fixtures import FOLDER, KINDS, booster, fit, predictions, rows_for

from adastack import AdaBoostClassifier, StackingClassifier, load, save
from adastack.model.predict import predict
from adastack.storage import ModelFileError, archive, load_with_metadata

NAME = "adaboost_samme_r"
FIXTURE = FOLDER / f"{NAME}.adastack"
fuzz = settings(derandomize=True, deadline=None, max_examples=150)


@pytest.fixture
def path(tmp_path):
    return shutil.copy(FIXTURE, tmp_path / "model.adastack")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.adastack"


@pytest.mark.parametrize("name", [name for name in KINDS if not name.startswith("auto")])
def test_a_model_comes_back_whole(name, path):
    model = fit(name)
    attributes = set(vars(model))
    save(model, path)
    loaded = load(path)
    assert set(vars(loaded)) == attributes
    assert repr(loaded) == repr(model)
    assert predictions(loaded, name) == predictions(model, name)


def test_parameters_of_any_type_come_back(path):
    X, y = rows_for("adaboost_samme")
    model = AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=2),
        n_estimators=np.int64(2),
        class_weight={False: 1, True: np.float32(2)},
        random_state=np.random.RandomState(0),
    ).fit(X, y)
    save(model, path)
    loaded = load(path)
    assert loaded.estimator.get_params() == model.estimator.get_params()
    assert repr(loaded.class_weight) == repr(model.class_weight)
    assert loaded.random_state.rand() == model.random_state.rand()
    assert_array_equal(loaded.classes_, model.classes_, strict=True)
    assert_array_equal(loaded.feature_names_in_, model.feature_names_in_, strict=True)
    assert_array_equal(clone(loaded).fit(X, y).predict(X), clone(model).fit(X, y).predict(X))


def test_a_cache_folder_is_kept_as_its_path(path, tmp_path):
    memory = joblib.Memory(tmp_path / "cache", verbose=0)
    stack = StackingClassifier([("boost", booster("grade"))], cv=2, memory=memory)
    save(stack.fit(*rows_for(NAME)), path)
    assert load(path).memory == str(tmp_path / "cache")


def test_caches_are_not_saved_and_equal_models_give_equal_files(path):
    model = fit(NAME)
    save(model, path)
    before = path.read_bytes()
    predictions(model, NAME)
    assert len(model.estimators_) == 4
    save(model, path)
    assert path.read_bytes() == before


def test_metadata_comes_back(path):
    metadata = {"target": "가격", "scores": [0.5, float("inf")], "object": {"dict": None}}
    save(load(path), path, metadata=metadata)
    assert load_with_metadata(path)[1] == metadata
    assert load_with_metadata(FIXTURE)[1] == {}


def test_loading_a_booster_does_not_import_skops():
    program = "import sys, adastack; adastack.load(sys.argv[1]); sys.exit('skops' in sys.modules)"
    subprocess.run([sys.executable, "-c", program, FIXTURE], check=True)


def test_a_refused_save_leaves_the_earlier_file(path):
    model = load(path)
    with pytest.raises(NotFittedError):
        save(AdaBoostClassifier(), path)
    with pytest.raises(TypeError, match="estimator and then a path"):
        save(path, model)
    model.notes = {"rows": (row for row in [])}
    with pytest.raises(ModelFileError, match=r"model.notes\['rows'\] cannot be stored"):
        save(model, path)
    model.notes = model
    with pytest.raises(ModelFileError, match="contains itself"):
        save(model, path)
    assert path.read_bytes() == FIXTURE.read_bytes()


def test_an_absent_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"a,b\n1,2\n", "not an adastack model"),
        (pickle.dumps([1]), "not an adastack model"),
        (b"PK\x03\x04", "damaged"),
    ],
)
def test_other_files_are_told_apart(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=message):
        load(path)


@pytest.mark.parametrize("entries", [{"sheet.xml": ""}, {"model.json": "[]"}])
def test_another_zip_is_no_model(path, entries):
    with pytest.raises(ModelFileError, match="not an adastack model"):
        load(rezip(path, entries))


def test_a_newer_format_asks_for_an_upgrade(path):
    with editing(path) as insides:
        insides.manifest["version"] = 2
    with pytest.raises(ModelFileError, match=r"format version 2.*Upgrade adastack"):
        load(path)


def test_a_parameter_newer_than_the_file_takes_its_default(path):
    with editing(path) as insides:
        del insides.attributes("boosting.AdaBoostClassifier")["verbose"]
    assert load(path).verbose == AdaBoostClassifier().verbose


def test_compressed_entries_are_not_unpacked(path):
    rezip(path, unzip(path) | {"model.json": b" " * 1_000_000}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="compressed"):
        load(path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_JSON_BYTES"])
def test_limits_hold_for_saving_and_loading(path, monkeypatch, limit):
    model = load(path)
    monkeypatch.setattr(archive, limit, 1000)
    with pytest.raises(ModelFileError, match=r"Cannot load.*limit"):
        load(path)
    with pytest.raises(ModelFileError, match=r"Cannot save.*limit"):
        save(model, path)


@pytest.mark.parametrize("kind", ["os.system", "model.Walker", "boosting.np", "boosting.Shard"])
def test_only_our_plain_classes_can_be_named(path, kind):
    with editing(path) as insides:
        insides.manifest["objects"].append({"type": kind, "attributes": {}})
    with pytest.raises(ModelFileError, match="which this version of adastack does not have"):
        load(path)


def test_a_file_cannot_replace_a_method_or_a_cache(path):
    cls = AdaBoostClassifier
    caches = [name for name in dir(cls) if isinstance(getattr(cls, name), cached_property)]
    for name in ["predict", "__class__", *caches]:
        insides = Insides(FIXTURE)
        insides.attributes("boosting.AdaBoostClassifier")[name] = 1
        with pytest.raises(ModelFileError, match="is no attribute"):
            load(insides.write(path))


def test_an_array_of_objects_is_not_unpickled(path):
    with editing(path) as insides:
        insides.set_array("model.Ensemble", "left", np.array([{}], dtype=object))
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


@fuzz
@given(st.data())
def test_damaged_bytes_are_refused_or_harmless(scratch, data):
    content = FIXTURE.read_bytes()
    start = data.draw(st.integers(0, len(content) - 1))
    patch = data.draw(st.binary(max_size=8))
    stop = data.draw(st.sampled_from([start, start + len(patch), start + 100, len(content)]))
    scratch.write_bytes(content[:start] + patch + content[stop:])
    try:
        model = load(scratch)
    except ModelFileError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert predictions(model, NAME) == predictions(load(FIXTURE), NAME)


def places(value):
    """Yield every (container, key) of a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(fuzz, max_examples=300)
@given(st.data())
def test_an_edited_manifest_raises_nothing_but_our_error(scratch, data):
    insides = Insides(FIXTURE)
    container, key = data.draw(st.sampled_from(list(places(insides.manifest))))
    reference = st.builds(dict, object=st.integers(-1, 40))
    value = data.draw(st.sampled_from([..., None, -1, 2**70, 0.5, "x", [], {}]) | reference)
    if value is ...:
        del container[key]
    else:
        container[key] = value
    try:
        model = load(insides.write(scratch))
    except ModelFileError:
        return
    rows = np.zeros((2, model.n_features_in_))
    assert predict(model.ensemble_, rows).shape == (2, len(model.classes_))
