"""Numba kernels and tree growing, on plain arrays. Other packages use only these names."""

from adastack.engine.binning import Edges, bin_by_edges, find_edges, sample_stride
from adastack.engine.grower import MAX_CLASSES, RowSource, Tree, TreeParams
from adastack.engine.memory import ONCE_EACH, MemorySource
from adastack.engine.preparing import bin_matrix
from adastack.engine.sorting import bin_sorted
from adastack.engine.state import NODE
from adastack.engine.statistics import gradient_totals
from adastack.engine.table import MAX_BINS, MAX_ROWS, BinnedData

__all__ = [
    "MAX_BINS",
    "MAX_CLASSES",
    "MAX_ROWS",
    "NODE",
    "ONCE_EACH",
    "BinnedData",
    "Edges",
    "MemorySource",
    "RowSource",
    "Tree",
    "TreeParams",
    "bin_by_edges",
    "bin_matrix",
    "bin_sorted",
    "find_edges",
    "gradient_totals",
    "sample_stride",
]
