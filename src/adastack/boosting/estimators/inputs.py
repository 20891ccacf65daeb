"""The form in which X reaches a learner: the encoded matrix, or the user's own frame."""

from typing import Any

import narwhals.stable.v2 as nw
from narwhals.dependencies import is_into_dataframe
from sklearn.pipeline import Pipeline

from adastack.columns import Schema
from adastack.columns.records import is_records


def learner_input(estimator: Any, schema: Schema, X: Any, matrix: Any) -> Any:
    """A pipeline, or one of our own models, reads names and categories, so it gets the frame."""
    reads_frames = isinstance(estimator, Pipeline) or type(estimator).__module__.startswith(
        "adastack"
    )
    if not (reads_frames and schema.named):
        return matrix
    if is_records(X):
        return schema.select(X)
    if is_into_dataframe(X):
        return nw.from_native(X, eager_only=True).select(schema.names).to_native()
    if any(column.kind != "number" for column in schema.columns):
        raise TypeError(
            f"The learner, {type(estimator).__name__}, was fitted on a frame with categories or "
            "dates, so X must be a frame too."
        )
    return matrix


def encode_for_init(init: Any, schema: Schema, X: Any, owner: str) -> Any:
    """`encode_for` the estimator that a booster starts from, which gets one feature a column."""
    matrix = schema.encode(X, owner)
    return learner_input(
        init, schema, X, matrix[:, : schema.n_features] if schema.derived else matrix
    )


def encode_for(estimator: Any, schema: Schema | None, X: Any, owner: str) -> Any:
    """`learner_input` for new rows. With no schema, X has more than two axes and stays as it is."""
    return X if schema is None else learner_input(estimator, schema, X, schema.encode(X, owner))
