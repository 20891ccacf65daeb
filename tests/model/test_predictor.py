import gc
import tracemalloc
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import reference_ensemble as reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference_ensemble import random_ensemble, random_rows
from scipy import sparse

from adastack.model.predict import (
    apply,
    bitvector,
    predict,
    predictor,
    staged_predict,
)
from adastack.model.predict.choice import EvaluatorChoice
from adastack.model.predict.interface import predictor_of

KINDS = {
    "stumps": {"depth": 1, "n_trees": 60},
    "stumps of many outputs": {"depth": 1, "n_trees": 40, "n_outputs": 11},
    "stumps, one an output": {"depth": 1, "n_trees": 30, "n_outputs": 3, "tree_per_output": True},
    "stumps on many columns": {"depth": 1, "n_trees": 90, "n_features": 70},
    "trees": {"n_trees": 70},
    "trees of many outputs": {"n_outputs": 11},
    "trees, one an output": {"n_trees": 39, "n_outputs": 3, "tree_per_output": True},
    "many thresholds a column": {"depth": 7, "n_trees": 30, "n_features": 3},
    "deep trees among shallow ones": {"depth": 15, "n_trees": 8, "n_outputs": 2},
    "lopsided trees": {"depth": 30, "n_trees": 40, "split_chance": 0.52},
    "quantized": {"n_trees": 70, "depth": 6, "quantized": True},
    "quantized, of many outputs": {"n_trees": 40, "n_outputs": 3, "quantized": True},
    "quantized, one an output": {
        "n_trees": 66,
        "n_outputs": 2,
        "tree_per_output": True,
        "quantized": True,
    },
    "median": {"combine": "median", "n_trees": 25},
    "median of stumps": {"combine": "median", "depth": 1},
    "median of deep trees": {"combine": "median", "depth": 12, "n_trees": 5},
}


@pytest.fixture(params=KINDS)
def ensemble(request):
    return random_ensemble(n_categorical=2, **KINDS[request.param])


@pytest.fixture(autouse=True, scope="module")
def _small_batches_take_the_evaluators_of_large_ones():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EvaluatorChoice, "takes_bitvector", lambda self, n_rows: n_rows > 11)
        patch.setattr(predictor, "_WORK_PER_CHUNK", 100)
        patch.setattr(predictor, "_CACHED_CELLS", 1000)
        patch.setattr(predictor, "_DENSE_CELLS", 1000)
        yield


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predictions_equal_the_slow_reference(ensemble, dtype):
    X = random_rows(ensemble, 150, dtype=dtype)
    assert_allclose(predict(ensemble, X), reference.predict(ensemble, X), atol=1e-13)
    assert_array_equal(apply(ensemble, X), reference.apply(ensemble, X))


def test_predictions_depend_on_neither_batch_nor_threads(ensemble):
    X = random_rows(ensemble, 3333)
    raw = predict(ensemble, X)
    assert_array_equal(predict(ensemble, X, n_threads=3), raw)
    for size in (1, 7, 1025):
        batches = [predict(ensemble, X[first : first + size]) for first in range(0, 1100, size)]
        assert_array_equal(np.vstack(batches)[:1100], raw[:1100])
    assert_array_equal(apply(ensemble, X)[-5:], apply(ensemble, X[-5:]))


def test_any_layout_gives_the_same_predictions(ensemble):
    X = random_rows(ensemble, 100, dtype=np.float32)
    unaligned = np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    layouts = [
        np.asfortranarray(X),
        X[::-1, ::-1].copy()[::-1, ::-1],
        np.repeat(X, 2, axis=1)[:, ::2],
        unaligned,
        X.astype(np.float64),
        X.astype(np.float64, order="F"),
        X.astype(X.dtype.newbyteorder()),
    ]
    for other in layouts:
        assert_array_equal(predict(ensemble, other), predict(ensemble, X))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array])
def test_sparse_rows_give_the_predictions_of_dense_ones(ensemble, kind):
    X = random_rows(ensemble, 400)
    X[np.random.default_rng(0).random(X.shape) < 0.6] = 0
    assert_array_equal(predict(ensemble, kind(X)), predict(ensemble, X))
    assert_array_equal(apply(ensemble, kind(X)), apply(ensemble, X))
    assert_array_equal(
        list(staged_predict(ensemble, kind(X[:9]))), list(staged_predict(ensemble, X[:9]))
    )


def test_a_wide_sparse_matrix_is_not_made_dense():
    ensemble = random_ensemble(n_features=100_000)
    X = sparse.eye_array(1000, 100_000, format="csr")
    predict(ensemble, X)
    tracemalloc.start()
    predict(ensemble, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6


def test_values_that_are_no_category_count_as_missing(ensemble):
    odd = [-1, -0.5, -0.0, 0.5, 254.5, 255, 256, 1e30, -1e300, np.inf, -np.inf, 5e-324, np.nan]
    X = np.random.default_rng(0).choice(odd, (60, ensemble.n_features))
    assert_allclose(predict(ensemble, X), reference.predict(ensemble, X), atol=1e-13)
    assert_array_equal(predict(ensemble, X[:9]), predict(ensemble, X)[:9])


def test_more_thresholds_on_a_column_than_two_bytes_can_bin():
    tree = random_ensemble(n_trees=1, depth=8, n_features=1, split_chance=1)
    ensemble = tree.take([0] * 258)
    threshold = np.random.default_rng(0).normal(size=len(ensemble.threshold))
    ensemble = replace(ensemble, threshold=threshold)
    assert (ensemble.feature == 0).sum() > bitvector.MAX_BINS
    X = random_rows(ensemble, 40)
    assert_allclose(predict(ensemble, X), reference.predict(ensemble, X), atol=1e-12)


@pytest.mark.parametrize("n_rows", [1025, 10_000, 100_001])
def test_shrinking_chunks_hold_each_row_once(n_rows):
    chunks = list(predictor._shrinking_chunks(n_rows, 4096, 1024, n_threads=2))
    assert_array_equal(np.r_[tuple(chunks)], np.arange(n_rows))
    sizes = [chunk.stop - chunk.start for chunk in chunks]
    assert sizes == sorted(sizes, reverse=True)
    assert (sizes[0], sizes[-1]) == (4096 if n_rows > 50_000 else 1024, n_rows % 1024)


def test_an_error_in_one_thread_stops_the_others():
    def fail(chunk):
        raise KeyboardInterrupt

    chunks = deque(slice(row, row + 1) for row in range(100))
    with pytest.raises(KeyboardInterrupt):
        predictor._run_in_threads(fail, chunks, 2)
    assert not chunks


def test_read_only_arrays_predict_the_same(ensemble):
    X = random_rows(ensemble, 30)
    raw = predict(replace(ensemble), X)
    for array in [X, *vars(ensemble).values()]:
        if isinstance(array, np.ndarray):
            array.setflags(write=False)
    assert_array_equal(predict(ensemble, X), raw)


def test_no_rows_give_no_predictions(ensemble):
    assert predict(ensemble, np.empty((0, ensemble.n_features))).shape == (0, ensemble.n_outputs)


def test_the_wrong_number_of_columns_is_refused():
    with pytest.raises(ValueError, match="4 features, but the model has 5"):
        predict(random_ensemble(), np.zeros((2, 4)))


@pytest.mark.parametrize("kind", ["stumps", "trees", "median"])
def test_a_predictor_is_kept_until_its_ensemble_is_dropped(kind):
    ensemble = random_ensemble(**KINDS[kind])
    X = random_rows(ensemble, 30)
    references = [weakref.ref(ensemble), weakref.ref(predictor_of(ensemble))]
    for matrix in X, sparse.csr_array(X):
        predict(ensemble, matrix)
        apply(ensemble, matrix)
    assert predictor_of(ensemble) is references[1]()
    gc.disable()  # reference counts alone must free them
    try:
        del ensemble
        assert [each() for each in references] == [None, None]
    finally:
        gc.enable()


def test_threads_may_share_a_fresh_ensemble(ensemble):
    X = random_rows(ensemble, 600)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(predict, [ensemble] * 4, [X] * 4))
    assert_array_equal(results, [predict(replace(ensemble), X)] * 4)


@pytest.mark.parametrize("weights", [[0.0], [0.0, 0.0, 0.0], [1.0] * 4, [0.1] * 6, [0.0, 1.0, 1.0]])
def test_medians_with_ties_and_no_weight(weights):
    ensemble = random_ensemble(combine="median", n_trees=len(weights))
    ensemble = replace(ensemble, tree_weight=np.array(weights))
    X = random_rows(ensemble, 50)
    assert_array_equal(predict(ensemble, X), reference.predict(ensemble, X))


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(
    seed=st.integers(0, 2**32 - 1),
    n_trees=st.integers(1, 40),
    depth=st.integers(0, 6),
    n_features=st.integers(1, 6),
    n_categorical=st.integers(0, 3),
    n_outputs=st.integers(1, 10),
    tree_per_output=st.booleans(),
)
def test_any_sum_of_trees(**shape):
    ensemble = random_ensemble(**shape)
    X = random_rows(ensemble, 35, shape["seed"])
    assert_allclose(predict(ensemble, X), reference.predict(ensemble, X), atol=1e-13)
    assert_array_equal(predict(ensemble, X[:3]), predict(ensemble, X)[:3])
