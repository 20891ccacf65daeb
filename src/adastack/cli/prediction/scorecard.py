"""A saved model's scorecard, with the evidence of its training rows or of a table."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from adastack.cli.arguments.dialect import Dialect
from adastack.cli.messages import InputError, quote
from adastack.cli.prediction.features import FeatureReader
from adastack.cli.prediction.labelled import labelled_batches
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.tables import Table
from adastack.explain import scorecard, shape_functions
from adastack.explain.evidence import StepTotals
from adastack.explain.models import has_scorecard


def training_evidence(
    estimator: Any, X: pl.DataFrame, y: Any, weights: Any
) -> dict[str, Any] | None:
    """The `StepTotals` of the training rows as JSON values, if the model has a scorecard."""
    if not has_scorecard(estimator):
        return None
    # Centred on a row, the shapes need no Shapley values, whose kernel takes long to compile.
    totals = StepTotals.of(estimator, X, y, weights, shape_functions(estimator, X.head(1)))
    return {
        "overall": totals.overall.tolist(),
        "by_step": {name: each.tolist() for name, each in totals.by_step.items()},
        "weighted": totals.is_weighted,
        "whole_days": sorted(totals.whole_days),
    }


def card_of_training_rows(saved: SavedModel) -> str:
    """The card, with what `training_evidence` kept, or else with how to get evidence."""
    card, totals = scorecard(saved.estimator), _read_totals(saved.evidence)
    command = "`adastack explain MODEL DATA --scorecard`"
    if totals is None or not totals.fit_into(card.shapes):
        return f"{card}\nTo count a labelled table's rows on each line: {command}."
    counted = f"The rows are those of training. For others: {command}."
    return f"{card.with_evidence(totals)}\n{counted}"


def card_of_table(saved: SavedModel, table: Table, dialect: Dialect, target: str | None) -> str:
    """The card, with the evidence of a table's rows."""
    if not has_scorecard(saved.estimator):
        raise InputError(
            "A scorecard needs --model additive, and two classes or a poisson, gamma or tweedie "
            "loss."
        )
    features = FeatureReader(saved, table, dialect)
    target = table.find(target) if target else features.find_target()
    totals = (
        StepTotals.of(
            saved.estimator,
            rows.X,
            rows.y_true if saved.classes is None else saved.estimator.classes_[rows.y_true],
            rows.exposure,
        )
        for rows in labelled_batches(features, target)
    )
    card = scorecard(saved.estimator).with_evidence(reduce(add, totals))
    return f"{card}\nThe rows are those of {quote(table.source)}."


def _read_totals(record: Any) -> StepTotals | None:
    """None for a record that an earlier release did not write, or that is malformed."""
    try:
        by_step = {name: np.array(each, np.float64) for name, each in record["by_step"].items()}
        overall = np.array(record["overall"], np.float64)
        return StepTotals(
            overall, by_step, bool(record["weighted"]), frozenset(record["whole_days"])
        )
    except (TypeError, ValueError, KeyError, AttributeError, OverflowError):
        return None
