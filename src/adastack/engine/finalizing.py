"""The last step for some trees: cost-complexity pruning, and numbering the nodes breadth first.

Minimal cost-complexity pruning (Breiman et al., 1984) keeps the smallest subtree that minimizes the
leaves' weighted impurity plus `ccp_alpha` for each leaf. Weakest-link pruning, which scikit-learn
uses, arrives at the same subtree.

Pruning leaves gaps among the nodes, and best-first growth makes them in order of gain. Saved models
and predictors rely on breadth-first order.
"""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import fixed_kernel
from adastack.engine.histograms import buffer_of
from adastack.engine.params import TreeParams
from adastack.engine.splitting.gains import NO_SPLIT
from adastack.engine.state import LEAF, RowState, TreeState


def finalize_tree(rows: RowState, tree: TreeState, params: TreeParams) -> None:
    """Prune a grown tree in place if `ccp_alpha` asks for it, and number it breadth first."""
    nodes = tree.nodes[: tree.settings["n_nodes"].item()]
    if params.ccp_alpha:
        n_outputs = 1 if params.n_classes else params.n_values
        costs = nodes["weight"] * nodes["impurity"] / (nodes["weight"][0] * n_outputs)
        _collapse_subtrees(rows, tree, costs + params.ccp_alpha, np.arange(len(nodes)))
    order = np.empty(len(nodes), np.int64)
    n_nodes = _link_breadth_first(tree, order)
    for by_node in (tree.nodes, tree.sums, tree.values):
        by_node[:n_nodes] = by_node.take(order[:n_nodes], axis=0)
    rows.ranges[:, :n_nodes] = rows.ranges.take(order[:n_nodes], axis=1)


@fixed_kernel
def _link_breadth_first(tree: TreeState, order: NDArray[np.int64]) -> int:
    """List the nodes breadth first in `order` (n_nodes,), and link them by their places there.

    Return how many nodes the root reaches.
    """
    order[0], n_nodes = 0, 1
    for new_id in range(order.size):
        if new_id == n_nodes:
            break
        node = tree.nodes[order[new_id]]
        if node.feature == LEAF:
            node.left = LEAF
            continue
        for side in range(2):
            order[n_nodes + side] = node.left + side
            tree.nodes[node.left + side].parent = new_id
        node.left, n_nodes = n_nodes, n_nodes + 2
    tree.settings[0].n_nodes = n_nodes
    return n_nodes


@fixed_kernel
def _collapse_subtrees(
    rows: RowState, tree: TreeState, costs: NDArray[np.float64], owners: NDArray[np.int64]
) -> None:
    """Make a leaf of each node that costs no more than its best subtree, and give it the rows.

    costs : (n_nodes,), each node's cost as a leaf; overwritten with that of its best subtree.
    owners : (n_nodes,), each node's own id; for a pruned node, overwritten with its new leaf's.
    """
    nodes = tree.nodes
    for node_id in range(costs.size - 1, -1, -1):
        node = nodes[node_id]
        if node.left != LEAF:
            subtree_cost = costs[node.left] + costs[node.left + 1]
            if costs[node_id] <= subtree_cost:
                node.feature, node.gain, node.missing_left = LEAF, NO_SPLIT, False
                node.threshold = node.midpoint = 0.0
            costs[node_id] = min(costs[node_id], subtree_cost)
    for node_id in range(1, costs.size):
        node = nodes[node_id]
        owner = owners[node.parent]
        if nodes[owner].feature != LEAF:
            continue
        owners[node_id] = owner
        if node.left == LEAF and owner:  # the root's rows are never overwritten
            source = rows.indices[buffer_of(node.depth)]
            target = rows.indices[buffer_of(nodes[owner].depth)]
            for block in range(len(rows.ranges)):
                for span in rows.ranges[block, node_id]:
                    for at in range(span[0], span[1]):
                        target[at] = source[at]
