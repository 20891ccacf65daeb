import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.editing import Insides
from storage.make_fixtures import FOLDER

from adastack import load
from adastack.storage import ModelFileError

FIXTURE = FOLDER / "adaboost_logit.adastack"
ENSEMBLE, CLASSIFIER = "model.Ensemble", "boosting.AdaBoostClassifier"
ARRAYS = [
    name for name, value in Insides(FIXTURE).attributes(ENSEMBLE).items() if type(value) is dict
]
INDICES = ["tree_start", "tree_round", "tree_output", "feature", "left", "category_set"]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.adastack"


def with_array(path, name, change):
    insides = Insides(FIXTURE)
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


def test_trees_must_agree_with_the_columns(path):
    insides = Insides(FIXTURE)
    insides.attributes("columns.Schema")["columns"]["tuple"].pop()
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
    insides.attributes("columns.Column").update(kind="category", categories={"tuple": levels})
    with pytest.raises(ModelFileError, match="column is malformed"):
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
