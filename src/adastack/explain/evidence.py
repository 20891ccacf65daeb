"""The rows behind each line of a scorecard or a rating table, and their mean target."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier

from adastack._jit.thread_pool import ThreadPool
from adastack._utils.threads import thread_count
from adastack.columns import CrossEncoding, Schema, TargetEncoding, TextScore, encode_weights
from adastack.explain.formatting import ColumnFormatter, one_line
from adastack.explain.frames import feature_cells
from adastack.explain.models import encode
from adastack.explain.predictions import encode_target
from adastack.explain.shapes import Shapes, shape_functions

_CELLS_PER_THREAD = 200_000


@dataclass(frozen=True, eq=False)
class StepTotals:
    """Sums over some labelled rows. Those of several batches add up.

    Attributes
    ----------
    overall : ndarray of shape (3,)
        The number of rows, their weight, and their weighted target, which is 1 for the second of
        two classes.
    by_step : dict of ndarray of shape (3, n_steps + 1)
        For each shape, the same of the rows on each step, and last of those with a missing value.
    is_weighted : bool
        Whether the rows had weights.
    whole_days : frozenset of str
        The shapes of dates that had no time of day.
    """

    overall: NDArray[np.float64]
    by_step: dict[str, NDArray[np.float64]]
    is_weighted: bool
    whole_days: frozenset[str]

    @classmethod
    def of(
        cls, model: Any, X: Any, y: Any, sample_weight: Any, shapes: Shapes | None = None
    ) -> "StepTotals":
        """The totals of these rows. `shapes` are the model's, however they are centred."""
        if X is None or y is None:
            raise ValueError("Counting the rows of each line takes both X and y.")
        matrix = encode(model, X)
        n_rows = matrix.shape[0]
        y_true, weights = encode_target(model, y, n_rows), encode_weights(sample_weight, n_rows)
        targets = np.asarray(y_true if weights is None else y_true * weights, np.float64)

        def sums(steps: NDArray[np.intp], n_steps: int) -> NDArray[np.float64]:
            counts = np.bincount(steps, None, n_steps)
            weight = counts if weights is None else np.bincount(steps, weights, n_steps)
            return np.array([counts, weight, np.bincount(steps, targets, n_steps)], np.float64)

        named = list((shape_functions(model) if shapes is None else shapes).items())
        by_step: dict[str, Any] = dict.fromkeys(name for name, _ in named)  # in the shapes' order
        whole_days = set()

        def count(start: int, stop: int) -> None:
            for name, shape in named[start:stop]:
                cells = feature_cells(model.schema_, matrix, shape.position)
                by_step[name] = sums(shape.step_of(cells), len(shape.values) + 1)
                if ColumnFormatter.of(shape.formatter.column, cells).whole_days:
                    whole_days.add(name)

        with ThreadPool(thread_count(model.n_jobs)) as pool:
            pool.split(count, len(named), 1 + _CELLS_PER_THREAD // n_rows)
        overall = np.array([n_rows, n_rows if weights is None else weights.sum(), targets.sum()])
        return cls(overall, by_step, weights is not None, frozenset(whole_days))

    def __add__(self, other: "StepTotals") -> "StepTotals":
        by_step = {name: each + other.by_step[name] for name, each in self.by_step.items()}
        whole_days = self.whole_days & other.whole_days
        return StepTotals(self.overall + other.overall, by_step, self.is_weighted, whole_days)

    def fit_into(self, shapes: Shapes) -> bool:
        """Whether they have the steps of these shapes, as those from a damaged file may not."""
        sizes = {name: each.shape for name, each in self.by_step.items()}
        return self.overall.shape == (3,) and all(
            sizes.get(name) == (3, len(shape.values) + 1) for name, shape in shapes.items()
        )


def with_evidence(shapes: Shapes, model: Any, totals: StepTotals, positive: int = 1) -> Shapes:
    """Return the shapes with their `evidence`.

    A classifier's rate is that of the class at the position `positive`.
    """
    sums = [totals.overall]
    for name, shape in shapes.items():
        sums += [totals.by_step[name][:, line.steps].sum(axis=1) for line in shape.lines()]
    counts, weight, total = np.transpose(sums)
    total = total if positive else weight - total
    means = np.divide(total, weight, out=np.full(len(total), np.nan), where=weight > 0)
    columns = {"rows": counts.astype(np.int64)} | ({"weight": weight} if totals.is_weighted else {})
    columns["rate" if is_classifier(model) else "mean"] = means
    dated = {
        name: replace(shape, formatter=replace(shape.formatter, whole_days=True))
        for name, shape in shapes.items()
        if name in totals.whole_days
    }
    note = f"{shapes.note} {_warning_of_own_targets(shapes, model.schema_)}".strip()
    shapes = replace(shapes, by_name=shapes.by_name | dated, note=textwrap.fill(note, 88))
    return replace(shapes, evidence=pl.DataFrame(columns, nan_to_null=True))


def _warning_of_own_targets(shapes: Shapes, schema: Schema) -> str:
    features = (*schema.columns, *schema.derived)
    names = [
        one_line(name)
        for name, shape in shapes.items()
        if isinstance(features[shape.position], TargetEncoding | CrossEncoding | TextScore)
    ]
    return bool(names) * (
        f"Judge {', '.join(names)} on held-out rows. A training row's own target helped to choose "
        "its line, so on those rows the lines differ more than they will on new ones."
    )
