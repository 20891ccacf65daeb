"""What the two Auto classifiers share: class weights, and the decision threshold."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from adastack._utils.declaration import parameter
from adastack._utils.parameters import NONE, Allowed, ParameterError, instance, one_of, real
from adastack.auto.base import Auto
from adastack.auto.blending.weights import Blend
from adastack.auto.preparation.dataset import RawPredictions
from adastack.auto.preparation.objective import Objective
from adastack.auto.setup import Setup, with_mean_one
from adastack.boosting.estimators.classifier import class_factors
from adastack.boosting.estimators.prediction import EnsembleClassifier
from adastack.losses import LogLoss, probabilities
from adastack.validation.data import Data
from adastack.validation.decisions import DEFAULT_THRESHOLD, Threshold, is_default
from adastack.validation.thresholds import LabelScorer, ThresholdTuner, is_accuracy, is_one_sided

UNTESTED = -1
_MOST_THRESHOLD_FOLDS = 5  # each takes a search of its own
_FOR_EACH_CLASS = Allowed(
    "a list of positive floats",
    lambda each: (
        isinstance(each, list | tuple | np.ndarray)
        and np.ndim(each) == 1
        and all(isinstance(value, Real) and 0 < float(value) < np.inf for value in each)
    ),
)

THRESHOLD = parameter(
    one_of("auto") | real(0, 1, "[]") | _FOR_EACH_CLASS,
    """The probability of `classes_[1]` from which `predict` gives that class. "auto" is 0.5 unless
    `scoring` judges labels, as "f1" does, and is then tuned out of fold. With more classes, give
    one for each, or 0.5 for the most probable class.""",
    default="auto",
)
CLASS_WEIGHT = parameter(
    NONE | one_of("balanced") | instance("a dict", dict),
    """A weight for each label, which multiplies `sample_weight` in training. The probabilities
    follow it, and the scores do not.""",
    default=None,
)


class AutoClassifier(EnsembleClassifier, Auto):
    threshold: Any
    class_weight: Any
    threshold_: Threshold

    def _objective(self, data: Data, earlier: Self | None) -> Objective:
        assert data.classes is not None
        has_threshold = earlier is not None and not is_default(earlier.threshold_)
        if earlier and has_threshold and data.classes.tolist() != earlier.classes_.tolist():
            raise ValueError(
                f"The model's threshold is for the classes {earlier.classes_.tolist()}, but y has "
                f"{data.classes.tolist()}. Use fit."
            )
        return Objective("logit", LogLoss(data.n_classes))

    def _weighted(self, data: Data) -> Data:
        if self.class_weight is None:
            return data
        assert data.classes is not None
        totals = np.bincount(data.y, data.sample_weight, data.n_classes)
        weights = class_factors(self.class_weight, data.classes, totals)[data.y]
        if data.sample_weight is not None:
            weights *= data.sample_weight
        if not weights.any():
            raise ValueError(f"class_weight leaves no row any weight. Got {self.class_weight}.")
        return replace(data, sample_weight=with_mean_one(weights))

    def _check_settings(self, data: Data, objective: Objective) -> None:
        super()._check_settings(data, objective)
        self._fixed_threshold(data.n_classes)

    def _blend_scoring(self, setup: Setup) -> Any:
        """Under a metric of labels the blend minimises log loss, and so stays calibrated."""
        return None if self._label_scorer(setup) else super()._blend_scoring(setup)

    def _fit_scorer(
        self, setup: Setup, blend: Blend, earlier: Self | None
    ) -> Callable[[RawPredictions], float]:
        """Set the threshold. A scorer of labels gets each row's from the one chosen without it."""
        n_classes, rows = setup.data.n_classes, setup.scored_rows
        plan, scorer = setup.dataset.plan, self._label_scorer(setup)
        fixed = earlier.threshold_ if earlier else self._fixed_threshold(n_classes)
        is_tuned = bool(scorer and not earlier and self._is_tuned(scorer, blend.oof_raw[rows]))
        tuner = ThresholdTuner(
            self.scoring, setup.scored_data, rows, blend.oof_raw[rows], None if is_tuned else fixed
        )
        self.threshold_ = tuner.without()
        tested = np.flatnonzero(plan.is_tested)
        fold_ids = plan.tuning_fold_ids[tested] % _MOST_THRESHOLD_FOLDS
        thresholds = tuner.cross_fit(tested[fold_ids == fold] for fold in np.unique(fold_ids))
        blended = probabilities(blend.oof_raw.copy(), n_classes)
        self.oof_labels_ = np.full(len(blended), UNTESTED, np.int16)
        self.oof_labels_[tested] = thresholds.decide(blended[tested], tested)
        if scorer is None:
            return super()._fit_scorer(setup, blend, earlier)

        def score(oof_raw: RawPredictions) -> float:
            proba = probabilities(oof_raw[rows], n_classes)
            if is_tuned:  # the thresholds suit the blend's probabilities, not a timid member's
                proba = _match_quantiles(proba, blended[rows])
            return scorer(oof_raw[rows], thresholds.decide(proba, rows))

        return score

    def _label_scorer(self, setup: Setup) -> LabelScorer | None:
        """`scoring` on the rows that are scored, if it judges labels."""
        if self.scoring in (None, "neg_log_loss"):
            return None
        scorer = LabelScorer(self.scoring, setup.scored_data, rows := setup.scored_rows)
        return scorer if scorer.judges_labels(setup.dataset.oof_baselines[rows]) else None

    def _fixed_threshold(self, n_classes: int) -> Threshold:
        if isinstance(self.threshold, str):
            return DEFAULT_THRESHOLD
        given = np.array(self.threshold, np.float64)
        if given.shape == (n_classes,):
            shares = given / given.sum()
            return float(shares[1]) if n_classes == 2 else shares
        if given.ndim or (n_classes > 2 and given != DEFAULT_THRESHOLD):
            raise ParameterError(
                f"y has {n_classes} classes, so threshold must list one number for each, in sorted "
                f"order. Got {self.threshold!r}."
            )
        return float(given)

    def _is_tuned(self, scorer: LabelScorer, oof_raw: RawPredictions) -> bool:
        if not isinstance(self.threshold, str) or is_accuracy(self.scoring):
            return False
        if is_one_sided(scorer, oof_raw):
            warnings.warn(
                f"The threshold stays at 0.5, since scoring={self.scoring!r} is best when nearly "
                "all rows get one class. Give a threshold, or a metric that counts both kinds of "
                "error, such as F1.",
                UserWarning,
                stacklevel=5,
            )
            return False
        return True

    def _finish(self, setup: Setup, blend: Blend, deadline: float) -> RawPredictions:
        assert setup.data.classes is not None
        self._shift_baseline(blend.intercept)
        self.oof_predictions_ = probabilities(blend.oof_raw.copy(), setup.data.n_classes)
        self.classes_, self.probability_scale_ = setup.data.classes, 1.0
        return blend.oof_raw


def _match_quantiles(values: NDArray[np.float64], like: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each column the values of the same column of `like`, in its own order of rows."""
    ranks = rankdata(values, axis=0).astype(np.intp) - 1
    return np.take_along_axis(np.sort(like, axis=0), ranks, axis=0)
