"""`adastack predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from adastack.cli import options
from adastack.cli.dialect import Dialect
from adastack.cli.messages import count, note, working


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@options.model_argument
@options.data_argument
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    help="A .csv, .tsv or .csv.gz file to write, instead of stdout.",
)
@options.column_option("--id", "ids", multiple=True, help="Copy it into the output. Repeatable.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@options.trust_option
@options.scheduler_option
@options.dialect_options
def predict(
    model: Path,
    data: Path,
    output: Path | None,
    ids: tuple[str, ...],
    proba: bool,
    trust: tuple[str, ...],
    scheduler: str | None,
    dialect: Dialect,
) -> None:
    """Predict each row of the table DATA, as CSV.

    Columns are matched by name, in any order, and read as the types that they had in training.

    \b
      adastack predict model.adastack test.csv --id PassengerId --output submission.csv
    """
    options.check_output(output, model, data)

    from adastack.cli.inputs import Inputs
    from adastack.cli.saved import load_model
    from adastack.cli.tables import open_output, open_table

    saved = load_model(model, trust)
    if proba:
        saved.require_probabilities()
    n_rows = 0
    with (
        open_table(data, dialect) as table,
        options.on_cluster(scheduler),
        open_output(output) as write,
    ):
        inputs = Inputs(saved, table, dialect)
        copied = list(dict.fromkeys(map(table.find, ids)))
        if scheduler is None:
            answers: Iterator[Any] = (
                inputs.answer(rows, copied, proba) for rows in table.batches()
            )
        else:
            from adastack.cli.cluster.prediction import answer_on_workers

            answers = answer_on_workers(inputs, data, dialect, copied, proba)
        with working("Predicting", show=output is not None) as reach:
            for columns in answers:
                write(columns)
                n_rows += len(columns[0])
                reach(table.share_read())
    inputs.note_new_categories()
    if output is not None:
        note(f"Wrote {count(n_rows, 'prediction')} to {output}.")
