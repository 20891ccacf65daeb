"""Which explanations apply to a model, and the errors for those that do not."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from adastack.losses import quantiles_of
from adastack.model.ensemble import Ensemble
from adastack.validation.metrics import loss_of, tuned_metric

_BY_PERMUTATION = "importances(model, X, y) works for any model."


class NotExplainableError(ValueError):
    """An operation has no meaning for a model. The message gives the reason and an alternative."""


def has_only_trees(model: Any) -> bool:
    """Whether built-in trees, and no estimator of the user's, make a fitted model's score."""
    return isinstance(getattr(model, "ensemble_", None), Ensemble) and not _has_init(model)


def _has_init(model: Any) -> bool:
    return getattr(model, "init_estimator_", None) is not None


def is_tree_sum(model: Any) -> bool:
    """Whether a fitted model's score is a sum of built-in trees."""
    return has_only_trees(model) and model.ensemble_.combine == "sum"


def is_stump_sum(model: Any) -> bool:
    """Whether a fitted model's score is a sum of built-in trees of one split."""
    return is_tree_sum(model) and model.ensemble_.is_additive


def has_scorecard(model: Any) -> bool:
    """Whether `scorecard` can give a fitted model as points or as factors."""
    return is_stump_sum(model) and (has_log_link(model) or len(classes_of(model) or ()) == 2)


def is_stack(model: Any) -> bool:
    """Whether a fitted model is a `Stacking*` or an `AutoStack*`."""
    return hasattr(model, "leaderboard_") and not hasattr(model, "ensemble_")


def require_tree_sum(model: Any, wanted: str) -> Ensemble:
    """Return the model's trees if it sums them. `wanted` names the explanation, for the error."""
    check_is_fitted(model)
    if not is_tree_sum(model):
        raise NotExplainableError(
            f"There are no {wanted} for this model: {_why_not_a_tree_sum(model)}"
        )
    return model.ensemble_


def require_stump_sum(model: Any, wanted: str) -> Ensemble:
    """As `require_tree_sum`, for trees of one split."""
    ensemble = require_tree_sum(model, wanted)
    if not ensemble.is_additive:
        raise NotExplainableError(
            f"There are no {wanted} for this model: its trees have several splits, so what one "
            "feature adds depends on the others. Fit it with max_depth=1 (AutoBoost: "
            "additive=True), or use contributions(model, X)."
        )
    return ensemble


def _why_not_a_tree_sum(model: Any) -> str:
    if isinstance(model, Pipeline):
        return "it is a pipeline. Explain its last step, model[-1], on model[:-1].transform(X)."
    if is_stack(model):
        return f"a stack is not a sum of trees. {_BY_PERMUTATION}"
    if _has_init(model):
        return (
            "its trees only add to the predictions of your init estimator. Fit it without init. "
            f"{_BY_PERMUTATION}"
        )
    if has_only_trees(model):
        return (
            "AdaBoost.R2 predicts a weighted median, which is not a sum of trees. Fit it with "
            f"algorithm='gradient', or use AutoBoostRegressor. {_BY_PERMUTATION}"
        )
    if hasattr(model, "ensemble_"):
        return (
            "its learners are not the built-in trees. Fit it with max_depth in place of "
            f"estimator. {_BY_PERMUTATION}"
        )
    return f"{type(model).__name__} is not one of adastack's boosters. {_BY_PERMUTATION}"


def encode(model: Any, X: Any) -> Any:
    """X as the matrix that the model's trees read."""
    return model.schema_.encode(X, type(model).__name__)


def classes_of(model: Any) -> list[Any] | None:
    """A classifier's classes as Python values, or None for a regressor."""
    return np.asarray(model.classes_).tolist() if is_classifier(model) else None


def position_of_positive(model: Any, positive: Any) -> int | None:
    """Where the label that a user gave as `positive`, if any, is in a model's two classes."""
    if positive is None:
        return None
    if len(classes := classes_of(model) or []) != 2:
        raise ValueError("positive is for a model of two classes.")
    if positive not in classes:
        raise ValueError(f"positive must be one of the classes {classes}. Got {positive!r}.")
    return classes.index(positive)


def threshold_of(model: Any) -> float:
    """The probability of the second of two classes from which a model predicts it."""
    threshold = getattr(model, "threshold_", None)
    return 0.5 if threshold is None else float(threshold)


def has_log_link(model: Any) -> bool:
    """Whether a regressor predicts the exponential of its raw prediction."""
    return getattr(model, "link_", None) == "log"


def bounds_of(model: Any) -> tuple[float, float]:
    """The limits that a regressor clips its predictions to. Either may be infinite."""
    low, high = getattr(model, "prediction_bounds_", None) or (-np.inf, np.inf)
    return float(low), float(high)


def output_names(model: Any) -> list[str]:
    """The classes or quantiles of a model that has a raw prediction for each."""
    return list(map(str, classes_of(model) or quantiles_of(loss_of(model))))


def score_name(model: Any) -> str:
    """What the column "score" of a stack's or an Auto model's leaderboard holds, in words."""
    scoring = getattr(model, "scoring", None)
    if isinstance(scoring, list | tuple | dict):  # the first one ranks
        scoring = next(iter(scoring))
    if scoring is not None:
        return scoring if isinstance(scoring, str) else "score"
    if not hasattr(model, "cv_score_"):
        return "accuracy" if is_classifier(model) else "R²"
    if is_classifier(model):
        return "negative log loss"
    is_rmse = tuned_metric(model) == "rmse" or model.loss == "squared_error"
    return "negative RMSE" if is_rmse else "negative loss"
