"""An AutoStack's members, as ONNX operators. Each function mirrors one of `model.members`.

No matrix product is multiplied by a scalar here: onnxruntime would fuse the two, and round the
scalar to float32.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from adastack.model.members import (
    ArrayModel,
    FoldModel,
    ForestModel,
    KernelModel,
    LinearModel,
    Member,
    NeighboursModel,
    NetworkModel,
)
from adastack.model.members.kernel import LEAST_EXPONENT
from adastack.model.members.neighbours import GRID_STEPS
from adastack.onnx import trees
from adastack.onnx.graph import GraphBuilder
from adastack.onnx.inputs import GraphInputs
from adastack.onnx.probabilities import probabilities
from adastack.onnx.scaling import scaled_features

# A block of rows has a distance to each of some thousands of landmarks or neighbours.
_MAX_BLOCK_ROWS = 256
_MAX_BLOCK_CELLS = 1 << 20  # of features, which makes the blocks of a wide table shorter


def weighted_margins(
    graph: GraphBuilder,
    inputs: GraphInputs,
    features: NDArray[np.integer],
    members: Sequence[Member],
    n_outputs: int,
) -> str:
    """What the members, which read `features`, add to the raw predictions: (rows, outputs)."""

    def of_block(body: GraphBuilder, X: str) -> str:
        return body.op("Sum", *(_member(body, X, member) for member in members))

    matrix = inputs.matrix(features) if len(features) else inputs.zeros
    max_rows = int(np.clip(_MAX_BLOCK_CELLS // max(1, len(features)), 1, _MAX_BLOCK_ROWS))
    return graph.map_row_blocks(matrix, max_rows, n_outputs, of_block)


def _member(graph: GraphBuilder, X: str, member: Member) -> str:
    margins = [_margins(graph, X, model, member) for model in member.models]
    return graph.op("Mul", graph.op("Sum", *margins), float(member.weight))


def _margins(graph: GraphBuilder, X: str, model: FoldModel, member: Member) -> str:
    """A fold model's raw predictions less its baseline, as in `margins_of`."""
    if model.scaler is None:
        X = graph.op("Where", graph.op("IsNaN", X), 0.0, X)
    else:
        X = scaled_features(graph, X, model.scaler)
    raw, n_classes = _predict(graph, X, model.estimator), member.n_classes
    if member.link == "log":
        ratios = graph.op("Mul", graph.op("Max", raw, 0.0), np.exp(-model.baseline))
        return graph.op("Log", graph.op("Add", ratios, float(member.smoothing)))
    if n_classes:
        shares = graph.op("Max", _class_probabilities(graph, raw, model, n_classes), 0.0)
        prior = probabilities(graph, graph.op("Identity", model.baseline[np.newaxis]), n_classes)
        floor = graph.op("Mul", prior, float(member.smoothing))
        logs = graph.op("Log", graph.op("Add", shares, floor))
        if n_classes == 2:
            raw = graph.op("Sub", *(graph.op("Gather", logs, [at], axis=1) for at in (1, 0)))
        else:
            raw = graph.op("Sub", logs, graph.op("ReduceMean", logs, [1]))
    return graph.op("Sub", raw, model.baseline)


def _class_probabilities(
    graph: GraphBuilder, outputs: str, model: FoldModel, n_classes: int
) -> str:
    """A column for every class, with zeros for those that were absent from the model's fold."""
    seen = np.arange(n_classes) if model.seen_classes is None else model.seen_classes
    if model.estimator.predicts_logits:
        outputs = probabilities(graph, outputs, len(seen))
    elif len(seen) == 2:
        outputs = graph.op("Concat", graph.op("Sub", 1.0, outputs), outputs, axis=1)
    if len(seen) == n_classes:
        return outputs
    column = np.full(n_classes, len(seen), np.int64)
    column[seen] = np.arange(len(seen))
    return graph.op("Gather", graph.op("Pad", outputs, [0, 0, 0, 1]), column, axis=1)


def _predict(graph: GraphBuilder, X: str, model: ArrayModel) -> str:
    match model:
        case LinearModel():
            return _affine(graph, X, model.coefficients, model.intercept)
        case NetworkModel():
            for weights, biases in zip(model.weights[:-1], model.biases[:-1], strict=True):
                X = graph.op("Max", _affine(graph, X, weights, biases), 0.0)
            return _affine(graph, X, model.weights[-1], model.biases[-1])
        case KernelModel():
            kernel = _gaussian_kernel(graph, X, model.landmarks, float(model.gamma))
            return _affine(graph, kernel, model.coefficients, model.intercept)
        case NeighboursModel():
            return _mean_of_neighbours(graph, X, model)
        case ForestModel():
            rounded = graph.cast(graph.cast(X, np.float32), np.float64)
            return trees.raw_predictions(graph, _MatrixColumns(graph, rounded), model.trees)
    raise TypeError(f"A member that is a {type(model).__name__} cannot be converted to ONNX.")


def _affine(
    graph: GraphBuilder, X: str, weights: NDArray[np.float64], biases: NDArray[np.float64]
) -> str:
    return graph.op("Add", graph.op("MatMul", X, weights), biases)


def _gaussian_kernel(
    graph: GraphBuilder, X: str, landmarks: NDArray[np.float64], gamma: float
) -> str:
    exponents = _affine(graph, X, 2 * gamma * landmarks.T, -gamma * (landmarks**2).sum(axis=1))
    row_terms = graph.op("Mul", graph.op("ReduceSumSquare", X, [1]), gamma)
    return graph.op("Exp", graph.op("Max", graph.op("Sub", exponents, row_terms), LEAST_EXPONENT))


def _mean_of_neighbours(graph: GraphBuilder, X: str, model: NeighboursModel) -> str:
    """Points are ranked by `|p|²/2 - x·p`, which is in the order of their distances to `x`."""
    points = model.grid_points
    steps = graph.op("Round", graph.op("Mul", X, GRID_STEPS))
    distances = graph.op("Sub", model.half_norms, graph.op("MatMul", steps, points.T / GRID_STEPS))
    _, nearest = graph.op_with_outputs(2, "TopK", distances, [model.n_neighbours], largest=0)
    return graph.op("ReduceMean", graph.op("Gather", model.targets, nearest), [1], keepdims=0)


class _MatrixColumns:
    """The columns of a float64 matrix, as the `FeatureSource` of a forest."""

    def __init__(self, graph: GraphBuilder, matrix: str) -> None:
        self._graph, self._matrix = graph, matrix
        self.zeros = graph.zeros_column(matrix)

    def numbers(self, features: NDArray[np.integer]) -> list[str]:
        return [self._gather(features)] if len(features) else []

    def feature(self, feature: int) -> str:
        return self._gather(feature)

    def _gather(self, columns: int | NDArray[np.integer]) -> str:
        return self._graph.op("Gather", self._matrix, np.asarray(columns, np.int64), axis=1)
