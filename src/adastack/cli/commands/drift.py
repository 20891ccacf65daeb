"""`adastack drift`."""

from pathlib import Path

import click

from adastack.cli.arguments import options
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import count, noting_compilation, show, show_json


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@options.model_argument
@options.data_argument
@options.json_option
@options.trust_option
@options.any_version_option
@options.dialect_options
@noting_compilation()
def drift(
    model: Path, data: Path, json: bool, trust: tuple[str, ...], any_version: bool, dialect: Dialect
) -> None:
    """Compare each column of the table DATA with the rows that the model was trained on.

    The most changed comes first. DATA needs no target, and may be of any length.

    \b
      adastack drift model.adastack this_month.csv
    """
    from adastack.cli.prediction.drift import measure_drift, show_drift
    from adastack.cli.prediction.saved import load_model
    from adastack.cli.tables import open_table

    saved = load_model(model, trust, any_version)
    with open_table(data, dialect, saved.profile) as table:
        found, n_rows = measure_drift(saved, table, dialect)
    if json:
        drifted = found.filter("drifted")["feature"].to_list()
        facts = {"source": table.source, "rows_read": n_rows, "drifted": drifted}
        show_json(facts | {"features": found.to_dicts()})
    else:
        show("Read", f"{table.source} ({table.format}): {count(n_rows, 'row')}")
        show_drift(found)
