"""Chooses the rows and raw predictions that a calibration is fitted on.

A model looks too good on its training rows, unless they far outnumber its leaves and it has learnt
far more than noise. So a *proxy model* with the same settings is fitted on a sample, and the scale
is fitted on held-out rows. SAMME's stumps need none, as their optimism can be estimated. This draws
nothing from the fit's own random stream.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.boosting.calibration.choice import Calibration, Choice, choose
from adastack.boosting.calibration.optimism import can_leave_one_out, leave_one_out
from adastack.boosting.calibration.stumps import sample_raw_predict
from adastack.boosting.data.training_set import TrainingSet
from adastack.boosting.local import ensemble_of, prepare
from adastack.boosting.loop import boost, start
from adastack.boosting.params import BoostingParams
from adastack.engine import MAX_BINS, bin_sorted
from adastack.model.ensemble import LEAF
from adastack.model.predict import predict_once
from adastack.validation.duplicates import find_duplicates
from adastack.validation.splitters.calibration_sample import (
    SAMPLE_ROWS,
    SEED,
    StratifiedSample,
    stratified_sample,
)

_ROWS_PER_LEAF = 12  # with this many, the training rows themselves can calibrate a model
_STEP_LEAVES = 10  # a leaf that holds a value can overfit as much as so many that vote
# SAMME.R takes the logarithm of a pure leaf's share of 0, and pays dearly for any exception.
_PURE_LEAVES, _PURE_SHARE = 100, 1e-9
_LEAF_OPTIMISM = 0.25  # the log likelihood that a leaf that votes gains from noise
_TOLERATED_LOSS = 0.01  # the share of the log loss that calibrating on training rows may cost
_FEW_ROWS, _FEW_DISTINCT_ROWS = 1_000, 200
_MARGIN_ROWS = 384
_FEW_CLASSES, _ROWS_PER_PASS = 16, 250  # up to which a pass for each class beats sorting
_MAX_PREDICTIONS = 2_000_000  # rows times classes
_IN_SAMPLE_ROWS = 10  # what training rows are worth, where no proxy can be fitted
_COMMON_SHARE = 0.05  # classes that together hold less than this share of the rows are rare
_EFFECTIVE_SHARE, _CAP_QUANTILE = 0.2, 0.75  # weights worth fewer rows are cut at that quantile


def calibrate(
    data: TrainingSet, params: BoostingParams, ensemble: Any, pool: ThreadPool
) -> Calibration:
    """Return the calibration of an ensemble that was fitted on `data`."""
    rows = data.training_rows()
    by_class, sizes = _sort_by_class(data.y if rows is None else data.y[rows])
    by_class = by_class if rows is None else rows[by_class]

    def draw(n_wanted: int) -> Calibrator:
        sample = stratified_sample(sizes, n_wanted)
        return Calibrator(data, by_class[sample.positions], sample)

    return draw(SAMPLE_ROWS).enlarged_for(params, ensemble, draw).fit(params, ensemble, pool)


def _sort_by_class(labels: NDArray[np.int32]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The positions of the labels in a stable sort, and the size of each class."""
    n_classes = int(labels.max()) + 1
    if n_classes > min(_FEW_CLASSES, len(labels) // _ROWS_PER_PASS):
        return np.argsort(labels.astype(np.uint16), kind="stable"), np.bincount(labels)
    parts = [(labels == label).nonzero()[0] for label in range(n_classes)]
    return np.concatenate(parts), np.array([len(part) for part in parts])


class Calibrator:
    """Fits the calibration on a `sample`, which is the `rows` of `data`."""

    def __init__(self, data: TrainingSet, rows: NDArray[np.intp], sample: StratifiedSample) -> None:
        own = None if data.sample_weight is None else data.sample_weight[rows]
        self._sample = sample
        self._weights = sample.weights if own is None else sample.weights * own
        self._data = data.take(rows, self._weights)
        self._duplicates = find_duplicates(
            self._data.as_numbers(), own, sample.n_rows, self._data.groups
        )
        self._is_weighted = own is not None and own.min() < own.max()
        self._test_weights, self._n_effective = self._weights, self._duplicates.n_sampled
        is_uneven = self._is_weighted and self._n_effective < _EFFECTIVE_SHARE * len(rows)
        if own is not None and is_uneven:
            # A few heavy rows would settle the factor alone, and too unsurely to be of use.
            own = _winsorized(own, self._data.y)
            tamed = find_duplicates(self._data.as_numbers(), own, sample.n_rows, self._data.groups)
            self._test_weights, self._n_effective = sample.weights * own, tamed.n_sampled
        self._rarity = np.minimum(1.0, (1 - sample.sizes / sample.n_rows) / _COMMON_SHARE)
        self._in_sample: Choice | None = None  # `may_overfit` makes it, unless logits need none

    def may_overfit(self, params: BoostingParams, ensemble: Any) -> bool:
        """Whether the model has fitted too much noise to be calibrated on its training rows."""
        if params.tree is None:
            return True
        # A split that chooses among many categories can fit as much noise as many leaves.
        splits = ensemble.feature[ensemble.feature >= 0]
        n_leaves = ensemble.n_trees + (1 + self._data.n_categories[splits] // 4).sum()
        algorithm, n_observations = params.algorithm, self._duplicates.n_observations
        if not algorithm.votes:
            # A full step fits all of its leaf's noise, and a shrunken one far less.
            factor = _STEP_LEAVES * min(1.0, params.learning_rate) ** 2
            n_leaves *= factor if algorithm.is_calibrated else max(1.0, factor)
        # Beside a class that holds nearly all rows, it is the other rows that can be memorised.
        if n_observations * self._rarity.min() < _ROWS_PER_LEAF * n_leaves:
            return True
        if algorithm.is_calibrated:
            return False
        if algorithm.fits_classes and not algorithm.votes and params.n_classes == 2:
            is_pure = (ensemble.feature == LEAF) & (ensemble.fitted.min(axis=1) < _PURE_SHARE)
            n_leaves += _PURE_LEAVES * np.count_nonzero(is_pure)
        # Held-out rows would shrink the scale by about the share of the gain that is optimism, and
        # save that share of the optimism. So a weak model needs them far sooner than a strong one.
        if self._in_sample is None:
            self._in_sample = self._fit_in_sample(self._n_effective, params, ensemble)
        _, loss, constant_loss = self._in_sample
        optimism = _LEAF_OPTIMISM * n_leaves / n_observations
        saving = optimism * optimism / max(constant_loss - loss, optimism)
        return bool(saving > _TOLERATED_LOSS * loss)

    def enlarged_for(
        self, params: BoostingParams, ensemble: Any, draw: Callable[[int], "Calibrator"]
    ) -> "Calibrator":
        """A large model learns what a proxy on a few rows cannot, so `draw` half of the rows."""
        n_wanted = self._sample.n_rows // 2
        is_too_small = n_wanted > max(SAMPLE_ROWS, len(self._data.y))
        return draw(n_wanted) if is_too_small and self.may_overfit(params, ensemble) else self

    def fit(self, params: BoostingParams, ensemble: Any, pool: ThreadPool) -> Calibration:
        if self.may_overfit(params, ensemble):
            return self._fit_out_of_sample(params, ensemble, pool).calibration
        return self._in_sample.calibration if self._in_sample else Calibration(1.0)

    def _fit_in_sample(self, n_effective: float, params: BoostingParams, ensemble: Any) -> Choice:
        rows = _thinned(np.arange(len(self._data.y)), params)
        X = self._data.X if len(rows) == len(self._data.y) else self._data.rows_of_X(rows)
        return self._fit_on(sample_raw_predict(ensemble, X), rows, n_effective, params, ensemble)

    def _fit_out_of_sample(self, params: BoostingParams, ensemble: Any, pool: ThreadPool) -> Choice:
        n_effective, every_row = self._n_effective, np.arange(len(self._data.y))
        copies, n_observations = self._copies(), self._duplicates.n_observations
        is_whole = len(_thinned(every_row, params)) == len(every_row)
        if is_whole and copies is not None and can_leave_one_out(params, ensemble, n_observations):
            raw = leave_one_out(params, ensemble, self._data, self._sample.n_rows, copies)
            return self._fit_on(raw, every_row, n_effective, params, ensemble)
        proxy = replace(params, n_rounds=int(ensemble.tree_round[-1]) + 1, has_callbacks=False)
        # Deep trees on few rows vary so much that each fold needs its turn. So does a scale that is
        # fitted on the copies of a few rows.
        varies = params.tree and params.tree.max_depth > 1 and len(every_row) < _FEW_ROWS
        if params.tree and self._duplicates.are_copies and n_effective < _FEW_DISTINCT_ROWS:
            varies = True
        folds = [self._fold(number, params) for number in range(3 if varies else 1)]
        if params.tree and not params.algorithm.is_calibrated:
            parts = self._rescaled_predictions(proxy, ensemble, folds, pool)
        else:
            parts = [self._proxy_predictions(proxy, *fold, pool) for fold in folds]
        if any(own is None for own in parts):
            return self._fit_in_sample(min(n_effective, _IN_SAMPLE_ROWS), params, ensemble)
        tested = np.concatenate([test for _, test in folds])
        return self._fit_on(np.concatenate(parts), tested, n_effective, params, ensemble)

    def _copies(self) -> Any:
        """How often each row is in the table, or None if weights, groups or sampling hide that."""
        if self._is_weighted or self._data.groups is not None:
            return None
        if not self._duplicates.are_copies:
            return 1
        first = self._duplicates.first_equal
        return np.bincount(first)[first] if len(first) == self._sample.n_rows else None

    def _fold(self, number: int, params: BoostingParams) -> tuple[NDArray[Any], NDArray[Any]]:
        """The proxy's training rows and test rows. Copies of a row stay on one side."""
        first, y = self._duplicates.first_equal, self._data.y
        is_test = self._sample.fold_ids == number
        if self._duplicates.are_copies:
            is_test = is_test[first]
        is_shared = np.zeros(len(y), bool)
        if self._is_weighted and self._data.groups is None:
            # Equal rows with different labels and weights are the counts of an aggregated table.
            # Each alone would mislead, so they go on both sides.
            is_shared[first[y != y[first]]] = True
            is_shared = is_shared[first]
        test = _thinned(np.flatnonzero(is_test | is_shared), params)
        return np.flatnonzero(~is_test | is_shared), test

    def _rescaled_predictions(
        self, params: BoostingParams, ensemble: Any, folds: list[Any], pool: ThreadPool
    ) -> list[Any]:
        """Each fold's `_proxy_predictions`, scaled to the model's margins on rows that both fitted.

        Fewer rows are separated by wider margins. A scale and an offset that suit those margins
        would make the model itself timid, and inflate a rare class.
        """
        rows = np.arange(0, len(self._data.y), 1 + len(self._data.y) // _MARGIN_ROWS)
        margins, parts = _margins(predict_once(ensemble, self._data.rows_of_X(rows))), []
        weights = self._test_weights[rows] / self._test_weights.max()
        for train, test in folds:
            is_seen = np.isin(rows, train, kind="table")
            raw = self._proxy_predictions(params, train, np.append(test, rows[is_seen]), pool)
            if raw is None or not len(test):
                return [None]
            own, other = weights[is_seen] @ [margins[is_seen], _margins(raw[len(test) :])]
            # Either measure can be swayed by a few extreme leaves, so go only as far as both agree.
            ratio = sorted([1.0, *own / other])[1] if own.all() and other.all() else 1.0
            parts.append(ratio * raw[: len(test)])
        return parts

    def _proxy_predictions(
        self,
        params: BoostingParams,
        train: NDArray[np.intp],
        test: NDArray[np.intp],
        pool: ThreadPool,
    ) -> Any:
        """The proxy's raw predictions, or None if these rows are too few for the learner."""
        if not (len(train) and len(test)):
            return None
        data, binned = self._data.take(train, self._weights[train]), None
        if (tree := params.tree) is not None:
            share = len(train) / self._sample.n_rows
            tree = replace(
                tree,
                min_samples_leaf=math.ceil(tree.min_samples_leaf * share),
                min_samples_split=max(2, math.ceil(tree.min_samples_split * share)),
                l2=tree.l2 * share,
            )
            params = replace(params, tree=tree)
            # Exact splits take longer, for the same factor. But Newton steps overfit most in the
            # tiny leaves that only exact splits make.
            if isinstance(data.X, np.ndarray) and not params.algorithm.is_calibrated:
                n_bins = min(params.max_bins or MAX_BINS, max(32, math.isqrt(len(train))))
                binned = bin_sorted(data.X, data.n_categories > 0, pool, n_bins)
        shard, make_learner = prepare(data, params, pool, binned)
        random, X = np.random.RandomState(np.random.PCG64(SEED)), self._data.rows_of_X(test)
        # A foreign learner may fail in any way on a part of the rows, such as on a new category.
        failure = ValueError if tree else Exception
        try:
            proxy = ensemble_of(boost(start(shard, params, random, make_learner)), params, data)
            return predict_once(proxy, X) if tree else proxy.predict(X)
        except failure:
            return None

    def _fit_on(
        self,
        raw: NDArray[np.float64],
        rows: NDArray[np.intp],
        n_effective: float,
        params: BoostingParams,
        ensemble: Any,
    ) -> Choice:
        """`n_effective` is the number of independent observations in the whole sample."""
        y, weights = self._data.y[rows], self._test_weights[rows]
        n_effective = n_effective * len(rows) / len(self._data.y)
        return choose(raw, y, weights, self._rarity, n_effective, params, ensemble.baseline)


def _margins(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each row, the total size of its raw predictions, and the lead of the predicted class."""
    sizes = np.abs(raw).sum(axis=1)
    leads = sizes if raw.shape[1] == 1 else np.diff(np.sort(raw)[:, -2:])[:, 0]
    return np.column_stack([sizes, leads])


def _winsorized(weights: NDArray[np.float64], labels: NDArray[np.int32]) -> NDArray[np.float64]:
    """Cut the heaviest weights of each class, whose rows are adjacent. Class weights remain."""
    by_class = np.split(weights, np.flatnonzero(np.diff(labels)) + 1)
    return np.concatenate([np.minimum(own, np.quantile(own, _CAP_QUANTILE)) for own in by_class])


def _thinned(rows: NDArray[np.intp], params: BoostingParams) -> NDArray[np.intp]:
    return rows[:: 1 + len(rows) * params.n_classes // _MAX_PREDICTIONS]
