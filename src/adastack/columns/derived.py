"""Derived features: what a schema computes from its columns, for trees to split on.

Each has `sources`, the positions of the columns that it reads, and a `name`. It holds all that was
fitted, `compute` gives its value for any rows, and `compute_one` the same for one row without
NumPy's cost for each call. To add a kind, also declare it in `storage.table.columns` and translate
it in `onnx.inputs`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from adastack.columns.cells import Level
from adastack.columns.crosses import Cross
from adastack.columns.levels import FactorizedColumn, factorize
from adastack.columns.matching import LevelIndex, shared_index
from adastack.columns.ngrams import BagOfNgrams, Vocabulary, as_texts
from adastack.columns.offsets import UtcOffsets, utc_offsets

T = TypeVar("T")

OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}

_FLOAT_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # from here on, a number rounds to infinity
_HOUR, _DAY = 3_600, 86_400


class Cycle(NamedTuple):
    """A date's part is `values[floor(seconds / step) mod len(values)]`."""

    step: int
    values: NDArray[np.float32]


def _cycles() -> dict[str, Cycle]:
    # The calendar repeats every four years from 1901 to 2099, and slips a day a century beyond.
    days = np.arange("1970", "1974", dtype="datetime64[D]")
    months = days.astype("datetime64[M]")
    parts = {
        "hour": (_HOUR, np.arange(24)),
        "weekday": (_DAY, (np.arange(7) + 3) % 7 + 1),  # Monday is 1
        "day": (_DAY, (days - months).astype(int) + 1),
        "month": (_DAY, months.astype(int) % 12 + 1),
    }
    return {name: Cycle(step, values.astype(np.float32)) for name, (step, values) in parts.items()}


CYCLES = _cycles()


class SourceColumns:
    """The columns of some rows, and the work on them that several derived features share.

    Attributes
    ----------
    values : each column as it was read or, for `compute_one`, one row's cells.
    encoded : each column's own feature, in which a date is seconds.
    """

    def __init__(
        self,
        values: Sequence[Any] | NDArray[Any],
        encoded: Sequence[Any] | NDArray[Any],
    ) -> None:
        self.values, self.encoded = values, encoded
        self._results: dict[object, Any] = {}

    def factorized(self, source: int) -> FactorizedColumn:
        return self._once(source, lambda: factorize(self.values[source]))

    def ngrams(self, vocabulary: Vocabulary) -> BagOfNgrams:
        """The n-grams of each distinct value of a column."""
        return self._once(vocabulary, lambda: vocabulary.read(self.factorized(vocabulary.source)))

    def combinations(self, cross: Cross) -> NDArray[np.intp]:
        codes = (self.codes(column.source, column.index) for column in cross.columns)
        return self._once(cross, lambda: cross.find(list(codes)))

    def codes(self, source: int, index: LevelIndex) -> NDArray[np.int64]:
        """Each row's position among some levels, or `MISSING`, or `UNKNOWN`."""
        return self._once((source, index), lambda: index.codes(self.factorized(source)))

    def combination(self, cross: Cross) -> int:
        """`combinations` for one row."""
        return self._once(cross, lambda: cross.find_one(self.values))  # type: ignore[arg-type]

    def ngrams_of_one(self, vocabulary: Vocabulary) -> tuple[NDArray[np.intp], float]:
        """The n-grams of one row's text, and the scale of its vector."""
        cells = [self.values[vocabulary.source]]
        return self._once(vocabulary, lambda: vocabulary.vectorize_one(as_texts(cells)[0]))

    def _once(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]


class _Labelled:
    """A feature that is named after its columns, as in "sold (weekday)" or "a & b (count)"."""

    @property
    def sources(self) -> tuple[int, ...]:
        return (self.source,)  # type: ignore[attr-defined]

    def name(self, column_names: Sequence[str]) -> str:
        columns = " & ".join(column_names[source] for source in self.sources)
        return f"{columns} ({self.label})"  # type: ignore[attr-defined]


@dataclass(frozen=True)
class DatePart(_Labelled):
    """The "hour", "weekday", "day" or "month" of the date column at position `source`.

    It is read from the clock that `zone` describes. With none, that is the clock of UTC, on which
    a time without a zone is encoded.

    Examples
    --------
    >>> seconds = [np.array([0.0, np.nan])]  # 1970 began on a Thursday
    >>> DatePart(0, "weekday").compute(SourceColumns(seconds, seconds)).tolist()
    [4.0, nan]
    """

    source: int
    label: str
    zone: UtcOffsets | None = None

    @classmethod
    def all_of(cls, source: int, time_zone: str | None) -> list["DatePart"]:
        """Return each part of a column, on the clock of the `time_zone` that it has in fit."""
        return [cls(source, label, utc_offsets(time_zone)) for label in CYCLES]

    def compute(self, columns: SourceColumns) -> NDArray[np.float32]:
        seconds, (step, values) = columns.encoded[self.source], CYCLES[self.label]
        if self.zone is not None:
            seconds = seconds + self.zone.at(seconds)
        is_known = np.isfinite(seconds)
        places = np.floor(np.where(is_known, seconds, 0.0) / step) % len(values)
        return np.where(is_known, values[places.astype(np.intp)], np.float32(np.nan))

    def compute_one(self, row: SourceColumns) -> float:
        seconds, (step, values) = row.encoded[self.source], CYCLES[self.label]
        if math.isnan(seconds):
            return math.nan
        if self.zone is not None:
            seconds += self.zone.at(seconds)
        return values.item(math.floor(seconds / step) % len(values))


@dataclass(frozen=True, eq=False)
class TargetEncoding(_Labelled):
    """Target encoding: a fitted number for each level of the column at position `source`.

    There may be any number of `levels`. A new level gets 0, and a missing value stays missing.

    Examples
    --------
    >>> encoding = TargetEncoding(0, "target", ("a", "b"), np.array([-0.5, 0.5], np.float32))
    >>> column = FactorizedColumn(np.array([0, 1, -1]), ["b", "new"])
    >>> encoding.compute(SourceColumns([column], [])).tolist()
    [0.5, 0.0, nan]
    """

    source: int
    label: str
    levels: tuple[Level, ...]
    encodings: NDArray[np.float32]

    @cached_property
    def _index(self) -> LevelIndex:
        return shared_index(self.levels)

    @cached_property
    def _encoding_at(self) -> NDArray[np.float32]:
        ends = np.array([0, np.nan], np.float32)  # UNKNOWN and MISSING count from the end
        return np.append(self.encodings, ends)

    def compute(self, columns: SourceColumns) -> NDArray[Any]:
        return self._encoding_at.take(columns.codes(self.source, self._index))

    def compute_one(self, row: SourceColumns) -> float:
        return self._encoding_at.item(self._index.position(row.values[self.source]))


@dataclass(frozen=True)
class LevelBlock(_Labelled):
    """The levels `categories[start:stop]` of the column at position `source`, as a feature.

    A feature has at most 255 levels, so a column with more is spread over several. In each, the
    codes start at 0 and a row of any other level is missing.

    Examples
    --------
    >>> block, codes = LevelBlock(0, 255, 300), np.array([7.0, 255.0, 299.0, 300.0])
    >>> block.recode(codes)
    >>> block.label, codes.tolist()
    ('levels 256 to 300', [nan, 0.0, 44.0, nan])
    """

    source: int
    start: int
    stop: int

    @property
    def label(self) -> str:
        return f"levels {self.start + 1} to {self.stop}"

    def recode(self, codes: NDArray[np.floating]) -> None:
        """Turn positions among all the column's levels into this block's codes, in place."""
        np.putmask(codes, (codes < self.start) | (codes >= self.stop), np.nan)
        codes -= self.start

    def compute_one(self, row: SourceColumns) -> float:
        code = row.encoded[self.source]
        return code - self.start if self.start <= code < self.stop else math.nan


@dataclass(frozen=True, eq=False)
class CrossEncoding(_Labelled):
    """A fitted number for each combination in a cross: a target encoding, or its rows in fit.

    A new combination gets 0.
    """

    cross: Cross
    label: str
    encodings: NDArray[np.float32]

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(column.source for column in self.cross.columns)

    @cached_property
    def _encoding_at(self) -> NDArray[np.float32]:
        return np.append(self.encodings, np.float32(0))

    def compute(self, columns: SourceColumns) -> NDArray[np.float32]:
        return self._encoding_at.take(columns.combinations(self.cross))

    def compute_one(self, row: SourceColumns) -> float:
        return self._encoding_at.item(row.combination(self.cross))


@dataclass(frozen=True, eq=False)
class TextScore(_Labelled):
    """A linear model's prediction from the TF-IDF vector of a text's n-grams.

    It is the total of the `coefficients` of the n-grams that the text has, over the length of its
    vector. A text with no known n-gram gets 0, as a missing one does.

    `out_of_fold_size` is the mean absolute score of the training rows, each by a model that did not
    see it. By the `coefficients`, which their own targets went into, their scores are larger.

    Examples
    --------
    >>> vocabulary = Vocabulary(0, ("bad", "good"), (), np.ones(2, np.float16))
    >>> score = TextScore(vocabulary, "text", np.array([-0.5, 0.25], np.float16))
    >>> column = FactorizedColumn(np.array([0, 1, -1]), ["Bad!", "so-so"])
    >>> score.compute(SourceColumns([column], [])).tolist()
    [-0.5, 0.0, 0.0]
    """

    vocabulary: Vocabulary
    label: str
    coefficients: NDArray[np.float16]
    out_of_fold_size: float | None = None

    @property
    def source(self) -> int:
        return self.vocabulary.source

    @cached_property
    def _coefficients(self) -> NDArray[np.float64]:
        return self.coefficients.astype(np.float64)

    def compute(self, columns: SourceColumns) -> NDArray[np.float32]:
        bag = columns.ngrams(self.vocabulary)
        scores = np.zeros(len(bag.scales) + 1, np.float32)  # MISSING counts from the end
        scores[:-1] = bag.sums(self._coefficients) * bag.scales
        return scores.take(columns.factorized(self.source).codes)

    def compute_one(self, row: SourceColumns) -> float:
        ngrams, scale = row.ngrams_of_one(self.vocabulary)
        return float(np.float32(np.add.reduce(self._coefficients[ngrams]) * scale))


@dataclass(frozen=True)
class Arithmetic:
    """The sum, difference, product or ratio of two columns of numbers, or of dates as seconds.

    It is missing where a column is, and where the result is beyond float32, as that of x / 0 is.

    Examples
    --------
    >>> ratio, numbers = Arithmetic(0, "/", 1), [np.array([3, 3]), np.array([2, 0])]
    >>> ratio.name(["debt", "income"]), ratio.compute(SourceColumns(numbers, numbers)).tolist()
    ('debt / income', [1.5, nan])
    """

    left: int
    operator: str
    right: int

    @property
    def sources(self) -> tuple[int, ...]:
        return self.left, self.right

    def name(self, column_names: Sequence[str]) -> str:
        return f"{column_names[self.left]} {self.operator} {column_names[self.right]}"

    def compute(self, columns: SourceColumns) -> NDArray[np.float32]:
        left, right = columns.encoded[self.left], columns.encoded[self.right]
        with np.errstate(all="ignore"):
            result = OPERATORS[self.operator](left, right, dtype=np.float64).astype(np.float32)
        result[np.isinf(result)] = np.nan
        return result

    def compute_one(self, row: SourceColumns) -> float:
        left, right = row.encoded[self.left], row.encoded[self.right]
        if self.operator == "/" and not right:
            return math.nan
        result = _FLOAT_OPERATORS[self.operator](left, right)
        return float(np.float32(result)) if abs(result) < _FLOAT32_OVERFLOW else math.nan


Derived: TypeAlias = DatePart | TargetEncoding | LevelBlock | CrossEncoding | TextScore | Arithmetic
