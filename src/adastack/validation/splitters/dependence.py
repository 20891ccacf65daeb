"""Finds out how rows depend on each other, where the user has not said, so that no split leaks."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from adastack.columns import Schema, learn_schema
from adastack.validation.data import Data
from adastack.validation.splitters.copies import find_copies
from adastack.validation.splitters.drift import drifting_date_column, filled_times

# A stack's default folds are scikit-learn's, so it takes more than a few copies to change them.
_LEAST_COPIES_IN_A_STACK = 0.1


def with_dependence(data: Data, schema: Schema, matrix: Any) -> Data:
    """Return `data` with its `times` or its `copies`. `matrix` is `data.X`, encoded by `schema`."""
    if data.groups is not None or data.times is not None:
        return data
    y = data.y if data.classes is None else data.y.astype(np.intp, copy=False)
    if (position := drifting_date_column(schema, matrix, y, data.classes is not None)) is not None:
        times = filled_times(matrix[:, position])
        return replace(data, times=times, time_column=schema.columns[position].name)
    return replace(data, copies=find_copies(matrix, y, schema.is_categorical))


def with_copies(data: Data) -> Data:
    """The same for a stack, whose X may be anything that its members take. It has no times."""
    if data.groups is None and data.y.ndim == 1:
        with suppress(TypeError, ValueError):  # X is no table
            schema, matrix = learn_schema(data.X)
            copies = find_copies(matrix, data.y, schema.is_categorical, _LEAST_COPIES_IN_A_STACK)
            return replace(data, copies=copies)
    return data
