"""The columns that a model was fitted on, and the encoding of a table as one float matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level, is_date, plain, seconds, spelled_number
from adastack.columns.derived import DatePart, Derived
from adastack.columns.levels import Coded, code_array
from adastack.columns.names import locate, naming
from adastack.columns.readers import Values
from adastack.columns.table import Matrix, as_table, fits_float32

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
        A category is encoded as its position here. Any other value counts as missing.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Level, ...] = ()

    @cached_property
    def _code_of(self) -> dict[Level | None, int]:
        return {level: code for code, level in enumerate(self.categories)}

    def _encode(self, values: Values) -> NDArray[Any]:
        if self.kind != "category":
            return as_numbers(values, dates=self.kind == "date")
        coded = values if isinstance(values, Coded) else code_array(values)
        code_of = self._code_of
        codes = [code_of.get(plain(value), np.nan) for value in coded.values]
        if code_of and all(code is np.nan for code in codes):
            self._require_same_type(coded.used())
        for value, code in zip(coded.values, codes, strict=True):
            if code is np.nan and isinstance(value, int) and str(value) in code_of:
                self._refuse_type(value, str(value))
        return coded.spread(codes, np.float32)

    def _require_same_type(self, cells: list[Any]) -> None:
        # 7 for "7" comes from a file read with other types. It would pass for a new level.
        was_text = {isinstance(level, str) for level in self.categories}
        if cells and was_text.isdisjoint(isinstance(plain(cell), str) for cell in cells):
            self._refuse_type(cells[0], self.categories[0])

    def _refuse_type(self, found: Any, expected: Level) -> NoReturn:
        raise ValueError(
            f"Expected categories such as {expected!r}, but found {found!r}. "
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
    derived : tuple of DatePart or LevelEffect
        Numbers worked out from single columns, which the matrix holds after the columns' own.
        Trees split on `features`, which lists both.

    Examples
    --------
    >>> schema = Schema((Column("x0"), Column("x1", "category", ("a", "b"))), named=False)
    >>> schema.encode([[1.5, "b"], [None, "new"]], "Example").tolist()
    [[1.5, 1.0], [nan, nan]]
    """

    columns: tuple[Column, ...]
    named: bool
    derived: tuple[Derived, ...] = ()

    @property
    def n_features(self) -> int:
        return len(self.columns)

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def is_categorical(self) -> NDArray[np.bool_]:
        return np.array([column.kind == "category" for column in self.columns])

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns of the matrix: the user's, then the derived ones, as in "sold (weekday)"."""
        names = (f"{self._names[each.source]} ({each.label})" for each in self.derived)
        return (*self.columns, *map(Column, names))

    @property
    def sources(self) -> NDArray[np.intp]:
        """For each of `features`, the position of the user's column that it comes from."""
        return np.array([*range(self.n_features), *(each.source for each in self.derived)], np.intp)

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
        table = as_table(X)
        positions = locate(self._names, self.named, table, owner)
        table.require_rows()
        if self._all_numbers and (matrix := table.numbers(positions)) is not None:
            return self._finite(matrix)
        columns = []
        for column, position in zip(self.columns, positions or range(table.shape[1]), strict=True):
            try:
                columns.append(table.read(position, exact=column.kind == "category"))
            except (TypeError, ValueError) as error:
                raise naming(error, column.name) from None
        return self._assemble(columns)

    def _assemble(self, columns: Sequence[Values]) -> Matrix:
        encoded = []
        for column, values in zip(self.columns, columns, strict=True):
            try:
                encoded.append(column._encode(values))
            except (TypeError, ValueError, OverflowError) as error:
                raise naming(error, column.name) from None
        for each in self.derived:
            given = encoded if isinstance(each, DatePart) else columns
            encoded.append(each.compute(given[each.source]))  # type: ignore[arg-type]
        wide = any(numbers.dtype == np.float64 for numbers in encoded)
        dtype = np.float64 if wide or not all(map(fits_float32, encoded)) else np.float32
        return self._finite(np.array(encoded, dtype=dtype).T)

    def _finite(self, matrix: Matrix) -> Matrix:
        if (position := _infinite_column(matrix)) is not None:
            raise naming(infinity_error(), self.columns[position].name)
        return matrix


def infinity_error() -> ValueError:
    """Return the error for an infinite cell."""
    return ValueError("Input X contains infinity. Use NaN for a missing value.")


def as_numbers(values: Values, *, dates: bool = False) -> NDArray[Any]:
    """Return a column of numbers, or of dates as seconds. Refuse a column of anything else."""
    expected = "dates" if dates else "numbers"
    if isinstance(values, Coded):
        for cell in values.used():
            if isinstance(plain(cell), str) and (values.declared or spelled_number(cell) is None):
                raise ValueError(f"Expected {expected}, but found the text {cell!r}.")
            if is_date(cell) != dates:
                raise ValueError(f"Expected {expected}, but found {cell!r}.")
        cells = map(plain, values.values)
        return values.spread(
            [spelled_number(c) if isinstance(c, str) else c for c in cells], np.float64
        )
    numbers = seconds(values) if values.dtype.kind in "mM" else values
    if (values.dtype.kind == "M") != dates and not np.isnan(numbers).all():
        raise ValueError(f"Expected {expected}, but found {'numbers' if dates else 'dates'}.")
    return numbers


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
