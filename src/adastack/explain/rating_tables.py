"""An insurer's rating table: a model of stumps on a log link as factors to multiply."""

import textwrap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from adastack.explain.evidence import StepTotals, with_evidence
from adastack.explain.frames import feature_cells
from adastack.explain.models import bounds_of, encode
from adastack.explain.shapes import UNLISTED_LEVELS, Shapes, shape_functions


@dataclass(frozen=True, eq=False, repr=False)
class RatingTable:
    """A factor for each step of each feature. It prints as the table, with how to read it.

    Attributes
    ----------
    start : float
        The prediction for a row that is on the lowest line of every feature.
    table : polars.DataFrame
        The `feature`, `condition` and `factor` of each line. Given y, also its number of `rows`,
        their `weight` if they have one, and their `mean` target.
    """

    model: Any
    shapes: Shapes

    @property
    def start(self) -> float:
        return float(self.shapes.baseline[0])

    @property
    def table(self) -> pl.DataFrame:
        return self.shapes.table

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return each row's prediction, from the factors in the table."""
        matrix = encode(self.model, X)
        products = np.full(matrix.shape[0], self.start)
        for shape in self.shapes.values():
            products *= shape.at(feature_cells(self.model.schema_, matrix, shape.position))[:, 0]
        return products.clip(*bounds_of(self.model))

    def with_evidence(self, totals: StepTotals) -> "RatingTable":
        """Return the table with the rows on each line, and their mean target."""
        return replace(self, shapes=with_evidence(self.shapes, self.model, totals))

    def __repr__(self) -> str:
        guide = f"Multiply the start by one line of each feature. {UNLISTED_LEVELS}"
        guide = f"{textwrap.fill(guide, 88)}\n{self.shapes.note}"
        return f"{replace(self.shapes, note='').text(start='start')}\n\n{guide.rstrip()}"


def rating_table(model: Any, X: Any) -> RatingTable:
    logs = shape_functions(model, X, scale="log")
    start, lines = logs.baseline, {}
    for name, shape in logs.items():
        lowest = np.vstack([shape.values, shape.missing]).min(axis=0)
        start, lines[name] = start + lowest, shape.shifted(-lowest).as_factors()
    return RatingTable(model, Shapes(np.exp(start), ["factor"], lines, logs.note))
