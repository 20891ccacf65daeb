import pickle
import shutil
import subprocess
import sys
import tracemalloc
import zipfile
from functools import cached_property

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier
from storage.editing import Insides, editing, rezip, unzip
from storage.make_fixtures import FOLDER, KINDS, VERSION_1, booster, fit, predictions, rows_for

from adastack import AdaBoostClassifier, StackingClassifier, load, save
from adastack.explain import contributions
from adastack.storage import ModelFileError, load_with_metadata
from adastack.storage.container import archive

NAME = "adaboost_samme_r"
FIXTURE = FOLDER / f"{NAME}.adastack"
fuzz = settings(derandomize=True, deadline=None, max_examples=150)


@pytest.fixture
def path(tmp_path):
    return shutil.copy(FIXTURE, tmp_path / "model.adastack")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.adastack"


@pytest.mark.parametrize("name", KINDS)
def test_a_model_comes_back_whole(name, path):
    model = fit(name)
    attributes = set(vars(model))
    save(model, path)
    loaded = load(path)
    assert set(vars(loaded)) == attributes
    assert repr(loaded) == repr(model)
    for attribute, value in vars(model).items():
        if isinstance(value, np.ndarray | int | float | str):
            assert_array_equal(getattr(loaded, attribute), value, attribute, strict=True)
    assert predictions(loaded, name) == predictions(model, name)
    if name.startswith("autoboost"):
        assert_allclose(loaded.feature_importances_, model.feature_importances_, atol=1e-7)
        X = rows_for(name)[0][:5]
        ours, theirs = (contributions(each, X) for each in (loaded, model))
        assert_allclose(ours, theirs, atol=1e-6 * np.abs(theirs).max())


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
    model.class_weight = {"rows": (row for row in [])}
    with pytest.raises(ModelFileError, match=r"model.class_weight\['rows'\] cannot be stored"):
        save(model, path)
    model.class_weight = model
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
        insides.manifest["version"] = 3
    with pytest.raises(ModelFileError, match=r"format version 3.*Upgrade adastack"):
        load(path)


def test_a_parameter_newer_than_the_file_takes_its_default(path):
    with editing(path) as insides:
        del insides.fields("boosting.AdaBoostClassifier")["parameters"]["dict"][-2:]
    assert (load(path).verbose, load(path).random_state) == (AdaBoostClassifier().verbose, None)


def peak_bytes_of_refusing(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match=message):
            load(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("entry", ["model.json", "arrays.bin"])
def test_a_zip_bomb_is_not_unpacked(path, entry):
    rezip(path, unzip(path) | {entry: b" " * 24_000_000}, zipfile.ZIP_DEFLATED)
    assert peak_bytes_of_refusing(path, "unpacks to over 100 times") < 1e6
    honest, modest = (size.to_bytes(4, "little") for size in (24_000_000, 1_000))
    path.write_bytes(path.read_bytes().replace(honest, modest))
    assert peak_bytes_of_refusing(path, "damaged") < 1e6


def test_only_deflate_is_unpacked(path):
    with pytest.raises(ModelFileError, match="compressed"):
        load(rezip(path, unzip(path), zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("columns.Schema", {"n_columns": 10**7, "names": None}),
        ("array", {"shape": [10**8]}),
        ("array", {"shape": [10**8], "dictionary": 1}),
    ],
)
def test_a_declared_count_allocates_nothing(path, kind, change):
    load(path)  # imports take memory too
    with editing(path) as insides:
        insides.fields(kind).update(change)
    assert peak_bytes_of_refusing(path, "damaged") < 1e6


def test_a_model_that_compresses_like_a_bomb_still_loads(path, monkeypatch):
    monkeypatch.setattr(archive, "FREE_BYTES", 0)
    save(load(path), path, metadata={"blank": " " * 2_000_000})
    assert len(load_with_metadata(path)[1]["blank"]) == 2_000_000
    assert path.stat().st_size < 30_000


def test_unnamed_columns_take_no_room(path):
    X = sparse.random(50, 20_000, density=1e-3, format="csr", rng=0)
    model = AdaBoostClassifier(n_estimators=3).fit(X, np.arange(50) % 2)
    save(model, path)
    assert path.stat().st_size < 3_000
    assert load(path).schema_ == model.schema_


def test_settings_made_through_scikit_learn_come_back(path):
    with config_context(enable_metadata_routing=True):
        member = booster("grade").set_fit_request(sample_weight="importance")
    stack = StackingClassifier([("boost", member)], cv=2).set_output(transform="pandas")
    X, y = rows_for(NAME)
    save(stack.fit(X, y), path)
    loaded = load(path)
    assert loaded.transform(X).equals(stack.transform(X))
    assert (
        loaded.estimators[0][1].get_metadata_routing().fit.requests["sample_weight"] == "importance"
    )


def test_a_dask_estimator_is_saved_as_the_ordinary_one(path):
    on_dask = pytest.importorskip("adastack.dask").DaskAdaBoostClassifier()
    model = load(path)
    vars(on_dask).update(vars(model))
    save(on_dask, path)
    assert type(load(path)) is AdaBoostClassifier
    assert predictions(load(path), NAME) == predictions(model, NAME)


def test_warm_start_goes_on_from_a_loaded_model(path):
    X, y = rows_for(NAME)
    model = booster("grade", algorithm="logit", early_stopping=True, warm_start=True).fit(X, y)
    save(model, path)
    loaded, model = (each.set_params(n_estimators=7).fit(X, y) for each in (load(path), model))
    assert predictions(loaded, NAME) == predictions(model, NAME)


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_JSON_BYTES"])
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
        insides.objects[insides.last("columns.Column")]["type"] = kind
    with pytest.raises(ModelFileError, match="which this version of adastack does not have"):
        load(path)


def test_a_file_cannot_replace_a_method_or_a_cache(path):
    cls = AdaBoostClassifier
    caches = [name for name in dir(cls) if isinstance(getattr(cls, name), cached_property)]
    for name in ["predict", "__class__", *caches]:
        old, new = Insides(VERSION_1 / FIXTURE.name), Insides(FIXTURE)
        old.fields("boosting.AdaBoostClassifier")[name] = 1
        new.fields("boosting.AdaBoostClassifier")["other_attributes"] = {"dict": [[name, 1]]}
        for insides in (old, new):
            with pytest.raises(ModelFileError, match="is no attribute"):
                load(insides.write(path))


def test_an_array_of_objects_is_not_unpickled(path):
    old, new = Insides(VERSION_1 / FIXTURE.name), Insides(FIXTURE)
    old.set_array("model.Ensemble", "left", np.array([{}], dtype=object))
    new.fields("array")["dtype"] = "O"
    for insides in (old, new):
        with pytest.raises(ModelFileError, match="damaged"):
            load(insides.write(path))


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
