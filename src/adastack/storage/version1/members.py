"""Turns the members of a version 1 AutoStack into plain arrays.

Each was a scikit-learn pipeline in a skops archive. Its arrays are read as data, so the stack opens
without trust and under any version of either library.
"""

from typing import Any

from adastack.model.members import (
    FeatureScaler,
    FoldModel,
    ForestModel,
    KernelModel,
    LinearModel,
    NeighboursModel,
    NetworkModel,
)
from adastack.storage.container import Record, SizeBudget
from adastack.storage.errors import DamageError, require
from adastack.storage.records import Describer
from adastack.storage.skops_archive import SkopsArchive, part_number

Fields = dict[str, Any]


def member(
    budget: SizeBudget, name: str, factor: float, voices: list[Record], is_raw: bool
) -> Record:
    """Return the record of a `KeptMember`. A raw one is a user's estimator, which stays foreign."""
    first = voices[0].fields
    fields = {
        "name": name,
        "weight": factor / first["unit"],
        "models": tuple(_fold_model(voice.fields, is_raw, budget) for voice in voices),
        "n_classes": first["n_classes"],
        "smoothing": first["doubt"],
        "is_extra": is_raw,
    }
    return Describer().describe(Record("members.Member", fields), name)


def _fold_model(voice: Fields, is_raw: bool, budget: SizeBudget) -> Record | FoldModel:
    estimator, scaler = voice["model"], None
    if not is_raw:
        budget.spend(estimator.fields["archive"].nbytes)  # many voices could share one archive
        archive = SkopsArchive(estimator.fields["archive"])
        pipeline = archive.data(archive.schema)
        if pipeline.type == "DummyClassifier":
            return FoldModel.of_one_class(voice["seen"], voice["prior"])
        first, last = (
            step if (number := part_number(step)) is None else estimator.fields["parts"][number]
            for _, step in pipeline.fields["steps"]
        )
        estimator, scaler = _model_and_scaler(first, last, budget)
    fields = {"estimator": estimator, "scaler": scaler, "seen_classes": voice["seen"]}
    return Record("members.FoldModel", fields | {"baseline": voice["prior"]})


def _model_and_scaler(
    first: Record, last: Record, budget: SizeBudget
) -> tuple[Any, FeatureScaler | None]:
    scaling, fitted = first.fields, last.fields
    if first.type == "MaxAbsScaler":
        require(scaling["scale_"].shape == fitted["coef_"].shape[-1:], "a member is malformed")
        arrays = fitted["coef_"], fitted["intercept_"], scaling["scale_"]
        return LinearModel.from_sklearn_arrays(*arrays), None
    curves = scaling["curves_"]
    budget.spend(sum(knots.nbytes + values.nbytes for _, knots, values in curves))
    scaler = FeatureScaler.from_curves(curves, scaling["flag_columns_"], scaling["flag_values_"])
    return _model(last.type, fitted, budget), scaler


def _model(kind: str, fitted: Fields, budget: SizeBudget) -> Any:
    match kind.removesuffix("Classifier").removesuffix("Regressor"):
        case "LogisticRegression" | "Ridge":
            return LinearModel.from_sklearn_arrays(fitted["coef_"], fitted["intercept_"])
        case "MLP":
            return NetworkModel.from_sklearn_arrays(fitted["coefs_"], fitted["intercepts_"])
        case "auto.Kernel":
            names = ("landmarks_", "gamma_", "coefficients_", "intercept_")
            return KernelModel(*(fitted[name] for name in names)).scaled(fitted.get("scale_", 1.0))
        case "KNeighbors":
            rows, y, n_classes = fitted["_fit_X"], fitted["_y"], len(fitted.get("classes_", ()))
            budget.spend(8 * y.size * n_classes)
            return NeighboursModel.from_training_rows(
                rows, y, int(fitted["n_neighbors"]), n_classes
            )
        case "ExtraTrees" | "RandomForest":
            trees = [each.fields["tree_"].fields for each in fitted["estimators_"]]
            nodes, values = ([tree[key] for tree in trees] for key in ("nodes", "values"))
            budget.spend(sum(each.nbytes for each in nodes + values))
            return ForestModel.from_sklearn_arrays(nodes, values, int(fitted["n_features_in_"]))
    raise DamageError(f"{kind!r} is no member of an AutoStack")
