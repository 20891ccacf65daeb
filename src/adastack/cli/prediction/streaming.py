"""Write an output for each row, a batch at a time: the loop of `predict` and `explain`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.arguments.options import on_cluster
from adastack.cli.messages import count, note, working
from adastack.cli.prediction.features import FeatureReader, OutputFunction
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.results.writer import open_output
from adastack.cli.tables import open_table


def write_outputs(
    saved: SavedModel,
    outputs: OutputFunction,
    data: Path,
    dialect: Dialect,
    ids: Sequence[str],
    output: Path | None,
    *,
    noun: str,
    scheduler: str | None = None,
) -> None:
    """Write the columns `ids` and the `outputs` for each row. `noun` is what to call one."""
    n_rows = 0
    with (
        open_table(data, dialect, saved.profile) as table,
        on_cluster(scheduler),
        open_output(output) as write,
    ):
        features = FeatureReader(saved, table, dialect)
        copied = list(dict.fromkeys(map(table.find, ids)))
        batches: Iterator[list[pl.Series]]
        if scheduler is None:
            batches = (features.outputs(rows, copied, outputs) for rows in table.batches())
        else:
            from adastack.cli.cluster.prediction import outputs_on_workers

            batches = outputs_on_workers(features, data, dialect, copied, outputs)
        with working(f"Writing {noun}s", show=output is not None) as reach:
            for columns in batches:
                write(columns)
                n_rows += len(columns[0])
                reach(table.share_read())
    features.note_unknown_levels()
    features.note_exposure()
    if output is not None:
        note(f"Wrote {count(n_rows, noun)} to {output}.")
