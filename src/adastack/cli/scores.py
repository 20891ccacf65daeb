"""A model's scores beside those of a naive guess."""

from dataclasses import dataclass
from typing import Any

from adastack.cli.choices import Metric, Task
from adastack.cli.messages import note, show
from adastack.validation.metrics import METRICS, Predictions


@dataclass(frozen=True)
class Scores:
    task: Task
    method: str
    n_rows: int
    model: dict[str, float]
    baseline: dict[str, float]

    def as_json(self) -> dict[str, Any]:
        return {
            "task": self.task,
            "validation": self.method,
            "rows_scored": self.n_rows,
            "scores": self.model,
            "baseline": self.baseline,
        }


def score(
    answers: Predictions,
    method: str,
    first: Metric | None = None,
    *,
    has_probabilities: bool = True,
) -> Scores:
    """The usual metrics that these rows allow, with `first` first."""
    pairs = answers.beside_naive(first, has_probabilities=has_probabilities)
    if first and first not in pairs:
        cause = "these rows do not define it" if has_probabilities else "it takes probabilities"
        note(f"There is no {first} to show: {cause}.")
    model, baseline = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    task = Task.CLASSIFICATION if answers.has_classes else Task.REGRESSION
    return Scores(task, method, len(answers.y_true), model, baseline)


def show_scores(scores: Scores) -> None:
    show("Score", scores.method)
    show("", f"{'':<18}{'model':>11}{'baseline':>11}")
    for metric, value in scores.model.items():
        figures = "".join(f"{_figure(each):>11}" for each in (value, scores.baseline[metric]))
        show("", f"{metric:<18}{figures}   {METRICS[metric].better} is better")
    naive = "the mean" if scores.task == Task.REGRESSION else "the share of each class"
    show("", f"The baseline knows only {naive}.")


def _figure(value: float) -> str:
    if 1e4 <= abs(value) < 1e8:
        return f"{value:,.0f}"
    return f"{value:#.4g}".rstrip(".") if value else "0"
