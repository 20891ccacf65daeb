"""Restores monotonic constraints in a tree whose leaf values were replaced after growth."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from adastack.engine import Tree
from adastack.model.ensemble import LEAF


def clip_to_monotonic(
    tree: Tree, values: NDArray[np.float64], directions: Sequence[int]
) -> NDArray[np.float64]:
    """Return `values`, of shape (nodes, 1), with the leaves in the order that `directions` asks.

    Under a split on a constrained feature, no leaf of the lower side may exceed one of the upper
    side. Where some do, both sides are clipped at one bound between their means, much as the grower
    does. A tree that is in order stays as it is.
    """
    nodes = tree.nodes
    features, lefts, weights = (nodes[name].tolist() for name in ("feature", "left", "weight"))
    splits = [node for node, feature in enumerate(features) if feature != LEAF]
    means, lowest, highest = (values[:, 0].tolist() for _ in range(3))
    for node in reversed(splits):  # children come after their parents
        left, right = lefts[node], lefts[node] + 1
        means[node] = (means[left] * weights[left] + means[right] * weights[right]) / weights[node]
        lowest[node] = min(lowest[left], lowest[right])
        highest[node] = max(highest[left], highest[right])
    floors, ceilings = [-math.inf] * len(nodes), [math.inf] * len(nodes)
    for node in splits:
        direction = directions[features[node]]
        lower, upper = lefts[node] + (direction < 0), lefts[node] + (direction >= 0)
        floors[lower] = floors[upper] = floors[node]
        ceilings[lower] = ceilings[upper] = ceilings[node]
        if direction and highest[lower] > lowest[upper]:
            is_reversed = means[lower] > means[upper]  # then pool them, as isotonic regression does
            bound = means[node] if is_reversed else (means[lower] + means[upper]) / 2
            bound = min(max(bound, lowest[upper]), highest[lower])
            ceilings[lower] = floors[upper] = min(max(bound, floors[node]), ceilings[node])
    return np.minimum(np.maximum(values[:, 0], floors), ceilings)[:, np.newaxis]
