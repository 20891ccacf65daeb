"""Chooses the evaluator for each batch, and divides the batch's rows among threads."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.model.ensemble import LEAF, Ensemble, Matrix
from adastack.model.predict.bitvector import bitvector_evaluator
from adastack.model.predict.choice import EvaluatorChoice
from adastack.model.predict.matrix import BLOCK, Evaluator, MatrixView, view_of
from adastack.model.predict.median import LeafRanks
from adastack.model.predict.quantized import SumsByWeight
from adastack.model.predict.steps import CollapsedStumps
from adastack.model.predict.traversal import Forest

# Work is counted in visits of one row to one shallow tree, which take a fraction of a nanosecond.
_WORK_PER_FEATURE = 3  # for a step function
_WORK_PER_MEDIAN_TREE = 2  # for the search among its leaf values
_WORK_PER_CHUNK = 1_000_000  # threads take rows in chunks, and Ctrl-C waits for the current one
_MAX_CHUNK_GROWTH = 4  # larger ones take the GIL less often
_MIN_CHUNKS_PER_THREAD = 2  # fewer would not repay starting the thread
_WORK_BEFORE_COLLAPSE = 50_000  # by then, traversal has cost as much as collapsing the stumps
_CACHED_CELLS = 1 << 17  # float64 values that fit the CPU's cache
_DENSE_CELLS = 1 << 22  # of a sparse matrix, made dense at a time
_MAX_WIDENING = 1 << 23  # values; see `_can_collapse`
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Predictor:
    """Predicts from an ensemble, through layouts that are built when first needed.

    Threads may share one: at worst two of them build the same layout.

    Parameters
    ----------
    ensemble : Ensemble
    collapse : whether a sum of stumps may be collapsed into step functions.
    """

    def __init__(self, ensemble: Ensemble, collapse: bool = True) -> None:
        # A shallow copy: a reference to the cache's weak key would keep it alive for ever.
        self._ensemble = replace(ensemble)
        self._choice = EvaluatorChoice(ensemble)
        self._work_per_row = 1 + ensemble.n_trees + len(ensemble.feature) // 32
        if ensemble.combine == "median":
            self._work_per_row += _WORK_PER_MEDIAN_TREE * ensemble.n_trees
        self._collapsed = collapse and _can_collapse(ensemble)
        self._baseline = ensemble.baseline[:, None]
        if self._collapsed:
            self._baseline = self._baseline + self.steps.constant[:, None]
            self._work_per_row = _WORK_PER_FEATURE * self.steps.n_functions + 1
        self._chunk_rows = BLOCK * max(1, _WORK_PER_CHUNK // BLOCK // self._work_per_row)
        # The rows whose raw predictions fit the CPU's cache.
        self._cached_rows = BLOCK * max(1, _CACHED_CELLS // BLOCK // (ensemble.n_outputs + 1))

    def predict(self, X: Matrix, n_threads: int = 1) -> NDArray[np.float64]:
        """The raw predictions, of shape (outputs, rows)."""
        raw = np.empty((len(self._baseline), X.shape[0]))
        for predictor, dense, chunk in self._dense_parts(X):
            if chunk is None:
                predictor._fill(dense, raw, n_threads)
            else:
                raw[:, chunk] = predictor.predict(dense, n_threads)
        return raw

    def leaves(self, X: Matrix) -> NDArray[np.int32]:
        """Each row's leaf in each tree, of shape (rows, trees)."""
        leaves = np.empty((X.shape[0], self._ensemble.n_trees), np.int32)
        for predictor, dense, chunk in self._dense_parts(X):
            part = leaves if chunk is None else leaves[chunk]
            for rows in _chunks(len(dense), predictor._leaf_nodes._cached_rows):
                part[rows] = predictor._leaf_nodes.predict(dense[rows]).T
        return leaves

    def staged_medians(self, X: Matrix, stops: list[int]) -> Iterator[NDArray[np.float64]]:
        """The medians of the first `stop` trees, for each of `stops`."""
        sums = self._ranks.buffer(X.shape[0])
        sums[:, : X.shape[0]] = self._rank_sums.predict(X)
        for stop in stops:
            medians = np.empty(X.shape[0])
            self._ranks.find_medians(sums, medians, stop)
            yield medians

    def _dense_parts(self, X: Matrix) -> Iterator[tuple["Predictor", NDArray[Any], slice | None]]:
        """Yield a predictor, a dense matrix for it, and that matrix's rows in `X` (None for all).

        A sparse `X` is made dense in chunks, and only in the features that the trees use.
        """
        if X.shape[1] != self._ensemble.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model has {self._ensemble.n_features}."
            )
        if isinstance(X, np.ndarray):
            yield self, X if X.dtype in _FLOATS else X.astype(np.float64), None
            return
        features, predictor = self._on_used_features
        X = X[:, features].tocsr()
        for chunk in _chunks(X.shape[0], _DENSE_CELLS // (len(features) + 1) + 1):
            yield predictor, X[chunk].toarray(), chunk

    def _fill(self, X: NDArray[Any], raw: NDArray[np.float64], n_threads: int) -> None:
        n_rows, chunk_rows = len(X), self._chunk_rows
        if self._ensemble.combine == "median":
            evaluator = self._rank_sums._choose_evaluator(n_rows)
            task = partial(self._fill_medians, evaluator, X, raw[0])
            most_rows = self._rank_sums._cached_rows
        else:
            raw[:], most_rows = self._baseline, _MAX_CHUNK_GROWTH * chunk_rows
            task = partial(_add, self._choose_evaluator(n_rows), view_of(X), raw)
        if n_rows <= min(chunk_rows, most_rows):
            task(slice(0, n_rows))
        else:
            _run_in_threads(
                task, deque(_shrinking_chunks(n_rows, most_rows, chunk_rows, n_threads)), n_threads
            )

    def _fill_medians(
        self, evaluator: Evaluator, X: NDArray[Any], medians: NDArray[np.float64], chunk: slice
    ) -> None:
        n_rows = chunk.stop - chunk.start
        sums = self._ranks.buffer(n_rows)
        evaluator(view_of(X[chunk]), 0, n_rows, sums)
        self._ranks.find_medians(sums, medians[chunk])

    def _choose_evaluator(self, n_rows: int) -> Evaluator:
        """The fastest evaluator for a batch. Traversal and bitvector agree to the last bit."""
        if self._collapsed:
            return self.steps.add
        return self._bitvector if self._choice.takes_bitvector(n_rows) else self._traversal

    @cached_property
    def steps(self) -> CollapsedStumps:
        return CollapsedStumps(self._ensemble)

    @cached_property
    def _sums(self) -> SumsByWeight | None:
        return SumsByWeight.of(self._ensemble)

    @cached_property
    def _forest(self) -> Forest:
        return Forest.of(self._sums.ensemble if self._sums else self._ensemble)

    @cached_property
    def _traversal(self) -> Evaluator:
        return self._sums.weighted(self._forest.add) if self._sums else self._forest.add

    @cached_property
    def _bitvector(self) -> Evaluator:
        if sums := self._sums:
            return sums.weighted(bitvector_evaluator(sums.ensemble, self._forest, sums.grid))
        return bitvector_evaluator(self._ensemble, self._forest)

    @cached_property
    def _on_used_features(self) -> tuple[NDArray[np.int32], "Predictor"]:
        """The features in use, and a predictor that reads a matrix of those alone."""
        feature = self._ensemble.feature.copy()
        splits = feature != LEAF
        features, feature[splits] = np.unique(feature[splits], return_inverse=True)
        narrowed = replace(self._ensemble, n_features=len(features), feature=feature)
        return features, Predictor(narrowed)

    @cached_property
    def _ranks(self) -> LeafRanks:
        return LeafRanks(self._ensemble)

    @cached_property
    def _rank_sums(self) -> "Predictor":
        return Predictor(self._ranks.ensemble, collapse=False)

    @cached_property
    def _leaf_nodes(self) -> "Predictor":
        """A predictor whose output `t` is the leaf in tree `t`."""
        roots = self._ensemble.tree_start[self._ensemble.node_tree]
        nodes = np.arange(len(roots), dtype=np.float64) - roots
        return Predictor(self._ensemble.as_outputs(nodes[:, None]), collapse=False)


def predict_once(ensemble: Ensemble, X: Matrix) -> NDArray[np.float64]:
    """The raw predictions of an ensemble that is used only once, so its layouts are not cached.

    Stumps are collapsed only if this one batch is large enough to repay that.
    """
    collapse = X.shape[0] * ensemble.n_trees > _WORK_BEFORE_COLLAPSE
    return Predictor(ensemble, collapse).predict(X).T


def _can_collapse(ensemble: Ensemble) -> bool:
    """Whether the ensemble is a sum of stumps whose step functions are of modest size.

    A step holds every output, so one-output stumps for thousands of classes would grow too much.
    """
    widening = len(ensemble.value) * ensemble.n_outputs - ensemble.value.size
    return ensemble.combine == "sum" and ensemble.is_additive and widening <= _MAX_WIDENING


def _add(evaluator: Evaluator, matrix: MatrixView, raw: NDArray[np.float64], chunk: slice) -> None:
    evaluator(matrix, chunk.start, chunk.stop, raw)


def _chunks(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def _shrinking_chunks(n_rows: int, most: int, fewest: int, n_threads: int) -> Iterator[slice]:
    """Guided scheduling: chunks shrink towards the end, so that the threads finish together."""
    first = 0
    while first < n_rows:
        share = (n_rows - first) // (2 * _MIN_CHUNKS_PER_THREAD * n_threads * BLOCK) * BLOCK
        size = min(max(share, fewest), most, n_rows - first)
        yield slice(first, first + size)
        first += size


def _run_in_threads(task: Callable[[slice], None], chunks: deque[slice], n_threads: int) -> None:
    """Dynamic scheduling: a free thread takes the next chunk, so a busy core delays no others."""

    def take_chunks(_: int) -> None:
        try:
            while (chunk := _next(chunks)) is not None:
                task(chunk)
        finally:
            chunks.clear()  # after an error or Ctrl-C, the others stop too

    with ThreadPool(max(1, min(n_threads, len(chunks) // _MIN_CHUNKS_PER_THREAD))) as workers:
        workers.run(take_chunks, workers.count)


def _next(chunks: deque[slice]) -> slice | None:
    with suppress(IndexError):
        return chunks.popleft()
    return None
