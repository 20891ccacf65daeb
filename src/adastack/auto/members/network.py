"""A multilayer perceptron, trained by AdamW (Loshchilov and Hutter, 2019) for one cycle.

The learning rate rises and then falls to zero, so a few epochs settle the weights. scikit-learn's
Adam keeps one rate, and in several times as long ends with a noisier network.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack.losses import LogLoss, Loss, SquaredError
from adastack.model.members import NetworkModel

Floats: TypeAlias = NDArray[np.float32]

_HIDDEN_SIZES = (96, 48)
_LEARNING_RATE, _WARM_UP_SHARE = 0.015, 0.1
_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.98  # of Adam's moments
_SMALLEST_BATCH, _LARGEST_BATCH, _FEWEST_BATCHES = 32, 256, 12
_TINY = 1e-20  # keeps idle weights and moments from becoming subnormal, which is slow


@dataclass(frozen=True)
class Network:
    """`regression_loss` is what it minimises if there are no classes."""

    n_epochs: int
    weight_decay: float
    random_state: int
    regression_loss: Loss = SquaredError()  # noqa: RUF009

    def fit(
        self, X: NDArray[np.float64], y: NDArray[Any], weights: NDArray[np.float64], n_classes: int
    ) -> NetworkModel:
        loss = LogLoss(n_classes) if n_classes else self.regression_loss
        random, weights = np.random.default_rng(self.random_state), weights / weights.mean()
        inputs, sizes = np.asarray(X, np.float32, "C"), (X.shape[1], *_HIDDEN_SIZES, loss.n_outputs)
        state = np.zeros((5, sum((n + 1) * m for n, m in pairwise(sizes))), np.float32)
        layers, gradients, decays = (_as_layers(each, sizes) for each in state[:3])
        for layer, decay in zip(layers, decays, strict=True):
            layer[:-1] = random.normal(0, len(layer) ** -0.5, layer[:-1].shape)
            decay[:-1] = self.weight_decay
        layers[-1][:-1] /= 10
        layers[-1][-1] = loss.prior(y, weights)
        for step, (rows, rate) in enumerate(self._batches(len(y), random), 1):
            backpropagate(layers, gradients, inputs[rows], y[rows], weights[rows], loss)
            bias_correction = math.sqrt(1 - _SECOND_DECAY**step) / (1 - _FIRST_DECAY**step)
            _adamw_step(*state, rate, rate * bias_correction)
        rounded = [layer.astype(np.float16) for layer in layers]  # which halves the file
        return NetworkModel.from_sklearn_arrays(
            (layer[:-1] for layer in rounded), (layer[-1] for layer in layers)
        )

    def _batches(
        self, n_rows: int, random: np.random.Generator
    ) -> Iterator[tuple[NDArray[np.intp], float]]:
        """Yield each step's rows and learning rate."""
        size = np.clip(n_rows // _FEWEST_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH)
        n_batches = max(1, n_rows // size)
        progress = (np.arange(self.n_epochs * n_batches) + 0.5) / (self.n_epochs * n_batches)
        rates = np.interp(progress, [0, _WARM_UP_SHARE, 1], [0, _LEARNING_RATE, 0])
        for of_epoch in rates.reshape(self.n_epochs, n_batches).tolist():
            batches = np.array_split(random.permutation(n_rows), n_batches)
            yield from zip(batches, of_epoch, strict=True)


def backpropagate(
    layers: Sequence[Floats],
    gradients: Sequence[Floats],
    X: Floats,
    y: NDArray[Any],
    weights: NDArray[np.float64],
    loss: Loss,
) -> None:
    """Set `gradients` to those of the mean weighted loss. A layer's last row holds its biases."""
    activations = [X]
    for layer in layers[:-1]:
        hidden = activations[-1] @ layer[:-1]
        hidden += layer[-1]
        activations.append(np.maximum(hidden, 0, out=hidden))
    raw = (activations[-1] @ layers[-1][:-1] + layers[-1][-1]).astype(np.float64)
    errors = (loss.gradient(y, raw) * (weights / len(y))[:, np.newaxis]).astype(X.dtype)
    for number in reversed(range(len(layers))):
        np.matmul(activations[number].T, errors, out=gradients[number][:-1])
        errors.sum(axis=0, out=gradients[number][-1])
        if number:
            errors = np.dot(errors, layers[number][:-1].T)
            errors *= activations[number] > 0


def _as_layers(flat: Floats, sizes: Sequence[int]) -> list[Floats]:
    """Views of shape (inputs + 1, outputs)."""
    ends = np.cumsum([(n + 1) * m for n, m in pairwise(sizes)])
    parts = np.split(flat, ends[:-1])
    return [part.reshape(-1, m) for part, m in zip(parts, sizes[1:], strict=True)]


@kernel
def _adamw_step(
    parameters: Floats,
    gradients: Floats,
    decays: Floats,
    means: Floats,
    squares: Floats,
    rate: float,
    corrected_rate: float,
) -> None:
    """Update the gradients' moments, and then the parameters. All arrays have one shape."""
    single = np.float32
    for at in range(parameters.size):
        gradient, tiny = gradients[at], single(_TINY)
        mean = single(_FIRST_DECAY) * means[at] + single(1 - _FIRST_DECAY) * gradient + tiny
        square = single(_SECOND_DECAY) * squares[at] + single(1 - _SECOND_DECAY) * gradient**2
        means[at], squares[at] = mean, square + tiny
        step = single(corrected_rate) * mean / (np.sqrt(square) + single(1e-8))
        parameters[at] -= step + single(rate) * decays[at] * parameters[at]
