"""Grows decision trees on plain arrays. Other packages use only the names exported here.

The stages, in the order in which a fit runs them (docs/engine.md has the method):

binning/       once per fit: sort or bin each feature
quantization   once per tree: weights and gradients into fixed point (`reweighting` for SAMME)
histograms     per node: sum the quantized statistics by bin (`packing`, `small_nodes`)
splitting/     per node: find the best split from the histogram
nodes          per step: apply the best splits (`leaf_queue` for best-first growth)
partition      per step: send the rows to the children
finalizing     once per tree, if needed: prune, and number the nodes breadth first
tasks          once per fit: cut that work for threads
grower         the loop over steps, for rows in `memory` or `distributed` over a cluster
"""

from adastack.engine.binning.data import MAX_BINS, MAX_ROWS, BinnedData
from adastack.engine.binning.dispatch import bin_matrix
from adastack.engine.binning.edges import Edges, bin_by_edges, find_edges, sample_edge_rows
from adastack.engine.binning.sorting import bin_sorted
from adastack.engine.distributed import DistributedSource, ShardSource
from adastack.engine.grower import RowSource, Tree
from adastack.engine.memory import ONCE_EACH, MemorySource
from adastack.engine.params import MAX_CLASSES, TreeParams
from adastack.engine.quantization import GradientScales, GradientTotals, gradient_totals
from adastack.engine.state import NODE

__all__ = [
    "MAX_BINS",
    "MAX_CLASSES",
    "MAX_ROWS",
    "NODE",
    "ONCE_EACH",
    "BinnedData",
    "DistributedSource",
    "Edges",
    "GradientScales",
    "GradientTotals",
    "MemorySource",
    "RowSource",
    "ShardSource",
    "Tree",
    "TreeParams",
    "bin_by_edges",
    "bin_matrix",
    "bin_sorted",
    "find_edges",
    "gradient_totals",
    "sample_edge_rows",
]
