"""What `explain` prints and writes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from adastack.cli.messages import InputError, count, quote, show
from adastack.cli.prediction.saved import SavedModel
from adastack.cli.prediction.scorecard import card_of_training_rows
from adastack.cli.results.decision import Decision, find_class, show_decision
from adastack.explain import importances, reasons, shape_functions
from adastack.explain.formatting import format_number, text_table
from adastack.explain.models import (
    has_only_trees,
    has_scorecard,
    is_stack,
    is_stump_sum,
    is_tree_sum,
)
from adastack.explain.words import has_text, words_by_direction
from adastack.model.ensemble import Ensemble

_EFFECT_DIGITS = 6


def show_model(saved: SavedModel) -> None:
    """All that a model can tell without data."""
    model, ensemble = saved.estimator, getattr(saved.estimator, "ensemble_", None)
    size = f", {count(ensemble.n_trees, 'tree')}" if isinstance(ensemble, Ensemble) else ""
    show("Model", type(model).__name__ + size)
    if saved.target is not None:
        show("Target", saved.target + (f" per {saved.exposure}" if saved.exposure else ""))
    is_unnamed = saved.decision.positive is None and len(saved.classes or ()) == 2
    show_decision((Decision(positive=1) if is_unnamed else saved.decision).facts(model))
    if is_stack(model):
        board = model.leaderboard_
        rows = [
            [format_number(v) if isinstance(v, float) else v for v in row.values()] for row in board
        ]
        print(f"\n{text_table(list(board[0]), rows)}")
    if has_only_trees(model):
        print(f"\n{importances(model)}")
    else:
        print("\nThe importance of each column takes data: see `adastack fit --report`.")
    if has_text(model) and (words := words_by_direction(model)):
        print(f"\n{text_table(['text', 'towards', 'telling words'], words, n_left=3)}")
    if is_stump_sum(model):
        print(f"\n{_whole(saved)}")


def _whole(saved: SavedModel) -> str:
    if has_scorecard(saved.estimator):
        return card_of_training_rows(saved)
    outcome = "the prediction" if saved.classes is None else "each class's score: the highest wins"
    shapes = shape_functions(saved.estimator)
    guide = f"The baseline plus one line of each feature is {outcome}. {shapes.note}"
    return f"{replace(shapes, note='')}\n\n{guide.rstrip()}"


def require_reasons(saved: SavedModel) -> None:
    if not is_tree_sum(saved.estimator):
        kind = "a stack" if is_stack(saved.estimator) else "not one"
        ensemble = getattr(saved.estimator, "ensemble_", None)
        if isinstance(ensemble, Ensemble) and ensemble.combine == "median":
            kind = "their weighted median"
        raise InputError(
            f"Reasons need a model that is a sum of trees, and this is {kind}. Fit one with "
            "--model auto, gradient or additive, or see the importances in `adastack fit --report`."
        )


def direction_of(saved: SavedModel, towards: str | None) -> Any:
    """The text of --towards, as `reasons` takes it."""
    if towards is None:
        return None
    if saved.classes is not None:
        return saved.classes[find_class(towards, saved.classes, "--towards")]
    if towards.lower() not in ("up", "down"):
        raise InputError(f"For a number, --towards is up or down, not {quote(towards)}.")
    return towards.lower()


def reason_columns(
    saved: SavedModel, X: Any, taken: Sequence[str], exposure: Any, top: int, towards: Any
) -> list[pl.Series]:
    """The prediction and its reasons, under names that are not `taken`."""
    table = reasons(saved.estimator, X, top=top, towards=towards)
    table = table.with_columns(pl.col(pl.Float64).round_sig_figs(_EFFECT_DIGITS))
    columns = saved.results(X, taken, exposure)
    used = {*taken, *(column.name for column in columns)}
    while used.intersection(table.columns):
        table = table.rename(lambda name: f"explain_{name}")
    return [*columns, *table.get_columns()]
