"""`adastack evaluate`."""

from typing import Annotated

from typer import Option

from adastack.cli.choices import Metric
from adastack.cli.dialect import Dialect
from adastack.cli.messages import count, show, show_json
from adastack.cli.options import DataPath, Json, ModelPath, Trust, Weight, reads_table


@reads_table
def evaluate(
    model: ModelPath,
    data: DataPath,
    *,
    target: Annotated[
        str | None,
        Option(
            "--target",
            "-t",
            metavar="COLUMN",
            help="The column with the right answers. By default, the one trained on.",
        ),
    ] = None,
    metric: Annotated[
        Metric | None, Option(metavar="NAME", help=f"Show this one first: {', '.join(Metric)}.")
    ] = None,
    weight: Weight = None,
    json: Json = False,
    trust: Trust = None,
    dialect: Dialect,
) -> None:
    """Score a model on a table that has the right answers.

    Use rows that the model was not trained on: on its own rows, any model looks too good.

    \b
      adastack evaluate model.adastack test.csv
    """
    from adastack.cli.evaluation import score_table
    from adastack.cli.saved import load_model
    from adastack.cli.scores import show_scores
    from adastack.cli.tables import open_table

    saved = load_model(model, trust)
    with open_table(data, dialect) as table:
        scores = score_table(saved, table, dialect, target, weight, metric)
    if json:
        show_json({"source": table.source, **scores.as_json()})
    else:
        show("Read", f"{table.source} ({table.format}): {count(scores.n_rows, 'row')} scored")
        show_scores(scores)
