"""`BinnedData`: a training matrix in the form that trees are grown on.

Every value has a *rank*, and a split sends the ranks below its *cut* to the left. Consecutive ranks
form a feature's *bins*, at most 255. One more bin, the last, holds missing values.

In a *sorted* feature, a value's rank is its first position in sorted order, and `order` lists the
rows by position. A bin with several distinct values is then *splittable*: a split can fall inside
it. In a feature that is binned by edges, or is categorical, the rank is the bin itself.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records, inlined
from adastack._jit.structs import struct

MAX_BINS = 255
MAX_ROWS = 2**31 - 2
EVEN_STRIDE = 264  # see `bin_capacities`
_FEWEST_MEAN_BINS_IF_EVEN = 170
_SPARES = np.where(np.arange(MAX_BINS + 1) % 64 == 63, 9, 1)

COLUMN = np.dtype(
    [
        ("first_bin", np.int64),  # counted over all features
        ("n_bins", np.int64),  # without the bin of missing values, which comes last
        ("first_entry", np.int64),  # where the column starts in `ranks` and `order`
        ("n_entries", np.int64),
        ("zero_bin", np.int64),  # sparse: the bin of the rows that have no entry
        ("is_categorical", np.bool_),
        ("is_sorted", np.bool_),
        ("has_splittable_bins", np.bool_),
    ],
    align=True,
)


@struct
class FloatMatrix(NamedTuple):
    """A float32 or float64 matrix of any layout, as a single type, so that kernels compile once.

    One of `single` and `double` holds the values, flat, and the other is empty. Strides count
    values, not bytes.
    """

    single: NDArray[np.float32]
    double: NDArray[np.float64]
    row_stride: np.int64
    column_stride: np.int64

    @classmethod
    def of(cls, X: NDArray[np.floating]) -> "FloatMatrix":
        """A read-only view of `X`, which is copied only if it is not contiguous and aligned."""
        if not (X.flags.forc and X.flags.aligned):
            X = X.copy()
        flat = X.ravel("K").view()
        single: Any
        double: Any
        single, double = (
            flat if flat.dtype == dtype else np.empty(0, dtype)
            for dtype in (np.float32, np.float64)
        )
        single.flags.writeable = double.flags.writeable = False
        strides = (X.shape[1], 1) if X.flags.c_contiguous else (1, len(X))
        return cls(single, double, np.int64(strides[0]), np.int64(strides[1]))


@inlined
def read_value(matrix: FloatMatrix, index: int) -> float:
    """The value at a flat index: `row * row_stride + column * column_stride`."""
    return value_of(matrix.single, matrix.double, index)


@inlined
def value_of(single: NDArray[np.float32], double: NDArray[np.float64], index: int) -> float:
    """`read_value`, given the matrix's two arrays."""
    at = np.uint64(index)
    return np.float64(single[at]) if single.size else double[at]


@struct
class BinnedData(NamedTuple):
    """The arrays of a binned matrix. Those that its kind does not use are empty.

    A dense feature has an *entry* for every row. A sparse feature has one for each non-zero value,
    and one with the row number `n_rows` that stands for all its zeros. Its `ranks` and `matrix` are
    indexed by sorted position instead of by row.
    """

    n_rows: np.int64
    is_sparse: np.bool_
    columns: Records  # (n_features,) COLUMN
    bin_start: NDArray[np.uint32]  # (total_bins,): the lowest rank of each bin
    bin_is_splittable: NDArray[np.bool_]  # (total_bins,)
    bin_edge: NDArray[np.float64]  # (total_bins,), if binned by edges: each bin's upper edge
    ranks: NDArray[np.uint32]  # (n_entries,), feature by feature
    order: NDArray[np.uint32]  # (n_entries,), feature by feature: the row at each sorted position
    binned: NDArray[np.uint8]  # (n_rows * n_features,), if dense: each value's bin, row by row
    row_start: NDArray[np.int64]  # (n_rows + 2,), if sparse: where each row starts in `row_bins`
    row_bins: NDArray[np.uint32]  # (n_entries,), if sparse: bins, counted over all features
    matrix: FloatMatrix  # the raw values of sorted features, for thresholds
    small_ranks: NDArray[np.uint8] = np.empty(0, np.uint8)  # replaces `ranks` if binned by edges


@inlined
def rank_at(data: BinnedData, first_entry: int, position: int) -> np.int64:
    """The rank at a sorted position of the feature whose entries start at `first_entry`."""
    entry = first_entry + position
    return np.int64(data.ranks[entry if data.is_sparse else first_entry + data.order[entry]])


@inlined
def value_at(data: BinnedData, feature: int, position: int) -> float:
    """The raw value at a sorted position of a feature."""
    matrix, index = data.matrix, data.columns[feature].first_entry + position
    if not data.is_sparse:
        index = data.order[index] * matrix.row_stride + feature * matrix.column_stride
    return read_value(matrix, index)


def bin_capacities(n_bins: NDArray[np.int64]) -> NDArray[np.int64]:
    """The places that each feature takes in a histogram: its bins, missing values, and spares.

    If most features have many bins, all take EVEN_STRIDE places, so that the loop that builds
    histograms has their addresses as constants. No stride is a large power of two: the features'
    bins of a common value, such as 0, would evict each other from the cache, at ten times the time.
    """
    if n_bins.sum() >= _FEWEST_MEAN_BINS_IF_EVEN * len(n_bins):
        return np.full(len(n_bins), EVEN_STRIDE)
    return n_bins + _SPARES[n_bins]


def dense_columns(n_rows: int, is_categorical: NDArray[np.bool_]) -> Records:
    """The COLUMN records of a dense matrix, with no bins yet."""
    columns = np.zeros(len(is_categorical), COLUMN)
    columns["first_entry"] = np.arange(len(columns)) * n_rows
    columns["n_entries"] = n_rows
    columns["is_categorical"] = is_categorical
    return columns
