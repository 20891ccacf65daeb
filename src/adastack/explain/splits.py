"""The splits of a tree, in words, and the best split of each feature."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from adastack._jit.thread_pool import ONE_THREAD
from adastack.boosting.algorithms import Iteration
from adastack.boosting.assembly import assemble
from adastack.boosting.data.sampling import RandomStream
from adastack.boosting.data.shard import LearnerTargets, Shard
from adastack.boosting.learners.tree import TreeLearner
from adastack.boosting.loop import BoostingResult
from adastack.boosting.params import BoostingParams
from adastack.columns import Schema
from adastack.engine import bin_matrix
from adastack.explain.formatting import ColumnFormatter, format_number, one_line
from adastack.explain.frames import dense_column
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble


@dataclass(frozen=True, repr=False)
class Split:
    """A node of a tree and all below it. It prints as a rule.

    Attributes
    ----------
    feature, condition : str or None
        Such as "weight" and "<= 176". None for a leaf.
    yes, no : Split or None
        Where the rows go that meet the condition, and the others.
    impurity : float
        The weighted Gini impurity of the two sides (for a tree of values, their variance). For a
        leaf, its own.
    answer
        The class that the node would vote for, or its mean.
    """

    impurity: float
    answer: Any
    feature: str | None = None
    condition: str | None = None
    yes: "Split | None" = None
    no: "Split | None" = None

    @property
    def question(self) -> str:
        return "no split" if self.feature is None else one_line(f"{self.feature} {self.condition}")

    def __repr__(self) -> str:
        if self.yes is None or self.no is None:
            return (
                format_number(self.answer)
                if isinstance(self.answer, float)
                else one_line(self.answer)
            )
        yes, no = (f"({side})" if side.feature else str(side) for side in (self.yes, self.no))
        return f"if {self.question} then {yes} else {no}"


class TreeReader:
    """Reads trees in the terms of the binned that they were fitted on."""

    def __init__(self, schema: Schema, matrix: Any, classes: list[Any] | None) -> None:
        self.schema, self.matrix, self._classes = schema, matrix, classes
        self._sources = schema.sources
        self._columns: dict[int, tuple[ColumnFormatter, bool]] = {}

    def read(self, tree: Ensemble, node: int = 0, feature: int | None = None) -> Split:
        """An ensemble of one tree. `feature` says which one a tree of one feature had."""
        fitted = tree.fitted[node]
        is_vote = self._classes is not None and len(fitted) == len(self._classes)
        answer = self._classes[fitted.argmax()] if self._classes and is_vote else float(fitted[0])
        if tree.feature[node] == LEAF:
            return Split(float(tree.impurity[node]), answer)
        position = int(tree.feature[node]) if feature is None else feature
        sides = [int(tree.left[node]), int(tree.left[node]) + 1]
        return Split(
            float(np.average(tree.impurity[sides], weights=tree.cover[sides])),
            answer,
            self.schema.columns[self._sources[position]].name,
            self._condition(tree, node, position),
            *(self.read(tree, side, feature) for side in sides),
        )

    def _condition(self, tree: Ensemble, node: int, position: int) -> str:
        if position not in self._columns:
            cells = dense_column(self.matrix, position)
            formatter = ColumnFormatter.of(self.schema.features[position], cells)
            self._columns[position] = formatter, bool(np.isnan(cells).any())
        formatter, has_missing = self._columns[position]
        or_missing = " or missing" if has_missing and tree.missing_left[node] else ""
        if tree.category_set[node] == NUMERIC:
            if np.isinf(tree.threshold[node]):
                return "is not missing"
            if formatter.column.ordered:
                last = min(int(tree.threshold[node]), len(formatter.column.categories) - 1)
                return f"is {formatter.among(range(last + 1))}{or_missing}"
            return formatter.cut(tree.threshold[node]).below + or_missing
        goes_left = tree.goes_left(np.array([node]))[0, : len(formatter.column.categories)]
        if position in self.schema.level_blocks and tree.missing_left[node]:
            # The levels of the column's other blocks go left too, and are too many to list.
            return f"is not {formatter.among(np.flatnonzero(~goes_left))}"
        if not goes_left.any():
            return "is missing"
        return f"is {formatter.among(np.flatnonzero(goes_left))}{or_missing}"


class CandidateSearch:
    """Runs the engine's own search on one feature at a time."""

    def __init__(self, reader: TreeReader, learner: TreeLearner, shard: Shard) -> None:
        self._reader, self._y, self._tree_params = reader, shard.y, learner.tree_params
        self._params = replace(learner.params, sampling="reweight", subsample=1.0)
        self._edge_rows = np.flatnonzero(shard.sample_weight)

    def best_splits(self, targets: LearnerTargets) -> dict[str, Split]:
        """Each feature's best stump for a round's targets, best first."""
        schema, splits = self._reader.schema, dict[str, Split]()
        names, is_categorical = schema.names, schema.n_categories > 0
        sources = schema.sources
        for position, learner in enumerate(self._learners):
            iteration = Iteration(
                (learner.fit(lambda _: targets),), estimator_weight=1.0, error=0.0
            )
            result = BoostingResult([iteration], np.zeros(self._params.n_outputs), "")
            tree = assemble(result, self._params, is_categorical[[position]])
            name, split = names[sources[position]], self._reader.read(tree, feature=position)
            if name not in splits or split.impurity < splits[name].impurity:  # of level blocks
                splits[name] = split
        return dict(sorted(splits.items(), key=lambda item: item[1].impurity))

    @cached_property
    def _learners(self) -> list[TreeLearner]:
        learners = []
        for position, n_categories in enumerate(self._reader.schema.n_categories[:, None]):
            params = self._params_for(position)
            column = np.array(dense_column(self._reader.matrix, position))[:, None]
            binned = bin_matrix(column, n_categories, params.max_bins, ONE_THREAD, self._edge_rows)
            random = RandomStream(np.random.RandomState(0), params, len(column))
            shard = Shard(binned, self._y, None, ONE_THREAD)
            learners.append(TreeLearner(shard, params, random, 1.0))
        return learners

    def _params_for(self, position: int) -> BoostingParams:
        monotonic = (
            self._tree_params.monotonic and self._tree_params.monotonic[position : position + 1]
        )
        tree_params = replace(
            self._tree_params,
            max_depth=1,
            max_features=None,
            random_thresholds=False,
            monotonic=monotonic,
        )
        return replace(self._params, tree=tree_params)
