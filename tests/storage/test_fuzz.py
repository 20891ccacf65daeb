r"""A seeded fuzz of both formats: an edited file gives `ModelFileError` or a model that works.

For a long run, with Numba's bounds checks on:

    ADASTACK_FUZZ_EDITS=2000 NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) \
        pytest tests/storage/test_fuzz.py
"""

import copy
import os
import random
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from storage.editing import Insides, places
from storage.make_fixtures import VERSION_1

from adastack import load
from adastack.explain import drift
from adastack.storage import ModelFileError

N_EDITS = int(os.environ.get("ADASTACK_FUZZ_EDITS", 15))  # of each fixture
PATHS = sorted(VERSION_1.rglob("*.adastack"))
JSON_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    3,
    255,
    2**31,
    2**70,
    0.5,
    {"float": "nan"},
    "",
    "x",
    [],
    {},
]
NUMBERS = [-2, -1, 0, 1, 2, 3, 7, 255, 2**31 - 1, -(2**31), 1e308, np.inf, np.nan]
RESHAPINGS = [
    *(lambda a: a[1:], lambda a: a[:0], lambda a: a[::-1], lambda a: a[None], np.transpose),
    *(lambda a: np.concatenate([a, a]), lambda a: a[..., :1], np.asfortranarray),
    *(lambda a: a.astype(np.int64), lambda a: a.astype(np.float32)),
]


def edit_json(root, chooser):
    everywhere = list(places(root))
    (container, key), (other, other_key) = chooser.choices(everywhere, k=2)
    value = container[key]
    match chooser.randrange(4):
        case 0:
            del container[key]
        case 1:
            container[key] = copy.deepcopy(other[other_key])
        case 2 if type(value) is int:
            container[key] += chooser.choice([-3, -1, 1, 2])
        case _:
            container[key] = copy.deepcopy(chooser.choice(JSON_VALUES))


def edit_array(array, chooser):
    array = np.atleast_1d(array).copy()
    with suppress(ValueError, TypeError, OverflowError), np.errstate(all="ignore"):
        if not array.size or chooser.random() < 0.3:
            return chooser.choice(RESHAPINGS)(array)
        one, other = (chooser.randrange(array.size) for _ in range(2))
        if chooser.random() < 0.3:
            array.flat[[one, other]] = array.flat[[other, one]]
        else:
            array.flat[one] = chooser.choice(NUMBERS)
    return array


def edit(insides, chooser):
    archives, draw = insides.archive_numbers(), chooser.random()
    if archives and draw < 0.2:
        with insides.skops(chooser.choice(archives)) as (schema, _):
            edit_json(schema, chooser)
    elif draw < 0.6:
        number = chooser.choice([each for each in insides.contents if each not in archives])
        insides.put(number, edit_array(insides.contents[number], chooser))
    else:
        edit_json(insides.manifest, chooser)


def rows_to_suit(schema):
    """Rows for the columns that a model says it has, which an edit may have changed."""
    cells = {
        "number": [0.5, 3.0, np.nan],
        "date": pd.to_datetime(["2020-02-01", "2021-01-01", None]),
    }
    frame = pd.DataFrame(
        {
            column.name: cells.get(column.kind, [*column.categories, None, None, None][:3])
            for column in schema.columns
        }
    )
    for column in schema.columns:
        if column.kind == "date" and column.time_zone:
            frame[column.name] = frame[column.name].dt.tz_localize("UTC")
    return pd.concat([frame] * 100)  # enough for the kernels that take many rows


def use(model):
    X = rows_to_suit(model.schema_)
    for rows in (X[:3], X):
        assert len(model.predict(rows)) == len(rows)
    if model.schema_.summaries is not None:
        assert len(drift(model, X)) <= model.n_features_in_
    if hasattr(model, "classes_"):
        assert model.predict_proba(X).shape == (len(X), len(model.classes_))
    if hasattr(model, "ensemble_"):
        assert len(model.feature_importances_) == model.n_features_in_


@pytest.mark.parametrize("source", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_edited_file_is_refused_or_works(source, tmp_path):
    original, n_refused = Insides(source), 0
    holds_foreign = source.stem.startswith("stacking") or source.stem.endswith(("foreign", "extra"))
    for seed in range(N_EDITS):
        insides = copy.deepcopy(original)
        with warnings.catch_warnings(action="ignore"):  # an edited number may overflow
            edit(insides, random.Random(f"{source.stem} {seed}"))
            try:
                model = load(insides.write(tmp_path / "model"), check_versions=False)
            except ModelFileError:
                n_refused += 1
                continue
            try:
                use(model) if not holds_foreign else model.predict(np.ones((3, 2)))
            except Exception as error:
                # Another library's estimator is not run on loading, so it may raise now.
                if not holds_foreign:
                    raise AssertionError(f"edit {seed} loads, and fails") from error
    assert n_refused > N_EDITS / 10
