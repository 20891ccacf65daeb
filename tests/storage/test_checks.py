import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.editing import Insides
from storage.make_fixtures import FOLDER, VERSION_1

from adastack import load
from adastack.storage import ModelFileError

FIXTURE = VERSION_1 / "adaboost_logit.adastack"
ENSEMBLE, CLASSIFIER = "model.Ensemble", "boosting.AdaBoostClassifier"
ARRAYS = [name for name, value in Insides(FIXTURE).fields(ENSEMBLE).items() if type(value) is dict]
INDICES = ["tree_start", "tree_round", "tree_output", "feature", "left", "category_set"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.adastack"


def with_array(path, name, change, fixture=FIXTURE):
    insides = Insides(fixture)
    insides.set_array(ENSEMBLE, name, change(insides.array(ENSEMBLE, name)))
    return insides.write(path)


def setting(position, value):
    def change(array):
        array[position] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "position", "value", "message"),
    [
        ("feature", 0, 5, "column does not exist"),
        ("feature", 0, -2, "column does not exist"),
        ("left", 0, 0, "children are not later nodes"),
        ("left", 0, 2**31 - 1, "children are not later nodes"),
        ("left", 0, 2, "no parent, or two"),
        ("category_set", 0, 1000, "set of categories does not exist"),
        ("tree_start", 1, 0, "do not divide the nodes"),
        ("tree_start", -1, 10**6, "do not divide the nodes"),
        ("tree_output", 0, 3, "score that does not exist"),
        ("tree_round", -1, 2**31 - 1, "rounds are out of order"),
        ("tree_weight", 0, np.nan, "tree_weight is not finite"),
        ("value", -1, np.inf, "value is not finite"),
        ("threshold", slice(None), np.nan, "threshold is missing"),
    ],
)
def test_a_wrong_entry_is_named(path, name, position, value, message):
    with pytest.raises(ModelFileError, match=message):
        load(with_array(path, name, setting(position, value)))


@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize(
    "change", [lambda a: a[:0], lambda a: a[None], lambda a: np.zeros_like(a, "i2")]
)
def test_every_array_has_its_shape_and_type_checked(path, name, change):
    with pytest.raises(ModelFileError, match="damaged"):
        load(with_array(path, name, change))


@pytest.mark.parametrize("name", ["adaboost_logit", "autoboost_classifier"])
@pytest.mark.parametrize(
    "change", [lambda a: a[1:], lambda a: a[None], lambda a: np.zeros_like(a, "i2")]
)
def test_so_has_every_array_of_the_compact_form(path, name, change):
    fixture = FOLDER / f"{name}.adastack"
    fields = Insides(fixture).fields(ENSEMBLE)
    arrays = [field for field, value in fields.items() if type(value) is dict]
    assert {"feature", "threshold", "value"} < set(arrays)
    for field in arrays:
        if len(Insides(fixture).array(ENSEMBLE, field)):
            with pytest.raises(ModelFileError, match="damaged"):
                load(with_array(path, field, change, fixture))


@pytest.mark.parametrize("folder", [VERSION_1, FOLDER])
def test_a_stack_names_only_methods_of_prediction(path, folder):
    insides = Insides(folder / "stacking_regressor.adastack")
    name = "stack_method_" if folder is VERSION_1 else "stack_method"
    insides.fields("stacking.StackingRegressor")[name][0] = "fit"
    with pytest.raises(ModelFileError, match="the stack_method of a StackingRegressor is not"):
        load(insides.write(path), check_versions=False)


def test_trees_must_agree_with_the_columns(path):
    insides = Insides(FIXTURE)
    insides.fields("columns.Schema")["columns"]["tuple"].pop()
    with pytest.raises(ModelFileError, match="trees and the columns disagree"):
        load(insides.write(path))


def test_trees_must_agree_with_the_classes(path):
    insides = Insides(FIXTURE)
    insides.set_array(CLASSIFIER, "classes_", np.arange(2))
    with pytest.raises(ModelFileError, match="trees and the classes disagree"):
        load(insides.write(path))


@pytest.mark.parametrize("levels", [list(range(256)), ["a", "a"], [None]])
def test_categories_are_checked(path, levels):
    insides = Insides(FIXTURE)
    insides.fields("columns.Column").update(kind="category", categories={"tuple": levels})
    with pytest.raises(ModelFileError, match=r"column is malformed|categories of a Column is not"):
        load(insides.write(path))


def visit_all(ensemble, tree, node=0):
    """Follow every branch of a tree, asserting each bound. Return the nodes visited."""
    start, stop = ensemble.tree_start[tree : tree + 2].tolist()
    assert 0 <= start <= start + node < stop <= len(ensemble.feature)
    feature, left = ensemble.feature[start + node], int(ensemble.left[start + node])
    if feature == -1:
        return 1
    assert 0 <= feature < ensemble.n_features
    assert -1 <= ensemble.category_set[start + node] < len(ensemble.category_sets)
    assert left > node
    return 1 + visit_all(ensemble, tree, left) + visit_all(ensemble, tree, left + 1)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(INDICES), st.integers(0, 99), st.integers(-2, 9) | st.integers(-99, 2**31 - 1)
)
def test_whatever_loads_can_be_walked_safely(path, name, position, value):
    try:
        model = load(with_array(path, name, lambda a: setting(position % len(a), value)(a)))
    except ModelFileError:
        return
    ensemble = model.ensemble_
    assert sum(visit_all(ensemble, tree) for tree in range(ensemble.n_trees)) == len(ensemble.left)
    assert set(ensemble.tree_output.tolist()) <= {0, 1, 2}
