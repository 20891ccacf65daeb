"""`adastack explain`."""

from pathlib import Path

import click

from adastack.cli import options
from adastack.cli.dialect import Dialect
from adastack.cli.messages import count, note, working


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@options.model_argument
@click.argument("data", type=options.FILE, required=False)
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FILE",
    help="A .csv, .tsv or .csv.gz file for the reasons, instead of stdout.",
)
@options.column_option("--id", "ids", multiple=True, help="Copy it into the output. Repeatable.")
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="The reasons for each row; by default 3."
)
@options.trust_option
@options.dialect_options
def explain(
    model: Path,
    data: Path | None,
    output: Path | None,
    ids: tuple[str, ...],
    top: int | None,
    trust: tuple[str, ...],
    dialect: Dialect,
) -> None:
    """Describe a model or, given the table DATA, say why it predicts each row as it does.

    A reason is a column, its value, and its effect: what it adds to the log-odds of the predicted
    class, or to the predicted number. The largest comes first.

    \b
      adastack explain model.adastack
      adastack explain model.adastack test.csv --id PassengerId --output reasons.csv
    """
    if data is None and (output or ids or top):
        raise click.UsageError("--output, --id and --top are for the reasons: name a table too.")
    options.check_output(output, model, *filter(None, [data]))

    from adastack.cli.explanation import reason_columns, require_reasons, show_model
    from adastack.cli.inputs import Inputs
    from adastack.cli.saved import load_model
    from adastack.cli.tables import open_output, open_table
    from adastack.cli.tables.text import as_written

    saved = load_model(model, trust)
    if data is None:
        show_model(saved)
        return
    require_reasons(saved)
    n_rows = 0
    with open_table(data, dialect) as table, open_output(output) as write:
        inputs = Inputs(saved, table, dialect)
        copied = list(dict.fromkeys(map(table.find, ids)))
        with working("Explaining", show=output is not None) as reach:
            for rows in table.batches():
                columns = reason_columns(saved, inputs.read(rows), top or 3, copied)
                write([*(as_written(rows[name]) for name in copied), *columns])
                n_rows += rows.height
                reach(table.share_read())
    inputs.note_new_categories()
    if output is not None:
        note(f"Wrote the reasons for {count(n_rows, 'row')} to {output}.")
