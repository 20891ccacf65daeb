"""Learning a schema from a table, or from the parts of one."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from adastack.columns.cells import Level, is_date, plain, spelled_number
from adastack.columns.levels import Coded, choose_levels, code_array, count_levels
from adastack.columns.names import find, naming, require_unique
from adastack.columns.readers import Values
from adastack.columns.schema import Column, Kind, Schema, infinity_error
from adastack.columns.table import InputTable, Matrix, as_table

_MANY_NUMBERS = 20  # distinct ones for each word, beyond which the words are strays


@dataclass(frozen=True)
class Census:
    """The kinds of a table's columns and the counts of their levels.

    The sum of the censuses of a table's parts gives the schema of the whole.

    Examples
    --------
    >>> whole = take_census([["b"], ["c"]]) + take_census([["a"], [None]])
    >>> whole.schema().columns[0].categories
    ('a', 'b', 'c')
    """

    names: list[str]
    named: bool
    kinds: list[Kind]
    counts: list[dict[Level, int]]

    def __add__(self, other: "Census") -> "Census":
        if self.names != other.names:
            raise ValueError("The parts of X do not all have the same columns.")
        kinds = [self._joint_kind(other, position) for position in range(len(self.names))]
        pairs = zip(self.counts, other.counts, strict=True)
        counts = [dict(Counter(ours) + Counter(theirs)) for ours, theirs in pairs]
        return Census(self.names, self.named, kinds, counts)

    def _joint_kind(self, other: "Census", position: int) -> Kind:
        # A part with no values in an untyped column sees categories without levels there.
        kinds = {
            part.kinds[position]
            for part in (self, other)
            if part.kinds[position] != "category" or part.counts[position]
        }
        if len(kinds) > 1:
            raise ValueError(
                f"Column {self.names[position]!r} is a {min(kinds)} in one part of X and a "
                f"{max(kinds)} in another."
            )
        return kinds.pop() if kinds else "category"

    def schema(self) -> Schema:
        """Return the schema of the rows counted."""
        levels = (choose_levels(counts) if counts else () for counts in self.counts)
        return Schema(tuple(map(Column, self.names, self.kinds, levels)), self.named)


def take_census(X: Any, categorical_features: Any = "from_dtype") -> Census:
    """Count the levels in one part of a table, which may have no rows. See `learn_schema`."""
    table = as_table(X)
    names = _names(table)
    chosen = _chosen_positions(categorical_features, table)
    if not chosen and table.numbers() is not None:
        return Census(names, table.names is not None, ["number"] * len(names), [{}] * len(names))
    return _survey(table, names, chosen)[0]


def learn_schema(X: Any, categorical_features: Any = "from_dtype") -> tuple[Schema, Matrix]:
    """Return the schema of a table, and the table encoded by it.

    A column keeps its 255 most frequent levels. If it has more, it also drops those seen only
    once, so that identifiers give nothing. A dropped level counts as missing.

    Parameters
    ----------
    X : frame, array, sparse matrix or list of rows
    categorical_features : "from_dtype", None, or array-like of names, positions or booleans
        Which columns of numbers are categories: by default those with a categorical type. Text
        is always categories.

    Examples
    --------
    >>> schema, matrix = learn_schema([[1.5, "b"], [None, "a"]])
    >>> schema.columns[1]
    Column(name='x1', kind='category', categories=('a', 'b'))
    >>> matrix.tolist()
    [[1.5, 1.0], [nan, 0.0]]
    """
    table = as_table(X)
    table.require_rows()
    chosen = _chosen_positions(categorical_features, table)
    if not chosen and (matrix := table.numbers()) is not None:
        if table.names is None:
            schema = _unnamed_numbers(table.shape[1])
        else:
            schema = Schema(tuple(map(Column, _names(table))), named=True)
        return schema, schema._finite(matrix)
    census, columns = _survey(table, _names(table), chosen)
    schema = census.schema()
    return schema, schema._assemble(columns)


@lru_cache(maxsize=1)  # the folds of a wide matrix would each build thousands of columns
def _unnamed_numbers(n_features: int) -> Schema:
    return Schema(tuple(map(Column, _default_names(n_features))), named=False)


def _default_names(n_features: int) -> list[str]:
    return [f"x{position}" for position in range(n_features)]


def _names(table: InputTable) -> list[str]:
    if table.names is None:
        return _default_names(table.shape[1])
    require_unique(table.names)
    return table.names


def _survey(
    table: InputTable, names: list[str], chosen: set[int] | None
) -> tuple[Census, list[Values]]:
    census = Census(names, table.names is not None, [], [])
    columns = []
    for position, name in enumerate(names):
        is_chosen = chosen is not None and position in chosen
        try:
            values = table.read(position, exact=is_chosen)
            kind = "category" if is_chosen else _kind(values, from_dtype=chosen is None)
            counts = {}
            if kind == "category":
                values = values if isinstance(values, Coded) else code_array(values)
                counts = count_levels(values)
                if math.inf in counts or -math.inf in counts:
                    raise infinity_error()
        except (TypeError, ValueError) as error:
            raise naming(error, name) from None
        census.kinds.append(kind)
        census.counts.append(counts)
        columns.append(values)
    return census, columns


def _kind(values: Values, *, from_dtype: bool) -> Kind:
    if not isinstance(values, Coded):
        return "date" if values.dtype.kind == "M" else "number"
    if values.declared and from_dtype:
        return "category"
    cells = values.used()
    # A column with nothing in it may hold anything later: as categories, that counts as missing.
    texts = [cell for cell in cells if isinstance(plain(cell), str)]
    if not cells or (texts and (values.declared or not _holds_numbers(cells, texts))):
        return "category"
    return "date" if is_date(cells[0]) else "number"


def _holds_numbers(cells: list[Any], texts: list[Any]) -> bool:
    """Whether an untyped column with text is numbers, as scikit-learn would read it.

    Text that spells only whole numbers stays text, since codes are written that way.
    """
    if len(texts) == len(cells) and not any("." in str(text) for text in texts):
        return False
    words = [text for text in texts if spelled_number(text) is None]
    if words and len(cells) > _MANY_NUMBERS * len(words):
        raise ValueError(
            f"Expected numbers, but found the text {words[0]!r} among them. Make it a missing "
            "value, or name the column in categorical_features."
        )
    return not words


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
