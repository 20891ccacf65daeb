"""The row weights of the reweighting algorithms. They total 1, and no row's falls to zero."""

import math
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from adastack._jit.decorators import inlined
from adastack._jit.row_kernel import row_kernel
from adastack.boosting.data.shard import Dataset, LearnerTargets, Shard, ShardFunction
from adastack.boosting.learners.base import FittedLearner, Learner
from adastack.boosting.learners.tree import TreeLearner
from adastack.losses.links import MAX_EXPONENT

_MIN_WEIGHT = float(np.finfo(np.float64).eps)  # as in scikit-learn
_PRECISE_ERROR = 1e-4  # below this, fixed point gives an error too few digits


class RowWeights:
    """One weight a row, in `shard.state[key]`. With `cap`, at most that many times its first."""

    def __init__(self, dataset: Dataset, cap: float | None, key: int = 0) -> None:
        self.dataset, self.cap, self.key = dataset, cap, key
        self.has_overflowed = False
        dataset.apply(_start, key)

    def fit_classifier(self, learner: Learner, equal_classes: bool = False) -> Any:
        return learner.fit(_weighted_classes, self.key, equal_classes=equal_classes)

    def of(self, shard: Shard) -> NDArray[np.float64]:
        """A copy of a local shard's weights."""
        return shard.state[self.key].copy()

    def error_of(self, fitted: FittedLearner) -> float:
        """The share of the weight that a learner misclassifies."""
        return self.share_where(_is_misclassified(fitted))

    def share_where(self, is_marked: NDArray[np.bool_]) -> float:
        """The share of the weight in rows for which `is_marked[leaf, class]` is true."""
        marked, total = self.dataset.total(_marked_weight, self.key, is_marked)
        return float(marked / total)

    def boost_misclassified(
        self, fitted: FittedLearner, exponent: float, error: float | None = None
    ) -> None:
        """Multiply those rows' weights by `exp(exponent)`. `error` is their share, if known."""
        self.multiply_by_leaf(np.where(_is_misclassified(fitted), exponent, 0.0))

    def multiply_by_leaf(self, exponents: NDArray[np.float64]) -> None:
        """Multiply each row's weight by `exp(exponents[leaf, class])`."""
        with np.errstate(over="ignore"):
            self.multiply(_scale_by_leaf, np.exp(exponents / 2))

    def multiply(self, function: ShardFunction, *arguments: Any) -> None:
        """Let `function(shard, weights, *arguments)` change and sum the weights. Normalise them."""
        total = float(self.dataset.total(_multiply, self.key, function, *arguments))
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


class IncrementalRowWeights(RowWeights):
    """The same weights for SAMME on built-in trees, without a pass over all rows in each round.

    A round multiplies most of a class's weights by one factor. So weights are stored relative to a
    scale for each class, and the engine updates the root's histogram by the other rows alone.
    Whenever that could change the result, a round takes the plain way and the next starts afresh.
    """

    def __init__(self, learner: TreeLearner) -> None:
        super().__init__(learner.dataset, None)
        self._learner, self._source = learner, learner.source
        self._is_scaled = False
        self._lightest = 0.0  # a lower bound on the weights

    def fit_classifier(self, learner: Learner, equal_classes: bool = False) -> Any:
        if not self._is_scaled:
            self._lightest = -self.dataset.largest(_set_targets_and_find_lightest, self.key)
            self._learner.load_classes(1.0, will_reweight=True)
            self.dataset.apply(_scale_by_class, self.key, 1 / self._source.class_scales())
            self._is_scaled = True
        return self._source.grow(self._learner.random.seed())

    def of(self, shard: Shard) -> NDArray[np.float64]:
        scales = self._source.class_scales()[shard.y] if self._is_scaled else 1.0
        return super().of(shard) * scales

    def error_of(self, fitted: FittedLearner) -> float:
        error = self._source.misclassified_share()
        if error == 0 or error > _PRECISE_ERROR:
            return error
        self._unscale()
        return super().error_of(fitted)

    def boost_misclassified(
        self, fitted: FittedLearner, exponent: float, error: float | None = None
    ) -> None:
        if self._is_scaled and error is not None and exponent < MAX_EXPONENT:
            factor = math.exp(exponent)
            shrink = 1 / (1 - error + error * factor)
            self._lightest *= shrink
            if self._lightest > _MIN_WEIGHT:
                common = self._source.rescale_classes(factor, shrink)
                if common is not None:
                    self.dataset.apply(_reweight_rows, self.key, common, factor)
                    return
        self._unscale()
        super().boost_misclassified(fitted, exponent)

    def _unscale(self) -> None:
        if self._is_scaled:
            self.dataset.apply(_scale_by_class, self.key, self._source.class_scales())
            self._is_scaled = False


def _is_misclassified(fitted: FittedLearner) -> NDArray[np.bool_]:
    shares = fitted.values
    return shares.argmax(axis=1)[:, None] != np.arange(shares.shape[1])


def _start(shard: Shard, key: int) -> None:
    shard.state[key] = np.empty(len(shard.y))
    _copy_with_floor(shard.team(), shard.state[key], shard.sample_weight)


def _weighted_classes(shard: Shard, key: int) -> LearnerTargets:
    return LearnerTargets(shard.state[key])


def _set_targets_and_find_lightest(shard: Shard, key: int) -> float:
    shard.targets = _weighted_classes(shard, key)
    weights = shard.targets.weights
    return -float(weights.min(initial=1.0) or weights[weights > 0].min(initial=1.0))


def _marked_weight(shard: Shard, key: int, is_marked: NDArray[np.bool_]) -> NDArray[np.float64]:
    rows = shard.state[key], shard.leaves(), shard.y
    return np.array(_sum_marked(shard.team(), *rows, is_marked.astype(np.float64, order="C")))


def _scale_by_leaf(shard: Shard, weights: NDArray[np.float64], roots: NDArray[np.float64]) -> float:
    roots = np.ascontiguousarray(roots)
    return _multiply_by_squares(shard.team(), weights, shard.leaves(), shard.y, roots)[0]


def _multiply(shard: Shard, key: int, function: ShardFunction, *arguments: Any) -> float:
    return function(shard, shard.state[key], *arguments)


def _split_at_cap(shard: Shard, key: int, total: float, cap: float) -> NDArray[np.float64]:
    weights, limits = shard.state[key], cap * shard.sample_weight
    is_capped = weights > limits * total
    return np.array([(limits * is_capped).sum(), (weights * ~is_capped).sum()])


def _normalise(shard: Shard, key: int, total: float, cap: float | None) -> None:
    weights = shard.state[key]
    if cap is not None:
        np.minimum(weights, shard.sample_weight * (cap * total), out=weights)
    _divide_and_floor(shard.team(), weights, total, shard.sample_weight)


def _scale_by_class(shard: Shard, key: int, factors: NDArray[np.float64]) -> None:
    _multiply_by_class(shard.team(), shard.state[key], shard.y, factors)


def _reweight_rows(shard: Shard, key: int, common: int, factor: float) -> None:
    shard.source.reweight_rows(shard.state[key], common, factor)


@row_kernel
def _copy_with_floor(
    weights: NDArray[np.float64], sample_weight: NDArray[np.float64], start: int, stop: int
) -> None:
    for row in range(uint64(start), uint64(stop)):
        weights[row] = _floored(sample_weight[row], sample_weight[row])


@row_kernel
def _sum_marked(
    weights: NDArray[np.float64],
    leaves: NDArray[np.int32],
    labels: NDArray[np.int32],
    marks: NDArray[np.float64],
    start: int,
    stop: int,
) -> tuple[float, float]:
    """Return the sum of each row's weight times `marks[leaf, label]`, and that of the weights."""
    marked = total = 0.0
    for row in range(uint64(start), uint64(stop)):
        marked += weights[row] * marks[uint64(leaves[row]), uint64(labels[row])]
        total += weights[row]
    return marked, total


@row_kernel
def _multiply_by_squares(
    weights: NDArray[np.float64],
    leaves: NDArray[np.int32],
    labels: NDArray[np.int32],
    roots: NDArray[np.float64],
    start: int,
    stop: int,
) -> tuple[float]:
    """Multiply each row's weight by the square of `roots[leaf, label]`. Return their sum."""
    total = 0.0
    for row in range(uint64(start), uint64(stop)):
        root = roots[uint64(leaves[row]), uint64(labels[row])]
        weights[row] = weight = _times_square(weights[row], root)
        total += weight
    return (total,)


@inlined
def _times_square(weight: float, root: float) -> float:
    """In this order, since the square alone may overflow."""
    return weight * root * root if weight > 0 else 0.0


@row_kernel
def _multiply_by_class(
    weights: NDArray[np.float64],
    labels: NDArray[np.int32],
    factors: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    """Multiply each row's weight by `factors[label]`."""
    for row in range(uint64(start), uint64(stop)):
        weights[row] *= factors[uint64(labels[row])]


@row_kernel
def _divide_and_floor(
    weights: NDArray[np.float64],
    total: float,
    sample_weight: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    for row in range(uint64(start), uint64(stop)):
        weights[row] = _floored(weights[row] / total, sample_weight[row])


@inlined
def _floored(weight: float, sample_weight: float) -> float:
    """A row with a sample weight keeps at least the minimum."""
    return max(weight, _MIN_WEIGHT) if sample_weight > 0 else 0.0
