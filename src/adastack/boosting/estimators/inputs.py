"""The form in which X reaches a learner: the encoded matrix, or the user's own frame."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
from narwhals.dependencies import is_into_dataframe
from sklearn.pipeline import Pipeline

from adastack.columns import Schema
from adastack.columns.frames import FrameType
from adastack.columns.records import is_records


def _reads_frames(estimator: Any) -> bool:
    """A pipeline, or one of our own models, reads names and categories."""
    return isinstance(estimator, Pipeline) or type(estimator).__module__.startswith("adastack")


def with_frame_type(schema: Schema, X: Any, *estimators: Any) -> Schema:
    """Note the kind of frame that X is if any of these reads it, so that dicts can become one."""
    if not any(map(_reads_frames, estimators)):
        return schema
    return replace(schema, frame_type=FrameType.of(X))


def learner_input(estimator: Any, schema: Schema, X: Any, matrix: Any) -> Any:
    """Return the model's columns of X for an estimator that reads frames, or else the matrix."""
    if not (schema.named and _reads_frames(estimator)):
        return matrix
    if is_records(X):
        return schema.select(X)
    if is_into_dataframe(X):
        return nw.from_native(X, eager_only=True).select(schema.names).to_native()
    if any(column.kind != "number" for column in schema.columns):
        raise TypeError(
            f"The learner, {type(estimator).__name__}, was fitted on a frame with categories or "
            "dates, so X must be a frame too, or dicts."
        )
    return matrix


def encode_for_init(init: Any, schema: Schema, X: Any, owner: str) -> Any:
    """`encode_for` the estimator that a booster starts from, which gets one feature a column."""
    matrix = schema.encode(X, owner)
    return learner_input(
        init, schema, X, matrix[:, : schema.n_features] if schema.derived else matrix
    )


def encode_for(
    estimator: Any, schema: Schema | None, X: Any, owner: str, n_jobs: int | None
) -> Any:
    """`learner_input` for new rows. With no schema, X has more than two axes and stays as it is."""
    if schema is None:
        return X
    return learner_input(estimator, schema, X, schema.encode(X, owner, n_jobs))
