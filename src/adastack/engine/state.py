"""The arrays that the kernels work on while a tree grows.

Row statistics and histograms are 64-bit fixed point. Integer sums are exact in any order, so a
model does not depend on threads or partitions, a sibling's histogram comes by subtraction with no
cancellation, and a histogram can be updated round after round without drifting.

A histogram bin has several *lanes*. A tree that fits classes has one for each class's weight, and
one more for the row count where that is needed. A tree that fits values has the lanes below.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records

WEIGHT_LANE, COUNT_LANE, SQUARE_LANE, FIRST_VALUE_LANE = range(4)

LEAF = -1
ROOT_SLOT, SCRATCH_SLOT = 0, 1
REBUILD = -1
MAX_EDGES = 264  # 256 bins and one more edge, rounded up to whole cache lines

SETTINGS = np.dtype(
    [
        ("n_classes", np.int64),  # 0 for a tree that fits values
        ("n_weight_lanes", np.int64),
        ("first_output_lane", np.int64),
        ("stop_output_lane", np.int64),
        ("count_lane", np.int64),  # -1 if there is none
        ("max_depth", np.int64),
        ("min_samples_leaf", np.int64),
        ("min_samples_split", np.int64),
        ("min_weight_fraction_leaf", np.float64),
        ("l2", np.float64),
        ("max_features", np.int64),
        ("random_thresholds", np.bool_),
        ("random_strength", np.float64),
        ("labelled_depth", np.int64),  # down to here, a search inside bins needs `Rows.node_of`
        # The rest changes as a tree grows.
        ("seed", np.int64),
        ("min_weight_leaf", np.float64),
        ("level_start", np.int64),
        ("level_stop", np.int64),
        ("n_nodes", np.int64),
        ("next_slot", np.int64),
    ],
    align=True,
)

_SPLIT_FIELDS = [
    ("key", np.int64),  # the gain, as `gains.ranked` gives it; -1 for no split
    ("cut", np.int64),
    ("feature", np.int32),
    ("missing_left", np.bool_),
    ("saw_missing", np.bool_),
    ("categories", np.uint8, (32,)),
]
SPLIT = np.dtype(_SPLIT_FIELDS, align=True)

NODE = np.dtype(
    [
        *_SPLIT_FIELDS,
        ("left", np.int32),
        ("parent", np.int32),
        ("depth", np.int32),
        ("vote", np.int32),
        ("threshold", np.float64),
        ("midpoint", np.float64),
        ("weight", np.float64),
        ("impurity", np.float64),
        ("n_samples", np.int64),
        ("lower_bound", np.float64),  # monotonic constraints keep the node's value within these two
        ("upper_bound", np.float64),
        ("slot", np.int32),  # where its histogram goes
        ("is_open", np.bool_),  # it is to be searched for a split
        ("is_summed", np.bool_),  # its histogram comes from its rows, not by subtraction
    ],
    align=True,
)

HOT_BIN = np.dtype(
    [
        ("bound", np.int64),
        ("code", np.int64),
        ("feature", np.int32),
        ("missing_left", np.bool_),
        ("saw_missing", np.bool_),
    ],
    align=True,
)

STATUS = np.dtype(
    [
        ("n_active", np.int64),
        ("n_pending", np.int64),  # changes that the root's histogram lacks, or REBUILD
        ("drift", np.float64),  # see refine.py
        ("may_skip", np.int64),  # whether a stump's partition can wait until it is asked for
        ("sorted_by", np.int64),  # a stump's feature, if `order` stands in for its partition
    ]
)


class Growth(NamedTuple):
    """The tree being grown. Nodes are numbered level by level."""

    settings: Records
    monotonic: NDArray[np.int8]
    units: NDArray[np.float64]  # what one step of each lane's integers is worth
    nodes: Records
    sums: NDArray[np.int64]  # (nodes, lanes)
    means: NDArray[np.float64]  # (nodes, outputs)
    histograms: NDArray[np.int64]  # (slots, bins * lanes)
    splits: Records  # (parts, nodes of a level): the best of each thread's features
    split_sums: NDArray[np.int64]  # (parts, nodes of a level, lanes), of the left side


class Rows(NamedTuple):
    """What a tree is fitted to, and where each row is in it.

    *Active* rows have weight. *Passive* rows (undrawn, or held out) are only carried to a leaf.
    """

    status: Records
    amounts: NDArray[np.int64]  # for classes a row's weight; for values all its lanes, row by row
    labels: NDArray[np.uint16]
    counts: NDArray[np.int64]  # for classes with a count lane
    totals: NDArray[np.int64]
    lists: NDArray[np.uint32]  # (3, rows): the root's list, then two that the levels take in turn
    spans: NDArray[np.int64]  # (nodes, 2, 2): a node's active, then passive, part of its list
    node_of: NDArray[np.int32]
    pending_rows: NDArray[np.uint32]
    pending_amounts: NDArray[np.int64]
    column_ranks: NDArray[np.uint32]  # for sparse tables: one column, spread over the rows


class Scratch(NamedTuple):
    """One thread's work space."""

    before: NDArray[np.int64]  # (2, lanes): zeros, and the sums to the left of a block of rows
    prefix: NDArray[np.int64]  # (lanes, MAX_EDGES)
    floats: NDArray[np.float64]  # (8, MAX_EDGES)
    keys: NDArray[np.int64]  # (3, MAX_EDGES): gains, blocks' bounds, and an order of categories
    tallies: NDArray[np.int64]  # (2, MAX_EDGES * lanes): histograms over blocks and over rows
    bounds: NDArray[np.int64]  # (2, bins), with missing values to the right and to the left
    wander: NDArray[np.float64]  # for each bin; see refine.py
    hot_bins: Records  # those that may hold a better split
    members: NDArray[np.uint32]
    is_drawn: NDArray[np.bool_]
    wanted: NDArray[np.uint32]  # see `histograms.sum_rows`
