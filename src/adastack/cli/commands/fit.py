"""`adastack fit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from adastack.cli.choices import Metric, ModelKind, Task
from adastack.cli.dialect import Dialect
from adastack.cli.messages import show, show_json
from adastack.cli.options import FORMATS, Json, Weight, check_output, reads_table


@reads_table
def fit(
    train: Annotated[Path, Argument(metavar="TRAIN", help=f"The table to learn from: {FORMATS}")],
    *,
    target: Annotated[str, Option("--target", "-t", metavar="COLUMN", help="What to predict.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")
    ] = Path("model.adastack"),
    model: Annotated[
        ModelKind,
        Option(
            help="auto: boosted trees, tuned. adaboost: the textbook model, untuned and quickest. "
            "additive: one curve for each column. stack: several models combined, and slowest."
        ),
    ] = ModelKind.AUTO,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Treat a column's numbers as codes. Repeatable."),
    ] = None,
    task: Annotated[Task | None, Option(help="By default, what the target suggests.")] = None,
    metric: Annotated[
        Metric | None,
        Option(
            metavar="NAME",
            help=f"What to tune for: {', '.join(Metric)}. By default log_loss or rmse.",
        ),
    ] = None,
    weight: Weight = None,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Score on whole groups (patients, say) never trained on."),
    ] = None,
    time_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Score on rows later than those trained on.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", min=0.1, help="Stop tuning after about this long.")
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same model.")
    ] = 0,
    json: Json = False,
    dialect: Dialect,
) -> None:
    """Train a model, score it on rows that it has not seen, and save it.

    A COLUMN is a name, or a position: 1 is the first and -1 the last. How the table is written is
    worked out from the file; the options from --sep on are for when a message asks for them.

    \b
      adastack fit train.csv --target Survived
    """
    if metric and task and metric.task != task:
        raise BadParameter(f"{metric} is for {metric.task}, not {task}.", param_hint="--metric")
    if group and time_column:
        raise BadParameter("choose either this or --group.", param_hint="--time-column")
    if time_limit and model == ModelKind.ADABOOST:
        raise BadParameter("--model adaboost does no tuning.", param_hint="--time-limit")
    if str(output) == "-":
        raise BadParameter("name a file for the model.", param_hint="--output")
    check_output(output, train)

    from adastack.cli.saved import save_model
    from adastack.cli.scores import show_scores
    from adastack.cli.tables import open_table
    from adastack.cli.training.data import Roles, prepare
    from adastack.cli.training.models import Recipe, train_and_score
    from adastack.cli.training.summary import describe, show_description

    roles = Roles(target, drop or [], categorical or [], weight, group, time_column)
    with open_table(train, dialect) as table:
        data = prepare(table, dialect, roles, metric.task if metric else task)
    summary = describe(data)
    if not json:
        show_description(summary)

    estimator, scores = train_and_score(data, Recipe(model, metric, time_limit, seed))
    save_model(estimator, output, data.target.name, data.layout, data.habits)
    if json:
        show_json(summary | {"model": model, **scores.as_json(), "output": str(output)})
    else:
        show("Model", f"{model} ({type(estimator).__name__})")
        show_scores(scores)
        show("Saved", str(output))
