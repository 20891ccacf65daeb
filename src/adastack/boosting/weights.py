"""The row weights of the reweighting algorithms. They total 1, and no row's falls to zero."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.boosting import kernels
from adastack.boosting.learners import Fitted, Learner, TreeLearner
from adastack.boosting.rows import Dataset, Shard, Step, Task

FLOOR = float(np.finfo(np.float64).eps)
_MAX_EXPONENT = 700.0
_PRECISE_ERROR = 1e-4  # below this, fixed point gives an error too few digits


class RowWeights:
    """One weight a row, in `shard.arrays[key]`. With `cap`, at most that many times its first."""

    def __init__(self, dataset: Dataset, cap: float | None, key: int = 0) -> None:
        self.dataset, self.cap, self.key = dataset, cap, key
        self.has_overflowed = False
        dataset.apply(_start, key)

    def fit_classes(self, learner: Learner, is_even: bool = False) -> Any:
        return learner.fit(_pose_classes, self.key, is_even=is_even)

    def of(self, shard: Shard) -> NDArray[np.float64]:
        """A copy of a local shard's weights."""
        return shard.arrays[self.key].copy()

    def wrong_share(self, fitted: Fitted) -> float:
        """The share of the weight that is not in the class that a learner favours."""
        return self.share_where(_is_wrong(fitted))

    def share_where(self, marks: NDArray[np.bool_]) -> float:
        """The share of the weight in rows for which `marks[leaf, class]` is true."""
        marked, total = self.dataset.total(_marked_weight, self.key, marks)
        return float(marked / total)

    def boost_wrong(self, fitted: Fitted, say: float, error: float | None = None) -> None:
        """Multiply the wrong rows' weights by `exp(say)`. `error` is their share, if known."""
        self.multiply_by_leaf(np.where(_is_wrong(fitted), say, 0.0))

    def multiply_by_leaf(self, exponents: NDArray[np.float64]) -> None:
        """Multiply each row's weight by `exp(exponents[leaf, class])`."""
        with np.errstate(over="ignore"):
            self.multiply(_scale_by_leaf, np.exp(exponents / 2))

    def multiply(self, scale: Step, *arguments: Any) -> None:
        """Let `scale(shard, weights, *arguments)` change the weights, then normalise them."""
        total = float(self.dataset.total(_multiply, self.key, scale, *arguments))
        self.has_overflowed = not 0 < total < math.inf
        if self.has_overflowed:
            return
        if self.cap is not None:
            total = self._capped_total(total, self.cap)
        self.dataset.apply(_normalise, self.key, total, self.cap)

    def _capped_total(self, total: float, cap: float) -> float:
        """The divisor after which the weights, with the heaviest cut to the cap, total 1."""
        while True:  # each turn caps more rows, and a few turns cap all that need it
            capped, free = self.dataset.total(_split_at_cap, self.key, total, cap)
            if not (free > 0 and capped < 1 and free / (1 - capped) < total * (1 - 1e-12)):
                return total
            total = float(free / (1 - capped))


class RunningWeights(RowWeights):
    """The same weights for SAMME on built-in trees, without a pass over all rows in each round.

    While it runs, a row's stored weight is in its class's unit, and the engine updates its
    histogram by the rows that changed alone. Whenever that could matter to the result, it stops,
    takes the plain way for a round, and starts again.
    """

    def __init__(self, learner: TreeLearner) -> None:
        super().__init__(learner.dataset, None)
        self._learner, self._source = learner, learner.source
        self._is_running = False
        self._lightest = 0.0  # a lower bound on the weights

    def fit_classes(self, learner: Learner, is_even: bool = False) -> Any:
        tree_learner = self._learner
        if not self._is_running:
            self._lightest = -self.dataset.largest(_pose_and_find_lightest, self.key)
            tree_learner.load_classes(1.0, will_reweight=True)
            self.dataset.apply(_convert, self.key, 1 / self._source.class_scales())
            self._is_running = True
        return tree_learner.grow(tree_learner.chance.seed())

    def of(self, shard: Shard) -> NDArray[np.float64]:
        return super().of(shard) * (
            self._source.class_scales()[shard.y] if self._is_running else 1.0
        )

    def wrong_share(self, fitted: Fitted) -> float:
        error = self._source.misclassified_share()
        if error == 0 or error > _PRECISE_ERROR:
            return error
        self._stop()
        return super().wrong_share(fitted)

    def boost_wrong(self, fitted: Fitted, say: float, error: float | None = None) -> None:
        if self._is_running and error is not None and say < _MAX_EXPONENT:
            factor = math.exp(say)
            shrink = 1 / (1 - error + error * factor)
            self._lightest *= shrink
            if self._lightest > FLOOR:
                common = self._source.rescale_classes(factor, shrink)
                if common is not None:
                    self.dataset.apply(_reweigh, self.key, common, factor)
                    return
        self._stop()
        super().boost_wrong(fitted, say)

    def _stop(self) -> None:
        if self._is_running:
            self.dataset.apply(_convert, self.key, self._source.class_scales())
            self._is_running = False


def _is_wrong(fitted: Fitted) -> NDArray[np.bool_]:
    shares = fitted.values
    return shares.argmax(axis=1)[:, None] != np.arange(shares.shape[1])


def _start(shard: Shard, key: int) -> None:
    shard.arrays[key] = shard.sample_weight.copy()
    _normalise(shard, key, 1.0, None)


def _pose_classes(shard: Shard, key: int) -> Task:
    return Task(shard.arrays[key])


def _pose_and_find_lightest(shard: Shard, key: int) -> float:
    shard.task = _pose_classes(shard, key)
    weights = shard.task.weights
    return -float(weights.min(initial=1.0) or weights[weights > 0].min(initial=1.0))


def _marked_weight(shard: Shard, key: int, marks: NDArray[np.bool_]) -> NDArray[np.float64]:
    marked = shard.arrays[key].copy()
    _scale_by_leaf(shard, marked, marks.astype(np.float64))
    return np.array([marked.sum(), shard.arrays[key].sum()])


def _scale_by_leaf(shard: Shard, weights: NDArray[np.float64], roots: NDArray[np.float64]) -> None:
    kernels.scale_by_leaf(weights, shard.leaves(), shard.y, np.ascontiguousarray(roots))


def _multiply(shard: Shard, key: int, scale: Step, *arguments: Any) -> float:
    scale(shard, shard.arrays[key], *arguments)
    with np.errstate(over="ignore"):
        return shard.arrays[key].sum()


def _split_at_cap(shard: Shard, key: int, total: float, cap: float) -> NDArray[np.float64]:
    weights, limits = shard.arrays[key], cap * shard.sample_weight
    is_capped = weights > limits * total
    return np.array([(limits * is_capped).sum(), (weights * ~is_capped).sum()])


def _normalise(shard: Shard, key: int, total: float, cap: float | None) -> None:
    weights = shard.arrays[key]
    if cap is not None:
        np.minimum(weights, shard.sample_weight * (cap * total), out=weights)
    kernels.normalise(weights, total, FLOOR, shard.sample_weight)


def _convert(shard: Shard, key: int, units: NDArray[np.float64]) -> None:
    kernels.scale_by_class(shard.arrays[key], shard.y, units)


def _reweigh(shard: Shard, key: int, common: int, factor: float) -> None:
    shard.source.reweight_rows(shard.arrays[key], common, factor)
