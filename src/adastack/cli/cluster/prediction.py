"""`predict` on the workers. Only the columns of output come here, in the rows' order."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from adastack.cli.cluster.connection import open_files, over_pieces
from adastack.cli.dialect import Dialect
from adastack.cli.inputs import Answer, Inputs, NewCategories
from adastack.cli.saved import SavedModel
from adastack.cli.tables.parquet import Piece
from adastack.stacking.budget import within_budget


def answer_on_workers(
    inputs: Inputs, pattern: Path, dialect: Dialect, copied: list[str], answer: Answer
) -> Iterator[list[pl.Series]]:
    """Yield what `inputs.answer` gives for each batch of the files' rows."""
    (files, pieces), n_done = open_files(pattern), 0
    inputs.table.share_read = lambda: n_done / files.n_rows
    for columns, new in over_pieces(_answer, pieces, inputs.model, dialect, copied, answer):
        for name, (n_rows, example) in new.items():
            inputs.count_new_category(name, n_rows, example)
        n_done += len(columns[0])
        yield columns


def _answer(
    piece: Piece, saved: SavedModel, dialect: Dialect, copied: list[str], answer: Answer
) -> tuple[list[pl.Series], NewCategories]:
    inputs = Inputs(saved, piece.table(), dialect)
    with within_budget(saved.estimator, 1):  # a worker runs a task on each of its threads
        return inputs.answer(piece.read(), copied, answer), inputs.new_categories
