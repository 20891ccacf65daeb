"""A fit, round by round, as the real boosting loop ran it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from adastack.boosting.algorithms import Iteration, algorithm_named
from adastack.boosting.data.sampling import cumulative_ranges
from adastack.boosting.data.shard import LearnerTargets
from adastack.boosting.estimators.base import AdaBoost
from adastack.boosting.params import BoostingParams
from adastack.columns.table import as_table
from adastack.explain.formatting import format_number, text_table
from adastack.explain.models import NotExplainableError, classes_of, encode
from adastack.explain.splits import CandidateSearch, Split, TreeReader
from adastack.model.ensemble import Ensemble

MAX_WEIGHTS = 200_000_000  # rows times rounds
_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Round:
    """One round of a fit. It prints as a worked example. Arrays have one entry for each row.

    Attributes
    ----------
    number : int
        Counted from 1.
    candidates : dict from feature to Split
        Each feature's best stump, best first. Empty for a learner that is not a built-in tree.
    gini : dict from feature to float
        The impurity of those: Gini's or, for a tree of values, the variance.
    learner : Split or estimator
        What the round chose.
    error : float
        The total error: the weight of the wrong rows or, for R2, the weighted mean loss.
    say : float
        The amount of say. For SAMME that is the textbook's, half of `estimator_weights_`.
    wrong : ndarray of bool, or None for a regressor
    weights_before, weights_after : ndarray
        Each totals 1.
    weights_scaled : ndarray, or None unless the algorithm is SAMME
        The step between: wrong rows times `exp(say)`, and the others times `exp(-say)`.
    ranges : ndarray, or None unless sampling is "resample"
        The upper end of each row's part of [0, 1). A random number in it draws the row.
    drawn : ndarray, or None if no rows are drawn
        The rows that the learner got, ascending, each as often as it was drawn.
    """

    number: int
    learner: Any
    error: float
    say: float
    wrong: NDArray[np.bool_] | None
    weights_before: NDArray[np.float64]
    weights_after: NDArray[np.float64]
    drawn: NDArray[np.intp] | None
    _params: BoostingParams
    _find_candidates: Callable[[], dict[str, Split]]

    @cached_property
    def candidates(self) -> dict[str, Split]:
        return self._find_candidates()

    @property
    def gini(self) -> dict[str, float]:
        return {name: split.impurity for name, split in self.candidates.items()}

    @property
    def weights_scaled(self) -> NDArray[np.float64] | None:
        if not self._params.algorithm.votes or self.wrong is None:
            return None
        with np.errstate(over="ignore"):
            return self.weights_before * np.exp(np.where(self.wrong, self.say, -self.say))

    @property
    def ranges(self) -> NDArray[np.float64] | None:
        is_resampled = self._params.sampling == "resample"
        return cumulative_ranges(self.weights_before) if is_resampled else None

    def __repr__(self) -> str:
        parts = [f"Round {self.number}"]
        if self.candidates:
            measure = "Gini" if self._params.algorithm.fits_classes else "variance"
            rows = [
                (split.question, format_number(split.impurity)) for split in self._shown_splits()
            ]
            parts.append(text_table(["best split of each feature", measure], rows))
        verdict = (
            f"Total error {format_number(self.error)}, amount of say {format_number(self.say)}"
        )
        return "\n\n".join([*parts, f"Chosen: {self.learner}\n{verdict}", self._rows_as_text()])

    def _shown_splits(self) -> list[Split]:
        return [split for split in self.candidates.values() if split.feature][:_ROWS_SHOWN]

    def _rows_as_text(self) -> str:
        n_rows, shown = len(self.weights_before), slice(_ROWS_SHOWN)
        columns: dict[str, Any] = {"row": range(n_rows)[shown]}
        columns["weight"] = map(format_number, self.weights_before[shown])
        if (ranges := self.ranges) is not None:
            ends = zip([0.0, *ranges[shown]], ranges[shown], strict=False)
            columns["range"] = [f"{low:.4f} to {high:.4f}" for low, high in ends]
        if self.drawn is not None:
            columns["times drawn"] = np.bincount(self.drawn, minlength=n_rows)[shown]
        if self.wrong is not None:
            columns["answer"] = np.where(self.wrong[shown], "wrong", "right")
        if (scaled := self.weights_scaled) is not None:
            columns["scaled"] = map(format_number, scaled[shown])
        columns["new weight"] = map(format_number, self.weights_after[shown])
        text = text_table(list(columns), zip(*columns.values(), strict=True))
        return text + (f"\nand {n_rows - _ROWS_SHOWN:,} more rows" if n_rows > _ROWS_SHOWN else "")


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Sequence[Round]):
    """The rounds of a fit, in order. It prints one line for each.

    Attributes
    ----------
    model : estimator
        The fitted copy that was traced.
    weights : ndarray of shape (n_rounds + 1, n_rows)
        The rows' weights at the start, and after each round.
    """

    model: Any
    rounds: list[Round]

    def __getitem__(self, index: Any) -> Any:
        return self.rounds[index]

    def __len__(self) -> int:
        return len(self.rounds)

    @property
    def weights(self) -> NDArray[np.float64]:
        return np.array([self[0].weights_before, *(each.weights_after for each in self)])

    def total_say(self, X: Any) -> NDArray[np.float64]:
        """Return the total say of the learners that vote for each of `model.classes_`.

        The shape is (n_rows, n_classes), and the prediction is the class with the most.
        """
        if not algorithm_named(self.model.algorithm_).votes:
            raise NotExplainableError(
                f"The learners of {self.model.algorithm_} do not vote for a class, so no class has "
                "a total say. Use decision_function, or a regressor's predict."
            )
        scores, n_classes = self.model.decision_function(X), self.model.n_classes_
        scores = np.outer(scores, [-0.5, 0.5]) if n_classes == 2 else scores
        # A vote scores 1 for its class and -1 / (n_classes - 1) for each other.
        shares = (1 + (n_classes - 1) * scores) / n_classes
        return shares.clip(0, 1) * sum(each.say for each in self)

    def __repr__(self) -> str:
        rows = [
            (
                each.number,
                each.learner if isinstance(each.learner, Split) else type(each.learner).__name__,
                format_number(each.error),
                format_number(each.say),
            )
            for each in self
        ]
        return text_table(["round", "learner", "total error", "say"], rows, n_left=2)


def trace(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Trace:
    """Fit a copy of an AdaBoost estimator, and record every round that it keeps.

    Parameters
    ----------
    model : AdaBoostClassifier or AdaBoostRegressor
        Fitted or not; it is not changed. Its algorithm must be one that keeps a weight for each
        row: "SAMME", "SAMME.R", "R2", or "gentle" with two classes.
    X, y, sample_weight
        As in `fit`. Rows times `n_estimators` may be up to 200 million.

    Returns
    -------
    trace : Trace

    Examples
    --------
    >>> from adastack import AdaBoostClassifier
    >>> X, y = [[1], [2], [3], [4], [5]], ["no", "no", "yes", "yes", "no"]
    >>> rounds = trace(AdaBoostClassifier(n_estimators=1), X, y)
    >>> rounds
    round  learner                        total error     say
    1      if x0 <= 2.5 then no else yes          0.2  0.6931
    >>> rounds[0].weights_after
    array([0.125, 0.125, 0.125, 0.125, 0.5  ])
    """
    _check_traceable(model, X)
    model, recorder = clone(model), _Recorder()
    model._fit(X, y, sample_weight, callbacks=[recorder])
    if not recorder.records:
        raise NotExplainableError(
            "The first learner was no better than chance, so there is no round to trace. Try a "
            "larger max_depth."
        )
    return Trace(model, _read_rounds(model, X, recorder))


def _check_traceable(model: Any, X: Any) -> None:
    if not isinstance(model, AdaBoost):
        has_rounds = hasattr(model, "staged_predict")
        raise NotExplainableError(
            f"{type(model).__name__} is not one run of AdaBoost, so it has no trace. Pass an "
            "AdaBoostClassifier or an AdaBoostRegressor"
            + (", or use adastack.plot.error_by_round." if has_rounds else ".")
        )
    if not algorithm_named(model.algorithm).has_row_weights:
        raise NotExplainableError(
            f"algorithm={model.algorithm!r} fits the gradients of a loss, and keeps no row "
            "weights to trace. Use adastack.plot.error_by_round, or algorithm='SAMME' or 'R2'."
        )
    n_rows = as_table(X).shape[0]
    if isinstance(model.n_estimators, int) and n_rows * model.n_estimators > MAX_WEIGHTS:
        raise ValueError(
            f"A trace keeps every row's weight in every round, up to {MAX_WEIGHTS:,} in all. "
            f"{n_rows:,} rows and {model.n_estimators:,} rounds are more: take fewer of either."
        )


class _Record(NamedTuple):
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    targets: LearnerTargets
    wrong: NDArray[np.bool_] | None


class _Recorder:
    """A callback of the loop. It copies what the next round would overwrite."""

    def __init__(self) -> None:
        self.records: list[_Record] = []

    def __call__(self, algorithm: Any, iteration: Iteration) -> None:
        if len(iteration.learners) > 1:
            raise NotExplainableError(
                "Above two classes, algorithm='gentle' boosts each class against the rest, with "
                "weights of its own. Trace one class at a time, with y == label."
            )
        self.algorithm, shard = algorithm, algorithm.dataset
        before = self.records[-1].after if self.records else shard.sample_weight.copy()
        # Unless rows were drawn, the learner got the algorithm's own weights, since updated.
        targets = (
            shard.targets if algorithm.params.draws_rows else shard.targets._replace(weights=before)
        )
        wrong = None
        if algorithm.params.n_classes:
            values = iteration.learners[0].values
            fits_classes = algorithm.params.algorithm.fits_classes
            votes = values.argmax(axis=1) if fits_classes else values[:, 0] > 0
            wrong = votes[shard.leaves()] != shard.y
        self.records.append(_Record(before, algorithm.row_weights.of(shard), targets, wrong))


def _read_rounds(model: Any, X: Any, recorder: _Recorder) -> list[Round]:
    ensemble, algorithm, rounds = model.ensemble_, recorder.algorithm, []
    if has_trees := isinstance(ensemble, Ensemble):
        reader = TreeReader(model.schema_, encode(model, X), classes_of(model))
        search = CandidateSearch(reader, algorithm.learner, algorithm.dataset)
    says = model.estimator_weights_ / (2 if algorithm.params.algorithm.votes else 1)
    for index, (before, after, targets, wrong) in enumerate(
        recorder.records[: model.n_estimators_]
    ):
        counts = targets.counts if len(targets.counts) else targets.weights > 0
        rounds.append(
            Round(
                number=index + 1,
                learner=reader.read(ensemble.take([index])) if has_trees else model[index],
                error=float(model.estimator_errors_[index]),
                say=float(says[index]),
                wrong=wrong,
                weights_before=before,
                weights_after=after,
                drawn=np.arange(len(before)).repeat(counts)
                if algorithm.params.draws_rows
                else None,
                _params=algorithm.params,
                _find_candidates=partial(search.best_splits, targets) if has_trees else dict,
            )
        )
    return rounds
