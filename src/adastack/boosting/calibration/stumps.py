"""Raw predictions for the calibration's sample, without the set-up that a predictor needs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adastack._jit.decorators import kernel
from adastack.boosting.foreign_ensemble import raw_predict
from adastack.model.ensemble import LEAF, Ensemble
from adastack.model.predict import goes_right

_MOST_WORK = 200_000  # rows times stumps; for more, a predictor repays its set-up


class _Split(NamedTuple):
    threshold: float
    category_set: int
    missing_right: bool


def sample_raw_predict(ensemble: Any, X: Any) -> NDArray[np.float64]:
    """As `raw_predict`, but a few stumps are each applied to a whole column in turn."""
    are_stumps = isinstance(ensemble, Ensemble) and ensemble.is_additive
    if not (are_stumps and isinstance(X, np.ndarray) and len(X) * ensemble.n_trees <= _MOST_WORK):
        return raw_predict(ensemble, X)
    raw, constant = np.zeros((ensemble.n_outputs, len(X))), ensemble.baseline.copy()
    _add_stumps(
        np.require(X.T, requirements=["C", "W"]),
        (ensemble.tree_start, ensemble.tree_output, ensemble.tree_weight),
        (ensemble.feature, ensemble.threshold, ensemble.category_set, ensemble.missing_left),
        ensemble.category_sets,
        ensemble.value,
        np.empty(len(X), np.bool_),
        raw,
        constant,
    )
    raw += constant[:, np.newaxis]
    return raw.T


@kernel
def _add_stumps(
    columns: NDArray[np.floating],
    trees: tuple[Any, ...],
    nodes: tuple[Any, ...],
    category_sets: NDArray[np.uint8],
    values: NDArray[np.float64],
    is_right: NDArray[np.bool_],
    raw: NDArray[np.float64],
    constant: NDArray[np.float64],
) -> None:
    """Add each stump's left leaf to `constant`, and what its right leaf has beyond that to `raw`.

    columns : (features, rows).
    trees, nodes, category_sets, values : the fields of an `Ensemble`.
    is_right : (rows,). Temporary.
    raw : (outputs, rows). constant : (outputs,).
    """
    starts, first_outputs, weights = trees
    features, thresholds, sets, missing_left = nodes
    for tree in range(weights.size):
        left = right = root = starts[tree]
        if features[root] != LEAF:
            left, right, column = root + 1, root + 2, columns[features[root]]
            split = _Split(thresholds[root], sets[root], not missing_left[root])
            for row in range(is_right.size):
                is_right[row] = goes_right(split, column[row], category_sets)
        for at in range(values.shape[1]):
            output = first_outputs[tree] + at
            constant[output] += weights[tree] * values[left, at]
            step, own = weights[tree] * (values[right, at] - values[left, at]), raw[output]
            for row in range(is_right.size if step else 0):  # a vote changes two classes at most
                own[row] += step if is_right[row] else 0.0
