"""A `FeatureScaler` as ONNX operators."""

import numpy as np

from adastack.model.members import FLAG_HEIGHT, FeatureScaler
from adastack.onnx.graph import GraphBuilder


def scaled_features(graph: GraphBuilder, X: str, scaler: FeatureScaler) -> str:
    """What `scaler.transform` returns: the scaled numbers, and then the one-hot flags."""
    numbers = _interpolate(graph, X, scaler) if len(scaler.curve_feature) else graph.zeros_column(X)
    if not len(scaler.flag_feature):
        return numbers
    cells = graph.op("Gather", X, scaler.flag_feature, axis=1)
    flags_missing = graph.op("And", graph.op("IsNaN", cells), np.isnan(scaler.flag_value))
    is_set = graph.op("Or", graph.op("Equal", cells, scaler.flag_value), flags_missing)
    return graph.op("Concat", numbers, graph.op("Where", is_set, FLAG_HEIGHT, 0.0), axis=1)


def _interpolate(graph: GraphBuilder, X: str, scaler: FeatureScaler) -> str:
    """`np.interp` of every curve at once, by a binary search for each value's segment.

    The arithmetic is in NumPy's order, since forests and neighbours compare the results.
    """
    knots, knot_values = scaler.knots, scaler.knot_values
    first, last = scaler.curve_start[:-1], scaler.curve_start[1:] - 1

    cells = graph.op("Gather", X, scaler.curve_feature, axis=1)
    values = graph.op("Max", cells, knots[first])
    all_knots, segment = graph.op("Identity", knots), graph.op("Identity", first)
    for power in reversed(range(int((last - first).max()).bit_length())):
        candidate = graph.op("Min", graph.op("Add", segment, 1 << power), last)
        is_reached = graph.op("LessOrEqual", graph.op("Gather", all_knots, candidate), values)
        segment = graph.op("Where", is_reached, candidate, segment)
    offset = graph.op("Sub", values, graph.op("Gather", all_knots, segment))
    rise = graph.op("Mul", graph.op("Gather", scaler.slopes, segment), offset)
    scaled = graph.op("Add", rise, graph.op("Gather", knot_values, segment))
    return graph.op("Where", graph.op("IsNaN", cells), 0.0, scaled)
