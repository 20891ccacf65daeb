"""`adastack evaluate`."""

from pathlib import Path

import click

from adastack.cli.arguments import options
from adastack.cli.arguments.choices import MetricName
from adastack.cli.arguments.decision import DecisionOptions, cost_option, positive_option
from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import count, noting_compilation, show, show_json


@click.command(no_args_is_help=True, epilog=options.TABLE_EPILOG)
@options.model_argument
@options.data_argument
@options.column_option("-t", "--target", help="The true values; by default, as in training.")
@click.option("--metric", type=options.OneOf(MetricName), help="A score to show first.")
@positive_option
@cost_option
@options.weight_option
@options.json_option
@options.trust_option
@options.any_version_option
@options.dialect_options
@noting_compilation()
def evaluate(
    model: Path,
    data: Path,
    target: str | None,
    metric: MetricName | None,
    positive: str | None,
    costs: dict[str, float],
    weight: str | None,
    json: bool,
    trust: tuple[str, ...],
    any_version: bool,
    dialect: Dialect,
) -> None:
    """Score a model against the true targets in the table DATA.

    Use rows that the model was not trained on: on its own rows, any model looks too good.

    \b
      adastack evaluate model.adastack test.csv
    """
    from adastack.cli.prediction.evaluation import score_table
    from adastack.cli.prediction.saved import load_model
    from adastack.cli.results.decision import show_decision
    from adastack.cli.results.scores import show_scores
    from adastack.cli.tables import open_table

    saved = load_model(model, trust, any_version)
    decisions = DecisionOptions(positive, costs=costs)
    with open_table(data, dialect, saved.profile) as table:
        scores, decision = score_table(saved, table, dialect, target, weight, metric, decisions)
    facts = decision.facts(saved.estimator)
    if json:
        show_json({"source": table.source, **facts, **scores.as_json()})
    else:
        show("Read", f"{table.source} ({table.format}): {count(scores.n_rows, 'row')} scored")
        show_decision(facts)
        show_scores(scores)
