"""Whether the input `X` can be float32, or needs float64 for the graph to agree with Python."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from adastack.columns import Schema
from adastack.model.ensemble import LEAF, NUMERIC, Ensemble
from adastack.onnx.inputs import takes_matrix

_FLOAT32_WHOLE_LIMIT = 2**24  # from here on, float32 skips whole numbers
# Rounding may move values across thresholds in at most this share of a feature's range.
_NEGLIGIBLE_SHARE = 1e-4


def matrix_dtype(
    schema: Schema, ensemble: Ensemble, is_stack: bool, requested: np.dtype[Any] | None
) -> np.dtype[Any]:
    """The requested type, or else float32 if rounding the input to it keeps the predictions.

    A stack gets float64: its forests and neighbours compare scaled values, so rounding can change
    a branch or a neighbour whatever the size of the numbers. So does a model with interactions,
    since a difference magnifies the rounding of its terms.
    """
    double = np.dtype(np.float64)
    if not takes_matrix(schema) or (requested is not None and requested == double):
        return double
    inexact = _inexact_level(schema, ensemble, is_stack)
    if requested is None:
        needs_double = bool(is_stack or inexact or schema.interactions)
        needs_double = needs_double or _has_unresolved_thresholds(schema, ensemble)
        return double if needs_double else np.dtype(np.float32)
    if inexact:
        raise ValueError(f"float32 cannot hold {inexact}. Use dtype=np.float64.")
    return requested


def _inexact_level(schema: Schema, ensemble: Ensemble, is_stack: bool) -> str | None:
    """Describe a level that float32 would change, in a column that the model reads."""
    is_read = np.full(schema.n_features, is_stack)
    is_read[schema.columns_behind(np.unique(ensemble.feature[ensemble.feature != LEAF]))] = True
    for position in np.flatnonzero(is_read & schema.is_categorical).tolist():
        levels = sorted(schema.known_levels(position))
        values = np.array(levels, np.float64)
        if len(changed := np.flatnonzero(_rounded(values) != values)):
            return f"the level {levels[changed[0]]} of column {schema.columns[position].name!r}"
    return None


def _has_unresolved_thresholds(schema: Schema, ensemble: Ensemble) -> bool:
    """Whether rounding to float32 would move a noticeable share of values across thresholds.

    A model does not keep its training values, so a feature's range is taken to be that of its
    thresholds. A feature with one threshold has no such range. It is unresolved if the threshold
    is very large, or if the engine could not move it to a float32 rounding boundary, as it does
    for exact splits unless the values on the two sides are too close. Bin edges are never moved.
    """
    is_numeric = (ensemble.feature != LEAF) & (ensemble.category_set == NUMERIC)
    is_numeric &= (ensemble.feature < schema.n_features) & np.isfinite(ensemble.threshold)
    features, thresholds = ensemble.feature[is_numeric], ensemble.threshold[is_numeric]
    if np.isinf(_rounded(thresholds)).any():
        return True
    # With a single feature, there may be no moved threshold to tell exact splits by.
    has_exact_splits = (thresholds != ensemble.midpoint[is_numeric]).any() or len(set(features)) < 2
    is_crossed = _can_be_crossed(thresholds)
    for feature in np.unique(features[is_crossed]):
        crossed = np.abs(np.unique(thresholds[is_crossed & (features == feature)]))
        if span := np.ptp(thresholds[features == feature]):
            width = float(np.spacing(crossed.astype(np.float32)).sum()) / 2
            if width > _NEGLIGIBLE_SHARE * span:
                return True
        elif has_exact_splits or crossed[0] >= _FLOAT32_WHOLE_LIMIT:
            return True
    return False


def _can_be_crossed(thresholds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether rounding to float32 could move a value of the training data's kind across each."""
    rounded, next_rounded = _rounded(thresholds), _rounded(np.nextafter(thresholds, np.inf))
    on_boundary = (rounded <= thresholds) & (next_rounded > thresholds)
    # Data that float32 holds gives thresholds that are a float32, or halfway between two.
    mirrored = 2 * thresholds - rounded
    from_float32 = (_rounded(mirrored) == mirrored) & (np.abs(thresholds) < _FLOAT32_WHOLE_LIMIT)
    return ~(on_boundary | from_float32)


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)
