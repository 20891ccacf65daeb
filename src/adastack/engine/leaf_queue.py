"""The priority queue of best-first growth: the leaves that could be split, by impurity decrease.

It is a tournament tree in one array. The second half holds each node's priority, or EMPTY. In the
first half, entry `i` is the higher of entries `2 * i` and `2 * i + 1`, so entry 1 is the highest.
"""

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import helper

EMPTY = -1


@helper
def set_priority(queue: NDArray[np.int64], node_id: int, priority: int) -> int:
    """Add a node or, with EMPTY, remove it. Return the node that then has the highest priority."""
    first_node = queue.size >> 1
    at = first_node + node_id
    queue[at] = priority
    while at > 1:
        queue[at >> 1] = max(queue[at], queue[at ^ 1])
        at >>= 1
    while at < first_node:
        at = 2 * at + (queue[2 * at] < queue[at])
    return at - first_node
