"""The boosters worth trying on a table.

The rounds that the first candidate needs tell how noisy the table is, and set the learning rate of
the others: low where there is little to learn, and high where there is much. On a large
table it is a quick pilot, and also sets the size of their trees and their L2 penalty.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from adastack.auto.preparation.dataset import CVDataset, bins_for_deep_trees
from adastack.auto.preparation.objective import HUBER_QUANTILE
from adastack.boosting.algorithms import GradientBoosting
from adastack.boosting.params import BoostingParams
from adastack.engine import TreeParams
from adastack.losses import HuberLoss, SquaredError, WithoutLineSearch
from adastack.validation.splitters.plan import MOST_ROWS_IF_MEDIUM, MOST_ROWS_TO_CROSS_VALIDATE

_MOST_ROUNDS, _FEWEST_ROUNDS = 1_000, 100
_MOST_VALUES = 4_000  # rounds times classes, which a model's size and time grow with
_SLOWEST, _FASTEST = 0.3, 2.0  # as multiples of the first candidate's learning rate
_QUICK_RATE, _QUICK_RATE_IF_DEEP, _MOST_SPEEDUP = 0.2, 0.07, 2.5
_ROWS_AN_EVENT_IF_RARE = 4
_NEAR_BEST = 3.0  # the greatest `random_strength` that keeps to nearly best thresholds
_PILOT_ROUNDS, _PILOT_RATE = 100, 0.3
_LARGE_RATES = 0.05, 0.15  # for a table that the pilot soon overfits, and one that it never does
_FEWEST_LEAVES, _MOST_LEAVES, _LEAST_ROWS_A_LEAF = 32, 512, 150
_LEAST_L2, _MOST_L2 = 2.0, 50.0
_NOISY_SHARE = 0.4  # of its rounds; a pilot that needs fewer shows a table to be mostly noise
_FEWEST_GREEDY_FEATURES, _LEAST_FEATURE_SHARE = 14, 0.05
_MOST_FEATURES_AT_FULL_SHARE = 32
_FEWEST_ROWS_IF_BEST_FIRST = 2_000
_SEPARABLE_LOSS_SHARE = 0.1  # of the loss without features
_SCALE_ROUNDS, _SCALE_RATE = 100, 0.15


class Candidate(NamedTuple):
    """A booster to try. `name` is shown on the leaderboard, and also seeds its fits.

    Its fit on all rows takes steps that are `speedup` times shorter than those of `params`.
    """

    name: str
    max_depth: int
    params: BoostingParams
    speedup: float = 1.0


class Preset(NamedTuple):
    """The hyperparameters of a kind of booster, before they are adapted to a table.

    Attributes
    ----------
    max_features : the share of the features that a split may choose from, or None for the
        square root of their number.
    random_strength : see `TreeParams`. 0 draws each feature's threshold from all of them, and
        None takes the best.
    reference_rounds : its learning rate is the first candidate's, times the rounds that that one
        needed, over this number.
    is_robust : whether it minimises Huber's loss in place of the squared error.
    max_leaf_nodes : grow best first, up to so many leaves.
    """

    max_depth: int
    min_samples_leaf: int
    max_features: float | None
    random_strength: float | None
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
        if self.random_strength is None:
            return "best"
        if not self.random_strength:
            return "random"
        return "near-best" if self.random_strength <= _NEAR_BEST else "loose"


STANDARD = Preset(max_depth=6, min_samples_leaf=5, max_features=0.4, random_strength=_NEAR_BEST)
DEEP = Preset(max_depth=8, min_samples_leaf=2, max_features=0.6, random_strength=0.0)
BEST_FIRST = DEEP._replace(max_depth=30, max_leaf_nodes=127, l2=0.3, reference_rounds=430)
SHALLOW = STANDARD._replace(max_depth=3, random_strength=2.0, reference_rounds=200)
# Where classes hardly overlap the hessians vanish, and the usual penalty would stall the boosting.
SEPARABLE = STANDARD._replace(max_features=None, l2=0.1, reference_rounds=500)
ROBUST = Preset(
    max_depth=6, min_samples_leaf=10, max_features=0.5, random_strength=2.0, is_robust=True
)
PILOT = Preset(
    max_depth=30,
    min_samples_leaf=10,
    max_features=0.5,
    random_strength=None,
    l2=3.0,
    max_leaf_nodes=127,
)
LARGE_SHALLOW = Preset(
    max_depth=5, min_samples_leaf=20, max_features=0.3, random_strength=_NEAR_BEST, l2=5.0
)
# Rare events crowd into small corners of a large table, which trees reach by growing best first.
RARE_STANDARD = Preset(
    max_depth=20, min_samples_leaf=20, max_features=0.6, random_strength=1.0, max_leaf_nodes=127
)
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
        if self._has_pilot:
            pilot = self._candidate(PILOT, _PILOT_RATE, _PILOT_ROUNDS)
            return pilot._replace(name=f"{pilot.name}, pilot")
        return self._candidate(self._presets()[0], self._first_learning_rate())

    def later_candidates(self, n_rounds: int, loss: float) -> list[Candidate]:
        """The others, the most promising first, given the first one's rounds and total loss."""
        if self._has_pilot:
            return self._after_pilot(n_rounds / self.first_candidate().params.n_rounds)
        presets, rate = self._presets(self._is_separable(loss))[1:], self._first_learning_rate()
        factors = np.clip(
            [n_rounds / each.reference_rounds for each in presets], _SLOWEST, _FASTEST
        )
        pairs = zip(presets, factors.tolist(), strict=True)
        return [self._quickened(preset, rate * factor) for preset, factor in pairs]

    @property
    def _has_pilot(self) -> bool:
        is_large = self.dataset.n_rows > MOST_ROWS_IF_MEDIUM
        return is_large and not (self.additive or self._is_rare)

    def _after_pilot(self, share: float) -> list[Candidate]:
        """Two unlike boosters for a large table, on which the pilot needed `share` of its rounds.

        One takes the best cuts among many features, which suits a sharp signal. The other suits a
        diffuse one: it has few features to choose from or, amid much noise, shallow trees.
        """
        n_features = self.dataset.n_features
        most_leaves = min(share * _MOST_LEAVES, self.dataset.n_rows / _LEAST_ROWS_A_LEAF)
        greedy = PILOT._replace(
            min_samples_leaf=round(3 / share),
            max_features=float(np.clip(_FEWEST_GREEDY_FEATURES / n_features, 0.2, 0.8)),
            l2=min(_LEAST_L2 / share**2, _MOST_L2),
            max_leaf_nodes=2 ** round(math.log2(max(most_leaves, _FEWEST_LEAVES))) - 1,
        )
        rate = float(np.interp(share, [0, 1], _LARGE_RATES))
        if share < _NOISY_SHARE:
            other = self._candidate(LARGE_SHALLOW, self._first_learning_rate())
        else:
            other = self._candidate(greedy._replace(max_features=None, random_strength=1.0), rate)
        return [self._candidate(greedy, rate), other]

    @property
    def _is_rare(self) -> bool:
        return self.dataset.rows_an_event > _ROWS_AN_EVENT_IF_RARE

    def _is_separable(self, loss: float) -> bool:
        dataset, rows = self.dataset, self.dataset.counted
        of_baseline = dataset.loss.pointwise(dataset.y[rows], dataset.oof_baselines[rows])
        most = _SEPARABLE_LOSS_SHARE * np.sum(dataset.weights[rows] * of_baseline)
        return bool(dataset.n_classes and loss < most)

    def _presets(self, is_separable: bool = False) -> list[Preset]:
        dataset = self.dataset
        if self.additive:
            return [STUMPS, SMOOTH_STUMPS]
        if self._is_rare and dataset.n_rows > MOST_ROWS_TO_CROSS_VALIDATE:
            return [RARE_STANDARD, RARE_DEEP]
        deep = BEST_FIRST if dataset.n_rows >= _FEWEST_ROWS_IF_BEST_FIRST else DEEP
        if is_separable:
            return [STANDARD, SEPARABLE, deep, SHALLOW]
        may_be_robust = dataset.objective.is_free and dataset.loss == SquaredError()
        return [STANDARD, deep, SHALLOW, *[ROBUST] * (may_be_robust and _is_heavy_tailed(dataset))]

    def _quickened(self, preset: Preset, learning_rate: float) -> Candidate:
        """Below some rate a booster hardly gains, so it is judged at longer steps than it gets.

        That rate is lower for deep trees, whose random cuts need many rounds to average out.
        """
        quick_rate = _QUICK_RATE_IF_DEEP if preset.max_depth > STANDARD.max_depth else _QUICK_RATE
        speedup = float(np.clip(quick_rate / learning_rate, 1, _MOST_SPEEDUP))
        candidate = self._candidate(preset, learning_rate * speedup, _MOST_ROUNDS / speedup)
        return candidate._replace(speedup=speedup)

    def _candidate(
        self, preset: Preset, learning_rate: float, most_rounds: float = math.inf
    ) -> Candidate:
        dataset = self.dataset
        share = preset.max_features or max(dataset.n_features**-0.5, _LEAST_FEATURE_SHARE)
        max_bins = None
        # Deep random trees cost the most, and others find the sharp cuts and the strong features.
        if preset.cuts == "random":
            share *= min(1.0, _MOST_FEATURES_AT_FULL_SHARE / dataset.n_features) ** 0.5
            max_bins = bins_for_deep_trees(dataset.n_rows, dataset.n_features)
        tree = TreeParams(
            max_depth=preset.max_depth,
            min_samples_leaf=max(1, min(preset.min_samples_leaf, dataset.n_rows // 20)),
            max_leaf_nodes=preset.max_leaf_nodes,
            # Each of many classes has small hessians.
            l2=preset.l2 * dataset.rows_an_event / self._n_values**0.5,
            max_features=math.ceil(share * dataset.n_features),
            random_thresholds=preset.random_strength is not None,
            random_strength=preset.random_strength or 0.0,
        )
        n_rounds = np.clip(_MOST_VALUES // dataset.n_outputs, _FEWEST_ROUNDS, _MOST_ROUNDS)
        loss_name = "huber" if preset.is_robust else dataset.objective.name.removesuffix("_error")
        name = f"{loss_name}, {preset.size}, {preset.cuts} cuts"
        name += ", few features" * (preset.max_features is None)
        n_rounds, rate = int(min(n_rounds, most_rounds)), min(1.0, learning_rate)
        return self.candidate(name, tree, n_rounds, rate, preset.is_robust, max_bins)

    def candidate(
        self,
        name: str,
        tree: TreeParams,
        n_rounds: int,
        learning_rate: float,
        is_robust: bool,
        max_bins: int | None = None,
    ) -> Candidate:
        """Return a booster of such trees, with the dataset's outputs, loss and constraints."""
        loss = HuberLoss(HUBER_QUANTILE) if is_robust else self.dataset.objective.loss
        if self.monotonic and loss.needs_leaf_update:
            loss = WithoutLineSearch(loss)
        params = BoostingParams(
            algorithm=GradientBoosting,
            n_classes=self.dataset.n_classes,
            n_rounds=n_rounds,
            learning_rate=learning_rate,
            tree=replace(tree, n_values=self._n_values, monotonic=self.monotonic),
            max_bins=max_bins,
            loss=loss,
        )
        return Candidate(name, tree.max_depth, params)

    @property
    def _n_values(self) -> int:
        """The outputs of a tree. Each quantile has its own trees."""
        return self.dataset.n_outputs if self.dataset.n_classes else 1

    def _first_learning_rate(self) -> float:
        if self.additive:  # a stump learns little in a round, and on many rows hardly overfits
            return float(np.clip(self.dataset.n_rows**0.5 / 140, 0.1, 1.0))
        if self._is_rare:
            return 0.05
        return 0.15 if self.dataset.n_classes > 2 else 0.1


def scale_candidate(errors: CVDataset) -> Candidate:
    """A small booster for the size of a model's errors, which are mostly noise."""
    return SearchSpace(errors)._candidate(SCALE, _SCALE_RATE, _SCALE_ROUNDS)


def _is_heavy_tailed(dataset: CVDataset) -> bool:
    """Whether the target's kurtosis is over twice a normal distribution's."""
    return bool(np.average(dataset.y**4, weights=dataset.weights) > 6)
