"""The columns that a model was fitted on, and the encoding of a table as one float matrix."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.thread_pool import ThreadPool
from adastack.columns.cells import Level
from adastack.columns.column import Column
from adastack.columns.derived import (
    CrossEncoding,
    Derived,
    LevelBlock,
    SourceColumns,
    TargetEncoding,
    TextScore,
)
from adastack.columns.frames import FrameType
from adastack.columns.levels import MAX_LEVELS
from adastack.columns.matrices import infinite_column, map_columns, pool_for, stack_rows
from adastack.columns.names import check_positions, match_names, with_column_name
from adastack.columns.readers import Values
from adastack.columns.records import RecordsTable, is_records
from adastack.columns.summaries import Summaries
from adastack.columns.table import InputTable, Matrix, as_table, fits_float32

_FEW_ROWS = 8  # up to here, Python is quicker on the cells than NumPy is on the columns


@dataclass(frozen=True)
class Schema:
    """The columns of a model's input, in order.

    Attributes
    ----------
    columns : tuple of Column
    named : bool
        Whether the names are the user's. If not, they are x0, x1 and so on.
    derived : tuple of the classes in `adastack.columns.derived`
        Features computed from the columns, which the matrix holds after the columns' own.
        Trees split on `features`, which lists both.
    labels : tuple of str or None
        The column labels of a pandas frame, as text, if none of them was text. Frames are matched
        by them, but as in scikit-learn they are not feature names.
    summaries : Summaries or None
        Histograms of the training rows' columns, for `explain.drift`.
    frame_type : FrameType or None
        The kind of frame in fit, if estimators of other libraries read it.

    Examples
    --------
    >>> schema = Schema((Column("x0"), Column("x1", "category", ("a", "b"))), named=False)
    >>> schema.encode([[1.5, "b"], [None, "new"]], "Example").tolist()
    [[1.5, 1.0], [nan, nan]]
    """

    columns: tuple[Column, ...]
    named: bool
    derived: tuple[Derived, ...] = ()
    labels: tuple[str, ...] | None = None
    summaries: Summaries | None = field(default=None, compare=False, repr=False)
    frame_type: FrameType | None = field(default=None, compare=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone: whatever is cached is quick to rebuild."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def n_features(self) -> int:
        return len(self.columns)

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.array([column.is_categorical for column in self.columns])

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns of the matrix: the user's, then the derived ones, as in "sold (weekday)"."""
        names = (each.name(self._names) for each in self.derived)
        features = [*self.columns, *map(Column, names)]
        for feature, block in self.level_blocks.items():
            levels = self.columns[block.source].categories[block.start : block.stop]
            features[feature] = replace(features[feature], kind="category", categories=levels)
        return tuple(features)

    @property
    def n_categories(self) -> NDArray[np.int64]:
        """For each of `features`, its number of codes, at least 1, or 0 if thresholds split it."""
        sizes = [each.is_categorical and (len(each.categories) or 1) for each in self.features]
        return np.array(sizes, np.int64)

    @cached_property
    def level_blocks(self) -> dict[int, LevelBlock]:
        """The features of the columns with more than 255 levels, by position in `features`.

        Such a column's own feature is its first block.
        """
        first = {
            position: LevelBlock(position, 0, MAX_LEVELS)
            for position, column in enumerate(self.columns)
            if len(column.categories) > MAX_LEVELS and not column.ordered
        }
        derived = enumerate(self.derived, self.n_features)
        return first | {feature: each for feature, each in derived if isinstance(each, LevelBlock)}

    def level_codes(self, matrix: NDArray[Any], position: int) -> NDArray[np.floating]:
        """Return each encoded row's position in a column's `categories`, joining its blocks."""
        codes = matrix[:, position]
        for feature, block in self.level_blocks.items():
            if block.source == position:
                codes = np.fmax(codes, matrix[:, feature] + block.start)
        return codes

    def column_values(self, matrix: Matrix) -> Matrix:
        """Return an encoded matrix without its derived features, and with `level_codes`."""
        values = matrix[:, : self.n_features] if self.derived else matrix
        if self.level_blocks:
            values = values.copy(order="F")
            for position in {block.source for block in self.level_blocks.values()}:
                values[:, position] = self.level_codes(matrix, position)
        return values

    def by_level(self, feature: int, by_code: NDArray[Any], if_missing: Any) -> NDArray[Any]:
        """Restate a value for each code of a categorical feature as one for each of its column's.

        The levels of the column's other blocks get the value `if_missing`.
        """
        if (block := self.level_blocks.get(feature)) is None:
            return by_code[: len(self.features[feature].categories)]
        n_levels = len(self.columns[block.source].categories)
        values = np.full((n_levels, *by_code.shape[1:]), if_missing, by_code.dtype)
        values[block.start : block.stop] = by_code[: block.stop - block.start]
        return values

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each of `features`, the position of its column, or of the first of several."""
        return np.array(
            [*range(self.n_features), *(each.sources[0] for each in self.derived)], np.intp
        )

    @cached_property
    def interactions(self) -> dict[int, tuple[int, ...]]:
        """The columns of each feature that has several, by its position in `features`."""
        derived = enumerate(self.derived, self.n_features)
        return {feature: each.sources for feature, each in derived if len(each.sources) > 1}

    def columns_behind(self, features: NDArray[np.integer]) -> NDArray[np.intp]:
        """Return the positions of the columns that some of `features` come from, ascending."""
        others = [own for at, own in self.interactions.items() if at in features]
        return np.unique(np.concatenate([self.sources[features], *others]))

    def by_column(self, by_feature: NDArray[np.float64]) -> NDArray[np.float64]:
        """Total a number of each feature by column. An interaction's is shared equally."""
        totals, own = np.zeros(self.n_features), by_feature.copy()
        for feature, sources in self.interactions.items():
            totals[list(sources)] += own[feature] / len(sources)
            own[feature] = 0
        return totals + np.bincount(self.sources, own)

    def known_levels(self, position: int) -> tuple[Level, ...]:
        """Return the levels of a column that have a code, or that a derived feature knows."""
        known = [self.columns[position].categories]
        for each in self.derived:
            if isinstance(each, TargetEncoding) and each.source == position:
                known.append(each.levels)
            elif isinstance(each, CrossEncoding):
                known += [one.levels for one in each.cross.columns if one.source == position]
        distinct = {id(levels): levels for levels in known}  # derived features share theirs
        return tuple(dict.fromkeys(chain.from_iterable(distinct.values())))

    @cached_property
    def text_scores(self) -> dict[int, list[TextScore]]:
        """The scores of each column that is read as text, by its position."""
        scores: dict[int, list[TextScore]] = {}
        for each in self.derived:
            if isinstance(each, TextScore):
                scores.setdefault(each.source, []).append(each)
        return scores

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _all_numbers(self) -> bool:
        return all(column.kind == "number" for column in self.columns)

    def encode(self, X: Any, owner: str, n_jobs: int | None = 1) -> Matrix:
        """Return X as a float matrix of `features`. NaN is missing.

        A frame's columns are found by name, in any order, and others are ignored. A float array
        is not copied, and a sparse matrix stays sparse.

        Parameters
        ----------
        X : frame, array, sparse matrix, list of rows, dict or list of dicts
        owner : str
            The estimator's name, for messages.
        n_jobs : int or None
            The threads that a large table may use.
        """
        table, positions = self._locate(X, owner)
        with pool_for(table.shape[0] * len(self.columns), n_jobs) as pool:
            return self._encode(table, positions, pool)

    def _encode(
        self, table: InputTable, positions: list[int] | None, pool: ThreadPool | None
    ) -> Matrix:
        is_few = table.shape[0] <= _FEW_ROWS
        rows_first = is_few and (bool(self.derived) or table.is_quickest_by_row())
        if rows_first and (rows := self._by_row(table, positions)):
            return np.array(rows, np.float64)
        matrix = table.numbers(positions) if self._all_numbers else None
        if matrix is not None and not self.derived:
            return self._finite(matrix, pool)
        if is_few and not rows_first and (rows := self._by_row(table, positions)):
            return np.array(rows, np.float64)
        if matrix is not None:
            return self._with_derived(matrix, pool)
        pairs = zip(self.columns, positions or range(table.shape[1]), strict=True)
        return self._assemble([column.read(table, position) for column, position in pairs], pool)

    def read(self, X: Any, owner: str, chosen: list[int]) -> Iterator[Values]:
        """Yield the `chosen` columns of X, found as by `encode` but not yet encoded."""
        table, positions = self._locate(X, owner)
        if self._all_numbers and (matrix := table.numbers(positions)) is not None:
            if isinstance(matrix := self._finite(matrix, None), np.ndarray):
                return (matrix[:, position] for position in chosen)
            return (column.toarray().ravel() for column in matrix[:, chosen].T.tocsr())
        return (self.columns[at].read(table, positions[at] if positions else at) for at in chosen)

    def _locate(self, X: Any, owner: str) -> tuple[InputTable, list[int] | None]:
        """Return X as a table, and where it has each column, or None if that is in order."""
        if type(X) is not np.ndarray and is_records(X):
            return self._records(X), None
        table, positions = as_table(X), None
        if not self._is_in_order(table) and (positions := self._match(table)) is None:
            check_positions(self.n_features, self.named, table, owner)
        table.require_rows()
        return table, positions

    def _records(self, X: Any) -> RecordsTable:
        records = RecordsTable(X, self.columns, self.labels or self._names)
        records.require_rows()
        return records

    def _by_row(self, table: InputTable, positions: list[int] | None) -> list[list[float]] | None:
        """Encode cell by cell. Return None on anything unusual, which the columns then judge."""
        try:
            return list(map(self._encode_row, table.rows(positions) or ()))
        except (TypeError, ValueError, OverflowError):
            return None

    def _encode_row(self, cells: Sequence[Any]) -> list[float]:
        encoded = list(map(call, self._cell_encoders, cells))
        if math.inf in encoded or -math.inf in encoded:
            raise infinity_error()
        if not self.derived:
            return encoded
        row = SourceColumns(cells, encoded)
        features = encoded + [each.compute_one(row) for each in self.derived]
        for feature, block in self.level_blocks.items():
            features[feature] = block.compute_one(row)
        return features

    @cached_property
    def _cell_encoders(self) -> list[Callable[[Any], float]]:
        return [column.cell_encoder() for column in self.columns]

    def select(self, X: Any) -> Any:
        """Return the model's columns of a frame, in the order of fit. An array stays as it is.

        Dicts become a frame of the `frame_type`, or an array if the columns have no names.
        """
        if is_records(X):
            records = self._records(X)
            if not self.named:
                return np.array(records.rows(), float if self._all_numbers else object)
            frame_type = self.frame_type or FrameType()
            return frame_type.build(records, self.columns)
        table = as_table(X)
        if self._is_in_order(table) or (positions := self._match(table)) is None:
            return X
        return table.select(positions)

    def _is_in_order(self, table: InputTable) -> bool:
        if self.named:
            return table.names == self._names
        return self.labels is not None and table.labels == self.labels

    def _match(self, table: InputTable) -> list[int] | None:
        wanted = self._names if self.named else self.labels
        return None if wanted is None else match_names(wanted, self.named, table)

    def _with_derived(self, numbers: Any, pool: ThreadPool | None) -> Matrix:
        dense = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
        columns = SourceColumns(dense.T, dense.T)
        derived = [each.compute(columns) for each in self.derived]  # type: ignore[union-attr]
        return self._finite(np.concatenate([dense.T, derived]).T, pool)

    def _assemble(self, columns: Sequence[Values], pool: ThreadPool | None) -> Matrix:
        encoded = map_columns(Column.encode, self.columns, columns, pool=pool)
        sources = SourceColumns(columns, encoded)
        for each in self.derived:
            # A block is recoded in the matrix, which saves a copy of each.
            encoded.append(
                encoded[each.source] if isinstance(each, LevelBlock) else each.compute(sources)
            )
        wide = any(numbers.dtype == np.float64 for numbers in encoded)
        dtype = np.float64 if wide or not all(map(fits_float32, encoded)) else np.float32
        features = stack_rows(encoded, dtype, pool)
        for feature, block in self.level_blocks.items():
            block.recode(features[feature])
        return self._finite(features.T, pool)

    def _finite(self, matrix: Matrix, pool: ThreadPool | None) -> Matrix:
        if (position := infinite_column(matrix, pool)) is not None:
            raise with_column_name(infinity_error(), self.columns[position].name)
        return matrix


def infinity_error() -> ValueError:
    """Return the error for an infinite cell."""
    return ValueError("Input X contains infinity. Use NaN for a missing value.")
