"""`adastack predict`."""

from functools import partial
from pathlib import Path

import click

from adastack.cli.arguments import options, paths
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import noting_compilation


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@options.model_argument
@options.data_argument
@options.output_option
@options.id_option
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@options.interval_option
@options.trust_option
@options.any_version_option
@options.scheduler_option
@options.dialect_options
@noting_compilation()
def predict(
    model: Path,
    data: Path,
    output: Path | None,
    ids: tuple[str, ...],
    proba: bool,
    interval: float | None,
    trust: tuple[str, ...],
    any_version: bool,
    scheduler: str | None,
    dialect: Dialect,
) -> None:
    """Predict each row of the table DATA, as CSV.

    Columns are matched by name, in any order, and read as the types that they had in training.

    \b
      adastack predict model.adastack test.csv --id PassengerId --output submission.csv
    """
    paths.check_output(output, model, data)

    from adastack.cli.prediction.saved import SavedModel, load_model
    from adastack.cli.prediction.streaming import write_outputs

    saved = load_model(model, trust, any_version)
    if proba:
        saved.require_probabilities()
    if interval:
        saved.require_intervals()
    outputs = partial(SavedModel.results, proba=proba, interval=interval)
    write_outputs(
        saved, outputs, data, dialect, ids, output, noun="prediction", scheduler=scheduler
    )
