"""Grows a tree, over rows that may be in this process or on a cluster.

Each *step* searches the *frontier*, which is the nodes that the step before made. Depth-wise growth
then splits all of them. Best-first growth splits the best leaf of the whole tree.
"""

from abc import ABC, abstractmethod
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records
from adastack.engine.nodes import advance_frontier, apply_splits, init_root
from adastack.engine.params import TreeParams
from adastack.engine.quantization import (
    FULL_BITS,
    REWEIGHTING_BITS,
    GradientScales,
    GradientTotals,
    scale_for,
    set_gradient_scales,
)
from adastack.engine.reweighting import misclassified_share, rescale_classes
from adastack.engine.state import NODE, REBUILD, RowState, TreeState

_NODE_SIZE = NODE.itemsize


class Tree(NamedTuple):
    """A grown tree. It is kept as bytes, the cheapest way to copy a few records."""

    node_bytes: bytes
    value_bytes: bytes
    seed: int

    @property
    def nodes(self) -> Records:
        """The `NODE` records, breadth first. Read-only."""
        return np.frombuffer(self.node_bytes, NODE)

    @property
    def values(self) -> NDArray[np.float64]:
        """Each node's class probabilities or outputs, of shape (n_nodes, n_outputs). Read-only."""
        return np.frombuffer(self.value_bytes).reshape(len(self.node_bytes) // _NODE_SIZE, -1)

    def with_values(self, values: NDArray[np.float64]) -> "Tree":
        """The same splits with other leaf values."""
        return Tree(self.node_bytes, values.tobytes(), self.seed)


class RowSource(ABC):
    """The grower. A subclass says where the rows are, by the methods that read them.

    `n_rows` is the most that a tree is grown on, counting each as often as it is drawn. With
    `may_pack`, statistics are rounded for packing where that is safe.
    """

    def __init__(
        self, params: TreeParams, tree: TreeState, rows: RowState, n_rows: int, may_pack: bool
    ) -> None:
        self._n_rows, self._multiple = n_rows, 1 << n_rows.bit_length() if may_pack else 1
        self.params, self._tree, self._rows = params, tree, rows
        # Views, since slicing an array of records is slow beside a small tree.
        self._n_nodes = tree.settings["n_nodes"]
        self._node_bytes = tree.nodes.view(np.uint8).data
        self._needs_finalizing = params.is_best_first or params.ccp_alpha > 0

    @abstractmethod
    def _root_sums(self) -> tuple[NDArray[np.int64], int]:
        """The sum of each statistic over the active rows, and the number of those rows."""

    @abstractmethod
    def _find_splits(self, step: int) -> int:
        """Build and search the frontier's histograms. Return the number of feature ranges."""

    @abstractmethod
    def _partition(self, step: int) -> None:
        """Send the rows of the nodes that were split last to their children."""

    @abstractmethod
    def _finalize(self) -> None:
        """Complete a grown tree. If it needs `finalize_tree`, run that wherever it has nodes."""

    def grow(self, seed: int) -> Tree:
        """Grow a tree on the statistics that were loaded last. `seed` drives its random choices."""
        tree = self._tree
        is_open = init_root(tree, *self._root_sums(), seed)
        for step in count():
            apply_splits(tree, self._find_splits(step) if is_open else 0, self._rows)
            self._partition(step)
            if not advance_frontier(tree):
                break
        return self._final_tree(seed)

    def _final_tree(self, seed: int) -> Tree:
        self._finalize()
        n_nodes = self._n_nodes.item()
        node_bytes = self._node_bytes[: n_nodes * _NODE_SIZE].tobytes()
        return Tree(node_bytes, self._tree.values[:n_nodes].tobytes(), seed)

    def choose_class_scale(self, total_weight: float, will_reweight: bool = False) -> float:
        """Choose the fixed-point scale of class weights, for `MemorySource.load_classes`."""
        scale = scale_for(total_weight, REWEIGHTING_BITS if will_reweight else FULL_BITS)
        self._tree.scales[: self.params.n_classes] = scale
        return scale

    def choose_gradient_scales(self, totals: GradientTotals) -> GradientScales:
        """Choose the fixed-point scales from `gradient_totals`, for `load_gradients`."""
        multiples = set_gradient_scales(self._tree.scales, totals, self._n_rows, self._multiple)
        return GradientScales(self._tree.scales.copy(), *multiples)

    def class_scales(self) -> NDArray[np.float64]:
        """The weight that one fixed-point step stands for in each class."""
        return self._tree.scales.copy()

    def misclassified_share(self) -> float:
        """The weighted training error of the latest classification tree."""
        return misclassified_share(self._tree)

    def rescale_classes(self, factor: float, normalizer: float) -> int | None:
        """Begin a SAMME update, which `MemorySource.reweight_rows` finishes.

        Misclassified rows' weights are multiplied by `factor`, and all by `normalizer`. Return the
        class that most rows are predicted as, or None if the weights must be loaded afresh.
        """
        common_class = rescale_classes(self._tree, factor, normalizer)
        return None if common_class == REBUILD else common_class
