"""`adastack fit`."""

from pathlib import Path

import click

from adastack.cli.arguments import options, paths
from adastack.cli.arguments.choices import MetricName, ModelKind, TaskType
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.arguments.options import OneOf, column_option
from adastack.cli.messages import show, show_json


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@click.argument("train", type=options.FILE)
@column_option("-t", "--target", required=True, help="What to predict.")
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="MODEL",
    default="model.adastack",
    show_default=True,
    help="Where to save the model.",
)
@click.option(
    "--report",
    type=options.FILE,
    metavar="HTML",
    help="Also write a page with the scores, what the model has learnt, and suspect rows.",
)
@click.option(
    "--model",
    type=OneOf(ModelKind),
    help="auto, the default: boosted trees, tuned. adaboost: the textbook model, untuned and "
    "quickest. additive: one curve for each column. stack: several models combined, and slowest. "
    "With --scheduler the default is adaboost, the one whose rows stay on the workers.",
)
@column_option("--drop", multiple=True, help="Leave a column out. Repeatable.")
@column_option("--categorical", multiple=True, help="Its numbers are codes. Repeatable.")
@click.option("--task", type=OneOf(TaskType), help="By default, what the target suggests.")
@click.option(
    "--metric", type=OneOf(MetricName), help="What to tune for; by default log_loss or rmse."
)
@options.weight_option
@column_option("--group", help="Score on whole groups (patients, say) never trained on.")
@column_option("--time-column", help="Score on rows later than those trained on.")
@click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Stop tuning after about this long.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    default=0,
    help="The same seed gives the same model.",
)
@options.scheduler_option
@options.json_option
@options.dialect_options
def fit(
    train: Path,
    target: str,
    output: Path,
    report: Path | None,
    model: ModelKind | None,
    drop: tuple[str, ...],
    categorical: tuple[str, ...],
    task: TaskType | None,
    metric: MetricName | None,
    weight: str | None,
    group: str | None,
    time_column: str | None,
    time_limit: float | None,
    seed: int,
    scheduler: str | None,
    json: bool,
    dialect: Dialect,
) -> None:
    """Train a model on the table TRAIN, score it and save it.

    The score is measured on rows held back from training.

    \b
      adastack fit train.csv --target Survived
    """
    model = model or (ModelKind.AUTO if scheduler is None else ModelKind.ADABOOST)
    if metric and task and metric.task != task:
        raise click.UsageError(f"--metric {metric} is for {metric.task}, not {task}.")
    if group and time_column:
        raise click.UsageError("Choose either --group or --time-column.")
    if time_limit and model == ModelKind.ADABOOST:
        raise click.UsageError("--time-limit limits tuning, and --model adaboost does none.")
    if str(output) == "-":
        raise click.UsageError("--output must name a file for the model.")
    if report and (str(report) == "-" or report.resolve() == output.resolve()):
        raise click.UsageError("--report must name a file of its own.")
    for option, path in ("--output", output), ("--report", report):
        if path is not None:
            paths.check_output(path, train)
            paths.check_not_table(path, option)

    from adastack.cli.prediction.saved import save_model
    from adastack.cli.results.scores import show_scores
    from adastack.cli.tables import open_table
    from adastack.cli.training.data import Roles, prepare
    from adastack.cli.training.models import FitOptions, train_and_score
    from adastack.cli.training.summary import describe, show_description

    roles = Roles(target, drop, categorical, weight, group, time_column)
    task, distributed = metric.task if metric else task, None
    with options.on_cluster(scheduler):
        if scheduler is not None and model == ModelKind.ADABOOST:
            from adastack.cli.cluster.training import DistributedTable

            distributed = DistributedTable(train, dialect, roles, task)
            data, summary = distributed.sample, describe(distributed.sample) | distributed.facts()
        else:
            with open_table(train, dialect) as table:
                data = prepare(table, dialect, roles, task)
            summary = describe(data)
        if not json:
            show_description(summary)
        fit_options = FitOptions(model, metric, time_limit, seed)
        trained = (
            distributed.train_and_score(fit_options)
            if distributed
            else train_and_score(data, fit_options)
        )
    estimator, scores = trained.estimator, trained.scores
    save_model(estimator, output, data.target.name, data.profile)
    if json:
        show_json(summary | {"model": model, **scores.as_json(), "output": str(output)})
    else:
        show("Model", f"{model} ({type(estimator).__name__})")
        show_scores(scores)
        show("Saved", str(output))
    if report:  # last, so that nothing that goes wrong here can lose the model or its score
        from adastack.cli.training.report import write_report

        write_report(trained, data, metric, report)
