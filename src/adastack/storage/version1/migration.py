"""Rewrites the records of version 1 as those of version 2.

The names here are those of the two formats. They are data, and never follow a rename in the code.
"""

from collections.abc import Callable
from typing import Any

from adastack.storage.container import Record, SizeBudget, map_values
from adastack.storage.errors import ModelFileError, require

Fields = dict[str, Any]

_UNCHANGED = (
    *("objects", "random_state", "sparse", "tree_template", "foreign"),
    *("columns.Column", "columns.DatePart", "model.Ensemble", "boosting.ForeignEnsemble"),
    # These are left for the migration of the member that holds them.
    *("auto.Voice", "auto.Scaler", "auto.KernelClassifier", "auto.KernelRegressor"),
)


def _fitted(*names: str) -> dict[str, str | None]:
    return {f"{name}_": name for name in names}


# For each estimator: its parameters, and the field of each fitted attribute, or None if derived.
_BOOSTER_PARAMETERS = """estimator n_estimators learning_rate algorithm sampling max_depth max_bins
    min_samples_leaf min_weight_fraction_leaf l2_regularization subsample max_features splitter
    max_weight categorical_features monotonic_cst early_stopping scoring validation_fraction
    n_iter_no_change tol warm_start n_jobs verbose random_state probability class_weight
    multi_strategy loss quantile"""
_BOOSTER = {
    **_fitted("schema", "n_features_in", "ensemble", "estimator", "algorithm", "stop_reason"),
    **_fitted("validation_score", "estimator_weights", "estimator_errors"),
    **_fitted("classes", "probability_scale"),
    "_tree_seeds": "tree_seeds",
    "_split_seed": "split_seed",
    **dict.fromkeys(["feature_names_in_", "n_classes_", "n_estimators_"]),
}
_STACK_PARAMETERS = (
    "estimators final_estimator cv stack_method n_jobs passthrough verbose refit memory"
)
_STACK = {
    **_fitted("member_names", "estimators", "stack_method", "final_estimator", "classes"),
    **_fitted("feature_names_in", "text_features", "oof_predictions", "oof_names"),
    "_by_fold": "by_fold",
    "_final_seen": "final_seen_classes",
    "_labels": "labels",
    "_n_classes": "n_classes",
    "_n_columns": "n_columns",
    "_passed": "passed_columns",
    "_ranking": "leaderboard",
    "_seen": "seen_classes",
    "_sklearn_output_config": "output_config",
}
_AUTO_PARAMETERS = """additive extra_estimators time_limit scoring cv categorical_features
    monotonic_cst n_jobs random_state verbose"""
_AUTO = {
    **_fitted("schema", "leaderboard", "cv_score", "n_folds", "oof_predictions", "ensemble"),
    **_fitted("boosters", "members", "used_features", "member_correlation"),
    **_fitted("classes", "probability_scale"),
    **dict.fromkeys(["feature_names_in_", "n_features_in_"]),
}
_COMBINER = _fitted("weights", "classes", "n_features_in", "feature_names_in")
_ESTIMATORS = {
    family + task: (parameters.split(), attributes)
    for family, parameters, attributes in [
        ("boosting.AdaBoost", _BOOSTER_PARAMETERS, _BOOSTER),
        ("stacking.Stacking", _STACK_PARAMETERS, _STACK),
        ("stacking.NonNegative", "", _COMBINER),
        ("auto.AutoBoost", _AUTO_PARAMETERS, _AUTO),
        ("auto.AutoStack", _AUTO_PARAMETERS, _AUTO),
    ]
    for task in ("Classifier", "Regressor")
}


def migrate(root: Any, budget: SizeBudget) -> Any:
    """Return a version 1 value with each record in it as version 2 has it."""
    migrated: dict[Record, Record] = {}

    def migrate_one(value: Any, _: str) -> Any:
        if not isinstance(value, Record):
            return value
        if value not in migrated:
            migrated[value] = _migrated(value.type, map_values(value.fields, migrate_one), budget)
        return migrated[value]

    return map_values(root, migrate_one)


def _migrated(kind: str, fields: Fields, budget: SizeBudget) -> Record:
    if kind in _UNCHANGED:
        return Record(kind, fields)
    if kind in _ESTIMATORS:
        return Record(kind, _estimator(fields, *_ESTIMATORS[kind]))
    if kind in _REWRITTEN:
        return _REWRITTEN[kind](**fields)
    if kind == "auto.KeptMember":
        from adastack.storage.version1.members import member  # which imports Numba

        return member(budget, **fields)
    raise ModelFileError(f"it holds a {kind!r:.80}, which this version of adastack does not have")


def _estimator(state: Fields, parameters: list[str], attributes: dict[str, str | None]) -> Fields:
    fields: Fields = {"parameters": {}, "other_attributes": {}}
    for name, value in state.items():
        if name not in attributes:
            fields["parameters" if name in parameters else "other_attributes"][name] = value
        elif field := attributes[name]:
            fields[field] = value
    return fields


def _schema(columns: tuple[Record, ...], named: bool, derived: Any = ()) -> Record:
    require(all(each.type == "columns.Column" for each in columns), "a column is malformed")
    described = {
        position: column
        for position, column in enumerate(columns)
        if (column.fields["kind"], column.fields["categories"]) != ("number", ())
    }
    names = [column.fields["name"] for column in columns]
    fields = {"n_columns": len(names), "named": named, "names": names, "columns": described}
    return Record("columns.Schema", fields | {"derived": derived})


def _target_encoding(effects: Any, **others: Any) -> Record:
    return Record("columns.TargetEncoding", others | {"encodings": effects})


_REWRITTEN: dict[str, Callable[..., Record]] = {
    "columns.LevelEffect": _target_encoding,
    "columns.Schema": _schema,
    "stacking.Leaderboard": lambda items: Record("validation.Leaderboard", {"rows": items}),
}
