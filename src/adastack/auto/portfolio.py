"""The boosters worth trying on a table, the most promising first."""

import math
from typing import NamedTuple

from adastack.auto.study import Study
from adastack.boosting.recipe import Recipe
from adastack.engine.grower import TreeShape
from adastack.engine.table import MAX_BINS

MOST_ROUNDS = 4_000


class Candidate(NamedTuple):
    name: str
    recipe: Recipe


class _Setting(NamedTuple):
    depth: int
    rate: float
    leaf: int
    l2: float
    features: float
    is_random: bool = False


_SETTINGS = (
    _Setting(6, 0.1, 5, 1.0, 0.4),
    _Setting(7, 0.1, 2, 1.0, 0.5, True),
    _Setting(2, 0.1, 5, 1.0, 0.4),
)
_ADDITIVE_SETTINGS = (_Setting(1, 0.2, 5, 1.0, 0.5), _Setting(1, 0.2, 5, 1.0, 0.5, True))


def candidates(study: Study, additive: bool, monotonic: tuple[int, ...] | None) -> list[Candidate]:
    settings = _ADDITIVE_SETTINGS if additive else _SETTINGS
    return [_candidate(setting, study, monotonic) for setting in settings]


def _candidate(setting: _Setting, study: Study, monotonic: tuple[int, ...] | None) -> Candidate:
    shape = TreeShape(
        n_values=study.n_outputs,
        max_depth=setting.depth,
        min_samples_leaf=max(1, min(setting.leaf, study.n_rows // 20)),
        l2=setting.l2,
        max_features=math.ceil(setting.features * study.n_features),
        random_thresholds=setting.is_random,
        monotonic=monotonic,
    )
    recipe = Recipe(
        algorithm="logit" if study.n_classes else "gradient",
        n_classes=study.n_classes,
        n_rounds=MOST_ROUNDS,
        learning_rate=setting.rate,
        shape=shape,
        max_bins=MAX_BINS,
        loss="" if study.n_classes else "squared_error",
    )
    name = f"{recipe.algorithm}, depth {setting.depth}" + ", random cuts" * setting.is_random
    return Candidate(name, recipe)
