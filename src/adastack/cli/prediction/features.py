"""A table's rows as the `X` that a saved model expects.

Cells are only parsed here. What a new level or a missing value means is for the model to say.
"""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.cells.categories import as_levels
from adastack.cli.cells.text import as_written
from adastack.cli.messages import InputError, count, note, quote, some
from adastack.cli.prediction.inspection import expected_input
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.tables import KINDS, CellReader, Table
from adastack.cli.training.target import read_weights
from adastack.columns import Column

OutputFunction = Callable[[SavedModel, Any, Sequence[str], Any], list[pl.Series]]
"""From a model, its `X`, names to avoid and any exposures, to columns of output."""

UnknownLevels = dict[str, tuple[int, str]]
"""By column: how many rows have a level that the model does not know, and an example."""


class FeatureReader:
    """Finds a model's columns in a table, and reads each batch of rows as the model expects."""

    def __init__(self, model: SavedModel, table: Table, dialect: Dialect) -> None:
        self.model = model
        self.table = table
        self.reader = CellReader(table, dialect, model.profile)
        self._is_named = hasattr(model.estimator, "feature_names_in_")
        self._expected = expected_input(model.estimator)
        self.unread = getattr(model.estimator, "left_out_", {}) if self._is_named else {}
        needed = [name for name in self._expected.names if name not in self.unread]
        self._sources = self._locate(needed)
        self.exposure = self._find_exposure()
        for name, source in self._sources.items():
            self.reader.link(source, name)
        self.unknown_levels: UnknownLevels = {}

    def read(self, rows: pl.DataFrame) -> Any:
        """The model's `X` for a batch of the table's rows."""
        X = pl.DataFrame(
            [self._read_column(rows, name).alias(name) for name in self._expected.names]
        )
        return self._expected.convert(X) if self._is_named else X.to_numpy()

    def outputs(
        self, rows: pl.DataFrame, copied: list[str], outputs: OutputFunction
    ) -> list[pl.Series]:
        """The output for a batch of rows, after the columns `copied` from them."""
        X, exposure = self.read(rows), None
        if self.exposure is not None:
            exposure = read_weights(self.reader, rows, self.exposure, "exposure")
        with self.model.predicting():
            results = outputs(self.model, X, copied, exposure)
        return [*(as_written(rows[name]) for name in copied), *results]

    def find_target(self) -> str:
        """The table's target column."""
        if self.model.target is None:
            raise InputError("This model was saved from Python: name its --target.")
        if self.table.has_header:
            return self.table.match(self.model.target) or self.table.find(self.model.target)
        if len(self.table.names) != len(self.model.profile.names):
            raise InputError(f"{self.table.source} has no column for the target.")
        return self.table.names[self.model.profile.names.index(self.model.target)]

    def note_exposure(self) -> None:
        """Say whether a model that has an exposure gives totals or rates for this table."""
        if self.exposure is not None:
            note(f"The predictions are totals: each row's rate times its {quote(self.exposure)}.")
        elif self.model.exposure is not None:
            name = quote(self.model.exposure)
            note(f"{self.table.source} has no column {name}, so predictions are rates per {name}.")

    def count_unknown_levels(self, name: str, n_rows: int, example: str) -> None:
        n_earlier, example = self.unknown_levels.get(name, (0, example))
        self.unknown_levels[name] = n_earlier + n_rows, example

    def note_unknown_levels(self) -> None:
        for name, (n_rows, example) in self.unknown_levels.items():
            note(
                f"Column {quote(name)} has a level that is new or was rare in training, such as "
                f"{quote(example)}, in {count(n_rows, 'row')}. The model knows nothing of it."
            )

    def _find_exposure(self) -> str | None:
        if (name := self.model.exposure) is None:
            return None
        source = (
            self.table.match(name)
            if self.table.has_header
            else self._by_position(list(self._sources)).get(name)
        )
        if source is not None:
            self.reader.link(source, name)
        return source

    def _read_column(self, rows: pl.DataFrame, name: str) -> pl.Series:
        if name in self.unread:  # the model takes it, but has no use for it
            return pl.repeat(None, rows.height, eager=True)
        source = self._sources[name]
        columns = self._expected.columns
        if name not in columns:  # only other libraries' models read it, and they keep no types
            columns[name] = Column(name, KINDS[self.reader.infer(rows, source).dtype.base_type()])
        column = columns[name]
        if column.kind == "number":
            return self.reader.numbers(rows, source)
        if column.kind == "date":
            return self._read_dates(rows, source, column.time_zone)
        known = self._expected.levels.get(name, ())
        words = self.reader.words(rows, source, known)
        if not known:
            return words
        levels, unknown = as_levels(words, known)
        if len(unknown) and name not in self._expected.text:
            self.count_unknown_levels(source, len(unknown), unknown[0])
        return levels

    def _read_dates(self, rows: pl.DataFrame, source: str, trained_zone: str | None) -> pl.Series:
        """`trained_zone` is "" for times that had no zone, and None if that is not known."""
        dates, has_zone = self.reader.dates(rows, source), self.reader.has_zone(rows, source)
        if trained_zone is not None and has_zone != bool(trained_zone) and dates.count():
            now, then = ("a", "none") if has_zone else ("no", "one")
            raise InputError(
                f"{self.table.source}: the times in column {quote(source)} have {now} time zone, "
                f"but had {then} in training, so the clocks may differ. Write them as in training."
            )
        return dates.dt.replace_time_zone("UTC") if has_zone else dates

    def _locate(self, wanted: list[str]) -> dict[str, str]:
        table = self.table
        found = {name: table.match(name) for name in wanted}
        absent = [name for name, source in found.items() if source is None]
        if table.has_header and not absent:
            return {name: source for name, source in found.items() if source is not None}
        if not table.has_header or not self._is_named:
            sources = self._by_position(wanted)
            return {name: sources[name] for name in wanted}
        raise InputError(
            f"{table.source} lacks {count(len(absent), 'column')} that the model needs: "
            f"{some(map(quote, absent))}. {table.suggest(absent[0], besides=found.values())}"
        )

    def _by_position(self, wanted: list[str]) -> dict[str, str]:
        """Match by position: the training file's columns, with or without the target, or X's."""
        layout = self.model.profile.names
        without_target = [name for name in layout if name != self.model.target]
        present = [name for name in self.table.names if name not in self.table.index]
        for names in (layout, without_target, self._expected.names, wanted):
            if len(names) == len(present) and set(names).issuperset(wanted):
                return dict(zip(names, present, strict=True))
        nameless = "The model's columns have" if self.table.has_header else "It has"
        raise InputError(
            f"{self.table.source} has {count(len(self.table.names), 'column')}, but the model "
            f"expects {len(without_target or wanted):,}. {nameless} no names to match by."
        )
