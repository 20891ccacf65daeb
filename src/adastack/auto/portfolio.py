"""The boosters worth trying on a table.

A *pilot* goes first. The rounds that it needs tell how noisy the table is, and set the learning
rate of the others: slow and careful where there is little to learn, fast where there is much.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adastack.auto.folds import MOST_ROWS_TO_CROSS_VALIDATE
from adastack.auto.losses import ValueLoss
from adastack.auto.study import Study
from adastack.boosting.params import BoostingParams
from adastack.engine import TreeParams

_MOST_ROUNDS, _FEWEST_ROUNDS = 1_000, 100
_MOST_VALUES = 4_000  # rounds times classes, which a model's size and time grow with
_SLOWEST, _FASTEST = 0.3, 2.0  # as multiples of the pilot's rate
_HUBER_QUANTILE = 0.95


class Candidate(NamedTuple):
    name: str
    depth: int
    recipe: BoostingParams


class Style(NamedTuple):
    """A kind of booster. `pace` is the number of the pilot's rounds at which it keeps that rate."""

    depth: int
    leaf: int
    features: float
    random_strength: float  # see `TreeParams`; 0 draws cuts from all edges
    l2: float = 1.0
    pace: int = 300
    is_robust: bool = False

    @property
    def cuts(self) -> str:
        if not self.random_strength:
            return "random"
        return "near-best" if self.random_strength <= PILOT.random_strength else "loose"


PILOT = Style(depth=6, leaf=5, features=0.4, random_strength=3.0)
DEEP = Style(depth=8, leaf=2, features=0.6, random_strength=0.0)
SHALLOW = Style(depth=3, leaf=5, features=0.4, random_strength=2.0, pace=200)
ROBUST = Style(depth=6, leaf=10, features=0.5, random_strength=2.0, is_robust=True)
LARGE_PILOT = Style(depth=8, leaf=20, features=0.5, random_strength=1.0)
LARGE_DEEP = Style(depth=10, leaf=20, features=0.6, random_strength=0.0)
STUMPS = Style(depth=1, leaf=2, features=1.0, random_strength=1.0, l2=3.0)
SMOOTH_STUMPS = Style(depth=1, leaf=5, features=0.25, random_strength=6.0, pace=200)


@dataclass(frozen=True)
class Portfolio:
    study: Study
    additive: bool = False
    monotonic: tuple[int, ...] | None = None  # for each feature in use

    def pilot(self) -> Candidate:
        return self._candidate(self._styles()[0], 1.0)

    def followers(self, n_pilot_rounds: int) -> list[Candidate]:
        """The other candidates, the most promising first."""
        return [
            self._candidate(style, float(np.clip(n_pilot_rounds / style.pace, _SLOWEST, _FASTEST)))
            for style in self._styles()[1:]
        ]

    def _styles(self) -> list[Style]:
        study = self.study
        if self.additive:
            return [STUMPS, SMOOTH_STUMPS]
        if study.n_rows > MOST_ROWS_TO_CROSS_VALIDATE:
            return [LARGE_PILOT, LARGE_DEEP]
        # Huber's leaves are quantiles, which can break a monotonic order.
        has_outliers = study.loss == ValueLoss(2) and not self.monotonic and _is_heavy_tailed(study)
        return [PILOT, DEEP, SHALLOW, *[ROBUST] * has_outliers]

    def _candidate(self, style: Style, speed: float) -> Candidate:
        study = self.study
        shape = TreeParams(
            n_values=study.n_outputs,
            max_depth=style.depth,
            min_samples_leaf=max(1, min(style.leaf, study.n_rows // 20)),
            l2=style.l2 / study.n_outputs**0.5,  # each of many classes has little curvature
            max_features=math.ceil(style.features * study.n_features),
            random_thresholds=True,
            random_strength=style.random_strength,
            monotonic=self.monotonic,
        )
        algorithm, loss = self._rule(style)
        n_rounds = np.clip(_MOST_VALUES // study.n_outputs, _FEWEST_ROUNDS, _MOST_ROUNDS)
        recipe = BoostingParams(
            algorithm=algorithm,
            n_classes=study.n_classes,
            n_rounds=int(n_rounds),
            learning_rate=min(1.0, self._pilot_rate() * speed),
            shape=shape,
            loss=loss,
            quantile=_HUBER_QUANTILE,
        )
        rule = loss.removesuffix("_error") or algorithm
        return Candidate(f"{rule}, depth {style.depth}, {style.cuts} cuts", style.depth, recipe)

    def _pilot_rate(self) -> float:
        if self.additive:  # a stump learns little in a round, and on many rows hardly overfits
            return float(np.clip(self.study.n_rows**0.5 / 140, 0.1, 1.0))
        return 0.15 if self.study.n_classes > 2 else 0.1

    def _rule(self, style: Style) -> tuple[str, str]:
        if self.study.n_classes:
            return "logit", ""
        if self.study.loss == ValueLoss(1):
            return "gradient", "absolute_error"
        return "gradient", "huber" if style.is_robust else "squared_error"


def _is_heavy_tailed(study: Study) -> bool:
    """Whether the target's kurtosis is over twice a normal distribution's."""
    return bool(np.average(study.y**4, weights=study.weights) > 6)
