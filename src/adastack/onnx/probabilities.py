"""From a classifier's logits to its probabilities."""

from adastack.onnx.graph import GraphBuilder


def class_logits(graph: GraphBuilder, logits: str, n_classes: int) -> str:
    """A logit for each class. Two classes have one column of log-odds, so the first gets 0."""
    return graph.op("Pad", logits, [0, 1, 0, 0]) if n_classes == 2 else logits


def probabilities(graph: GraphBuilder, logits: str, n_classes: int) -> str:
    """The softmax of each row, of shape (rows, classes)."""
    return graph.op("Softmax", class_logits(graph, logits, n_classes), axis=1)
