"""The boosters worth trying on a table.

The rounds that the first candidate needs tell how noisy the table is, and set the learning rate of
the others: low where there is little to learn, and high where there is much.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from adastack.auto.losses import WithoutLineSearch
from adastack.auto.preparation.dataset import CVDataset
from adastack.auto.preparation.objective import HUBER_QUANTILE
from adastack.boosting.algorithms import GradientBoosting
from adastack.boosting.params import BoostingParams
from adastack.engine import TreeParams
from adastack.losses import HuberLoss, SquaredError
from adastack.validation.splitters.plan import MOST_ROWS_TO_CROSS_VALIDATE

_MOST_ROUNDS, _FEWEST_ROUNDS = 1_000, 100
_MOST_VALUES = 4_000  # rounds times classes, which a model's size and time grow with
_SLOWEST, _FASTEST = 0.3, 2.0  # as multiples of the first candidate's learning rate
_ROWS_AN_EVENT_IF_RARE = 4
_SCALE_ROUNDS, _SCALE_RATE = 100, 0.15


class Candidate(NamedTuple):
    """A booster to try. `name` is shown on the leaderboard, and also seeds its fits."""

    name: str
    max_depth: int
    params: BoostingParams


class Preset(NamedTuple):
    """The hyperparameters of a kind of booster, before they are adapted to a table.

    Attributes
    ----------
    max_features : the share of the features that a split may choose from.
    random_strength : see `TreeParams`. 0 draws each feature's threshold from all of them.
    reference_rounds : its learning rate is the first candidate's, times the rounds that that one
        needed, over this number.
    is_robust : whether it minimises Huber's loss in place of the squared error.
    max_leaf_nodes : grow best first, up to so many leaves.
    """

    max_depth: int
    min_samples_leaf: int
    max_features: float
    random_strength: float
    l2: float = 1.0
    reference_rounds: int = 300
    is_robust: bool = False
    max_leaf_nodes: int | None = None

    @property
    def size(self) -> str:
        return f"{self.max_leaf_nodes} leaves" if self.max_leaf_nodes else f"depth {self.max_depth}"

    @property
    def cuts(self) -> str:
        """The leaderboard's word for how its thresholds are drawn."""
        if not self.random_strength:
            return "random"
        return "near-best" if self.random_strength <= STANDARD.random_strength else "loose"


STANDARD = Preset(max_depth=6, min_samples_leaf=5, max_features=0.4, random_strength=3.0)
DEEP = Preset(max_depth=8, min_samples_leaf=2, max_features=0.6, random_strength=0.0)
SHALLOW = STANDARD._replace(max_depth=3, random_strength=2.0, reference_rounds=200)
ROBUST = Preset(
    max_depth=6, min_samples_leaf=10, max_features=0.5, random_strength=2.0, is_robust=True
)
LARGE_STANDARD = Preset(max_depth=8, min_samples_leaf=20, max_features=0.5, random_strength=1.0)
LARGE_DEEP = Preset(max_depth=10, min_samples_leaf=20, max_features=0.6, random_strength=0.0)
# Rare events crowd into small corners of a large table, which trees reach by growing best first.
RARE_STANDARD = LARGE_STANDARD._replace(max_depth=20, max_features=0.6, max_leaf_nodes=127)
RARE_DEEP = RARE_STANDARD._replace(max_features=0.35, l2=2.5, max_leaf_nodes=255)
STUMPS = Preset(max_depth=1, min_samples_leaf=2, max_features=1.0, random_strength=1.0, l2=3.0)
SMOOTH_STUMPS = Preset(
    max_depth=1, min_samples_leaf=5, max_features=0.25, random_strength=6.0, reference_rounds=200
)
SCALE = Preset(max_depth=4, min_samples_leaf=30, max_features=0.5, random_strength=1.0)


@dataclass(frozen=True)
class SearchSpace:
    """Makes the candidates for a dataset."""

    dataset: CVDataset
    additive: bool = False
    monotonic: tuple[int, ...] | None = None  # for each feature in use

    def first_candidate(self) -> Candidate:
        return self._candidate(self._presets()[0], 1.0)

    def later_candidates(self, n_rounds: int) -> list[Candidate]:
        """The others, the most promising first, given the rounds that the first one needed."""
        return [
            self._candidate(
                preset, float(np.clip(n_rounds / preset.reference_rounds, _SLOWEST, _FASTEST))
            )
            for preset in self._presets()[1:]
        ]

    @property
    def _is_rare(self) -> bool:
        return self.dataset.rows_an_event > _ROWS_AN_EVENT_IF_RARE

    def _presets(self) -> list[Preset]:
        dataset = self.dataset
        if self.additive:
            return [STUMPS, SMOOTH_STUMPS]
        if dataset.n_rows > MOST_ROWS_TO_CROSS_VALIDATE:
            return [RARE_STANDARD, RARE_DEEP] if self._is_rare else [LARGE_STANDARD, LARGE_DEEP]
        may_be_robust = dataset.objective.is_free and dataset.loss == SquaredError()
        return [STANDARD, DEEP, SHALLOW, *[ROBUST] * (may_be_robust and _is_heavy_tailed(dataset))]

    def _candidate(self, preset: Preset, rate_factor: float) -> Candidate:
        dataset = self.dataset
        n_values = dataset.n_outputs if dataset.n_classes else 1  # each quantile has its own trees
        tree_params = TreeParams(
            n_values=n_values,
            max_depth=preset.max_depth,
            min_samples_leaf=max(1, min(preset.min_samples_leaf, dataset.n_rows // 20)),
            max_leaf_nodes=preset.max_leaf_nodes,
            # Each of many classes has small hessians.
            l2=preset.l2 * dataset.rows_an_event / n_values**0.5,
            max_features=math.ceil(preset.max_features * dataset.n_features),
            random_thresholds=True,
            random_strength=preset.random_strength,
            monotonic=self.monotonic,
        )
        loss = HuberLoss(HUBER_QUANTILE) if preset.is_robust else dataset.objective.loss
        if self.monotonic and loss.needs_leaf_update:
            loss = WithoutLineSearch(loss)
        n_rounds = np.clip(_MOST_VALUES // dataset.n_outputs, _FEWEST_ROUNDS, _MOST_ROUNDS)
        params = BoostingParams(
            algorithm=GradientBoosting,
            n_classes=dataset.n_classes,
            n_rounds=int(n_rounds),
            learning_rate=min(1.0, self._first_learning_rate() * rate_factor),
            tree=tree_params,
            loss=loss,
        )
        loss_name = "huber" if preset.is_robust else dataset.objective.name.removesuffix("_error")
        name = f"{loss_name}, {preset.size}, {preset.cuts} cuts"
        return Candidate(name, preset.max_depth, params)

    def _first_learning_rate(self) -> float:
        if self.additive:  # a stump learns little in a round, and on many rows hardly overfits
            return float(np.clip(self.dataset.n_rows**0.5 / 140, 0.1, 1.0))
        if self._is_rare:
            return 0.05
        return 0.15 if self.dataset.n_classes > 2 else 0.1


def scale_candidate(errors: CVDataset) -> Candidate:
    """A small booster for the size of a model's errors, which are mostly noise."""
    candidate = SearchSpace(errors)._candidate(SCALE, 1.0)
    n_rounds = min(_SCALE_ROUNDS, candidate.params.n_rounds)
    params = replace(candidate.params, n_rounds=n_rounds, learning_rate=_SCALE_RATE)
    return candidate._replace(params=params)


def _is_heavy_tailed(dataset: CVDataset) -> bool:
    """Whether the target's kurtosis is over twice a normal distribution's."""
    return bool(np.average(dataset.y**4, weights=dataset.weights) > 6)
