"""A table's rows as the `X` that a saved model expects."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from adastack.cli.dialect import Dialect
from adastack.cli.messages import InputError, count, note, quote, some
from adastack.cli.saved import SavedModel
from adastack.cli.tables import KINDS, CellReader, Table
from adastack.cli.tables.categories import as_levels
from adastack.cli.tables.text import as_written
from adastack.columns import MAX_LEVELS, Column

Answer = Callable[[SavedModel, Any, Sequence[str]], list[pl.Series]]
"""From a model and its `X` to columns of output, which avoid the given names."""

NewCategories = dict[str, tuple[int, str]]
"""By column: how many rows have a category that the model does not know, and an example."""


class Inputs:
    """Finds a model's columns in a table, and reads each batch of rows as the model expects."""

    def __init__(self, model: SavedModel, table: Table, dialect: Dialect) -> None:
        self.model = model
        self.table = table
        self.reader = CellReader(table, dialect, model.habits)
        self._is_named = hasattr(model.estimator, "feature_names_in_")
        self._columns = _known_columns(model.estimator)
        self._sources = self._locate(_input_names(model.estimator))
        self.new_categories: NewCategories = {}

    def read(self, rows: pl.DataFrame) -> Any:
        """The model's `X` for a batch of the table's rows."""
        X = pl.DataFrame([self._read_column(rows, name).alias(name) for name in self._sources])
        return X if self._is_named else X.to_numpy()

    def answer(self, rows: pl.DataFrame, copied: list[str], answer: Answer) -> list[pl.Series]:
        """The output for a batch of rows, after the columns `copied` from them."""
        X = self.read(rows)
        with self.model.predicting():
            results = answer(self.model, X, copied)
        return [*(as_written(rows[name]) for name in copied), *results]

    def find_target(self) -> str:
        """The table's column of right answers."""
        if self.model.target is None:
            raise InputError("This model was saved from Python: name its --target.")
        if self.table.has_header:
            return self.table.match(self.model.target) or self.table.find(self.model.target)
        if len(self.table.names) != len(self.model.layout):
            raise InputError(f"{self.table.source} has no column for the target.")
        return self.table.names[self.model.layout.index(self.model.target)]

    def count_new_category(self, name: str, n_rows: int, example: str) -> None:
        n_earlier, example = self.new_categories.get(name, (0, example))
        self.new_categories[name] = n_earlier + n_rows, example

    def note_new_categories(self) -> None:
        for name, (n_rows, example) in self.new_categories.items():
            note(
                f"Column {quote(name)} has a category that is new or was rare in training, such as "
                f"{quote(example)}, in {count(n_rows, 'row')}. It counts as missing."
            )

    def _read_column(self, rows: pl.DataFrame, name: str) -> pl.Series:
        source = self._sources[name]
        if name not in self._columns:  # only other libraries' models read it, and keep no types
            kind = KINDS[self.reader.infer(rows, source).dtype.base_type()]
            self._columns[name] = Column(name, kind)
        column = self._columns[name]
        if column.kind == "number":
            return self.reader.numbers(rows, source)
        if column.kind == "date":
            return self.reader.dates(rows, source)
        words = self.reader.words(rows, source, column.categories)
        if not column.categories:
            return words
        levels = as_levels(words, column.categories)
        new = words.filter(levels.is_null()).drop_nulls()
        if len(new) and len(column.categories) < MAX_LEVELS:
            self.count_new_category(source, len(new), new[0])
        return levels

    def _locate(self, wanted: list[str]) -> dict[str, str]:
        table = self.table
        found = {name: table.match(name) for name in wanted}
        absent = [name for name, source in found.items() if source is None]
        if table.has_header and not absent:
            return {name: source for name, source in found.items() if source is not None}
        if not table.has_header or not self._is_named:
            return self._line_up(wanted)
        raise InputError(
            f"{table.source} lacks {count(len(absent), 'column')} that the model needs: "
            f"{some(map(quote, absent))}. {table.suggest(absent[0], besides=found.values())}"
        )

    def _line_up(self, wanted: list[str]) -> dict[str, str]:
        """Match by position: the training file's columns, with or without the target, or X's."""
        layout = self.model.layout
        without_target = [name for name in layout if name != self.model.target]
        for names in (layout, without_target, wanted):
            if len(names) == len(self.table.names) and set(names).issuperset(wanted):
                sources = dict(zip(names, self.table.names, strict=True))
                return {name: sources[name] for name in wanted}
        nameless = "The model's columns have" if self.table.has_header else "It has"
        raise InputError(
            f"{self.table.source} has {count(len(self.table.names), 'column')}, but the model "
            f"expects {len(without_target or wanted):,}. {nameless} no names to match by."
        )


def _input_names(estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return list(estimator.feature_names_in_)
    return [f"x{position}" for position in range(estimator.n_features_in_)]


def _known_columns(estimator: Any) -> dict[str, Column]:
    """The types that a model was trained on. A plain stack leaves most of that to its members."""
    if hasattr(estimator, "schema_"):
        return {column.name: column for column in estimator.schema_.columns}
    columns = {name: Column(name, "category") for name in getattr(estimator, "text_features_", ())}
    for reader in _first_readers(estimator):
        columns |= _known_columns(reader)
    return columns


def _first_readers(estimator: Any) -> list[Any]:
    """The fitted estimators inside this one that get its columns as they are."""
    if isinstance(estimator, list):  # a member's fold models
        return estimator
    if hasattr(estimator, "named_estimators_"):
        return list(estimator.estimators_)
    if hasattr(estimator, "steps"):
        return [estimator.steps[0][1]]
    return [estimator.best_estimator_] if hasattr(estimator, "best_estimator_") else []
