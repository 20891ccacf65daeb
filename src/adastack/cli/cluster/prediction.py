"""`predict` on the workers. Only the columns of output come here, in the rows' order."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.cluster.connection import map_row_ranges, open_files
from adastack.cli.prediction.features import FeatureReader, OutputFunction, UnknownLevels
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.tables.parquet import RowRange
from adastack.validation.fitting.thread_budget import within_budget


def outputs_on_workers(
    features: FeatureReader,
    pattern: Path,
    dialect: Dialect,
    copied: list[str],
    outputs: OutputFunction,
) -> Iterator[list[pl.Series]]:
    """Yield what `features.outputs` gives for each batch of the files' rows."""
    (files, row_ranges), n_done = open_files(pattern), 0
    features.table.share_read = lambda: n_done / files.n_rows
    for columns, new in map_row_ranges(
        _outputs, row_ranges, features.model, dialect, copied, outputs
    ):
        for name, (n_rows, example) in new.items():
            features.count_unknown_levels(name, n_rows, example)
        n_done += len(columns[0])
        yield columns


def _outputs(
    row_range: RowRange,
    saved: SavedModel,
    dialect: Dialect,
    copied: list[str],
    outputs: OutputFunction,
) -> tuple[list[pl.Series], UnknownLevels]:
    features = FeatureReader(saved, row_range.table(), dialect)
    with within_budget(saved.estimator, 1):  # a worker runs a task on each of its threads
        return features.outputs(row_range.read(), copied, outputs), features.unknown_levels
