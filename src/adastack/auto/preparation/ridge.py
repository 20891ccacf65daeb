"""Ridge regression on a bag of n-grams, by dual coordinate descent.

A text column needs some thirty fits, one for each pair of an outer and an inner fold. On rows of
unit length this method (Shalev-Shwartz and Zhang's SDCA) is close after a few passes, where
scikit-learn's conjugate gradients take dozens. Each pass serves eight fits, one in each lane of a
vector, so the inner folds together cost about as much as one.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack._jit import simd
from adastack._jit.decorators import inlined, kernel
from adastack._utils.arrays import aligned_zeros
from adastack.columns.ngrams import BagOfNgrams

_FEWEST_PASSES, _MOST_PASSES = 3, 16
_LANES = 8


def fit_ridge(
    bag: BagOfNgrams,
    squared_idf: NDArray[np.float64],
    texts: NDArray[np.intp],
    y: NDArray[np.floating],
    weights: NDArray[np.floating],
    alpha: float,
) -> NDArray[np.float32]:
    """Return coefficients of shape (n-grams, fits), already multiplied by the n-grams' IDF.

    Parameters
    ----------
    texts : each row's position in `bag`.
    y : shape (rows, fits), centred, since there is no intercept.
    weights : shape (rows,) or (rows, fits). A row of weight 0 has no effect at all on that fit.
    alpha : the L2 penalty.
    """
    n_passes = min(_MOST_PASSES, _FEWEST_PASSES + math.ceil(2 / alpha))
    weights = np.broadcast_to(np.c_[weights] / alpha, y.shape)
    idf, blocks = squared_idf.astype(np.float32), []
    for own_y, own_weights in zip(_in_lanes(y), _in_lanes(weights), strict=True):
        coefficients, duals = (aligned_zeros(len(each), _LANES, np.float32) for each in (idf, y))
        random = np.random.default_rng(0)
        for _ in range(n_passes):
            order = random.permutation(len(texts))
            _descend(*bag, idf, texts, own_y, own_weights, order, duals, coefficients)
        blocks.append(coefficients)
    return np.hstack(blocks)[:, : y.shape[1]]


def predict_ridge(
    bag: BagOfNgrams, texts: NDArray[np.intp], coefficients: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return the predictions, of shape (rows, fits), for the texts at these positions."""
    blocks = []
    for own in _in_lanes(coefficients):
        blocks.append(np.empty((len(texts), _LANES), np.float32))
        _predict(*bag, texts, own, blocks[-1])
    return np.hstack(blocks)[:, : coefficients.shape[1]]


def _in_lanes(columns: NDArray[np.floating]) -> Iterator[NDArray[np.float32]]:
    """Yield `_LANES` columns at a time, the last of them padded with zeros."""
    for start in range(0, columns.shape[1], _LANES):
        own = columns[:, start : start + _LANES]
        block = aligned_zeros(len(own), _LANES, np.float32)
        block[:, : own.shape[1]] = own
        yield block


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
    coefficients: Any,
) -> None:
    """One pass: solve for each row's dual variable in `order`, and update the coefficients.

    y, weights, duals : (rows, _LANES). The weights are divided by the penalty.
    coefficients : (n-grams, _LANES).
    """
    for row in order:
        text, at = texts[row], row * _LANES
        ngrams, scale = indices[indptr[text] : indptr[text + 1]], np.float32(scales[text])
        weight, dual = simd.load(weights, at, _LANES), simd.load(duals, at, _LANES)
        residual = simd.load(y, at, _LANES) - _total(coefficients, ngrams) * scale
        step = (weight * residual - dual) / (weight + np.float32(1))
        simd.store(duals, at, dual + step)
        step = step * scale
        for ngram in ngrams:
            before = simd.load(coefficients, ngram * _LANES, _LANES)
            simd.store(coefficients, ngram * _LANES, before + step * squared_idf[np.uint32(ngram)])


@kernel
def _predict(
    indptr: Any, indices: Any, scales: Any, texts: Any, coefficients: Any, predictions: Any
) -> None:
    for row in range(len(texts)):
        text = texts[row]
        total = _total(coefficients, indices[indptr[text] : indptr[text + 1]])
        simd.store(predictions, row * _LANES, total * np.float32(scales[text]))


@inlined
def _total(coefficients: Any, ngrams: Any) -> simd.Vector:
    total = simd.fill(np.float32(0), _LANES)
    for ngram in ngrams:
        total = total + simd.load(coefficients, ngram * _LANES, _LANES)
    return total
