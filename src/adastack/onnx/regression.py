"""From a regressor's raw predictions to its values, and to their intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.losses.links import MAX_EXPONENT
from adastack.onnx import trees
from adastack.onnx.graph import GraphBuilder


def values(graph: GraphBuilder, raw: str, model: Any, n_outputs: int) -> str:
    """What `predict` returns, but of shape (rows, outputs) even for one output."""
    predictions = _exp(graph, raw) if model.link_ == "log" else raw
    if n_outputs > 1:  # so that quantiles never cross
        predictions, _ = graph.op_with_outputs(2, "TopK", predictions, [n_outputs], largest=0)
    return _clip(graph, predictions, *getattr(model, "prediction_bounds_", (-np.inf, np.inf)))


def intervals(
    graph: GraphBuilder, inputs: trees.FeatureSource, predictions: str, model: Any, coverage: float
) -> str:
    """What `predict_interval` returns, of shape (rows, 2). It mirrors `ConformalIntervals`."""
    conformal = model.intervals_
    centers = graph.op("ReduceMean", predictions, [1])
    features = _WithLastColumn(inputs, centers, conformal.log_scale.n_features - 1)
    scales = _exp(graph, trees.raw_predictions(graph, features, conformal.log_scale))
    ends = graph.op("Add", centers, graph.op("Mul", scales, conformal.factors(coverage)))
    return _clip(graph, ends, *conformal.bounds)


def _exp(graph: GraphBuilder, raw: str) -> str:
    return graph.op("Exp", graph.op("Min", raw, MAX_EXPONENT))


def _clip(graph: GraphBuilder, tensor: str, low: float, high: float) -> str:
    tensor = graph.op("Max", tensor, float(low)) if low > -np.inf else tensor
    return graph.op("Min", tensor, float(high)) if high < np.inf else tensor


class _WithLastColumn:
    """A `FeatureSource` with one more feature of numbers, `column`, at `position`."""

    def __init__(self, source: trees.FeatureSource, column: str, position: int) -> None:
        self._source, self._column, self._position = source, column, position
        self.zeros = source.zeros

    def numbers(self, features: NDArray[np.integer]) -> list[str]:
        is_last = features == self._position
        return [*self._source.numbers(features[~is_last]), *[self._column] * int(is_last.any())]

    def feature(self, feature: int) -> str:
        return self._source.feature(feature)
