"""What `fit` read and inferred, for people and as JSON."""

import shlex
from typing import Any

import numpy as np

from adastack.cli.messages import count, quote, show, some, tell
from adastack.cli.tables import KINDS
from adastack.cli.training.data import TrainingData
from adastack.cli.training.leaks import find_leaks

_LABELS = {"number": "Numbers", "category": "Categories", "date": "Dates"}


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
    summary = {
        "source": data.source,
        "format": data.format,
        "rows_read": data.n_rows_read,
        "columns_read": len(data.profile.names),
        "rows_without_target": data.n_rows_read - data.X.height,
        "target": target.name,
        "task": target.task,
        "columns": {name: KINDS[dtype.base_type()] for name, dtype in data.X.schema.items()},
        "left_out": data.left_out,
        "leaks": leaks,
    }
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
    show("Target", f"{summary['target']}: {summary['task']}, {values}")
    if n_unlabelled := summary["rows_without_target"]:
        show("", f"{count(n_unlabelled, 'row')} without a target left out")
    for kind, label in _LABELS.items():
        if names := [name for name, each in summary["columns"].items() if each == kind]:
            show(label, some(names, 20))
    if left_out := summary["left_out"]:
        show("Left out", some((f"{name} ({reason})" for name, reason in left_out.items()), 20))
    if summary["leaks"]:
        show("Suspect", f"{some(summary['leaks'])} (may give the target away)")
