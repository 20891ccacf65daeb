"""`adastack fit`."""

from dataclasses import replace
from pathlib import Path

import click

from adastack.cli.arguments import decision, options, paths
from adastack.cli.arguments.choices import LossName, MetricName, ModelKind, TaskType
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.arguments.loss import choose_loss
from adastack.cli.arguments.options import OneOf, column_option
from adastack.cli.messages import noting_compilation, show, show_json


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
    "quickest. gradient: gradient boosting with early stopping, untuned. additive: one curve for "
    "each column. stack: several models combined, and slowest. With --scheduler the default is "
    "gradient, whose rows stay on the workers.",
)
@click.option(
    "--max-bins",
    type=click.IntRange(2, 255),
    metavar="N",
    help="For --model additive: at most so many steps for each column, for a short scorecard.",
)
@column_option("--drop", multiple=True, help="Leave a column out. Repeatable.")
@column_option("--categorical", multiple=True, help="Its numbers are codes. Repeatable.")
@column_option(
    "--text", multiple=True, help="Learn from its words. Repeatable. By default, text is found."
)
@click.option("--task", type=OneOf(TaskType), help="By default, what the target suggests.")
@click.option(
    "--metric", type=OneOf(MetricName), help="What to tune for; by default log_loss or rmse."
)
@decision.positive_option
@decision.threshold_option
@decision.cost_option
@decision.class_weight_option
@click.option(
    "--loss",
    type=OneOf(LossName),
    help="For a number: poisson suits counts, gamma positive amounts, and tweedie amounts that are "
    "often 0.",
)
@click.option(
    "--power",
    type=click.FloatRange(1, 2),
    metavar="P",
    help="Of the tweedie loss, from 1 (poisson) to 2 (gamma); by default 1.5.",
)
@click.option(
    "--quantile",
    "quantiles",
    type=options.SHARE,
    metavar="Q",
    multiple=True,
    help="Predict this quantile, such as 0.9. Repeatable.",
)
@column_option("--exposure", help="The target is a total over this, such as years insured.")
@click.option(
    "--increasing",
    metavar="COLUMN",
    multiple=True,
    help="The prediction, or the positive class's probability, may only rise with it. List a "
    "category's levels from the lowest, as grade=A,B,C. Repeatable.",
)
@click.option("--decreasing", metavar="COLUMN", multiple=True, help="The same, but only fall.")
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
    max_bins: int | None,
    drop: tuple[str, ...],
    categorical: tuple[str, ...],
    text: tuple[str, ...],
    task: TaskType | None,
    metric: MetricName | None,
    positive: str | None,
    threshold: float | None,
    costs: dict[str, float],
    class_weight: dict[str, float] | str | None,
    loss: LossName | None,
    power: float | None,
    quantiles: tuple[float, ...],
    exposure: str | None,
    increasing: tuple[str, ...],
    decreasing: tuple[str, ...],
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
    model = model or (ModelKind.AUTO if scheduler is None else ModelKind.GRADIENT)
    if metric and task and metric.task != task:
        raise click.UsageError(f"--metric {metric} is for {metric.task}, not {task}.")
    choice = choose_loss(loss, power, quantiles, metric, model, on_cluster=scheduler is not None)
    task = metric.task if metric else task
    if choice.name or exposure:
        if task == TaskType.CLASSIFICATION:
            raise click.UsageError("--loss and --exposure are for regression, not classification.")
        task = TaskType.REGRESSION
    decisions = decision.DecisionOptions(positive, threshold, costs, class_weight)
    decisions.check(metric)
    if decisions.are_given:
        if task == TaskType.REGRESSION:
            raise click.UsageError(
                "--positive, --threshold, --cost and --class-weight are for classification."
            )
        task = TaskType.CLASSIFICATION
    if (increasing or decreasing) and model == ModelKind.STACK:
        raise click.UsageError("--model stack cannot keep a direction. Use --model auto.")
    if group and time_column:
        raise click.UsageError("Choose either --group or --time-column.")
    if time_limit and not model.is_tuned:
        raise click.UsageError(f"--time-limit limits tuning, and --model {model} does none.")
    if max_bins and model != ModelKind.ADDITIVE:
        raise click.UsageError("--max-bins is for --model additive.")
    if text and not model.is_tuned:
        raise click.UsageError(f"--model {model} cannot read --text. Use --model auto.")
    if str(output) == "-":
        raise click.UsageError("--output must name a file for the model.")
    if report and (str(report) == "-" or report.resolve() == output.resolve()):
        raise click.UsageError("--report must name a file of its own.")
    for option, path in ("--output", output), ("--report", report):
        if path is not None:
            paths.check_output(path, train)
            paths.check_not_table(path, option)

    from adastack.cli.precompiling import precompiling

    click.get_current_context().with_resource(  # before the other imports, which take a second
        precompiling(model != ModelKind.ADABOOST) if scheduler is None else noting_compilation()
    )

    from adastack.cli.prediction.saved import SavedModel, save_model
    from adastack.cli.tables import open_table
    from adastack.cli.training.data import Roles, prepare
    from adastack.cli.training.estimators import FitOptions, without_code
    from adastack.cli.training.models import train_and_score
    from adastack.cli.training.summary import (
        describe,
        result_as_json,
        show_description,
        show_result,
    )

    roles = Roles(
        target,
        drop,
        categorical,
        weight,
        group,
        time_column,
        exposure,
        text,
        increasing,
        decreasing,
    )
    distributed = None
    with options.on_cluster(scheduler):
        if scheduler is not None and not model.is_tuned:
            from adastack.cli.cluster.training import DistributedTable

            distributed = DistributedTable(train, dialect, roles, task)
            data, summary = distributed.sample, describe(distributed.sample) | distributed.facts()
        else:
            with open_table(train, dialect) as table:
                data = prepare(table, dialect, roles, task, reads_text=model.is_tuned)
            summary = describe(data)
        if not json:
            show_description(summary)
        fit_options = FitOptions(model, metric, time_limit, seed, choice, decisions, max_bins)
        trained = (
            distributed.train_and_score(fit_options)
            if distributed
            else train_and_score(data, fit_options)
        )
    estimator, named = without_code(trained.estimator), data.target
    saved = SavedModel(estimator, named.name, data.profile, named.per, metric, trained.decision)
    if model in (ModelKind.ADDITIVE, ModelKind.ADABOOST) and distributed is None:
        from adastack.cli.prediction.scorecard import training_evidence

        saved = replace(saved, evidence=training_evidence(estimator, data.X, named.y, data.weights))
    save_model(saved, output)
    if json:
        show_json(result_as_json(summary, model, trained) | {"output": str(output)})
    else:
        show_result(model, trained)
        show("Saved", str(output))
    if report:  # last, so that nothing that goes wrong here can lose the model or its score
        from adastack.cli.training.report import write_report

        write_report(trained, data, metric, report)
