"""From a classifier's logits to its probabilities."""

import numpy as np
from numpy.typing import NDArray

from adastack.boosting.calibration.logits import KEPT_LEAD
from adastack.onnx.graph import GraphBuilder


def class_logits(graph: GraphBuilder, logits: str, n_classes: int) -> str:
    """A logit for each class. Two classes have one column of log-odds, so the first gets 0."""
    return graph.op("Pad", logits, [0, 1, 0, 0]) if n_classes == 2 else logits


def calibrated_probabilities(
    graph: GraphBuilder, raw: str, scale: float, offset: NDArray[np.float64], n_classes: int
) -> str:
    """The probabilities of `calibration.logits.calibrated_logits`."""
    scaled = graph.op("Mul", raw, scale)
    if not offset.any():
        return probabilities(graph, scaled, n_classes)
    logits = class_logits(graph, graph.op("Add", scaled, offset), n_classes)
    scaled = class_logits(graph, scaled, n_classes)
    leads = graph.op("Sub", graph.op("ReduceMax", scaled, [1]), scaled)
    raised = graph.op("ReduceMax", graph.op("Add", logits, graph.op("Mul", leads, KEPT_LEAD)), [1])
    is_predicted = graph.op("Equal", graph.op("ArgMax", scaled, axis=1), np.arange(n_classes))
    return graph.op("Softmax", graph.op("Where", is_predicted, raised, logits), axis=1)


def probabilities(graph: GraphBuilder, logits: str, n_classes: int) -> str:
    """The softmax of each row, of shape (rows, classes)."""
    return graph.op("Softmax", class_logits(graph, logits, n_classes), axis=1)
