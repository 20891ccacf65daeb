"""The levels of columns with more than 255, as candidates beside their target encodings.

An encoding holds only a level's mean, so it cannot show, say, that each shop has a slope of its
own. But level blocks make a fit several times slower, so they are used only where they validate.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.auto.preparation.feature_set import FeatureSet
from adastack.auto.preparation.target_encoding import CategoricalColumn
from adastack.columns import MAX_LEVELS, Schema
from adastack.columns.derived import Derived
from adastack.columns.learning import with_level_blocks

_LEAST_ROWS_A_LEVEL = 3  # on average


class ManyLevels:
    """The features that hold those levels: each column's own, and then the level blocks.

    Attributes
    ----------
    schema : the schema with those blocks.
    features : their positions in `schema.features`.
    """

    def __init__(self, chosen: FeatureSet, schema: Schema, matrix: NDArray[Any]) -> None:
        self._matrix = matrix
        self._columns = {
            column.position: column
            for column in chosen.encoders
            if isinstance(column, CategoricalColumn)
            and MAX_LEVELS < len(column.levels) <= column.counts.sum() / _LEAST_ROWS_A_LEVEL
        }
        counts: list[dict[Any, int]] = [{}] * schema.n_features
        for position, column in self._columns.items():
            counts[position] = dict(zip(column.levels, column.counts.tolist(), strict=True))
        self.schema = with_level_blocks(schema, counts)
        self.features = [*self._columns, *range(schema.n_features, len(self.schema.sources))]

    def values(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """Return the `features` of some rows."""
        own = self._matrix[np.ix_(rows, np.fromiter(self._columns, np.intp))]
        return np.column_stack([own, *self._blocks(rows).values()])

    def added_to(self, chosen: FeatureSet) -> FeatureSet:
        columns = np.array(sorted({*chosen.columns.tolist(), *self._columns}), np.intp)
        chosen = replace(chosen, columns=columns, values=self._matrix[:, columns])
        return chosen.with_more(self._blocks(slice(None)), ())

    def _blocks(self, rows: NDArray[np.intp] | slice) -> dict[Derived, NDArray[np.float32]]:
        codes = {}
        for position, column in self._columns.items():
            levels = self.schema.columns[position].categories
            code_of = {level: code for code, level in enumerate(levels)}
            recoded = [*(code_of.get(level, np.nan) for level in column.levels), np.nan]
            codes[position] = np.array(recoded, np.float32)[column.codes[rows]]
        blocks: dict[Derived, NDArray[np.float32]] = {}
        for block in self.schema.level_blocks.values():
            if block.start:
                blocks[block] = codes[block.source].copy()
                block.recode(blocks[block])
        return blocks
