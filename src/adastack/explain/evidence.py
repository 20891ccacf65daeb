"""The rows behind each line of a scorecard or a rating table, and their mean target."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from adastack.columns import encode_weights
from adastack.explain.frames import feature_cells
from adastack.explain.models import encode
from adastack.explain.predictions import encode_target
from adastack.explain.shapes import Shapes


def with_evidence(
    shapes: Shapes, model: Any, X: Any, y: Any, sample_weight: Any, positive: int = 1
) -> Shapes:
    """Return the shapes with their `evidence`, if there is a y.

    A classifier's rate is that of the class at the position `positive`.
    """
    if y is None and sample_weight is None:
        return shapes
    if X is None or y is None:
        raise ValueError("Counting the rows of each line takes both X and y.")
    matrix = encode(model, X)
    n_rows = matrix.shape[0]
    y_true, weights = encode_target(model, y, n_rows), encode_weights(sample_weight, n_rows)
    targets = (y_true == positive) * 1.0 if is_classifier(model) else y_true
    amounts = None, weights, targets if weights is None else targets * weights
    sums = [[np.bincount(np.zeros(n_rows, np.intp), each)[0] for each in amounts]]
    for shape in shapes.values():
        steps = shape.step_of(feature_cells(model.schema_, matrix, shape.position))
        by_step = np.array([np.bincount(steps, each, len(shape.values) + 1) for each in amounts])
        sums += [by_step[:, line.steps].sum(axis=1).tolist() for line in shape.lines()]
    counts, weight, total = np.array(sums, np.float64).T
    means = np.divide(total, weight, out=np.full(len(total), np.nan), where=weight > 0)
    columns = {"rows": counts.astype(np.int64)} | ({} if weights is None else {"weight": weight})
    columns["rate" if is_classifier(model) else "mean"] = means
    return replace(shapes, evidence=pl.DataFrame(columns, nan_to_null=True))
