"""`adastack explain`."""

from functools import partial
from pathlib import Path

import click

from adastack.cli.arguments import options, paths
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import noting_compilation


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@options.model_argument
@click.argument("data", type=options.FILE, required=False)
@options.output_option
@options.id_option
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="The reasons for each row; by default 3."
)
@click.option(
    "--towards",
    metavar="LABEL",
    help="Only the reasons that push towards this class, such as a lender's adverse reasons. For "
    "a number: up or down.",
)
@click.option(
    "--scorecard",
    is_flag=True,
    help="In place of reasons, print the scorecard with the rows of DATA on each line, and their "
    "rate. DATA must include the target.",
)
@options.column_option("-t", "--target", help="For --scorecard; by default, as in training.")
@options.trust_option
@options.any_version_option
@options.dialect_options
@noting_compilation()
def explain(
    model: Path,
    data: Path | None,
    output: Path | None,
    ids: tuple[str, ...],
    top: int | None,
    towards: str | None,
    scorecard: bool,
    target: str | None,
    trust: tuple[str, ...],
    any_version: bool,
    dialect: Dialect,
) -> None:
    """Describe a model or, given the table DATA, say why it predicts each row as it does.

    A reason is a column, its value, and its effect: what it adds to the log-odds of the predicted
    class or the one given as --towards, or to the predicted number. On a log link it is a factor.
    The largest comes first.

    \b
      adastack explain model.adastack
      adastack explain model.adastack test.csv --id PassengerId --output reasons.csv
    """
    if scorecard and (data is None or output or ids or top or towards):
        raise click.UsageError("--scorecard takes a table, and none of the options for reasons.")
    if target and not scorecard:
        raise click.UsageError("--target is for --scorecard.")
    if data is None and (output or ids or top or towards):
        raise click.UsageError(
            "--output, --id, --top and --towards are for the reasons: name a table too."
        )
    paths.check_output(output, model, *filter(None, [data]))

    from adastack.cli.prediction.explanation import (
        direction_of,
        reason_columns,
        require_reasons,
        show_model,
    )
    from adastack.cli.prediction.saved import load_model
    from adastack.cli.prediction.scorecard import card_of_table
    from adastack.cli.prediction.streaming import write_outputs
    from adastack.cli.tables import open_table

    saved = load_model(model, trust, any_version)
    if data is None:
        show_model(saved)
        return
    if scorecard:
        with open_table(data, dialect, saved.profile) as table:
            print(card_of_table(saved, table, dialect, target))
        return
    require_reasons(saved)
    outputs = partial(reason_columns, top=top or 3, towards=direction_of(saved, towards))
    write_outputs(saved, outputs, data, dialect, ids, output, noun="explanation")
