"""Inferring a schema from a table, or from its partitions."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np

from adastack.columns.cells import Level, is_date, parse_number
from adastack.columns.column import Column, Kind
from adastack.columns.constraints import with_ordered_columns
from adastack.columns.derived import LevelBlock
from adastack.columns.levels import (
    MAX_LEVELS,
    FactorizedColumn,
    as_levels,
    choose_level_blocks,
    choose_levels,
    count_levels,
    factorize,
)
from adastack.columns.matrices import pool_for
from adastack.columns.names import find, require_unique, with_column_name
from adastack.columns.readers import Values
from adastack.columns.schema import Schema, infinity_error
from adastack.columns.summaries import (
    MOST_COLUMNS,
    Summaries,
    is_too_wide,
    summarise_levels,
    summarise_numbers,
)
from adastack.columns.table import InputTable, Matrix, as_table
from adastack.columns.text import holds_numbers
from adastack.columns.zones import common_zone, time_zone

# "text" becomes a number or a category only once all the partitions are counted.
_PartitionKind: TypeAlias = Kind | Literal["text"]


@dataclass(frozen=True)
class ColumnStatistics:
    """The kinds of a table's columns and the counts of their levels.

    The sum over a table's partitions gives the schema of the whole.

    Examples
    --------
    >>> whole = column_statistics([["b"], ["c"]]) + column_statistics([["a"], [None]])
    >>> whole.schema().columns[0].categories
    ('a', 'b', 'c')
    """

    names: list[str]
    named: bool
    kinds: list[_PartitionKind]
    counts: list[dict[Level, int]]
    time_zones: list[str | None]
    labels: tuple[str, ...] | None
    orders: dict[int, tuple[Level, ...]] = field(default_factory=dict)  # see `stated_order`

    def __add__(self, other: "ColumnStatistics") -> "ColumnStatistics":
        if (self.names, self.labels) != (other.names, other.labels):
            raise ValueError("The parts of X do not all have the same columns.")
        kinds = [self._joint_kind(other, position) for position in range(len(self.names))]
        pairs = zip(self.counts, other.counts, strict=True)
        counts = [dict(Counter(ours) + Counter(theirs)) for ours, theirs in pairs]
        zones = [self._joint_zone(other, position) for position in range(len(self.names))]
        orders = {at: own for at, own in self.orders.items() if other.orders.get(at) == own}
        return ColumnStatistics(self.names, self.named, kinds, counts, zones, self.labels, orders)

    def _joint_zone(self, other: "ColumnStatistics", position: int) -> str | None:
        try:
            return common_zone(part.time_zones[position] for part in (self, other))
        except ValueError as error:
            raise with_column_name(error, self.names[position]) from None

    def _joint_kind(self, other: "ColumnStatistics", position: int) -> _PartitionKind:
        # A partition with no values in an untyped column says nothing about its kind.
        kinds = {
            part.kinds[position]
            for part in (self, other)
            if part.kinds[position] not in ("text", "category") or part.counts[position]
        }
        if kinds == {"number", "text"}:
            values = [*self.counts[position], *other.counts[position]]
            if all(parse_number(value) is not None for value in values if isinstance(value, str)):
                return "number"
        if kinds == {"category", "text"}:
            return "category"
        if len(kinds) > 1:
            first, second = sorted("category" if kind == "text" else kind for kind in kinds)
            raise ValueError(
                f"Column {self.names[position]!r} is a {first} in one part of X and a {second} in "
                "another."
            )
        return kinds.pop() if kinds else self.kinds[position]

    def schema(self, *, level_blocks: bool = False, monotonic_cst: Any = None) -> Schema:
        """Return the schema of the rows counted. See `learn_schema`."""
        columns = map(_column, self.names, self.kinds, self.counts, self.time_zones)
        schema = Schema(tuple(columns), self.named, labels=self.labels)
        schema = with_ordered_columns(schema, monotonic_cst, self.orders.get)
        return with_level_blocks(schema, self.counts) if level_blocks else schema


def with_level_blocks(schema: Schema, counts: Sequence[Mapping[Level, int]]) -> Schema:
    """Return a schema with its columns' further levels, given the counts that it was made from."""
    if max(map(len, counts)) <= MAX_LEVELS:
        return schema
    columns, blocks = list(schema.columns), []
    pairs = zip(columns, counts, strict=True)
    counts = [own if column.categories and not column.ordered else {} for column, own in pairs]
    for position, levels in choose_level_blocks(counts):
        earlier = columns[position].categories
        blocks.append(LevelBlock(position, len(earlier), len(earlier) + len(levels)))
        columns[position] = replace(columns[position], categories=(*earlier, *levels))
    return replace(schema, columns=tuple(columns), derived=(*schema.derived, *blocks))


def _column(name: str, kind: _PartitionKind, counts: dict[Level, int], zone: str | None) -> Column:
    if kind == "number" and zone is None:
        return _number_column(name)
    if kind == "text":
        try:
            kind = "number" if holds_numbers(counts) else "category"
        except ValueError as error:
            raise with_column_name(error, name) from None
    return Column(name, kind, choose_levels(counts) if kind == "category" else (), zone)


@lru_cache(maxsize=MOST_COLUMNS)  # building them is much of reading a small frame
def _number_column(name: str) -> Column:
    return Column(name)


def column_statistics(X: Any, categorical_features: Any = "from_dtype") -> ColumnStatistics:
    """Count the levels in one partition, which may have no rows. See `learn_schema`."""
    table = as_table(X)
    names = _names(table)
    chosen = _chosen_positions(categorical_features, table)
    if not chosen and table.numbers() is not None:
        n, named = len(names), table.names is not None
        return ColumnStatistics(names, named, ["number"] * n, [{}] * n, [None] * n, _labels(table))
    return _with_orders(_read_columns(table, names, chosen)[0], table)


def learn_schema(
    X: Any,
    categorical_features: Any = "from_dtype",
    *,
    level_blocks: bool = False,
    monotonic_cst: Any = None,
    n_jobs: int | None = 1,
) -> tuple[Schema, Matrix]:
    """Return the schema of a table, and the table encoded by it.

    A column keeps its 255 most frequent levels. If it has more, it also drops those seen only
    once, so that identifiers give nothing. A dropped level counts as missing.

    Parameters
    ----------
    X : frame, array, sparse matrix or list of rows
    categorical_features : "from_dtype", None, or array-like of names, positions or booleans
        Which columns of numbers are categories: by default those with a categorical type. Text
        is categories too, unless it spells amounts: see `text.holds_numbers`.
    level_blocks : bool, default=False
        Whether a column also keeps its further levels, each 255 as a `LevelBlock`. A block's
        most frequent level needs 3 rows, and one in 50,000 of the column's values. A table gets up
        to 100 blocks, or from 400,000 rows fewer, down to 40 from a million.
    monotonic_cst : dict or array-like, optional
        As estimators take it. A column of categories that it constrains becomes `ordered`.
    n_jobs : int or None
        The threads that a large table may use.

    Examples
    --------
    >>> schema, matrix = learn_schema([[1.5, "b"], [None, "a"]])
    >>> schema.columns[1].kind, schema.columns[1].categories
    ('category', ('a', 'b'))
    >>> matrix.tolist()
    [[1.5, 1.0], [nan, 0.0]]
    """
    table = as_table(X)
    table.require_rows()
    chosen, n_cells = _chosen_positions(categorical_features, table), math.prod(table.shape)
    if not chosen and (matrix := table.numbers()) is not None:
        if table.names is None:
            schema = _unnamed_numbers(table.shape[1], _labels(table))
        else:
            schema = Schema(tuple(map(_number_column, _names(table))), named=True)
        with pool_for(n_cells, n_jobs) as pool:
            schema._finite(matrix, pool)
        if not is_too_wide(matrix):
            numbers = summarise_numbers(matrix, np.arange(schema.n_features))
            schema = replace(schema, summaries=Summaries(numbers, {}))
        return schema, matrix
    statistics, columns = _read_columns(table, _names(table), chosen)
    if monotonic_cst is not None:
        statistics = _with_orders(statistics, table)
    schema = statistics.schema(level_blocks=level_blocks, monotonic_cst=monotonic_cst)
    with pool_for(n_cells, n_jobs) as pool:
        matrix = schema._assemble(columns, pool)
    positions = [at for at, column in enumerate(schema.columns) if column.kind != "category"]
    levels = {
        at: summarise_levels(factorize(columns[at]), statistics.counts[at], column.categories)
        for at, column in enumerate(schema.columns)
        if column.kind == "category"
    }
    numbers = summarise_numbers(matrix, np.array(positions, np.int64))
    return replace(schema, summaries=Summaries(numbers, levels)), matrix


def _with_orders(statistics: ColumnStatistics, table: InputTable) -> ColumnStatistics:
    positions = (at for at, kind in enumerate(statistics.kinds) if kind == "category")
    orders = {at: as_levels(values) for at in positions if (values := table.stated_order(at))}
    return replace(statistics, orders=orders)


@lru_cache(maxsize=1)  # the folds of a wide matrix would each build thousands of columns
def _unnamed_numbers(n_features: int, labels: tuple[str, ...] | None) -> Schema:
    return Schema(tuple(map(Column, _default_names(n_features))), named=False, labels=labels)


def _default_names(n_features: int) -> list[str]:
    return [f"x{position}" for position in range(n_features)]


def _names(table: InputTable) -> list[str]:
    if table.names is None:
        return _default_names(table.shape[1])
    require_unique(table.names)
    return table.names


def _labels(table: InputTable) -> tuple[str, ...] | None:
    """Return the labels to match frames by. Repeated ones, as `pd.concat` makes, cannot serve."""
    labels = table.labels
    return labels if labels and len(set(labels)) == len(labels) else None


def _read_columns(
    table: InputTable, names: list[str], chosen: set[int] | None
) -> tuple[ColumnStatistics, list[Values]]:
    statistics = ColumnStatistics(names, table.names is not None, [], [], [], _labels(table))
    columns = []
    for position, name in enumerate(names):
        is_chosen = chosen is not None and position in chosen
        try:
            values = table.read(position, exact=is_chosen)
            zone, counts = time_zone(table, position, values), {}
            if is_chosen or isinstance(values, FactorizedColumn):
                values = factorize(values)
                counts = count_levels(values)
                if math.inf in counts or -math.inf in counts:
                    raise infinity_error()
                kind = "category" if is_chosen else _kind(values, counts, from_dtype=chosen is None)
            else:
                kind = "date" if values.dtype.kind == "M" else "number"
        except (TypeError, ValueError) as error:
            raise with_column_name(error, name) from None
        statistics.kinds.append(kind)
        statistics.time_zones.append(zone)
        statistics.counts.append(counts if kind in ("category", "text") else {})
        columns.append(values)
    return statistics, columns


def _kind(
    values: FactorizedColumn, counts: dict[Level, int], *, from_dtype: bool
) -> _PartitionKind:
    if values.is_categorical and from_dtype:
        return "category"
    # An empty column may hold anything later. As a category without levels, it accepts that.
    if not counts or str in map(type, counts):
        return "category" if values.is_categorical else "text"
    return "date" if is_date(values.observed_values()[0]) else "number"


def _chosen_positions(categorical_features: Any, table: InputTable) -> set[int] | None:
    """Return the columns that `categorical_features` names, or None if their types decide."""
    if isinstance(categorical_features, str) and categorical_features == "from_dtype":
        return None
    choice = np.asarray([] if categorical_features is None else categorical_features)
    n_features = table.shape[1]
    if choice.size == 0:
        return set()
    if choice.ndim == 1 and choice.dtype.kind == "b":
        if len(choice) != n_features:
            raise ValueError(
                f"categorical_features as a boolean mask must have shape ({n_features},), not "
                f"{choice.shape}."
            )
        return set(np.flatnonzero(choice).tolist())
    if choice.ndim == 1 and choice.dtype.kind in "iu":
        if choice.min() < 0 or choice.max() >= n_features:
            raise ValueError(f"categorical_features as positions must be in [0, {n_features - 1}].")
        return set(choice.tolist())
    if choice.ndim == 1 and all(isinstance(name, str) for name in categorical_features):
        if table.names is None:
            raise ValueError("categorical_features has names, but X has none. Pass positions.")
        return set(find(choice.tolist(), table.names, "categorical_features"))
    raise ValueError(
        "categorical_features must be 'from_dtype', None, or a list of names, of positions or of "
        f"booleans, not {categorical_features!r}."
    )
