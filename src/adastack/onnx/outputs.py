"""From a booster's scores to what its `predict` and `predict_proba` return."""

import json
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from adastack.boosting.predicting import EnsembleClassifier, EnsembleModel
from adastack.onnx import trees
from adastack.onnx.graph import Graph
from adastack.onnx.inputs import Inputs

_LABEL_TYPES = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64}


def convert(model: EnsembleModel, dtype: np.dtype[Any]) -> onnx.ModelProto:
    """The ONNX model of a fitted booster of built-in trees."""
    graph = Graph()
    inputs = Inputs(graph, model.schema_, dtype)
    scores = trees.scores(graph, inputs, model.ensemble_)
    if not isinstance(model, EnsembleClassifier):
        graph.output("value", graph.op("Squeeze", scores, [1]), np.float64)
        return graph.model(type(model).__name__)

    labels = _labels(model.classes_)
    if len(labels) == 2:  # the one score is the second class's lead
        scores = graph.op("Concat", inputs.zeros, scores, axis=1)
    best = graph.op("ArgMax", scores, axis=1, keepdims=0)
    graph.output("label", graph.op("Gather", labels, best), labels.dtype)
    logits = graph.op("Mul", scores, float(model.probability_scale_))
    graph.output("probabilities", graph.op("Softmax", logits, axis=1), np.float64, len(labels))
    converted = graph.model(type(model).__name__)
    onnx.helper.set_model_props(converted, {"classes": json.dumps(labels.tolist())})
    return converted


def _labels(classes: NDArray[Any]) -> NDArray[Any]:
    """The classes as numbers or booleans if they all are, and otherwise as text."""
    typed = np.array(classes.tolist()) if classes.dtype == object else classes
    if typed.dtype.kind in _LABEL_TYPES:
        return typed.astype(_LABEL_TYPES[typed.dtype.kind])
    return np.array([str(label) for label in classes], object)
