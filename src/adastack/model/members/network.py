"""A multilayer perceptron."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class NetworkModel:
    """Dense layers, with a ReLU after each but the last.

    Attributes
    ----------
    weights : for each layer, shape (inputs, outputs).
    biases : for each layer, shape (outputs,).
    """

    weights: tuple[NDArray[np.float64], ...]
    biases: tuple[NDArray[np.float64], ...]

    predicts_logits: ClassVar[bool] = True

    @classmethod
    def from_sklearn_arrays(
        cls, coefs: Iterable[ArrayLike], intercepts: Iterable[ArrayLike]
    ) -> Self:
        """Build from the `coefs_` and `intercepts_` of an `MLPClassifier` or `MLPRegressor`."""
        return cls(
            tuple(np.ascontiguousarray(each, np.float64) for each in coefs),
            tuple(np.ascontiguousarray(each, np.float64) for each in intercepts),
        )

    @classmethod
    def stacked(cls, networks: Sequence["NetworkModel"]) -> Self:
        """Join networks with layers of the same sizes along a first axis, which X has too.

        One with fewer inputs than the others gets weights of 0 for the rest.
        """
        weights = []
        for layers in zip(*(each.weights for each in networks), strict=True):
            weights.append(np.zeros((len(layers), *max(layer.shape for layer in layers))))
            for padded, layer in zip(weights[-1], layers, strict=True):
                padded[: len(layer)] = layer
        biases = zip(*(each.biases for each in networks), strict=True)
        return cls(tuple(weights), tuple(np.array(each)[:, np.newaxis] for each in biases))

    def predict(self, X: NDArray[np.float64], n_threads: int = 1) -> NDArray[np.float64]:
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            X = X @ weights
            X += biases
            np.maximum(X, 0.0, out=X)
        return X @ self.weights[-1] + self.biases[-1]
