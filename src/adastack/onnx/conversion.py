"""The whole graph: inputs, raw predictions, and what `predict` and `predict_proba` return."""

import json
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from sklearn.base import is_classifier

from adastack.losses import quantiles_of
from adastack.model.ensemble import Ensemble
from adastack.onnx import members, regression, trees
from adastack.onnx.graph import GraphBuilder
from adastack.onnx.inputs import GraphInputs
from adastack.onnx.precision import matrix_dtype
from adastack.onnx.probabilities import calibrated_probabilities, class_logits
from adastack.validation.decisions import DEFAULT_THRESHOLD, Threshold, is_default
from adastack.validation.metrics import loss_of

_LABEL_TYPES = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64}


def convert(
    model: Any, ensemble: Ensemble, dtype: np.dtype[Any] | None, coverage: float | None
) -> onnx.ModelProto:
    """The ONNX model of a fitted booster or AutoStack, whose boosted trees are `ensemble`."""
    graph, is_stack = GraphBuilder(), hasattr(model, "members_")
    inputs = GraphInputs(
        graph, model.schema_, matrix_dtype(model.schema_, ensemble, is_stack, dtype)
    )
    raw = trees.raw_predictions(graph, inputs, ensemble)
    if is_stack and model.members_:
        margins = members.weighted_margins(
            graph, inputs, np.asarray(model.used_features_), model.members_, ensemble.n_outputs
        )
        raw = graph.op("Add", raw, margins)
    if not is_classifier(model):
        return _regressor(graph, inputs, raw, model, ensemble.n_outputs, coverage)
    return _classifier(graph, raw, model)


def _regressor(
    graph: GraphBuilder,
    inputs: GraphInputs,
    raw: str,
    model: Any,
    n_outputs: int,
    coverage: float | None,
) -> onnx.ModelProto:
    values, metadata = regression.values(graph, raw, model, n_outputs), {}
    if n_outputs == 1:
        graph.output("value", graph.op("Squeeze", values, [1]), np.float64)
    else:
        graph.output("value", values, np.float64, n_outputs)
        metadata["quantiles"] = json.dumps(quantiles_of(loss_of(model)))
    if coverage is not None:
        ends = regression.intervals(graph, inputs, values, model, coverage)
        graph.output("interval", ends, np.float64, 2)
        metadata["coverage"] = json.dumps(float(coverage))
    converted = graph.model(type(model).__name__)
    onnx.helper.set_model_props(converted, metadata)
    return converted


def _classifier(graph: GraphBuilder, raw: str, model: Any) -> onnx.ModelProto:
    labels = _labels(model.classes_)
    n_classes = len(labels)
    scale, offset = float(model.probability_scale_), model.probability_offset_
    proba = calibrated_probabilities(graph, raw, scale, offset, n_classes)
    metadata = {"classes": json.dumps(labels.tolist())}
    if is_default(threshold := getattr(model, "threshold_", DEFAULT_THRESHOLD)):
        best = graph.op("ArgMax", class_logits(graph, raw, n_classes), axis=1, keepdims=0)
    else:
        best = _decide(graph, proba, threshold)
        metadata["threshold"] = json.dumps(np.asarray(threshold).tolist())
    graph.output("label", graph.op("Gather", labels, best), labels.dtype)
    graph.output("probabilities", proba, np.float64, n_classes)
    converted = graph.model(type(model).__name__)
    onnx.helper.set_model_props(converted, metadata)
    return converted


def _decide(graph: GraphBuilder, proba: str, threshold: Threshold) -> str:
    """The position of each row's class, as `validation.decisions.decide` gives it."""
    if isinstance(threshold, np.ndarray):
        return graph.op("ArgMax", graph.op("Div", proba, threshold), axis=1, keepdims=0)
    second = graph.op("Gather", proba, 1, axis=1)
    return graph.cast(graph.op("GreaterOrEqual", second, float(threshold)), np.int64)


def _labels(classes: NDArray[Any]) -> NDArray[Any]:
    """The classes as numbers or booleans if one such type holds them exactly, or else as text."""
    typed = np.array(classes.tolist()) if classes.dtype == object else classes
    if typed.dtype.kind in _LABEL_TYPES and typed.tolist() == classes.tolist():
        return typed.astype(_LABEL_TYPES[typed.dtype.kind])
    return np.array(
        [label.decode() if isinstance(label, bytes) else str(label) for label in classes], object
    )
