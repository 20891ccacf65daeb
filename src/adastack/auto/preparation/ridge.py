"""Ridge regression on a bag of n-grams, by dual coordinate descent.

A text column needs some thirty fits, one for each pair of an outer and an inner fold. On rows of
unit length this method (Shalev-Shwartz and Zhang's SDCA) is close after a few passes, and one pass
serves all targets, where scikit-learn's conjugate gradients take dozens for each.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack.columns.ngrams import BagOfNgrams

_FEWEST_PASSES, _MOST_PASSES = 3, 16


def fit_ridge(
    bag: BagOfNgrams,
    squared_idf: NDArray[np.float64],
    texts: NDArray[np.intp],
    y: NDArray[np.float64],
    weights: NDArray[np.float64],
    alpha: float,
) -> NDArray[np.float64]:
    """Return coefficients of shape (n-grams, targets), already multiplied by the n-grams' IDF.

    Parameters
    ----------
    texts : each row's position in `bag`.
    y : shape (rows, targets), centred, since there is no intercept.
    alpha : the L2 penalty.
    """
    n_passes = min(_MOST_PASSES, _FEWEST_PASSES + math.ceil(2 / alpha))
    coefficients, duals = np.zeros((len(squared_idf), y.shape[1])), np.zeros(y.shape)
    steps, random = np.empty(y.shape[1]), np.random.default_rng(0)
    for _ in range(n_passes):
        order = random.permutation(len(texts))
        _descend(*bag, squared_idf, texts, y, weights / alpha, order, duals, steps, coefficients)
    return coefficients


def predict_ridge(
    bag: BagOfNgrams, texts: NDArray[np.intp], coefficients: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the predictions, of shape (rows, targets), for the texts at these positions."""
    predictions = np.zeros((len(texts), coefficients.shape[1]))
    _predict(*bag, texts, coefficients, predictions)
    return predictions


@kernel
def _descend(
    indptr: Any,
    indices: Any,
    scales: Any,
    squared_idf: Any,
    texts: Any,
    y: Any,
    weights: Any,
    order: Any,
    duals: Any,
    steps: Any,
    coefficients: Any,
) -> None:
    """One pass: solve for each row's dual variable in `order`, and update the coefficients.

    `weights` are divided by the penalty. `duals` has the shape of `y`, and `steps` is a buffer with
    a number for each target.
    """
    n_targets = y.shape[1]
    for row in order:
        text, weight = texts[row], weights[row]
        ngrams, scale = indices[indptr[text] : indptr[text + 1]], scales[text]
        for target in range(n_targets):
            total = 0.0
            for ngram in ngrams:
                total += coefficients[np.uint32(ngram), target]
            step = (weight * (y[row, target] - scale * total) - duals[row, target]) / (1 + weight)
            duals[row, target] += step
            steps[target] = step * scale
        for target in range(n_targets):
            step = steps[target]
            for ngram in ngrams:
                coefficients[np.uint32(ngram), target] += step * squared_idf[np.uint32(ngram)]


@kernel
def _predict(
    indptr: Any, indices: Any, scales: Any, texts: Any, coefficients: Any, predictions: Any
) -> None:
    for row in range(len(texts)):
        text = texts[row]
        for target in range(coefficients.shape[1]):
            total = 0.0
            for ngram in indices[indptr[text] : indptr[text + 1]]:
                total += coefficients[np.uint32(ngram), target]
            predictions[row, target] = scales[text] * total
