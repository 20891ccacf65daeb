"""One fit of one estimator: its labels, weights, groups and early-stopping rows."""

from dataclasses import replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from adastack._utils.sample_weight import last_step
from adastack.validation.data import Data
from adastack.validation.fitting.eval_set import (
    needs_validation_rows,
    split_off_validation,
    validation_arguments,
)
from adastack.validation.fitting.labels import recode_parameters


def fit_model(
    estimator: Any, data: Data, fit_params: dict[str, Any] | None = None
) -> tuple[Any, np.ndarray | None]:
    """Fit `estimator` in place. Return the model and, for a classifier, the classes it saw.

    The classes seen are numbered from 0 without gaps, as XGBoost demands. `fit_params` are those
    that metadata routing chose; without them, the estimator gets what it can take.
    """
    seen = None
    if data.n_classes and is_classifier(estimator):
        seen = np.flatnonzero(np.bincount(data.y))
        if has_fit_parameter(estimator, "classes"):  # it can be told of the absent ones
            seen = np.arange(data.n_classes)
            fit_params = {**(fit_params or _row_arguments(estimator, data)), "classes": seen}
        if len(seen) < data.n_classes:
            data = replace(data, y=np.searchsorted(seen, data.y))
        if len(seen) == 1 < data.n_classes:  # most classifiers refuse a single class
            return DummyClassifier().fit(data.X, data.y), seen
        assert data.classes is not None
        recode_parameters(estimator, data.classes, seen)
    if fit_params is not None:
        estimator.fit(data.X, data.y, **fit_params)
    elif data.sample_weight is None and data.groups is None:
        _fit_unrouted(estimator, data)
    else:
        with config_context(enable_metadata_routing=False):
            _fit_unrouted(estimator, data)
    return estimator, seen


def require_weight_support(name: str, estimator: Any) -> None:
    """Refuse, before anything is fitted, an estimator that cannot take weights."""
    step = last_step(estimator)[1]
    if not (has_fit_parameter(step, "sample_weight") or _takes_any_keyword(step)):
        raise TypeError(
            f"Underlying estimator {type(step).__name__} does not support sample weights, "
            f"so {name!r} cannot be fitted with sample_weight."
        )


def _fit_unrouted(estimator: Any, data: Data) -> None:
    if needs_validation_rows(last_step(estimator)[1], data):
        _fit_with_validation(estimator, *split_off_validation(data))
    else:
        estimator.fit(data.X, data.y, **_row_arguments(estimator, data))


def _fit_with_validation(estimator: Any, train: Data, valid: Data) -> None:
    if not isinstance(estimator, Pipeline):
        arguments = _row_arguments(estimator, train) | validation_arguments(estimator, valid)
        estimator.fit(train.X, train.y, **arguments)
        return
    if len(estimator) > 1:  # a pipeline would hand the validation rows on untransformed
        head = estimator[:-1]
        train = replace(train, X=head.fit_transform(train.X, train.y))
        valid = replace(valid, X=head.transform(valid.X))
        estimator.steps = [*head.steps, estimator.steps[-1]]
    _fit_with_validation(estimator[-1], train, valid)


def _row_arguments(estimator: Any, data: Data) -> dict[str, Any]:
    prefix, step = last_step(estimator)
    arguments = {}
    if data.sample_weight is not None:
        arguments[f"{prefix}sample_weight"] = data.sample_weight
    if data.groups is not None and _takes_groups(step):
        arguments[f"{prefix}groups"] = data.groups
    return arguments


def _takes_groups(estimator: Any) -> bool:
    if has_fit_parameter(estimator, "groups"):
        return True
    # A search hands its keywords to its splitter.
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    return _takes_any_keyword(estimator) and bool(splitter.consumes("split", ["groups"]))


def _takes_any_keyword(estimator: Any) -> bool:
    parameters = signature(estimator.fit).parameters.values()
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)
