"""scikit-learn's scorers, applied to a member's out-of-fold predictions."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metaestimators import available_if

from adastack._utils.parameters import ParameterError
from adastack.validation.data import Data
from adastack.validation.fitting.outputs import METHODS
from adastack.validation.scorers import accepts_sample_weight

Scorers = dict[str, Callable[..., float]]
Responses = dict[str, np.ndarray]  # what each prediction method would return
_TAKEN = ("member", "score", "seconds")


def checked_scorers(scoring: Any) -> Scorers:
    """Return the scorers by their column in the leaderboard. A single one is "score"."""
    if scoring is None:
        return {}
    if _is_scorer(scoring):
        return {"score": _scorer(scoring)}
    named = scoring
    if isinstance(scoring, list | tuple) and all(isinstance(name, str) for name in scoring):
        named = dict(zip(scoring, scoring, strict=True))
    if not (
        isinstance(named, dict)
        and named
        and all(isinstance(name, str) and _is_scorer(each) for name, each in named.items())
    ):
        raise ParameterError(
            "The 'scoring' parameter must be a scorer's name, a scorer, a list of names, or a dict "
            f"from column names to scorers. Got {scoring!r} instead."
        )
    if taken := [name for name in named if name in _TAKEN]:
        raise ParameterError(f"scoring names {taken}, which the leaderboard has already.")
    return {name: _scorer(each) for name, each in named.items()}


def apply_scorers(
    scorers: Scorers, member: str, responses: Responses, rows: Data
) -> dict[str, float]:
    """Return each scorer's value on `rows`, and the first as "score" too."""
    model = _Regressor(responses) if rows.classes is None else _Classifier(responses, rows)
    scores = {name: _score(each, model, rows, name, member) for name, each in scorers.items()}
    return {"score": next(iter(scores.values()))} | scores


def _score(scorer: Any, model: Any, rows: Data, name: str, member: str) -> float:
    y, options = rows.y if rows.classes is None else rows.classes[rows.y], {}
    if rows.sample_weight is not None and accepts_sample_weight(scorer):
        options["sample_weight"] = rows.sample_weight
    try:
        with config_context(enable_metadata_routing=False):  # the weights need no request
            return float(scorer(model, rows.X, y, **options))
    except Exception as error:  # as in `cross_validate`: a metric should not cost the fits
        lacked = [method for method in METHODS if method not in model.responses]
        if not (isinstance(error, AttributeError) and any(each in str(error) for each in lacked)):
            warnings.warn(
                f"The leaderboard's {name!r} is NaN for {member!r}, since the scorer failed: "
                f"{error}",
                UserWarning,
                stacklevel=2,
            )
        return math.nan


def _scorer(scoring: Any) -> Callable[..., float]:
    return check_scoring(scoring=get_scorer(scoring))  # which refuses a metric in a scorer's place


def _is_scorer(value: Any) -> bool:
    return isinstance(value, str) or callable(value)


def _has(method: str) -> Callable[[Any], Any]:
    return available_if(lambda model: method in model.responses)


class _Replay(BaseEstimator):
    """Stands in for a member: it ignores X, and has only the methods that its columns answer."""

    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    @_has("predict")
    def predict(self, X: Any) -> np.ndarray:
        return self.responses["predict"].copy()

    @_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.responses["predict_proba"].copy()

    @_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self.responses["decision_function"].copy()


class _Regressor(RegressorMixin, _Replay):
    pass


class _Classifier(ClassifierMixin, _Replay):
    def __init__(self, responses: Responses, rows: Data) -> None:
        super().__init__(responses)
        self.rows = rows
        self.classes_ = rows.classes if rows.y.ndim == 1 else [rows.classes] * rows.y.shape[1]
