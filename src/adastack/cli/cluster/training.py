"""`fit --model gradient` or `adaboost`, with the rows on the workers.

A sample comes here, and settles what any table settles on one machine: the task, the columns'
types, those to leave out, and the score. The workers then read all the rows in that way.
"""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl

from adastack.cli.arguments.choices import TaskType
from adastack.cli.arguments.dialect import Dialect, FileProfile
from adastack.cli.cells.categories import as_levels
from adastack.cli.cluster.connection import map_row_ranges, open_files
from adastack.cli.messages import InputError, count, note, on_terminal, quote
from adastack.cli.tables import LINE, CellReader
from adastack.cli.tables.parquet import RowRange
from adastack.cli.training.data import Roles, TrainingData, prepare
from adastack.cli.training.estimators import FitOptions, parameters_for
from adastack.cli.training.models import Trained, score_plain
from adastack.cli.training.target import MAX_CLASSES, read_rates, read_weights
from adastack.dask import DaskAdaBoostClassifier, DaskAdaBoostRegressor

SAMPLE_ROWS = 125_000
_SAMPLE_CELLS = 20_000_000


class DistributedTable:
    """A training table that stays in its files. `sample` stands for it here."""

    def __init__(
        self, pattern: Path, dialect: Dialect, roles: Roles, task: TaskType | None
    ) -> None:
        files, self._row_ranges = open_files(pattern)
        self._n_rows = files.n_rows
        share = min(SAMPLE_ROWS, _SAMPLE_CELLS / len(files.names)) / files.n_rows
        source = files.source if share >= 1 else f"A sample of {files.source}"
        table = files.table_of(source, map_row_ranges(_sample, self._row_ranges, share))
        self.sample = prepare(table, dialect, roles, task)
        for name in self.sample.X.select(pl.selectors.enum()).columns:
            raise InputError(
                f"Workers cannot keep the order of the levels of {quote(name)}. Add --model auto, "
                "which reads the rows here and fits its folds on the cluster."
            )
        self._source, self._reader = (
            files.source,
            _WorkerReader.of(self.sample, roles.found_in(table)),
        )

    def facts(self) -> dict[str, Any]:
        """What to say of the whole table, where the sample's description would differ."""
        n_labelled, sizes, ends = 0, Counter[Any](), []
        for n_rows, found in map_row_ranges(_count_target, self._row_ranges, self._reader):
            n_labelled += n_rows
            if self.sample.target.classes is None:
                ends += found
                continue
            sizes.update(found)
            if len(sizes) > MAX_CLASSES:
                name = quote(self._reader.target)
                raise InputError(f"The target {name} has over {MAX_CLASSES:,} labels, the limit.")
        n_unlabelled = self._n_rows - n_labelled
        if n_unlabelled and self.sample.n_rows_read < self._n_rows:
            note(f"{self._source}: left out {count(n_unlabelled, 'row')} in all with no target.")
        facts = {"source": self._source, "rows_read": self._n_rows}
        facts["rows_without_target"] = n_unlabelled
        if ends:
            return facts | {"range": [min(ends), max(ends)]}
        return facts | {"classes": {str(label): sizes[label] for label in sorted(sizes)}}

    def train_and_score(self, fit_options: FitOptions) -> Trained:
        """The ordinary estimator fitted on all the rows, and the scores of copies on the sample."""
        is_regression = self.sample.target.task == TaskType.REGRESSION
        kind = DaskAdaBoostRegressor if is_regression else DaskAdaBoostClassifier
        model, reading = kind(**parameters_for(self.sample, fit_options)), self._reader
        if not model.early_stopping:
            reading = replace(reading, group=None)
        trained = score_plain(model.to_local(), self.sample, fit_options)
        if (n_sampled := self.sample.n_rows_read) < self._n_rows:
            method = f"{trained.scores.method}, from a sample of {n_sampled:,}"
            trained = trained._replace(scores=replace(trained.scores, method=method))
        meta = dict.fromkeys(
            [*reading.examples, *filter(None, [reading.weight_column, reading.group])], object
        )
        rows = dd.from_map(
            reading.read, self._row_ranges, meta=meta, enforce_metadata=False, label="read"
        )
        model.set_params(verbose=int(on_terminal())).fit(
            rows[self.sample.X.columns],
            rows[reading.target],
            sample_weight=rows[reading.weight_column] if reading.weight_column else None,
            groups=rows[reading.group] if reading.group else None,
        )
        return trained.with_fitted(model.to_local().set_params(verbose=0))


@dataclass(frozen=True, eq=False)
class _WorkerReader:
    """How workers parse their rows. `examples` has each column's type and its levels."""

    examples: dict[str, pl.Series]
    target: str
    weight: str | None
    exposure: str | None
    group: str | None
    profile: FileProfile

    @classmethod
    def of(cls, sample: TrainingData, roles: Roles) -> "_WorkerReader":
        examples = {
            values.name: values.drop_nulls().unique() if _is_text(values) else values[:0]
            for values in sample.X
        }
        classes = sample.target.classes
        labels = pl.Series([], dtype=pl.Float64) if classes is None else pl.Series(classes.tolist())
        return cls(
            examples | {roles.target: labels},
            roles.target,
            roles.weight,
            roles.exposure,
            roles.group,
            sample.profile,
        )

    @property
    def weight_column(self) -> str | None:
        """Where `read` puts the product of the weight and the exposure."""
        return self.weight or self.exposure

    def read(self, row_range: RowRange) -> pd.DataFrame:
        """The rows that have a target: their features, that target, their weight and group."""
        others = filter(None, [self.weight, self.exposure, self.group])
        reader, rows = self.open(row_range, list(dict.fromkeys([*self.examples, *others])))
        rows = rows.filter(self.column(reader, rows, self.target).is_not_null())
        columns = {name: self.column(reader, rows, name) for name in self.examples}
        weights = read_weights(reader, rows, self.weight) if self.weight else np.ones(rows.height)
        if self.exposure:
            rates, exposure = read_rates(reader, rows, columns[self.target], self.exposure)
            columns[self.target], weights = pl.Series(rates), weights * exposure
        if self.group:
            columns[self.group] = reader.words(rows, self.group)
        if self.weight_column:
            columns[self.weight_column] = pl.Series(weights)
        return pl.DataFrame(columns).to_pandas()

    def open(self, row_range: RowRange, names: list[str]) -> tuple[CellReader, pl.DataFrame]:
        row_range = row_range.select(names)
        return CellReader(row_range.table(), self.profile.dialect, self.profile), row_range.read()

    def column(self, reader: CellReader, rows: pl.DataFrame, name: str) -> pl.Series:
        examples = self.examples[name]
        if examples.dtype == pl.Float64:
            return reader.numbers(rows, name)
        if examples.dtype == pl.Datetime:
            return reader.dates(rows, name).cast(examples.dtype)
        known = tuple(examples)
        words = reader.words(rows, name, known)
        levels = as_levels(words, known)[0] if known else words
        if len(odd := (levels.is_null() & words.is_not_null()).arg_true()):
            raise InputError(
                f"{reader.table.place(rows[LINE][odd[0]])}: the label {quote(words[odd[0]])} is "
                "no whole number, as the others are. Correct it, or pass it as --missing."
            )
        return levels.cast(pl.Categorical) if examples.dtype == pl.Categorical else levels


def _is_text(values: pl.Series) -> bool:
    return values.dtype in (pl.String, pl.Categorical)


def _sample(row_range: RowRange, share: float) -> pl.DataFrame:
    random = np.random.default_rng(row_range.n_before + row_range.start)
    return row_range.read_in_whole().filter(random.random(row_range.n_rows) < share)


def _count_target(row_range: RowRange, reading: _WorkerReader) -> tuple[int, Any]:
    """The rows that have a target, and its lowest and highest value or the size of each class."""
    reader, rows = reading.open(row_range, [reading.target, *filter(None, [reading.exposure])])
    values = reading.column(reader, rows, reading.target)
    rows, values = rows.filter(values.is_not_null()), values.drop_nulls()
    if reading.exposure:
        values = pl.Series(read_rates(reader, rows, values, reading.exposure)[0])
    if values.dtype == pl.Float64:
        return len(values), [values.min(), values.max()] if len(values) else []
    return len(values), dict(values.alias("label").value_counts().head(MAX_CLASSES + 1).rows())
