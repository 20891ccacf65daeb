"""Answer each row of a table, a batch at a time: the loop of `predict` and `explain`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from adastack.cli.dialect import Dialect
from adastack.cli.inputs import Answer, Inputs
from adastack.cli.messages import count, note, working
from adastack.cli.options import on_cluster
from adastack.cli.saved import SavedModel
from adastack.cli.tables import open_output, open_table


def write_answers(
    saved: SavedModel,
    answer: Answer,
    data: Path,
    dialect: Dialect,
    ids: Sequence[str],
    output: Path | None,
    *,
    noun: str,
    scheduler: str | None = None,
) -> None:
    """Write the columns `ids` and the `answer` for each row. `noun` is what to call one."""
    n_rows = 0
    with open_table(data, dialect) as table, on_cluster(scheduler), open_output(output) as write:
        inputs = Inputs(saved, table, dialect)
        copied = list(dict.fromkeys(map(table.find, ids)))
        batches: Iterator[list[pl.Series]]
        if scheduler is None:
            batches = (inputs.answer(rows, copied, answer) for rows in table.batches())
        else:
            from adastack.cli.cluster.prediction import answer_on_workers

            batches = answer_on_workers(inputs, data, dialect, copied, answer)
        with working(f"Writing {noun}s", show=output is not None) as reach:
            for columns in batches:
                write(columns)
                n_rows += len(columns[0])
                reach(table.share_read())
    inputs.note_new_categories()
    if output is not None:
        note(f"Wrote {count(n_rows, noun)} to {output}.")
