"""A training matrix in the form that trees grow on.

Every value has a *rank*, and a split sends the ranks below some cut to the left. Runs of ranks form
a column's *bins*, at most 255, which histograms are kept over. One more bin holds missing values.

In a *sorted* column, a value's rank is the first position of that value in sorted order, and
`order` lists the rows by position, so a split can fall inside a bin. In a *binned* column, and in
a column of categories, the rank is the bin itself.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import Records, inlined

MAX_BINS = 255
MAX_ROWS = 2**31 - 2

COLUMN = np.dtype(
    [
        ("first_bin", np.int64),
        ("n_bins", np.int64),  # without the bin of missing values, which comes last
        ("first_entry", np.int64),  # where the column starts in `ranks` and `order`
        ("n_entries", np.int64),
        ("zero_bin", np.int64),  # sparse: the bin of the rows that have no entry
        ("is_categorical", np.bool_),
        ("is_sorted", np.bool_),
        ("has_mixed_bins", np.bool_),
    ],
    align=True,
)


class Cells(NamedTuple):
    """A matrix of either precision and any layout, as one type, so kernels compile once."""

    single: NDArray[np.float32]
    double: NDArray[np.float64]
    row_stride: int
    column_stride: int

    @classmethod
    def of(cls, X: NDArray[np.floating]) -> "Cells":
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
        return cls(single, double, *((X.shape[1], 1) if X.flags.c_contiguous else (1, len(X))))


@inlined
def cell(cells: Cells, index: int) -> float:
    at = np.uint64(index)
    return np.float64(cells.single[at]) if cells.single.size else cells.double[at]


class BinnedData(NamedTuple):
    """The arrays of a table. Those that its kind has no use for are empty.

    A sparse column stores its non-zero entries and one entry that stands for all its zeros, with
    the row number `n_rows`. Its `ranks` and `cells` go by sorted position instead of by row.
    """

    n_rows: int
    is_sparse: bool
    columns: Records
    bin_start: NDArray[np.uint32]  # the lowest rank of each bin
    bin_is_mixed: NDArray[np.bool_]  # whether a split can fall inside the bin
    bin_edge: NDArray[np.float64]  # binned: the highest value of each bin
    ranks: NDArray[np.uint32]
    order: NDArray[np.uint32]
    codes: NDArray[np.uint8]  # dense: the bin of every cell, row by row
    row_start: NDArray[np.int64]  # sparse: where each row starts in `row_bins`
    row_bins: NDArray[np.uint32]  # sparse: each entry's bin, counted over all columns
    cells: Cells
    small_ranks: NDArray[np.uint8] = np.empty(0, np.uint8)  # dense and binned: in place of `ranks`


@inlined
def rank_at(table: BinnedData, first_entry: int, position: int) -> np.int64:
    entry = first_entry + position
    return np.int64(table.ranks[entry if table.is_sparse else first_entry + table.order[entry]])


@inlined
def value_at(table: BinnedData, feature: int, position: int) -> float:
    cells, index = table.cells, table.columns[feature].first_entry + position
    if not table.is_sparse:
        index = table.order[index] * cells.row_stride + feature * cells.column_stride
    return cell(cells, index)


def dense_columns(n_rows: int, is_categorical: NDArray[np.bool_]) -> Records:
    columns = np.zeros(len(is_categorical), COLUMN)
    columns["first_entry"] = np.arange(len(columns)) * n_rows
    columns["n_entries"] = n_rows
    columns["is_categorical"] = is_categorical
    return columns
