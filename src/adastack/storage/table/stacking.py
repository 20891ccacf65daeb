"""The saved types of `adastack.stacking`."""

from typing import Any

import numpy as np

from adastack._utils.parameters import BOOLEAN, NONE, Allowed, integer
from adastack.columns import Schema
from adastack.stacking import (
    NonNegativeClassifier,
    NonNegativeRegressor,
    StackingClassifier,
    StackingRegressor,
)
from adastack.storage.errors import require, within
from adastack.storage.table.declarations import ABSENT, Declared, Field, Fields, SavedEstimator
from adastack.storage.table.field_types import (
    COUNT,
    ESTIMATOR,
    LABELS,
    PREDICTION_METHOD,
    TEXT,
    array,
    list_of,
    one,
)
from adastack.storage.table.validation import ROWS, check_rows

_COLUMN_BYTES = 16  # passthrough makes up a name for each column
_SEEN = NONE | array(np.integer)
_NAMES = Allowed(
    "an array of names", lambda value: LABELS.accepts(value) and all(map(TEXT.accepts, value))
)


def _check_stack(stack: Any) -> None:
    state = {name: vars(stack).get(attribute) for name, attribute in _ATTRIBUTES.items()}
    members, seen, n_classes = state["estimators"], state["seen_classes"], state["n_classes"]
    require(
        0 < len(members) == len(seen) == len(state["member_names"]) == len(state["stack_method"])
        and all(isinstance(member, list) == state["by_fold"] for member in members)
        and all(
            0 < len(of_folds) == (len(member) if state["by_fold"] else 1)
            for member, of_folds in zip(members, seen, strict=True)
        )
        and state["oof_predictions"].shape[1] == len(state["oof_names"]),
        "a stack and its members disagree",
    )
    for codes in [state["final_seen_classes"], *(each for of_folds in seen for each in of_folds)]:
        require(
            codes is None or (len(codes) and within(codes, 0, n_classes)),
            "a stack and its classes disagree",
        )
    labels = () if state["labels"] is None else state["labels"]
    require(n_classes in (0, len(labels)), "a stack and its classes disagree")
    n_columns, names = state["n_columns"], state["feature_names_in"]
    require(
        all(position < (n_columns or 0) for position in state["passed_columns"])
        and (names is None or len(names) == n_columns),
        "a stack and its columns disagree",
    )
    check_rows(state["leaderboard"])


def _names_size(fields: Fields) -> int:
    return _COLUMN_BYTES * int(fields["n_columns"] or 0) if fields.get("passed_columns") else 0


def _check_combiner(combiner: Any) -> None:
    n_classes = len(getattr(combiner, "classes_", ()))
    require(
        len(combiner.weights_) * (1 if n_classes in (0, 2) else n_classes)
        == combiner.n_features_in_,
        "a combiner and its columns disagree",
    )


_STACK: Declared = {
    "member_names": list_of(TEXT),
    "estimators": list_of(ESTIMATOR | list_of(ESTIMATOR)),
    "by_fold": Field(BOOLEAN, "_by_fold"),
    "stack_method": list_of(PREDICTION_METHOD),
    "final_estimator": ESTIMATOR,
    "n_classes": Field(COUNT, "_n_classes"),
    "seen_classes": Field(list_of(list_of(_SEEN)), "_seen"),
    "final_seen_classes": Field(_SEEN, "_final_seen"),
    "n_columns": Field(NONE | COUNT, "_n_columns"),
    "passed_columns": Field(list_of(COUNT), "_passed"),
    "feature_names_in": Field(_NAMES, default=ABSENT),
    "text_features": Field(list_of(TEXT), default=[]),
    "input_schema": Field(NONE | one(Schema), default=None),
    "oof_predictions": array(np.floating, 2),
    "oof_names": list_of(TEXT),
    "leaderboard": Field(ROWS, "_ranking"),
}
_CLASSES: Declared = {"labels": Field(LABELS, "_labels"), "classes": LABELS | list_of(LABELS)}
_COMBINER: Declared = {
    "weights": array(np.float64, finite=True),
    "n_features_in": integer(1),
    "feature_names_in": Field(_NAMES, default=ABSENT),
}

TYPES = {
    "StackingClassifier": SavedEstimator(
        StackingClassifier, _STACK | _CLASSES, _check_stack, _names_size
    ),
    "StackingRegressor": SavedEstimator(StackingRegressor, _STACK, _check_stack, _names_size),
    "NonNegativeClassifier": SavedEstimator(
        NonNegativeClassifier, _COMBINER | {"classes": LABELS}, _check_combiner
    ),
    "NonNegativeRegressor": SavedEstimator(NonNegativeRegressor, _COMBINER, _check_combiner),
}
_ATTRIBUTES = {name: each.attribute for name, each in TYPES["StackingClassifier"].declared.items()}
