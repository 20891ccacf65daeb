"""Grows one tree after another, level by level, over rows that may be anywhere."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records
from adastack._utils.arrays import aligned_zeros
from adastack.engine.nodes import open_level, open_root, take_splits
from adastack.engine.state import (
    COUNT_LANE,
    FIRST_VALUE_LANE,
    NODE,
    REBUILD,
    SETTINGS,
    SPLIT,
    SQUARE_LANE,
    WEIGHT_LANE,
    Growth,
)
from adastack.engine.statistics import (
    FULL_BITS,
    RUNNING_BITS,
    rescale_classes,
    scale_for,
    wrong_share,
)
from adastack.engine.table import BinnedData

MAX_CLASSES = 10_000
_HISTOGRAM_BYTES = 64 * 2**20


@dataclass(frozen=True)
class TreeParams:
    """What the trees of one fit have in common.

    A tree fits `n_classes` classes by Gini impurity or, if that is 0, `n_values` weighted targets
    by squared error. `needs_counts` makes a tree of classes count rows in its histograms, which it
    must when rows are drawn several times or are not all at hand.

    `random_strength` tames `random_thresholds`. Each feature's best gain is halved a random number
    of times, up to that. The feature competes with what is left, at any edge that gains as much.
    """

    n_classes: int = 0
    n_values: int = 1
    max_depth: int = 1
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    min_weight_fraction_leaf: float = 0.0
    l2: float = 0.0
    max_features: int | None = None
    random_thresholds: bool = False
    random_strength: float = 0.0
    monotonic: tuple[int, ...] | None = None
    needs_counts: bool = False

    @property
    def count_lane(self) -> int:
        if not self.n_classes:
            return COUNT_LANE
        counted = self.needs_counts or self.min_samples_leaf > 1 or self.min_samples_split > 2
        return self.n_classes if counted else -1

    @property
    def n_lanes(self) -> int:
        if self.n_classes:
            return self.n_classes + (self.count_lane >= 0)
        return (FIRST_VALUE_LANE + self.n_values + 3) // 4 * 4


class Tree(NamedTuple):
    """A grown tree. It is kept as bytes, the cheapest copy that there is of a few records."""

    node_bytes: bytes
    value_bytes: bytes
    seed: int

    @property
    def nodes(self) -> Records:
        return np.frombuffer(self.node_bytes, NODE)

    @property
    def values(self) -> NDArray[np.float64]:
        return np.frombuffer(self.value_bytes).reshape(len(self.node_bytes) // NODE.itemsize, -1)

    def with_values(self, means: NDArray[np.float64]) -> "Tree":
        return self._replace(value_bytes=means.tobytes())


class RowSource(ABC):
    """The rows as the grower sees them: in this process, or the sum of many partitions."""

    growth: Growth
    shape: TreeParams

    @abstractmethod
    def root(self) -> tuple[NDArray[np.int64], int]:
        """The sum of each lane over all active rows, and how many those are."""

    @abstractmethod
    def search(self, depth: int) -> int:
        """Supply the level's histograms and search them. Return how many parts searched."""

    @abstractmethod
    def partition(self, depth: int) -> None:
        """Send the rows down the splits that the level took."""

    def grow(self, seed: int) -> Tree:
        """Grow a tree on the statistics that were loaded last."""
        return grow(self, self.shape.max_depth, seed)

    def choose_class_scale(self, total_weight: float, will_reweight: bool = False) -> float:
        """Choose the fixed-point scale of class weights, for `MemorySource.load_classes`."""
        scale = scale_for(total_weight, RUNNING_BITS if will_reweight else FULL_BITS)
        self.growth.units[: self.shape.n_classes] = scale
        return scale

    def choose_gradient_scales(
        self, hessian: float, absolute_gradient: float, square: float
    ) -> NDArray[np.float64]:
        """Choose the fixed-point scales from `gradient_totals`, for `load_gradients`."""
        units = self.growth.units
        units[:] = pull_unit = scale_for(absolute_gradient or 1.0)
        units[WEIGHT_LANE] = weight_unit = scale_for(hessian)
        units[SQUARE_LANE] = scale_for(max(square, pull_unit * (pull_unit / weight_unit)))
        units[COUNT_LANE] = 1.0
        return units.copy()

    def class_scales(self) -> NDArray[np.float64]:
        """The weight that one fixed-point step stands for in each class."""
        return self.growth.units.copy()

    def misclassified_share(self) -> float:
        """The share of the weight that the latest tree's leaves vote against."""
        return wrong_share(self.growth)

    def rescale_classes(self, factor: float, shrink: float) -> int | None:
        """Begin a SAMME update, which `MemorySource.reweight_rows` finishes.

        Return the class that most rows are predicted as, or None if the weights must be loaded
        afresh.
        """
        common = rescale_classes(self.growth, factor, shrink)
        return None if common == REBUILD else common


def grow(source: RowSource, max_depth: int, seed: int) -> Tree:
    growth, n_nodes = source.growth, 1
    is_open = open_root(growth, *source.root(), seed)
    for depth in range(max_depth):
        if is_open:
            n_nodes = take_splits(growth, source.search(depth))
        source.partition(depth)
        is_open = is_open and depth + 1 < max_depth and open_level(growth)
        if not is_open:
            break
    return finished_tree(growth, n_nodes, seed)


def finished_tree(growth: Growth, n_nodes: int, seed: int) -> Tree:
    return Tree(growth.nodes[:n_nodes].tobytes(), growth.means[:n_nodes].tobytes(), seed)


def new_growth(
    table: BinnedData, shape: TreeParams, n_rows: int, n_parts: int, keep_all: bool = False
) -> Growth:
    """Room for trees over `n_rows` rows. With `keep_all`, no histogram shares a slot."""
    n_features, n_lanes, n_classes = len(table.columns), shape.n_lanes, shape.n_classes
    n_leaves = max(2, min(2 ** min(shape.max_depth, 31), n_rows // shape.min_samples_leaf))
    n_cells = -(-len(table.bin_start) * n_lanes // 8) * 8
    n_slots = 1 if shape.max_depth == 1 else n_leaves + 2
    if not keep_all:
        n_slots = min(n_slots, max(4, _HISTOGRAM_BYTES // (8 * n_cells)))
    chosen = {
        "n_classes": n_classes,
        "n_weight_lanes": max(n_classes, 1),
        # Two classes mirror each other, so the second alone is scored.
        "first_output_lane": int(n_classes == 2) if n_classes else FIRST_VALUE_LANE,
        "stop_output_lane": n_classes or FIRST_VALUE_LANE + shape.n_values,
        "count_lane": shape.count_lane,
        "max_depth": shape.max_depth,
        "min_samples_leaf": shape.min_samples_leaf,
        "min_samples_split": shape.min_samples_split,
        "min_weight_fraction_leaf": shape.min_weight_fraction_leaf,
        "l2": shape.l2,
        "max_features": shape.max_features or n_features,
        "random_thresholds": shape.random_thresholds,
        "random_strength": shape.random_strength,
        "labelled_depth": shape.max_depth - 1 if table.columns["has_mixed_bins"].any() else 0,
    }
    return Growth(
        settings=np.array([tuple(chosen.get(name, 0) for name in SETTINGS.names or ())], SETTINGS),
        monotonic=np.array(shape.monotonic or np.zeros(n_features), np.int8),
        units=np.ones(n_lanes),
        nodes=np.zeros(2 * n_leaves, NODE),
        sums=np.empty((2 * n_leaves, n_lanes), np.int64),
        means=np.empty((2 * n_leaves, n_classes or shape.n_values)),
        histograms=aligned_zeros(n_slots, n_cells, np.int64),
        splits=np.zeros((n_parts, n_leaves), SPLIT),
        split_sums=np.empty((n_parts, n_leaves, n_lanes), np.int64),
    )
