"""Tunes the decision threshold for a scorer of labels, on out-of-fold predictions.

The threshold that scores best on the observed labels follows their noise, and rare events leave
few to go by. So where the score depends on the confusion matrix alone, the search maximises that
of the *expected* confusion matrix, in which a row counts for each class by its probability. With
calibrated probabilities this finds the Bayes threshold (the plug-in rule). The observed labels take
over as they grow many, which corrects what miscalibration there is.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, get_scorer, precision_score

from adastack.losses import log_probabilities
from adastack.validation.confusion import ConfusionMatrix, formula_of
from adastack.validation.data import Data, take_rows
from adastack.validation.decisions import DEFAULT_THRESHOLD, Threshold, decide, with_positive_label
from adastack.validation.scorers import PrecomputedClassifier, accepts_sample_weight, metric_of

Floats = NDArray[Any]
Labels = NDArray[np.integer]  # positions in the classes

_MOST_CLASSES_TUNED_SINGLY = 10
_PRIOR_EVENTS = 2_000  # with so many rows outside the largest class, their labels count for half
_SHARE_POWERS = (0.25, 0.5, 0.75, 1.0)
_N_COARSE_CUTS = 9
_N_HALVINGS = {True: 7, False: 3}  # by whether there are two classes
_LARGEST_LOG_THRESHOLD = 30.0  # beyond it, a threshold would round to 1
_RECALIBRATION_STEPS = 30
_REPEATS_OF_RAREST, _FEWEST_REPEATED, _MOST_REPEATED = 500, 4_000, 50_000


class LabelScorer:
    """A scikit-learn scorer, bound to some rows, that is given their predicted classes.

    Attributes
    ----------
    y_true : the rows' classes, by position.
    weights : their weights, or None if they have none or the scorer takes none.
    """

    def __init__(self, scoring: Any, data: Data, rows: NDArray[np.intp]) -> None:
        assert data.classes is not None
        scoring = with_positive_label(scoring, data)
        self.scoring, self.classes, self.y_true = scoring, data.classes, data.y[rows]
        self._scorer, self._X = get_scorer(scoring), take_rows(data.X, rows)
        self.weights = None
        if data.sample_weight is not None and accepts_sample_weight(scoring):
            self.weights = data.sample_weight[rows]

    def __call__(self, raw: Floats, y_pred: Labels) -> float:
        """`raw` is for a scorer that reads the probabilities too."""
        model = PrecomputedClassifier(raw, self.classes, y_pred)
        return self._score(model, self._X, self.y_true, self.weights)

    def judges_labels(self, raw: Floats) -> bool:
        """Whether the scorer calls `predict`, which only a trial can tell of a function."""
        model = PrecomputedClassifier(raw, self.classes)
        with warnings.catch_warnings(action="ignore"):
            self._score(model, self._X, self.y_true, self.weights)
        return model.has_predicted

    def of_cells(self, cells: Labels, weights: Floats | None) -> float:
        """The score of rows that are known only by their cells in the flat confusion matrix."""
        y_true, y_pred = np.divmod(cells, len(self.classes))
        model = PrecomputedClassifier(np.empty((0, 0)), self.classes, y_pred)
        return self._score(model, None, y_true, weights)

    def _score(self, model: Any, X: Any, y_true: Labels, weights: Floats | None) -> float:
        options = {} if weights is None else {"sample_weight": weights}
        return float(self._scorer(model, X, self.classes[y_true], **options))


def is_accuracy(scoring: Any) -> bool:
    """The most probable class is the best for accuracy, so tuning could only add noise."""
    return metric_of(scoring)[0] is accuracy_score


def is_one_sided(scorer: LabelScorer, raw: Floats) -> bool:
    """Whether the score rewards putting nearly all rows in one class, as recall or precision do.

    The test is whether such a prediction scores as well as a perfect one.
    """
    metric, options = metric_of(scorer.scoring)
    if metric is precision_score:  # its mean over the classes comes close, without passing
        return bool(options.get("average") != "micro")
    y_true = scorer.y_true
    present, firsts = np.unique(y_true, return_index=True)
    with warnings.catch_warnings(action="ignore"):
        perfect = scorer(raw, y_true)
        for label in present[:_MOST_CLASSES_TUNED_SINGLY]:
            lopsided = np.full_like(y_true, label)
            lopsided[firsts] = present
            if (lopsided != y_true).any() and not scorer(raw, lopsided) < perfect:
                return True
    return False


def tune_threshold(scorer: LabelScorer, raw: Floats) -> Threshold:
    """Return the threshold, as `decide` takes it, that is best for the scorer's rows.

    Above two classes, the thresholds start as the best power of the classes' shares (logit
    adjustment), and coordinate ascent then moves each alone.
    """
    n_classes = len(scorer.classes)
    totals = np.bincount(scorer.y_true, scorer.weights, n_classes)
    if np.count_nonzero(totals) < 2:
        return DEFAULT_THRESHOLD
    log_proba = log_probabilities(raw, n_classes)
    with warnings.catch_warnings(action="ignore"):  # an extreme threshold leaves a class empty
        search = _Search(log_proba, _objective(scorer, raw, log_proba, totals))
        if n_classes == 2:
            search.move(1)
        else:
            log_shares = np.log(np.where(totals > 0, totals, totals.max()) / totals.max())
            for power in _SHARE_POWERS:
                search.consider(power * log_shares)
            if n_classes <= _MOST_CLASSES_TUNED_SINGLY:
                for label in np.flatnonzero(totals).tolist():
                    search.move(label)
    if not search.log_thresholds.any():
        return DEFAULT_THRESHOLD
    thresholds = softmax(search.log_thresholds)
    return float(thresholds[1]) if n_classes == 2 else thresholds


class ThresholdTuner(NamedTuple):
    """Chooses thresholds from the held-out `raw` predictions of some `rows` of the data.

    If there is a `fixed` threshold, it is always the choice.
    """

    scoring: Any
    data: Data
    rows: NDArray[np.intp]
    raw: Floats
    fixed: Threshold | None = None

    def without(self, left_out: ArrayLike = ()) -> Threshold:
        """Return the best threshold for all the rows but these."""
        if self.fixed is not None:
            return self.fixed
        is_used = ~np.isin(self.rows, left_out)
        scorer = LabelScorer(self.scoring, self.data, self.rows[is_used])
        return tune_threshold(scorer, self.raw[is_used])

    def cross_fit(self, folds: Iterable[NDArray[np.intp]]) -> "FoldThresholds":
        """Choose one for each fold's rows, so that none is judged by a threshold that saw it."""
        return FoldThresholds([(rows, self.without(rows)) for rows in folds])


class FoldThresholds(NamedTuple):
    """The rows of each fold, with their threshold."""

    folds: list[tuple[NDArray[np.intp], Threshold]]

    def decide(self, proba: Floats, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the class of each of `rows`, which are in the folds, from its probabilities."""
        labels = np.empty(len(rows), np.intp)
        for own, threshold in self.folds:
            is_own = np.isin(rows, own)
            labels[is_own] = decide(proba[is_own], threshold)
        return labels


class _Search:
    """Keeps the best thresholds so far. It starts from equal ones, and leaves them for a gain."""

    def __init__(self, log_proba: Floats, objective: Callable[[Labels], float]) -> None:
        self._log_proba, self._objective = log_proba, objective
        self.log_thresholds = np.zeros(log_proba.shape[1])
        self._best = -np.inf
        self.consider(self.log_thresholds)

    def consider(self, log_thresholds: Floats) -> float:
        """Return their score, and keep them if it is the best."""
        score = self._objective((self._log_proba - log_thresholds).argmax(axis=1))
        if score > self._best:
            self._best, self.log_thresholds = score, log_thresholds
        return -np.inf if np.isnan(score) else score

    def move(self, label: int) -> None:
        """Search one class's threshold, on a coarse grid and then in ever smaller steps.

        The grid is even in the logit of the share of rows that the class gets, so it is as fine
        among the top thousandth of the rows as in the middle.
        """
        start = self.log_thresholds
        rivals = np.delete(self._log_proba - start, label, axis=1).max(axis=1)
        margins = np.unique(self._log_proba[:, label] - rivals)
        cuts = np.concatenate([margins[:1] - 1, (margins[1:] + margins[:-1]) / 2, margins[-1:] + 1])
        cuts = cuts.clip(-_LARGEST_LOG_THRESHOLD, _LARGEST_LOG_THRESHOLD)
        scores: dict[int, float] = {}

        def score_at(position: float) -> float:
            if (cut := round(expit(position) * (len(cuts) - 1))) not in scores:
                trial = start.copy()
                trial[label] = cuts[cut]
                scores[cut] = self.consider(trial)
            return scores[cut]

        reach = np.log(2 * len(cuts))
        grid, step = np.linspace(-reach, reach, _N_COARSE_CUTS, retstep=True)
        best = max(grid, key=score_at)
        for _ in range(_N_HALVINGS[len(start) == 2]):
            step /= 2
            best = max([best, best - step, best + step], key=score_at)


def _objective(
    scorer: LabelScorer, raw: Floats, log_proba: Floats, totals: Floats
) -> Callable[[Labels], float]:
    """From predicted classes to what the search maximises."""
    n_classes = len(totals)
    may_read_X = metric_of(scorer.scoring)[0] is None
    if may_read_X or n_classes > _MOST_CLASSES_TUNED_SINGLY:
        return lambda y_pred: scorer(raw, y_pred)
    by_class = _expected_weights(scorer, log_proba, totals)
    score = formula_of(scorer.scoring, scorer.classes) or _of_matrix(scorer, totals)
    return lambda y_pred: score(np.array([np.bincount(y_pred, own, n_classes) for own in by_class]))


def _of_matrix(scorer: LabelScorer, totals: Floats) -> Callable[[ConfusionMatrix], float]:
    """Give the scorer each cell as one weighted row or, if it ignores weights, as many rows."""
    cells, follows_weights = np.arange(len(totals) ** 2), _follows_weights(scorer)
    wanted = _REPEATS_OF_RAREST * totals.sum() / totals[totals > 0].min()
    n_repeated = np.clip(wanted, _FEWEST_REPEATED, max(_MOST_REPEATED, len(scorer.y_true)))

    def score(matrix: ConfusionMatrix) -> float:
        weights = matrix.ravel()
        if follows_weights:
            return scorer.of_cells(cells[weights > 0], weights[weights > 0])
        ends = np.rint(weights.cumsum() * n_repeated / totals.sum()).astype(np.intp)
        return scorer.of_cells(cells.repeat(np.diff(ends, prepend=0)), None)

    return score


def _follows_weights(scorer: LabelScorer) -> bool:
    """Whether a weight counts as so many repeats: a user's metric may take it, and ignore it."""
    if not accepts_sample_weight(scorer.scoring):
        return False
    cells = np.arange(len(scorer.classes) ** 2)
    weighted = scorer.of_cells(cells, cells + 1.0)
    repeated = cells.repeat(cells + 1)
    return bool(np.isclose(weighted, scorer.of_cells(repeated, np.ones(len(repeated)))))


def _expected_weights(scorer: LabelScorer, log_proba: Floats, totals: Floats) -> Floats:
    """Each row's weight, shared out among the classes, of shape (classes, rows).

    The probabilities are first scaled until they give the classes' `totals` (iterative
    proportional fitting), which undoes class weights.
    """
    y_true, tiny = scorer.y_true, np.finfo(np.float64).tiny
    weights = np.ones(len(y_true)) if scorer.weights is None else scorer.weights
    expected = np.exp(np.maximum(log_proba.T, -_LARGEST_LOG_THRESHOLD), order="C") * weights
    for _ in range(_RECALIBRATION_STEPS):
        expected *= (totals / (expected.sum(axis=1) + tiny))[:, np.newaxis]
        expected *= weights / (expected.sum(axis=0) + tiny)
    n_events = len(y_true) - np.bincount(y_true).max()
    observed_share = n_events / (n_events + _PRIOR_EVENTS)
    expected *= 1 - observed_share
    expected[y_true, np.arange(len(y_true))] += observed_share * weights
    return expected
