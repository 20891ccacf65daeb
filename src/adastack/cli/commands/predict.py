"""`adastack predict`."""

from pathlib import Path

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
@options.dialect_options
def predict(
    model: Path,
    data: Path,
    output: Path | None,
    ids: tuple[str, ...],
    proba: bool,
    trust: tuple[str, ...],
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
    from adastack.cli.tables.text import as_written

    saved = load_model(model, trust)
    if proba:
        saved.require_probabilities()
    n_rows = 0
    with open_table(data, dialect) as table, open_output(output) as write:
        inputs = Inputs(saved, table, dialect)
        copied = list(dict.fromkeys(map(table.find, ids)))
        with working("Predicting", show=output is not None) as reach:
            for rows in table.batches():
                results = saved.results(inputs.read(rows), proba=proba, taken=copied)
                write([*(as_written(rows[name]) for name in copied), *results])
                n_rows += rows.height
                reach(table.share_read())
    inputs.note_new_categories()
    if output is not None:
        note(f"Wrote {count(n_rows, 'prediction')} to {output}.")
