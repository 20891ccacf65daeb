"""`adastack predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from adastack.cli.dialect import Dialect
from adastack.cli.messages import count, note, working
from adastack.cli.options import DataPath, ModelPath, Trust, check_output, reads_table


@reads_table
def predict(
    model: ModelPath,
    data: DataPath,
    *,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv, .tsv or .csv.gz file, not stdout."),
    ] = None,
    ids: Annotated[
        list[str] | None,
        Option("--id", metavar="COLUMN", help="Copy a column into the output. Repeatable."),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    trust: Trust = None,
    dialect: Dialect,
) -> None:
    """Write one prediction for each row of a table, as CSV.

    Columns are matched by name, in any order, and read as the types that they had in training.

    \b
      adastack predict model.adastack test.csv --id PassengerId --output submission.csv
    """
    check_output(output, model, data)

    from adastack.cli.saved import Inputs, load_model
    from adastack.cli.tables import open_output, open_table
    from adastack.cli.tables.text import as_written

    saved = load_model(model, trust)
    if proba:
        saved.require_probabilities()
    n_rows = 0
    with open_table(data, dialect) as table, open_output(output) as write:
        inputs = Inputs(saved, table, dialect)
        copied = list(dict.fromkeys(map(table.find, ids or [])))
        with working("Predicting", show=output is not None) as reach:
            for rows in table.batches():
                results = saved.results(inputs.read(rows), proba=proba, taken=copied)
                write([*(as_written(rows[name]) for name in copied), *results])
                n_rows += rows.height
                reach(table.share_read())
    inputs.note_new_categories()
    if output is not None:
        note(f"Wrote {count(n_rows, 'prediction')} to {output}.")
