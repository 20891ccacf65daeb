"""One fit of one estimator: its labels, weights, groups and early-stopping rows."""

from dataclasses import replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from adastack._utils.sample_weight import last_step
from adastack.validation.data import Data
from adastack.validation.fitting.eval_set import choose_validation_rows, validation_arguments
from adastack.validation.fitting.introspection import fit_takes
from adastack.validation.fitting.labels import recode_parameters
from adastack.validation.fitting.outputs import in_column_order
from adastack.validation.fitting.searches import guarded, is_search


def fit_model(
    estimator: Any, data: Data, fit_params: dict[str, Any] | None = None
) -> tuple[Any, np.ndarray | None]:
    """Fit `estimator` in place. Return the model and, for a classifier, the classes it saw.

    For the fit, the classes are numbered from 0 without gaps, as XGBoost demands. They are returned
    in the order of the model's columns. `fit_params` are those that metadata routing chose; without
    them, the estimator gets what it can take.
    """
    seen = None
    if data.n_classes and is_classifier(estimator):
        seen = np.flatnonzero(np.bincount(data.y))
        if fit_takes(estimator, "classes"):  # it can be told of the absent ones
            seen = np.arange(data.n_classes)
            fit_params = {**(fit_params or _row_arguments(estimator, data)), "classes": seen}
        if len(seen) < data.n_classes:
            data = replace(data, y=np.searchsorted(seen, data.y))
        if len(seen) == 1 < data.n_classes:  # most classifiers refuse a single class
            return DummyClassifier().fit(data.X, data.y), seen
        assert data.classes is not None
        recode_parameters(estimator, data.classes, seen)
    if fit_params is not None:
        _fit(estimator, data, fit_params, is_routed=True)
    elif data.sample_weight is None and data.groups is None:
        _fit(estimator, data, {}, is_routed=False)
    else:
        with config_context(enable_metadata_routing=False):
            _fit(estimator, data, _row_arguments(estimator, data), is_routed=False)
    return estimator, None if seen is None else in_column_order(estimator, seen)


def require_weight_support(name: str, estimator: Any) -> None:
    """Refuse, before anything is fitted, an estimator that cannot take weights."""
    step = last_step(estimator)[1]
    if not (fit_takes(step, "sample_weight") or _takes_any_keyword(step)):
        raise TypeError(
            f"Underlying estimator {type(step).__name__} does not support sample weights, "
            f"so {name!r} cannot be fitted with sample_weight."
        )


def _fit(estimator: Any, data: Data, params: dict[str, Any], is_routed: bool) -> None:
    step, step_params = estimator, params
    while isinstance(step, Pipeline):
        step, step_params = step[-1], _last_step_params(step, step_params, is_routed)
    if is_search(step) and not _resamples(estimator):
        with guarded(step, data, _fit_candidate) as more:
            prefix = last_step(estimator)[0]
            estimator.fit(data.X, data.y, **params, **{prefix + key: more[key] for key in more})
        return
    held = choose_validation_rows(step, data, step_params)
    if held is None:
        estimator.fit(data.X, data.y, **params)
        return
    kept = np.delete(np.arange(data.n_rows), held)
    train, valid = data.take(kept), data.take(held)
    params = data.take_params(params, kept) or {}
    while isinstance(estimator, Pipeline):  # it would hand the validation rows on untransformed
        if len(estimator) > 1:
            head = estimator[:-1]
            wanted = (
                get_routing_for_object(head).consumes("fit_transform", params) if is_routed else ()
            )
            X = head.fit_transform(train.X, train.y, **{name: params[name] for name in wanted})
            train, valid = replace(train, X=X), replace(valid, X=head.transform(valid.X))
            estimator.steps = [*head.steps, estimator.steps[-1]]
        estimator, params = estimator[-1], _last_step_params(estimator, params, is_routed)
    valid_params = data.take_params(step_params, held) or {}
    step.fit(train.X, train.y, **params | validation_arguments(step, train, valid, valid_params))


def _fit_candidate(estimator: Any, data: Data, params: dict[str, Any]) -> None:
    is_routed = get_config()["enable_metadata_routing"]
    _fit(estimator, data, _row_arguments(estimator, data) | params, is_routed)


def _resamples(estimator: Any) -> bool:
    """Whether a step, as in imbalanced-learn's pipelines, hands on other rows than it gets."""
    return any(hasattr(step, "fit_resample") for _, step in getattr(estimator, "steps", ()))


def _last_step_params(
    pipeline: Pipeline, params: dict[str, Any], is_routed: bool
) -> dict[str, Any]:
    """The fit parameters that a pipeline would give to its last step."""
    name = pipeline.steps[-1][0]
    if is_routed and params:
        return dict(process_routing(pipeline, "fit", **params)[name]["fit"])
    return {key.removeprefix(f"{name}__"): value for key, value in params.items()}


def _row_arguments(estimator: Any, data: Data) -> dict[str, Any]:
    prefix, step = last_step(estimator)
    arguments = {}
    if data.sample_weight is not None:
        arguments[f"{prefix}sample_weight"] = data.sample_weight
    if data.groups is not None and _takes_groups(step):
        arguments[f"{prefix}groups"] = data.groups
    return arguments


def _takes_groups(estimator: Any) -> bool:
    if fit_takes(estimator, "groups"):
        return True
    # A search hands its keywords to its splitter.
    splitter = get_routing_for_object(getattr(estimator, "cv", None))
    return _takes_any_keyword(estimator) and bool(splitter.consumes("split", ["groups"]))


def _takes_any_keyword(estimator: Any) -> bool:
    parameters = signature(estimator.fit).parameters.values()
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)
