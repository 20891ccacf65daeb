"""Chooses each batch's route through an ensemble, and shares its rows among threads."""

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
from adastack.model.predict.bitvector import sieve_route
from adastack.model.predict.median import bisect_medians, median_buffer
from adastack.model.predict.rows import BLOCK, Route, Rows, locate
from adastack.model.predict.steps import Steps
from adastack.model.predict.walk import Forest

# Work is counted in visits of one row to one shallow tree, which take a fraction of a nanosecond.
_WORK_A_COLUMN = 3
_WORK_A_SPAN = 1_000_000  # threads take rows in spans, and Ctrl-C waits for the one in hand
_SPANS_A_THREAD = 2  # fewer would not repay starting it
_WORK_BEFORE_SIEVE = 100_000  # by then, walking has cost about what building the sieve will
_FEWEST_SIEVE_ROWS = 12
_CACHED_CELLS = 1 << 17
_DENSE_CELLS = 1 << 22
_MAX_WIDENING = 1 << 23
_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class Predictor:
    """Predicts from an ensemble, through layouts that are built when first needed.

    Threads may share one: at worst two of them build the same layout.
    """

    def __init__(self, ensemble: Ensemble, collapse: bool = True) -> None:
        self._ensemble = replace(ensemble)  # a copy, or the two would keep each other alive
        self._work_walked = 0
        self._work_a_row = 1 + ensemble.n_trees + len(ensemble.feature) // 32
        self._collapsed = collapse and _collapses(ensemble)
        self._start = ensemble.baseline[:, None]
        if self._collapsed:
            self._start = self._start + self.steps.constant[:, None]
            self._work_a_row = _WORK_A_COLUMN * self.steps.n_functions + 1
        self._span_rows = BLOCK * max(1, _WORK_A_SPAN // BLOCK // self._work_a_row)
        # So many rows' values, one from each tree, fit in the CPU's cache.
        self._cached_rows = BLOCK * max(1, _CACHED_CELLS // BLOCK // (ensemble.n_trees + 1))

    def predict(self, X: Matrix, n_threads: int = 1) -> NDArray[np.float64]:
        """The scores, of shape (outputs, rows)."""
        totals = np.empty((len(self._start), X.shape[0]))
        for predictor, dense, span in self._dense_parts(X):
            if span is None:
                predictor._fill(dense, totals, n_threads)
            else:
                totals[:, span] = predictor.predict(dense, n_threads)
        return totals

    def leaves(self, X: Matrix) -> NDArray[np.int32]:
        """Each row's leaf in each tree, of shape (rows, trees)."""
        leaves = np.empty((X.shape[0], self._ensemble.n_trees), np.int32)
        for predictor, dense, span in self._dense_parts(X):
            part = leaves if span is None else leaves[span]
            for rows in _spans(len(dense), self._cached_rows):
                part[rows] = predictor._leaf_numbers.predict(dense[rows]).T
        return leaves

    def staged_medians(self, X: Matrix, stops: list[int]) -> Iterator[NDArray[np.float64]]:
        """The medians of the first `stop` trees, for each of `stops`."""
        values = median_buffer(self._ensemble.n_trees, X.shape[0])
        values[:, : X.shape[0]] = self._leaf_values.predict(X)
        for stop in stops:
            medians = np.empty(X.shape[0])
            bisect_medians(values[:stop], self._weights[:stop], self._candidates, medians)
            yield medians

    def _dense_parts(self, X: Matrix) -> Iterator[tuple["Predictor", NDArray[Any], slice | None]]:
        """A dense `X` whole, or the columns in use of a sparse one, some rows at a time."""
        if X.shape[1] != self._ensemble.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but the model has {self._ensemble.n_features}."
            )
        if isinstance(X, np.ndarray):
            yield self, X if X.dtype in _FLOATS else X.astype(np.float64), None
            return
        columns, predictor = self._narrowed
        X = X[:, columns].tocsr()
        for span in _spans(X.shape[0], _DENSE_CELLS // (len(columns) + 1) + 1):
            yield predictor, X[span].toarray(), span

    def _fill(self, X: NDArray[Any], totals: NDArray[np.float64], n_threads: int) -> None:
        n_rows, span_rows = len(X), self._span_rows
        if self._ensemble.combine == "median":
            task = partial(self._fill_medians, self._leaf_values._route(n_rows), X, totals[0])
            span_rows = self._cached_rows
        else:
            totals[:] = self._start
            task = partial(_add, self._route(n_rows), locate(X), totals)
        if n_rows <= span_rows:
            task(slice(0, n_rows))
        else:
            _share(task, deque(_spans(n_rows, span_rows)), n_threads)

    def _fill_medians(
        self, route: Route, X: NDArray[Any], medians: NDArray[np.float64], span: slice
    ) -> None:
        n_rows = span.stop - span.start
        values = median_buffer(self._ensemble.n_trees, n_rows)
        route(locate(X[span]), 0, n_rows, values)
        bisect_medians(values, self._weights, self._candidates, medians[span])

    def _route(self, n_rows: int) -> Route:
        """The quickest route for a batch. Walk and sieve give the same scores, to the last bit."""
        if self._collapsed:
            return self.steps.add
        if n_rows < _FEWEST_SIEVE_ROWS:
            return self._forest.add
        self._work_walked += n_rows * self._work_a_row
        return self._forest.add if self._work_walked < _WORK_BEFORE_SIEVE else self._sieve

    @cached_property
    def steps(self) -> Steps:
        return Steps(self._ensemble)

    @cached_property
    def _forest(self) -> Forest:
        return Forest.of(self._ensemble)

    @cached_property
    def _sieve(self) -> Route:
        return sieve_route(self._ensemble, self._forest)

    @cached_property
    def _narrowed(self) -> tuple[NDArray[np.int32], "Predictor"]:
        """The columns in use, and a predictor that reads a matrix of those alone."""
        feature = self._ensemble.feature.copy()
        splits = feature != LEAF
        columns, feature[splits] = np.unique(feature[splits], return_inverse=True)
        return columns, Predictor(replace(self._ensemble, n_features=len(columns), feature=feature))

    @cached_property
    def _leaf_values(self) -> "Predictor":
        return self._output_a_tree(self._ensemble.value)

    @cached_property
    def _leaf_numbers(self) -> "Predictor":
        roots = self._ensemble.tree_start[self._ensemble.node_tree]
        return self._output_a_tree((np.arange(len(roots), dtype=np.float64) - roots)[:, None])

    def _output_a_tree(self, value: NDArray[np.float64]) -> "Predictor":
        """A predictor whose output `t` is the `value` of the leaf in tree `t`."""
        n_trees = self._ensemble.n_trees
        return Predictor(
            replace(
                self._ensemble,
                combine="sum",
                baseline=np.zeros(n_trees),
                tree_output=np.arange(n_trees, dtype=np.int32),
                tree_weight=np.ones(n_trees),
                value=value,
            ),
            collapse=False,
        )

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        return self._ensemble.tree_weight.copy()  # the kernel is compiled for writable arrays

    @cached_property
    def _candidates(self) -> NDArray[np.float64]:
        return np.unique(self._ensemble.value[self._ensemble.feature == LEAF])


def predict_once(ensemble: Ensemble, X: Matrix) -> NDArray[np.float64]:
    """The scores of an ensemble that will not be used again, for which no layout may pay."""
    collapse = X.shape[0] * ensemble.n_trees > _WORK_BEFORE_SIEVE // 2
    return Predictor(ensemble, collapse).predict(X).T


def _collapses(ensemble: Ensemble) -> bool:
    """Step functions hold every output, which is too much for thousands of one-output stumps."""
    widening = len(ensemble.value) * ensemble.n_outputs - ensemble.value.size
    return ensemble.combine == "sum" and ensemble.is_additive and widening <= _MAX_WIDENING


def _add(route: Route, rows: Rows, totals: NDArray[np.float64], span: slice) -> None:
    route(rows, span.start, span.stop, totals)


def _spans(n_rows: int, size: int) -> Iterator[slice]:
    return (slice(first, min(first + size, n_rows)) for first in range(0, n_rows, size))


def _share(task: Callable[[slice], None], spans: deque[slice], n_threads: int) -> None:
    """Each thread takes the next span when it is free, so that a busy core holds up no others."""

    def take_spans(_: int) -> None:
        try:
            while (span := _next(spans)) is not None:
                task(span)
        finally:
            spans.clear()  # after an error or Ctrl-C, the others stop too

    with ThreadPool(max(1, min(n_threads, len(spans) // _SPANS_A_THREAD))) as workers:
        workers.run(take_spans, workers.count)


def _next(spans: deque[slice]) -> slice | None:
    with suppress(IndexError):
        return spans.popleft()
    return None
