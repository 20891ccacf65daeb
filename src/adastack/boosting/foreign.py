"""Any scikit-learn estimator as the learner, and the ensemble of such learners."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # public and documented, despite its name

from adastack._utils.sample_weight import weight_keyword
from adastack.boosting.assembly import layout, learner_weights
from adastack.boosting.loop import Outcome
from adastack.boosting.params import BoostingParams
from adastack.boosting.rows import Shard, Step, Task
from adastack.boosting.sampling import RandomStream, cumulative_ranges, pose_and_draw, targets_of
from adastack.boosting.scores import AVERAGED, MAX_NEWTON_STEP, learner_scores
from adastack.model.predict import predict, staged_predict, weighted_median


@dataclass
class Member:
    """A fitted estimator. Every row is a leaf of its own, until the next member is fitted."""

    estimator: Any
    values: NDArray[np.float64]


class ForeignLearner:
    """Fits clones of `recipe.estimator`. `parts` holds the shard's rows: X, and perhaps X_val."""

    def __init__(
        self,
        parts: list[Any],
        classes: NDArray[Any] | None,
        shard: Any,
        recipe: BoostingParams,
        chance: RandomStream,
        total_weight: float,
    ) -> None:
        self.parts, self.classes, self.shard = parts, classes, shard
        self.recipe, self.chance, self.total_weight = recipe, chance, total_weight
        self._keyword = weight_keyword(recipe.estimator)
        names = recipe.estimator.get_params() if hasattr(recipe.estimator, "get_params") else ()
        self._seed_names = sorted(name for name in names if name.split("__")[-1] == "random_state")
        self._training_rows = np.setdiff1d(np.arange(len(shard.y)), shard.held_out)
        self._latest: Member | None = None

    def fit(self, pose: Step, *arguments: Any, is_even: bool = False) -> Member:
        estimator, shard = clone(self.recipe.estimator), self.shard
        if self._seed_names:
            estimator.set_params(**{name: self.chance.seed() for name in self._seed_names})
        whole, rows = pose(shard, *arguments), self._training_rows[:0]
        while not len(rows):  # a small subsample can be empty
            seed = self.chance.seed() if self.recipe.subsample < 1 else 0
            draws = self.chance.draws()
            task = pose_and_draw(shard, self.recipe, seed, draws, is_even, lambda _: whole)
            rows = self._rows_of(whole, task, draws)
        X = self.parts[0]
        X = X if len(rows) == X.shape[0] and not len(task.counts) else _safe_indexing(X, rows)
        weights = {}
        if self._keyword and self.recipe.sampling != "resample":
            each = task.weights[rows] / (task.counts[rows] if len(task.counts) else 1)
            weights[self._keyword] = each * self.total_weight
        with config_context(enable_metadata_routing=False):  # we route the weights ourselves
            estimator.fit(X, self._target(shard, whole)[rows], **weights)
        return self.adopt(estimator)

    def skip(self) -> None:
        for _ in range(len(self._seed_names) + (self.recipe.subsample < 1)):
            self.chance.seed()
        self.chance.draws()

    def adopt(self, estimator: Any) -> Member:
        """Make a fitted estimator the shard's latest learner."""
        if self._latest is not None:
            self._latest.values = np.empty((0, 0))
        algorithm = self.recipe.algorithm
        means = [outputs_of(estimator, X, algorithm, self.classes) for X in self.parts]
        self._latest = Member(estimator, np.concatenate(means))
        self.shard.given_leaves = np.arange(len(self.shard.y), dtype=np.int32)
        return self._latest

    def _rows_of(self, whole: Task, task: Task, draws: Any) -> NDArray[np.intp]:
        if self.recipe.sampling == "resample":  # in the order drawn, which some learners notice
            return cumulative_ranges(whole.weights).searchsorted(draws, "right")
        if self.recipe.sampling == "balanced":
            return np.repeat(np.arange(len(task.counts)), task.counts)
        return np.flatnonzero(task.weights) if self.recipe.subsample < 1 else self._training_rows

    def _target(self, shard: Shard, task: Task) -> NDArray[Any]:
        if self.classes is not None and task.pulls is None:
            return self.classes[shard.y]
        if self.recipe.algorithm == "R2":
            return shard.y
        targets = targets_of(task)[0]
        limit = MAX_NEWTON_STEP if self.recipe.algorithm == "logit" else np.inf
        return targets.clip(-limit, limit)


def raw_predict(ensemble: Any, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
    is_foreign = isinstance(ensemble, ForeignEnsemble)
    return ensemble.predict(X) if is_foreign else predict(ensemble, X, n_threads)


def staged_raw_predict(ensemble: Any, X: Any) -> Iterator[NDArray[np.float64]]:
    is_foreign = isinstance(ensemble, ForeignEnsemble)
    return ensemble.staged(X) if is_foreign else staged_predict(ensemble, X)


def outputs_of(estimator: Any, X: Any, algorithm: str, classes: Any) -> NDArray[np.float64]:
    """A learner's outputs as a tree's leaves would give them: class shares, or one value."""
    name = type(estimator).__name__
    if algorithm not in AVERAGED:
        outputs = np.array(estimator.predict(X), np.float64).reshape(-1, 1)
    elif algorithm == "SAMME":
        outputs = (np.asarray(estimator.predict(X)).reshape(-1, 1) == classes).astype(np.float64)
        if not outputs.any(axis=1).all():
            raise ValueError(f"{name} predicted a label that is not in y. Is it a classifier?")
    else:
        known = estimator.predict_proba(X)
        outputs = np.zeros((len(known), len(classes)))
        outputs[:, classes.searchsorted(estimator.classes_)] = known  # a draw can miss a class
    if not np.isfinite(outputs).all():
        raise ValueError(f"{name} predicted NaN or infinity.")
    return outputs


@dataclass(frozen=True, eq=False)
class ForeignEnsemble:
    """Fitted estimators, with the methods of `Ensemble` that a booster's own methods need."""

    estimators: list[Any]
    algorithm: str
    classes: NDArray[Any] | None
    baseline: NDArray[np.float64]
    tree_round: NDArray[np.int32]
    tree_output: NDArray[np.int32]
    tree_weight: NDArray[np.float64]

    @classmethod
    def of(cls, outcome: Outcome, recipe: BoostingParams, classes: Any) -> "ForeignEnsemble":
        estimators = [member.estimator for played in outcome.rounds for member in played.members]
        rounds, outputs, says = layout(outcome)
        weights = learner_weights(recipe.algorithm, says)
        return cls(
            estimators, recipe.algorithm, classes, outcome.baseline, rounds, outputs, weights
        )

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        if self.algorithm == "R2":
            return weighted_median(np.hstack(list(self._scores(X))), self.tree_weight)[:, None]
        *_, scores = self._running_sums(X)
        return scores

    def staged(self, X: Any) -> Iterator[NDArray[np.float64]]:
        if self.algorithm != "R2":
            yield from (scores.copy() for scores in self._running_sums(X))
            return
        values = np.hstack(list(self._scores(X)))
        for stop in range(1, len(self.estimators) + 1):
            yield weighted_median(values[:, :stop], self.tree_weight[:stop])[:, None]

    def _scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        n_classes = 0 if self.classes is None else len(self.classes)
        for estimator in self.estimators:
            means = outputs_of(estimator, X, self.algorithm, self.classes)
            yield learner_scores(self.algorithm, n_classes, means)

    def _running_sums(self, X: Any) -> Iterator[NDArray[np.float64]]:
        scores = np.tile(self.baseline, (X.shape[0], 1))
        learners = zip(self._scores(X), self.tree_output, self.tree_weight, strict=True)
        for steps, first, weight in learners:
            stop = first + steps.shape[1]
            scores[:, first:stop] += weight * steps
            if stop == len(self.baseline):
                yield scores

    def importances(self) -> NDArray[np.float64]:
        if not all(hasattr(estimator, "feature_importances_") for estimator in self.estimators):
            raise AttributeError(
                "Unable to compute feature importances, since the estimator has no "
                "feature_importances_. Use sklearn.inspection.permutation_importance."
            )
        each = [estimator.feature_importances_ for estimator in self.estimators]
        return np.average(
            each, axis=0, weights=self.tree_weight if self.tree_weight.any() else None
        )
