"""Features of several columns: crosses of categories, and arithmetic on pairs of numbers.

Trees need many splits to approximate either. Candidates are made from the columns that a probe
relies on most. If it validates better with them, and again with only those that it used most,
those are kept.
"""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack.auto.preparation.feature_set import FeatureSet
from adastack.auto.preparation.many_levels import ManyLevels
from adastack.auto.preparation.probe import MOST_ROWS, Probe, ProbeResult
from adastack.auto.preparation.target_encoding import (
    CategoricalColumn,
    CrossedColumns,
    EncodingTargets,
)
from adastack.columns import Arithmetic, Schema
from adastack.columns.crosses import MAX_KEYS, radix
from adastack.columns.derived import OPERATORS, SourceColumns
from adastack.validation.correlation import standard_ranks
from adastack.validation.data import Data

Candidate: TypeAlias = Arithmetic | CrossedColumns

_FEWEST_ROWS, _MOST_FEATURES = 200, 1_000
_CELLS_A_SECOND = 1_000_000  # about what the probe gets through
_CELLS_A_ROW = 5  # the cost of the crosses, which are made of all rows and not of a sample
_LEADING_NUMBERS, _LEADING_CATEGORIES, _LEADING_PAIRS = 6, 8, 4
_LEAST_COLUMN_SHARE = 0.01  # of the importance of the best column
_LEAST_SHARE, _LEAST_SHARE_IF_IDLE = 0.05, 0.4  # of the importance of the best candidate
_MOST_CANDIDATES = 72  # features of crosses in one trial
_MOST_KEPT = 8  # candidates of one trial
_Z_SCORE = 1.5
_Z_SCORE_OF_TRIPLES = 0.5  # less is asked of them, once pairs have proved to help
_N_SHADOWS = 2  # features of noise, as in Boruta. A column that matters has twice their importance
_FEW_COMBINATIONS = 50  # so few that trees find them unaided
_LEAST_GROWTH = 1.1  # combinations for each level; with fewer, one column implies the others
_MOST_CORRELATION = 0.97  # beyond it, a result is a copy of one of its terms
_CORRELATED_ROWS = 500


def choose_interactions(
    features: FeatureSet,
    schema: Schema,
    matrix: NDArray[Any],
    data: Data,
    seed: int,
    ordered: Collection[int],
    deadline: float,
) -> tuple[FeatureSet, Schema]:
    """Return `features` with the interactions that help, and `schema` with any levels that do.

    None is tried after `deadline`.
    """
    width = len(features.columns) + len(features.encoders)
    n_cells = min(data.n_rows, 2 * MOST_ROWS) * width * max(1, data.n_classes / 4)
    n_cells += _CELLS_A_ROW * data.n_rows
    has_time = n_cells < _CELLS_A_SECOND * (deadline - time.time())
    if data.has_weight.sum() < _FEWEST_ROWS or width > _MOST_FEATURES or not has_time:
        return features, schema
    encoded = {e.position: e for e in features.encoders if isinstance(e, CategoricalColumn)}
    free = sorted({*features.columns.tolist(), *encoded} - {*ordered})
    categories = [at for at in free if schema.columns[at].kind == "category"]
    numbers = [at for at in free if at not in categories and _has_three_values(matrix[:, at])]
    n_combinations = math.prod(len(schema.columns[at].categories) + 1 for at in categories)
    may_cross = encoded or (len(categories) > 1 and n_combinations > _FEW_COMBINATIONS)
    if not (may_cross or len(numbers) > 1):
        return features, schema
    search = _Search(features, schema, matrix, data, seed, deadline)
    column_at = cache(lambda at: encoded.get(at) or CategoricalColumn.read(data.X, at))
    cross_of = cache(lambda positions: _cross([column_at(at) for at in positions]))
    most = _MOST_CANDIDATES // (1 + len(search.targets.values))

    def crosses(choices: Iterable[tuple[int, ...]]) -> list[Candidate]:
        distinct = dict.fromkeys(tuple(sorted(choice)) for choice in choices)
        return list(islice(filter(None, map(cross_of, distinct)), most))

    leading = search.leading(categories, _LEADING_CATEGORIES)
    # Counts go first, or a pair would be kept for telling how common one column's level is.
    search.select([crosses((at,) for at in own if at in encoded) for own in leading])
    pairs = [each.sources for each in search.select([crosses(_pairs(own)) for own in leading])]
    triples = [crosses(_triples(pairs[:_LEADING_PAIRS], own)) for own in leading]
    search.select(triples, _Z_SCORE_OF_TRIPLES)
    sample = matrix[:: max(1, len(matrix) // _CORRELATED_ROWS)].T
    arithmetic = cache(lambda left, right: _arithmetic(schema, sample, left, right))
    leading = search.leading(numbers, _LEADING_NUMBERS)
    search.select([[one for pair in _pairs(own) for one in arithmetic(*pair)] for own in leading])
    if encoded and search.improves_with(levels := ManyLevels(features, schema, matrix)):
        return levels.added_to(search.features), levels.schema
    return search.features, schema


class _Search:
    """Forward selection of whole families of candidates.

    Each fold of the probe has candidates of its own, from the columns that lead in its training
    rows. Those that lead in all rows would seem to help even if they were noise.
    """

    def __init__(
        self,
        features: FeatureSet,
        schema: Schema,
        matrix: NDArray[Any],
        data: Data,
        seed: int,
        deadline: float,
    ) -> None:
        self.features, self.targets = features, EncodingTargets.of(data)
        self._matrix, self._deadline, self._probe = matrix, deadline, Probe(data, seed)
        self._samples = [matrix[fold.rows].T for fold in self._probe.folds]
        noise = np.random.default_rng(seed).random((data.n_rows, _N_SHADOWS), np.float32)
        self._matrices = [
            features.matrix([*features.encode(self.targets, fold.inner), noise])[fold.rows]
            for fold in self._probe.folds
        ]
        self._n_categories = schema.n_categories[features.columns]
        self._best = self._probe.run(self._matrices, self._n_categories)
        sources = [own[0] for own in features.sources(self.targets)]
        by_fold = np.array(self._best.importances)
        self._importances = [np.bincount(sources, own[:-_N_SHADOWS]) for own in by_fold]
        means, shadow = np.mean(self._importances, axis=0), by_fold[:, -_N_SHADOWS:].mean()
        self._matters = means > max(2 * shadow, _LEAST_COLUMN_SHARE * means.max())

    def leading(self, columns: list[int], most: int) -> list[list[int]]:
        """For each fold, the most important of the columns, in order."""
        return [sorted(columns, key=(-own).item)[:most] for own in self._importances]

    def select(
        self, candidates: list[list[Candidate]], z_score: float = _Z_SCORE
    ) -> list[Candidate]:
        """Try each fold's candidates. Keep and return those that help, the most useful first."""
        if not any(candidates) or time.time() > self._deadline:
            return []
        trial = self._probe.run(self._with(candidates), self._n_categories)
        if not trial.beats(self._best, z_score / 2):
            return []
        kept = self._most_used(candidates, trial)
        # Once more with new seeds, since two fits also differ by the luck of their trees.
        matrices = self._with([kept] * len(candidates))
        self._best = self._probe.run(self._matrices, self._n_categories)
        trial = self._probe.run(matrices, self._n_categories)
        if not trial.beats(self._best, z_score):
            return []
        self._matrices, self._best = matrices, trial
        self.features = self.features.with_more(
            {each: _compute(each, self._matrix.T) for each in kept if isinstance(each, Arithmetic)},
            [each for each in kept if isinstance(each, CrossedColumns)],
        )
        return kept

    def _most_used(self, candidates: list[list[Candidate]], trial: ProbeResult) -> list[Candidate]:
        """A column that does nothing alone would share credit, so more is asked of its features."""
        totals: dict[Candidate, float] = defaultdict(float)
        for own, matrix, shares in zip(candidates, self._matrices, trial.importances, strict=True):
            owners = (each for each in own for _ in range(self._width(each)))
            for candidate, share in zip(owners, shares[matrix.shape[1] :], strict=True):
                totals[candidate] += share

        def is_used(candidate: Candidate) -> bool:
            all_matter = self._matters[list(candidate.sources)].all()
            least = _LEAST_SHARE if all_matter else _LEAST_SHARE_IF_IDLE
            return totals[candidate] > least * max(totals.values())

        return sorted(filter(is_used, totals), key=lambda each: -totals[each])[:_MOST_KEPT]

    def improves_with(self, levels: ManyLevels) -> bool:
        """Whether the probe validates better with all of those features than with none."""
        if not levels.features or time.time() > self._deadline:
            return False
        pairs = zip(self._probe.folds, self._matrices, strict=True)
        matrices = [np.column_stack([levels.values(fold.rows), others]) for fold, others in pairs]
        n_categories = np.append(levels.schema.n_categories[levels.features], self._n_categories)
        return self._probe.run(matrices, n_categories).beats(self._best, _Z_SCORE)

    def _width(self, candidate: Candidate) -> int:
        return 1 if isinstance(candidate, Arithmetic) else candidate.n_features(self.targets)

    def _with(self, candidates: list[list[Candidate]]) -> list[NDArray[Any]]:
        """Each fold's matrix, followed by its candidates' features."""
        return [
            np.column_stack([self._matrices[fold], *(self._values(each, fold) for each in own)])
            for fold, own in enumerate(candidates)
        ]

    def _values(self, candidate: Candidate, fold_number: int) -> NDArray[np.float32]:
        if isinstance(candidate, Arithmetic):
            return _compute(candidate, self._samples[fold_number])
        fold = self._probe.folds[fold_number]
        return candidate.out_of_fold(self.targets, fold.inner)[fold.rows]


def _has_three_values(numbers: NDArray[Any]) -> bool:
    return bool(((numbers > np.fmin.reduce(numbers)) & (numbers < np.fmax.reduce(numbers))).any())


def _pairs(ranked: Sequence[int]) -> list[tuple[int, int]]:
    """All pairs: that of the first two items, then those that the third adds, and so on."""
    return [(min(a, b), max(a, b)) for at, b in enumerate(ranked) for a in ranked[:at]]


def _triples(pairs: Sequence[tuple[int, ...]], ranked: Sequence[int]) -> list[tuple[int, ...]]:
    return [(*pair, at) for at in ranked for pair in pairs if at not in pair]


def _cross(columns: Sequence[CategoricalColumn]) -> CrossedColumns | None:
    """Their cross, or None if it is small, or much the same as one of the columns."""
    if not _FEW_COMBINATIONS < math.prod(radix(each.column_levels) for each in columns) < MAX_KEYS:
        return None
    crossed = CrossedColumns.of(columns)
    fewest = max(_FEW_COMBINATIONS, *(_LEAST_GROWTH * len(each.levels) for each in columns))
    return crossed if len(columns) == 1 or len(crossed.cross.keys) > fewest else None


def _arithmetic(schema: Schema, sample: NDArray[Any], left: int, right: int) -> list[Arithmetic]:
    """The operations that give something new. Of dates, only a difference can."""
    kinds = {schema.columns[left].kind, schema.columns[right].kind}
    if kinds != {"number"}:
        return [Arithmetic(right, "-", left)] if kinds == {"date"} else []
    if (sample[right] <= 0).sum() > (sample[left] <= 0).sum():  # the better divisor goes last
        left, right = right, left
    candidates = [Arithmetic(left, operator, right) for operator in OPERATORS]
    return [each for each in candidates if _is_new(each, sample)]


def _is_new(candidate: Arithmetic, sample: NDArray[Any]) -> bool:
    """Whether it orders the rows unlike both terms. A copy of one would credit the other."""
    values = np.vstack([_compute(candidate, sample), sample[list(candidate.sources)]])
    own, *terms = map(standard_ranks, values[:, ~np.isnan(values[0])])
    return own is not None and all(
        term is not None and abs(own @ term) < _MOST_CORRELATION * len(own) for term in terms
    )


def _compute(feature: Arithmetic, columns: NDArray[Any]) -> NDArray[np.float32]:
    return feature.compute(SourceColumns(columns, columns))
