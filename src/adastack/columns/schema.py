"""The columns that a model was fitted on, and the encoding of a table as one float matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level, is_date, parse_number, seconds, to_level
from adastack.columns.derived import (
    CrossEncoding,
    Derived,
    LevelBlock,
    SourceColumns,
    TargetEncoding,
    TextScore,
)
from adastack.columns.levels import MAX_LEVELS, FactorizedColumn, factorize
from adastack.columns.matching import LevelIndex
from adastack.columns.names import check_positions, match_names, with_column_name
from adastack.columns.readers import Values
from adastack.columns.summaries import Summaries
from adastack.columns.table import InputTable, Matrix, as_table, fits_float32
from adastack.columns.zones import require_comparable, time_zone

Kind: TypeAlias = Literal["number", "category", "date"]

_SCAN_CELLS = 1 << 17  # few enough that the scan's temporary stays in the cache


@dataclass(frozen=True)
class Column:
    """One input column.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "date"}
        A date is encoded as seconds since 1970 UTC. A duration is a number of seconds.
    categories : tuple of str, int, float or bool
        A category is encoded as its position here. A new value counts as missing. The column's own
        feature holds the first 255, and each `LevelBlock` up to 255 more.
    time_zone : str or None
        The zone of its times in fit, or "" if they had none. Times that have since lost or gained
        a zone are refused. None if unknown, and then a time without a zone counts as UTC.
    ordered : bool
        Whether a monotonic constraint orders the categories. They are then all that the column's
        type listed, in its order, and trees split their codes at thresholds, as they do numbers.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Level, ...] = ()
    time_zone: str | None = None
    ordered: bool = False

    @property
    def is_categorical(self) -> bool:
        """Whether trees split its levels into sets."""
        return self.kind == "category" and not self.ordered

    @cached_property
    def _index(self) -> LevelIndex:
        return LevelIndex(self.categories)

    def encode(self, values: Values) -> NDArray[Any]:
        """Return the column as numbers: seconds for dates, and codes for categories."""
        if self.kind != "category":
            return as_numbers(values, dates=self.kind == "date")
        column = factorize(values)
        if not self.categories:
            return np.full(len(column.codes), np.nan, np.float32)
        positions = self._index.positions(column)
        if max(positions, default=0) < 0:
            self._require_same_type(column.observed_values())
        return column.map_values([at if at >= 0 else np.nan for at in positions], np.float32)

    def _read(self, table: InputTable, position: int) -> Values:
        try:
            values = table.read(position, exact=self.kind == "category")
            if self.time_zone is not None:
                require_comparable(self.time_zone, time_zone(table, position, values))
        except (TypeError, ValueError) as error:
            raise with_column_name(error, self.name) from None
        return values

    def _require_same_type(self, values: list[Any]) -> None:
        """Refuse numbers for text or text for numbers, which would all pass for new levels."""
        was_text = {isinstance(level, str) for level in self.categories}
        if values and was_text.isdisjoint(isinstance(to_level(value), str) for value in values):
            raise ValueError(
                f"Expected categories such as {self.categories[0]!r}, but found {values[0]!r}. "
                "Give the column the type that it had in fit."
            )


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

    def encode(self, X: Any, owner: str) -> Matrix:
        """Return X as a float matrix of `features`. NaN is missing.

        A frame's columns are found by name, in any order, and others are ignored. A float array
        is not copied, and a sparse matrix stays sparse.

        Parameters
        ----------
        X : frame, array, sparse matrix or list of rows
        owner : str
            The estimator's name, for messages.
        """
        table, positions = self._locate(X, owner)
        if self._all_numbers and (matrix := table.numbers(positions)) is not None:
            return self._with_derived(matrix) if self.derived else self._finite(matrix)
        pairs = zip(self.columns, positions or range(table.shape[1]), strict=True)
        return self._assemble([column._read(table, position) for column, position in pairs])

    def read(self, X: Any, owner: str, chosen: list[int]) -> Iterator[Values]:
        """Yield the `chosen` columns of X, found as by `encode` but not yet encoded."""
        table, positions = self._locate(X, owner)
        if self._all_numbers and (matrix := table.numbers(positions)) is not None:
            if isinstance(matrix := self._finite(matrix), np.ndarray):
                return (matrix[:, position] for position in chosen)
            return (column.toarray().ravel() for column in matrix[:, chosen].T.tocsr())
        return (self.columns[at]._read(table, positions[at] if positions else at) for at in chosen)

    def _locate(self, X: Any, owner: str) -> tuple[InputTable, list[int] | None]:
        """Return X as a table, and where it has each column, or None if that is in order."""
        table = as_table(X)
        positions = None
        if not self._is_in_order(table) and (positions := self._match(table)) is None:
            check_positions(self.n_features, self.named, table, owner)
        table.require_rows()
        return table, positions

    def select(self, X: Any) -> Any:
        """Return the model's columns of a frame, in the order of fit. An array stays as it is."""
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

    def _with_derived(self, numbers: Any) -> Matrix:
        dense = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
        columns = SourceColumns(dense.T, dense.T)
        derived = [each.compute(columns) for each in self.derived]  # type: ignore[union-attr]
        return self._finite(np.concatenate([dense.T, derived]).T)

    def _assemble(self, columns: Sequence[Values]) -> Matrix:
        encoded = []
        for column, values in zip(self.columns, columns, strict=True):
            try:
                encoded.append(column.encode(values))
            except (TypeError, ValueError, OverflowError) as error:
                raise with_column_name(error, column.name) from None
        sources = SourceColumns(columns, encoded)
        for each in self.derived:
            # A block is recoded in the matrix, which saves a copy of each.
            encoded.append(
                encoded[each.source] if isinstance(each, LevelBlock) else each.compute(sources)
            )
        wide = any(numbers.dtype == np.float64 for numbers in encoded)
        dtype = np.float64 if wide or not all(map(fits_float32, encoded)) else np.float32
        features = np.array(encoded, dtype=dtype)
        for feature, block in self.level_blocks.items():
            block.recode(features[feature])
        return self._finite(features.T)

    def _finite(self, matrix: Matrix) -> Matrix:
        if (position := _infinite_column(matrix)) is not None:
            raise with_column_name(infinity_error(), self.columns[position].name)
        return matrix


def infinity_error() -> ValueError:
    """Return the error for an infinite cell."""
    return ValueError("Input X contains infinity. Use NaN for a missing value.")


def as_numbers(values: Values, *, dates: bool = False) -> NDArray[Any]:
    """Return a column of numbers, or of dates as seconds. Refuse a column of anything else."""
    expected = "dates" if dates else "numbers"
    if isinstance(values, FactorizedColumn):
        pairs = zip(values.values, values.counts(), strict=True)
        parsed = [_as_number(value, dates) if count else None for value, count in pairs]
        return values.map_values(parsed, np.float64)
    numbers = seconds(values) if values.dtype.kind in "mM" else values
    if (values.dtype.kind == "M") != dates and not np.isnan(numbers).all():
        raise ValueError(f"Expected {expected}, but found {'numbers' if dates else 'dates'}.")
    return numbers


def _as_number(value: Any, dates: bool) -> float | None:
    expected = "dates" if dates else "numbers"
    number = to_level(value)
    if isinstance(number, str):
        number = parse_number(number)
        if number is None or (dates and not np.isnan(number)):
            raise ValueError(f"Expected {expected}, but found the text {value!r}.")
    elif number is not None and is_date(value) != dates:
        raise ValueError(f"Expected {expected}, but found {value!r}.")
    return number


def _infinite_column(matrix: Matrix) -> int | None:
    if isinstance(matrix, np.ndarray):
        if not _any_infinite(matrix.T if matrix.flags.f_contiguous else matrix):
            return None
        return next(at for at, column in enumerate(matrix.T) if _any_infinite(column))
    if not _any_infinite(matrix.data):
        return None
    cells = matrix.tocoo()
    return int(cells.col[np.isinf(cells.data)].min())


def _any_infinite(array: NDArray[np.floating]) -> bool:
    if array.size <= _SCAN_CELLS:
        return bool(np.count_nonzero(np.isinf(array)))
    step = _SCAN_CELLS * len(array) // array.size
    blocks = (array[at : at + step] for at in range(0, len(array), step)) if step else array
    return any(map(_any_infinite, blocks))
