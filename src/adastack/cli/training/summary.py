"""What `fit` read, inferred and found, for people and as JSON."""

import shlex
from typing import Any

import numpy as np

from adastack.cli.arguments.choices import ModelKind
from adastack.cli.messages import count, quote, show, some, tell
from adastack.cli.results.decision import show_decision
from adastack.cli.results.scores import show_scores
from adastack.cli.tables import KINDS
from adastack.cli.training.data import TrainingData
from adastack.cli.training.leaks import find_leaks
from adastack.cli.training.models import Trained
from adastack.validation.metrics import loss_of

_LABELS = {"number": "Numbers", "category": "Categories", "text": "Text", "date": "Dates"}


def describe(data: TrainingData) -> dict[str, Any]:
    """The facts about the training data. Columns that leak are also warned of at once."""
    target = data.target
    leaks = find_leaks(data.X, target)
    for name, evidence in leaks.items():
        tell(
            "warning",
            f"Column {quote(name)} may give the target away: {evidence}. If it is not known at "
            f"the time of prediction, the score is too good: pass --drop {shlex.quote(name)}",
        )
    kinds = {name: KINDS[dtype.base_type()] for name, dtype in data.X.schema.items()}
    summary = {
        "source": data.source,
        "format": data.format,
        "rows_read": data.n_rows_read,
        "columns_read": len(data.profile.names),
        "rows_without_target": data.n_rows_read - data.X.height,
        "target": target.name,
        "task": target.task,
        "columns": kinds | dict.fromkeys(data.text, "text"),
        "left_out": data.left_out,
        "leaks": leaks,
    }
    if target.per is not None:
        summary["exposure"] = target.per
    if target.classes is None:
        return summary | {"range": [target.values.min(), target.values.max()]}
    sizes = np.bincount(target.values).tolist()
    return summary | {"classes": dict(zip(map(str, target.classes), sizes, strict=True))}


def show_description(summary: dict[str, Any]) -> None:
    size = f"{count(summary['rows_read'], 'row')}, {count(summary['columns_read'], 'column')}"
    show("Read", f"{summary['source']} ({summary['format']}): {size}")
    if "classes" in summary:
        values = "classes " + some(f"{label} ({n:,})" for label, n in summary["classes"].items())
    else:
        values = "from {:.10g} to {:.10g}".format(*summary["range"])
        values += f" per {summary['exposure']}" if "exposure" in summary else ""
    show("Target", f"{summary['target']}: {summary['task']}, {values}")
    if n_unlabelled := summary["rows_without_target"]:
        show("", f"{count(n_unlabelled, 'row')} without a target left out")
    for kind, label in _LABELS.items():
        if names := [name for name, each in summary["columns"].items() if each == kind]:
            show(label, some(names, 20))
    _show_left_out(summary["left_out"])
    if summary["leaks"]:
        show("Suspect", f"{some(summary['leaks'])} (may give the target away)")


def result_as_json(
    description: dict[str, Any], kind: ModelKind, trained: Trained
) -> dict[str, Any]:
    left_out = description["left_out"] | _left_out_by(trained.estimator)
    columns = {name: each for name, each in description["columns"].items() if name not in left_out}
    result = description | {"columns": columns, "left_out": left_out, "model": kind}
    if loss := _loss_name(trained.estimator):
        result["loss"] = loss
    result |= trained.decision.facts(trained.estimator) | trained.scores.as_json()
    return result if trained.later is None else result | {"later": trained.later.as_json()}


def show_result(kind: ModelKind, trained: Trained) -> None:
    _show_left_out(_left_out_by(trained.estimator))
    loss = _loss_name(trained.estimator)
    show("Model", f"{kind} ({type(trained.estimator).__name__}){f', {loss} loss' if loss else ''}")
    show_decision(trained.decision.facts(trained.estimator))
    show_scores(trained.scores)
    if trained.later is not None:
        show_scores(trained.later, "Later")


def _left_out_by(estimator: Any) -> dict[str, str]:
    return getattr(estimator, "left_out_", {})


def _loss_name(estimator: Any) -> str | None:
    return getattr(estimator, "loss_", estimator.loss) if loss_of(estimator) else None


def _show_left_out(reasons: dict[str, str]) -> None:
    if reasons:
        show("Left out", some((f"{name} ({reason})" for name, reason in reasons.items()), 20))
